//! Turns a policy into the real paths that either sandbox is to allow.

use std::path::{Path, PathBuf};

use crate::{Error, Policy};

/// Every path is absolute and free of links.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Access {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub never: Vec<PathBuf>,
    pub exempt: Vec<PathBuf>,
    pub scratch: PathBuf,
}

impl Access {
    pub fn new(policy: &Policy, tools: &[PathBuf], scratch: &Path) -> Result<Self, Error> {
        let existing = |paths: &[PathBuf]| paths.iter().filter_map(|path| path.canonicalize().ok()).collect::<Vec<_>>();
        let refuse = |path: &Path, reason: String| Error::Unenforceable { path: path.to_owned(), reason };
        let never: Vec<_> = policy.never.iter().map(|path| real_or_future(path)).collect();
        let closed_around = |path: &Path| never.iter().find(|closed| path.starts_with(closed));

        let mut read = existing(&policy.read);
        let write =
            policy.write.iter().map(|path| path.canonicalize().map_err(|error| refuse(path, error.to_string())));
        let write = write.collect::<Result<Vec<_>, _>>()?;
        for path in read.iter().chain(&write) {
            if let Some(closed) = closed_around(path) {
                return Err(refuse(path, format!("{} is closed to skills", closed.display())));
            }
        }
        for path in &write {
            // Whoever may write around a folder may also rename or replace it.
            if let Some(closed) = never.iter().find(|closed| closed.starts_with(path)) {
                let reason =
                    format!("it contains {}, which is closed to skills; name a narrower one", closed.display());
                return Err(refuse(path, reason));
            }
        }
        for path in policy.read.iter().chain(&policy.write).chain(&policy.exempt) {
            if let Some(folder) = write.iter().find(|folder| leaves(path, folder)) {
                return Err(refuse(
                    path,
                    format!("a link leads it out of {}, where the skill may write", folder.display()),
                ));
            }
        }
        // Not resolved again, so that a link made since they were chosen is refused instead of followed.
        read.extend(tools.iter().filter(|path| closed_around(path).is_none()).cloned());
        Ok(Self { read, write, never, exempt: existing(&policy.exempt), scratch: scratch.to_owned() })
    }
}

/// Whether `path` enters `folder` and a link there, which an earlier call could have made, takes it out again.
fn leaves(path: &Path, folder: &Path) -> bool {
    let is_inside = |path: &Path| path.canonicalize().map(|real| real.starts_with(folder)).ok();
    let mut links = path.ancestors().filter(|step| step.is_symlink());
    links.any(|link| link.parent().and_then(is_inside) == Some(true) && is_inside(link) == Some(false))
}

/// Where `path` is, or will be once it has been created.
fn real_or_future(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_or_future(parent).join(name),
        _ => path.to_owned(),
    })
}
