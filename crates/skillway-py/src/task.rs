//! An operation that is under way.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use serde_json::Value;
use skillway::{Code, Envelope, Problem, Result, Running};
use tokio::sync::SemaphorePermit;
use tokio_util::sync::CancellationToken;

use crate::engine::{Engine, Message, lock, refuse_fork};
use crate::raised;

#[derive(Default)]
struct Slot {
    result: Mutex<Option<Result<Value>>>,
    filled: Condvar,
}

/// What an operation knows of its task.
#[derive(Clone)]
pub struct Control {
    engine: &'static Engine,
    number: u64,
    pub cancel: CancellationToken,
}

impl Control {
    /// Waits for room for one more run.
    pub async fn take_place(&self) -> Result<SemaphorePermit<'static>> {
        let place = self.cancel.run_until_cancelled(self.engine.places.acquire()).await;
        place.and_then(Result::ok).ok_or_else(|| Problem::new(Code::Cancelled, "cancelled before the run began"))
    }

    /// Waits until the run ends or needs a person, and cancels it if the task is.
    pub async fn finish(&self, running: Running) -> Envelope {
        let (id, run) = (running.trace_id().to_owned(), running.canceller());
        lock(&self.engine.drivers).insert(id.clone(), self.number);
        let mut finishing = std::pin::pin!(running.finish());
        let envelope = match self.cancel.run_until_cancelled(&mut finishing).await {
            Some(envelope) => envelope,
            None => {
                run.cancel();
                finishing.await
            }
        };
        let mut drivers = lock(&self.engine.drivers);
        if drivers.get(&id) == Some(&self.number) {
            drivers.remove(&id);
        }
        envelope
    }
}

#[pyclass(frozen)]
pub struct Task {
    slot: Arc<Slot>,
    cancel: CancellationToken,
}

impl Task {
    /// With `announce`, its end is posted to the mailbox too.
    pub fn start<Work>(number: u64, announce: bool, work: impl FnOnce(Control) -> Work) -> Result<Self>
    where
        Work: Future<Output = Result<Value>> + Send + 'static,
    {
        let (engine, slot, cancel) = (Engine::get()?, Arc::<Slot>::default(), CancellationToken::new());
        let (work, shared) = (Box::pin(work(Control { engine, number, cancel: cancel.clone() })), Arc::clone(&slot));
        engine.threads.spawn(async move {
            // In a task of its own, so that a panic is an error and not an endless wait.
            let result = tokio::spawn(work).await;
            let result = result.unwrap_or_else(|panic| Err(Problem::new(Code::Internal, panic.to_string())));
            *lock(&shared.result) = Some(result);
            shared.filled.notify_all();
            if announce {
                engine.post(Message::Done(number));
            }
        });
        Ok(Self { slot, cancel })
    }
}

#[pymethods]
impl Task {
    /// Whether it ended in time.
    fn wait(&self, py: Python<'_>, seconds: f64) -> PyResult<bool> {
        refuse_fork().map_err(raised)?;
        let (Slot { result, filled }, limit) = (&*self.slot, Duration::from_secs_f64(seconds));
        Ok(py.detach(|| {
            let waited = filled.wait_timeout_while(lock(result), limit, |result| result.is_none());
            waited.unwrap_or_else(PoisonError::into_inner).0.is_some()
        }))
    }

    /// Can be had once, after the task has ended.
    fn result<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let result = lock(&self.slot.result).take();
        let value = result.unwrap_or_else(|| Err(Problem::new(Code::Internal, "the task has no result")));
        Ok(pythonize::pythonize(py, &value.map_err(raised)?)?)
    }

    fn cancel(&self) {
        if refuse_fork().is_ok() {
            self.cancel.cancel();
        }
    }
}
