//! What to run, and how it went.

use std::{fmt, io, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

/// One command. No shell is involved.
#[derive(Debug, Clone)]
pub struct Job {
    /// A name to look up as [`find_program`](crate::find_program) does, or a path (relative to `cwd`) to a file that
    /// the policy makes readable.
    pub program: String,
    pub args: Vec<String>,
    /// Starting here grants nothing: the policy must name the folder for it to be readable.
    pub cwd: PathBuf,
    /// Added to the few variables that the sandbox sets. Nothing is inherited.
    pub env: Vec<(String, String)>,
    pub stdin: Vec<u8>,
    /// `Duration::MAX` for none.
    pub timeout: Duration,
    pub cancel: CancellationToken,
    /// Also gets the output that [`run`](crate::run) collects, as it comes.
    pub echo: Option<Echo>,
}

/// The limit on a command's output bounds what can wait in it.
pub type Echo = tokio::sync::mpsc::UnboundedSender<(Stream, Vec<u8>)>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Job {
    /// A job with no arguments, variables or input, and five seconds to finish.
    pub fn new(program: impl Into<String>, cwd: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            cwd: cwd.into(),
            env: Vec::new(),
            stdin: Vec::new(),
            timeout: Duration::from_secs(5),
            cancel: CancellationToken::new(),
            echo: None,
        }
    }
}

/// What a command that started left behind.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outcome {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Each is a valid [`HostRule`](crate::HostRule) that would have let a refused connection go further.
    pub refused_hosts: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Cancelled,
    Limit(Limit),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exited with status {status}"),
            Self::Signalled(signal) => write!(f, "was ended by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Cancelled => f.write_str("was cancelled"),
            Self::Limit(limit) => write!(f, "passed its limit on {limit} (`sandbox.{}` in the config)", limit.key()),
        }
    }
}

/// The limit that ended a command. The heap limit is absent: it makes an allocation fail, which the program reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Output,
    Memory,
    Processes,
    FileSize,
    Scratch,
}

impl Limit {
    /// The field of [`Limits`](crate::Limits) that sets it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Output => "output_mb",
            Self::Memory => "memory_mb",
            Self::Processes => "processes",
            Self::FileSize => "file_mb",
            Self::Scratch => "scratch_mb",
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Output => "output",
            Self::Memory => "memory",
            Self::Processes => "processes",
            Self::FileSize => "a file's size",
            Self::Scratch => "scratch space",
        })
    }
}

/// Why nothing ran.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    #[error("the program `{0}` was not found")]
    ProgramNotFound(String),
    /// This machine has no usable sandbox.
    #[error("commands cannot be sandboxed here, so none is run: {0}")]
    Unavailable(String),
    /// One rule of the policy cannot be kept.
    #[error("access to {} cannot be given: {reason}", path.display())]
    Unenforceable { path: PathBuf, reason: String },
    #[error("the command could not be started: {0}")]
    Start(String),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Start(error.to_string())
    }
}
