//! Answers questions about a run: its steps' states, its calls and what it waits for.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_skill::Code;

use super::node::{Ending, Node, NodeId, Phase, ROOT};
use super::{Run, Stage, Wait};
use crate::{Bundle, Call, Origin, Pinned};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Pending,
    Queued,
    Running,
    /// For a person.
    Waiting,
    Succeeded,
    Failed,
    Skipped,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepView {
    pub step: String,
    pub skill: Option<String>,
    pub state: StepState,
    /// How many groups it is inside.
    pub depth: usize,
    /// The steps that it waits for.
    pub after: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Run {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn bundle(&self) -> &Bundle {
        &self.bundle
    }

    /// Nothing more can happen.
    pub fn is_finished(&self) -> bool {
        match self.stage {
            Stage::Routing | Stage::Choosing { .. } => false,
            Stage::NoMatch { .. } | Stage::Abandoned(_) => true,
            Stage::Planned { .. } => self.nodes[ROOT].ending().is_some(),
        }
    }

    /// Its journal is complete.
    pub fn has_ended(&self) -> bool {
        self.ended
    }

    pub fn was_cancelled(&self) -> bool {
        self.cancelled_by.is_some()
    }

    /// Its journal stops before the router had answered.
    pub fn was_planning(&self) -> bool {
        matches!(self.stage, Stage::Routing)
    }

    pub fn is_writing(&self, step: &str) -> bool {
        self.node(step).is_some_and(|node| matches!(node.phase, Phase::Running { writes: true }))
    }

    /// Whether the step has a call that is queued or running.
    pub fn has_call(&self, step: &str) -> bool {
        self.node(step).is_some_and(Node::has_call)
    }

    pub fn has_calls(&self) -> bool {
        self.nodes.iter().any(Node::has_call)
    }

    /// Whether a call has started and not finished.
    pub fn is_executing(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.phase, Phase::Running { .. }))
    }

    /// The skill of each call that is queued or running.
    pub fn open_skills(&self) -> impl Iterator<Item = &Pinned> {
        self.nodes.iter().filter(|node| node.has_call()).filter_map(|node| node.skill.as_deref())
    }

    /// Whether word that the step's lost write succeeded would still settle it.
    pub fn is_in_doubt(&self, step: &str) -> bool {
        self.node(step).is_some_and(Node::awaits_verdict)
    }

    /// Whether any of its skills has a write, or is asked for a script.
    pub fn may_write(&self) -> bool {
        self.bundle.0.values().any(|skill| self.bundle.may_write(skill))
            || self.plan_steps().any(|at| self.nodes[at].planned().is_some_and(|step| step.script.is_some()))
    }

    /// It is one skill's call, with its retries and fallbacks, and no flow.
    pub fn is_single_call(&self) -> bool {
        self.plan_steps().len() == 1 && self.bundle.0.values().all(|skill| !skill.is_composite())
    }

    fn node(&self, step: &str) -> Option<&Node> {
        self.by_step.get(step).map(|&at| &self.nodes[at])
    }

    /// The candidates that the caller has been asked to choose from.
    pub fn choices(&self) -> Option<&[Value]> {
        match &self.stage {
            Stage::Choosing { candidates, .. } => Some(candidates),
            _ => None,
        }
    }

    /// Every call that waits for a person or an agent, in the order of the flow.
    pub fn waiting(&self) -> Vec<(Call, &Wait)> {
        let waits = |at: NodeId| match &self.nodes[at].phase {
            Phase::Waiting(wait) => Some((self.call(at)?, wait)),
            _ => None,
        };
        self.descendants(ROOT).into_iter().filter_map(waits).collect()
    }

    /// The calls that the caller asked for and that have ended, each with whether it failed.
    pub fn direct_calls(&self) -> Vec<(Call, bool)> {
        let ended = |at: NodeId| match self.nodes[at].ending()? {
            Ending::Succeeded(_) => Some((self.call(at)?, false)),
            // Counting the guard's own refusals would close the skill to every other input too.
            Ending::Failed(failure) if !failure.problem.is(Code::LoopLimit) => Some((self.call(at)?, true)),
            _ => None,
        };
        self.plan_steps().filter_map(ended).filter(|(call, _)| call.direct).collect()
    }

    /// The calls that count toward a canary's trial, each with whether its skill let the caller down.
    pub fn trial_calls(&self) -> Vec<(&Pinned, bool)> {
        const CALLERS_DOING: [Code; 5] =
            [Code::InvalidInput, Code::Rejected, Code::Cancelled, Code::LoopLimit, Code::QuotaExceeded];
        let mut calls = Vec::new();
        for node in &self.nodes {
            let on_trial = |skill: &&Pinned| skill.release.as_ref().is_some_and(|release| release.trial.is_some());
            let has_failed = match node.ending() {
                Some(Ending::Succeeded(success)) => success.degraded,
                Some(Ending::Instructed(_)) => false,
                Some(Ending::Failed(failure)) if !CALLERS_DOING.contains(&failure.problem.kind()) => true,
                _ => continue,
            };
            calls.extend(node.skill.as_deref().filter(on_trial).map(|skill| (skill, has_failed)));
        }
        calls
    }

    /// Every step, parents before their children.
    pub fn steps(&self) -> Vec<StepView> {
        if let Some(kept) = &self.kept {
            return kept.steps.clone();
        }
        let view = |at: NodeId| {
            let node = &self.nodes[at];
            StepView {
                step: node.step.clone(),
                skill: node.skill.as_ref().map(|skill| skill.name().to_owned()),
                state: self.state(node),
                depth: self.ancestors(at).count() - 1,
                after: node.after.iter().map(|&earlier| self.nodes[earlier].step.clone()).collect(),
                error: node.failure().map(|failure| failure.problem.code.clone()),
            }
        };
        self.descendants(ROOT).into_iter().map(view).collect()
    }

    pub(super) fn state(&self, node: &Node) -> StepState {
        match &node.phase {
            Phase::Pending => StepState::Pending,
            Phase::Queued { .. } => StepState::Queued,
            Phase::Running { .. } => StepState::Running,
            Phase::Waiting(_) => StepState::Waiting,
            Phase::Open(_) => {
                let states = self.nodes[node.children.clone()].iter().map(|child| self.state(child));
                let mut active = states.filter(|state| matches!(state, StepState::Queued | StepState::Running));
                if active.next().is_some() { StepState::Running } else { StepState::Waiting }
            }
            Phase::Done(Ending::Succeeded(_) | Ending::Instructed(_)) => StepState::Succeeded,
            Phase::Done(Ending::Failed(_)) => StepState::Failed,
            Phase::Done(Ending::Skipped) => StepState::Skipped,
            Phase::Done(Ending::Cancelled) => StepState::Cancelled,
        }
    }

    pub(super) fn plan_steps(&self) -> std::ops::Range<NodeId> {
        self.nodes.first().map_or(0..0, |root| root.children.clone())
    }

    pub(super) fn descendants(&self, top: NodeId) -> Vec<NodeId> {
        // A composite that fell back has had two sets of children, so the links upward are the whole record.
        let mut children = vec![Vec::new(); self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate().rev() {
            node.parent.into_iter().for_each(|parent| children[parent].push(at));
        }
        let mut found = Vec::new();
        let mut pending = children.get(top).cloned().unwrap_or_default();
        while let Some(at) = pending.pop() {
            found.push(at);
            pending.extend(&children[at]);
        }
        found
    }

    /// The skill that the run is listed under: the first that the caller asked for.
    pub fn headline(&self) -> Option<&Pinned> {
        let asked = self.plan_steps().find(|&at| self.nodes[at].planned().is_some_and(|step| !step.implied))?;
        self.nodes[asked].skill.as_deref()
    }
}
