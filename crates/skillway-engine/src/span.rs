//! A run as a tree of timed spans. `trace`, the console and the OpenTelemetry export all draw from it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_skill::Problem;

use crate::{Access, ModelCall};

/// The run's own span first. Each span comes before its children, and children are in the order that they began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Timeline {
    pub spans: Vec<Span>,
}

/// One timed part of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Span {
    /// Unique in the run, and the same however far the journal has got.
    pub key: String,
    /// Its parent's place in the timeline.
    pub parent: Option<usize>,
    /// 0 for the run's own span.
    pub depth: usize,
    pub kind: SpanKind,
    /// What a timeline shows it as.
    pub name: String,
    #[schemars(with = "String")]
    pub start: Timestamp,
    /// The time of the journal's last event, while the span is `running` or `waiting`.
    #[schemars(with = "String")]
    pub end: Timestamp,
    /// Spent waiting for a turn, just before `start` for an attempt and in all for a step.
    pub queued_ms: f64,
    /// An attempt's number from 1, or how many a step made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    pub status: SpanStatus,
    /// For a success, the failure that it stands in for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub error: Option<Problem>,
    pub attributes: Attributes,
}

/// What a span is the time of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SpanKind {
    #[default]
    Run,
    /// Routing the request, or one part of it, and binding its parameters.
    Route,
    /// A skill's call with all its attempts, or a group of steps.
    Step,
    Attempt,
    /// For an approval, an answer, a choice or an agent's result.
    Wait,
    Model,
    /// A file that a model read, or a script that it ran.
    Tool,
}

/// How a span ended, or why it has not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SpanStatus {
    Ok,
    Error,
    #[default]
    Running,
    Waiting,
    /// Other steps must end first.
    Pending,
    Skipped,
    Cancelled,
    /// Its process died before it ended.
    Lost,
}

impl SpanStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Error => "error",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Pending => "pending",
            Self::Skipped => "skipped",
            Self::Cancelled => "cancelled",
            Self::Lost => "lost",
        }
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Waiting | Self::Pending)
    }
}

/// Each span has the few that apply to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Attributes {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    /// The words of the request, or a wait's question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The run's status, the router's decision, or how a wait ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Candidate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<Parameter>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub writes: bool,
    #[serde(skip_serializing_if = "Access::is_empty")]
    pub access: Access,
    /// Who granted that access.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub granted_by: Vec<String>,
    /// Who confirmed a call, or ended a wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cached: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub degraded: bool,
    /// The skill that this step stands in for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback_for: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub model: Option<ModelCall>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "ScoredSkill")]
pub struct Candidate {
    pub name: String,
    pub score: f64,
    pub why: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Parameter {
    pub name: String,
    pub value: Value,
    /// `request`, `answer`, `model`, `caller`, `step ID`, `flow`, `failed call`, `context` or `default`.
    pub source: String,
    /// The words that gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub words: Option<String>,
    /// How the binder knew that they were meant for this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub how: Option<String>,
}

impl Span {
    /// From `start` to `end`.
    pub fn duration_ms(&self) -> f64 {
        self.end.duration_since(self.start).as_secs_f64() * 1e3
    }
}

impl Timeline {
    /// The input and output tokens of all its model calls.
    pub fn tokens(&self) -> (u64, u64) {
        let calls = self.spans.iter().filter_map(|span| span.attributes.model.as_ref());
        calls.fold((0, 0), |(input, output), call| {
            (input.saturating_add(call.input_tokens), output.saturating_add(call.output_tokens))
        })
    }

    /// The key of the span that holds a step's attempts.
    pub fn step_key(step: &str) -> String {
        format!("step {step}")
    }
}
