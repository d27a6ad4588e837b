//! What a node does with an assignment.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use skillway_engine::{Call, Entry, Event, Failure, Outcome};
use skillway_skill::{Code, Problem, Result};
use tokio::sync::mpsc;

use super::book::Book;
use super::ledger::{Appended, Ledger, entries};
use super::{AssignmentId, Delivery, Progress, Signal, Standing};
use crate::Runtime;
use crate::driver::{CallContext, Note};

/// How long a call waits for the store before it starts. Its admission would not hold much longer.
const START_PATIENCE: Duration = Duration::from_secs(10);
/// How long a result waits for the store. A write whose result is given up needs a person.
const RESULT_PATIENCE: Duration = Duration::from_secs(600);
/// How long a node keeps a run in memory for its next assignment, which then reads only what is new.
const LINGER: Duration = Duration::from_secs(5);
/// Ends the workflow of a run that was erased, or that a program drives because it calls that program's functions.
const NOTHING_TO_CARRY: Progress = Progress { length: usize::MAX, standing: Standing::Ended, assignments: Vec::new() };

impl Runtime {
    /// Carries out the assignment's call, unless some node already has. An error means only that the assignment must be
    /// delivered again; how the call went is in the journal. The future must be polled to its end.
    pub async fn carry(&self, delivery: Delivery) -> Result<Progress> {
        let ledger = self.ledger(&delivery.run)?;
        let carried = async {
            drop(ledger.fresh().await?);
            let news = Carrier::new(&ledger, delivery.assignment).carry(delivery.again).await?;
            let (book, _) = ledger.settle(false).await?;
            Ok(news.progress(&book))
        };
        let progress = self.for_dispatcher(&delivery.run, carried.await)?;
        if progress.standing == Standing::Busy {
            tokio::spawn(async move {
                tokio::time::sleep(LINGER).await;
                drop(ledger);
            });
        }
        Ok(progress)
    }

    /// Reads a run's journal, stops this node's calls in it if it has been cancelled, closes it if nothing is left to
    /// run, and lists its open assignments.
    pub async fn look_at(&self, run: &str) -> Result<Progress> {
        let ledger = self.ledger(run)?;
        let looked = async {
            if crate::functions::calls_functions(ledger.fresh().await?.run(), &[]) {
                return Ok(NOTHING_TO_CARRY);
            }
            let (book, _) = ledger.settle(false).await?;
            Ok(book.progress(book.open.keys().copied()))
        };
        self.for_dispatcher(run, looked.await)
    }

    /// An erased run has ended. A dispatcher learns only a problem's code, so the cause goes to this node's log.
    fn for_dispatcher(&self, run: &str, progress: Result<Progress>) -> Result<Progress> {
        match &progress {
            Err(problem) if problem.is(Code::NotFound) => return Ok(NOTHING_TO_CARRY),
            // An outage is reported once, by the check of readiness.
            Err(problem) if !problem.is(Code::Unavailable) => self.warn(&format!("run {run} cannot go on: {problem}")),
            _ => {}
        }
        progress
    }
}

/// The assignments that one delivery has to report.
pub(super) struct News {
    /// Its own, which may still be open, and then those that it opened.
    assignments: Vec<AssignmentId>,
    /// Some were opened by an append whose outcome nobody saw.
    may_lack_some: bool,
}

impl News {
    fn add(&mut self, appended: Appended) {
        self.assignments.extend(appended.opened);
        self.may_lack_some |= appended.is_unsure;
    }

    pub fn progress(&self, book: &Book) -> Progress {
        let others = book.open.keys().filter(|assignment| self.may_lack_some && !self.assignments.contains(assignment));
        book.progress(self.assignments.iter().chain(others).copied())
    }
}

pub(super) struct Carrier<'a> {
    ledger: &'a Ledger,
    assignment: AssignmentId,
    /// The time of the `started` entry that this delivery wrote.
    started_at: Option<Timestamp>,
    news: News,
}

impl<'a> Carrier<'a> {
    pub fn new(ledger: &'a Ledger, assignment: AssignmentId) -> Self {
        Self {
            ledger,
            assignment,
            started_at: None,
            news: News { assignments: vec![assignment], may_lack_some: false },
        }
    }

    pub async fn carry(mut self, again: bool) -> Result<News> {
        let _turn = self.ledger.turn(self.assignment).await;
        self.news.may_lack_some = again;
        let book = self.ledger.current().await?;
        let Some(open) = book.open.get(&self.assignment) else { return Ok(self.news) };
        let (call, over_by) = (open.call.clone(), open.over_by());
        if let Some(over_by) = over_by {
            drop(book);
            if again || over_by <= Timestamp::now() {
                self.declare_lost(call.step).await?;
            }
            return Ok(self.news);
        }
        let (sender, notes) = mpsc::unbounded_channel();
        let mut context = CallContext::new(&book.recorder, sender);
        context.stop = self.ledger.stop.clone();
        let misplaced = book.node_needed(&call).filter(|_| context.is_elsewhere).map(str::to_owned);
        drop(book);

        let (step, deadline) = (call.step.clone(), call.deadline);
        let events = match misplaced {
            Some(node) => vec![Event::Refused { step, failure: needs_workspace(&call, &node) }],
            None => self.run(context, notes, call).await?,
        };
        // A store that was away during admission says nothing about the call, so the run waits for it.
        if let [Event::Refused { failure, .. }] = &events[..]
            && failure.problem.is(Code::Unavailable)
            && Timestamp::now() < deadline
        {
            return Err(*failure.problem.clone());
        }
        self.finish(events).await?;
        Ok(self.news)
    }

    /// The machine then decides what follows, as it does after a crash of the local driver.
    async fn declare_lost(&mut self, step: String) -> Result<()> {
        let lost = |book: &Book| {
            book.open.contains_key(&self.assignment).then(|| entries([Event::Lost { step: step.clone() }]))
        };
        let appended = self.ledger.append_if(Duration::ZERO, lost).await?;
        self.news.add(appended);
        Ok(())
    }

    /// No events when the assignment turned out to be void or another node's.
    async fn run(
        &mut self,
        context: CallContext,
        mut notes: mpsc::UnboundedReceiver<Note>,
        call: Call,
    ) -> Result<Vec<Event>> {
        let is_leaving = &self.ledger.runtime.cluster()?.is_leaving;
        let mut work = std::pin::pin!(Arc::new(context).carry_out(call));
        loop {
            tokio::select! {
                events = &mut work => return Ok(events),
                () = is_leaving.cancelled(), if self.started_at.is_none() => {
                    return Err(Problem::new(Code::Unavailable, "this node is stopping"));
                }
                Some(note) = notes.recv() => {
                    if self.write(&note).await? {
                        note.written.send(()).unwrap_or_default();
                    } else if self.started_at.is_none() {
                        return Ok(Vec::new());
                    }
                }
            }
        }
    }

    fn holds_assignment(&self, book: &Book) -> bool {
        book.open.get(&self.assignment).is_some_and(|open| open.started_at == self.started_at)
    }

    /// False when what the note announces must not happen.
    async fn write(&mut self, note: &Note) -> Result<bool> {
        let noted = entries(note.event.clone());
        let start = noted.first().filter(|entry| matches!(entry.event, Event::Started { .. })).map(|entry| entry.at);
        let wanted =
            |book: &Book| (self.holds_assignment(book) && !note.is_too_late(book.run())).then(|| noted.clone());
        let patience = if start.is_some() { START_PATIENCE } else { RESULT_PATIENCE };
        let appended = self.ledger.append_if(patience, wanted).await?;
        if start.is_none() {
            return Ok(appended.is_stored);
        }
        // The store may have taken the entry and gone away before it said so.
        let is_ours =
            self.ledger.current().await?.open.get(&self.assignment).is_some_and(|open| open.started_at == start);
        self.started_at = start.filter(|_| is_ours);
        Ok(is_ours)
    }

    async fn finish(&mut self, events: Vec<Event>) -> Result<()> {
        let ending = entries(events);
        if ending.is_empty() {
            return Ok(());
        }
        let wanted = |book: &Book| self.holds_assignment(book).then(|| ending.clone());
        let appended = self.ledger.append_if(RESULT_PATIENCE, wanted).await?;
        let is_late = !appended.is_stored && self.started_at.is_some();
        self.news.add(appended);
        match &ending[..] {
            [Entry { event: event @ Event::Finished { step, outcome: Outcome::Success(_) }, .. }] if is_late => {
                self.report_late(step, event).await
            }
            _ => Ok(()),
        }
    }

    /// This node was taken for dead, and its write has succeeded after all. Nobody must be asked to repeat it.
    async fn report_late(&mut self, step: &str, finished: &Event) -> Result<()> {
        let runtime = &self.ledger.runtime;
        let wanted = |book: &Book| {
            let by = runtime.node_name().unwrap_or_default().to_owned();
            let resumed = book.open.is_empty().then_some(Event::Resumed { by });
            book.run().is_in_doubt(step).then(|| entries(resumed.into_iter().chain([finished.clone()])))
        };
        let appended = self.ledger.append_if(RESULT_PATIENCE, wanted).await?;
        if !appended.is_stored {
            return Ok(());
        }
        // The workflow has given this delivery up, and would not hear its report.
        let progress = self.ledger.settle(false).await?.0.progress(appended.opened);
        runtime.signal(&self.ledger.id, Signal::Proceed(progress)).await
    }
}

fn needs_workspace(call: &Call, node: &str) -> Failure {
    let name = call.skill.name();
    let message = format!(
        "`{name}` needs the workspace of node `{node}`, where the run began, and no `skillway serve` is working there; \
         other nodes cannot see its files"
    );
    Failure::refused(Code::PermissionDenied, message)
}
