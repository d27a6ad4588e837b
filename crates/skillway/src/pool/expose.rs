//! Takes out of a result the fields that its skill does not `expose`.

use indexmap::IndexSet;
use serde_json::Value;
use skillway_engine::{Bundle, Envelope, Pinned};

use super::preview::{LeftOut, child};

/// `data` is that of `envelope`, and is at `pointer`.
pub fn expose(bundle: &Bundle, envelope: &Envelope, data: &mut Value, pointer: &str) -> Vec<LeftOut> {
    let named = |name: &Option<String>| bundle.0.values().find(|skill| Some(skill.name()) == name.as_deref());
    // A fallback's own wishes hold unless the skill that it stood in for has some.
    let asked = named(&envelope.skill);
    let deciding = asked.filter(|asked| !asked.contract().expose.is_empty()).or(named(&envelope.answered_by)).or(asked);
    let mut hidden = IndexSet::new();
    deciding.into_iter().for_each(|skill| apply(bundle, skill, data, pointer, &mut hidden));
    hidden.into_iter().map(|select| LeftOut { select, offset: None, total: None }).collect()
}

fn apply(bundle: &Bundle, skill: &Pinned, data: &mut Value, pointer: &str, hidden: &mut IndexSet<String>) {
    let contract = skill.contract();
    if !contract.expose.is_empty() {
        keep_only(data, &contract.expose.iter().map(String::as_str).collect::<Vec<_>>(), pointer, hidden);
    } else if let Value::Array(items) = data {
        items.iter_mut().for_each(|item| apply(bundle, skill, item, &child(pointer, "*"), hidden));
    } else if contract.result.is_none() {
        // Such a composite passes its steps' outputs on as they are.
        for step in &contract.steps {
            let inner = step.skill.as_deref().and_then(|name| bundle.used_by(skill, name).ok());
            if let Some((inner, output)) = inner.zip(data.get_mut(&step.id)) {
                apply(bundle, inner, output, &child(pointer, &step.id), hidden);
            }
        }
    }
}

/// `fields` are dotted paths. A path goes through a list into each of its items.
fn keep_only(value: &mut Value, fields: &[&str], pointer: &str, hidden: &mut IndexSet<String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| keep_only(item, fields, &child(pointer, "*"), hidden)),
        Value::Object(members) => members.retain(|key, member| {
            if fields.contains(&key.as_str()) {
                return true;
            }
            let inner: Vec<&str> =
                fields.iter().filter_map(|field| field.strip_prefix(key)?.strip_prefix('.')).collect();
            let is_kept = !inner.is_empty() && (member.is_object() || member.is_array());
            if is_kept {
                keep_only(member, &inner, &child(pointer, key), hidden);
            } else {
                hidden.insert(child(pointer, key));
            }
            is_kept
        }),
        _ => {}
    }
}
