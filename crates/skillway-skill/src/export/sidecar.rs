//! A contract, back in the form in which an author writes it.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::contract::Example;
use crate::load::keys;
use crate::typing::is_odd_space;
use crate::yaml::Node;
use crate::{Code, Contract, Object, Problem, Result, Skill};

/// Keys under which the author's own JSON stands, where null and empty values mean something.
const VERBATIM: [&str; 5] = ["input_schema", "output_schema", "result", "input", "json"];

pub fn to_yaml(value: &impl Serialize) -> Result<String> {
    serde_saphyr::to_string(&Exact(&json!(value))).map_err(|error| Problem::new(Code::Internal, error.to_string()))
}

/// Puts in quotes the text that would otherwise be read as a slip of typing.
struct Exact<'a>(&'a Value);

impl Serialize for Exact<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if text.starts_with(['“', '”', '‘', '’']) || text.contains(is_odd_space) => {
                serde_saphyr::DoubleQuoted(text).serialize(serializer)
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Exact)),
            Value::Object(members) => serializer.collect_map(members.iter().map(|(key, member)| (key, Exact(member)))),
            other => other.serialize(serializer),
        }
    }
}

/// The keys that the contract sets.
pub fn written(contract: &Contract) -> Object {
    let (Value::Object(mut keys), unset) = (json!(contract), json!(Contract::default())) else { return Object::new() };
    keys.retain(|key, value| *value != unset[key]);
    for (key, value) in &mut keys {
        match key.as_str() {
            "examples" => *value = contract.examples.iter().map(marked).collect(),
            "deprecated" if value == "" => *value = true.into(),
            key if VERBATIM.contains(&key) => {}
            _ => drop_unset(value),
        }
    }
    keys
}

fn drop_unset(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        Value::Object(members) => members.retain(|key, member| {
            if VERBATIM.contains(&key.as_str()) {
                return !member.is_null();
            }
            let is_unset = member.is_null() || *member == json!([]) || *member == json!({});
            drop_unset(member);
            !is_unset
        }),
        _ => {}
    }
}

fn marked(example: &Example) -> String {
    let mut text = example.text.clone();
    for span in example.spans.iter().rev() {
        text.insert_str(span.range.end, &format!("]({})", span.field));
        text.insert(span.range.start, '[');
    }
    text
}

/// The front matter without the keys whose whole meaning is in the contract.
pub fn other_keys(skill: &Skill) -> Object {
    let contract = written(&skill.contract);
    let is_in_contract = |key: &str, value: &Value| {
        let (Some(key), mut alone) = (keys::canonical(key), Contract::default()) else { return false };
        let is_read = keys::read(&mut alone, key, &Node::from_json(value.clone(), 0)).is_ok();
        is_read && contract.get(key).is_some_and(|ours| key == "triggers" || written(&alone).get(key) == Some(ours))
    };
    let mut others = skill.front_matter.clone();
    others.retain(|key, value| !is_in_contract(key, value));
    others
}
