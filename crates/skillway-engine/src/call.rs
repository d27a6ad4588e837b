//! One attempt at one skill, as the state machine asks for it, and when another attempt follows.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;
use skillway_skill::contract::Run;
use skillway_skill::{Code, Object};

use crate::{Failure, Pinned};

const RETRIES: u32 = 2;
const FIRST_BACKOFF_MS: i64 = 200;
const LONGEST_BACKOFF_MS: i64 = 30_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// Its place in the run, such as `report/commits[2]`.
    pub step: String,
    pub skill: Arc<Pinned>,
    pub input: Object,
    /// The words of the request that go to a plain skill's `$ARGUMENTS`.
    pub arguments: String,
    /// Set when a plain skill's script is to run.
    pub script: Option<Script>,
    /// For an inline step: its composite's `input`, the `steps` that it reads, and its `item`.
    pub variables: Object,
    /// For an inline step: what its composite's path fields name.
    pub paths: Vec<PathBuf>,
    /// From 1.
    pub attempt: u32,
    pub not_before: Option<Timestamp>,
    /// When the time of the request, or of a flow around this call, runs out.
    pub deadline: Timestamp,
    /// The caller asked for it, as opposed to a flow or a fallback.
    pub direct: bool,
    /// The caller's `--yes` covers it.
    pub consented: bool,
    pub approval: Option<Approval>,
    /// An earlier attempt was lost and may have taken effect, so only a person can allow another.
    pub in_doubt: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Script {
    /// Relative to the skill's folder.
    pub path: String,
    pub args: Vec<String>,
    pub stdin: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub by: String,
    /// Of the [`crate::Proposal`] that was shown.
    pub fingerprint: String,
}

impl Call {
    /// Equal for calls that the loop guard counts as identical.
    pub fn signature(&self) -> String {
        crate::fingerprint(json!([self.input, self.script, self.arguments]))
    }

    /// Calls that share a breaker have the same key. A plain skill's scripts have none, since each does its own job.
    pub fn breaker_key(&self) -> Option<String> {
        let contract = self.skill.contract();
        let identity = json!([self.skill.skill.id, contract.version, contract.run.as_ref()?]);
        Some(crate::fingerprint(identity))
    }

    /// When to try again after `failure`, if at all.
    pub fn retry_at(&self, failure: &Failure, now: Timestamp) -> Option<Timestamp> {
        let (skill, problem) = (&self.skill, &failure.problem);
        let stated = skill.stated_retry();
        let repeatable = skill.contract().run.is_some() && (!skill.writes() || skill.contract().idempotent);
        let is_local = matches!(skill.contract().run, Some(Run::Command(_) | Run::Function(_)));
        // A command or function that used up its time would most likely do so again; a slow server may not.
        let hopeless = problem.is(Code::CircuitOpen) || (problem.is(Code::Timeout) && stated.is_none() && is_local);
        let transient = failure.is_fault() && problem.retryable && !hopeless;
        if !repeatable || !transient || self.attempt > stated.map_or(RETRIES, |retry| retry.attempts) {
            return None;
        }
        let first = stated.and_then(|retry| retry.backoff).map_or(FIRST_BACKOFF_MS, |backoff| backoff.millis());
        let backoff = first.saturating_mul(1 << (self.attempt - 1).min(20)).min(LONGEST_BACKOFF_MS.max(first));
        // The deadline differs from run to run and is in the journal, so it spreads retries and still replays.
        let jitter = backoff / 4 * i64::from(self.deadline.subsec_microsecond() % 100) / 100;
        let asked = problem.retry_after_ms.map_or(0, |wait| i64::try_from(wait).unwrap_or(i64::MAX));
        let wait = SignedDuration::from_millis((backoff + jitter).max(asked));
        now.checked_add(wait).ok().filter(|at| *at < self.deadline)
    }
}
