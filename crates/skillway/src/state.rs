//! The state folder, and the file locks in it by which processes take turns.

use std::fs::{self, File, TryLockError};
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
    open().map_err(|error| Problem::io("use the state folder", &folder, error))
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
        take().map_err(|error| Problem::io("lock", &path, error))
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // A file left behind is harmless: only the lock on it means anything.
        let _ = fs::remove_file(&self.path);
    }
}
