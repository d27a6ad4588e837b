//! How one call ended.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_skill::{Code, Problem};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Success(Success),
    Instructions(Instructions),
    Failure(Failure),
}

impl From<Result<Success, Failure>> for Outcome {
    fn from(result: Result<Success, Failure>) -> Self {
        result.map_or_else(Self::Failure, Self::Success)
    }
}

/// A result that has met its skill's contract.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Success {
    pub data: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cached: bool,
    /// It came from a fallback, a stale cache entry or a model, after the skill itself failed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub degraded: bool,
    /// The fallback skill, when one answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<String>,
    /// The failure that a degraded result stands in for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instead_of: Option<Box<Problem>>,
}

impl Success {
    pub fn in_place_of(self, problem: Problem) -> Self {
        Self { degraded: true, instead_of: Some(Box::new(problem)), ..self }
    }
}

/// A plain skill, ready for an agent to follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instructions {
    pub text: String,
    pub files: Vec<String>,
}

/// Where a failure came from, which decides what may be done about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The call was wrong or not allowed. Nothing ran, and no other skill should run in its place.
    Refused,
    /// The skill or its service could not be started or reached. Nothing happened.
    NotReached,
    /// The skill itself said that it failed, so nothing is taken to have happened.
    Reported,
    /// It crashed, was stopped or lost its connection. A write may have happened.
    Broke,
    /// It ran to its end, and its result broke the contract.
    BadOutput,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    #[serde(flatten)]
    pub problem: Box<Problem>,
    pub cause: Cause,
    /// What a failed script printed, and the access that it had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<Value>>,
}

impl Failure {
    pub fn new(cause: Cause, problem: Problem) -> Self {
        Self { problem: Box::new(problem), cause, data: None }
    }

    pub fn refused(code: Code, message: impl Into<String>) -> Self {
        Self::new(Cause::Refused, Problem::new(code, message))
    }

    /// Whether it is a sign of an outage, as opposed to one bad call.
    pub fn is_fault(&self) -> bool {
        match self.cause {
            Cause::Refused => false,
            Cause::NotReached | Cause::Reported => self.problem.retryable,
            Cause::Broke => !self.problem.is(Code::Cancelled),
            Cause::BadOutput => true,
        }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::new(Cause::Refused, problem)
    }
}
