//! What a report holds. Skills go by name, so that the releases of one skill are counted together.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub since: Timestamp,
    pub until: Timestamp,
    pub totals: Totals,
    /// Every day of the period, in UTC.
    pub days: Vec<Day>,
    /// One for each skill and version: the busiest skill first, and its newest version first.
    pub skills: Vec<SkillUsage>,
    pub unserved: Unserved,
    pub unused: Vec<Unused>,
    pub overlapping: Vec<Overlap>,
    pub often_corrected: Vec<Corrected>,
    pub worse: Vec<Regression>,
    /// Skills that are worth making `resident`.
    pub resident: Vec<Share>,
    pub chains: Vec<Chain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Totals {
    pub calls: u64,
    pub success_rate: Option<f64>,
    pub cost: f64,
    pub tokens: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Day {
    pub date: Date,
    pub calls: u64,
    pub failed: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct SkillUsage {
    pub skill: String,
    pub version: Option<String>,
    pub calls: u64,
    /// Those that a caller asked for, rather than a flow, a `needs` or a fallback.
    pub direct_calls: u64,
    /// For each of [`Report::days`].
    pub daily: Vec<u64>,
    /// The change in calls from the first half of the period to the second; 0.5 is half as many again.
    pub trend: Option<f64>,
    /// A call that waits, or that a person stopped, has neither succeeded nor failed.
    pub succeeded: u64,
    pub failed: u64,
    pub success_rate: Option<f64>,
    pub latency: Option<Latency>,
    /// Failed calls by error code.
    pub errors: BTreeMap<String, u64>,
    /// Calls whose input was wrong, or had to be asked for.
    pub parameter_failures: u64,
    /// Calls in which the skill failed at least once.
    pub troubled: u64,
    /// Those of them that a retry, a fallback or a stale result saved.
    pub recovered: u64,
    pub recovery_rate: Option<f64>,
    pub corrected: u64,
    /// Of its direct calls.
    pub correction_rate: Option<f64>,
    /// In the units of `cost`.
    pub cost: f64,
    pub tokens: u64,
}

/// Of the calls that ran, with their retries.
#[derive(Clone, Debug, Serialize)]
pub struct Latency {
    pub calls: u64,
    pub p50_ms: f64,
    pub p95_ms: f64,
    pub expected_ms: Option<f64>,
    /// Calls that took longer than expected.
    pub slow: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Unserved {
    pub requests: u64,
    /// How many of them were clustered. When that is not all, the counts are scaled up from this sample.
    pub sampled: u64,
    /// Whether they were compared by meaning, rather than by keywords.
    pub encoder: bool,
    /// Largest first.
    pub clusters: Vec<Cluster>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Cluster {
    pub requests: u64,
    /// Those of them that a skill took on a weak match, although they fit no skill as a group.
    pub doubtful: u64,
    /// The most typical first.
    pub samples: Vec<String>,
    pub nearest_skill: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unused {
    pub skill: String,
    /// It is only instructions, which an agent can read without leaving a run.
    pub plain: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Overlap {
    pub skills: [String; 2],
    /// Requests that the router could not settle between the two.
    pub ties: u64,
    /// The router cannot tell them apart even by one's own description.
    pub alike: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Corrected {
    pub skill: String,
    pub calls: u64,
    pub corrected: u64,
    pub correction_rate: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Regression {
    pub skill: String,
    pub version: String,
    pub previous: String,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub measure: Measure,
    pub before: f64,
    pub after: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    FailureRate,
    ParameterFailureRate,
    CorrectionRate,
    P50Ms,
}

/// A skill's part of some calls.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Share {
    pub skill: String,
    pub calls: u64,
    pub share: f64,
}

/// Skills that keep being called one after another.
#[derive(Clone, Debug, Serialize)]
pub struct Chain {
    pub skills: Vec<String>,
    pub times: u64,
    pub composite: Composite,
}

#[derive(Clone, Debug, Serialize)]
pub struct Composite {
    pub name: String,
    /// The text of each file, for a folder called `name`.
    pub files: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Profile {
    pub skill: String,
    pub typical_requests: Vec<String>,
    pub similar: Vec<String>,
    /// What is called after it has succeeded.
    pub next: Vec<Share>,
}
