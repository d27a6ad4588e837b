//! The native part of the Python package.
//!
//! No thread of ours ever calls Python or holds one of its objects. Python starts a task and waits for it with the GIL
//! released, and fetches what it has to do from a mailbox. So nothing here can deadlock on the GIL or outlive the
//! interpreter.

mod engine;
mod operations;
mod runtime;
mod task;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use skillway::{Code, Problem};

pyo3::create_exception!(_skillway, Failure, PyException, "Its one argument is a problem, as JSON.");

fn raised(problem: Problem) -> PyErr {
    Failure::new_err(serde_json::json!(problem).to_string())
}

fn decode<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    let invalid = |error: serde_json::Error| {
        // The place is one in JSON that the caller never saw.
        let why = error.to_string();
        let why = why.rsplit_once(" at line ").map_or(why.as_str(), |(why, _)| why);
        raised(Problem::new(Code::InvalidRequest, format!("wrong arguments: {why}")))
    };
    serde_json::from_str(json).map_err(invalid)
}

/// Names the command that loads this module in a new process, where it becomes the sandbox's launcher.
#[pyfunction]
fn set_launcher(program: PathBuf, arguments: Vec<OsString>) {
    skillway_sandbox::set_launcher(program, arguments);
}

/// Becomes the `skillway` command, which `script` starts, and ends the process.
#[pyfunction]
fn command(py: Python<'_>, script: PathBuf, arguments: Vec<OsString>) {
    skillway_cli::set_program(script);
    std::process::exit(py.detach(|| skillway_cli::main(arguments)).into());
}

/// The caller that the command line would be.
#[pyfunction]
fn system_context() -> (String, Option<String>) {
    let user = whoami::username().unwrap_or_else(|_| "local".to_owned());
    (user, jiff::tz::TimeZone::system().iana_name().map(str::to_owned))
}

#[pymodule]
mod _skillway {
    #[pymodule_export]
    use super::engine::{Answer, flush, next_message, take_warnings};
    #[pymodule_export]
    use super::runtime::Core;
    #[pymodule_export]
    use super::task::Task;
    #[pymodule_export]
    use super::{Failure, command, set_launcher, system_context};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
