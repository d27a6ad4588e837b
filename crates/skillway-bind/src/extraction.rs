//! Asks a model for the fields that binding left open, and holds each value that it gives to the request.

use jiff::ZonedDateTime;
use serde_json::{Value, json};
use skillway_skill::{Contract, Field, Object, Result};

use crate::find::Request;
use crate::support::cited;
use crate::{Binding, Doubt, Evidence, How, Reason};

pub struct Extraction<'a> {
    request: Request<'a>,
    binding: &'a Binding,
    open: Vec<Field<'a>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Review {
    /// What was bound before, and the values that held up.
    pub binding: Binding,
    /// What a second try might mend.
    pub complaints: Vec<String>,
}

impl<'a> Extraction<'a> {
    /// `None` when a model could add nothing.
    pub fn new(request: &'a str, contract: &'a Contract, binding: &'a Binding, now: &'a ZonedDateTime) -> Option<Self> {
        // What the words themselves leave unclear is for the person to say.
        let is_readable = |doubt: &Doubt| matches!(doubt.reason, Reason::SeveralValues | Reason::SeveralFields);
        let is_open = |field: &Field| {
            field.context_key().is_none()
                && !binding.input.contains_key(field.name)
                && binding.doubts.get(field.name).is_none_or(is_readable)
        };
        let open: Vec<_> = contract.input_schema.as_ref()?.fields().filter(is_open).collect();
        let is_ruled = binding.is_complete() && binding.sources.values().any(|source| source.how == How::Rule);
        (!open.is_empty() && !is_ruled).then(|| Self { request: Request::read(request, now), binding, open })
    }

    /// The form of the model's reply.
    pub fn schema(&self) -> Value {
        let entry = |field: &Field| {
            let cited = closed([("quote", json!({"type": "string"})), ("value", portable(field.schema))]);
            json!({"anyOf": [cited, {"type": "null"}]})
        };
        closed(self.open.iter().map(|field| (field.name, entry(field))))
    }

    /// `check` holds an input to the contract, however many fields it still lacks.
    pub fn review(&self, said: &Value, check: impl Fn(&Object) -> Result<()>) -> Review {
        let mut review = Review { binding: self.binding.clone(), complaints: Vec::new() };
        let mut spent: Vec<&str> = self.binding.sources.values().map(|source| source.words.as_str()).collect();
        // When the binder's own values break a check, the run says so, and no value from the model is to blame.
        let was_valid = check(&self.binding.input).is_ok();
        for field in self.open.iter().filter(|field| !said[field.name].is_null()) {
            let (name, entry) = (field.name, &said[field.name]);
            if entry.is_object() && entry["value"].is_null() {
                continue;
            }
            let quote = entry["quote"].as_str().unwrap_or_default();
            let is_unspent = |words: &&str| {
                let whole = self.request.text.raw(&(0..self.request.text.len()));
                spent.iter().filter(|spent| *spent == words).count() < whole.matches(words).count()
                    || entry["value"].as_str().is_some_and(|value| value.len() < words.len())
            };
            let Some(words) = cited(&self.request, quote, &entry["value"], *field).filter(is_unspent) else {
                review
                    .complaints
                    .push(format!("`{name}`: the quote is not in the request, or does not state this value."));
                continue;
            };
            let mut input = review.binding.input.clone();
            input.insert(name.to_owned(), entry["value"].clone());
            match check(&input) {
                Err(problem) if was_valid => {
                    let doubt = Doubt { reason: Reason::NotAllowed, words: words.to_owned(), readings: Vec::new() };
                    review.binding.doubts.insert(name.to_owned(), doubt);
                    review.complaints.push(format!("`{name}`: {problem}."));
                }
                _ => {
                    review.binding.input = input;
                    review
                        .binding
                        .sources
                        .insert(name.to_owned(), Evidence { words: words.to_owned(), how: How::Model });
                    review.binding.doubts.shift_remove(name);
                    review.binding.missing.retain(|missing| missing != name);
                    spent.push(words);
                }
            }
        }
        review
    }
}

impl Review {
    /// The result of a repair. A value that did not fit is still asked about when the second try only withdrew it.
    pub fn after(mut self, first: Self) -> Binding {
        for (name, doubt) in first.binding.doubts {
            if !self.binding.input.contains_key(&name) {
                self.binding.doubts.entry(name).or_insert(doubt);
            }
        }
        self.binding
    }
}

fn closed<'a>(properties: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties: Object = properties.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect();
    let names: Vec<_> = properties.keys().collect();
    json!({"type": "object", "required": names, "properties": properties, "additionalProperties": false})
}

/// Providers enforce different parts of JSON Schema, so all but the common ones become part of the description.
fn portable(schema: &Value) -> Value {
    let mut kept = Object::new();
    let mut notes = Vec::new();
    for (key, value) in schema.as_object().into_iter().flatten() {
        match (key.as_str(), value) {
            ("type" | "enum" | "required", _) => drop(kept.insert(key.clone(), value.clone())),
            ("items", _) => drop(kept.insert(key.clone(), portable(value))),
            ("properties", Value::Object(fields)) => {
                kept.insert(key.clone(), fields.iter().map(|(name, field)| (name, portable(field))).collect());
            }
            ("description", Value::String(text)) => notes.insert(0, text.clone()),
            ("default" | "sensitive", _) => {}
            _ => notes.push(format!("{key}: {value}")),
        }
    }
    kept.extend((!notes.is_empty()).then(|| ("description".to_owned(), notes.join("; ").into())));
    kept.into()
}
