//! What Skillway keeps between processes. Each query is written once, in SQL that does not depend on the database.

mod cache;
mod connect;
mod erasure;
mod feedback;
mod grants;
mod guards;
mod idempotency;
mod journal;
mod keys;
mod open_runs;
mod releases;
mod retention;
mod search;
mod tallies;
mod totals;
mod usage;

pub use cache::Cached;
pub use erasure::Erasure;
pub use feedback::Feedback;
pub use idempotency::Claim;
use jiff::Timestamp;
pub use journal::{Append, Durability, RunSummary};
pub use releases::{Pin, ReleaseEvent};
pub use search::RunFilter;
use skillway_skill::{Code, Problem, Result};
use sqlx::AnyPool;
pub use tallies::{CallTally, DirectCall, DurationBand, Release, RequestSample};
pub use totals::Total;

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Store {
    /// For writes and point lookups. SQLite has one writer, and queueing for it here is far quicker than its own
    /// sleep-and-retry.
    main: AnyPool,
    /// For reads that may take long, so that they hold up no call.
    browse: AnyPool,
}

fn failed(error: sqlx::Error) -> Problem {
    let cause = error.as_database_error().map_or_else(|| error.to_string(), |error| error.message().to_owned());
    Problem::new(Code::Unavailable, format!("the state database cannot be used: {cause}"))
}

fn encode(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Problem::new(Code::Internal, format!("cannot be recorded: {error}")))
}

fn decode<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| Problem::new(Code::Internal, format!("a record is damaged: {error}")))
}

fn time(microseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(microseconds).unwrap_or_default()
}
