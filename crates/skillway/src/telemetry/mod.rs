//! What Skillway tells other systems about its runs: logs, OpenTelemetry spans and Prometheus metrics. All are made
//! from the journal, and none can hold up or fail a call.

mod collector;
mod export;
mod log;
pub(crate) mod metrics;
mod spans;
mod wire;

use std::sync::LazyLock;
use std::time::Duration;

use skillway_engine::{Caller, Timeline, Traceparent};
use tokio::sync::watch;

pub use self::collector::TelemetrySettings;
pub(crate) use self::export::Exporter;
pub(crate) use self::log::Log;
pub use self::log::LogSettings;
use crate::Runtime;

/// Has a receiver for each line and each run that is still on its way out, from any runtime.
static UNSENT: LazyLock<watch::Sender<()>> = LazyLock::new(|| watch::Sender::new(()));

/// Travels with a line or a run, and is dropped once that has gone out.
type Unsent = watch::Receiver<()>;

/// Gives logs and spans that long to go out, before the process exits. False when some have not.
pub async fn flush_telemetry(wait: Duration) -> bool {
    tokio::time::timeout(wait, UNSENT.closed()).await.is_ok()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Runtime {
    /// What a step's skill is to join. With no span of ours exported, that is the caller's own.
    pub(crate) fn traceparent(&self, caller: &Caller, run_id: &str, step: &str) -> Option<Traceparent> {
        match self.0.exporter.is_on(self) {
            true => Some(Traceparent::of_span(caller.traceparent, run_id, &Timeline::step_key(step))),
            false => caller.traceparent,
        }
    }
}
