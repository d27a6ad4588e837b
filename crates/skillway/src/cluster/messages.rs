//! All that a dispatcher ever sees of a run: its id, places in its journal, names of queues, and times.
//!
//! Temporal's histories hold these while a run is open, so a change must still read what the last release wrote.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The journal entry that led to a call, and which of that entry's calls it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AssignmentId(pub usize, pub usize);

/// Stands for one attempt at one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    /// The same on every node that replays the journal.
    pub id: AssignmentId,
    /// Which workers may take it.
    pub queue: Queue,
    /// When a retry is due, or when a call that some node has started must be over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
}

/// Which nodes may take an assignment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Queue {
    /// For skills with `pool: cpu`.
    Cpu,
    /// For calls that mostly wait.
    Io,
    /// The skill has a `max_concurrency`. Its calls wait for that on a node, and must not fill a pool's queue meanwhile.
    Limited,
    /// The call needs the workspace of the node of this name.
    Node(String),
}

/// An assignment on its way to a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    /// The run's `trace_id`.
    pub run: String,
    /// The call to make.
    pub assignment: AssignmentId,
    /// An earlier delivery failed, so its call is lost if it started, and so is whatever it had to report.
    pub again: bool,
}

/// How a run stands after some node's work on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// Of the journal. Of two reports, the one with the greater length is the later.
    pub length: usize,
    /// Whether there is more to do.
    pub standing: Standing,
    /// The calls that this work led to, up to a limit. [`crate::Runtime::look_at`] finds any others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assignments: Vec<Assignment>,
}

/// What a run's workflow has to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It has calls that are queued or running.
    Busy,
    /// For a person or an agent.
    Waiting,
    /// Its result has sensitive values, which stay until its caller has them or until this time.
    Held {
        /// When they are erased in any case.
        until: Timestamp,
    },
    /// Nothing: the workflow can close.
    Ended,
}

/// What a run's workflow is told from outside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The run has begun, or has had an approval, a rejection or an answer.
    Proceed(Progress),
    /// The run was cancelled, so its calls must stop.
    Cancel(Progress),
    /// A signal may have been lost.
    Check,
}
