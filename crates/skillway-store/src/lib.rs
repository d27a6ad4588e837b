//! What Skillway keeps between processes. Each query is written once, in SQL that does not depend on the database.

mod address;
mod cache;
mod cluster;
mod connect;
mod dialect;
mod erasure;
mod faults;
mod feedback;
mod grants;
mod guards;
mod idempotency;
mod journal;
mod keys;
mod liveness;
mod locks;
mod lookups;
mod marks;
mod open_runs;
mod pool;
mod releases;
mod retention;
mod scrub;
mod search;
mod tallies;
mod tickets;
mod totals;
mod transfer;
mod usage;

pub use address::Address;
pub use cache::Cached;
pub use erasure::Erasure;
use faults::{cause, failed};
pub use feedback::Feedback;
pub use idempotency::Claim;
use jiff::Timestamp;
pub use journal::{Append, Durability, RunSummary};
pub use locks::SharedLock;
pub use lookups::Lookup;
pub use marks::{Marks, ReleaseStamp};
use pool::Pool;
pub use releases::{Pin, ReleaseEvent};
pub use retention::Mentions;
pub use search::RunFilter;
use skillway_skill::{Code, Problem, Result};
pub use tallies::{CallTally, DirectCall, DurationBand, Release, RequestSample};
pub use tickets::Ticket;
pub use totals::Total;

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Store {
    /// For writes and point lookups. SQLite has one writer, and queueing for it here is far quicker than its own
    /// sleep-and-retry.
    main: Pool,
    /// For reads that may take long, so that they hold up no call.
    browse: Pool,
    /// `None` for SQLite, whose processes share a folder and lock files in it.
    locks: Option<locks::Locks>,
    identity: std::sync::Arc<str>,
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
