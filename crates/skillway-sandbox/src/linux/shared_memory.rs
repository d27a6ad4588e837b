//! A private `/dev/shm`, for the semaphores behind Python's `multiprocessing`. The real one holds other programs' data.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use libc::c_long;
use rustix::{
    fs::{Mode, OFlags},
    io::Errno,
};

use super::question::{Answer, Question, errno};
use crate::supervisor::scratch::Scratch;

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

pub(super) struct SharedMemory {
    parent: PathBuf,
    /// Made on first use. Only the supervisor reaches it, so it holds nothing but plain files.
    folder: Option<Scratch>,
}

impl SharedMemory {
    pub fn new(parent: PathBuf) -> Self {
        Self { parent, folder: None }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_ref().map(Scratch::path)
    }

    /// Carries out a call on `/dev/shm` in the private folder, and leaves any other to Landlock.
    pub fn redirect(&mut self, question: &Question) -> Result<Answer, Errno> {
        let call = question.call();
        let first = usize::from([libc::SYS_openat, libc::SYS_linkat, libc::SYS_unlinkat].contains(&call));
        let Some(name) = shared_name(question, first) else { return Ok(Answer::Proceed) };
        let folder = match &mut self.folder {
            Some(folder) => folder.path(),
            none => none.insert(Scratch::create(&self.parent).map_err(errno)?).path(),
        };
        if OPENS.contains(&call) {
            let flags = OFlags::from_bits_retain(question.int(first + 1) as u32);
            let kept = flags & (OFlags::CREATE | OFlags::EXCL | OFlags::TRUNC);
            let file =
                rustix::fs::open(folder.join(name), kept | OFlags::RDWR | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR)?;
            return Ok(Answer::Descriptor { file, close_on_exec: flags.contains(OFlags::CLOEXEC) });
        }
        if call == CALLS[0] {
            let new_name = shared_name(question, 2 * first + 1).ok_or(Errno::XDEV)?;
            fs::hard_link(folder.join(name), folder.join(new_name)).map_err(errno)?;
        } else {
            fs::remove_file(folder.join(name)).map_err(errno)?;
        }
        Ok(Answer::Done)
    }
}

fn shared_name(question: &Question, argument: usize) -> Option<OsString> {
    let path = question.path(argument).ok()?;
    path.file_name().filter(|_| path.parent() == Some(Path::new("/dev/shm"))).map(OsString::from)
}
