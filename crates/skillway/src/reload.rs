//! Keeps the library of a long-running process up to date.
//!
//! It compares file stamps instead of asking the system for events. That also sees folders that appear later, links
//! that are pointed elsewhere and network drives, and needs no watch for each of thousands of folders.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use skillway_router::{Router, RouterOptions};
use skillway_skill::{Code, Problem, Result, Severity};
use tokio::sync::{OnceCell, watch};

use crate::Runtime;
use crate::runtime::{Shared, crashed};

/// No request is answered from a look at the files that is much older than this.
pub(crate) const FRESH: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// An editor's save is several steps, which are over when nothing has changed for this long.
const SETTLE: Duration = Duration::from_millis(40);
const MOST_SETTLES: usize = 3;

#[derive(Default)]
pub(crate) struct LiveRouter {
    look: OnceCell<Mutex<Look>>,
    /// Held while the router is being replaced. Inside is the last failure that was reported.
    turn: tokio::sync::Mutex<Option<String>>,
    changes: watch::Sender<()>,
}

/// The last look at the files.
#[derive(Clone)]
struct Look {
    router: Router,
    at: Instant,
    /// How long it takes to find that nothing changed.
    cost: Duration,
}

impl Look {
    fn is_fresh(&self) -> bool {
        !self.router.is_behind() && self.at.elapsed() < FRESH + 4 * self.cost
    }
}

impl LiveRouter {
    /// `None` until it is first needed.
    pub fn get(&self) -> Option<Router> {
        self.look.get().map(|look| look.lock().router.clone())
    }
}

impl Runtime {
    /// Is marked as changed whenever a `long_running` runtime has taken up edits to its skills.
    pub fn library_changes(&self) -> watch::Receiver<()> {
        self.0.library.router.changes.subscribe()
    }

    /// The library as it is now.
    pub(crate) async fn router(&self) -> Result<Router> {
        let look = self.last_look().await?.lock().clone();
        if (!self.0.options.long_running || look.is_fresh()) && self.has_all_functions(&look) {
            return Ok(look.router);
        }
        // In a task of its own, so that the work is not lost when this request stops waiting.
        let runtime = self.clone();
        tokio::spawn(async move { runtime.look_again(look.at).await }).await.map_err(crashed)?
    }

    /// As [`Self::router`], but after `patience` with only the skills that have been indexed so far.
    pub(crate) async fn router_within(&self, patience: Duration) -> Result<Router> {
        let known = self.last_look().await?.lock().router.clone();
        if !known.is_behind() {
            return self.router().await;
        }
        tokio::time::timeout(patience, self.router()).await.unwrap_or(Ok(known))
    }

    /// Looks at the files now, if the library is open, because this process has just changed them.
    pub(crate) async fn take_up_edits(&self) -> Result<()> {
        if self.0.library.router.get().is_some() {
            self.look_again(Instant::now()).await?;
        }
        Ok(())
    }

    fn has_all_functions(&self, look: &Look) -> bool {
        self.0.functions.is_in(&look.router.options().sources)
    }

    async fn last_look(&self) -> Result<&Mutex<Look>> {
        let open = || async {
            Box::pin(self.catch_up_if_able()).await?;
            let router = self.open_router().await?;
            if self.0.options.long_running {
                tokio::spawn(keep_looking(Arc::downgrade(&self.0)));
                self.keep_copies_current();
            }
            Ok(Mutex::new(Look { router, at: Instant::now(), cost: Duration::ZERO }))
        };
        self.0.library.router.look.get_or_try_init(open).await
    }

    /// Looks at the files, unless someone else has done so since `seen`.
    async fn look_again(&self, seen: Instant) -> Result<Router> {
        let live = &self.0.library.router;
        let look = live.look.get().ok_or_else(|| Problem::new(Code::Internal, "the library is not open"))?;
        let mut reported = live.turn.lock().await;
        let old = look.lock().clone();
        if old.at > seen && old.is_fresh() && self.has_all_functions(&old) {
            return Ok(old.router);
        }
        let (began, router) = (Instant::now(), old.router.clone());
        let (router, cost, changed) = match self.blocking(move |runtime| runtime.reloaded(&router)).await {
            Ok(Some(router)) => (router, old.cost, true),
            Ok(None) => (old.router, began.elapsed(), false),
            Err(problem) if old.router.is_behind() => return Err(problem),
            Err(problem) => {
                if reported.replace(problem.message.clone()).as_ref() != Some(&problem.message) {
                    self.warn(&format!("edits to the skills cannot be taken up: {problem}"));
                }
                (old.router, old.cost, false)
            }
        };
        *look.lock() = Look { router: router.clone(), at: Instant::now(), cost };
        if changed {
            *reported = None;
            live.changes.send_replace(());
        }
        Ok(router)
    }

    /// `None` if nothing changed.
    fn reloaded(&self, old: &Router) -> Result<Option<Router>> {
        // A source that is away for a moment stays in the list, and the scan reports it.
        let sources = self.0.library.search.sources().unwrap_or_else(|_| old.options().sources.clone());
        let sources = self.0.functions.before(sources);
        let read_all =
            || old.with_options(RouterOptions { sources: sources.clone(), hurry: false, ..old.options().clone() });
        if old.is_behind() || !self.0.functions.is_in(&old.options().sources) {
            return read_all().map(Some);
        }
        let mut new = match old.refresh()? {
            None if sources == old.options().sources => return Ok(None),
            Some(new) if sources == old.options().sources && !new.options().hurry => new,
            _ => read_all()?,
        };
        for _ in 0..MOST_SETTLES {
            std::thread::sleep(SETTLE);
            if new.refresh()?.is_none() {
                break;
            }
            // From the old one again, so that a state in mid-save never counts as the last good version.
            new = read_all()?;
        }
        self.report_breakage(old, &new);
        Ok(Some(new))
    }

    fn report_breakage(&self, old: &Router, new: &Router) {
        let known = old.problems();
        for found in new.problems().iter().filter(|found| found.severity == Severity::Error && !known.contains(found)) {
            let is_kept = new.entries().any(|entry| entry.path().parent() == found.path.parent());
            self.warn(&format!("{found}{}", if is_kept { "; the last good version stays in use" } else { "" }));
        }
    }
}

/// Looks between requests too, for those who wait for changes, and spends about a hundredth of the time on it.
async fn keep_looking(shared: Weak<Shared>) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        let seen = Instant::now();
        tokio::time::sleep(pause).await;
        let Some(runtime) = shared.upgrade().map(Runtime) else { return };
        // A failure has been reported, or will be to the next request.
        let _ = runtime.look_again(seen).await;
        let cost = runtime.0.library.router.look.get().map_or(Duration::ZERO, |look| look.lock().cost);
        pause = (100 * cost).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    }
}
