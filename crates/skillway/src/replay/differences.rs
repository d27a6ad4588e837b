//! Compares two timelines, step by step.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};
use skillway_engine::{Span, SpanKind, Timeline};

/// For one step. A changed list may differ in every item.
const MOST_DIFFERENCES: usize = 20;

/// One step of a live replay, beside its record.
#[derive(Clone, Debug, Serialize)]
pub struct LiveStep {
    /// The step's id.
    pub step: String,
    /// How it compares.
    pub verdict: Verdict,
    /// It did not run, and had its recorded result.
    pub from_record: bool,
    /// The values that changed.
    pub differences: Vec<Difference>,
}

/// How a step of a live replay compares with its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Nothing differs.
    Same,
    /// Both runs have it, with some difference.
    Changed,
    /// Only the live run has it.
    Added,
    /// Only the record has it.
    Removed,
}

/// One value that a live replay changed.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// Such as `output.items[2].price`.
    pub path: String,
    /// What it was then.
    pub recorded: Value,
    /// What it is now.
    pub live: Value,
}

pub(super) fn compare(recorded: &Timeline, live: &Timeline, held: &HashSet<String>) -> Vec<LiveStep> {
    let mut pairs = IndexMap::<&str, [Option<&Span>; 2]>::new();
    for (side, timeline) in [recorded, live].into_iter().enumerate() {
        for span in timeline.spans.iter().filter(|span| span.kind == SpanKind::Step) {
            pairs.entry(&span.name).or_default()[side] = Some(span);
        }
    }
    let step = |(step, pair): (&str, [Option<&Span>; 2])| {
        let mut differences = Vec::new();
        let verdict = match pair {
            [Some(recorded), Some(live)] => {
                find("", &facts(recorded), &facts(live), &mut differences);
                if differences.is_empty() { Verdict::Same } else { Verdict::Changed }
            }
            [None, _] => Verdict::Added,
            [_, None] => Verdict::Removed,
        };
        LiveStep { step: step.to_owned(), verdict, from_record: held.contains(step), differences }
    };
    pairs.into_iter().map(step).collect()
}

fn facts(span: &Span) -> Value {
    let facts = &span.attributes;
    let input: Value = facts.parameters.iter().map(|given| (given.name.as_str(), given.value.clone())).collect();
    json!({
        "skill": facts.skill, "version": facts.version, "input": input, "status": span.status,
        "error": span.error.as_ref().map(|error| &error.code), "output": facts.output,
    })
}

fn find(path: &str, recorded: &Value, live: &Value, found: &mut Vec<Difference>) {
    match (recorded, live) {
        _ if found.len() == MOST_DIFFERENCES || recorded == live => {}
        (Value::Object(then), Value::Object(now)) => {
            for key in then.keys().chain(now.keys().filter(|key| !then.contains_key(*key))) {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                find(&path, &recorded[key], &live[key], found);
            }
        }
        (Value::Array(then), Value::Array(now)) => {
            (0..then.len().max(now.len()))
                .for_each(|at| find(&format!("{path}[{at}]"), &recorded[at], &live[at], found));
        }
        _ => found.push(Difference { path: path.to_owned(), recorded: recorded.clone(), live: live.clone() }),
    }
}
