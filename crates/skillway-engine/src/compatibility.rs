//! What in a new contract would break callers of the old one.

use serde_json::{Value, json};
use skillway_skill::{Contract, Schema};

const LOWER_BOUNDS: [&str; 5] = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 5] = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
/// Whether a change to one of these narrows anything cannot be told in general, so any change counts.
const OTHER_CONSTRAINTS: [&str; 15] = [
    "pattern",
    "format",
    "const",
    "multipleOf",
    "uniqueItems",
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "prefixItems",
    "dependentRequired",
];

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Input,
    Output,
}

/// One sentence for each change that needs a new major version.
pub fn breaking_changes(old: &Contract, new: &Contract) -> Vec<String> {
    let mut found = Vec::new();
    let runs = |contract: &Contract| contract.run.is_some() || !contract.steps.is_empty();
    if runs(old) && !runs(new) {
        found.push("it gives instructions and no longer runs".to_owned());
    }
    let input =
        |contract: &Contract| contract.input_schema.as_ref().map_or(json!({"type": "object"}), Schema::for_callers);
    compare(Side::Input, "input", &input(old), &input(new), &mut found);
    let output =
        |contract: &Contract| contract.output_schema.as_ref().map_or(json!({}), |schema| schema.json().clone());
    compare(Side::Output, "output", &output(old), &output(new), &mut found);
    for check in new.checks.input.iter().filter(|check| !old.checks.input.iter().any(|had| had.assert == check.assert))
    {
        found.push(format!("`input` is narrowed by the check `{}`", check.assert.0));
    }
    found
}

fn list(value: &Value) -> Vec<&Value> {
    value
        .as_array()
        .map_or_else(|| [value].into_iter().filter(|value| !value.is_null()).collect(), |items| items.iter().collect())
}

/// Whether every type that `inner` allows is one that `outer` does.
fn types_fit(inner: &Value, outer: &Value) -> bool {
    let (inner, outer) = (list(&inner["type"]), list(&outer["type"]));
    let fits =
        |kind: &&Value| outer.contains(kind) || (*kind == "integer" && outer.iter().any(|other| *other == "number"));
    outer.is_empty() || (!inner.is_empty() && inner.iter().all(fits))
}

fn compare(side: Side, path: &str, old: &Value, new: &Value, found: &mut Vec<String>) {
    // An input may come to accept more, and an output to promise more.
    if !(if side == Side::Input { types_fit(old, new) } else { types_fit(new, old) }) {
        let new_type = if new["type"].is_null() { "anything".to_owned() } else { new["type"].to_string() };
        return found.push(format!("`{path}` is retyped as {new_type}"));
    }
    match side {
        Side::Input => found.extend(narrowings(old, new).map(|keyword| format!("`{path}` is narrowed by `{keyword}`"))),
        Side::Output if old["$ref"] != new["$ref"] || (!old["format"].is_null() && old["format"] != new["format"]) => {
            found.push(format!("`{path}` is retyped"));
        }
        Side::Output => {}
    }
    let requires = |schema: &Value, name: &str| list(&schema["required"]).iter().any(|required| *required == name);
    for (name, before) in old["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        match new["properties"].get(name) {
            None => found.push(format!("`{path}` is removed")),
            Some(_) if side == Side::Output && requires(old, name) && !requires(new, name) => {
                found.push(format!("`{path}` may now be absent"));
            }
            Some(after) => compare(side, &path, before, after, found),
        }
    }
    let must_give =
        |schema: &Value, name: &str| requires(schema, name) && schema["properties"][name].get("default").is_none();
    for name in list(&new["required"]).into_iter().filter_map(Value::as_str) {
        if side == Side::Input && must_give(new, name) && !must_give(old, name) {
            found.push(format!("`{path}.{name}` is newly required"));
        }
    }
    if old.get("items").or(new.get("items")).is_some() {
        compare(side, &format!("{path}[]"), &old["items"], &new["items"], found);
    }
    for key in ["$defs", "definitions"] {
        for (name, before) in old[key].as_object().into_iter().flatten() {
            compare(side, &format!("{path}.{key}.{name}"), before, &new[key][name], found);
        }
    }
}

fn narrowings<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = &'a str> {
    let narrows = |(keyword, after): &(&String, &Value)| {
        let before = &old[keyword.as_str()];
        match keyword.as_str() {
            _ if before == *after => false,
            "enum" => before.is_null() || !list(before).iter().all(|option| list(after).contains(option)),
            "additionalProperties" => *after != true && before != false,
            bound if LOWER_BOUNDS.contains(&bound) => {
                before.as_f64().is_none_or(|before| Some(before) < after.as_f64())
            }
            bound if UPPER_BOUNDS.contains(&bound) => {
                before.as_f64().is_none_or(|before| Some(before) > after.as_f64())
            }
            other => OTHER_CONSTRAINTS.contains(&other),
        }
    };
    new.as_object().into_iter().flatten().filter(narrows).map(|(keyword, _)| keyword.as_str())
}
