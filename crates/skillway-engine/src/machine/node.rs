//! One node of a run's tree.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use skillway_skill::{Object, Scope};

use crate::{Approval, Consent, Failure, Instructions, Pinned, PlanStep, Proposal, Question, Success};

pub(super) type NodeId = usize;
pub(super) const ROOT: NodeId = 0;

/// Why the node exists.
#[derive(Clone, Debug)]
pub(super) enum Role {
    Root,
    Planned(Box<PlanStep>),
    /// The step at this position in its parent's contract.
    Step(usize),
    Item,
    Fallback,
}

#[derive(Clone, Debug)]
pub(super) enum Phase {
    /// Other nodes must end first.
    Pending,
    /// Its call has been handed to the driver.
    Queued {
        not_before: Option<Timestamp>,
    },
    Running {
        writes: bool,
    },
    Waiting(Wait),
    /// Its children are at work.
    Open(Group),
    Done(Ending),
}

/// What a step needs from a person or an agent.
#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    Input(Question),
    Approval(Box<Proposal>),
    /// The result of following a plain skill.
    Result(Instructions),
}

#[derive(Clone, Debug)]
pub(super) enum Group {
    Plan,
    Steps,
    Items,
    /// With the failure that it stands in for.
    Fallback(Failure),
}

#[derive(Clone, Debug)]
pub(super) enum Ending {
    Succeeded(Success),
    Instructed(Instructions),
    Failed(Failure),
    Skipped,
    Cancelled,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub step: String,
    pub role: Role,
    pub phase: Phase,
    pub parent: Option<NodeId>,
    pub children: Range<NodeId>,
    pub open_children: usize,
    /// The first child whose failure ends this group.
    pub culprit: Option<NodeId>,
    /// Some child never ran because the run was being stopped.
    pub cut_short: bool,
    pub after: Vec<NodeId>,
    pub unmet: usize,
    pub dependents: Vec<NodeId>,

    pub skill: Option<Arc<Pinned>>,
    /// As given, before defaults and paths.
    pub input: Object,
    /// What the input was before each answer. The journal still holds those values.
    pub replaced_inputs: Vec<Object>,
    /// The words that gave the input, from the request and from each answer.
    pub sources: Vec<Value>,
    /// As admitted.
    pub bound_input: Option<Object>,
    pub variables: Object,
    pub paths: Vec<PathBuf>,
    /// What a composite's templates see, converted once for all its steps.
    pub scope: Scope,
    pub consent: Consent,
    pub approval: Option<Approval>,
    /// By the run's own clock.
    pub deadline: Timestamp,
    pub attempt: u32,
    pub began_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// An attempt at a write may have taken effect.
    pub uncertain: bool,
    /// Repeating that attempt needs a person.
    pub in_doubt: bool,
    /// It, or a node under it, made or may have made a write.
    pub wrote: bool,
    pub meter: super::usage::Meter,
}

impl Node {
    pub fn root(deadline: Timestamp) -> Self {
        Self::new(String::new(), Role::Root, None, Consent::None, deadline)
    }

    pub fn new(step: String, role: Role, parent: Option<NodeId>, consent: Consent, deadline: Timestamp) -> Self {
        Self {
            step,
            role,
            phase: Phase::Pending,
            parent,
            children: 0..0,
            open_children: 0,
            culprit: None,
            cut_short: false,
            after: Vec::new(),
            unmet: 0,
            dependents: Vec::new(),
            skill: None,
            input: Object::new(),
            replaced_inputs: Vec::new(),
            sources: Vec::new(),
            bound_input: None,
            variables: Object::new(),
            paths: Vec::new(),
            scope: Scope::default(),
            consent,
            approval: None,
            deadline,
            attempt: 1,
            began_at: None,
            ended_at: None,
            uncertain: false,
            in_doubt: false,
            wrote: false,
            meter: Default::default(),
        }
    }

    pub fn planned(&self) -> Option<&PlanStep> {
        match &self.role {
            Role::Planned(step) => Some(step),
            _ => None,
        }
    }

    pub fn has_call(&self) -> bool {
        matches!(self.phase, Phase::Queued { .. } | Phase::Running { .. })
    }

    /// A write was lost, and has been neither repeated nor given up.
    pub fn awaits_verdict(&self) -> bool {
        self.in_doubt && matches!(self.phase, Phase::Queued { .. } | Phase::Waiting(Wait::Approval(_)))
    }

    pub fn ending(&self) -> Option<&Ending> {
        match &self.phase {
            Phase::Done(ending) => Some(ending),
            _ => None,
        }
    }

    pub fn success(&self) -> Option<&Success> {
        match self.ending()? {
            Ending::Succeeded(success) => Some(success),
            _ => None,
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match self.ending()? {
            Ending::Failed(failure) => Some(failure),
            _ => None,
        }
    }
}
