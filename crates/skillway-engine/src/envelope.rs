//! The answer to a request, the same on every interface.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_skill::{Object, Problem};

use crate::Proposal;

/// How a run stands, which says what else its [`Envelope`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// `data` has been verified against the contract.
    Success,
    /// The skill is plain, so its `instructions` are for the caller's own model to follow.
    Instructions,
    /// `error` says why.
    Error,
    /// No skill fits; `candidates` are the nearest.
    NoMatch,
    /// The run waits for the answer to `question`.
    NeedsInput,
    /// The run waits for a person to confirm its `approvals`.
    NeedsApproval,
    /// It has neither ended nor come to a wait.
    #[default]
    Running,
    /// Only for a step of a plan: one that it depends on did not succeed.
    Skipped,
}

impl Status {
    /// As in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Instructions => "instructions",
            Self::Error => "error",
            Self::NoMatch => "no_match",
            Self::NeedsInput => "needs_input",
            Self::NeedsApproval => "needs_approval",
            Self::Running => "running",
            Self::Skipped => "skipped",
        }
    }
}

/// The answer to a request, the same on every interface.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Envelope {
    /// It says which of the other fields are there.
    pub status: Status,
    /// The name of the skill that was picked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    /// That skill's version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The verified output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// The result in words, for a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    /// The result is an earlier call's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cached: bool,
    /// The skill failed, and a fallback or a stale result stands in.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub degraded: bool,
    /// The fallback skill, when one answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<String>,
    /// A plain skill's Markdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// The files that go with those instructions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<String>>,
    /// Why the run failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<ProblemSchema>")]
    pub error: Option<Problem>,
    /// The skills to choose from, or the nearest when none fits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidates: Option<Vec<Value>>,
    /// The names of the fields that still need a value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Vec<String>>,
    /// What to ask the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// Of the input that is missing or wrong, or of the result that a paused step needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    /// What a waiting step has been given so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Object>,
    /// Every call that `approve` would let run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<Proposal>,
    /// The step of a flow that failed or waits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// An envelope for each step, when a plan has several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Envelope>,
    /// Parts of the request that no skill fits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unmatched: Option<Vec<String>>,
    /// The run's id. Empty when the request was refused before there was a run.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub trace_id: String,
}

/// What went wrong, for a program (`code`), a developer (`message`) and an end user (`user_message`).
#[derive(JsonSchema)]
#[schemars(rename = "Problem", deny_unknown_fields)]
#[expect(dead_code, reason = "it only describes `Problem`, whose crate knows nothing of schemas")]
struct ProblemSchema {
    code: String,
    message: String,
    user_message: String,
    retryable: bool,
    #[schemars(skip_serializing_if = "Option::is_none")]
    retry_after_ms: Option<u64>,
}

impl Envelope {
    /// What the `skillway` command exits with for this result.
    pub fn exit_status(&self) -> u8 {
        match self.status {
            Status::Success | Status::Instructions | Status::Running => 0,
            Status::Error | Status::Skipped => self.error.as_ref().map_or(1, |error| error.kind().exit_status()),
            Status::NoMatch => 3,
            Status::NeedsInput => 4,
            Status::NeedsApproval => 5,
        }
    }
}

/// An error that came before there was a run to record it.
impl From<Problem> for Envelope {
    fn from(problem: Problem) -> Self {
        Self { status: Status::Error, error: Some(problem), ..Self::default() }
    }
}
