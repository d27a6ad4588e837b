//! The operator's word on one skill: the config's `[overrides.NAME]`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use skillway_skill::contract::Retry;
use skillway_skill::{Condition, Duration, Result, Scope};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Overrides {
    /// The time for one attempt. Default: the skill's.
    pub timeout: Option<Duration>,
    /// Further attempts after the first: a number, or `{ attempts = 2, backoff = "200ms" }`. Default: the skill's.
    #[serde(deserialize_with = "count_or_table")]
    #[schemars(with = "Option<WrittenRetry>")]
    pub retry: Option<Retry>,
    /// How long a read's result is reused. Default: the skill's.
    pub cache: Option<Duration>,
    /// The most calls at once; also written `concurrency`. Default: the skill's.
    #[serde(alias = "concurrency")]
    pub max_concurrency: Option<u32>,
    /// Whether agents are offered it as a tool of its own. Default: the skill's.
    pub resident: Option<bool>,
    /// More situations that do not call for it.
    pub not_for: Vec<String>,
    /// When a person must confirm a call: `"never"`, `"always"`, a condition such as `"input.amount > 100"`, or a table
    /// of those by caller. Default: every write.
    pub confirm: Option<Confirm>,
    /// `false` turns the skill off. Default: true.
    pub enabled: Option<bool>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "a number of further attempts, or { attempts, backoff }")]
enum WrittenRetry {
    Count(u32),
    Table(Retry),
}

fn count_or_table<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Retry>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|written| match written {
        WrittenRetry::Count(attempts) => Retry { attempts, backoff: None },
        WrittenRetry::Table(retry) => retry,
    }))
}

/// When a person must confirm a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "\"never\", \"always\", a condition, or a table of those by caller")]
pub enum Confirm {
    /// `never`, `always`, or a condition over `input` and `context`.
    When(Condition),
    /// Callers that are not listed get the default.
    ByCaller(BTreeMap<String, Condition>),
}

impl Confirm {
    /// `None` leaves it to the skill's effect.
    pub(crate) fn is_needed(&self, caller: &str, scope: &Scope) -> Option<bool> {
        let rule = match self {
            Self::When(rule) => rule,
            Self::ByCaller(rules) => rules.get(caller)?,
        };
        Some(match rule.0.as_str() {
            "never" => false,
            "always" => true,
            // A mistyped or inapplicable condition must ask, not wave the call through.
            _ => !(reads_only_known_values(rule, scope) && matches!(rule.holds(scope), Ok(false))),
        })
    }

    /// Fails on a condition that does not parse.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::When(rule) => rule.references().map(drop),
            Self::ByCaller(rules) => rules.values().try_for_each(|rule| rule.references().map(drop)),
        }
    }
}

fn reads_only_known_values(rule: &Condition, scope: &Scope) -> bool {
    let is_known = |name: String| matches!(Condition(name).value(scope), Ok(Some(_)));
    rule.references().is_ok_and(|names| names.into_iter().all(is_known))
}
