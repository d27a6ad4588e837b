//! Makes the shelf agree with the store, reading only the names that something has been done to.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;
use skillway_engine::rollout::{self, Release, ReleaseState};
use skillway_skill::{Code, Listed, Problem, Result};
use skillway_store::{ReleaseStamp, Store};

use super::shelf::Card;
use crate::Runtime;
use crate::copies::{CopyLock, read_json, replace};

/// What the shelf holds of one name.
#[derive(Serialize, Deserialize)]
struct Shelved {
    /// None while a package of it is damaged, so that it is tried again.
    stamp: Option<ReleaseStamp>,
    /// The current release's `SKILL.md`, from the shelf's folder.
    current: Option<PathBuf>,
}

impl Runtime {
    /// Brings this state folder's copy of the releases up to date, whichever process changed them or died doing so.
    pub async fn refresh_releases(&self) -> Result<()> {
        self.mirror_releases(self.store().await?, &self.lock_copies().await?).await
    }

    /// The releases of a name, all of which are on the shelf, although another node may have just published one.
    pub(super) async fn releases_here(&self, name: &str) -> Result<Vec<Release>> {
        let releases = self.store().await?.releases_of(name).await?;
        self.refresh_releases().await?;
        Ok(releases)
    }

    pub(crate) async fn mirror_releases(&self, store: &Store, _lock: &CopyLock) -> Result<()> {
        let shelf = &self.0.library.search.shelf;
        let ledger = shelf.folder.join("shelved.json");
        let mut known: BTreeMap<String, Shelved> = read_json(&ledger).ok().flatten().unwrap_or_default();
        // Read before what they stand for, so that a change in between is found the next time.
        let stamps = store.release_stamps().await?;
        if stamps.is_empty() && known.is_empty() {
            return Ok(());
        }
        for (name, _) in known.extract_if(.., |name, _| !stamps.contains_key(name)) {
            replace(&shelf.card_path(&name), &json!(Card::default()).to_string())?;
        }
        for (name, stamp) in stamps {
            let is_current = |shelved: &Shelved| {
                shelved.stamp == Some(stamp) && shelved.current.iter().all(|file| shelf.folder.join(file).exists())
            };
            if !known.get(&name).is_some_and(is_current) {
                let shelved = self.shelve(store, &name, stamp).await?;
                known.insert(name, shelved);
            }
        }
        let line = |(name, shelved): (&String, &Shelved)| {
            Some(format!("{}\n", json!(Listed { name: name.clone(), path: shelved.current.clone()? })))
        };
        replace(&shelf.manifest(), &known.iter().filter_map(line).collect::<String>())?;
        replace(&ledger, &json!(known).to_string())
    }

    async fn shelve(&self, store: &Store, name: &str, stamp: ReleaseStamp) -> Result<Shelved> {
        let shelf = &self.0.library.search.shelf;
        let card = Card { releases: store.releases_of(name).await?, pins: store.pins_of(name).await? };
        let mut stamp = Some(stamp);
        for release in card.releases.iter().filter(|release| release.state != ReleaseState::Rejected) {
            match shelf.unpack(name, &release.digest, store.package(&release.digest)).await {
                Ok(_) => {}
                Err(problem) if problem.is(Code::Unavailable) || problem.is(Code::Io) => return Err(problem),
                // It must hold up neither the other releases nor its own rollback.
                Err(problem) => {
                    self.warn(&format!("{} is damaged in the store, and is not served: {problem}", release.label()));
                    stamp = None;
                }
            }
        }
        replace(&shelf.card_path(name), &json!(card).to_string())?;
        let place = rollout::stable(&card.releases, None).map(|current| shelf.place(name, &current.digest));
        let Some(place) = place.transpose()?.filter(|place| place.exists()) else {
            return Ok(Shelved { stamp, current: None });
        };
        let files = fs::read_dir(&place).map_err(|error| Problem::io("read", &place, error))?.flatten();
        let file = files.filter(|file| file.file_name().eq_ignore_ascii_case("SKILL.md")).map(|file| file.path()).min();
        Ok(Shelved { stamp, current: file.and_then(|file| Some(file.strip_prefix(&shelf.folder).ok()?.to_owned())) })
    }
}
