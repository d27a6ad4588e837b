//! Copies of skills' files, by digest.
//!
//! A call runs from a copy when it matters which bytes run: a grant or an approval covers them, or the run must end
//! on the version that it began with while the original is edited.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use skillway_engine::Pinned;
use skillway_skill::{Code, Problem, Result, Skill};

#[derive(Clone, Debug)]
pub struct Snapshots {
    folder: PathBuf,
}

/// Where a call finds its skill's files.
#[derive(Clone, Debug)]
pub(crate) struct Files {
    pub folder: Option<PathBuf>,
    pub common: Option<PathBuf>,
}

impl Snapshots {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Makes sure that there is a copy of the skill's files as they are now, and returns their digest.
    pub fn take(&self, skill: &Skill) -> Result<String> {
        let digest = skill.digest()?;
        let target = self.place(skill, &digest);
        if skill.folder.is_none() || mark_used(&target) {
            return Ok(digest);
        }
        let failed = |error: io::Error| Problem::io("copy the skill to", &self.folder, error);
        fs::create_dir_all(&self.folder).map_err(failed)?;
        let partial = tempfile::Builder::new().prefix(".partial-").tempdir_in(&self.folder).map_err(failed)?;
        let Files { folder, common } = within(partial.path(), skill);
        for (from, to) in skill.folder.iter().zip(&folder).chain(skill.common.iter().zip(&common)) {
            copy_tree(from, to).map_err(failed)?;
        }
        if (Skill { folder, common, ..skill.clone() }).digest()? != digest {
            let message = format!("the files of `{}` changed while they were being read", skill.name);
            return Err(Problem::new(Code::Unavailable, message));
        }
        match fs::rename(partial.path(), &target) {
            // Another process may have made the same copy meanwhile.
            Err(error) if !target.exists() => Err(failed(error)),
            _ => Ok(digest),
        }
    }

    pub(crate) fn files(&self, pinned: &Pinned) -> Result<Files> {
        let skill = &pinned.skill;
        let (Some(digest), Some(_)) = (&pinned.digest, &skill.folder) else {
            return Ok(Files { folder: skill.folder.clone(), common: skill.common.clone() });
        };
        let place = self.place(skill, digest);
        if !mark_used(&place) {
            let message = format!("the copy of `{}` that this run began with is gone; start it again", skill.name);
            return Err(Problem::new(Code::Conflict, message));
        }
        Ok(within(&place, skill))
    }

    /// Where the skill's copy is, if it runs from one.
    pub fn of(&self, pinned: &Pinned) -> Option<PathBuf> {
        Some(self.place(&pinned.skill, pinned.digest.as_ref()?))
    }

    /// The copies, whole or partial, that nothing has taken or run from since then.
    pub fn unused_since(&self, time: SystemTime) -> Vec<PathBuf> {
        let all = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        all.filter(|place| is_unused(place, time)).collect()
    }

    /// False when it has been used since then after all.
    pub fn remove(&self, place: &Path, unused_since: SystemTime) -> Result<bool> {
        if !is_unused(place, unused_since) {
            return Ok(false);
        }
        // Moved away first, so that no run finds half of it.
        let failed = |error: io::Error| Problem::io("remove", place, error);
        let bin = tempfile::Builder::new().prefix(".partial-").tempdir_in(&self.folder).map_err(failed)?;
        fs::rename(place, bin.path().join("old")).and_then(|()| bin.close()).map_err(failed)?;
        Ok(true)
    }

    /// Two skills with the same bytes may still lie differently beside their `common/`.
    fn place(&self, skill: &Skill, digest: &str) -> PathBuf {
        let layout = within(Path::new(""), skill).folder.unwrap_or_default();
        let name =
            blake3::Hasher::new().update(digest.as_bytes()).update(layout.as_os_str().as_encoded_bytes()).finalize();
        self.folder.join(&name.to_hex()[..32])
    }
}

/// Keeps a copy from being pruned. False when there is none.
fn mark_used(place: &Path) -> bool {
    fs::File::open(place).and_then(|folder| folder.set_modified(SystemTime::now())).is_ok() || place.exists()
}

fn is_unused(place: &Path, since: SystemTime) -> bool {
    place.symlink_metadata().and_then(|folder| folder.modified()).is_ok_and(|used| used < since)
}

/// The skill's folder and `common/` lie under `root` as they do in the library, so that `../../common` still works.
fn within(root: &Path, skill: &Skill) -> Files {
    let library = skill.common.as_deref().and_then(Path::parent);
    let place = |folder: &Path| {
        let relative = library.and_then(|library| folder.strip_prefix(library).ok());
        root.join(relative.unwrap_or_else(|| Path::new(folder.file_name().unwrap_or_default())))
    };
    Files { folder: skill.folder.as_deref().map(place), common: skill.common.as_deref().map(place) }
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    // No digest covers Git's own folder, so it must not be there to run.
    let is_git =
        |entry: &walkdir::DirEntry| entry.depth() == 1 && entry.file_type().is_dir() && entry.file_name() == ".git";
    for entry in walkdir::WalkDir::new(from).into_iter().filter_entry(|entry| !is_git(entry)) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        if entry.file_type().is_dir() || entry.depth() == 0 {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), target)?;
        } else if entry.path_is_symlink() && target.symlink_metadata().is_err() {
            std::os::unix::fs::symlink(fs::read_link(entry.path())?, target)?;
        }
    }
    Ok(())
}
