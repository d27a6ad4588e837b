//! Checks of a skill against the skills that it names, which its own files cannot show.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use crate::contract::{OnError, Step};
use crate::{Code, FileProblem, Problem, Result, Schema, Skill};

impl Skill {
    /// Unknown skills, cycles, and fields that another skill's schema lacks. `find` looks a skill up by name.
    pub fn link_problems(&self, find: &dyn Fn(&str) -> Result<Skill>) -> Vec<FileProblem> {
        let contract = &self.contract;
        let mut problems = Vec::new();
        let draft = LazyCell::new(|| crate::load::draft(&self.location, true).ok());
        let mut report = |keys: &[String], message: String| {
            let (path, line) = draft
                .as_ref()
                .and_then(|draft| draft.line_of(keys))
                .map_or((self.location.path.clone(), None), |(path, line)| (path, Some(line)));
            problems.push(Problem::new(Code::InvalidSkill, message).at(path, line));
        };
        let mut look_up = |name: &str, keys: &[String]| match find(name) {
            Ok(other) => {
                if let Some(trail) = self.way_back(&other, find, &mut HashSet::new()) {
                    report(keys, format!("these skills form a cycle: {} -> {trail}", self.name));
                }
                Some(other)
            }
            Err(problem) => {
                report(keys, problem.message);
                None
            }
        };
        for (position, need) in contract.needs.iter().enumerate() {
            look_up(need, &["needs".into(), position.to_string()]);
        }
        let keys = |position: usize, key: &str| vec!["steps".to_owned(), position.to_string(), key.to_owned()];
        let called: Vec<(usize, &Step, Skill)> = (contract.steps.iter().enumerate())
            .filter_map(|(position, step)| {
                Some((position, step, look_up(step.skill.as_ref()?, &keys(position, "skill"))?))
            })
            .collect();

        for (position, step, other) in &called {
            input_mistakes(step, other).into_iter().for_each(|message| report(&keys(*position, "input"), message));
        }
        let by_id: HashMap<&String, _> = called.iter().map(|(_, step, other)| (&step.id, (step, other))).collect();
        for (keys, reference) in if called.is_empty() { Vec::new() } else { contract.references() } {
            if let [root, id, field, ..] = &reference[..]
                && root == "steps"
                && let Some((step, other)) = by_id.get(id)
                && step.for_each.is_none()
                && !(field == "error" && step.on_error == OnError::Continue)
                && let Some(fields) = other.contract.output_schema.as_ref().and_then(|schema| lacks(schema, field))
            {
                report(&keys, format!("`steps.{id}.{field}`: the output of `{}` has only {fields}", other.name));
            }
        }
        problems
    }

    /// The names on a path of steps and needs from `other` back to this skill.
    fn way_back(
        &self,
        other: &Skill,
        find: &dyn Fn(&str) -> Result<Skill>,
        seen: &mut HashSet<String>,
    ) -> Option<String> {
        if other.id == self.id {
            return Some(other.name.clone());
        }
        if !seen.insert(other.id.clone()) {
            return None;
        }
        let names: HashSet<&String> =
            other.contract.steps.iter().flat_map(|step| &step.skill).chain(&other.contract.needs).collect();
        let trail = names.into_iter().find_map(|name| self.way_back(&find(name).ok()?, find, seen))?;
        Some(format!("{} -> {trail}", other.name))
    }
}

/// The fields that the schema has, when it lists them and `field` is not one.
fn lacks(schema: &Schema, field: &str) -> Option<String> {
    let json = schema.json();
    let is_open = ["allOf", "anyOf", "oneOf", "$ref", "patternProperties"].iter().any(|key| json.get(key).is_some())
        || json.get("additionalProperties").is_some_and(|others| others != false);
    let names: Vec<&str> = schema.fields().map(|field| field.name).collect();
    (!is_open && !names.is_empty() && !names.contains(&field)).then(|| format!("`{}`", names.join("`, `")))
}

fn input_mistakes(step: &Step, other: &Skill) -> Vec<String> {
    let none = crate::Object::new();
    // An input that is one expression has no keys until it runs.
    let given = step.input.as_ref().map_or(Some(&none), |input| input.0.as_object());
    let (Some(given), Some(schema), name) = (given, &other.contract.input_schema, &other.name) else {
        return Vec::new();
    };
    let unknown =
        given.keys().filter_map(|key| Some(format!("`{key}`: the input of `{name}` has only {}", lacks(schema, key)?)));
    let is_needed =
        |field: &crate::Field<'_>| field.required && field.default().is_none() && field.context_key().is_none();
    let missing = (schema.fields().filter(is_needed))
        .filter(|field| other.contract.needs.is_empty() && !given.contains_key(field.name))
        .map(|field| format!("step `{}` gives `{name}` no `{}`, which it requires", step.id, field.name));
    unknown.chain(missing).collect()
}
