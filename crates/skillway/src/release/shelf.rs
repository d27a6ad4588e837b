//! The releases as files: a list of the current ones for the router, each one's folder, and for each name a card
//! of its versions and pins. A call reads the card, so a promotion or rollback holds from the very next call.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use skillway_engine::Caller;
use skillway_engine::rollout::{self, Release, Released};
use skillway_exec::Checked;
use skillway_skill::{Code, Location, Problem, Result, Skill, Source, released_id, released_name};
use skillway_store::Pin;

use super::{split, unreleased};
use crate::Runtime;
use crate::copies::read_json;
use crate::runtime::crashed;
use crate::share::package::Package;
use crate::share::{archive, folder_name};

#[derive(Clone, Debug)]
pub(crate) struct Shelf {
    pub folder: PathBuf,
    checked: Checked,
    damaged: Arc<Mutex<HashSet<String>>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Card {
    pub releases: Vec<Release>,
    pub pins: Vec<Pin>,
}

impl Shelf {
    pub fn new(state: &Path) -> Self {
        Self { folder: state.join("released"), checked: Checked::default(), damaged: Arc::default() }
    }

    /// The names whose card or files were found damaged, and are to be fetched from the store again.
    pub(super) fn damaged(&self) -> MutexGuard<'_, HashSet<String>> {
        self.damaged.lock()
    }

    pub(super) fn manifest(&self) -> PathBuf {
        self.folder.join("index.jsonl")
    }

    /// `None` until something has been published or `@released` has been asked for.
    pub fn existing_source(&self) -> Option<Source> {
        Some(self.manifest()).filter(|path| path.exists()).map(Source::Released)
    }

    pub fn source(&self) -> Result<Source> {
        let path = self.manifest();
        if !path.exists() {
            let created = fs::create_dir_all(&self.folder)
                .and_then(|()| fs::File::options().append(true).create(true).open(&path));
            created.map_err(|error| Problem::io("write", &path, error))?;
        }
        Ok(Source::Released(path))
    }

    pub fn id(&self, name: &str) -> String {
        released_id(name)
    }

    /// Where a skill's file is on this machine. A release's may have been recorded by another node.
    pub fn here(&self, id: &str, location: &Location) -> Location {
        let shelved = location.path.ancestors().nth(3).and_then(|shelf| location.path.strip_prefix(shelf).ok());
        match shelved.filter(|_| released_name(id).is_some()) {
            Some(path) => Location { path: self.folder.join(skillway_skill::SNAPSHOTS).join(path), ..location.clone() },
            None => location.clone(),
        }
    }

    pub(super) fn card_path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{}.card", skillway_engine::fingerprint(name.into())))
    }

    fn card(&self, name: &str) -> Result<Card> {
        let card = read_json(&self.card_path(name)).inspect_err(|_| _ = self.damaged().insert(name.to_owned()));
        Ok(card?.unwrap_or_default())
    }

    /// Scans pass over the folder that holds these, in case the state folder is inside a library.
    pub(super) fn place(&self, name: &str, digest: &str) -> Result<PathBuf> {
        let unique = skillway_engine::fingerprint(digest.into());
        Ok(self.folder.join(skillway_skill::SNAPSHOTS).join(unique).join(folder_name(name)?))
    }

    /// Unpacks a package unless it is there, and gives its folder. Files with another digest never get there.
    pub async fn unpack(
        &self,
        name: &str,
        digest: &str,
        archive: impl Future<Output = Result<Vec<u8>>>,
    ) -> Result<PathBuf> {
        let place = self.place(name, digest)?;
        if let Some(parent) = place.parent().filter(|_| !has_digest(&place, digest)) {
            let failed = |error| Problem::io("write", &place, error);
            let partial = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent)).map_err(failed)?;
            let (archive, folder) = (archive.await?, partial.path().to_owned());
            let unpack = move || archive::unpack(&archive, &folder).and_then(|_| Package::read(&folder, &folder));
            let found = tokio::task::spawn_blocking(move || unpack().map(|package| package.digest()));
            let found = found.await.map_err(crashed)??;
            if found != digest {
                return Err(Problem::new(
                    Code::InvalidSkill,
                    format!("its files have the digest {found}, not {digest}"),
                ));
            }
            if !has_digest(&place, digest) {
                crate::retention::remove_folder(&place)?;
            }
            fs::rename(partial.path(), &place)
                .or_else(|error| if place.exists() { Ok(()) } else { Err(failed(error)) })?;
        }
        Ok(place)
    }

    pub fn load(&self, release: &Release) -> Result<Skill> {
        let place = self.place(&release.name, &release.digest)?;
        if !self.checked.is_intact(&place, || has_digest(&place, &release.digest)) {
            self.damaged().insert(release.name.clone());
            let message = match place.exists() {
                true => format!(
                    "the copy of {} is damaged; remove {} to have it made again",
                    release.label(),
                    place.display()
                ),
                false => format!("the files of {} could not be fetched from the store", release.label()),
            };
            return Err(Problem::new(Code::InvalidSkill, message));
        }
        Ok(Skill { id: self.id(&release.name), name: release.name.clone(), ..load_folder(&place)? })
    }

    /// The current one among these releases, with its label, for a change to be compared with.
    pub fn base(&self, releases: &[Release], wanted: Option<&str>) -> Result<Option<(String, Skill)>> {
        rollout::stable(releases, wanted).map(|base| self.load(base).map(|skill| (base.label(), skill))).transpose()
    }

    /// The release that `NAME` or `NAME@VERSION` means, pins and canaries aside.
    pub fn current(&self, reference: &str) -> Result<Option<Skill>> {
        let (name, wanted) = split(reference);
        Ok(self.base(&self.card(name)?.releases, wanted)?.map(|(_, skill)| skill))
    }

    /// What a run must know of a skill, if it is a release.
    pub fn released(&self, skill: &Skill) -> Result<Option<Released>> {
        if skill.id != self.id(&skill.name) {
            return Ok(None);
        }
        let releases = self.card(&skill.name)?.releases;
        let is_this = |release: &&Release| self.place(&release.name, &release.digest).ok() == skill.folder;
        let (canary, stable) = (rollout::canary(&releases), rollout::stable(&releases, None));
        Ok(releases.iter().rfind(is_this).map(|release| Released {
            digest: release.digest.clone(),
            reviewed: release.reviewer.is_some(),
            trial: canary.filter(|_| [canary, stable].contains(&Some(release))).map(|canary| canary.digest.clone()),
        }))
    }
}

fn has_digest(place: &Path, digest: &str) -> bool {
    Package::read(place, place).is_ok_and(|package| package.digest() == digest)
}

/// The skill at the top of a folder.
pub(crate) fn load_folder(folder: &Path) -> Result<Skill> {
    let scan = skillway_skill::scan(&[Source::Folder(folder.to_owned())]);
    let file = scan.files.iter().find(|file| file.path.parent() == Some(folder));
    let loaded =
        skillway_skill::load(file.ok_or_else(|| Problem::new(Code::InvalidSkill, "there is no SKILL.md at its top"))?);
    let broken = loaded.problems.into_iter().find(|found| found.severity == skillway_skill::Severity::Error);
    loaded
        .skills
        .into_iter()
        .next()
        .ok_or_else(|| broken.map_or(Problem::new(Code::InvalidSkill, "it does not load"), Problem::from))
}

impl Runtime {
    /// The skill that a reference means for this caller. `NAME@VERSION` is always a release; anything else is what
    /// `find` gives, at the version that the caller's pin or a canary calls for if that is a release.
    pub(crate) fn versioned(
        &self,
        caller: &Caller,
        reference: &str,
        find: impl FnOnce() -> Result<Skill>,
    ) -> Result<Skill> {
        let shelf = &self.0.library.search.shelf;
        let (name, wanted) = match split(reference) {
            (name, Some(version)) if !reference.starts_with('/') && released_name(reference).is_none() => {
                (name.to_owned(), Some(version))
            }
            _ => match find()? {
                skill if skill.id == shelf.id(&skill.name) => (skill.name, None),
                skill => return Ok(skill),
            },
        };
        let card = shelf.card(&name)?;
        let pinned = card.pins.iter().find(|pin| pin.is_for(caller)).map(|pin| pin.version.as_str());
        let seed = caller.context.task.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let release =
            rollout::pick(&card.releases, wanted.or(pinned), &seed).filter(|_| caller.may_use(&shelf.id(&name), &name));
        let release = release.ok_or_else(|| {
            unreleased(&wanted.or(pinned).map_or(name.clone(), |version| format!("{name}@{version}")))
        })?;
        let skill = shelf.load(release)?;
        if caller.is_model && skill.manual_only && !caller.picked.contains(&skill.id) {
            return Err(Problem::new(Code::PermissionDenied, format!("only a person may pick `{name}`")));
        }
        if release.deprecated {
            self.warn(&format!("{} is deprecated", release.label()));
        }
        Ok(skill)
    }
}
