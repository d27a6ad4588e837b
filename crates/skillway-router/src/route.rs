//! The router's answer.

use serde::{Deserialize, Serialize};

/// Whether the first candidate fits the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// It does, surely enough to go on without asking.
    Match,
    /// One of the candidates may, but someone should choose.
    Suggest,
    /// No skill does.
    None,
}

/// How the first candidate came to be first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Chosen {
    Named,
    Rule,
    Ranked,
}

/// Whether the encoder had a part in the ranking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Semantic {
    Used,
    /// The model or the vectors are not there yet, and the caller did not wait.
    Pending,
    /// No model could be had.
    Unavailable,
    /// The config turns it off, or there was nothing for it to decide.
    Off,
}

/// A skill that was ranked for a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// Unlike its name, it never repeats.
    pub id: String,
    pub name: String,
    /// Orders the candidates of one request. Unlike the confidence, it does not compare across requests.
    pub score: f64,
    /// The evidence, in words.
    pub why: String,
    pub description: String,
}

/// The router's answer to one request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// What to do with the candidates.
    pub decision: Decision,
    /// From 0 to 1: how likely it is that the library has a skill for the request.
    pub confidence: f64,
    /// Best first, whatever the decision.
    pub candidates: Vec<Candidate>,
    pub chosen: Chosen,
    pub encoder: Semantic,
    /// Something else fits as well as the leader, so no confidence makes this a `match`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tied: bool,
    /// The request without the words that named the skill.
    #[serde(skip)]
    pub request: String,
}

impl Route {
    /// The leader, if the decision is `match`.
    pub fn matched(&self) -> Option<&Candidate> {
        self.candidates.first().filter(|_| self.decision == Decision::Match)
    }
}
