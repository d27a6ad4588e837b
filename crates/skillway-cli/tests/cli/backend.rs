//! Where a [`User`]'s runs are driven and stored: in the command's own process, and in SQLite. The tests under
//! `tests/cluster` put another in its place.

use std::process::Command;

use crate::harness::User;

pub struct Backend;

impl Backend {
    /// What `resume` gives while another process drives the run.
    pub const SECOND_RESUME: &str = "conflict";

    pub fn new() -> Self {
        Self
    }

    /// The end of every config.
    pub fn config(&self) -> &str {
        ""
    }

    pub fn prepare(&self, _: &User, _arguments: &[&str]) {}

    /// Kills whatever drives runs besides the command.
    pub fn crash(&self) {}

    /// Whether anything outside the state folder spells the text.
    pub fn holds(&self, _text: &str) -> bool {
        false
    }

    pub fn execute(&self, user: &User, sql: &str) {
        let script = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute(sys.argv[2]); db.commit()";
        let status = Command::new("python3").args(["-c", script]).arg(user.path("state/skillway.db")).arg(sql).status();
        assert!(status.unwrap().success());
    }
}
