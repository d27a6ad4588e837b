//! A language model's work, as the journal and the engine know it.

use serde::{Deserialize, Serialize};
use skillway_skill::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Job {
    /// Settles a close call between skills.
    Judge,
    /// Reads parameters out of a request.
    Extract,
    /// Carries out a `prompt` or a plain skill.
    Follow,
    /// Puts a skill's result into words.
    Reply,
    /// Answers from its own knowledge when no skill did.
    Answer,
}

impl Job {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Judge => "judge",
            Self::Extract => "extract",
            Self::Follow => "follow",
            Self::Reply => "reply",
            Self::Answer => "answer",
        }
    }
}

/// One reply that was asked of a model. Neither the prompt nor the reply is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelCall {
    pub job: Job,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// Its name in the config.
    pub entry: String,
    pub model: String,
    /// As the provider counted them; 0 when it did not say.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub duration_ms: f64,
    /// Why the reply was not used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Problem>,
}
