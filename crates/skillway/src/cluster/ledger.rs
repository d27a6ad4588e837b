//! Keeps this process's copy of a run in step with a journal that other nodes append to as well.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use skillway_engine::{Entry, Envelope, Event, Run};
use skillway_skill::{Code, Problem, Result};
use tokio::sync::{MappedMutexGuard, MutexGuard, Notify, OwnedMutexGuard};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::AssignmentId;
use super::book::Book;
use crate::Runtime;
use crate::driver::Recorder;

/// Between tries while the store is away.
pub(super) const STORE_RETRY: Duration = Duration::from_millis(250);

pub(super) struct Ledger {
    pub runtime: Runtime,
    pub id: String,
    /// Cancelled once the journal says that the run is.
    pub stop: CancellationToken,
    /// Hears when this process has closed the run.
    pub closed: Notify,
    /// Empty until it is first needed, and after it has got ahead of the journal.
    book: tokio::sync::Mutex<Option<Book>>,
    turns: Mutex<HashMap<AssignmentId, Weak<tokio::sync::Mutex<()>>>>,
}

pub(super) type Page<'a> = MappedMutexGuard<'a, Book>;

pub(super) fn entries(events: impl IntoIterator<Item = Event>) -> Vec<Entry> {
    events.into_iter().map(|event| Entry { at: Timestamp::now(), event }).collect()
}

/// What came of [`Ledger::append_if`].
#[derive(Default)]
pub(super) struct Appended {
    pub is_stored: bool,
    pub opened: Vec<AssignmentId>,
    /// The store failed on the way, perhaps after it had taken the entries, so `opened` may lack some.
    pub is_unsure: bool,
}

impl Ledger {
    pub fn new(runtime: &Runtime, id: &str) -> Self {
        Self {
            runtime: runtime.clone(),
            id: id.to_owned(),
            stop: CancellationToken::new(),
            closed: Notify::new(),
            book: tokio::sync::Mutex::default(),
            turns: Mutex::default(),
        }
    }

    /// For a run that this process has just begun.
    pub async fn keep(&self, book: Book) {
        *self.book.lock().await = Some(book);
    }

    /// A second delivery of an assignment to this process waits for the first, whose call is then not lost at all.
    pub async fn turn(&self, assignment: AssignmentId) -> OwnedMutexGuard<()> {
        let turn = {
            let mut turns = self.turns.lock();
            let turn = turns.get(&assignment).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(assignment, Arc::downgrade(&turn));
            turn
        };
        turn.lock_owned().await
    }

    /// The book with all that the journal has now.
    pub async fn fresh(&self) -> Result<Page<'_>> {
        self.open(true).await.map(page)
    }

    /// The book as this process last saw it.
    pub async fn current(&self) -> Result<Page<'_>> {
        self.open(false).await.map(page)
    }

    async fn open(&self, catch_up: bool) -> Result<MutexGuard<'_, Option<Book>>> {
        let mut kept = self.book.lock().await;
        if kept.is_some() && !catch_up {
            return Ok(kept);
        }
        let store = self.runtime.store().await?;
        let news = store.journal_from(&self.id, kept.as_ref().map_or(0, |book| book.recorder.length())).await?;
        let (book, news) = match (kept.as_mut(), news.first()) {
            (Some(book), _) => (book, &news[..]),
            (None, None) => return Err(Problem::new(Code::NotFound, format!("there is no run `{}`", self.id))),
            (None, Some(requested)) => {
                let mut run = Run::before(self.id.clone(), &news)?;
                run.apply(requested);
                let recorder = Recorder::resume(&self.runtime, store, run, &news[..1]);
                (kept.insert(Book::new(recorder, self.stop.clone())), &news[1..])
            }
        };
        news.iter().for_each(|entry| drop(book.absorb(entry)));
        Ok(kept)
    }

    /// Appends what `wanted` gives for the journal as it then is, if anything. Other nodes' entries are taken in
    /// their turn, and a store that is away is waited for as long as `patience`.
    pub async fn append_if(
        &self,
        patience: Duration,
        wanted: impl Fn(&Book) -> Option<Vec<Entry>>,
    ) -> Result<Appended> {
        let (began, mut appended, mut is_behind) = (Instant::now(), Appended::default(), false);
        loop {
            let attempt = async {
                let mut kept = self.open(is_behind).await?;
                let book = kept.as_mut().expect("`open` leaves a book");
                let Some(entries) = wanted(book) else { return Ok(None) };
                match book.append(&entries).await {
                    // The journal has been erased, or restored to an earlier state. Reading it afresh tells which.
                    Err(problem) if problem.is(Code::NotFound) => {
                        *kept = None;
                        Err(Problem::new(Code::Conflict, problem.message))
                    }
                    opened => opened.map(Some),
                }
            };
            match attempt.await {
                Ok(opened) => {
                    return Ok(Appended {
                        is_stored: opened.is_some(),
                        opened: opened.unwrap_or_default(),
                        ..appended
                    });
                }
                Err(problem) if problem.is(Code::Conflict) => {}
                Err(problem) if problem.is(Code::Unavailable) && began.elapsed() < patience => {
                    appended.is_unsure = true;
                    tokio::time::sleep(STORE_RETRY).await;
                }
                Err(problem) => return Err(problem),
            }
            is_behind = true;
        }
    }

    /// Closes the run if nothing is left to run. Gives its envelope if that was done here, since only then does it
    /// still have its sensitive values.
    pub async fn settle(&self, is_for_caller: bool) -> Result<(Page<'_>, Option<Envelope>)> {
        loop {
            let mut kept = self.open(false).await?;
            let Some(mut book) = kept.take_if(|book| book.is_due_to_close(is_for_caller)) else {
                return Ok((page(kept), None));
            };
            match book.close(is_for_caller).await {
                Ok(envelope) => {
                    *kept = Some(book);
                    self.closed.notify_waiters();
                    return Ok((page(kept), Some(envelope)));
                }
                Err(problem) if problem.is(Code::Conflict) || problem.is(Code::NotFound) => {}
                Err(problem) => return Err(problem),
            }
        }
    }
}

fn page(kept: MutexGuard<'_, Option<Book>>) -> Page<'_> {
    MutexGuard::map(kept, |book| book.as_mut().expect("`open` leaves a book"))
}
