//! A command known only by its process group: under Seatbelt, or with the sandbox turned off.

use std::{os::unix::process::CommandExt, path::PathBuf, process::Command};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process_group, setrlimit};

use super::{Confined, scratch, start_error};
use crate::{Error, Limit, access::Access, policy::bytes, protocol::Request, seatbelt};

pub(super) struct Group {
    leader: Pid,
    /// The scratch folder and its limit, where one applies.
    watched: Option<(PathBuf, u64)>,
}

impl Group {
    pub fn unconfined(request: &Request) -> Result<Self, Error> {
        Self::start(Command::new(&request.program), request, None)
    }

    pub fn in_seatbelt(request: &Request, access: Access, proxy_port: Option<u16>) -> Result<Self, Error> {
        let limits = request.policy.limits;
        let mut command = Command::new(seatbelt::SANDBOX_EXEC);
        command.args(seatbelt::arguments(&access, proxy_port)).arg(&request.program);
        let file_size = Some(bytes(limits.file_mb));
        let limit_files = move || Ok(setrlimit(Resource::Fsize, Rlimit { current: file_size, maximum: file_size })?);
        // SAFETY: the closure makes one system call and allocates nothing.
        unsafe { command.pre_exec(limit_files) };
        Self::start(command, request, Some((access.scratch, bytes(limits.scratch_mb))))
    }

    fn start(mut command: Command, request: &Request, watched: Option<(PathBuf, u64)>) -> Result<Self, Error> {
        command.args(&request.args).current_dir(&request.cwd).env_clear().envs(&request.env).process_group(0);
        let child = command.spawn().map_err(|error| start_error(request, &error))?;
        Ok(Self { leader: Pid::from_child(&child), watched })
    }
}

impl Confined for Group {
    fn first_process(&self) -> Pid {
        self.leader
    }

    fn passed_limit(&mut self) -> Option<Limit> {
        self.watched.as_ref().filter(|(folder, limit)| scratch::size(folder) > *limit).map(|_| Limit::Scratch)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(self.leader, Signal::KILL);
    }
}
