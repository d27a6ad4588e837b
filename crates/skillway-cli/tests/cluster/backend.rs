//! A [`User`]'s runs are stored in a database of their own, and driven by a node with another state folder.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use crate::harness::{User, drop_database, output_of, sql};

const DRIVING_COMMANDS: [&str; 7] = ["ask", "run", "exec", "approve", "reject", "resume", "cancel"];

pub struct Backend {
    server: String,
    database: String,
    pub store: String,
    pub temporal: String,
    config: String,
    worker: Mutex<Option<Worker>>,
}

struct Worker {
    process: Child,
    /// The config and the environment that it was started with.
    settings: (String, Vec<(String, String)>),
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn address(variable: &str) -> String {
    // These tests are built only when the feature is asked for, so they fail where others would be skipped.
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; docs/cluster.md says how to run these"))
}

impl Backend {
    /// A second `resume` waits for the same result as the first.
    pub const SECOND_RESUME: &str = "success";

    pub fn new() -> Self {
        let (server, temporal) = (address("SKILLWAY_TEST_POSTGRES"), address("SKILLWAY_TEST_TEMPORAL"));
        let database = format!("test_{}", uuid::Uuid::new_v4().simple());
        sql(&server, &format!("CREATE DATABASE {database}"));
        let store = format!("{}/{database}", server.rsplit_once('/').unwrap().0);
        // The command and the worker are on one machine, and so share a workspace.
        let config = format!("{}node = 'here'\n", config(&store, &temporal));
        Self { server, database, store, temporal, config, worker: Mutex::default() }
    }

    pub fn config(&self) -> &str {
        &self.config
    }

    /// A node reads its config once, so it is started again after a test has changed that.
    pub fn prepare(&self, user: &User, arguments: &[&str]) {
        let verb = arguments.iter().find(|argument| !argument.starts_with('-'));
        let (settings, mut worker) = ((user.read("state/config.toml"), user.env.clone()), self.worker.lock().unwrap());
        if !verb.is_some_and(|verb| DRIVING_COMMANDS.contains(verb))
            || !settings.0.ends_with(&self.config)
            || worker.as_ref().is_some_and(|worker| worker.settings == settings)
        {
            return;
        }
        if let Some(mut old) = worker.take() {
            let pid = rustix::process::Pid::from_child(&old.process);
            rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
            old.process.wait().unwrap();
        }
        let mut serve = Command::new(env!("CARGO_BIN_EXE_skillway"));
        serve.args(["serve", "--role", "worker", "--skills", "@released", "--listen", "127.0.0.1:0", "--config"]);
        serve.arg(user.path("state/config.toml")).env("SKILLWAY_HOME", user.path("worker")).envs(user.env.clone());
        let log = std::fs::File::create(user.path("worker.log")).unwrap();
        let mut process = serve.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let first_line = BufReader::new(process.stdout.take().unwrap()).lines().next();
        *worker = Some(Worker { process, settings });
        assert!(first_line.is_some(), "the worker did not start: {}", user.read("worker.log"));
    }

    pub fn crash(&self) {
        self.worker.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    pub fn holds(&self, text: &str) -> bool {
        output_of(Command::new("pg_dump").args(["--data-only", &self.store])).contains(text)
    }

    pub fn execute(&self, _: &User, statement: &str) {
        sql(&self.store, statement);
    }
}

/// The end of a config. Further keys of `[temporal]` may follow.
pub fn config(store: &str, temporal: &str) -> String {
    format!("\n[store]\nurl = '{store}'\n[temporal]\naddress = '{temporal}'\nheartbeat_timeout = '2s'\n")
}

impl Drop for Backend {
    fn drop(&mut self) {
        self.crash();
        drop_database(&self.server, &self.database);
    }
}
