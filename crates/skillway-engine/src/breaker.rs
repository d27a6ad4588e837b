//! Pauses a skill that keeps failing.

use jiff::{SignedDuration, Timestamp};

const FAULTS_TO_OPEN: i64 = 3;
const PAUSE: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Breaker {
    /// Calls in a row that ended in a fault.
    pub faults: i64,
    /// The last of them, or the last trial call.
    pub since: Timestamp,
}

impl Breaker {
    pub fn is_tripped(&self) -> bool {
        self.faults >= FAULTS_TO_OPEN
    }

    /// How long until a trial call may go through. `None` when one may now.
    pub fn wait(&self, now: Timestamp) -> Option<std::time::Duration> {
        let left = PAUSE - now.duration_since(self.since);
        (self.is_tripped() && left.is_positive()).then(|| left.unsigned_abs())
    }
}
