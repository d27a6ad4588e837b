//! The run state machine: events in, commands out.
//!
//! A run is a tree. Its root is the plan, and a node is a call or a group: a plan, a composite skill's steps, the
//! items of a `for_each`, or a fallback. `calls` moves one call through its life, `groups` starts and concludes the
//! nodes of a group, `view` reads the tree, and `envelope` makes the caller's answer of it.

mod calls;
mod envelope;
mod groups;
mod kept;
mod node;
mod notebook;
mod replay;
mod reply;
mod step_spans;
mod usage;
mod variables;
mod view;

use std::collections::{HashMap, VecDeque};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use skillway_skill::{Code, Problem, Result};

pub use self::kept::Kept;
pub use self::node::Wait;
use self::node::{Group, Node, NodeId, Phase, ROOT};
use self::notebook::Notebook;
pub use self::notebook::Notes;
pub use self::replay::{Frame, Replay};
pub use self::reply::Unworded;
pub use self::usage::{CallUsage, Routing, SURE_MATCH, Service, Usage};
pub use self::view::{StepState, StepView};
use crate::{Bundle, Call, Entry, Event, Origin};

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Admit and run this. The driver answers with `InputNeeded`, `ApprovalNeeded` or `Refused`; or with `Started`
    /// and then, unless the skill is a composite, `Finished`.
    Call(Box<Call>),
    /// Drop the call of this step, which has not started and now never will. It reports nothing.
    Withdraw(String),
    /// Stop every call that is under way. Each still reports how it ended.
    Stop,
}

#[derive(Clone, Debug)]
enum Stage {
    Routing,
    Choosing { question: String, candidates: Vec<Value> },
    NoMatch { candidates: Vec<Value> },
    Abandoned(Problem),
    Planned { unmatched: Vec<String> },
}

/// Work is queued, not recursed into, so that a long chain of steps cannot overflow the stack.
#[derive(Clone, Copy, Debug)]
enum Work {
    Start(NodeId),
    Conclude(NodeId),
}

#[derive(Clone, Debug)]
pub struct Run {
    id: String,
    origin: Origin,
    stage: Stage,
    bundle: Bundle,
    nodes: Vec<Node>,
    by_step: HashMap<String, NodeId>,
    work: VecDeque<Work>,
    commands: Vec<Command>,
    began: Timestamp,
    now: Timestamp,
    /// Time during which nothing drove the run. Deadlines are kept without it, and move by it.
    paused: SignedDuration,
    cancelled_by: Option<String>,
    /// What a model worded, and whether it stands in for a result.
    reply: Option<(String, bool)>,
    ended: bool,
    meter: usage::RunMeter,
    kept: Option<Box<Kept>>,
    notebook: Notebook,
}

impl Run {
    pub fn new(id: String, origin: Origin, at: Timestamp) -> Self {
        Self {
            id,
            origin,
            stage: Stage::Routing,
            bundle: Bundle::default(),
            nodes: Vec::new(),
            by_step: HashMap::new(),
            work: VecDeque::new(),
            commands: Vec::new(),
            began: at,
            now: at,
            paused: SignedDuration::ZERO,
            cancelled_by: None,
            reply: None,
            ended: false,
            meter: Default::default(),
            kept: None,
            notebook: Notebook::default(),
        }
    }

    /// The state that a journal leads to. Apply [`Event::Resumed`] to get the commands that are still open.
    pub fn replay(id: String, journal: &[Entry]) -> Result<Self> {
        let mut run = Self::before(id, journal)?;
        for entry in journal {
            run.apply(entry);
        }
        Ok(run)
    }

    /// A machine that is ready to be given the journal's entries.
    pub fn before(id: String, journal: &[Entry]) -> Result<Self> {
        let Some(Entry { at, event: Event::Requested(origin) }) = journal.first() else {
            return Err(Problem::new(Code::Internal, format!("the journal of run {id} does not begin with a request")));
        };
        let mut run = Self::new(id, origin.clone(), *at);
        if let Some(Entry { event: Event::Ended { kept: Some(kept), .. }, .. }) = journal.last() {
            run.follow(kept.notes.clone());
        }
        Ok(run)
    }

    pub fn apply(&mut self, entry: &Entry) -> Vec<Command> {
        let previous = std::mem::replace(&mut self.now, entry.at);
        self.measure(&entry.event);
        match &entry.event {
            Event::Requested(_)
            | Event::Routed { .. }
            | Event::ModelCalled(_)
            | Event::ToolFinished { .. }
            | Event::Paused => {}
            Event::Replied { text, degraded } => self.reply = Some((text.clone(), *degraded)),
            Event::NoMatch { candidates } => self.stage = Stage::NoMatch { candidates: candidates.clone() },
            Event::ChoiceNeeded { question, candidates } => {
                self.stage = Stage::Choosing { question: question.clone(), candidates: candidates.clone() };
            }
            Event::Abandoned { problem } => self.stage = Stage::Abandoned(problem.clone()),
            Event::Planned { steps, unmatched, skills } => {
                self.stage = Stage::Planned { unmatched: unmatched.clone() };
                self.bundle = skills.clone();
                self.notebook.prepare_for(skills);
                self.nodes.push(Node::root(self.began + self.origin.timeout.0));
                self.open_plan(ROOT, steps.clone());
            }
            Event::Resumed { .. } => {
                self.paused += entry.at.duration_since(previous).max(SignedDuration::ZERO);
                (0..self.nodes.len()).for_each(|node| self.recover(node));
            }
            Event::Cancelled { by } => self.cancel(by),
            Event::Ended { kept, .. } => (self.ended, self.kept) = (true, kept.clone()),
            Event::InputNeeded { step, .. }
            | Event::Answered { step, .. }
            | Event::ApprovalNeeded { step, .. }
            | Event::Approved { step, .. }
            | Event::Rejected { step, .. }
            | Event::Refused { step, .. }
            | Event::Started { step, .. }
            | Event::ToolStarted { step, .. }
            | Event::Lost { step }
            | Event::Finished { step, .. } => {
                if let Some(&node) = self.by_step.get(step) {
                    self.advance(node, &entry.event);
                }
            }
        }
        while let Some(work) = self.work.pop_front() {
            match work {
                Work::Start(node) => self.start(node),
                Work::Conclude(node) => self.conclude(node),
            }
        }
        std::mem::take(&mut self.commands)
    }

    /// Whether a call that has been waiting for its turn should still begin.
    pub fn may_start(&self, step: &str) -> bool {
        self.by_step.get(step).is_none_or(|&node| !self.is_halted(node))
    }

    fn cancel(&mut self, by: &str) {
        if self.is_finished() {
            return;
        }
        self.cancelled_by = Some(by.to_owned());
        if self.nodes.is_empty() {
            self.stage = Stage::Abandoned(self.cancellation());
        } else {
            self.halt(ROOT);
        }
        self.commands.push(Command::Stop);
    }

    fn cancellation(&self) -> Problem {
        match &self.cancelled_by {
            Some(by) => Problem::new(Code::Cancelled, format!("cancelled by {by}")),
            None => Problem::new(Code::Cancelled, "stopped because another step failed"),
        }
    }

    /// The run is cancelled, or a flow around the node has failed.
    fn is_halted(&self, node: NodeId) -> bool {
        let failed = |ancestor: &Node| {
            matches!(ancestor.phase, Phase::Open(Group::Steps | Group::Items)) && ancestor.culprit.is_some()
        };
        self.cancelled_by.is_some() || self.ancestors(node).any(failed)
    }

    fn ancestors(&self, node: NodeId) -> impl Iterator<Item = &Node> {
        std::iter::successors(self.nodes[node].parent, |&at| self.nodes[at].parent).map(|at| &self.nodes[at])
    }

    /// How long it has taken so far, not counting waits for a person.
    pub fn active_time(&self) -> SignedDuration {
        self.active_now().duration_since(self.began).max(SignedDuration::ZERO)
    }

    /// The time by the run's own clock, which stands still while the run is paused.
    fn active_now(&self) -> Timestamp {
        self.now - self.paused
    }
}
