//! Copies of skills' files, by digest.
//!
//! A call runs from a copy when it matters which bytes run: a grant or an approval covers them, or the run must end
//! on the version that it began with while the original is edited.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use skillway_engine::Pinned;
use skillway_skill::{Code, Problem, Result, Skill};

use crate::Checked;

/// In a copy: the folder of the skill's files, and the file that has their digest.
const FILES: &str = "files";
const DIGEST: &str = "digest";
/// An archive is held in memory, and is one value in the store.
const LARGEST_PACKED: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub struct Snapshots {
    folder: PathBuf,
    checked: Checked,
}

/// Where a call finds its skill's files.
#[derive(Clone, Debug)]
pub(crate) struct Files {
    pub folder: Option<PathBuf>,
    pub common: Option<PathBuf>,
}

impl Snapshots {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, checked: Checked::default() }
    }

    /// Makes sure that there is a copy of the skill's files as they are now, and returns their digest.
    pub fn take(&self, skill: &Skill) -> Result<String> {
        let digest = skill.digest()?;
        if skill.folder.is_some() && !self.is_usable(skill, &digest) {
            self.copy(skill, &digest)?;
        }
        Ok(digest)
    }

    fn copy(&self, skill: &Skill, digest: &str) -> Result<()> {
        self.fill(skill, digest, |root| {
            let copy = copy_at(root, skill);
            let mut parts = skill.folder.iter().zip(&copy.folder).chain(skill.common.iter().zip(&copy.common));
            parts.try_for_each(|(from, to)| copy_tree(from, to)).map_err(|error| self.failed(error))?;
            if copy.digest()? != digest {
                let message = format!("the files of `{}` changed while they were being read", skill.name);
                return Err(Problem::new(Code::Unavailable, message));
            }
            fs::write(root.join(DIGEST), copy.files_digest()?).map_err(|error| self.failed(error))
        })
    }

    /// Whether the copy is there as it was made. One that has been edited, or has lost files, is removed.
    fn is_usable(&self, skill: &Skill, digest: &str) -> bool {
        let place = self.place(skill, digest);
        let is_as_made = || {
            let noted = fs::read_to_string(place.join(DIGEST));
            noted.is_ok_and(|noted| copy_at(&place, skill).files_digest().is_ok_and(|found| found == noted))
        };
        mark_used(&place)
            && self.checked.is_intact(&place, || {
                is_as_made() || {
                    // In turn, or a process might remove the good copy that another has just put there.
                    let _turn = fs::File::open(&self.folder).and_then(|folder| folder.lock().map(|()| folder));
                    is_as_made() || {
                        // If it stays, the new copy cannot take its place, and says so.
                        let _ = self.discard(&place);
                        false
                    }
                }
            })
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
            Err(error) if !self.is_usable(skill, digest) => Err(failed(error)),
            _ => Ok(()),
        }
    }

    /// What the skill's copy is called on every machine, if it runs from one.
    pub fn name(&self, pinned: &Pinned) -> Option<String> {
        let place = self.of(pinned).filter(|_| pinned.skill.folder.is_some())?;
        Some(place.file_name()?.to_string_lossy().into_owned())
    }

    pub fn has(&self, pinned: &Pinned) -> bool {
        pinned.digest.as_ref().is_some_and(|digest| self.is_usable(&pinned.skill, digest))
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
            let mut archive = tar::Archive::new(archive);
            archive.set_preserve_permissions(true);
            archive.unpack(root).map_err(|error| self.failed(error))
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
        // While the skill is unchanged, a lost copy can be made again.
        let mend = || self.copy(&skillway_skill::load_at(&skill.location)?, digest);
        let is_ready = self.is_usable(skill, digest) || mend().is_ok() && self.is_usable(skill, digest);
        if !is_ready {
            let name = &skill.name;
            let message = format!("the copy of `{name}` that this run began with is gone or damaged; start it again");
            return Err(Problem::new(Code::Conflict, message));
        }
        Ok(within(&self.place(skill, digest).join(FILES), skill))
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
        self.discard(place).map(|()| true)
    }

    /// Moves it away first, so that no run finds half of it.
    fn discard(&self, place: &Path) -> Result<()> {
        let failed = |error: io::Error| Problem::io("remove", place, error);
        let bin = tempfile::Builder::new().prefix(".partial-").tempdir_in(&self.folder).map_err(failed)?;
        fs::rename(place, bin.path().join("old")).and_then(|()| bin.close()).map_err(failed)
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

fn copy_at(place: &Path, skill: &Skill) -> Skill {
    let Files { folder, common } = within(&place.join(FILES), skill);
    Skill { folder, common, ..skill.clone() }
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
