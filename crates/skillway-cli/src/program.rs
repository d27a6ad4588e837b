//! How to start the `skillway` command again.

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

static SCRIPT: OnceLock<PathBuf> = OnceLock::new();

/// Names the command, for when the process's own program is an interpreter. Only the first call counts.
pub fn set_program(script: PathBuf) {
    let _ = SCRIPT.set(script);
}

pub(crate) fn path() -> io::Result<PathBuf> {
    SCRIPT.get().map_or_else(std::env::current_exe, |script| script.canonicalize())
}
