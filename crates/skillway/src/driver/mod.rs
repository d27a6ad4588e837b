//! The local driver: feeds one run's state machine, journals its events and carries out its commands.

mod cache;
mod call;
mod follow;
mod pools;
mod recent;
mod tools;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use skillway_engine::{Command, Entry, Envelope, Event, Run, Status};
use skillway_skill::Result;
use skillway_store::{Append, Durability, Erasure, RunSummary, Store};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinHandle, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::call::CallContext;
pub(crate) use self::pools::Pools;
use crate::Runtime;
use crate::runtime::crashed;
use crate::state::Lock;

/// How long a result may wait to share a transaction with the start of the step after it.
const SHARED_COMMIT_WAIT: Duration = Duration::from_millis(2);
/// How far a running run's `updated_at` may lag behind its journal.
const SUMMARY_LAG: SignedDuration = SignedDuration::from_secs(1);
/// How often a running run looks for a `cancel` from another process.
const CANCEL_POLL: Duration = Duration::from_millis(200);

/// Ids sort by time.
pub(crate) fn new_run_id() -> String {
    uuid::Uuid::now_v7().simple().to_string()
}

/// A run that is under way. It goes on if this is dropped.
#[derive(Debug)]
pub struct Running {
    trace_id: String,
    cancel: CancellationToken,
    notes: mpsc::UnboundedSender<Note>,
    task: JoinHandle<Result<Envelope>>,
}

impl Running {
    pub fn trace_id(&self) -> &str {
        &self.trace_id
    }

    /// Cancelling this token cancels the run.
    pub fn canceller(&self) -> CancellationToken {
        self.cancel.clone()
    }

    /// Waits until the run ends or needs a person.
    pub async fn finish(self) -> Envelope {
        let result = self.task.await.map_err(crashed).and_then(|result| result);
        result.unwrap_or_else(|problem| Envelope { trace_id: self.trace_id, ..problem.into() })
    }

    /// Waits until the run is in the journal. False when it stopped first, so that `finish` will not wait.
    pub async fn is_under_way(&self) -> bool {
        Note::send(&self.notes, None).await
    }

    /// Waits only until the run is in the journal.
    pub async fn detach(self) -> Envelope {
        if self.is_under_way().await {
            Envelope { trace_id: self.trace_id, ..Envelope::default() }
        } else {
            self.finish().await
        }
    }
}

/// Asks the driver to journal all that it has, and an event with it.
#[derive(Debug)]
struct Note {
    event: Option<Event>,
    written: oneshot::Sender<()>,
}

impl Note {
    /// False when it was not written, and so what it announces must not happen.
    async fn send(notes: &mpsc::UnboundedSender<Self>, event: Option<Event>) -> bool {
        let (written, confirmation) = oneshot::channel();
        notes.send(Self { event, written }).is_ok() && confirmation.await.is_ok()
    }
}

pub(crate) struct Driver {
    run: Run,
    context: Arc<CallContext>,
    notes: mpsc::UnboundedReceiver<Note>,
    calls: JoinSet<Vec<Event>>,
    /// The calls that have not started yet, by step.
    queued: HashMap<String, AbortHandle>,
    /// Entries that the store does not have yet, after `written` that it has.
    unwritten: Vec<Entry>,
    written: usize,
    /// Set when they must be written before anything else happens.
    due: Option<Durability>,
    due_by: Instant,
    /// The run's row, as this driver last wrote it.
    summary: Option<RunSummary>,
    waiters: Vec<oneshot::Sender<()>>,
    started_at: Timestamp,
    wrote: bool,
    is_resumed: bool,
    _lock: Lock,
}

impl Driver {
    pub fn begin(runtime: &Runtime, store: &Store, requested: Entry, id: String, lock: Lock) -> Result<Self> {
        let journal = vec![requested];
        let driver = Self::resume(runtime, store, Run::replay(id, &journal)?, journal.clone(), lock);
        Ok(Self { unwritten: journal, written: 0, is_resumed: false, ..driver })
    }

    pub fn resume(runtime: &Runtime, store: &Store, run: Run, journal: Vec<Entry>, lock: Lock) -> Self {
        let (sender, notes) = mpsc::unbounded_channel();
        Self {
            context: Arc::new(CallContext::new(runtime, store, &run, sender)),
            run,
            notes,
            calls: JoinSet::new(),
            unwritten: Vec::new(),
            written: journal.len(),
            queued: HashMap::new(),
            due: None,
            due_by: Instant::now(),
            summary: None,
            waiters: Vec::new(),
            started_at: journal.first().map(|entry| entry.at).unwrap_or_default(),
            wrote: journal.iter().any(|entry| {
                matches!(entry.event, Event::Started { writes: true, .. } | Event::ToolStarted { writes: true, .. })
            }),
            is_resumed: true,
            _lock: lock,
        }
    }

    /// Makes the run a test case.
    pub fn rehearsing(mut self, rehearsal: Arc<crate::authoring::Rehearsal>) -> Self {
        Arc::get_mut(&mut self.context).expect("no call has started yet").rehearsal = Some(rehearsal);
        self
    }

    /// Makes the run a live replay of `recorded`.
    pub fn replaying(mut self, understudy: Arc<crate::replay::Understudy>, recorded: &Run) -> Self {
        recorded.followed_notes().cloned().into_iter().for_each(|notes| self.run.follow(notes));
        Arc::get_mut(&mut self.context).expect("no call has started yet").understudy = Some(understudy);
        self
    }

    pub fn spawn(self, events: Vec<Event>) -> Running {
        let cancel = CancellationToken::new();
        Running {
            trace_id: self.run.id().to_owned(),
            cancel: cancel.clone(),
            notes: self.context.notes.clone(),
            task: tokio::spawn(self.drive(events, cancel)),
        }
    }

    async fn drive(mut self, events: Vec<Event>, cancel: CancellationToken) -> Result<Envelope> {
        let had_ended = self.run.has_ended();
        events.into_iter().for_each(|event| self.record(event));
        let driven = async {
            self.run_calls(&cancel).await?;
            if had_ended {
                return Ok(self.run.envelope());
            }
            self.word_reply(&cancel).await?;
            let envelope = self.close().await?;
            let CallContext { runtime, store, caller, .. } = &*self.context;
            if self.context.is_real() && caller.traceparent.is_none_or(|parent| parent.sampled) {
                runtime.0.exporter.send(runtime, store, self.run.id(), self.written);
            }
            Ok::<_, skillway_skill::Problem>(envelope)
        };
        // Dropping the driver ends its calls, so nothing goes on unrecorded.
        driven.await.map_err(|problem| match self.wrote {
            true => problem.context("a write was started, and what came of it could not be recorded").retryable(false),
            false => problem,
        })
    }

    async fn run_calls(&mut self, cancel: &CancellationToken) -> Result<()> {
        let mut poll = tokio::time::interval_at(Instant::now() + CANCEL_POLL, CANCEL_POLL);
        while !self.calls.is_empty() {
            let may_wait = self.waiters.is_empty() && !self.queued.is_empty() && Instant::now() < self.due_by;
            if self.due.is_some() && !may_wait {
                self.flush(Status::Running, None).await?;
            }
            tokio::select! {
                biased;
                () = cancel.cancelled(), if !self.run.was_cancelled() => {
                    self.record(Event::Cancelled { by: self.run.origin().caller.name().to_owned() });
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
        if !self.unwritten.is_empty() {
            self.require(Durability::Written);
        }
        if !self.run.was_cancelled()
            && let Some(by) = self.context.store.cancel_request(self.run.id()).await?
        {
            self.record(Event::Cancelled { by });
        }
        Ok(())
    }

    fn take_note(&mut self, note: Note) {
        if matches!(&note.event, Some(Event::Started { step, .. } | Event::ToolStarted { step, .. }) if !self.run.may_start(step))
        {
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
        // Reads can be repeated after a power cut, so only writes wait for the disk.
        match &event {
            Event::Started { writes: true, .. } | Event::ToolStarted { writes: true, .. } => {
                self.wrote = true;
                self.require(Durability::Synced);
            }
            Event::Finished { step, .. } if self.run.is_writing(step) => self.require(Durability::Synced),
            Event::Finished { .. } | Event::Cancelled { .. } => self.require(Durability::Written),
            _ => {}
        }
        if let Event::Started { step, .. }
        | Event::Refused { step, .. }
        | Event::InputNeeded { step, .. }
        | Event::ApprovalNeeded { step, .. } = &event
        {
            self.queued.remove(step);
        }
        let entry = Entry { at: Timestamp::now(), event };
        for command in self.run.apply(&entry) {
            match command {
                Command::Call(call) => {
                    let step = call.step.clone();
                    self.queued.insert(step, self.calls.spawn(Arc::clone(&self.context).carry_out(*call)));
                }
                Command::Withdraw(step) => self.queued.remove(&step).iter().for_each(AbortHandle::abort),
                Command::Stop => self.context.stop.cancel(),
            }
        }
        self.unwritten.push(entry);
    }

    fn require(&mut self, durability: Durability) {
        if self.due.is_none() {
            self.due_by = Instant::now() + SHARED_COMMIT_WAIT;
        }
        self.due = self.due.max(Some(durability));
    }

    async fn flush(&mut self, status: Status, error_code: Option<String>) -> Result<()> {
        self.commit(status, error_code, None).await
    }

    async fn commit(&mut self, status: Status, error_code: Option<String>, erasure: Option<&Erasure>) -> Result<()> {
        let headline = self.run.headline();
        let summary = RunSummary {
            trace_id: self.run.id().to_owned(),
            skill: headline.map(|skill| skill.name().to_owned()),
            version: headline.and_then(|skill| skill.contract().version.clone()),
            status,
            error_code,
            caller: self.run.origin().caller.name().to_owned(),
            wrote: self.wrote,
            ended: self.run.has_ended(),
            started_at: self.started_at,
            updated_at: Timestamp::now(),
        };
        let durability = self.due.take().unwrap_or(Durability::Written);
        let is_stored = self.summary.as_ref().is_some_and(|stored| {
            summary.updated_at.duration_since(stored.updated_at) < SUMMARY_LAG
                && *stored == RunSummary { updated_at: stored.updated_at, ..summary.clone() }
        });
        let summary = (!is_stored).then(|| &*self.summary.insert(summary));
        let (id, written, entries) = (self.run.id(), self.written, &self.unwritten[..]);
        let usage = (status != Status::Running).then(|| self.run.usage());
        let (usage, is_resumed) = (usage.as_ref(), self.is_resumed);
        let totals = &crate::telemetry::metrics::totals(&self.run, entries);
        let append = Append { id, written, entries, summary, erasure, usage, is_resumed, totals, durability };
        self.context.store.append(append).await?;
        if let Some(summary) = self.summary.as_ref().filter(|_| self.context.is_real()) {
            self.context.runtime.0.log.write(&self.context.runtime, &self.run, summary, entries);
        }
        self.written += std::mem::take(&mut self.unwritten).len();
        for waiter in self.waiters.drain(..) {
            // Whoever asked may have stopped waiting.
            let _ = waiter.send(());
        }
        Ok(())
    }

    async fn word_reply(&mut self, cancel: &CancellationToken) -> Result<()> {
        let runtime = self.context.runtime.clone();
        let Some((model, unworded)) = runtime.wording(&self.run) else { return Ok(()) };
        // What has happened must be on disk while the model thinks.
        self.flush(Status::Running, None).await?;
        let events = cancel.run_until_cancelled(runtime.word_reply(&self.context.caller, model, unworded)).await;
        events.into_iter().flatten().for_each(|event| self.record(event));
        Ok(())
    }

    /// Nothing is running: the run is over, or waits for a person.
    async fn close(&mut self) -> Result<Envelope> {
        let envelope = self.run.envelope();
        let (status, error_code) = (envelope.status, envelope.error.as_ref().map(|error| error.code.clone()));
        if !self.run.is_finished() {
            self.flush(status, error_code).await?;
            return Ok(envelope);
        }
        let sensitive = self.run.sensitive_values(true);
        let erasure = if sensitive.is_empty() {
            None
        } else {
            let written = self.context.store.journal(self.run.id()).await?;
            let caches = self.run.bundle().0.values().any(|skill| skill.cache().is_some());
            Some(Erasure::new(&sensitive, written, &mut self.unwritten, caches)?)
        };
        self.record(Event::Ended { status, kept: self.run.to_keep(&sensitive) });
        self.commit(status, error_code, erasure.as_ref()).await?;
        // The run has ended on the record, so trouble from here on must not hide its result.
        if let Err(problem) = self.tidy_up(erasure.is_some()).await {
            self.context.runtime.warn(&problem.message);
        }
        Ok(envelope)
    }

    async fn tidy_up(&self, has_erased: bool) -> Result<()> {
        let (store, caller) = (&self.context.store, &self.run.origin().caller);
        for (call, failed) in self.run.direct_calls() {
            store.count_call(caller, &call, failed, Timestamp::now()).await?;
        }
        if has_erased {
            store.sweep().await?;
        }
        self.context.runtime.judge_canaries(&self.run).await
    }
}
