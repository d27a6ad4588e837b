//! One node's copy of a run: its state machine, and the assignments that its journal has left open.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use skillway_engine::{BoundCall, Call, Command, Entry, Envelope, Event, Run};
use skillway_skill::contract::Pool;
use skillway_skill::{Code, Problem, Result};
use skillway_store::Durability;
use tokio_util::sync::CancellationToken;

use super::{Assignment, AssignmentId, Progress, Queue, Standing};
use crate::driver::Recorder;

/// Keeps a report far below the size that Temporal allows a payload.
const MOST_ASSIGNMENTS: usize = 1000;
/// For a node to stop a call that is out of time, and to record that.
const GRACE: SignedDuration = SignedDuration::from_secs(10);
/// How long sensitive values wait for a caller on another node.
const HOLD: SignedDuration = SignedDuration::from_secs(3);

pub(super) struct Book {
    pub recorder: Recorder,
    pub open: BTreeMap<AssignmentId, OpenCall>,
    by_step: HashMap<String, AssignmentId>,
    /// When the last entry is `paused`.
    paused_at: Option<Timestamp>,
    stop: CancellationToken,
}

pub(super) struct OpenCall {
    pub call: Call,
    /// The time of its `started` entry.
    pub started_at: Option<Timestamp>,
}

impl OpenCall {
    /// Once it has started: when no living node can still be running it.
    pub fn over_by(&self) -> Option<Timestamp> {
        let started = self.started_at?;
        let timed_out = started.checked_add(self.call.skill.timeout().0).unwrap_or(self.call.deadline);
        Some(timed_out.min(self.call.deadline.max(started)) + GRACE)
    }
}

impl Book {
    /// `stop` is cancelled when the machine stops the run's calls.
    pub fn new(recorder: Recorder, stop: CancellationToken) -> Self {
        Self { recorder, open: BTreeMap::new(), by_step: HashMap::new(), paused_at: None, stop }
    }

    pub fn run(&self) -> &Run {
        &self.recorder.run
    }

    /// Takes an entry that the store has, and gives the assignments that it opens.
    pub fn absorb(&mut self, entry: &Entry) -> Vec<AssignmentId> {
        let commands = self.recorder.absorb(entry);
        self.paused_at = (entry.event == Event::Paused).then_some(entry.at);
        if let Event::Started { step, .. } = &entry.event
            && let Some(open) = self.by_step.get(step).and_then(|assignment| self.open.get_mut(assignment))
        {
            open.started_at = Some(entry.at);
        }
        let touched = match &entry.event {
            Event::Resumed { .. } => self.by_step.keys().cloned().collect(),
            event => Vec::from_iter(event.step().map(str::to_owned)),
        };
        for step in touched {
            if !self.run().has_call(&step) {
                self.void(&step);
            }
        }
        self.obey(commands)
    }

    /// Takes an event that the next commit will store. For the events that plan a run, which touch no assignment.
    pub fn record(&mut self, event: Event) -> Vec<AssignmentId> {
        let commands = self.recorder.record(event);
        self.obey(commands)
    }

    fn obey(&mut self, commands: Vec<Command>) -> Vec<AssignmentId> {
        let (entry, mut opened) = (self.recorder.length() - 1, Vec::new());
        for command in commands {
            match command {
                Command::Call(call) => {
                    let assignment = AssignmentId(entry, opened.len());
                    self.void(&call.step);
                    self.by_step.insert(call.step.clone(), assignment);
                    self.open.insert(assignment, OpenCall { call: *call, started_at: None });
                    opened.push(assignment);
                }
                Command::Withdraw(step) => self.void(&step),
                Command::Stop => self.stop.cancel(),
            }
        }
        opened
    }

    fn void(&mut self, step: &str) {
        self.by_step.remove(step).and_then(|assignment| self.open.remove(&assignment));
    }

    /// Stores entries and then takes them. On an error the book is as it was.
    pub async fn append(&mut self, entries: &[Entry]) -> Result<Vec<AssignmentId>> {
        self.recorder.offer(entries).await?;
        let opened = entries.iter().flat_map(|entry| self.absorb(entry)).collect();
        self.recorder.log(entries);
        Ok(opened)
    }

    pub fn length_before_pause(&self) -> usize {
        self.recorder.length() - usize::from(self.paused_at.is_some())
    }

    /// Whether the journal has yet to say that nothing is running.
    pub fn is_due_to_close(&self, is_for_caller: bool) -> bool {
        match self.standing() {
            Standing::Busy | Standing::Ended => false,
            Standing::Waiting => self.paused_at.is_none(),
            Standing::Held { until } => self.paused_at.is_none() || is_for_caller || until <= Timestamp::now(),
        }
    }

    /// Ends the run or leaves it waiting. After an error the book is ahead of the journal, and of no more use.
    pub async fn close(&mut self, is_for_caller: bool) -> Result<Envelope> {
        let is_first_stop = self.paused_at.is_none();
        if is_first_stop {
            self.recorder.word_reply(&self.stop, Durability::Written).await?;
        }
        let run = self.run();
        let would_lose = || run.to_keep(&run.sensitive_values(true)).is_some_and(|kept| kept.result != run.envelope());
        let is_held = run.is_finished() && is_first_stop && !is_for_caller && would_lose();
        if is_held || !run.is_finished() {
            // The entry makes this commit fail if another node has moved the run on meanwhile.
            self.recorder.record(Event::Paused);
            self.paused_at = Some(Timestamp::now());
        }
        match is_held {
            true => self.recorder.pause(Durability::Written).await,
            false => self.recorder.close(Durability::Written).await,
        }
    }

    pub fn standing(&self) -> Standing {
        if self.run().has_ended() {
            Standing::Ended
        } else if !self.open.is_empty() {
            Standing::Busy
        } else if self.run().is_finished() {
            Standing::Held { until: self.paused_at.unwrap_or_else(Timestamp::now) + HOLD }
        } else {
            Standing::Waiting
        }
    }

    /// With those of `assignments` that are still open.
    pub fn progress(&self, assignments: impl IntoIterator<Item = AssignmentId>) -> Progress {
        let assignment = |id| {
            let open = self.open.get(&id)?;
            let queue = match (self.node_needed(&open.call), open.call.skill.pool()) {
                (Some(node), _) => Queue::Node(node.to_owned()),
                _ if open.call.skill.max_concurrency().is_some() => Queue::Limited,
                (None, Pool::Cpu) => Queue::Cpu,
                (None, Pool::Io) => Queue::Io,
            };
            Some(Assignment { id, queue, not_before: open.over_by().or(open.call.not_before) })
        };
        let assignments = assignments.into_iter().filter_map(assignment).take(MOST_ASSIGNMENTS).collect();
        Progress { length: self.recorder.length(), standing: self.standing(), assignments }
    }

    /// The node that the run began on, if the call depends on its workspace.
    pub fn node_needed(&self, call: &Call) -> Option<&str> {
        let origin = self.run().origin();
        let node = origin.node.as_deref().filter(|_| origin.workspace.is_some())?;
        let names_path = || {
            let asked = Cell::new(false);
            let locate = |_: &str| {
                asked.set(true);
                Err(Problem::new(Code::NotFound, "not looked for"))
            };
            // Only whether it asks for a path matters here. The node that takes the call binds it in earnest.
            let _ = BoundCall::new(call.clone(), &origin.caller.context, locate);
            asked.get()
        };
        let permissions = &call.skill.contract().permissions;
        let mut granted = permissions.read.iter().chain(&permissions.write);
        let is_needed = !call.skill.skill.is_executable()
            || !call.paths.is_empty()
            || granted.any(|path| skillway_exec::expand_home(Path::new(path)).is_relative())
            || names_path();
        is_needed.then_some(node)
    }
}
