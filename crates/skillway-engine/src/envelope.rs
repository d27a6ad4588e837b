//! The answer to a request, the same on every interface.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_skill::{Object, Problem};

use crate::Proposal;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Success,
    Instructions,
    Error,
    NoMatch,
    NeedsInput,
    NeedsApproval,
    #[default]
    Running,
    /// Only for a step of a plan: one that it depends on did not succeed.
    Skipped,
}

impl Status {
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Envelope {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cached: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub degraded: bool,
    /// The fallback skill, when one answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<ProblemSchema>")]
    pub error: Option<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidates: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Vec<String>>,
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
