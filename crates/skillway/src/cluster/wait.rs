//! The caller's side: records a request or a decision, hands the run over, and waits for it to stop.

use std::sync::Arc;
use std::time::Duration;

use skillway_engine::{Envelope, Event};
use skillway_skill::{Code, Problem, Result};
use skillway_store::Durability;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::book::Book;
use super::carry::Carrier;
use super::ledger::{Ledger, STORE_RETRY, entries};
use super::{AssignmentId, Signal, Standing};
use crate::driver::{CANCEL_POLL, MAY_GO_ON, OnRecord, Recorder};
use crate::{Running, Runtime};

/// How long a caller waits for a store that is away, once its run has been accepted.
const STORE_PATIENCE: Duration = Duration::from_secs(30);
/// After this long with no node taking the run up, a person at a terminal is told.
const QUIET: Duration = Duration::from_secs(10);
/// Past the run's own timeout, for the nodes to end it.
const OVERTIME: Duration = Duration::from_secs(60);
const SIGNAL_RETRY: Duration = Duration::from_secs(1);

impl Runtime {
    pub(crate) async fn begin_in_cluster(&self, recorder: Recorder, events: Vec<Event>) -> Result<Running> {
        let ledger = self.ledger(recorder.run.id())?;
        let mut book = Book::new(recorder, ledger.stop.clone());
        let opened: Vec<AssignmentId> = events.into_iter().flat_map(|event| book.record(event)).collect();
        let is_made_here = book.run().is_single_call() && self.own_call(&book).is_some();
        if !book.open.is_empty() && !is_made_here {
            self.cluster()?.dispatcher.connect().await?;
        }
        put_on_record(&mut book.recorder).await?;
        let waiter = Waiter::new(&ledger, &book, opened, false);
        ledger.keep(book).await;
        Ok(waiter.spawn())
    }

    /// Records what was decided about a journal of `length` entries.
    pub(crate) async fn decide_in_cluster(&self, id: &str, length: usize, events: Vec<Event>) -> Result<Running> {
        let ledger = self.ledger(id)?;
        drop(ledger.fresh().await?);
        // A `paused` entry changes nothing that the decision rests on, and a cancellation rests on nothing.
        let is_cancel = matches!(events[..], [Event::Cancelled { .. }]);
        let is_as_seen = |book: &Book| match is_cancel {
            true => !book.run().is_finished() && !book.run().was_cancelled(),
            false => book.length_before_pause() <= length,
        };
        let mut opened = Vec::new();
        if !events.is_empty() {
            let wanted = |book: &Book| is_as_seen(book).then(|| entries(events.clone()));
            let appended = ledger.append_if(Duration::ZERO, wanted).await?;
            if !appended.is_stored && !is_cancel {
                let message = format!("another process has gone on with run {id}");
                return Err(Problem::new(Code::Conflict, message).retryable(true));
            }
            opened = appended.opened;
        }
        let waiter = Waiter::new(&ledger, &*ledger.current().await?, opened, true);
        Ok(Waiter { is_caller: !events.is_empty(), ..waiter }.spawn())
    }

    /// The call that this process makes itself: a run's only one, if it reads or no other node could make it; or the
    /// admission of a composite, which has no effect.
    fn own_call(&self, book: &Book) -> Option<AssignmentId> {
        let (assignment, open) = book.open.first_key_value().filter(|_| book.open.len() == 1)?;
        let is_here = match book.node_needed(&open.call) {
            Some(node) => Some(node) == self.node_name(),
            None => !open.call.skill.writes() && open.call.script.is_none(),
        };
        let is_simple = open.call.skill.is_composite() || book.run().is_single_call();
        (is_here && is_simple && !self.0.options.answers_only).then_some(*assignment)
    }
}

/// A run that is on record goes on, so a caller must not be told to try again while that is in doubt.
async fn put_on_record(recorder: &mut Recorder) -> Result<()> {
    if !recorder.run.may_write() {
        return recorder.flush(Durability::Written).await;
    }
    recorder.store.ping().await?;
    let began = Instant::now();
    loop {
        match recorder.flush(Durability::Written).await {
            Err(problem) if problem.is(Code::Conflict) => {
                return recorder.confirm_stored().await.map_err(|problem| problem.context(MAY_GO_ON).retryable(false));
            }
            Err(_) if began.elapsed() < STORE_PATIENCE => tokio::time::sleep(STORE_RETRY).await,
            flushed => return flushed.map_err(|problem| problem.context(MAY_GO_ON).retryable(false)),
        }
    }
}

struct Waiter {
    ledger: Arc<Ledger>,
    opened: Vec<AssignmentId>,
    /// A workflow may be waiting to hear of the run, even if no call is left.
    may_have_workflow: bool,
    /// One who only joins the wait must not end a hold, or the run's own caller would get `[redacted]`.
    is_caller: bool,
    has_calls: bool,
    caller: String,
    give_up_at: Option<Instant>,
}

impl Waiter {
    fn new(ledger: &Arc<Ledger>, book: &Book, opened: Vec<AssignmentId>, may_have_workflow: bool) -> Self {
        let origin = book.run().origin();
        Self {
            ledger: Arc::clone(ledger),
            opened,
            may_have_workflow,
            is_caller: true,
            has_calls: !book.open.is_empty(),
            caller: origin.caller.name().to_owned(),
            give_up_at: Instant::now().checked_add(origin.timeout.0.saturating_add(OVERTIME)),
        }
    }

    fn spawn(self) -> Running {
        let (trace_id, cancel) = (self.ledger.id.clone(), CancellationToken::new());
        let on_record = OnRecord::Already { has_calls: self.has_calls };
        Running { trace_id, cancel: cancel.clone(), on_record, task: tokio::spawn(self.wait(cancel)) }
    }

    async fn wait(self, cancel: CancellationToken) -> Result<Envelope> {
        let result = tokio::select! {
            result = self.see_through() => result,
            () = self.pass_on(&cancel) => unreachable!("it never returns"),
        };
        // A second request would be a second run, since this one goes on.
        let id = &self.ledger.id;
        result.map_err(|problem| {
            problem
                .context(format!("run {id} was accepted and goes on, but its result is not known yet"))
                .retryable(false)
        })
    }

    async fn see_through(&self) -> Result<Envelope> {
        let opened = self.make_own_calls().await?;
        let (progress, envelope) = match self.ledger.settle(self.is_caller).await {
            Ok((book, envelope)) => (Some(book.progress(opened)), envelope),
            Err(_) => (None, None),
        };
        let is_busy = progress.as_ref().is_none_or(|progress| progress.standing == Standing::Busy);
        let signal = match progress {
            Some(progress) if self.ledger.stop.is_cancelled() => Signal::Cancel(progress),
            Some(progress) => Signal::Proceed(progress),
            None => Signal::Check,
        };
        if is_busy {
            return tokio::select! {
                result = self.until_stopped() => result,
                () = self.insist(signal) => unreachable!("it never returns"),
            };
        }
        if self.may_have_workflow {
            // Unsignalled, a waiting workflow runs out by itself.
            self.ledger.runtime.signal(&self.ledger.id, signal).await.unwrap_or_default();
        }
        match envelope {
            Some(envelope) => Ok(envelope),
            None => self.until_stopped().await,
        }
    }

    /// Gives the assignments that are left for the dispatcher. That includes any that went wrong here.
    async fn make_own_calls(&self) -> Result<Vec<AssignmentId>> {
        let mut opened = self.opened.clone();
        while let Ok(book) = self.ledger.current().await {
            let own = self.ledger.runtime.own_call(&book).filter(|assignment| opened.contains(assignment));
            let Some(assignment) = own else { break };
            // A command that stopped waiting would exit, and so cut its write short.
            let patience = if book.run().may_write() { Duration::MAX } else { STORE_PATIENCE };
            drop(book);
            let ledger = Arc::clone(&self.ledger);
            let carried = tokio::select! {
                carried = tokio::spawn(async move { Carrier::new(&ledger, assignment).carry(false).await }) => carried,
                problem = self.look_for_cancel(patience) => return Err(problem),
            };
            let (Ok(Ok(news)), Ok(book)) = (carried, self.ledger.current().await) else { break };
            opened = news.progress(&book).assignments.iter().map(|assignment| assignment.id).collect();
            if opened.contains(&assignment) {
                break;
            }
        }
        Ok(opened)
    }

    /// Reading the journal stops the call if the run has been cancelled on another node. Returns only once that has
    /// failed for as long as `patience`.
    async fn look_for_cancel(&self, patience: Duration) -> Problem {
        let mut answered_at = Instant::now();
        loop {
            tokio::time::sleep(CANCEL_POLL).await;
            match self.ledger.fresh().await {
                Ok(_) => answered_at = Instant::now(),
                Err(problem) if answered_at.elapsed() >= patience => return problem,
                Err(_) => {}
            }
        }
    }

    /// Signals until that works, and then stays pending.
    async fn insist(&self, signal: Signal) {
        let (runtime, mut has_warned) = (&self.ledger.runtime, false);
        while let Err(problem) = runtime.signal(&self.ledger.id, signal.clone()).await {
            if !std::mem::replace(&mut has_warned, true) && !runtime.0.options.long_running {
                runtime.warn(&format!("{problem}; the run is recorded, and goes on when that is back"));
            }
            tokio::time::sleep(SIGNAL_RETRY).await;
        }
        std::future::pending().await
    }

    /// Records a cancellation by the caller and signals it, and then stays pending.
    async fn pass_on(&self, cancel: &CancellationToken) {
        cancel.cancelled().await;
        let wanted = |book: &Book| {
            let is_open = !book.open.is_empty() && !book.run().was_cancelled();
            is_open.then(|| entries([Event::Cancelled { by: self.caller.clone() }]))
        };
        let recorded = async {
            self.ledger.append_if(STORE_PATIENCE, wanted).await?;
            Ok::<_, Problem>(self.ledger.settle(false).await?.0.progress([]))
        };
        match recorded.await {
            Ok(progress) => self.insist(Signal::Cancel(progress)).await,
            Err(problem) => self.ledger.runtime.warn(&format!("the run could not be cancelled: {problem}")),
        }
        std::future::pending().await
    }

    async fn until_stopped(&self) -> Result<Envelope> {
        let (ledger, runtime) = (&self.ledger, &self.ledger.runtime);
        let (mut answered_at, mut quiet_length) = (Instant::now(), None);
        let mut quiet = std::pin::pin!(tokio::time::sleep(QUIET));
        let mut is_behind = false;
        loop {
            let closed_here = ledger.closed.notified();
            let looked = async {
                if is_behind {
                    drop(ledger.fresh().await?);
                }
                ledger.settle(self.is_caller).await
            };
            match looked.await {
                Ok((book, envelope)) if book.standing() != Standing::Busy => {
                    return Ok(envelope.unwrap_or_else(|| book.run().envelope()));
                }
                Ok((book, _)) => {
                    let length = *quiet_length.get_or_insert(book.recorder.length());
                    if quiet.is_elapsed() && length == book.recorder.length() && !runtime.0.options.long_running {
                        runtime.warn("no node has taken the run up yet; is `skillway serve` working anywhere?");
                    }
                    answered_at = Instant::now();
                }
                Err(problem) if problem.is(Code::Unavailable) && answered_at.elapsed() < STORE_PATIENCE => {
                    tokio::time::sleep(STORE_RETRY).await;
                    continue;
                }
                Err(problem) => return Err(problem),
            }
            if quiet.is_elapsed() {
                let Some(end) = self.give_up_at.filter(|end| Instant::now() < *end) else {
                    return Err(Problem::new(Code::Unavailable, "no node has ended it in time"));
                };
                quiet.as_mut().reset(end);
            }
            is_behind = tokio::select! {
                () = closed_here => false,
                () = runtime.cluster()?.watch.until_stopped(runtime.store().await?, &ledger.id) => true,
                () = &mut quiet => true,
            };
            answered_at = answered_at.max(Instant::now());
        }
    }
}
