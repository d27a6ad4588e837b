//! The folder that path inputs are confined to.

use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use skillway_skill::{Code, Problem, Result};

/// Past this, checking a cached result would cost more than it saves.
const MOST_STAMPED_FILES: usize = 50_000;

#[derive(Clone, Debug)]
pub struct Workspace {
    folder: Option<PathBuf>,
    state: PathBuf,
}

fn denied<T>(message: String) -> Result<T> {
    Err(Problem::new(Code::PermissionDenied, message))
}

fn holds_home(folder: &Path) -> bool {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    folder.parent().is_none() || home.is_some_and(|home| home.starts_with(folder))
}

impl Workspace {
    /// `state` is the state folder, with its links resolved.
    pub fn new(folder: Option<PathBuf>, state: PathBuf) -> Self {
        Self { folder, state }
    }

    /// Fails when there is none, or when it is a folder that no skill may have by default.
    pub fn root(&self) -> Result<PathBuf> {
        let Some(folder) = &self.folder else {
            return denied("there is no workspace for paths to be in; set `workspace` in the config".into());
        };
        let root = folder.canonicalize().map_err(|error| Problem::io("open the workspace", folder, error))?;
        if holds_home(&root) || root.starts_with(&self.state) {
            return denied(format!(
                "{} holds keys and cannot be a workspace; work in a project's folder",
                root.display()
            ));
        }
        Ok(root)
    }

    /// The absolute path of a file or folder in the workspace, which need not exist.
    pub fn locate(&self, name: &str) -> Result<PathBuf> {
        let root = self.root()?;
        match resolve(&root.join(expand_home(name))) {
            Some(path) if path.starts_with(&self.state) => denied(format!("`{name}` is in Skillway's state folder")),
            Some(path) if path.starts_with(&root) => Ok(path),
            _ => denied(format!("`{name}` is outside the workspace, {}", root.display())),
        }
    }

    /// A path in a grant: absolute, under `~`, or else in the workspace.
    pub(crate) fn granted_path(&self, name: &str) -> Result<PathBuf> {
        let path = expand_home(name);
        if path.is_absolute() { Ok(path) } else { self.locate(name) }
    }

    /// A `SKILL.md` dropped into the home folder must not make all of it the skill's own.
    pub(crate) fn own_folder(&self, folder: &Path) -> Result<PathBuf> {
        let real = resolve(folder).unwrap_or_else(|| folder.to_owned());
        if holds_home(&real) || self.state.starts_with(&real) {
            return denied(format!("{} holds keys and cannot be a skill's folder", real.display()));
        }
        Ok(real)
    }
}

/// Reads a leading `~` as the home folder.
pub fn expand_home(name: impl AsRef<Path>) -> PathBuf {
    let name = name.as_ref();
    match (name.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => name.into(),
    }
}

/// Follows every link in the part that exists. `None` when the rest could still lead elsewhere.
fn resolve(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    let mut real = existing.canonicalize().ok()?;
    for component in rest.components() {
        let Component::Normal(name) = component else { return None };
        real.push(name);
    }
    Some(real)
}

/// Changes whenever a file under one of the paths does. `None` when there are too many files to tell.
pub fn stamp(paths: &[PathBuf]) -> Option<String> {
    let mut hasher = blake3::Hasher::new();
    let entries = paths.iter().flat_map(walkdir::WalkDir::new).filter_map(Result::ok);
    for (count, entry) in entries.enumerate() {
        let metadata = entry.metadata().ok().filter(|_| count < MOST_STAMPED_FILES)?;
        hasher.update(entry.path().as_os_str().as_encoded_bytes());
        for number in [metadata.ctime(), metadata.ctime_nsec(), metadata.size() as i64, metadata.ino() as i64] {
            hasher.update(&number.to_le_bytes());
        }
    }
    Some(hasher.finalize().to_hex().to_string())
}
