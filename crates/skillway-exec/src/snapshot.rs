//! Copies of skills' files, by digest.
//!
//! A call runs from a copy when it matters which bytes run: a grant or an approval covers them, or the run must end
//! on the version that it began with while the original is edited.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use skillway_engine::Pinned;
use skillway_skill::{Code, Problem, Result, Skill};

/// An archive is held in memory, and is one value in the store.
const LARGEST_PACKED: u64 = 256 << 20;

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
        if skill.folder.is_none() || mark_used(&self.place(skill, &digest)) {
            return Ok(digest);
        }
        self.fill(skill, &digest, |root| {
            let Files { folder, common } = within(root, skill);
            let mut parts = skill.folder.iter().zip(&folder).chain(skill.common.iter().zip(&common));
            parts.try_for_each(|(from, to)| copy_tree(from, to)).map_err(|error| self.failed(error))?;
            if (Skill { folder, common, ..skill.clone() }).digest()? != digest {
                let message = format!("the files of `{}` changed while they were being read", skill.name);
                return Err(Problem::new(Code::Unavailable, message));
            }
            Ok(())
        })?;
        Ok(digest)
    }

    fn failed(&self, error: io::Error) -> Problem {
        Problem::io("copy the skill to", &self.folder, error)
    }

    /// Makes a copy appear whole, once `write` has given it its files.
    fn fill(&self, skill: &Skill, digest: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let failed = |error| self.failed(error);
        fs::create_dir_all(&self.folder).map_err(failed)?;
        let partial = tempfile::Builder::new().prefix(".partial-").tempdir_in(&self.folder).map_err(failed)?;
        write(partial.path())?;
        let target = self.place(skill, digest);
        match fs::rename(partial.path(), &target) {
            // Another process may have made the same copy meanwhile.
            Err(error) if !target.exists() => Err(failed(error)),
            _ => Ok(()),
        }
    }

    /// What the skill's copy is called on every machine, if it runs from one.
    pub fn name(&self, pinned: &Pinned) -> Option<String> {
        let place = self.of(pinned).filter(|_| pinned.skill.folder.is_some())?;
        Some(place.file_name()?.to_string_lossy().into_owned())
    }

    pub fn has(&self, pinned: &Pinned) -> bool {
        self.of(pinned).is_some_and(|place| place.exists())
    }

    /// The skill's copy as an archive, for [`Self::unpack`] on another machine.
    pub fn pack(&self, pinned: &Pinned) -> Result<Vec<u8>> {
        let (place, mut archive) = (self.of(pinned).unwrap_or_default(), tar::Builder::new(Vec::new()));
        let files = walkdir::WalkDir::new(&place).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
        if files.map(|file| file.len()).sum::<u64>() > LARGEST_PACKED {
            let (name, limit) = (pinned.name(), LARGEST_PACKED >> 20);
            let message = format!("`{name}` is over the {limit} MiB that a skill may have to be run in a cluster");
            return Err(Problem::new(Code::TooLarge, message));
        }
        archive.follow_symlinks(false);
        let packed = archive.append_dir_all("", &place).and_then(|()| archive.into_inner());
        packed.map_err(|error| Problem::io("pack", &place, error))
    }

    pub fn unpack(&self, pinned: &Pinned, archive: &[u8]) -> Result<()> {
        let digest = pinned.digest.as_deref().unwrap_or_default();
        self.fill(&pinned.skill, digest, |root| {
            tar::Archive::new(archive).unpack(root).map_err(|error| self.failed(error))
        })
    }

    /// The skill with its copy as its folder, for a machine that lacks the original.
    pub fn relocated(&self, pinned: &Pinned) -> Result<Pinned> {
        let Files { folder, common } = self.files(pinned)?;
        Ok(Pinned { skill: Skill { folder, common, ..pinned.skill.clone() }, ..pinned.clone() })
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
    fn of(&self, pinned: &Pinned) -> Option<PathBuf> {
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
