//! The rule gate: applies `needs`, `after` and `excludes` to the skills that a request asks for.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_skill::{Code, Object, Problem, Result};

use crate::{Bundle, Pinned, Question, Script};

/// How far the caller's `--yes` reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Consent {
    #[default]
    None,
    /// The skill and its steps, but no other skill that stands in for it or comes before it.
    Skill,
    /// Whatever the call leads to.
    All,
}

impl Consent {
    pub(crate) fn for_other_skills(self) -> Self {
        if self == Self::All { Self::All } else { Self::None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanStep {
    /// Unique in its plan. [`order`] makes it from the skill's name.
    pub id: String,
    /// Its key in the [`Bundle`].
    pub skill: String,
    /// Only what the request gave.
    pub input: Object,
    /// Where each value came from.
    pub sources: Value,
    /// What must be asked before it can run.
    pub open: Option<Question>,
    /// The words of the request that it answers.
    pub arguments: String,
    pub script: Option<Script>,
    pub consent: Consent,
    /// The request put it after the steps before it, as in "and then".
    pub follows: bool,
    /// It is in the plan only because another step needs it.
    pub implied: bool,
    /// The ids of steps that must succeed first.
    pub after: Vec<String>,
    /// Those among them whose outputs feed its inputs.
    pub fed_by: Vec<String>,
}

/// Adds what the steps need, refuses a forbidden pair, and sorts them so that each follows those that it waits for.
pub fn order(mut steps: Vec<PlanStep>, bundle: &Bundle) -> Result<Vec<PlanStep>> {
    let mut skills: Vec<&Pinned> = steps.iter().map(|step| Ok(&**bundle.get(&step.skill)?)).collect::<Result<_>>()?;
    let requested = steps.len();
    let mut fed_by: Vec<Vec<usize>> = Vec::new();
    while let Some(&skill) = skills.get(fed_by.len()) {
        let asker = fed_by.len();
        let mut feeders = Vec::new();
        for need in &skill.contract().needs {
            let needed = bundle.used_by(skill, need).map_err(|problem| problem.context(skill.name()))?;
            let input = inputs_for(needed, &steps[asker].input);
            // One run serves two askers only where they do not disagree about its input.
            let agrees = |other: &Object| input.iter().all(|(name, value)| other.get(name).is_none_or(|v| v == value));
            let known =
                (0..skills.len()).find(|&at| skills[at].skill.id == needed.skill.id && agrees(&steps[at].input));
            feeders.push(known.unwrap_or(skills.len()));
            match known {
                Some(at) => steps[at].input.extend(input),
                None => {
                    let (arguments, consent) =
                        (steps[asker].arguments.clone(), steps[asker].consent.for_other_skills());
                    let skill = bundle.key_for(skill, need);
                    steps.push(PlanStep { skill, input, arguments, consent, implied: true, ..PlanStep::default() });
                    skills.push(needed);
                }
            }
        }
        fed_by.push(feeders);
    }
    refuse_exclusions(&skills)?;
    name_steps(&mut steps, &skills);

    let mut after = fed_by.clone();
    for (at, skill) in skills.iter().enumerate() {
        after[at]
            .extend((0..skills.len()).filter(|&other| other != at && is_named(skills[other], &skill.contract().after)));
    }
    // A write keeps its place in the request, as does a part after "then", unless the contracts say otherwise.
    for (at, earlier) in (1..requested).flat_map(|at| (0..at).map(move |earlier| (at, earlier))) {
        let is_ordered = steps[at].follows || bundle.may_write(skills[at]) || bundle.may_write(skills[earlier]);
        if is_ordered && !waits_for(&after, earlier, at) {
            after[at].push(earlier);
        }
    }
    if let Some(at) = (0..steps.len()).find(|&at| waits_for(&after, at, at)) {
        let message = format!("`needs` and `after` make `{}` wait for itself", skills[at].name());
        return Err(Problem::new(Code::InvalidSkill, message));
    }

    let mut sorted: Vec<usize> = Vec::new();
    let is_next = |at: &usize, sorted: &[usize]| !sorted.contains(at) && after[*at].iter().all(|a| sorted.contains(a));
    while let Some(next) = (0..steps.len()).find(|at| is_next(at, &sorted)) {
        sorted.push(next);
    }
    let ids = |among: &[usize]| sorted.iter().filter(|at| among.contains(at)).map(|&at| steps[at].id.clone()).collect();
    Ok((sorted.iter())
        .map(|&at| PlanStep { after: ids(&after[at]), fed_by: ids(&fed_by[at]), ..steps[at].clone() })
        .collect())
}

/// Stops a step from asking for values that the steps feeding it may supply. If they do not, it asks then.
pub fn drop_fed_questions(steps: &mut [PlanStep], bundle: &Bundle) {
    for at in 0..steps.len() {
        let feeders = steps.iter().filter(|other| steps[at].fed_by.contains(&other.id));
        let outputs: Vec<_> =
            feeders.filter_map(|other| Some(&bundle.get(&other.skill).ok()?.contract().output_schema)).collect();
        let is_fed = |name: &String| {
            outputs.iter().any(|output| output.as_ref().is_none_or(|schema| schema.field(name).is_some()))
        };
        if let Some(open) = &mut steps[at].open {
            open.missing.retain(|name| !is_fed(name));
        }
        steps[at].open.take_if(|open| open.missing.is_empty());
    }
}

/// The members of `values` that `skill` takes as input; all of them when it has no schema.
pub(crate) fn inputs_for(skill: &Pinned, values: &Object) -> Object {
    let schema = skill.contract().input_schema.as_ref();
    let takes = |name: &str| schema.is_none_or(|schema| schema.field(name).is_some_and(|f| f.context_key().is_none()));
    values.iter().filter(|(name, _)| takes(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn is_named(skill: &Pinned, names: &[String]) -> bool {
    names.iter().any(|name| name == skill.name() || *name == skill.skill.id)
}

fn refuse_exclusions(skills: &[&Pinned]) -> Result<()> {
    for skill in skills {
        let clashes =
            |other: &&&Pinned| other.skill.id != skill.skill.id && is_named(other, &skill.contract().excludes);
        if let Some(other) = skills.iter().find(clashes) {
            let message = format!("`{}` excludes `{}`, so they cannot be in one plan", skill.name(), other.name());
            return Err(Problem::new(Code::Conflict, message));
        }
    }
    Ok(())
}

fn name_steps(steps: &mut [PlanStep], skills: &[&Pinned]) {
    let mut taken = HashSet::new();
    for (step, skill) in steps.iter_mut().zip(skills) {
        // These characters separate the parts of a step's place in a run.
        let name = skill.name().replace(['/', '[', '!'], "-");
        step.id.clone_from(&name);
        for repeat in 2.. {
            if taken.insert(step.id.clone()) {
                break;
            }
            step.id = format!("{name}#{repeat}");
        }
    }
}

fn waits_for(after: &[Vec<usize>], step: usize, other: usize) -> bool {
    let mut seen = HashSet::new();
    let mut pending = after[step].clone();
    while let Some(next) = pending.pop() {
        if seen.insert(next) {
            pending.extend(&after[next]);
        }
    }
    seen.contains(&other)
}
