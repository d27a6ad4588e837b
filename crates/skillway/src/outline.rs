//! A plan as `plan` shows it.

use serde::Serialize;
use serde_json::Value;
use skillway_engine::{Bundle, Pinned, PlanStep};
use skillway_skill::{Object, Result};

/// Composites that share parts multiply as they nest, and nobody reads more than this.
const MOST_FLOW_STEPS: usize = 5_000;

/// What `ask` would do.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Plan {
    /// One for each skill that would run.
    pub steps: Vec<PlannedStep>,
    /// Parts of the request that no skill clearly fits.
    pub unmatched: Vec<String>,
    /// When several skills might fit: the question that `ask` would put.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// The nearest skills, when there are no steps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Value>,
}

/// One skill's call in a [`Plan`].
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct PlannedStep {
    /// What other steps' `after` calls it.
    pub id: String,
    /// The skill's name.
    pub skill: String,
    /// Only what the request gave.
    pub input: Object,
    /// Required fields that nothing fills.
    pub missing: Vec<String>,
    /// The words that each value came from.
    pub sources: Value,
    /// The ids of steps that must succeed first.
    pub after: Vec<String>,
    /// What `ask` would put to the user before this step could run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// A composite skill's own steps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flow: Vec<FlowStep>,
}

/// A step of a composite skill.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct FlowStep {
    /// As the contract gives it.
    pub id: String,
    /// `None` for an inline `run`.
    pub skill: Option<String>,
    /// The ids of the steps that it waits for.
    pub after: Vec<String>,
    /// The condition on which it runs.
    pub when: Option<String>,
    /// The list for each of whose items it runs.
    pub for_each: Option<String>,
    /// Its own steps, when its skill is composite too.
    pub flow: Vec<FlowStep>,
}

impl PlannedStep {
    pub(crate) fn new(step: PlanStep, bundle: &Bundle) -> Result<Self> {
        let skill = bundle.get(&step.skill)?;
        let (missing, question) = step.open.map(|open| (open.missing, Some(open.text))).unwrap_or_default();
        let PlanStep { id, input, sources, after, .. } = step;
        let flow = flow(skill, bundle, &mut { MOST_FLOW_STEPS });
        Ok(Self { id, skill: skill.name().to_owned(), input, missing, sources, after, question, flow })
    }
}

fn flow(skill: &Pinned, bundle: &Bundle, room: &mut usize) -> Vec<FlowStep> {
    let steps = &skill.contract().steps;
    let shown = steps.len().min(*room);
    *room -= shown;
    let outline = |step: &skillway_skill::contract::Step| FlowStep {
        id: step.id.clone(),
        skill: step.skill.clone(),
        after: step.depends_on().into_iter().collect(),
        when: step.when.as_ref().map(|when| when.0.clone()),
        for_each: step.for_each.as_ref().map(|list| list.0.clone()),
        flow: step
            .skill
            .as_ref()
            .and_then(|name| Some(flow(bundle.used_by(skill, name).ok()?, bundle, room)))
            .unwrap_or_default(),
    };
    steps[..shown].iter().map(outline).collect()
}
