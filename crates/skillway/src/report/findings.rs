//! What a report holds. Skills go by name, so that the releases of one skill are counted together.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

/// How the skills did in a period. Rates go from 0 to 1, and are `None` when there is nothing to divide by.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The period's start.
    pub since: Timestamp,
    /// The period's end.
    pub until: Timestamp,
    /// Of all skills together.
    pub totals: Totals,
    /// Every day of the period, in UTC.
    pub days: Vec<Day>,
    /// One for each skill and version: the busiest skill first, and its newest version first.
    pub skills: Vec<SkillUsage>,
    /// Requests that suggest a skill to write.
    pub unserved: Unserved,
    /// Skills that had no call.
    pub unused: Vec<Unused>,
    /// Plain skills with no call, which an agent loaded or the prompt hook named.
    pub used_by_agents: Vec<String>,
    /// Pairs of skills that the router confuses.
    pub overlapping: Vec<Overlap>,
    /// Skills whose results people often had to correct.
    pub often_corrected: Vec<Corrected>,
    /// Versions that do worse than the one before.
    pub worse: Vec<Regression>,
    /// Skills that are worth making `resident`.
    pub resident: Vec<Share>,
    /// Sequences of calls that are worth making one skill.
    pub chains: Vec<Chain>,
    /// Only in a report on one skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
}

/// The sums of every [`SkillUsage`].
#[derive(Clone, Debug, Default, Serialize)]
pub struct Totals {
    /// However they ended.
    pub calls: u64,
    /// Of the calls that succeeded or failed.
    pub success_rate: Option<f64>,
    /// In the units of the contracts' `cost`.
    pub cost: f64,
    /// Of language models, input and output together.
    pub tokens: u64,
}

/// One day's calls.
#[derive(Clone, Debug, Serialize)]
pub struct Day {
    /// In UTC.
    pub date: Date,
    /// However they ended.
    pub calls: u64,
    /// Those that ended in an error.
    pub failed: u64,
}

/// The calls of one version of one skill.
#[derive(Clone, Debug, Default, Serialize)]
pub struct SkillUsage {
    /// The skill's name.
    pub skill: String,
    /// `None` when its contract gives none.
    pub version: Option<String>,
    /// However they began and ended.
    pub calls: u64,
    /// Those that a caller asked for, rather than a flow, a `needs` or a fallback.
    pub direct_calls: u64,
    /// For each of [`Report::days`].
    pub daily: Vec<u64>,
    /// The change in calls from the first half of the period to the second; 0.5 is half as many again.
    pub trend: Option<f64>,
    /// A call that waits, or that a person stopped, has neither succeeded nor failed.
    pub succeeded: u64,
    /// Calls that ended in an error.
    pub failed: u64,
    /// Of the calls that succeeded or failed.
    pub success_rate: Option<f64>,
    /// `None` when no call ran.
    pub latency: Option<Latency>,
    /// Failed calls by error code.
    pub errors: BTreeMap<String, u64>,
    /// Calls whose input was wrong, or had to be asked for.
    pub parameter_failures: u64,
    /// Calls in which the skill failed at least once.
    pub troubled: u64,
    /// Those of them that a retry, a fallback or a stale result saved.
    pub recovered: u64,
    /// `recovered` out of `troubled`.
    pub recovery_rate: Option<f64>,
    /// Calls whose result someone had to correct.
    pub corrected: u64,
    /// Of its direct calls.
    pub correction_rate: Option<f64>,
    /// In the units of `cost`.
    pub cost: f64,
    /// Of language models, input and output together.
    pub tokens: u64,
}

/// Of the calls that ran, with their retries.
#[derive(Clone, Debug, Serialize)]
pub struct Latency {
    /// How many were timed.
    pub calls: u64,
    /// The median.
    pub p50_ms: f64,
    /// The 95th percentile.
    pub p95_ms: f64,
    /// The contract's `expected_duration`.
    pub expected_ms: Option<f64>,
    /// Calls that took longer than expected.
    pub slow: u64,
}

/// The requests that no skill served.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Unserved {
    /// How many the period had.
    pub requests: u64,
    /// How many of them were clustered. When that is not all, the counts are scaled up from this sample.
    pub sampled: u64,
    /// Whether they were compared by meaning, rather than by keywords.
    pub encoder: bool,
    /// Largest first.
    pub clusters: Vec<Cluster>,
}

/// Unserved requests that ask for much the same thing.
#[derive(Clone, Debug, Serialize)]
pub struct Cluster {
    /// Its size.
    pub requests: u64,
    /// Those of them that a skill took on a weak match, although they fit no skill as a group.
    pub doubtful: u64,
    /// The most typical first.
    pub samples: Vec<String>,
    /// The existing skill that comes closest.
    pub nearest_skill: Option<String>,
}

/// A skill that had no call in the period.
#[derive(Clone, Debug, Serialize)]
pub struct Unused {
    /// Its name.
    pub skill: String,
    /// It is only instructions, which an agent may also reach without Skillway.
    pub plain: bool,
}

/// Two skills that compete for the same requests.
#[derive(Clone, Debug, Serialize)]
pub struct Overlap {
    /// Their names, sorted.
    pub skills: [String; 2],
    /// Requests that the router could not settle between the two.
    pub ties: u64,
    /// The router cannot tell them apart even by one's own description.
    pub alike: bool,
}

/// A skill whose results are often corrected, over all its versions.
#[derive(Clone, Debug, Serialize)]
pub struct Corrected {
    /// Its name.
    pub skill: String,
    /// Its direct calls.
    pub calls: u64,
    /// Those that someone had to correct.
    pub corrected: u64,
    /// `corrected` out of `calls`.
    pub correction_rate: f64,
}

/// A version that does worse than the one before, by more than chance.
#[derive(Clone, Debug, Serialize)]
pub struct Regression {
    /// The skill's name.
    pub skill: String,
    /// Its newest version.
    pub version: String,
    /// The version that it is compared with.
    pub previous: String,
    /// Each measure that got worse.
    pub changes: Vec<Change>,
}

/// One measure of a [`Regression`].
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// What got worse.
    pub measure: Measure,
    /// For the previous version.
    pub before: f64,
    /// For the newest version.
    pub after: f64,
}

/// What two versions are compared on. Higher is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// Of the calls that succeeded or failed.
    FailureRate,
    /// Calls whose input was wrong or had to be asked for, out of all.
    ParameterFailureRate,
    /// Corrected calls, out of the direct ones.
    CorrectionRate,
    /// The median time of a call.
    P50Ms,
}

/// A skill's part of some calls.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Share {
    /// Its name.
    pub skill: String,
    /// How many of the calls are its own.
    pub calls: u64,
    /// The same, from 0 to 1.
    pub share: f64,
}

/// Skills that keep being called one after another.
#[derive(Clone, Debug, Serialize)]
pub struct Chain {
    /// Their names, in the order of the calls.
    pub skills: Vec<String>,
    /// How often the sequence was seen.
    pub times: u64,
    /// A draft of one skill that does it all.
    pub composite: Composite,
}

/// A draft of a composite skill.
#[derive(Clone, Debug, Serialize)]
pub struct Composite {
    /// A name for it.
    pub name: String,
    /// The text of each file, for a folder called `name`.
    pub files: BTreeMap<String, String>,
}

/// How one skill is used.
#[derive(Clone, Debug, Serialize)]
pub struct Profile {
    /// Its name.
    pub skill: String,
    /// Requests that were routed to it.
    pub typical_requests: Vec<String>,
    /// The skills that would be offered for its description if it were gone.
    pub similar: Vec<String>,
    /// What is called after it has succeeded.
    pub next: Vec<Share>,
}
