//! A timeline as OpenTelemetry spans, named by the GenAI conventions.
//!
//! A span can be sent only once, and a run may wait for days. So each time that a run stops, it sends the spans that
//! have ended since it last did. The first stretch is the root, and each later one is a `resume` span under it.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};
use skillway_engine::{Entry, Event, Run, Span, SpanKind, SpanStatus, Status, Traceparent, timeline};

use super::wire;

const INTERNAL: i32 = 1;
const CLIENT: i32 = 3;
const ERROR: i32 = 2;
/// Of one attribute with content.
const LONGEST_CONTENT: usize = 16 << 10;

/// What is the same for every run.
pub(super) struct Wording {
    pub content: bool,
    /// By a model's name in the config.
    pub providers: BTreeMap<String, &'static str>,
}

pub(super) fn spans(id: &str, journal: &[Entry], wording: &Wording) -> Vec<wire::Span> {
    let Some(Event::Requested(origin)) = journal.first().map(|entry| &entry.event) else { return Vec::new() };
    let caller = origin.caller.traceparent;
    let place = |key: &str| Traceparent::of_span(caller, id, key);
    let (mut spans, resumed) = (timeline(journal).spans, last_resumption(journal));
    let earlier = resumed.map(|seq| timeline(&journal[..seq]).spans).unwrap_or_default();
    let sent: HashSet<&str> = earlier.iter().filter(|span| !span.status.is_open()).map(|span| &*span.key).collect();
    let root = place(&spans[0].key).span;
    if let Some(seq) = resumed {
        (spans[0].key, spans[0].name, spans[0].start) = (format!("resume {seq}"), "resume".into(), journal[seq].at);
    }
    let is_due = |span: &&Span| span.parent.is_none() || !(span.status.is_open() || sent.contains(&*span.key));
    let message = |span: &Span| {
        let parent = match span.parent {
            None if resumed.is_none() => caller.map(|caller| caller.span),
            None | Some(0) => Some(root),
            Some(parent) => Some(place(&spans[parent].key).span),
        };
        encode(span, place(&span.key), parent, id, wording)
    };
    spans.iter().filter(is_due).map(message).collect()
}

/// Where the run was last taken up after waiting for someone. A driver that was killed had sent nothing.
fn last_resumption(journal: &[Entry]) -> Option<usize> {
    let mut run = Run::before(String::new(), journal).ok()?;
    let mut found = None;
    for (seq, entry) in journal.iter().enumerate() {
        if matches!(entry.event, Event::Resumed { .. })
            && !run.is_finished()
            && run.envelope().status != Status::Running
        {
            found = Some(seq);
        }
        run.apply(entry);
    }
    found
}

fn encode(span: &Span, place: Traceparent, parent: Option<u64>, id: &str, wording: &Wording) -> wire::Span {
    let (name, conventions) = conventions(span, id, wording);
    let has_failed = matches!(span.status, SpanStatus::Error | SpanStatus::Lost);
    let code = span.error.as_ref().map_or(span.status.as_str(), |error| &error.code);
    let groups = [
        conventions,
        facts(span, id),
        json!({"error.type": has_failed.then_some(code)}),
        if wording.content { content(span) } else { Value::Null },
    ];
    let attributes = groups.into_iter().filter_map(|group| group.as_object().cloned()).flatten();
    let status = has_failed.then(|| {
        // A message may quote the input that was wrong.
        let said = span.error.as_ref().filter(|_| wording.content).map_or(code, |error| &error.message);
        wire::Status { message: clip(said), code: ERROR }
    });
    wire::Span {
        trace_id: place.trace.to_be_bytes().into(),
        span_id: place.span.to_be_bytes().into(),
        name,
        kind: if span.kind == SpanKind::Model { CLIENT } else { INTERNAL },
        start_time_unix_nano: wire::nanoseconds(span.start),
        end_time_unix_nano: wire::nanoseconds(span.end.max(span.start)),
        attributes: wire::attributes(attributes),
        parent_span_id: parent.map(|parent| parent.to_be_bytes().into()).unwrap_or_default(),
        status,
    }
}

fn conventions(span: &Span, id: &str, wording: &Wording) -> (String, Value) {
    let facts = &span.attributes;
    let tool = |name: &str, skill: Option<&str>| {
        let attributes = json!({
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": format!("{id}/{}", facts.step.as_ref().unwrap_or(&span.key)),
            "gen_ai.skill.name": skill,
        });
        (format!("execute_tool {name}"), attributes)
    };
    match (span.kind, &facts.skill, &facts.model) {
        (SpanKind::Step, Some(skill), _) if span.status != SpanStatus::Skipped => tool(skill, Some(skill)),
        (SpanKind::Tool, ..) => tool(&span.name, None),
        (SpanKind::Model, _, Some(call)) => {
            let attributes = json!({
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": wording.providers.get(&call.entry),
                "gen_ai.request.model": call.model,
                "gen_ai.usage.input_tokens": call.input_tokens,
                "gen_ai.usage.output_tokens": call.output_tokens,
                "skillway.job": call.job,
            });
            (format!("chat {}", call.model), attributes)
        }
        (SpanKind::Run | SpanKind::Route, ..) => (format!("skillway {}", span.name), Value::Null),
        (SpanKind::Wait, ..) => (format!("wait for {}", span.name), Value::Null),
        (SpanKind::Attempt, ..) => ("attempt".to_owned(), Value::Null),
        _ => ("step".to_owned(), Value::Null),
    }
}

fn facts(span: &Span, id: &str) -> Value {
    let facts = &span.attributes;
    let list = |items: Vec<Value>| (!items.is_empty()).then_some(items);
    json!({
        "skillway.trace_id": id,
        "skillway.status": span.status.as_str(),
        "skillway.caller": facts.caller,
        "skillway.decision": facts.decision,
        "skillway.decided_by": facts.decided_by,
        "skillway.confidence": facts.confidence,
        "skillway.candidates": list(facts.candidates.iter().map(|candidate| json!(candidate.name)).collect()),
        "skillway.scores": list(facts.candidates.iter().map(|candidate| json!(candidate.score)).collect()),
        "skillway.step": facts.step,
        "skillway.skill": facts.skill,
        "skillway.version": facts.version,
        "skillway.attempt": span.attempt,
        "skillway.queued_ms": span.attempt.map(|_| span.queued_ms),
        "skillway.writes": facts.writes.then_some(true),
        "skillway.cached": facts.cached.then_some(true),
        "skillway.degraded": facts.degraded.then_some(true),
        "skillway.fallback_for": facts.fallback_for,
    })
}

fn content(span: &Span) -> Value {
    let facts = &span.attributes;
    let arguments: Value = facts.parameters.iter().map(|given| (given.name.as_str(), given.value.clone())).collect();
    let is_call = matches!(span.kind, SpanKind::Step | SpanKind::Tool);
    json!({
        "skillway.text": facts.text.as_deref().map(clip),
        "gen_ai.tool.call.arguments": is_call.then(|| clip(&arguments.to_string())),
        "gen_ai.tool.call.result": facts.output.as_ref().map(|output| clip(&output.to_string())),
    })
}

fn clip(text: &str) -> String {
    crate::models::clip(text, LONGEST_CONTENT)
}
