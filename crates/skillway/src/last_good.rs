//! Keeps a call from pairing one version's contract with another's files.
//!
//! In a long-running process the contract comes from the index, which is a moment behind the files, and stays behind
//! for as long as an edit is broken.

use std::collections::HashMap;

use parking_lot::{Mutex, MutexGuard};
use skillway_skill::{Contract, Result, Skill};

use crate::Runtime;

/// A copy fails when a file changes under it, which seldom happens twice.
const COPY_RETRIES: usize = 3;

/// By a skill's id: the digest of its last snapshot, and the contract that those files hold.
#[derive(Default)]
pub(crate) struct LastGood(Mutex<HashMap<String, (String, Contract)>>);

impl LastGood {
    fn all(&self) -> MutexGuard<'_, HashMap<String, (String, Contract)>> {
        self.0.lock()
    }
}

impl Runtime {
    /// The digest of a snapshot of the files that go with this skill's contract.
    pub(crate) fn snapshot(&self, skill: &Skill) -> Result<String> {
        let take = || self.0.runners.snapshots.take(skill);
        let taken = (0..COPY_RETRIES).fold(take(), |taken, _| taken.or_else(|_| take()));
        if !self.0.options.long_running || skill.is_function() {
            return taken;
        }
        let known = (self.0.last_good.all().get(&skill.id))
            .and_then(|(digest, contract)| (*contract == skill.contract).then(|| digest.clone()));
        if taken.as_ref().ok() == known.as_ref() {
            return taken;
        }
        if skillway_skill::load_at(&skill.location).is_ok_and(|now| now.contract == skill.contract) {
            let digest = taken?;
            self.0.last_good.all().insert(skill.id.clone(), (digest.clone(), skill.contract.clone()));
            return Ok(digest);
        }
        known.map_or(taken, Ok)
    }
}
