//! Prunes what is old: runs, counters, copies of skills and indexes.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillway_engine::Event;
use skillway_skill::{Problem, Result};

use crate::Runtime;

const DAY: u64 = 86_400;
/// How often commands look for something to prune.
const EVERY: Duration = Duration::from_secs(3600);
/// A call waits for at most one batch.
const RUNS_A_BATCH: u32 = 100;
/// A run is in the journal long before this, so no copy goes between being taken and being recorded.
const YOUNGEST_FILES: Duration = Duration::from_secs(DAY);

/// The config's `[retention]` table.
#[derive(Clone, Copy, Debug, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// How long a run is kept after it has ended. It needs a unit. Default: 30d.
    #[serde(deserialize_with = "with_unit")]
    pub runs: skillway_skill::Duration,
}

/// Elsewhere a bare number is seconds, but whoever writes `30` here means days, and would lose the journal.
fn with_unit<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<skillway_skill::Duration, D::Error> {
    let written = serde_json::Value::deserialize(deserializer)?;
    let text = written.as_str().filter(|text| text.trim().parse::<f64>().is_err());
    text.ok_or_else(|| "give a duration with its unit, such as \"30d\"".to_owned())
        .and_then(str::parse)
        .map_err(serde::de::Error::custom)
}

impl Default for Retention {
    fn default() -> Self {
        Self { runs: skillway_skill::Duration::from_secs(30 * DAY) }
    }
}

/// How much was past its retention and is now gone.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Pruned {
    /// Runs, each with its journal.
    pub runs: usize,
    /// Copies of skills' files that runs were pinned to.
    pub snapshots: usize,
    /// Routing indexes.
    pub indexes: usize,
}

impl Runtime {
    /// Prunes for about `budget`, unless some process has finished doing so lately or is doing it now.
    pub async fn prune_if_due(&self, budget: Duration) -> Result<()> {
        let state = &self.0.state;
        let age = fs::metadata(state.join("pruned")).and_then(|stamp| stamp.modified()).map(|time| time.elapsed());
        if matches!(age, Ok(Ok(age)) if age < EVERY.min(self.0.config.retention.runs.0)) || !self.has_store() {
            return Ok(());
        }
        let Some(_turn) = self.try_lock("prune").await? else { return Ok(()) };
        self.prune_until(Instant::now().checked_add(budget)).await.map(drop)
    }

    /// Removes all that is past its retention, however long that takes.
    pub async fn prune(&self) -> Result<Pruned> {
        self.prune_until(None).await
    }

    async fn prune_until(&self, deadline: Option<Instant>) -> Result<Pruned> {
        let is_late = move || deadline.is_some_and(|deadline| Instant::now() > deadline);
        let (store, now, kept_for) = (self.store().await?, Timestamp::now(), self.0.config.retention.runs.0);
        let mut pruned = Pruned::default();
        loop {
            let expired = store.expired_runs(now - kept_for, RUNS_A_BATCH).await?;
            store.remove_runs(&expired).await?;
            pruned.runs += expired.len();
            if expired.len() < RUNS_A_BATCH as usize {
                break;
            } else if is_late() {
                // With no stamp, the next command goes on from here.
                return Ok(pruned);
            }
        }
        store.forget_counters(now - kept_for, now).await?;
        self.forget_old_idempotency_keys().await?;
        let stamp = self.0.state.join("pruned");
        fs::write(&stamp, now.to_string()).map_err(|error| Problem::io("write", &stamp, error))?;

        let before = SystemTime::now() - kept_for.max(YOUNGEST_FILES);
        let mut snapshots = self.blocking(move |runtime| Ok(runtime.0.runners.snapshots.unused_since(before))).await?;
        let cutoff = now - kept_for.max(YOUNGEST_FILES);
        let shared = store.snapshots_unused_since(cutoff).await?;
        if !snapshots.is_empty() || !shared.is_empty() {
            let Some(in_use) = self.snapshots_in_use(is_late).await? else { return Ok(pruned) };
            snapshots
                .retain(|snapshot| snapshot.file_name().is_none_or(|name| !in_use.contains(&*name.to_string_lossy())));
            for name in shared.iter().filter(|name| !in_use.contains(*name)) {
                store.remove_snapshot(name, cutoff).await?;
            }
        }
        self.blocking(move |runtime| {
            for snapshot in snapshots.iter().take_while(|_| !is_late()) {
                pruned.snapshots += usize::from(runtime.0.runners.snapshots.remove(snapshot, before)?);
            }
            let indexes = fs::read_dir(runtime.0.state.join("routing/index")).into_iter().flatten().flatten();
            for index in indexes.map(|index| index.path()).filter(|index| !is_late() && last_use(index) < before) {
                remove_folder(&index)?;
                pruned.indexes += 1;
            }
            Ok(pruned)
        })
        .await
    }

    /// `None` when there was no time to read every unfinished run.
    async fn snapshots_in_use(&self, is_late: impl Fn() -> bool) -> Result<Option<HashSet<String>>> {
        let (store, mut in_use) = (self.store().await?, HashSet::new());
        for id in store.unfinished_ids().await? {
            if is_late() {
                return Ok(None);
            }
            let journal = match store.journal(&id).await {
                // A run whose journal is damaged cannot go on, so it needs no files.
                Err(problem) if problem.is(skillway_skill::Code::Internal) => continue,
                journal => journal?,
            };
            for entry in journal {
                if let Event::Planned { skills, .. } = entry.event {
                    in_use.extend(skills.0.values().filter_map(|skill| self.0.runners.snapshots.name(skill)));
                }
            }
        }
        Ok(Some(in_use))
    }
}

/// Where the file system keeps no times of reading, an index in use may be taken for unused, and is then built again.
fn last_use(folder: &Path) -> SystemTime {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|file| file.metadata().ok());
    let times = files.flat_map(|file| [file.modified(), file.accessed()]);
    times.chain([fs::metadata(folder).and_then(|own| own.modified())]).flatten().max().unwrap_or_else(SystemTime::now)
}

pub(crate) fn remove_folder(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(Problem::io("remove", folder, error)),
        _ => Ok(()),
    }
}
