//! The releases as files: a manifest of the current ones for the router, each one's folder, and for each name a card
//! of its versions and pins. A call reads the card, so a promotion or rollback holds from the very next call.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::json;
use skillway_engine::Caller;
use skillway_engine::rollout::{self, Release, ReleaseState, Released};
use skillway_skill::{Code, Problem, Result, Skill, Source};
use skillway_store::{Pin, Store};

use super::{split, unreleased};
use crate::Runtime;
use crate::share::{archive, folder_name};

#[derive(Clone, Debug)]
pub(crate) struct Shelf {
    folder: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Card {
    releases: Vec<Release>,
    pins: Vec<Pin>,
}

impl Shelf {
    pub fn new(state: &Path) -> Self {
        Self { folder: state.join("released") }
    }

    fn manifest(&self) -> PathBuf {
        self.folder.join("index.jsonl")
    }

    /// `None` until something has been published or `@released` has been asked for.
    pub fn existing_source(&self) -> Option<Source> {
        Some(self.manifest()).filter(|path| path.exists()).map(Source::Manifest)
    }

    pub fn source(&self) -> Result<Source> {
        let path = self.manifest();
        if !path.exists() {
            let created = fs::create_dir_all(&self.folder)
                .and_then(|()| fs::File::options().append(true).create(true).open(&path));
            created.map_err(|error| Problem::io("write", &path, error))?;
        }
        Ok(Source::Manifest(path))
    }

    /// The same for every version, so that grants, scopes and feedback outlast a release.
    pub fn id(&self, name: &str) -> String {
        format!("{}#{name}", self.manifest().display())
    }

    fn card_path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{}.card", skillway_engine::fingerprint(name.into())))
    }

    fn card(&self, name: &str) -> Result<Card> {
        let path = self.card_path(name);
        match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| Problem::io("read", &path, error)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Card::default()),
            Err(error) => Err(Problem::io("read", &path, error)),
        }
    }

    /// Scans pass over the folder that holds these, in case the state folder is inside a library.
    fn place(&self, name: &str, digest: &str) -> Result<PathBuf> {
        let unique = skillway_engine::fingerprint(digest.into());
        Ok(self.folder.join(skillway_skill::SNAPSHOTS).join(unique).join(folder_name(name)?))
    }

    /// Unpacks a package unless it is there, and gives its folder.
    pub async fn unpack(
        &self,
        name: &str,
        digest: &str,
        archive: impl Future<Output = Result<Vec<u8>>>,
    ) -> Result<PathBuf> {
        let place = self.place(name, digest)?;
        if let Some(parent) = place.parent().filter(|_| !place.exists()) {
            let failed = |error| Problem::io("write", &place, error);
            let partial = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent)).map_err(failed)?;
            archive::unpack(&archive.await?, partial.path())?;
            fs::rename(partial.path(), &place)
                .or_else(|error| if place.exists() { Ok(()) } else { Err(failed(error)) })?;
        }
        Ok(place)
    }

    pub fn load(&self, release: &Release) -> Result<Skill> {
        Ok(Skill {
            id: self.id(&release.name),
            name: release.name.clone(),
            ..load_folder(&self.place(&release.name, &release.digest)?)?
        })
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

    /// Makes the files agree with the store. The caller holds the turn.
    pub async fn refresh(&self, store: &Store) -> Result<()> {
        let (mut releases, pins) = (store.releases().await?, store.pins().await?);
        releases.sort_by_cached_key(|release| (release.name.clone(), release.rank()));
        let mut manifest = String::new();
        for releases in releases.chunk_by(|a, b| a.name == b.name) {
            let name = &releases[0].name;
            for release in releases.iter().filter(|release| release.state != ReleaseState::Rejected) {
                self.unpack(name, &release.digest, store.package(&release.digest)).await?;
            }
            let card = Card {
                releases: releases.to_vec(),
                pins: pins.iter().filter(|pin| pin.name == *name).cloned().collect(),
            };
            self.replace(&self.card_path(name), &json!(card).to_string())?;
            if let Some(current) = rollout::stable(releases, None) {
                let place = self.place(name, &current.digest)?;
                manifest += &format!("{}\n", json!({ "name": name, "path": place.strip_prefix(&self.folder).ok() }));
            }
        }
        if releases.is_empty() { Ok(()) } else { self.replace(&self.manifest(), &manifest) }
    }

    /// Leaves an unchanged file alone, so that nothing is indexed again for it.
    fn replace(&self, path: &Path, text: &str) -> Result<()> {
        let write = || {
            fs::create_dir_all(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all())?;
            file.persist(path).map(drop).map_err(|error| error.error)
        };
        if fs::read_to_string(path).is_ok_and(|old| old == text) {
            Ok(())
        } else {
            write().map_err(|error| Problem::io("write", path, error))
        }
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
            (name, Some(version)) if !reference.starts_with('/') => (name.to_owned(), Some(version)),
            _ => match find()? {
                skill if skill.id == shelf.id(&skill.name) => (skill.name, None),
                skill => return Ok(skill),
            },
        };
        let card = shelf.card(&name)?;
        let pinned = card.pins.iter().find(|pin| pin.is_for(caller)).map(|pin| pin.version.as_str());
        let ticket = caller.context.task.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let release = rollout::pick(&card.releases, wanted.or(pinned), &ticket)
            .filter(|_| caller.may_use(&shelf.id(&name), &name));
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
