//! Changes to a folder of skills, and making them without losing local edits.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillway_engine::Access;
use skillway_skill::{Code, Problem, Result};

use super::lock::{LockFile, Locked};
use super::package::Package;

/// Changes to one folder of skills that have not been made yet.
#[derive(Debug, Serialize)]
pub struct Installation {
    /// The folder.
    pub target: PathBuf,
    /// One for each skill.
    pub changes: Vec<Change>,
    #[serde(skip)]
    pub(super) lock: LockFile,
}

/// What happens to one skill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// It is new to the folder.
    Install,
    /// Its files are replaced.
    Update,
    /// Its folder is deleted.
    Remove,
    /// It has these files already.
    Unchanged,
}

/// One skill's part in an [`Installation`].
#[derive(Debug, Serialize)]
pub struct Change {
    /// What happens to it.
    pub change: ChangeKind,
    /// The skill's name.
    pub name: String,
    /// From its contract.
    pub version: Option<String>,
    /// Its folder in the target.
    pub path: PathBuf,
    /// Of its files.
    pub digest: String,
    /// What it will ask for. Installing grants none of it.
    pub access: Access,
    /// The ids of skills elsewhere in the library with its name.
    pub namesakes: Vec<String>,
    /// Skills that take the requests that it is meant for today.
    pub overlaps: Vec<String>,
    #[serde(skip)]
    pub(super) folder: String,
    #[serde(skip)]
    pub(super) new: Option<(Locked, Package)>,
}

pub(super) fn conflict<T>(message: String) -> Result<T> {
    Err(Problem::new(Code::Conflict, message))
}

impl Change {
    pub(super) fn new(change: ChangeKind, target: &Path, folder: String, locked: &Locked) -> Self {
        Self {
            change,
            name: locked.name.clone(),
            version: locked.version.clone(),
            path: target.join(&folder),
            digest: locked.digest.clone(),
            access: Access::default(),
            namesakes: Vec::new(),
            overlaps: Vec::new(),
            folder,
            new: None,
        }
    }
}

impl Installation {
    pub(super) fn new(target: &Path) -> Result<Self> {
        let target = target
            .canonicalize()
            .or_else(|_| std::path::absolute(target))
            .map_err(|error| Problem::io("open", target, error))?;
        Ok(Self { lock: LockFile::read(&target)?, target, changes: Vec::new() })
    }

    /// The named skills, or all, each with its folder.
    pub(super) fn locked(&self, names: &[String]) -> Result<Vec<(String, Locked)>> {
        let all = self.lock.skills.iter().map(|(folder, locked)| (folder.clone(), locked.clone()));
        let found: Vec<_> = all.filter(|(_, locked)| names.is_empty() || names.contains(&locked.name)).collect();
        let target = self.target.display();
        match names.iter().find(|name| !found.iter().any(|(_, locked)| locked.name == **name)) {
            Some(name) => Err(Problem::new(Code::NotFound, format!("`install` did not put `{name}` in {target}"))),
            None if found.is_empty() => {
                Err(Problem::new(Code::NotFound, format!("`install` has put nothing in {target}")))
            }
            None => Ok(found),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        self.changes.iter().try_for_each(|change| self.check_one(change))
    }

    /// Only a folder that is exactly as `install` left it may be replaced or removed.
    pub(super) fn check_one(&self, change: &Change) -> Result<()> {
        let path = &change.path;
        if change.change == ChangeKind::Unchanged || path.symlink_metadata().is_err() {
            return Ok(());
        }
        let Some(locked) = self.lock.skills.get(&change.folder).filter(|_| !path.is_symlink()) else {
            return conflict(format!("{} is already there, and `install` did not make it", path.display()));
        };
        if path.join(".git").exists()
            || Package::read(path, path).map(|package| package.digest()).as_ref() != Ok(&locked.digest)
        {
            return conflict(format!("{} has local edits; move it away to go on", path.display()));
        }
        Ok(())
    }

    /// Each skill appears or changes whole, so an agent never sees half of one.
    pub fn apply(&mut self) -> Result<()> {
        let failed = |error| Problem::io("change", &self.target, error);
        fs::create_dir_all(&self.target).map_err(failed)?;
        let turn = fs::File::open(&self.target).map_err(failed)?;
        turn.lock().map_err(failed)?;
        self.lock = LockFile::read(&self.target)?;
        self.check()?;
        for change in &self.changes {
            if change.change == ChangeKind::Unchanged {
                // The same files may now be followed at another revision.
                self.lock.skills.extend(change.new.iter().map(|(locked, _)| (change.folder.clone(), locked.clone())));
                self.lock.write(&self.target)?;
                continue;
            }
            let staging = tempfile::Builder::new().prefix(".installing-").tempdir_in(&self.target).map_err(failed)?;
            // Scans pass over a folder of this name.
            let hidden = staging.path().join(skillway_skill::SNAPSHOTS);
            fs::create_dir(&hidden).map_err(failed)?;
            change.new.iter().try_for_each(|(_, package)| package.write(&hidden.join("new")))?;
            match &change.new {
                Some((locked, _)) => self.lock.skills.insert(change.folder.clone(), locked.clone()),
                None => self.lock.skills.remove(&change.folder),
            };
            self.lock.write_with(&self.target, || {
                let (old, new) = (hidden.join("old"), hidden.join("new"));
                if change.path.exists() {
                    fs::rename(&change.path, &old)?;
                }
                let placed = change.new.iter().try_for_each(|_| fs::rename(&new, &change.path));
                placed.inspect_err(|_| _ = fs::rename(&old, &change.path))
            })?;
        }
        Ok(())
    }
}
