//! Writes the composite skill that would do a chain in one call.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use skillway_router::{Entry, RouteOptions, Router};
use skillway_skill::{Object, Skill, marked_name, portable_name};

use super::{Chain, Composite};
use crate::flat_schema;

const MOST_CHAINS: usize = 10;
const LONGEST_NAME: usize = 64;

/// Leaves out chains with a skill that a flow could not call today, and those whose composite has been saved.
pub(super) fn suggest<'a>(
    router: &Router,
    how: &RouteOptions,
    chains: impl Iterator<Item = (&'a [String], u64)>,
) -> Vec<Chain> {
    let is_open = |entry: &Entry<'_>| !entry.is_manual_only() && how.filter.is_none_or(|filter| filter(entry));
    let load = |name: &String| router.resolve(name).ok().filter(is_open)?.load().ok();
    let chain = |(names, times): (&[String], u64)| {
        let composite = write(names, &names.iter().map(load).collect::<Option<Vec<_>>>()?);
        router.resolve(&composite.name).is_err().then(|| Chain { skills: names.to_vec(), times, composite })
    };
    chains.filter_map(chain).take(MOST_CHAINS).collect()
}

fn write(names: &[String], skills: &[Skill]) -> Composite {
    let joined = names.join("-then-");
    let is_kept_whole = joined.len() <= LONGEST_NAME && joined.is_ascii();
    let name = if is_kept_whole { portable_name(&joined) } else { marked_name(&portable_name(&joined), &joined) };
    let listed: Vec<String> = names.iter().map(|name| portable_name(name)).collect();
    let description =
        format!("Runs {} in one call. Use when a request needs all of these, in this order.", listed.join(", then "));
    let instructions = format!("Calls {} through Skillway; skillway.yaml has the steps.", listed.join(", then "));
    let text = format!("---\nname: {name}\ndescription: {description}\n---\n\n{instructions}\n");

    let mut flow = Flow::default();
    skills.iter().for_each(|skill| flow.add(skill));
    Composite {
        name,
        files: BTreeMap::from([("SKILL.md".to_owned(), text), ("skillway.yaml".to_owned(), flow.yaml())]),
    }
}

#[derive(Default)]
struct Flow {
    inputs: Object,
    required: Vec<String>,
    steps: Vec<Value>,
    /// Each step's id and the fields of its output.
    outputs: Vec<(String, Value)>,
}

impl Flow {
    /// A field is fed by the latest output of the same name and type, as with `needs`, and otherwise by the caller.
    fn add(&mut self, skill: &Skill) {
        let mut id = portable_name(&skill.name).replace('-', "_");
        if !is_identifier(&id) || self.outputs.iter().any(|(taken, _)| *taken == id) {
            id = format!("step_{}", self.steps.len() + 1);
        }
        let schema = skill.contract.input_schema.as_ref().map(flat_schema).unwrap_or_default();
        let mut input = Object::new();
        for (field, wanted) in schema["properties"].as_object().into_iter().flatten() {
            let feeds =
                |(_, fields): &&(String, Value)| fields.get(field).is_some_and(|it| it["type"] == wanted["type"]);
            let source = match self.outputs.iter().rfind(feeds) {
                Some((earlier, _)) => member(&format!("steps.{earlier}"), field),
                None => {
                    let is_required = schema["required"].as_array().is_some_and(|all| all.contains(&json!(field)));
                    member("input", &self.ask_for(&id, field, wanted, is_required))
                }
            };
            input.insert(field.clone(), format!("{{{{ {source} }}}}").into());
        }
        let mut step = json!({ "id": id, "skill": skill.name });
        if let Some((earlier, _)) = self.outputs.last() {
            step["after"] = json!([earlier]);
        }
        if !input.is_empty() {
            step["input"] = input.into();
        }
        self.steps.push(step);
        let output = skill.contract.output_schema.as_ref().map(flat_schema).unwrap_or_default();
        self.outputs.push((id, output["properties"].clone()));
    }

    /// Steps share an input only when they describe it alike. Gives its name.
    fn ask_for(&mut self, step: &str, field: &str, schema: &Value, is_required: bool) -> String {
        let mut name = field.to_owned();
        while self.inputs.get(&name).is_some_and(|known| known != schema) {
            name = format!("{step}_{name}");
        }
        self.inputs.insert(name.clone(), schema.clone());
        if is_required && !self.required.contains(&name) {
            self.required.push(name.clone());
        }
        name
    }

    /// JSON is YAML, so each value stands on one line as JSON, whatever characters it has.
    fn yaml(&self) -> String {
        let mut lines = Vec::new();
        if !self.inputs.is_empty() {
            lines.push(format!("input_schema:\n  type: object\n  required: {}\n  properties:", json!(self.required)));
            lines.extend(self.inputs.iter().map(|(name, schema)| format!("    {}: {schema}", json!(name))));
        }
        lines.push("steps:".to_owned());
        for step in self.steps.iter().filter_map(Value::as_object) {
            let line = |(at, (key, value)): (usize, (&String, &Value))| {
                format!("  {} {key}: {value}", if at == 0 { '-' } else { ' ' })
            };
            lines.extend(step.iter().enumerate().map(line));
        }
        lines.join("\n") + "\n"
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn member(object: &str, field: &str) -> String {
    if is_identifier(field) { format!("{object}.{field}") } else { format!("{object}[{}]", json!(field)) }
}
