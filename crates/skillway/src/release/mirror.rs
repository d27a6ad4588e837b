//! Makes the shelf agree with the store, reading only the names that something has been done to.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;
use skillway_engine::rollout::{self, Release, ReleaseState};
use skillway_skill::{Code, Listed, Problem, Result};
use skillway_store::{ReleaseStamp, Store};

use super::shelf::{Card, Shelf};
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

type Ledger = BTreeMap<String, Shelved>;

impl Shelf {
    fn ledger_path(&self) -> PathBuf {
        self.folder.join("shelved.json")
    }

    fn holds(&self, name: &str, shelved: &Shelved) -> bool {
        self.card_path(name).exists() && shelved.current.iter().all(|file| self.folder.join(file).exists())
    }

    /// Whether all that the ledger lists is there. `None` with no ledger.
    fn is_whole(&self) -> Option<bool> {
        let Ok(ledger) = read_json::<Ledger>(&self.ledger_path()).transpose()? else { return Some(false) };
        let is_listed = fs::read_to_string(self.manifest()).is_ok_and(|text| text == listing(&ledger));
        Some(is_listed && ledger.iter().all(|(name, shelved)| self.holds(name, shelved)))
    }
}

fn listing(ledger: &Ledger) -> String {
    let line = |(name, shelved): (&String, &Shelved)| {
        Some(format!("{}\n", json!(Listed { name: name.clone(), path: shelved.current.clone()? })))
    };
    ledger.iter().filter_map(line).collect()
}

impl Runtime {
    /// Fetches again what the shelf has lost, or has been found to hold damaged. True if it did.
    pub(crate) async fn mend_releases(&self) -> bool {
        let shelf = &self.0.library.search.shelf;
        let has_releases = async { self.store().await?.release_stamps().await.map(|stamps| !stamps.is_empty()) };
        let needs_it = match shelf.is_whole() {
            Some(is_whole) => !is_whole || !shelf.damaged().is_empty(),
            // A shared store's marks go with the folder, and catching up notices that. Trouble with the store is left
            // for whoever needs it to report.
            None => !self.shares_store() && self.has_store() && has_releases.await.unwrap_or(false),
        };
        let warn = |problem: &Problem| self.warn(&format!("the copies of releases cannot be mended: {problem}"));
        needs_it && self.refresh_releases().await.inspect_err(warn).is_ok()
    }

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
        let ledger = shelf.ledger_path();
        let mut known: Ledger = read_json(&ledger).ok().flatten().unwrap_or_default();
        // Read before what they stand for, so that a change in between is found the next time.
        let stamps = store.release_stamps().await?;
        if stamps.is_empty() && known.is_empty() {
            return Ok(());
        }
        for (name, _) in known.extract_if(.., |name, _| !stamps.contains_key(name)) {
            replace(&shelf.card_path(&name), &json!(Card::default()).to_string())?;
        }
        for (name, stamp) in stamps {
            let is_current = |shelved: &Shelved| shelved.stamp == Some(stamp) && shelf.holds(&name, shelved);
            let is_damaged = shelf.damaged().remove(&name);
            if is_damaged || !known.get(&name).is_some_and(is_current) {
                let shelved = self.shelve(store, &name, stamp).await?;
                known.insert(name, shelved);
            }
        }
        replace(&shelf.manifest(), &listing(&known))?;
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
