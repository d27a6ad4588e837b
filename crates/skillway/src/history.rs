//! Reads the journal.

use serde::Serialize;
use skillway_engine::{Caller, Entry, Envelope, Run, StepView, Timeline, timeline};
use skillway_skill::{Code, Problem, Result};
use skillway_store::{RunFilter, RunSummary};

use crate::Runtime;

/// All that the journal holds of one run.
#[derive(Clone, Debug, Serialize)]
pub struct Trace {
    /// The run's id.
    pub trace_id: String,
    /// The journal itself, oldest first. The other fields are made from it.
    pub events: Vec<Entry>,
    /// The state of every step.
    pub steps: Vec<StepView>,
    /// The envelope as it stands now.
    pub result: Envelope,
    /// What took how long, as a tree of spans.
    pub timeline: Timeline,
}

impl Runtime {
    /// Newest first.
    pub async fn runs(&self, caller: &Caller, mut filter: RunFilter) -> Result<Vec<RunSummary>> {
        if caller.own_runs_only {
            filter.caller = Some(caller.name().to_owned());
        }
        self.store().await?.runs(&filter).await
    }

    /// What has happened in a run so far. One that the caller may not read is `not_found`.
    pub async fn trace(&self, caller: &Caller, id: &str) -> Result<Trace> {
        let (run, events) = self.recorded(caller, id).await?;
        Ok(Trace {
            trace_id: id.to_owned(),
            timeline: timeline(&events),
            events,
            steps: run.steps(),
            result: self.standing(&run),
        })
    }

    /// A run's envelope as it stands now.
    pub async fn result(&self, caller: &Caller, id: &str) -> Result<Envelope> {
        Ok(self.standing(&self.recorded(caller, id).await?.0))
    }

    pub(crate) async fn recorded(&self, caller: &Caller, id: &str) -> Result<(Run, Vec<Entry>)> {
        let unknown = || Problem::new(Code::NotFound, format!("there is no run `{id}`"));
        let journal = self.store().await?.journal(id).await?;
        if journal.is_empty() {
            return Err(unknown());
        }
        let run = Run::replay(id.to_owned(), &journal)?;
        let owner = &run.origin().caller;
        if (caller.own_runs_only && owner.name() != caller.name()) || (caller.is_model && !owner.is_model) {
            return Err(unknown());
        }
        Ok((run, journal))
    }
}
