//! Remembers, for the report, what agents search for in vain and which instructions they use. No answer waits for it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use jiff::{SignedDuration, Timestamp};
use parking_lot::{Mutex, MutexGuard};
use skillway_engine::Caller;
use skillway_router::Decision;
use skillway_store::Lookup;
use xxhash_rust::xxh3::xxh3_128;

use crate::{Found, Runtime};

/// Lookups that come within this long share a transaction.
const GATHERING: Duration = Duration::from_millis(250);
/// Past this, the store is not keeping up, and lookups are dropped.
const MOST_UNWRITTEN: usize = 10_000;
/// A report counts in days, so a skill's every load need not be written.
const LOADS_APART: SignedDuration = SignedDuration::from_mins(10);
/// How long after a search the use of a candidate still answers it.
const CHOOSING: SignedDuration = SignedDuration::from_mins(5);
const LONGEST_REQUEST: usize = 1000;

#[derive(Default)]
pub(crate) struct Lookups {
    notes: Mutex<Notes>,
    /// Keeps the batches in order.
    writing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Notes {
    unwritten: Vec<Lookup>,
    loaded: HashMap<String, Timestamp>,
    /// By caller, its latest search with no match: when it was, and the names that it was offered.
    undecided: HashMap<String, (Timestamp, Vec<String>)>,
}

impl Runtime {
    /// Writes what [`Self::find`] and [`Self::load`] have noted, which otherwise happens a moment later.
    pub async fn flush_lookups(&self) {
        let _turn = self.0.lookups.writing.lock().await;
        let lookups = std::mem::take(&mut self.notes().unwritten);
        if !lookups.is_empty()
            && let Err(problem) = async { self.store().await?.record_lookups(lookups).await }.await
        {
            self.warn(&format!("the report will lack some of what agents looked up: {problem}"));
        }
    }

    pub(crate) fn note_search(&self, caller: &Caller, request: &str, found: &Found) {
        if found.decision == Decision::Match || found.keywords_only {
            return;
        }
        let (at, caller, mut notes) = (Timestamp::now(), caller.name().to_owned(), self.notes());
        notes.undecided.retain(|_, (then, _)| at.duration_since(*then) < CHOOSING);
        notes.undecided.insert(caller.clone(), (at, found.candidates.iter().map(|offer| offer.name.clone()).collect()));
        let request = request[..request.floor_char_boundary(LONGEST_REQUEST)].to_owned();
        self.queue(&mut notes, Lookup::Missed { at, caller, request });
    }

    /// The caller is about to load or run the skill that it knows by this name.
    pub(crate) fn note_choice(&self, caller: &Caller, name: &str) {
        let mut notes = self.notes();
        if let Some(&(at, ref offered)) = notes.undecided.get(caller.name())
            && offered.iter().any(|offered| offered == name)
            && Timestamp::now().duration_since(at) < CHOOSING
        {
            notes.undecided.remove(caller.name());
            self.queue(&mut notes, Lookup::Served { at, caller: caller.name().to_owned() });
        }
    }

    pub(crate) fn note_load(&self, skill: &str) {
        let (at, mut notes) = (Timestamp::now(), self.notes());
        if notes.loaded.get(skill).is_none_or(|last| at.duration_since(*last) > LOADS_APART) {
            notes.loaded.insert(skill.to_owned(), at);
            self.queue(&mut notes, Lookup::Loaded { at, skill: skill.to_owned() });
        }
    }

    /// The hook has no time for a database, so it sets the time of an empty file. A failure costs only that.
    pub(crate) fn note_hint(&self, skill: &str) {
        let path = self.hint_stamp(skill);
        let with_folder = |_| path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(&path));
        let _ = File::create(&path).or_else(with_folder).and_then(|file| file.set_modified(SystemTime::now()));
    }

    pub(crate) fn was_hinted(&self, skill: &str, since: Timestamp) -> bool {
        let last = fs::metadata(self.hint_stamp(skill)).and_then(|stamp| stamp.modified());
        last.is_ok_and(|last| last >= SystemTime::UNIX_EPOCH + Duration::from_secs(since.as_second().unsigned_abs()))
    }

    fn hint_stamp(&self, skill: &str) -> PathBuf {
        self.0.state.join("hinted").join(format!("{:032x}", xxh3_128(skill.as_bytes())))
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.0.lookups.notes.lock()
    }

    fn queue(&self, notes: &mut Notes, lookup: Lookup) {
        if notes.unwritten.is_empty() {
            let runtime = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(GATHERING).await;
                runtime.flush_lookups().await;
            });
        }
        if notes.unwritten.len() < MOST_UNWRITTEN {
            notes.unwritten.push(lookup);
        }
    }
}
