//! The Linux sandbox. Landlock confines files; seccomp refuses what Landlock leaves open, or hands it to the supervisor.
//!
//! A command's other threads can change its memory and descriptors at any time. So the supervisor never checks a path or
//! an address and then lets the call go on: it makes the call itself, on its own copy.

mod bpf;
mod files;
mod filter;
mod metadata;
mod processes;
mod question;
mod shared_memory;
mod sockets;
mod start;
mod usage;

use std::{
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::PathBuf,
    sync::Arc,
};

use rustix::{io::Errno, process::Pid};

use crate::{
    Error, Limit, Limits,
    access::Access,
    protocol::Request,
    supervisor::{Confined, gate::Gate},
};
pub(crate) use files::landlock_abi;
use question::{Answer, Question};

pub(crate) struct Sandbox {
    first: Pid,
    // Dropped before the listener, so that no process runs on without its supervisor.
    family: processes::Family,
    listener: Arc<OwnedFd>,
    access: Access,
    listable: Vec<PathBuf>,
    limits: Limits,
    sockets: sockets::Sockets,
    shared_memory: shared_memory::SharedMemory,
}

impl Sandbox {
    pub fn start(request: &Request, access: Access, gate: Option<Arc<Gate>>) -> Result<Self, Error> {
        let abi = landlock_abi()?;
        let rules = files::Rules::new(&access, abi)?;
        let filter = filter::program(abi, !rules.listable.is_empty())?;
        let family = processes::Family::adopt_orphans()?;
        let (first, listener) = start::start(request, &rules.ruleset, &filter, abi)?;
        Ok(Self {
            first,
            family,
            listener: Arc::new(listener),
            listable: rules.listable,
            limits: request.policy.limits,
            sockets: sockets::Sockets::new(gate, access.scratch.clone()),
            shared_memory: shared_memory::SharedMemory::default(),
            access,
        })
    }

    fn decide(&mut self, question: &Question) -> Result<Answer, Errno> {
        match question.call() {
            libc::SYS_socket => self.sockets.create(question),
            libc::SYS_connect => self.sockets.connect(question),
            libc::SYS_listen => self.sockets.listen(question),
            libc::SYS_openat if question.int(2) & libc::O_DIRECTORY != 0 => {
                Ok(files::open_listing(question, &self.listable).unwrap_or(Answer::Proceed))
            }
            call if shared_memory::CALLS.contains(&call) || shared_memory::OPENS.contains(&call) => {
                self.shared_memory.redirect(question)
            }
            call if metadata::CALLS.contains(&call) => metadata::change(question, &self.access),
            _ => processes::permit(question),
        }
    }
}

impl Confined for Sandbox {
    fn first_process(&self) -> Pid {
        self.first
    }

    fn questions(&self) -> Option<BorrowedFd<'_>> {
        Some(self.listener.as_fd())
    }

    fn answer(&mut self) {
        if let Some(question) = Question::receive(&self.listener) {
            question.reply(self.decide(&question));
        }
    }

    fn passed_limit(&mut self) -> Option<Limit> {
        usage::passed_limit(&self.family.members(), &self.access.scratch, &self.limits)
    }
}
