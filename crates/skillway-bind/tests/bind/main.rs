mod answers;
mod example_skills;
mod figures;
mod properties;
mod requests;
mod suite;
mod values;

use jiff::ZonedDateTime;
use serde_json::{Value, json};
use skillway_skill::Contract;

/// A Wednesday, eight hours ahead of UTC.
fn now() -> ZonedDateTime {
    "2027-01-06T09:00:00+08:00[+08:00]".parse().unwrap()
}

/// A name that ends in `!` is required. Examples are marked as in a skill's contract.
fn contract(fields: Value, examples: &[&str]) -> Contract {
    let fields = fields.as_object().unwrap();
    let properties: serde_json::Map<_, _> =
        fields.iter().map(|(name, schema)| (name.trim_end_matches('!').to_owned(), schema.clone())).collect();
    let required: Vec<_> = fields.keys().filter_map(|name| name.strip_suffix('!')).collect();
    let example = |marked: &&str| {
        let mut parts = marked.split('[');
        let (mut text, mut spans) = (parts.next().unwrap().to_owned(), Vec::new());
        for part in parts {
            let (value, rest) = part.split_once("](").unwrap();
            let (field, rest) = rest.split_once(')').unwrap();
            spans.push(json!({"field": field, "range": {"start": text.len(), "end": text.len() + value.len()}}));
            text = text + value + rest;
        }
        json!({"text": text, "spans": spans})
    };
    let examples: Vec<_> = examples.iter().map(example).collect();
    let schema = json!({"type": "object", "properties": properties, "required": required});
    serde_json::from_value(json!({"input_schema": schema, "examples": examples})).unwrap()
}

/// Reports every request that does not give exactly its input.
#[track_caller]
fn check(contract: &Contract, cases: &[(&str, Value)]) {
    let wrong = |(request, expected): &(&str, Value)| {
        let binding = skillway_bind::bind(request, contract, &now());
        (binding.input != *expected.as_object().unwrap()).then(|| format!("{request}: {}", json!(binding)))
    };
    let wrong: Vec<_> = cases.iter().filter_map(wrong).collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}
