//! Erases runs on request, with everything that was kept because of them.

use std::collections::HashSet;

use serde::Serialize;
use skillway_engine::{Caller, Event, Origin};
use skillway_skill::{Code, Problem, Result};
use skillway_store::{Feedback, Mentions, RunFilter};

use crate::Runtime;
use crate::state::Lock;

const RUNS_A_BATCH: usize = 500;

/// What [`Runtime::erase`] removes for good.
#[derive(Clone, Debug)]
pub enum Erase {
    /// The runs with these `trace_id`s.
    Runs(Vec<String>),
    /// Every run and lesson under this name, as `runs` shows it.
    Caller(String),
}

/// How much was erased.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Erased {
    /// Runs, each with its journal.
    pub runs: usize,
    /// Lessons and corrections.
    pub feedback: usize,
    /// Of a caller: its searches that led to no skill.
    pub searches: u64,
    /// After erasing a caller: the records of what it allowed and decided, which keep its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<Mentions>,
}

impl Runtime {
    /// Erases nothing when one of the runs is unknown or is being driven.
    pub async fn erase(&self, caller: &Caller, what: Erase) -> Result<Erased> {
        if caller.own_runs_only || caller.is_model {
            return Err(Problem::new(Code::PermissionDenied, "only the operator may erase runs"));
        }
        let store = self.store().await?;
        let _turn = self.wait_for_lock("erase", std::time::Duration::from_millis(50)).await?;
        let (ids, owner) = match what {
            Erase::Runs(ids) => (ids.into_iter().collect::<HashSet<_>>(), None),
            Erase::Caller(name) => {
                let theirs = RunFilter { caller: Some(name.clone()), limit: u32::MAX, ..Default::default() };
                (store.runs(&theirs).await?.into_iter().map(|run| run.trace_id).collect(), Some(name))
            }
        };
        let unfinished: HashSet<String> = store.unfinished_ids().await?.into_iter().collect();
        for id in ids.intersection(&unfinished) {
            self.hold_still(id).await?;
        }

        let (mut lessons, mut taught, mut tasks) = (store.feedback().await?, Vec::new(), HashSet::new());
        taught.extend(lessons.extract_if(.., |lesson| Some(&lesson.caller) == owner.as_ref()));
        for id in ids.iter().filter(|_| owner.is_none() || !lessons.is_empty()).collect::<Vec<_>>() {
            let first = match store.first_entry(id).await {
                // Erasing is how a damaged journal is got rid of.
                Err(problem) if problem.is(Code::Internal) => continue,
                first => first?,
            };
            match first.map(|entry| entry.event) {
                Some(Event::Requested(Origin { caller, request, .. })) => {
                    // Whoever taught it, a lesson from this run holds its request.
                    let is_copy = |lesson: &mut Feedback| request.as_deref().map(str::trim) == Some(&lesson.request);
                    taught.extend(lessons.extract_if(.., is_copy));
                    tasks.insert((caller.name().to_owned(), caller.context.task));
                }
                _ if owner.is_some() => {}
                _ => return Err(Problem::new(Code::NotFound, format!("there is no run `{id}`"))),
            }
        }

        // The runs go last, so that an erasure that was interrupted can be asked for again.
        for lesson in &taught {
            store.remove_feedback(lesson.id).await?;
        }
        if !taught.is_empty() {
            self.erase_lesson_traces().await?;
        }
        for (name, task) in tasks.iter().filter(|_| owner.is_none()) {
            store.forget_results(name, task.as_deref()).await?;
        }
        let searches = match &owner {
            Some(name) => store.forget_caller(name).await?,
            None => 0,
        };
        let ids: Vec<String> = ids.into_iter().collect();
        for batch in ids.chunks(RUNS_A_BATCH) {
            let mut locks = Vec::new();
            for id in batch {
                if unfinished.contains(id) {
                    locks.push(self.hold_still(id).await?);
                }
            }
            store.erase_runs(batch).await?;
        }
        let context = "the runs are gone, but their bytes may be in the database's files until the next `erase`";
        store.scrub().await.map_err(|problem| problem.context(context))?;
        let kept = match &owner {
            Some(name) => Some(store.mentions(name).await?),
            None => None,
        };
        Ok(Erased { runs: ids.len(), feedback: taught.len(), searches, kept })
    }

    async fn hold_still(&self, id: &str) -> Result<Lock> {
        let busy = || Problem::new(Code::Conflict, format!("run {id} is still running; cancel it first"));
        // In a cluster no process holds a run, so only its row can tell.
        if self.0.cluster.is_some() && !self.store().await?.still_running(&[id.to_owned()]).await?.is_empty() {
            return Err(busy());
        }
        self.try_lock(id).await?.ok_or_else(busy)
    }
}
