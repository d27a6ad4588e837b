//! A [`Runtime`] as Python holds it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use skillway::router::Event;
use skillway::{Function, Options, Runtime};

use crate::engine::{call_function, lock, observe, refuse_fork};
use crate::operations::Operation;
use crate::task::{Control, Task};
use crate::{decode, raised};

const UPKEEP_EVERY: Duration = Duration::from_secs(15);
const PRUNING: Duration = Duration::from_secs(3);

#[pyclass(frozen)]
pub struct Core {
    runtime: Runtime,
    last_upkeep: Mutex<Option<Instant>>,
}

#[pymethods]
impl Core {
    #[new]
    fn open(
        py: Python<'_>,
        skills: Vec<String>,
        config: Option<PathBuf>,
        home: Option<PathBuf>,
        working_folder: Option<PathBuf>,
    ) -> PyResult<Self> {
        let options = Options {
            skills,
            config,
            home,
            working_folder,
            long_running: true,
            embedded: true,
            observer: Some(Arc::new(observe)),
            #[cfg(feature = "cluster")]
            dispatcher: Some(skillway_temporal::dispatcher),
            ..Options::default()
        };
        let runtime = refuse_fork().and_then(|()| py.detach(|| Runtime::open(options))).map_err(raised)?;
        Ok(Self { runtime, last_upkeep: Mutex::default() })
    }

    /// `number` is what Python knows the function by.
    fn register(
        &self,
        number: u64,
        name: String,
        description: String,
        contract: &str,
        revision: String,
    ) -> PyResult<()> {
        refuse_fork().map_err(raised)?;
        let function = Function { name, description, contract: decode(contract)?, revision };
        self.runtime.register(function, move |call| call_function(number, call)).map_err(raised)
    }

    /// A call that a function makes `is_nested`. It waits for no room, since the runs that wait for it may have all.
    fn start(&self, number: u64, announce: bool, is_nested: bool, caller: &str, operation: &str) -> PyResult<Task> {
        refuse_fork().map_err(raised)?;
        let (runtime, caller, operation) = (self.runtime.clone(), decode(caller)?, decode::<Operation>(operation)?);
        let takes_place = operation.makes_calls() && !is_nested;
        let upkeep = (takes_place && self.is_upkeep_due()).then(|| upkeep(runtime.clone()));
        let work = move |control: Control| async move {
            let _place = if takes_place { Some(control.take_place().await?) } else { None };
            let result = operation.perform(runtime, caller, control).await;
            drop(upkeep.map(tokio::spawn));
            result
        };
        Task::start(number, announce, work).map_err(raised)
    }
}

impl Core {
    fn is_upkeep_due(&self) -> bool {
        let mut last = lock(&self.last_upkeep);
        let is_due = last.is_none_or(|last| last.elapsed() > UPKEEP_EVERY);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}

/// Retention holds for a state folder that only Python uses, too.
async fn upkeep(runtime: Runtime) {
    runtime.prune_if_due(PRUNING).await.unwrap_or_else(|problem| observe(Event::Warning(&problem.message)));
}

impl Drop for Core {
    fn drop(&mut self) {
        // Closing the parent's connections would wait for threads that a child does not have.
        if refuse_fork().is_err() {
            std::mem::forget(self.runtime.clone());
        }
    }
}
