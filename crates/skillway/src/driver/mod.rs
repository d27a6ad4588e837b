//! The local driver: feeds one run's state machine, journals its events and carries out its commands.

mod cache;
mod call;
mod follow;
mod pools;
mod recent;
mod recorder;
mod running;
mod tools;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use skillway_engine::{Command, Entry, Envelope, Event, Run};
use skillway_skill::{Problem, Result};
use skillway_store::{Durability, Store};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub(crate) use self::call::CallContext;
pub(crate) use self::pools::Pools;
pub(crate) use self::recorder::Recorder;
pub(crate) use self::running::OnRecord;
pub use self::running::Running;
use crate::Runtime;
use crate::runtime::crashed;
use crate::state::Lock;

/// How long a result may wait to share a transaction with the start of the step after it.
const SHARED_COMMIT_WAIT: Duration = Duration::from_millis(2);
/// How often a running run looks for a `cancel` from another process.
pub(crate) const CANCEL_POLL: Duration = Duration::from_millis(200);

pub(crate) const MAY_GO_ON: &str =
    "the run may be on record, and then goes on by itself; look it up before asking again";

/// Ids sort by time.
pub(crate) fn new_run_id() -> String {
    uuid::Uuid::now_v7().simple().to_string()
}

/// Asks the driver to journal all that it has, and an event with it.
#[derive(Debug)]
pub(crate) struct Note {
    pub event: Option<Event>,
    pub written: oneshot::Sender<()>,
}

impl Note {
    /// False when it was not written, and so what it announces must not happen.
    async fn send(notes: &mpsc::UnboundedSender<Self>, event: Option<Event>) -> bool {
        let (written, confirmation) = oneshot::channel();
        notes.send(Self { event, written }).is_ok() && confirmation.await.is_ok()
    }

    /// Whether it announces an effect that the run no longer wants.
    pub fn is_too_late(&self, run: &Run) -> bool {
        matches!(&self.event, Some(Event::Started { step, .. } | Event::ToolStarted { step, .. }) if !run.may_start(step))
    }
}

pub(crate) struct Driver {
    recorder: Recorder,
    context: Arc<CallContext>,
    notes: mpsc::UnboundedReceiver<Note>,
    calls: JoinSet<Vec<Event>>,
    /// The calls that have not started yet, by step.
    queued: HashMap<String, AbortHandle>,
    /// Set when what has been recorded must be stored before anything else happens.
    due: Option<Durability>,
    due_by: Instant,
    waiters: Vec<oneshot::Sender<()>>,
    /// A write begins only once its start is stored, so until then a failure has changed nothing.
    has_let_write: bool,
    _lock: Lock,
}

impl Driver {
    pub fn begin(runtime: &Runtime, store: &Store, requested: Entry, id: String, lock: Lock) -> Result<Self> {
        Ok(Self::new(Recorder::begin(runtime, store, id, requested)?, lock))
    }

    pub fn new(recorder: Recorder, lock: Lock) -> Self {
        let (sender, notes) = mpsc::unbounded_channel();
        Self {
            context: Arc::new(CallContext::new(&recorder, sender)),
            has_let_write: recorder.wrote,
            recorder,
            notes,
            calls: JoinSet::new(),
            queued: HashMap::new(),
            due: None,
            due_by: Instant::now(),
            waiters: Vec::new(),
            _lock: lock,
        }
    }

    /// Makes the run a test case.
    pub fn rehearsing(mut self, rehearsal: Arc<crate::authoring::Rehearsal>) -> Self {
        self.pretending().rehearsal = Some(rehearsal);
        self
    }

    /// Makes the run a live replay of `recorded`.
    pub fn replaying(mut self, understudy: Arc<crate::replay::Understudy>, recorded: &Run) -> Self {
        recorded.followed_notes().cloned().into_iter().for_each(|notes| self.recorder.run.follow(notes));
        self.pretending().understudy = Some(understudy);
        self
    }

    fn pretending(&mut self) -> &mut CallContext {
        self.recorder.is_real = false;
        Arc::get_mut(&mut self.context).expect("no call has started yet")
    }

    pub fn spawn(self, events: Vec<Event>) -> Running {
        let cancel = CancellationToken::new();
        Running {
            trace_id: self.recorder.run.id().to_owned(),
            cancel: cancel.clone(),
            on_record: OnRecord::AskDriver(self.context.notes.clone()),
            task: tokio::spawn(self.drive(events, cancel)),
        }
    }

    async fn drive(mut self, events: Vec<Event>, cancel: CancellationToken) -> Result<Envelope> {
        let had_ended = self.recorder.run.has_ended();
        events.into_iter().for_each(|event| self.record(event));
        let driven = async {
            self.run_calls(&cancel).await?;
            if had_ended {
                return Ok(self.recorder.run.envelope());
            }
            // What is left is for the program that has the run's functions.
            if self.recorder.run.has_calls() && crate::functions::calls_functions(&self.recorder.run, &[]) {
                self.recorder.flush(Durability::Synced).await?;
                let mut envelope = self.recorder.runtime.standing(&self.recorder.run);
                envelope.reply = envelope.reply.map(|why| format!("This is recorded. {why}"));
                return Ok(envelope);
            }
            let durability = self.due.unwrap_or(Durability::Written);
            self.recorder.word_reply(&cancel, durability).await?;
            self.recorder.close(durability).await
        };
        // Dropping the driver ends its calls, so nothing goes on unrecorded.
        driven.await.map_err(|problem: Problem| {
            // A server goes on with its keys' runs by itself, so a second request would write a second time.
            let may_be_resumed = self.context.caller.key.is_some() && self.recorder.run.may_write();
            match (self.has_let_write, may_be_resumed) {
                (true, _) => {
                    let problem = problem.context("a write was started, and what came of it could not be recorded");
                    let way_out = format!("go on with `skillway resume {}`, not a new call", self.recorder.run.id());
                    Problem { message: format!("{problem}. Then {way_out}"), ..problem }.retryable(false)
                }
                (false, true) => problem.context(MAY_GO_ON).retryable(false),
                (false, false) => problem,
            }
        })
    }

    async fn run_calls(&mut self, cancel: &CancellationToken) -> Result<()> {
        let mut poll = tokio::time::interval_at(Instant::now() + CANCEL_POLL, CANCEL_POLL);
        while !self.calls.is_empty() {
            let may_wait = self.waiters.is_empty() && !self.queued.is_empty() && Instant::now() < self.due_by;
            if let Some(durability) = self.due.take_if(|_| !may_wait) {
                self.recorder.flush(durability).await?;
                self.has_let_write = self.recorder.wrote;
                // Whoever asked may have stopped waiting.
                self.waiters.drain(..).for_each(|waiter| waiter.send(()).unwrap_or_default());
            }
            tokio::select! {
                biased;
                () = cancel.cancelled(), if !self.recorder.run.was_cancelled() => {
                    self.record(Event::Cancelled { by: self.context.caller.name().to_owned() });
                }
                _ = poll.tick() => self.look_for_cancel().await?,
                Some(ended) = self.calls.join_next() => self.record_all(ended)?,
                Some(note) = self.notes.recv() => self.take_note(note),
                () = tokio::time::sleep_until(self.due_by), if self.due.is_some() => {}
            }
            // Whatever else is ready shares the next transaction.
            while let Some(ended) = self.calls.try_join_next() {
                self.record_all(ended)?;
            }
            while let Ok(note) = self.notes.try_recv() {
                self.take_note(note);
            }
        }
        Ok(())
    }

    async fn look_for_cancel(&mut self) -> Result<()> {
        if self.recorder.has_unwritten() {
            self.require(Durability::Written);
        }
        if !self.recorder.run.was_cancelled()
            && let Some(by) = self.context.store.cancel_request(self.recorder.run.id()).await?
        {
            self.record(Event::Cancelled { by });
        }
        Ok(())
    }

    fn take_note(&mut self, note: Note) {
        if note.is_too_late(&self.recorder.run) {
            return;
        }
        note.event.into_iter().for_each(|event| self.record(event));
        self.waiters.push(note.written);
        self.require(Durability::Written);
    }

    fn record_all(&mut self, ended: Result<Vec<Event>, tokio::task::JoinError>) -> Result<()> {
        match ended {
            Err(withdrawn) if withdrawn.is_cancelled() => {}
            ended => ended.map_err(crashed)?.into_iter().for_each(|event| self.record(event)),
        }
        Ok(())
    }

    fn record(&mut self, event: Event) {
        self.recorder.durability(&event).into_iter().for_each(|durability| self.require(durability));
        if let Event::Started { step, .. }
        | Event::Refused { step, .. }
        | Event::InputNeeded { step, .. }
        | Event::ApprovalNeeded { step, .. } = &event
        {
            self.queued.remove(step);
        }
        for command in self.recorder.record(event) {
            match command {
                Command::Call(call)
                    if self.recorder.runtime.out_of_reach(&self.recorder.run, &call.skill).is_some() => {}
                Command::Call(call) => {
                    let step = call.step.clone();
                    self.queued.insert(step, self.calls.spawn(Arc::clone(&self.context).carry_out(*call)));
                }
                Command::Withdraw(step) => self.queued.remove(&step).iter().for_each(AbortHandle::abort),
                Command::Stop => self.context.stop.cancel(),
            }
        }
    }

    fn require(&mut self, durability: Durability) {
        if self.due.is_none() {
            self.due_by = Instant::now() + SHARED_COMMIT_WAIT;
        }
        self.due = self.due.max(Some(durability));
    }
}
