//! Changes of mode, owner and times, which Landlock does not govern. They work only where the command may write.

use libc::c_long;
use rustix::{
    fs::{AtFlags, CWD, FileType, Mode, Timespec, Timestamps},
    io::Errno,
};

use super::question::{Answer, Question, link_to};
use crate::access::Access;

const SYS_FCHMODAT2: c_long = 452;

pub(super) const CALLS: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
];

/// Older ways to set times, which C libraries no longer use.
#[cfg(target_arch = "x86_64")]
pub(super) const OBSOLETE: &[c_long] = &[libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat];
#[cfg(not(target_arch = "x86_64"))]
pub(super) const OBSOLETE: &[c_long] = &[];

enum Change {
    Mode(i32),
    Owner,
    Times(Timestamps),
}

pub(super) fn change(question: &Question, access: &Access) -> Result<Answer, Errno> {
    let int = |argument| question.int(argument);
    // The descriptor that the path is relative to, the argument that holds the path, and the `AT_` flags.
    let (base, path, flags, change) = match question.call() {
        libc::SYS_fchmod => (int(0), None, 0, Change::Mode(int(1))),
        libc::SYS_fchmodat => (int(0), Some(1), 0, Change::Mode(int(2))),
        SYS_FCHMODAT2 => (int(0), Some(1), int(3), Change::Mode(int(2))),
        libc::SYS_fchown => (int(0), None, 0, Change::Owner),
        libc::SYS_fchownat => (int(0), Some(1), int(4), Change::Owner),
        libc::SYS_utimensat => (int(0), (!question.is_null(1)).then_some(1), int(3), Change::Times(times(question)?)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (libc::AT_FDCWD, Some(0), 0, Change::Mode(int(1))),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => (libc::AT_FDCWD, Some(0), 0, Change::Owner),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => (libc::AT_FDCWD, Some(0), libc::AT_SYMLINK_NOFOLLOW, Change::Owner),
        _ => return Err(Errno::NOSYS),
    };
    let path = path.map(|argument| question.path(argument)).transpose()?;
    if path.as_ref().is_some_and(|path| path.as_os_str().is_empty()) && flags & libc::AT_EMPTY_PATH == 0 {
        return Err(Errno::NOENT);
    }
    let file = question.locate(base, &path.unwrap_or_default(), flags & libc::AT_SYMLINK_NOFOLLOW == 0)?;
    let in_scratch = file.path.starts_with(&access.scratch);
    if !in_scratch && !access.write.iter().any(|folder| file.path.starts_with(folder)) {
        return Err(Errno::PERM);
    }
    match change {
        Change::Mode(mode) => {
            let kept = match FileType::from_raw_mode(rustix::fs::fstat(&file.handle)?.st_mode) {
                FileType::Symlink => return Err(Errno::OPNOTSUPP),
                // The supervisor has to be able to measure what is in there.
                FileType::Directory if in_scratch => mode as u32 & 0o3777 | 0o500,
                FileType::Directory => mode as u32 & 0o3777,
                // A set-user-ID file would lend the user's rights to whoever runs it later.
                _ => mode as u32 & 0o777,
            };
            rustix::fs::chmod(link_to(&file.handle), Mode::from_raw_mode(kept))?;
        }
        // `tar` and `cp -p` fail unless this seems to work. Files stay the user's own.
        Change::Owner => {}
        Change::Times(times) => rustix::fs::utimensat(CWD, link_to(&file.handle), &times, AtFlags::empty())?,
    }
    Ok(Answer::Done)
}

fn times(question: &Question) -> Result<Timestamps, Errno> {
    if question.is_null(2) {
        let now = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
        return Ok(Timestamps { last_access: now, last_modification: now });
    }
    let bytes = question.bytes(2, 32)?;
    let ([accessed, accessed_ns, modified, modified_ns], _) = bytes.as_chunks() else { return Err(Errno::FAULT) };
    let time = |seconds: &[u8; 8], nanoseconds: &[u8; 8]| Timespec {
        tv_sec: i64::from_ne_bytes(*seconds),
        tv_nsec: i64::from_ne_bytes(*nanoseconds) as _,
    };
    Ok(Timestamps { last_access: time(accessed, accessed_ns), last_modification: time(modified, modified_ns) })
}
