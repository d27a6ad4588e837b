//! The contract: everything that a skill can promise beyond its name and description.
//!
//! These types are the normal form. They survive a round trip through JSON, because the journal stores them.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, Duration, Schema, Template, TemplateTree};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Contract {
    pub version: Option<String>,
    /// Why it should no longer be used; empty when the author gave no reason.
    pub deprecated: Option<String>,

    /// Situations that call for the skill.
    pub triggers: Vec<String>,
    /// Situations that do not.
    pub not_for: Vec<String>,
    pub examples: Vec<Example>,
    pub rules: Vec<Rule>,
    /// Orders rules, highest first.
    pub priority: Option<i64>,
    /// Breaks near-ties: the more specialised skill wins.
    pub specificity: Option<f64>,
    /// How it differs from each named skill.
    #[serde(rename = "override")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub differs_from: IndexMap<String, String>,
    /// Never in one plan with these.
    pub excludes: Vec<String>,
    /// When both are in a plan, these succeed first.
    pub after: Vec<String>,
    /// These always run first, and their outputs feed inputs of the same name.
    pub needs: Vec<String>,
    /// Offered to agents as a tool of its own.
    pub resident: bool,
    /// A server offers its releases to anyone.
    pub public: bool,

    pub input_schema: Option<Schema>,
    pub output_schema: Option<Schema>,
    pub checks: Checks,

    pub run: Option<Run>,
    pub steps: Vec<Step>,
    /// A composite skill's output.
    pub result: Option<TemplateTree>,

    pub effect: Option<Effect>,
    pub idempotent: bool,
    pub permissions: Permissions,
    /// Programs that must be installed.
    pub dependencies: Vec<String>,
    /// The name of a model in the config.
    pub model: Option<String>,
    pub pool: Option<Pool>,
    pub max_concurrency: Option<u32>,
    /// What one call takes from a quota.
    pub cost: Option<f64>,
    pub timeout: Option<Duration>,
    pub expected_duration: Option<Duration>,
    pub retry: Option<Retry>,
    pub fallback_skill: Option<String>,
    pub fallback_message: Option<String>,
    #[schemars(with = "BTreeMap<String, FailureMode>")]
    pub failure_modes: IndexMap<String, FailureMode>,
    pub cache: Option<Duration>,
    pub stale_if_error: Option<Duration>,
    /// The output fields that enter an agent's context.
    pub expose: Vec<String>,
    pub reply: Option<Template>,
}

/// A sample request, written as `tell [ops](channel) that [the deploy is done](content)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// The request without its marks.
    pub text: String,
    pub spans: Vec<MarkedSpan>,
}

/// The bytes of an example's text that give a field its value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MarkedSpan {
    pub field: String,
    pub range: std::ops::Range<usize>,
}

/// Picks the skill without ranking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// Its named groups fill the fields of the same name.
    Regex(String),
    /// Any one of these words or phrases.
    Keywords(Vec<String>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    pub input: Vec<Check>,
    pub output: Vec<Check>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub assert: Condition,
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Run {
    /// An argument list, never a shell line.
    Command(Vec<Template>),
    Http(HttpRun),
    Mcp(McpRun),
    Prompt(Template),
    /// A function that a program registered, with the revision of its code. No file may say this.
    #[schemars(skip)]
    Function(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpRun {
    /// `GET`, or `POST` when there is `json`, unless given.
    pub method: Option<String>,
    pub url: Template,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Template>")]
    pub query: IndexMap<String, Template>,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Template>")]
    pub headers: IndexMap<String, Template>,
    pub json: Option<TemplateTree>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpRun {
    /// The name of a server in the config.
    pub server: String,
    pub tool: String,
    /// The tool's arguments; the skill's whole input unless given.
    pub input: Option<TemplateTree>,
}

/// One step of a composite skill. It has `skill` or `run`, never both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub id: String,
    pub skill: Option<String>,
    pub run: Option<Run>,
    pub input: Option<TemplateTree>,
    pub when: Option<Condition>,
    /// Gives a list; the step runs once for each `item` of it.
    pub for_each: Option<Condition>,
    /// The longest list that `for_each` accepts.
    pub max_items: Option<usize>,
    #[serde(default)]
    pub after: Vec<String>,
    #[serde(default)]
    pub on_error: OnError,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnError {
    #[default]
    Fail,
    Continue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pool {
    Cpu,
    Io,
}

/// Access beyond the default. In a contract it is only a request, until a person grants it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    pub network: Vec<String>,
    pub secrets: Vec<String>,
    pub read: Vec<String>,
    pub write: Vec<String>,
}

impl Permissions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    /// Further attempts after the first.
    pub attempts: u32,
    /// The wait before the second attempt; it doubles each time.
    pub backoff: Option<Duration>,
}

/// What one of the skill's error codes means.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FailureMode {
    pub user_message: Option<String>,
    pub retryable: Option<bool>,
}
