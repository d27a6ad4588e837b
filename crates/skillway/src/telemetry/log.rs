//! A JSON line for each journal entry that matters. Lines hold names and codes, never what a caller or a skill said.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{OnceLock, mpsc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillway_engine::{Entry, Event, Failure, Outcome, Run, Status};
use skillway_skill::{Code, Problem, Result};
use skillway_store::RunSummary;

use super::{UNSENT, Unsent, variable};
use crate::Runtime;

/// When the log's reader is this far behind, lines are dropped.
const QUEUED_LINES: usize = 8192;

/// The config's `[log]` table.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LogSettings {
    /// How much is logged. `$SKILLWAY_LOG` wins over it. Default: `info` for `serve` and `mcp` or with a `file`, else
    /// `off`.
    level: Option<Level>,
    /// A file to append to, which may be rotated at any time. Default: standard error.
    pub(crate) file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Level {
    Off,
    Error,
    Warn,
    Info,
    Debug,
}

pub(crate) struct Log {
    level: Level,
    queue: OnceLock<mpsc::SyncSender<(String, Unsent)>>,
    dropped: AtomicU64,
}

impl Log {
    pub fn new(settings: &LogSettings, long_running: bool) -> Result<Self> {
        let invalid = |_| Problem::new(Code::InvalidConfig, "SKILLWAY_LOG must be off, error, warn, info or debug");
        let asked = variable("SKILLWAY_LOG").map(|level| serde_json::from_value(level.to_lowercase().into()));
        let default = if long_running || settings.file.is_some() { Level::Info } else { Level::Off };
        let level = asked.transpose().map_err(invalid)?.or(settings.level).unwrap_or(default);
        Ok(Self { level, queue: OnceLock::new(), dropped: AtomicU64::new(0) })
    }

    /// `entries` have just been journalled, and `summary` is the run's row after them.
    pub fn write(&self, runtime: &Runtime, run: &Run, summary: &RunSummary, entries: &[Entry]) {
        if self.level == Level::Off {
            return;
        }
        let waits = !summary.ended && summary.status != Status::Running;
        let waiting =
            waits.then(|| (summary.updated_at, "waiting", None, Level::Info, json!({"status": summary.status})));
        let described = entries.iter().map(|entry| {
            let (level, fields) = describe(&entry.event, run, summary);
            (entry.at, entry.event.name(), entry.event.step(), level, fields)
        });
        for (time, event, step, level, fields) in described.chain(waiting).filter(|line| line.3 <= self.level) {
            let dropped = self.dropped.swap(0, Ordering::Relaxed);
            let line = json!({
                "time": time, "level": level, "event": event, "trace_id": run.id(), "caller": summary.caller,
                "skill": summary.skill, "step": step, "traceparent": run.origin().caller.traceparent,
                "lines_dropped": (dropped > 0).then_some(dropped),
            });
            let members = [line, fields].into_iter().filter_map(|part| part.as_object().cloned()).flatten();
            let line: Value = members.filter(|(_, value)| !value.is_null()).collect();
            let queue = self.queue.get_or_init(|| start(runtime));
            if queue.try_send((format!("{line}\n"), UNSENT.subscribe())).is_err() {
                self.dropped.fetch_add(dropped + 1, Ordering::Relaxed);
            }
        }
    }
}

fn describe(event: &Event, run: &Run, summary: &RunSummary) -> (Level, Value) {
    // A skill's own code may hold a sensitive value until the run ends and its journal is redacted.
    let failed = |failure: &Failure| {
        let mut problem = failure.problem.clone();
        run.sensitive_values(true).problem(&mut problem);
        (Level::Warn, json!({"error": problem.code, "cause": failure.cause}))
    };
    match event {
        Event::Ended { status, .. } => {
            let milliseconds = run.active_time().as_micros() as f64 / 1e3;
            let fields = json!({
                "status": status, "error": summary.error_code, "version": summary.version, "wrote": summary.wrote,
                "duration_ms": milliseconds,
            });
            (if *status == Status::Error { Level::Error } else { Level::Info }, fields)
        }
        Event::Refused { failure, .. }
        | Event::Finished { outcome: Outcome::Failure(failure), .. }
        | Event::ToolFinished { outcome: Outcome::Failure(failure), .. } => failed(failure),
        Event::Started { skill, attempt, writes, confirmed_by, queued_ms, .. } => (
            if *writes { Level::Info } else { Level::Debug },
            json!({"skill": skill, "attempt": attempt, "writes": writes, "by": confirmed_by, "queued_ms": queued_ms}),
        ),
        Event::ToolStarted { writes, .. } => {
            (if *writes { Level::Info } else { Level::Debug }, json!({"writes": writes}))
        }
        Event::Approved { by, .. } | Event::Rejected { by, .. } | Event::Cancelled { by } => {
            (Level::Info, json!({"by": by}))
        }
        Event::ModelCalled(call) => (
            if call.error.is_some() { Level::Warn } else { Level::Debug },
            json!({
                "job": call.job, "model": call.model, "input_tokens": call.input_tokens,
                "output_tokens": call.output_tokens, "duration_ms": call.duration_ms,
                "error": call.error.as_ref().map(|error| &error.code),
            }),
        ),
        _ => (Level::Debug, Value::Null),
    }
}

/// A thread does the writing, so that a full pipe or a slow disk stops nothing else.
fn start(runtime: &Runtime) -> mpsc::SyncSender<(String, Unsent)> {
    let (sender, lines) = mpsc::sync_channel::<(String, Unsent)>(QUEUED_LINES);
    let (mut path, observer) = (runtime.0.config.log.file.clone(), runtime.0.options.observer.clone());
    std::thread::spawn(move || {
        for (line, _unsent) in lines {
            let Some(file) = &path else {
                // There is nowhere left to report a failure to.
                let _ = std::io::stderr().write_all(line.as_bytes());
                continue;
            };
            // Opened for each line, so that it can be rotated at any time.
            let opened = File::options().append(true).create(true).mode(0o600).open(file);
            if let Err(error) = opened.and_then(|mut file| file.write_all(line.as_bytes())) {
                let warning = format!("{}; logging to standard error", Problem::io("write", file, error));
                observer.iter().for_each(|observer| observer(skillway_router::Event::Warning(&warning)));
                path = None;
                let _ = std::io::stderr().write_all(line.as_bytes());
            }
        }
    });
    sender
}
