//! A system call that waits for the supervisor, and the way to answer it.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{ffi::OsStrExt, fs::FileExt},
    },
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::{
    fs::{Mode, OFlags},
    io::Errno,
};

#[derive(Clone)]
pub(super) struct Question {
    listener: Arc<OwnedFd>,
    notice: libc::seccomp_notif,
}

pub(super) enum Answer {
    /// The supervisor has done it.
    Done,
    /// The kernel goes on with the call, under Landlock. Never the result of a check on memory or a descriptor.
    Proceed,
    /// The call returns a copy of this.
    Descriptor { file: OwnedFd, close_on_exec: bool },
    /// Another thread will reply.
    Later,
}

/// A file that stays the same whatever becomes of its name.
pub(super) struct Located {
    pub handle: OwnedFd,
    pub path: PathBuf,
}

impl Question {
    /// None if the caller has meanwhile been interrupted or killed.
    pub fn receive(listener: &Arc<OwnedFd>) -> Option<Self> {
        // SAFETY: the structure holds only integers, and the kernel wants it zeroed.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        control(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice).ok()?;
        Some(Self { listener: listener.clone(), notice })
    }

    pub fn call(&self) -> libc::c_long {
        self.notice.data.nr.into()
    }

    pub fn thread(&self) -> u32 {
        self.notice.pid
    }

    pub fn int(&self, argument: usize) -> i32 {
        self.notice.data.args[argument] as i32
    }

    pub fn is_null(&self, argument: usize) -> bool {
        self.notice.data.args[argument] == 0
    }

    /// Up to `length` bytes from where an argument points; fewer if the mapping ends first.
    pub fn bytes(&self, argument: usize, length: usize) -> Result<Vec<u8>, Errno> {
        let memory = File::open(format!("/proc/{}/mem", self.thread())).map_err(errno)?;
        // Had the caller died, its number might by now be another process's.
        control(&self.listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { self.notice.id })?;
        let mut bytes = vec![0; length];
        let count = memory.read_at(&mut bytes, self.notice.data.args[argument]).map_err(|_| Errno::FAULT)?;
        bytes.truncate(count);
        Ok(bytes)
    }

    pub fn path(&self, argument: usize) -> Result<PathBuf, Errno> {
        let bytes = self.bytes(argument, libc::PATH_MAX as usize)?;
        let end = bytes.iter().position(|byte| *byte == 0).ok_or(Errno::NAMETOOLONG)?;
        Ok(OsStr::from_bytes(&bytes[..end]).into())
    }

    /// The link to one of the caller's descriptors, or to its working folder for `AT_FDCWD`.
    pub fn descriptor(&self, number: i32) -> PathBuf {
        let thread = self.thread();
        if number == libc::AT_FDCWD { format!("/proc/{thread}/cwd") } else { format!("/proc/{thread}/fd/{number}") }
            .into()
    }

    /// Finds what the caller means by `path` relative to its descriptor `base`. An empty path means `base` itself.
    pub fn locate(&self, base: i32, path: &Path, follow: bool) -> Result<Located, Errno> {
        let (path, follow) = match path.strip_prefix("/proc/self") {
            Ok(rest) => (Path::new("/proc").join(self.thread().to_string()).join(rest), follow),
            Err(_) if path.as_os_str().is_empty() => (self.descriptor(base), true),
            Err(_) => (self.descriptor(base).join(path), follow),
        };
        let links = if follow { OFlags::empty() } else { OFlags::NOFOLLOW };
        let handle = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC | links, Mode::empty())?;
        Ok(Located { path: fs::read_link(link_to(&handle)).map_err(errno)?, handle })
    }

    pub fn reply(&self, answer: Result<Answer, Errno>) {
        let id = self.notice.id;
        let (error, flags) = match answer {
            Ok(Answer::Later) => return,
            Ok(Answer::Done) => (0, 0),
            Ok(Answer::Proceed) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Answer::Descriptor { file, close_on_exec }) => {
                let mut gift = libc::seccomp_notif_addfd {
                    id,
                    flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
                    srcfd: file.as_raw_fd() as u32,
                    newfd: 0,
                    newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
                };
                match without_signals(|| control(&self.listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut gift)) {
                    Ok(()) => return,
                    Err(error) => (-error.raw_os_error(), 0),
                }
            }
            Err(error) => (-error.raw_os_error(), 0),
        };
        // This fails only when the caller no longer waits.
        let mut response = libc::seccomp_notif_resp { id, val: 0, error, flags };
        let _ = control(&self.listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }
}

/// Interrupted half-way, handing over a descriptor counts as answered, and the caller would get descriptor 0.
fn without_signals<T>(action: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are plain data, filled in before they are read.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let result = action();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}

fn control<T>(listener: &OwnedFd, request: libc::Ioctl, argument: &mut T) -> Result<(), Errno> {
    // SAFETY: each caller in this file passes the structure that its request is defined with.
    let result = unsafe { libc::ioctl(listener.as_raw_fd(), request, std::ptr::from_mut(argument)) };
    if result < 0 { Err(errno(io::Error::last_os_error())) } else { Ok(()) }
}

/// A path that leads to exactly the file behind one of the supervisor's descriptors.
pub(super) fn link_to(handle: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", handle.as_raw_fd())
}

pub(super) fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}
