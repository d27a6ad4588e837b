//! Starts the command's first process, which confines itself and then executes the program.

use std::{
    ffi::{CString, c_char, c_int, c_void},
    io,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    ptr,
};

use rustix::{
    fs::{Mode, OFlags},
    process::{self, Pid, Resource, Rlimit, Signal},
    thread::{self, CapabilitySet, CapabilitySets},
};

use crate::{Error, policy::bytes, protocol::Request, supervisor::start_error};

const STACK_BYTES: usize = 64 * 1024;

/// Prepared beforehand, because the new process shares the supervisor's memory and must not allocate.
struct Launch<'a> {
    args: &'a [*const c_char],
    env: &'a [*const c_char],
    limits: [(Resource, u64); 4],
    ruleset: &'a OwnedFd,
    filter: libc::sock_fprog,
    filter_flags: libc::c_ulong,
    listener: c_int,
    error: Option<io::Error>,
}

/// Returns the process, and the descriptor on which its supervised system calls arrive.
pub(super) fn start(
    request: &Request,
    ruleset: &OwnedFd,
    filter: &[libc::sock_filter],
    abi: i32,
) -> Result<(Pid, OwnedFd), Error> {
    let args = request.args.iter().map(String::as_bytes);
    let args = c_strings([request.program.as_os_str().as_bytes()].into_iter().chain(args))?;
    let env = c_strings(request.env.iter().map(|(name, value)| format!("{name}={value}")))?;
    let pointers = |texts: &[CString]| texts.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect::<Vec<_>>();
    let limits = request.policy.limits;
    // From Linux 5.19, which also brought ABI 2, a signal no longer interrupts a call that is being answered.
    let steady = if abi >= 2 { libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV } else { 0 };
    let mut launch = Launch {
        args: &pointers(&args),
        env: &pointers(&env),
        limits: [
            (Resource::Data, bytes(limits.heap_mb)),
            (Resource::Stack, bytes(limits.heap_mb)),
            (Resource::Fsize, bytes(limits.file_mb)),
            (Resource::Core, 0),
        ],
        ruleset,
        filter: libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() },
        filter_flags: libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | steady,
        listener: -1,
        error: None,
    };
    std::env::set_current_dir(&request.cwd)
        .map_err(|error| Error::Start(format!("{}: {error}", request.cwd.display())))?;

    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    // Sharing memory saves copying it, and sharing descriptors is how the listener gets here. `execve` ends both.
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_FILES | libc::SIGCHLD;
    // SAFETY: this thread is suspended until the new process has executed the program or exited, so `launch` and the
    // stack outlive their use and nothing else touches them.
    let pid = check(unsafe { libc::clone(enter, top.cast(), flags, (&raw mut launch).cast()) }.into())?;
    // SAFETY: the new process opened this descriptor in the shared table, and nothing else owns it.
    let listener = (launch.listener >= 0).then(|| unsafe { OwnedFd::from_raw_fd(launch.listener) });
    match (launch.error, listener, Pid::from_raw(pid)) {
        (None, Some(listener), Some(pid)) => Ok((pid, listener)),
        (Some(error), Some(_), _) => Err(start_error(request, &error)),
        (Some(error), None, _) if error.raw_os_error() == Some(libc::EBUSY) => {
            Err(Error::Unavailable("this process is already under a seccomp supervisor, and those do not nest".into()))
        }
        (error, ..) => {
            let error = error.unwrap_or_else(|| io::ErrorKind::Interrupted.into());
            Err(Error::Unavailable(format!("Landlock and seccomp could not be applied: {error}")))
        }
    }
}

fn c_strings(texts: impl Iterator<Item = impl Into<Vec<u8>>>) -> io::Result<Vec<CString>> {
    texts.map(|text| Ok(CString::new(text)?)).collect()
}

fn check(result: libc::c_long) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as c_int) }
}

extern "C" fn enter(launch: *mut c_void) -> c_int {
    // SAFETY: `start` passed this pointer and is suspended.
    let launch = unsafe { &mut *launch.cast::<Launch>() };
    launch.error = Some(launch.confine().err().unwrap_or_else(|| {
        // SAFETY: both arrays end in a null pointer, and their strings are alive in `start`.
        unsafe { libc::execve(launch.args[0], launch.args.as_ptr(), launch.env.as_ptr()) };
        io::Error::last_os_error()
    }));
    127
}

impl Launch<'_> {
    fn confine(&mut self) -> io::Result<()> {
        // A session of its own has no terminal, and no process group in common with anyone.
        process::setsid()?;
        for (resource, limit) in self.limits {
            let now = process::getrlimit(resource);
            let lower = |value: Option<u64>| Some(value.map_or(limit, |value| value.min(limit)));
            process::setrlimit(resource, Rlimit { current: lower(now.current), maximum: lower(now.maximum) })?;
        }
        // Root keeps only its leave to ignore file modes, so that it can use what is granted whoever owns that.
        let kept = thread::capabilities(None)?.effective & CapabilitySet::DAC_OVERRIDE;
        thread::set_capabilities(
            None,
            CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
        )?;
        thread::set_no_new_privs(true)?;
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        self.allow_own_statistics();
        // SAFETY: plain system calls; the filter's instructions are alive in `start`.
        unsafe {
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            check(libc::syscall(libc::SYS_landlock_restrict_self, self.ruleset.as_raw_fd(), 0))?;
            let mode = libc::SECCOMP_SET_MODE_FILTER;
            self.listener = check(libc::syscall(libc::SYS_seccomp, mode, self.filter_flags, &raw const self.filter))?;
        }
        Ok(())
    }

    /// Runtimes read these for their own stack and memory use. Only this process knows where its entries are.
    fn allow_own_statistics(&self) {
        #[repr(C, packed)]
        struct PathBeneath(u64, c_int);
        for path in [c"/proc/self/maps", c"/proc/self/stat", c"/proc/self/status"] {
            if let Ok(file) = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
                let rule = PathBeneath(landlock::AccessFs::ReadFile as u64, file.as_raw_fd());
                // SAFETY: `rule` has the layout that rule type 1 asks for.
                unsafe { libc::syscall(libc::SYS_landlock_add_rule, self.ruleset.as_raw_fd(), 1, &raw const rule, 0) };
            }
        }
    }
}
