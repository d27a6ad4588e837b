//! A private folder that lasts for one command.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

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

/// Removes a tree that nobody uses any more, whatever its depth and modes: `remove_dir_all` needs a descriptor and a
/// stack frame for each level, and stops at a read-only folder. Each folder's subfolders are moved up to the top.
fn remove_tree(top: &Path) -> io::Result<()> {
    let open_up = |folder: &Path| fs::set_permissions(folder, Permissions::from_mode(0o700));
    open_up(top)?;
    let queue = tempfile::tempdir_in(top)?.keep();
    let (mut pending, mut moved) = (vec![top.to_owned()], 0u64);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(&folder)? {
            let (entry, target) = (entry?, queue.join(moved.to_string()));
            if !entry.file_type()?.is_dir() {
                fs::remove_file(entry.path())?;
            } else if entry.path() != queue {
                open_up(&entry.path())?;
                fs::rename(entry.path(), &target)?;
                pending.push(target);
                moved += 1;
            }
        }
    }
    fs::remove_dir_all(top)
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
