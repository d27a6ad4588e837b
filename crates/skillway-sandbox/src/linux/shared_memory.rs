//! A private `/dev/shm`, for the semaphores behind Python's `multiprocessing`. The real one holds other programs' data.

use std::{collections::HashMap, ffi::OsString, os::fd::OwnedFd, path::Path, rc::Rc};

use libc::c_long;
use rustix::{
    fs::{MemfdFlags, Mode, OFlags, memfd_create},
    io::Errno,
};

use super::question::{Answer, Question, link_to};

/// The calls with which the C library names and removes semaphores, and those with which it opens them.
#[cfg(target_arch = "x86_64")]
pub(super) const CALLS: &[c_long] = &[libc::SYS_link, libc::SYS_unlink];
#[cfg(not(target_arch = "x86_64"))]
pub(super) const CALLS: &[c_long] = &[libc::SYS_linkat, libc::SYS_unlinkat];
pub(super) const OPENS: &[c_long] = &[
    libc::SYS_openat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_open,
];

/// Each takes one of the supervisor's descriptors.
const MOST_NAMES: usize = 256;

#[derive(Default)]
pub(super) struct SharedMemory(HashMap<OsString, Rc<OwnedFd>>);

impl SharedMemory {
    /// Carries out a call on `/dev/shm`, and leaves any other to Landlock.
    pub fn redirect(&mut self, question: &Question) -> Result<Answer, Errno> {
        let call = question.call();
        let first = usize::from([libc::SYS_openat, libc::SYS_linkat, libc::SYS_unlinkat].contains(&call));
        let Some(name) = shared_name(question, first) else { return Ok(Answer::Proceed) };
        if OPENS.contains(&call) {
            return self.open(name, OFlags::from_bits_retain(question.int(first + 1) as u32));
        }
        if call == CALLS[0] {
            let file = self.0.get(&name).ok_or(Errno::NOENT)?.clone();
            self.add(shared_name(question, 2 * first + 1).ok_or(Errno::XDEV)?, file)?;
        } else {
            self.0.remove(&name).ok_or(Errno::NOENT)?;
        }
        Ok(Answer::Done)
    }

    fn open(&mut self, name: OsString, flags: OFlags) -> Result<Answer, Errno> {
        if flags.contains(OFlags::CREATE) && (flags.contains(OFlags::EXCL) || !self.0.contains_key(&name)) {
            self.add(name.clone(), Rc::new(memfd_create(c"shm", MemfdFlags::CLOEXEC)?))?;
        }
        let link = link_to(self.0.get(&name).ok_or(Errno::NOENT)?);
        let file = rustix::fs::open(link, flags & OFlags::TRUNC | OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Answer::Descriptor { file, close_on_exec: flags.contains(OFlags::CLOEXEC) })
    }

    fn add(&mut self, name: OsString, file: Rc<OwnedFd>) -> Result<(), Errno> {
        if self.0.contains_key(&name) {
            return Err(Errno::EXIST);
        }
        if self.0.len() == MOST_NAMES {
            return Err(Errno::NOSPC);
        }
        self.0.insert(name, file);
        Ok(())
    }
}

fn shared_name(question: &Question, argument: usize) -> Option<OsString> {
    let path = question.path(argument).ok()?;
    path.file_name().filter(|_| path.parent() == Some(Path::new("/dev/shm"))).map(OsString::from)
}
