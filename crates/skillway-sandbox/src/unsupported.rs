//! The same interface where there is no sandbox: every command is refused.

use std::{convert::Infallible, ffi::OsString, path::PathBuf};

use tokio::io::{Empty, Sink};

use crate::{Ending, Error, Job, Outcome, Policy};

pub struct Child {
    pub stdin: Sink,
    pub stdout: Empty,
    pub stderr: Empty,
    pub process: Process,
}

pub struct Process(Infallible);

impl Process {
    pub async fn wait(&mut self) -> (Ending, Vec<String>) {
        match self.0 {}
    }
}

pub async fn run(_: Job, _: &Policy) -> Result<Outcome, Error> {
    Err(refusal())
}

pub async fn spawn(_: Job, _: &Policy) -> Result<Child, Error> {
    Err(refusal())
}

pub fn set_launcher(_: PathBuf, _: Vec<OsString>) {}

fn refusal() -> Error {
    Error::Unavailable("there is a sandbox for Linux (WSL 2 included) and macOS only".into())
}
