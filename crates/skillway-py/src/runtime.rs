//! A [`Runtime`] as Python holds it.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use skillway::{Function, Options, Runtime};

use crate::engine::{call_function, observe, refuse_fork};
use crate::operations::Operation;
use crate::task::Task;
use crate::{decode, raised};

#[pyclass(frozen)]
pub struct Core(Runtime);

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
        refuse_fork().and_then(|()| py.detach(|| Runtime::open(options))).map(Self).map_err(raised)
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
        self.0.register(function, move |call| call_function(number, call)).map_err(raised)
    }

    fn start(&self, number: u64, announce: bool, caller: &str, operation: &str) -> PyResult<Task> {
        let (runtime, caller, operation) = (self.0.clone(), decode(caller)?, decode::<Operation>(operation)?);
        Task::start(number, announce, |control| operation.perform(runtime, caller, control)).map_err(raised)
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        // Closing the parent's connections would wait for threads that a child does not have.
        if refuse_fork().is_err() {
            std::mem::forget(self.0.clone());
        }
    }
}
