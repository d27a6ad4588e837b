//! The state folder, and the file locks in it by which processes take turns.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use skillway_skill::{Code, Problem, Result};

/// The folder that was named, `$SKILLWAY_HOME`, or the platform's data folder; created, and readable by its owner only.
pub(crate) fn open(named: Option<PathBuf>) -> Result<PathBuf> {
    let from_environment = || std::env::var_os("SKILLWAY_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let folder =
        (named.or_else(from_environment).or_else(|| Some(dirs::data_dir()?.join("skillway")))).ok_or_else(|| {
            Problem::new(Code::InvalidConfig, "there is no home folder to keep state in; set SKILLWAY_HOME")
        })?;
    let open = || {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let mode = fs::metadata(&folder)?.mode();
        if mode & 0o077 != 0 {
            fs::set_permissions(&folder, fs::Permissions::from_mode(mode & 0o700))?;
        }
        folder.canonicalize()
    };
    // Skills can be listed and routed to with nothing saved. Whatever must be saved says why it cannot be.
    let is_read_only = |error: &io::Error| match error.kind() {
        ErrorKind::ReadOnlyFilesystem => true,
        kind => kind == ErrorKind::PermissionDenied && matches!(folder.try_exists(), Ok(false)),
    };
    let opened = open().or_else(|error| match is_read_only(&error) {
        true => folder.canonicalize().or_else(|_| std::path::absolute(&folder)),
        false => Err(error),
    });
    opened.map_err(|error| unwritable(&folder, error))
}

pub(crate) fn unwritable(state: &Path, error: io::Error) -> Problem {
    let way_out = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "make room on its disk",
        _ => "make it writable",
    };
    Problem::io("use the state folder", state, format!("{error}; {way_out}, or set SKILLWAY_HOME to another"))
}

/// Held until it is dropped or its process dies, however that happens.
#[derive(Debug)]
pub(crate) enum Lock {
    File { _lock: FileLock },
    Shared { _lock: skillway_store::SharedLock },
}

#[derive(Debug)]
pub(crate) struct FileLock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// Excludes only those who share the folder, unlike `Runtime::try_lock`. `None` when someone else holds it.
    pub fn try_take(state: &Path, name: &str) -> Result<Option<Self>> {
        let folder = state.join("locks");
        let path = folder.join(name);
        let take = || loop {
            let file =
                File::create(&path).or_else(|_| fs::create_dir_all(&folder).and_then(|()| File::create(&path)))?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
                // The last holder removes the file, and a lock on a removed file excludes nobody.
                Ok(()) if file.metadata()?.nlink() == 0 => {}
                Ok(()) => return Ok(Some(Self::File { _lock: FileLock { path: path.clone(), _file: file } })),
            }
        };
        take().map_err(|error| unwritable(state, error))
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // A file left behind is harmless: only the lock on it means anything.
        let _ = fs::remove_file(&self.path);
    }
}
