//! Moving skills between machines.

pub(crate) mod archive;
mod fetch;
pub(crate) mod git;
mod install;
mod installation;
mod lock;
mod offered;
pub(crate) mod package;
mod server;

pub use fetch::Origin;
pub(crate) use install::folder_name;
pub use installation::{Change, ChangeKind, Installation};
pub use reqwest::Method;
pub use server::{Server, WELL_KNOWN_INDEX};
use skillway_skill::{Code, Problem};

fn invalid(message: impl Into<String>) -> Problem {
    Problem::new(Code::InvalidRequest, message)
}

pub(crate) fn scratch() -> skillway_skill::Result<tempfile::TempDir> {
    tempfile::tempdir().map_err(|error| Problem::io("make a folder in", &std::env::temp_dir(), error))
}
