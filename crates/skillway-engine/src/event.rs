//! What the journal holds. These types are a stored format: a change needs a migration.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_skill::{Duration, Object, Problem};

use crate::{Access, Bundle, Caller, Failure, ModelCall, Outcome, PlanStep, Proposal, Status};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// Always first.
    Requested(Origin),
    /// The router's answer for the request or one part of it, as `route --json` gives it.
    Routed {
        request: String,
        route: Value,
    },
    NoMatch {
        candidates: Vec<Value>,
    },
    /// Several skills might fit, and the caller must choose.
    ChoiceNeeded {
        question: String,
        candidates: Vec<Value>,
    },
    /// No plan could be made.
    Abandoned {
        problem: Problem,
    },
    Planned {
        steps: Vec<PlanStep>,
        unmatched: Vec<String>,
        skills: Bundle,
    },

    InputNeeded {
        step: String,
        question: Question,
    },
    /// `input` replaces the step's input. `open` is what the answer still left unclear.
    Answered {
        step: String,
        input: Object,
        sources: Value,
        open: Option<Question>,
    },
    ApprovalNeeded {
        step: String,
        call: Box<Proposal>,
    },
    Approved {
        step: String,
        by: String,
    },
    Rejected {
        step: String,
        by: String,
    },
    /// The call ended before it began.
    Refused {
        step: String,
        failure: Failure,
    },
    /// The call was admitted. This is on disk before its effect.
    Started {
        step: String,
        skill: String,
        attempt: u32,
        /// With defaults, context fields and absolute paths.
        input: Object,
        /// The files and folders that its `format: path` fields name.
        paths: Vec<PathBuf>,
        writes: bool,
        access: Access,
        granted_by: Vec<String>,
        confirmed_by: Option<String>,
        queued_ms: f64,
    },
    Finished {
        step: String,
        outcome: Outcome,
    },

    ModelCalled(ModelCall),
    /// The model that follows a step's skill reads a file or runs a script. This is on disk before its effect.
    ToolStarted {
        step: String,
        tool: String,
        input: Value,
        writes: bool,
        access: Access,
    },
    /// It has no start when the call was refused.
    ToolFinished {
        step: String,
        tool: String,
        outcome: Outcome,
    },
    /// A model worded the run's reply: from its results, or if `degraded` in place of any.
    Replied {
        text: String,
        degraded: bool,
    },

    /// A driver took the run up again. Calls that were running are lost, and the gap does not count against its time.
    Resumed {
        by: String,
    },
    /// In a cluster: the node that was running this step's call is gone.
    Lost {
        step: String,
    },
    /// In a cluster: nothing is running, and the run has not ended.
    Paused,
    Cancelled {
        by: String,
    },
    /// Always last, once nothing more can happen.
    Ended {
        status: Status,
        /// Present when values were erased from the events, which then may no longer lead to this ending.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        kept: Option<Box<crate::Kept>>,
    },
}

impl Event {
    /// Its `type` in the journal.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Requested { .. } => "requested",
            Self::Routed { .. } => "routed",
            Self::NoMatch { .. } => "no_match",
            Self::ChoiceNeeded { .. } => "choice_needed",
            Self::Abandoned { .. } => "abandoned",
            Self::Planned { .. } => "planned",
            Self::InputNeeded { .. } => "input_needed",
            Self::Answered { .. } => "answered",
            Self::ApprovalNeeded { .. } => "approval_needed",
            Self::Approved { .. } => "approved",
            Self::Rejected { .. } => "rejected",
            Self::Refused { .. } => "refused",
            Self::Started { .. } => "started",
            Self::Finished { .. } => "finished",
            Self::ModelCalled { .. } => "model_called",
            Self::ToolStarted { .. } => "tool_started",
            Self::ToolFinished { .. } => "tool_finished",
            Self::Replied { .. } => "replied",
            Self::Resumed { .. } => "resumed",
            Self::Lost { .. } => "lost",
            Self::Paused => "paused",
            Self::Cancelled { .. } => "cancelled",
            Self::Ended { .. } => "ended",
        }
    }

    /// The step that it is about.
    pub fn step(&self) -> Option<&str> {
        match self {
            Self::InputNeeded { step, .. }
            | Self::Answered { step, .. }
            | Self::ApprovalNeeded { step, .. }
            | Self::Approved { step, .. }
            | Self::Rejected { step, .. }
            | Self::Refused { step, .. }
            | Self::Started { step, .. }
            | Self::Finished { step, .. }
            | Self::Lost { step }
            | Self::ToolStarted { step, .. }
            | Self::ToolFinished { step, .. } => Some(step),
            Self::ModelCalled(call) => call.step.as_deref(),
            _ => None,
        }
    }
}

/// How a run began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub caller: Caller,
    /// The words, unless a skill was called directly.
    pub request: Option<String>,
    /// The caller confirmed writes in advance.
    pub yes: bool,
    /// Where skills were looked for, so that any process can go on with the run.
    pub sources: Vec<String>,
    pub workspace: Option<PathBuf>,
    /// In a cluster, the node that `workspace` and the skills' own folders are on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// For the whole run, not counting waits for a person.
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub missing: Vec<String>,
    pub text: String,
    /// For each field, the readings that `text` gives to choose from.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub offered: Object,
}
