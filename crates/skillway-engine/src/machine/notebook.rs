//! Lets a run replay after its sensitive values are erased.
//!
//! A condition, a template or a schema treats `[redacted]` differently from the value that it replaced. So a run that
//! has such values notes what each of those gave, and a replay takes the note in place of working it out again.

use indexmap::IndexMap;
use serde_json::Value;
use skillway_skill::Result;

use super::Run;
use super::node::NodeId;
use crate::redact::has_sensitive_fields;
use crate::{Bundle, Failure, Outcome, Redactor, Success};

/// By what was worked out, such as `when of order/parcel`.
pub type Notes = IndexMap<String, Outcome>;

#[derive(Clone, Debug, Default)]
pub(super) struct Notebook {
    takes_notes: bool,
    notes: Notes,
    /// Those of the run that is being replayed.
    earlier: Option<Notes>,
}

impl Notebook {
    pub fn prepare_for(&mut self, skills: &Bundle) {
        let schemas =
            skills.0.values().flat_map(|skill| [&skill.contract().input_schema, &skill.contract().output_schema]);
        self.takes_notes = schemas.flatten().any(has_sensitive_fields);
    }

    pub fn is_filled(&self) -> bool {
        self.earlier.is_some()
    }
}

impl Run {
    pub fn notes(&self, sensitive: &Redactor) -> Notes {
        let mut notes = self.notebook.notes.clone();
        notes.values_mut().for_each(|outcome| sensitive.outcome(outcome));
        notes
    }

    /// Takes an earlier run's notes in place of working those values out.
    pub fn follow(&mut self, notes: Notes) {
        self.notebook.earlier = Some(notes);
    }

    /// The notes that it follows, which it does when values were erased from its journal.
    pub fn followed_notes(&self) -> Option<&Notes> {
        self.notebook.earlier.as_ref()
    }

    /// What `work` gives for this part of the node, such as its `when`.
    pub(super) fn work_out(
        &mut self,
        at: NodeId,
        part: &str,
        work: impl FnOnce(&Self) -> Result<Success, Failure>,
    ) -> Result<Success, Failure> {
        if !self.notebook.takes_notes && !self.notebook.is_filled() {
            return work(self);
        }
        let key = format!("{part} of {}", self.nodes[at].step);
        let result = match self.notebook.earlier.as_ref().and_then(|earlier| earlier.get(&key)) {
            Some(Outcome::Success(success)) => Ok(success.clone()),
            Some(Outcome::Failure(failure)) => Err(failure.clone()),
            _ => work(self),
        };
        self.notebook.notes.insert(key, result.clone().into());
        result
    }

    /// A template that gives nothing gives `null` here.
    pub(super) fn evaluate(&mut self, at: NodeId, part: &str, work: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let worked_out = self.work_out(at, part, |_| Ok(Success { data: work()?, ..Success::default() }));
        worked_out.map(|success| success.data).map_err(|failure| *failure.problem)
    }
}
