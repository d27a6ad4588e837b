//! What a process has one of: the thread that drives every runtime, and the mailbox that Python reads.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use serde_json::Value;
use skillway::router::{Event, Stage};
use skillway::{Code, FunctionCall, FunctionError, Problem, Result};
use tokio::sync::{Semaphore, oneshot};

use crate::raised;

/// Each run holds a file open, and a process may often have only 1,024.
const MOST_RUNS: usize = 256;
const FLUSH_WAIT: Duration = Duration::from_secs(2);
/// Kept for a program that makes no call for a long time.
const MOST_WARNINGS: usize = 100;

static OWNER: OnceLock<u32> = OnceLock::new();
static ENGINE: OnceLock<Result<Engine>> = OnceLock::new();
static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

type Returned = Result<Value, FunctionError>;

pub enum Message {
    /// The task with this number has ended.
    Done(u64),
    Call {
        task: Option<u64>,
        function: u64,
        call: Box<FunctionCall>,
        answer: oneshot::Sender<Returned>,
    },
}

pub struct Engine {
    /// It has one worker, so a task notes that a run is its own before that run can call a function.
    pub threads: tokio::runtime::Runtime,
    /// The task that drives each run.
    pub drivers: Mutex<HashMap<String, u64>>,
    /// One for each run that is under way.
    pub places: Semaphore,
    outbox: Sender<Message>,
    inbox: Mutex<Receiver<Message>>,
}

pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A child has none of its parent's threads, but has their locks and the database's connections as they were.
pub fn refuse_fork() -> Result<()> {
    if OWNER.get().is_none_or(|owner| *owner == std::process::id()) {
        return Ok(());
    }
    let message = "this process was forked after Skillway had begun to work in its parent; fork before the first \
        call, or use multiprocessing's `spawn` or `forkserver`";
    Err(Problem::new(Code::Conflict, message))
}

impl Engine {
    /// Started by the first call, so that a program may set its runtimes up and then fork.
    pub fn get() -> Result<&'static Self> {
        OWNER.get_or_init(std::process::id);
        refuse_fork()?;
        ENGINE.get_or_init(Self::start).as_ref().map_err(Clone::clone)
    }

    fn start() -> Result<Self> {
        let mut threads = tokio::runtime::Builder::new_multi_thread();
        // As much stack as the command line's main thread has.
        threads.worker_threads(1).thread_name("skillway").thread_stack_size(8 << 20).enable_all();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = threads.max_blocking_threads(6 + 2 * cores).build();
        let threads = threads.map_err(|error| Problem::new(Code::Internal, error.to_string()))?;
        let (outbox, inbox) = channel();
        Ok(Self {
            threads,
            drivers: Mutex::default(),
            places: Semaphore::new(MOST_RUNS),
            outbox,
            inbox: Mutex::new(inbox),
        })
    }

    pub fn post(&self, message: Message) {
        self.outbox.send(message).expect("the engine keeps its inbox");
    }
}

/// Has Python run the function with this number.
pub async fn call_function(function: u64, call: FunctionCall) -> Returned {
    let (engine, (answer, answered)) = (Engine::get().map_err(FunctionError::Reported)?, oneshot::channel());
    let task = lock(&engine.drivers).get(&call.trace_id).copied();
    engine.post(Message::Call { task, function, call: Box::new(call), answer });
    answered.await.unwrap_or_else(|_| Err(FunctionError::Crashed("it ended with no result".to_owned())))
}

/// Where one call's result goes. Only the first word counts.
#[pyclass(frozen)]
pub struct Answer(Mutex<Option<oneshot::Sender<Returned>>>);

impl Answer {
    fn give(&self, returned: Returned) {
        // A function that forks returns twice.
        if refuse_fork().is_ok()
            && let Some(answer) = lock(&self.0).take()
        {
            drop(answer.send(returned));
        }
    }
}

#[pymethods]
impl Answer {
    fn succeed(&self, json: &str) {
        self.give(serde_json::from_str(json).map_err(|error| FunctionError::BadOutput(error.to_string())));
    }

    fn report(&self, problem: &str) {
        self.give(Err(match serde_json::from_str(problem) {
            Ok(problem) => FunctionError::Reported(problem),
            Err(error) => FunctionError::Crashed(format!("its error cannot be read: {error}")),
        }));
    }

    fn crash(&self, why: String) {
        self.give(Err(FunctionError::Crashed(why)));
    }

    fn bad_output(&self, why: String) {
        self.give(Err(FunctionError::BadOutput(why)));
    }
}

/// Waits for the number of a task that has ended, or for a call to make.
#[pyfunction]
pub fn next_message(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    let engine = Engine::get().map_err(raised)?;
    match py.detach(|| lock(&engine.inbox).recv()).expect("the engine keeps its outbox") {
        Message::Done(task) => task.into_bound_py_any(py),
        Message::Call { task, function, call, answer } => {
            (task, function, pythonize::pythonize(py, &call)?, Answer(Mutex::new(Some(answer)))).into_bound_py_any(py)
        }
    }
}

pub fn observe(event: Event) {
    let text = match event {
        Event::Warning(text) => text,
        Event::Progress { stage: Stage::Downloading, done: 0, .. } => "downloading a routing model, which happens once",
        Event::Progress { .. } => return,
    };
    let mut warnings = lock(&WARNINGS);
    if warnings.len() < MOST_WARNINGS && warnings.last().is_none_or(|last| last != text) {
        warnings.push(text.to_owned());
    }
}

#[pyfunction]
pub fn take_warnings() -> Vec<String> {
    if refuse_fork().is_ok() { std::mem::take(&mut lock(&WARNINGS)) } else { Vec::new() }
}

/// Gives logs and spans a moment to go out.
#[pyfunction]
pub fn flush(py: Python<'_>) {
    py.detach(|| last_words(skillway::flush_telemetry(FLUSH_WAIT)));
}

/// Waits a moment for work that is worth little delay, if this process has done any.
pub fn last_words(work: impl Future) {
    if let Some(Ok(engine)) = ENGINE.get().filter(|_| refuse_fork().is_ok()) {
        engine.threads.block_on(async { drop(tokio::time::timeout(FLUSH_WAIT, work).await) });
    }
}
