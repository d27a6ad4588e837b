//! Checks that the keys of a contract agree with each other.

use std::collections::{BTreeSet, HashMap};

use serde_json::json;

use crate::contract::{Contract, Effect, Rule, Run, Step};
use crate::template::is_built_in;
use crate::yaml::unknown;
use crate::{Field, Schema, Severity, Violation};

const CONTEXT: &[&str] = &["caller", "user", "timezone", "task"];
/// Reading on costs time and tells the author little.
const MOST_FINDINGS: usize = 20;
/// Each choice is checked against the whole list.
const MOST_CHOICES: usize = 50;

pub struct Finding {
    /// The keys and list positions that lead to it.
    pub path: Vec<String>,
    pub message: String,
    pub severity: Severity,
}

/// Checks a contract, after bringing its references to steps into the form that templates can evaluate.
pub fn check(contract: &mut Contract) -> Vec<Finding> {
    let is_identifier = |id: &str| !id.contains('-') && !id.starts_with(|first: char| first.is_ascii_digit());
    let awkward: BTreeSet<String> =
        contract.steps.iter().map(|step| step.id.clone()).filter(|id| !is_identifier(id)).collect();
    if !awkward.is_empty() {
        contract.sites().iter_mut().for_each(|site| site.quote_steps(&awkward));
    }
    let positions =
        contract.steps.iter().enumerate().rev().map(|(position, step)| (step.id.as_str(), position)).collect();
    let mut checker = Checker { contract, positions, findings: Vec::new() };
    checker.execution();
    checker.schemas();
    checker.binding();
    checker.steps();
    checker.templates();
    if checker.findings.iter().all(|finding| finding.severity == Severity::Warning) {
        checker.cycles();
    }
    checker.findings
}

struct Checker<'a> {
    contract: &'a Contract,
    /// The first step with each id.
    positions: HashMap<&'a str, usize>,
    findings: Vec<Finding>,
}

impl Checker<'_> {
    fn report(&mut self, severity: Severity, path: &[impl ToString], message: impl Into<String>) {
        if self.findings.iter().filter(|finding| finding.severity == severity).count() < MOST_FINDINGS {
            let path = path.iter().map(ToString::to_string).collect();
            self.findings.push(Finding { path, message: message.into(), severity });
        }
    }

    fn error(&mut self, path: &[impl ToString], message: impl Into<String>) {
        self.report(Severity::Error, path, message);
    }

    fn has_enough(&self) -> bool {
        self.findings.iter().filter(|finding| finding.severity == Severity::Error).count() >= MOST_FINDINGS
    }

    fn execution(&mut self) {
        let contract = self.contract;
        if contract.run.is_some() && !contract.steps.is_empty() {
            self.error(&["steps"], "a skill has `run` or `steps`, never both");
        }
        if contract.result.is_some() && contract.steps.is_empty() {
            self.error(&["result"], "only a skill with `steps` has a `result`");
        }
        if contract.effect == Some(Effect::Read) && !contract.permissions.write.is_empty() {
            self.error(&["effect"], "a skill with `permissions.write` cannot have `effect: read`");
        }
        for name in &contract.expose {
            if let Some(message) =
                lacks(&contract.output_schema, "output field", name.split('.').next().unwrap_or(name))
            {
                self.report(Severity::Warning, &["expose"], message);
            }
        }
    }

    fn schemas(&mut self) {
        let contract = self.contract;
        let is_executable = contract.run.is_some() || !contract.steps.is_empty();
        for (key, schema) in [("input_schema", &contract.input_schema), ("output_schema", &contract.output_schema)] {
            if is_executable && let Some(Err(problem)) = schema.as_ref().map(Schema::validator) {
                self.error(&[key], problem.message);
            }
        }
        for field in contract.input_schema.iter().flat_map(Schema::fields) {
            if field.schema.get("from").is_some() && !field.context_key().is_some_and(|key| CONTEXT.contains(&key)) {
                let message = format!("`from` must be one of `context.{}`", CONTEXT.join("`, `context."));
                self.error(&["input_schema", field.name, "from"], message);
            }
        }
        if let Some(input) = contract.input_schema.as_ref().filter(|_| is_executable) {
            input.fields().for_each(|field| self.own_values(input, field));
        }
    }

    /// A default or a choice that its field refuses would fail a call, and the caller would get the blame.
    fn own_values(&mut self, input: &Schema, field: Field<'_>) {
        let choices = field.schema["enum"].as_array().into_iter().flatten().take(MOST_CHOICES);
        let values = field.default().map(|value| ("default", value)).into_iter().chain(choices.map(|it| ("enum", it)));
        for (key, value) in values.filter(|(_, value)| !value.is_null()) {
            let violations = input.violations(&json!({ field.name: value })).unwrap_or_default();
            if let Some(Violation { message, .. }) = violations.iter().find(|found| found.path == field.name) {
                let message = format!("`{}`: `{key}` has {value}, but {message}", field.name);
                return self.error(&["input_schema", field.name, key], message);
            }
        }
    }

    /// Marked spans and named groups fill input fields, so those must exist.
    fn binding(&mut self) {
        let contract = self.contract;
        let mut filled = Vec::new();
        for (position, example) in contract.examples.iter().enumerate() {
            filled.extend(example.spans.iter().map(|span| ("examples", position, span.field.clone())));
        }
        for (position, rule) in contract.rules.iter().enumerate() {
            if let Rule::Regex(pattern) = rule
                && pattern.contains('<')
                && let Ok(regex) = regex::Regex::new(pattern)
            {
                filled.extend(regex.capture_names().flatten().map(|name| ("rules", position, name.to_owned())));
            }
        }
        for (key, position, name) in filled {
            if !self.has_enough()
                && let Some(message) = lacks(&contract.input_schema, "input field", &name)
            {
                self.error(&[key, &position.to_string()], message);
            }
        }
    }

    fn steps(&mut self) {
        for (position, step) in self.contract.steps.iter().enumerate() {
            let (id, at) = (step.id.as_str(), position.to_string());
            if id.is_empty() || !id.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') {
                self.error(&["steps", &at, "id"], format!("the id `{id}` may hold only letters, digits, `_` and `-`"));
            }
            if self.positions[id] != position {
                self.error(&["steps", &at, "id"], format!("two steps have the id `{id}`"));
            }
            if step.skill.is_some() == step.run.is_some() {
                self.error(&["steps", &at], format!("step `{id}` must have either `skill` or `run`"));
            }
            if step.max_items.is_some() && step.for_each.is_none() {
                self.error(&["steps", &at, "max_items"], "`max_items` bounds `for_each`, which this step lacks");
            }
            for earlier in &step.after {
                if !self.has_enough()
                    && let Some(message) = self.unknown_step(earlier)
                {
                    self.error(&["steps", &at, "after"], message);
                }
            }
        }
    }

    fn unknown_step(&self, id: &str) -> Option<String> {
        let ids = self.contract.steps.iter().map(|step| step.id.as_str());
        (!self.positions.contains_key(id)).then(|| unknown("step", id, ids))
    }

    fn templates(&mut self) {
        for site in self.contract.clone().sites() {
            match site.references() {
                Ok(references) => references.iter().for_each(|reference| self.reference(&site.path, reference)),
                Err(problem) => self.error(&site.path, problem.message),
            }
        }
    }

    fn reference(&mut self, path: &[String], reference: &[String]) {
        if self.has_enough() {
            return;
        }
        let contract = self.contract;
        let keys: Vec<&str> = path.iter().map(String::as_str).collect();
        let (step, within) = match &keys[..] {
            ["steps", position, rest @ ..] => {
                (position.parse().ok().and_then(|at: usize| contract.steps.get(at)), rest)
            }
            all => (None, all),
        };
        let variables = variables(contract, step, within);
        let (variable, member) = (reference[0].as_str(), reference.get(1).map(String::as_str));
        let message = match (variable, member) {
            _ if is_built_in(variable) => None,
            ("secrets", _) if !variables.contains(&variable) => Some("only `http` templates can read `secrets`".into()),
            _ if !variables.contains(&variable) => Some(unknown("variable", variable, variables)),
            ("secrets", Some(name)) if !contract.permissions.secrets.iter().any(|secret| secret == name) => {
                Some(format!("the secret `{name}` must be listed in `permissions.secrets`"))
            }
            ("context", Some(key)) if !CONTEXT.contains(&key) => {
                Some(unknown("context key", key, CONTEXT.iter().copied()))
            }
            ("steps", Some(id)) => self.unknown_step(id),
            ("steps", None) if step.is_some() => Some("name the step to read, as in `steps.ID`".into()),
            ("input", Some(name)) if within[0] == "run" && step.is_some_and(|step| step.input.is_some()) => {
                let own = step.and_then(|step| step.input.as_ref()?.0.as_object());
                own.filter(|own| !own.contains_key(name))
                    .and_then(|_| lacks(&contract.input_schema, "input field", name))
            }
            ("input", Some(name)) => lacks(&contract.input_schema, "input field", name),
            ("output", Some(name)) => {
                // An output may hold more than its schema names, so this can still work.
                if let Some(message) = lacks(&contract.output_schema, "output field", name) {
                    self.report(Severity::Warning, path, message);
                }
                None
            }
            _ => None,
        };
        if let Some(message) = message {
            self.error(path, message);
        }
    }

    /// A depth-first search with its own stack, since a chain of steps may be long.
    fn cycles(&mut self) {
        let steps = &self.contract.steps;
        let waits_for =
            |step: &Step| step.depends_on().iter().filter_map(|id| self.positions.get(id.as_str()).copied()).collect();
        let mut unvisited: Vec<Vec<usize>> = steps.iter().map(waits_for).collect();
        let mut on_trail = vec![false; steps.len()];
        for start in 0..steps.len() {
            let mut trail = vec![start];
            while let Some(&current) = trail.last() {
                on_trail[current] = true;
                match unvisited[current].pop() {
                    Some(next) if on_trail[next] => {
                        let cycle = trail.iter().skip_while(|&&at| at != next).chain([&next]);
                        let cycle: Vec<&str> = cycle.map(|&at| steps[at].id.as_str()).collect();
                        let message = format!("steps wait for each other in a cycle: {}", cycle.join(" -> "));
                        return self.error(&["steps", &next.to_string()], message);
                    }
                    Some(next) => trail.push(next),
                    None => {
                        on_trail[current] = false;
                        trail.pop();
                    }
                }
            }
        }
    }
}

/// The variables that exist at a place in the contract, or in one of its steps.
fn variables(contract: &Contract, step: Option<&Step>, place: &[&str]) -> Vec<&'static str> {
    let has_output = matches!(place, ["reply"] | ["checks", "output", ..]);
    let run = step.map_or(&contract.run, |step| &step.run);
    let optional = [
        ("output", has_output),
        ("steps", !contract.steps.is_empty() && (has_output || step.is_some() || place[0] == "result")),
        ("item", step.is_some_and(|step| step.for_each.is_some()) && place[0] != "for_each"),
        ("secrets", place[0] == "run" && matches!(run, Some(Run::Http(_)))),
    ];
    ["input", "context"]
        .into_iter()
        .chain(optional.into_iter().filter(|(_, exists)| *exists).map(|(name, _)| name))
        .collect()
}

/// A message, when the schema lists its fields and this is not one of them.
fn lacks(schema: &Option<Schema>, what: &str, name: &str) -> Option<String> {
    let json = schema.as_ref()?.json();
    let properties = json["properties"].as_object()?;
    let elsewhere =
        ["$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"].iter().any(|key| json.get(key).is_some());
    let is_open = elsewhere || json.get("additionalProperties").is_some_and(|allowed| allowed != false);
    (!is_open && !properties.contains_key(name)).then(|| unknown(what, name, properties.keys().map(String::as_str)))
}
