//! The result pool: an agent gets the part of a result that belongs in its context, and a handle to the rest.
//!
//! The journal already holds every result, so the pool stores nothing. A handle is a run's `trace_id`.

mod expose;
mod preview;

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use skillway_engine::{Caller, Envelope, Status};
use skillway_skill::{Code, Duration, Problem, Result};

use self::expose::expose;
pub use self::preview::LeftOut;
use self::preview::{shrink, slice};
use crate::Runtime;

/// Bytes of JSON: about 2,000 tokens come unasked, and twice that for each page.
const PREVIEW_BYTES: usize = 8_000;
const PAGE_BYTES: usize = 16_000;
const LEAST_BYTES: usize = 400;
const MOST_NOTES: usize = 40;
const HANDLE_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// The parts of an envelope that hold a skill's values.
const POOLED: [&str; 3] = ["data", "reply", "input"];
/// The same, of each call that waits for approval.
const POOLED_OF_CALL: [&str; 2] = ["input", "run"];

/// A part of a value. Offsets count the characters of text, the items of a list or the fields of an object.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Page {
    /// The part itself.
    pub value: Value,
    /// The whole value's length.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<usize>,
    /// Where the next page begins, unless this is the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
    /// What is missing inside an item or field that is larger than a page.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
}

impl Page {
    /// The page of `value` that starts at `offset`; `pointer` says where that value is.
    pub fn of(value: &Value, pointer: &str, offset: usize) -> Result<Self> {
        let total = preview::length(value);
        if offset > total.unwrap_or(0) {
            let message = format!("the offset {offset} is past the end, which is at {}", total.unwrap_or(0));
            return Err(Problem::new(Code::InvalidRequest, message));
        }
        let mut left_out = Vec::new();
        let (value, end) = slice(value, offset, PAGE_BYTES, pointer, &mut left_out);
        Ok(Self { value, total, next_offset: total.filter(|&total| end < total).map(|_| end), left_out })
    }
}

impl Runtime {
    /// An envelope as it enters an agent's context. If anything was taken out, it has `handle` and `left_out`.
    pub async fn for_agent(&self, caller: &Caller, envelope: &Envelope) -> Result<Value> {
        let has_data = envelope.data.is_some() || envelope.steps.iter().any(|step| step.data.is_some());
        let run = if has_data { Some(self.recorded(caller, &envelope.trace_id).await?.0) } else { None };
        let budget = (PREVIEW_BYTES / (1 + envelope.steps.len())).max(LEAST_BYTES);
        let mut left_out = Vec::new();
        let mut reduce = |envelope: &Envelope, shown: &mut Value, at: &str| {
            if let Some((run, data)) = run.as_ref().zip(shown.get_mut("data"))
                && envelope.status == Status::Success
            {
                left_out.extend(expose(run.bundle(), envelope, data, &format!("{at}/data")));
            }
            let calls = 0..shown["approvals"].as_array().map_or(0, Vec::len);
            let of_calls = calls.flat_map(|call| POOLED_OF_CALL.map(|key| format!("/approvals/{call}/{key}")));
            for pointer in POOLED.map(|key| format!("/{key}")).into_iter().chain(of_calls) {
                if let Some(value) = shown.pointer_mut(&pointer) {
                    *value = shrink(value, budget, &format!("{at}{pointer}"), &mut left_out);
                }
            }
        };
        let mut shown = json!(envelope);
        reduce(envelope, &mut shown, "");
        for (number, step) in envelope.steps.iter().enumerate() {
            reduce(step, &mut shown["steps"][number], &format!("/steps/{number}"));
        }
        if !left_out.is_empty() {
            shown["handle"] = json!(envelope.trace_id);
            if left_out.len() > MOST_NOTES {
                shown["more_left_out"] = json!(left_out.drain(MOST_NOTES..).count());
            }
            shown["left_out"] = json!(left_out);
        }
        Ok(shown)
    }

    /// A page of a pooled result. `select` is a JSON Pointer into the envelope, as [`LeftOut`] gives it, or a dotted
    /// path inside its `data`. In either, `*` stands for every item of a list.
    pub async fn pooled(&self, caller: &Caller, handle: &str, select: &str, offset: usize) -> Result<Page> {
        let owner = Caller { own_runs_only: true, ..caller.clone() };
        let (run, journal) = self.recorded(&owner, handle).await?;
        let lifetime = self.0.config.handle_lifetime.unwrap_or(HANDLE_LIFETIME);
        let age = journal.last().map_or(0, |last| Timestamp::now().as_millisecond() - last.at.as_millisecond());
        if age > lifetime.millis() {
            return Err(Problem::new(
                Code::NotFound,
                format!("the handle `{handle}` has expired; call the skill again"),
            ));
        }
        let path: Vec<String> = match select.strip_prefix('/') {
            Some(pointer) => pointer.split('/').map(|part| part.replace("~1", "/").replace("~0", "~")).collect(),
            None => {
                let parts = select.split(['.', '[', ']']).filter(|part| !part.is_empty());
                ["data"].into_iter().chain(parts).map(str::to_owned).collect()
            }
        };
        let pointer = path.iter().fold(String::new(), |pointer, part| preview::child(&pointer, part));
        Page::of(selected(&pooled_parts(&json!(run.envelope())), &path)?.as_ref(), &pointer, offset)
    }
}

/// The rest of an envelope is never left out, and may name paths that a remote caller is not told.
fn pooled_parts(envelope: &Value) -> Value {
    let part = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        ("steps" | "approvals", Value::Array(inner)) => Some((key.clone(), inner.iter().map(pooled_parts).collect())),
        (name, _) => (POOLED.contains(&name) || POOLED_OF_CALL.contains(&name)).then(|| (key.clone(), value.clone())),
    };
    Value::Object(envelope.as_object().into_iter().flatten().filter_map(part).collect())
}

fn selected<'a>(value: &'a Value, path: &[String]) -> Result<Cow<'a, Value>> {
    let Some((part, rest)) = path.split_first() else { return Ok(Cow::Borrowed(value)) };
    let inner = match value {
        Value::Array(items) if part == "*" => {
            let mut column: Vec<_> = items.iter().map(|item| selected(item, rest)).collect();
            if !column.is_empty() && column.iter().all(Result::is_err) {
                return column.swap_remove(0);
            }
            return Ok(Cow::Owned(column.into_iter().map(|cell| cell.map_or(Value::Null, Cow::into_owned)).collect()));
        }
        Value::Array(items) => part.parse().ok().and_then(|at: usize| items.get(at)),
        _ => value.get(part),
    };
    let missing = || {
        let there = match value {
            Value::Object(members) => {
                format!("the fields {}", members.keys().take(20).cloned().collect::<Vec<_>>().join(", "))
            }
            Value::Array(items) => format!("{} items, numbered from 0", items.len()),
            _ => "a single value".to_owned(),
        };
        Problem::new(Code::NotFound, format!("the result has no `{part}`; at that place it has {there}"))
    };
    selected(inner.ok_or_else(missing)?, rest)
}
