//! Shows a change to a file. Settings hold keys, so of their text values only Skillway's own are ever shown.

use std::collections::HashSet;

use serde_json::Value;

use super::document::Document;
use super::edit::Edit;
use super::files::Change;

/// A list that comes or goes whole is shown on one line up to this many items.
const SHORT_LIST: usize = 20;

/// The texts that `setup` itself writes.
pub struct OwnTexts(HashSet<String>);

impl OwnTexts {
    pub fn of<'a>(edits: impl Iterator<Item = &'a Edit>) -> Self {
        let (mut texts, mut open) = (HashSet::new(), edits.map(|edit| &edit.value).collect::<Vec<_>>());
        while let Some(value) = open.pop() {
            match value {
                Value::String(text) => drop(texts.insert(text.clone())),
                Value::Array(items) => open.extend(items),
                Value::Object(members) => open.extend(members.values()),
                _ => {}
            }
        }
        Self(texts)
    }

    fn masked(&self, value: &Value) -> Value {
        match value {
            Value::String(text) if !self.0.contains(text) => "…".into(),
            Value::Array(items) => items.iter().map(|item| self.masked(item)).collect(),
            Value::Object(members) => members.iter().map(|(key, member)| (key, self.masked(member))).collect(),
            other => other.clone(),
        }
    }

    /// A line for each setting that goes or comes.
    pub fn settings_diff(&self, change: &Change) -> Vec<String> {
        let [old, new] = [&change.before, &change.after]
            .map(|text| Document::parse(&change.file, text.as_deref()?).ok().map(|document| document.value()));
        let mut lines = Vec::new();
        self.compare("", old.as_ref(), new.as_ref(), &mut lines);
        lines
    }

    fn compare(&self, place: &str, old: Option<&Value>, new: Option<&Value>, lines: &mut Vec<String>) {
        if old == new {
            return;
        }
        let present = || old.into_iter().chain(new);
        if present().all(Value::is_object) {
            let mut seen = HashSet::new();
            for key in present().filter_map(Value::as_object).flat_map(|all| all.keys()).filter(|key| seen.insert(*key))
            {
                let below = if place.is_empty() { key.clone() } else { format!("{place}.{key}") };
                self.compare(&below, old.and_then(|old| old.get(key)), new.and_then(|new| new.get(key)), lines);
            }
            return;
        }
        let is_long = |list: &Value| list.as_array().is_some_and(|items| items.len() > SHORT_LIST);
        let by_item = present().all(Value::is_array) && (present().count() == 2 || present().any(is_long));
        for (sign, side, other) in [('-', old, new), ('+', new, old)] {
            if by_item {
                let kept: HashSet<&Value> = other.and_then(Value::as_array).into_iter().flatten().collect();
                let items = side.and_then(Value::as_array).into_iter().flatten().filter(|item| !kept.contains(item));
                lines.extend(items.map(|item| format!("{sign}{place}[] = {}", self.masked(item))));
            } else {
                lines.extend(side.map(|value| format!("{sign}{place} = {}", self.masked(value))));
            }
        }
    }
}

/// For a file that is Skillway's alone.
pub fn whole_diff(change: &Change) -> Vec<String> {
    let sides = [('-', &change.before), ('+', &change.after)].into_iter();
    sides
        .flat_map(|(sign, text)| text.iter().flat_map(|text| text.lines()).map(move |line| format!("{sign}{line}")))
        .collect()
}
