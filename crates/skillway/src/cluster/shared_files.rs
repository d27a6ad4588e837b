//! Gets the files that a run has pinned to the other nodes, through the store and by digest.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use skillway_engine::{Bundle, Call, Event, Pinned};
use skillway_skill::{Code, Problem, Result};

use crate::Runtime;

/// Far less than the day for which the store keeps a copy that nobody has used.
const TOUCH_EVERY: Duration = Duration::from_secs(600);

/// When this process last made sure that the store has each copy.
#[derive(Default)]
pub(crate) struct SharedFiles(Mutex<HashMap<String, Instant>>);

impl SharedFiles {
    fn known(&self) -> MutexGuard<'_, HashMap<String, Instant>> {
        let mut known = self.0.lock();
        if known.len() == known.capacity() {
            known.retain(|_, at| at.elapsed() < TOUCH_EVERY);
        }
        known
    }
}

impl Runtime {
    /// The files of the skills that the events plan, and of those `planned` earlier, perhaps before the store was shared.
    pub(crate) async fn share_files(&self, planned: &Bundle, events: &[Event]) -> Result<()> {
        if !self.0.config.store.is_shared() {
            return Ok(());
        }
        let (shared, snapshots, store) = (&self.0.shared_files, &self.0.runners.snapshots, self.store().await?);
        let mut skills: Vec<&Arc<Pinned>> = planned.0.values().collect();
        for event in events {
            if let Event::Planned { skills: bundle, .. } = event {
                skills.extend(bundle.0.values());
            }
        }
        for skill in skills {
            let Some(name) = snapshots.name(skill) else { continue };
            if shared.known().get(&name).is_some_and(|at| at.elapsed() < TOUCH_EVERY) {
                continue;
            }
            if !store.touch_snapshot(&name, Timestamp::now()).await? {
                // The step says so in its turn if no node has the files.
                if !snapshots.has(skill) {
                    continue;
                }
                let skill = Arc::clone(skill);
                let archive = self.blocking(move |runtime| runtime.0.runners.snapshots.pack(&skill)).await?;
                store.keep_snapshot(&name, archive, Timestamp::now()).await?;
            }
            shared.known().insert(name, Instant::now());
        }
        Ok(())
    }

    /// The call, once its files are on this node.
    pub(crate) async fn with_files(&self, mut call: Call, is_elsewhere: bool) -> Result<Call> {
        let snapshots = &self.0.runners.snapshots;
        let Some(name) = snapshots.name(&call.skill).filter(|_| self.0.config.store.is_shared()) else {
            return Ok(call);
        };
        if !snapshots.has(&call.skill) {
            let archive = self.store().await?.snapshot(&name).await?.ok_or_else(|| {
                let name = call.skill.name();
                Problem::new(Code::Conflict, format!("the copy of `{name}` that this run began with is gone"))
            })?;
            let skill = Arc::clone(&call.skill);
            self.blocking(move |runtime| runtime.0.runners.snapshots.unpack(&skill, &archive)).await?;
        }
        if is_elsewhere || call.skill.skill.folder.as_ref().is_some_and(|folder| !folder.exists()) {
            call.skill = Arc::new(snapshots.relocated(&call.skill)?);
        }
        Ok(call)
    }
}
