//! A private folder that lasts for one command.

use std::{
    ffi::{CStr, CString},
    fs::{self, Permissions},
    hash::{BuildHasher, RandomState},
    io,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::{
            ffi::OsStrExt,
            fs::{MetadataExt, PermissionsExt},
        },
    },
    path::{Path, PathBuf},
};

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, openat, renameat, unlinkat};

/// What an empty file counts for, so that countless small files reach the limit too.
const SMALLEST_FILE: u64 = 4096;

pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub fn create(parent: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("skillway-").permissions(Permissions::from_mode(0o700));
        let folder = parent.canonicalize().and_then(|parent| builder.tempdir_in(parent));
        let explain =
            |error| io::Error::other(format!("no scratch folder can be made in {}: {error}", parent.display()));
        Ok(Self(folder.map_err(explain)?.keep()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if fs::remove_dir(&self.0).is_err() {
            let _ = remove_tree(&self.0);
        }
    }
}

/// Removes a tree whatever its depth and modes: `remove_dir_all` needs a descriptor and a stack frame for each level,
/// and stops at a read-only folder. Each folder's subfolders are moved up to the top. No link is followed, even one that
/// a command with leave to write in the temporary folder puts in place meanwhile.
fn remove_tree(path: &Path) -> io::Result<()> {
    let top = open_up(CWD, &CString::new(path.as_os_str().as_bytes())?)?;
    let (mut pending, mut fresh) = (names(&top)?, RandomState::new().hash_one(()) >> 1);
    while let Some(name) = pending.pop() {
        if unlinkat(&top, &name, AtFlags::empty()).is_ok() {
            continue;
        }
        let folder = open_up(top.as_fd(), &name)?;
        for entry in names(&folder)?.iter().filter(|entry| unlinkat(&folder, *entry, AtFlags::empty()).is_err()) {
            fresh += 1;
            let moved = CString::new(fresh.to_string())?;
            open_up(folder.as_fd(), entry)?;
            renameat(&folder, entry, &top, &moved)?;
            pending.push(moved);
        }
        unlinkat(&top, &name, AtFlags::REMOVEDIR)?;
    }
    fs::remove_dir(path)
}

/// Opens a folder, with all rights for its owner.
fn open_up(parent: BorrowedFd, name: &CStr) -> io::Result<OwnedFd> {
    let open = || openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
    let folder = open().or_else(|_| {
        // SAFETY: `name` ends in a NUL. rustix does not offer this flag.
        unsafe { libc::fchmodat(parent.as_raw_fd(), name.as_ptr(), 0o700, libc::AT_SYMLINK_NOFOLLOW) };
        open()
    })?;
    rustix::fs::fchmod(&folder, Mode::RWXU)?;
    Ok(folder)
}

fn names(folder: &OwnedFd) -> io::Result<Vec<CString>> {
    let names = Dir::read_from(folder)?.flatten().map(|entry| entry.file_name().to_owned());
    Ok(names.filter(|name| !matches!(name.to_bytes(), b"." | b"..")).collect())
}

/// The disk space under `top`. What the command hides, behind a mode or a depth that stops the count, is too much.
pub(crate) fn size(top: &Path) -> u64 {
    let (mut pending, mut total) = (vec![top.to_owned()], 0);
    while let Some(folder) = pending.pop() {
        let counted = fs::read_dir(folder).and_then(|entries| {
            for entry in entries.flatten() {
                let metadata = match entry.metadata() {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                    metadata => metadata?,
                };
                total += (metadata.blocks() * 512).max(SMALLEST_FILE);
                pending.extend(metadata.is_dir().then(|| entry.path()));
            }
            Ok(())
        });
        if counted.is_err_and(|error| matches!(error.raw_os_error(), Some(libc::EACCES | libc::ENAMETOOLONG))) {
            return u64::MAX;
        }
    }
    total
}
