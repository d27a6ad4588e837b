//! Releases: which one a call gets, and when a canary has shown itself worse.

use jiff::Timestamp;
use schemars::JsonSchema;
use semver::Version;
use serde::{Deserialize, Serialize};
use skillway_skill::{Code, Problem, Result};

/// An immutable snapshot of a skill, and where it stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Release {
    pub name: String,
    pub version: String,
    /// From 1. A change of only the description or triggers is a new revision of the same version.
    pub revision: u32,
    pub digest: String,
    pub description: String,
    pub state: ReleaseState,
    /// The share of tasks that it gets while it is a canary.
    pub canary_percent: Option<u8>,
    pub deprecated: bool,
    /// Anyone may download it from the server.
    pub public: bool,
    pub author: String,
    pub reviewer: Option<String>,
    #[schemars(with = "String")]
    pub published_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReleaseState {
    /// It waits for review.
    Pending,
    Rejected,
    Canary,
    /// The highest live version is what the bare name means.
    Live,
    /// Only its exact version still reaches it.
    RolledBack,
}

/// What a run knows of a skill that is a release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Released {
    pub digest: String,
    pub reviewed: bool,
    /// The digest of the canary on trial, if this is that canary or the release that it would replace.
    pub trial: Option<String>,
}

/// Reads `1.2` as `1.2.0`, as authors mean it.
pub fn version(text: &str) -> Result<Version> {
    let text = text.trim().trim_start_matches('v');
    (["", ".0", ".0.0"].iter().find_map(|padding| Version::parse(&format!("{text}{padding}")).ok()))
        .ok_or_else(|| Problem::new(Code::InvalidSkill, format!("`{text}` is not a version such as 1.2.0")))
}

impl Release {
    pub fn rank(&self) -> (Option<Version>, u32) {
        (version(&self.version).ok(), self.revision)
    }

    /// Whether it is among the versions that `1`, `1.2` or `1.2.0` means. A pre-release needs its whole name.
    pub fn matches(&self, wanted: &str) -> bool {
        self.is_exactly(wanted)
            || (!self.is_prerelease() && self.version.starts_with(&format!("{}.", wanted.trim_start_matches('v'))))
    }

    fn is_exactly(&self, wanted: &str) -> bool {
        self.version == wanted.trim_start_matches('v')
    }

    pub fn is_prerelease(&self) -> bool {
        self.rank().0.is_some_and(|version| !version.pre.is_empty())
    }

    pub fn label(&self) -> String {
        let revision = if self.revision > 1 { format!(" (revision {})", self.revision) } else { String::new() };
        format!("{}@{}{revision}", self.name, self.version)
    }
}

/// The release that a caller gets when no canary is on trial.
pub fn stable<'a>(releases: &'a [Release], wanted: Option<&str>) -> Option<&'a Release> {
    let best = |fits: &dyn Fn(&Release) -> bool| {
        releases.iter().filter(|release| fits(release)).max_by_key(|release| release.rank())
    };
    let is_wanted = |release: &Release| wanted.map_or(!release.is_prerelease(), |wanted| release.matches(wanted));
    best(&|release| release.state == ReleaseState::Live && is_wanted(release)).or_else(|| {
        let was_out = |release: &Release| matches!(release.state, ReleaseState::Canary | ReleaseState::RolledBack);
        best(&|release| was_out(release) && wanted.is_some_and(|wanted| release.is_exactly(wanted)))
    })
}

pub fn canary(releases: &[Release]) -> Option<&Release> {
    releases.iter().find(|release| release.state == ReleaseState::Canary)
}

/// The release for one call. Calls with the same `seed`, which is the task where there is one, get the same.
pub fn pick<'a>(releases: &'a [Release], wanted: Option<&str>, seed: &str) -> Option<&'a Release> {
    let is_drawn = |canary: &&Release| {
        let draw = blake3::Hasher::new().update(canary.digest.as_bytes()).update(seed.as_bytes()).finalize();
        let percentile = u16::from_le_bytes([draw.as_bytes()[0], draw.as_bytes()[1]]) % 100;
        wanted.is_none_or(|wanted| canary.matches(wanted)) && percentile < canary.canary_percent.unwrap_or(0).into()
    };
    canary(releases).filter(is_drawn).or_else(|| stable(releases, wanted))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub calls: i64,
    pub failures: i64,
}

/// How the canary and the release that it would replace have done since the trial began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub canary: Tally,
    pub stable: Tally,
}

/// The stable release has worked until now, which counts as this many successes.
const STABLE_CREDIT: f64 = 5.0;
/// The test is repeated after every call, so it asks for more than the usual two.
const STANDARD_ERRORS: f64 = 3.0;
const SMALLEST_GAP: f64 = 0.05;
const FEWEST_FAILURES: i64 = 3;

impl Trial {
    /// A test of two proportions.
    pub fn canary_is_clearly_worse(&self) -> bool {
        let (calls, failures) = (self.canary.calls as f64, self.canary.failures as f64);
        let (other_calls, other_failures) = (self.stable.calls as f64 + STABLE_CREDIT, self.stable.failures as f64);
        let gap = failures / calls - other_failures / other_calls;
        let pooled = (failures + other_failures) / (calls + other_calls);
        let error = (pooled * (1.0 - pooled) * (1.0 / calls + 1.0 / other_calls)).sqrt();
        self.canary.failures >= FEWEST_FAILURES && gap >= SMALLEST_GAP && gap >= STANDARD_ERRORS * error
    }
}
