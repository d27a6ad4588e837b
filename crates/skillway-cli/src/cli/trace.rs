//! `trace`: a run as a timeline.

use serde_json::{Value, json};
use skillway::{Parameter, Result, Span, SpanKind, SpanStatus, Trace};

use super::session::Session;
use super::terminal::{bold, clip, dim, green, red, yellow};

const WIDTH: usize = 160;
/// Of the two columns of times, with the gaps after them.
const MARGIN: usize = 22;

pub async fn show(session: &Session, id: &str) -> Result<u8> {
    session.print(&session.runtime()?.trace(&session.caller(), id).await?, text);
    Ok(0)
}

fn text(trace: &Trace) -> String {
    let spans = &trace.timeline.spans;
    let began = spans.first().map(|run| run.start).unwrap_or_default();
    let date = began.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T %Z").to_string();
    let mut lines =
        vec![format!("{} {}", bold(&trace.trace_id), dim(date)), dim(format!("{:>9}  {:>9}", "at", "took"))];
    for span in spans {
        let (at, indent) = (span.start.duration_since(began).as_secs_f64() * 1e3, "  ".repeat(span.depth));
        let times = dim(format!("{:>9}  {:>9}", time(at), time(span.duration_ms())));
        let heading = format!("{} {} {}", bold(name(span)), status(span), clip(&notes(span).join(", "), WIDTH));
        lines.push(format!("{times}  {indent}{}", heading.trim_end()));
        // A step's error is usually that of its last attempt, and the run's that of its step.
        let is_told = || spans.iter().any(|other| other.depth > span.depth && other.error == span.error);
        let error = span.error.iter().filter(|_| span.kind == SpanKind::Attempt || !is_told());
        let details = details(span, &spans[0]).into_iter().chain(error.map(|error| format!("{}: {error}", error.code)));
        lines.extend(details.map(|detail| format!("{:MARGIN$}{indent}  {}", "", clip(&detail, WIDTH))));
    }
    let (input, output) = trace.timeline.tokens();
    if input.max(output) > 0 {
        lines.push(dim(format!("In all {input} + {output} tokens.")));
    }
    lines.join("\n")
}

fn time(milliseconds: f64) -> String {
    match milliseconds {
        ..1e3 => format!("{milliseconds:.1} ms"),
        ..60e3 => format!("{:.2} s", milliseconds / 1e3),
        ..3600e3 => format!("{:.1} min", milliseconds / 60e3),
        _ => format!("{:.1} h", milliseconds / 3600e3),
    }
}

fn name(span: &Span) -> String {
    match span.kind {
        SpanKind::Wait => format!("wait for {}", span.name),
        SpanKind::Model => "model".to_owned(),
        _ => clip(&span.name, WIDTH),
    }
}

fn status(span: &Span) -> String {
    let word = span.attributes.decision.as_deref().unwrap_or(span.status.as_str());
    match span.status {
        SpanStatus::Ok if !matches!(word, "no_match" | "none" | "suggest" | "rejected") => green(word),
        SpanStatus::Error | SpanStatus::Lost => red(word),
        _ => yellow(word),
    }
}

/// What fits on the span's own line.
fn notes(span: &Span) -> Vec<String> {
    let (facts, is_step) = (&span.attributes, span.kind == SpanKind::Step);
    let verb = match span.kind {
        SpanKind::Run => "cancelled by",
        SpanKind::Step => "confirmed by",
        _ => "by",
    };
    let flag = |holds: bool, word: &str| holds.then(|| word.to_owned());
    let model = facts.model.as_ref().map(|call| {
        format!("{} by {}, {} + {} tokens", call.job.as_str(), call.model, call.input_tokens, call.output_tokens)
    });
    let notes = [
        facts.caller.as_ref().map(|caller| format!("by {caller}")),
        facts.confidence.map(|confidence| format!("confidence {confidence:.2}")),
        facts.skill.as_ref().filter(|skill| is_step && **skill != span.name).map(|skill| format!("skill {skill}")),
        facts.version.as_ref().filter(|_| is_step).map(|version| format!("version {version}")),
        facts.fallback_for.as_ref().map(|skill| format!("fallback for {skill}")),
        flag(facts.writes, "a write"),
        facts.decided_by.as_ref().map(|by| format!("{verb} {by}")),
        (span.kind == SpanKind::Attempt && span.attempt.is_some()).then(|| format!("queued {}", time(span.queued_ms))),
        flag(facts.cached && is_step, "from the cache"),
        flag(facts.degraded, "degraded"),
        model,
    ];
    notes.into_iter().flatten().collect()
}

fn details(span: &Span, run: &Span) -> Vec<String> {
    let facts = &span.attributes;
    let is_new = span.depth == 0 || facts.text != run.attributes.text;
    let text = facts.text.iter().filter(|_| is_new).map(|text| json!(text).to_string());
    let candidates = facts.candidates.iter().map(|found| format!("{:.2} {}: {}", found.score, found.name, found.why));
    let granted = Some(facts.granted_by.join(" and ")).filter(|by| !by.is_empty());
    let granted = granted.map(|by| format!(", granted by {by}")).unwrap_or_default();
    let access = (!facts.access.is_empty()).then(|| format!("access {}{granted}", facts.access));
    let output = facts.output.iter().map(|output| format!("gave {output}"));
    text.chain(candidates).chain(facts.parameters.iter().map(parameter)).chain(access).chain(output).collect()
}

fn parameter(given: &Parameter) -> String {
    let short = |value: &Value| clip(&value.to_string(), 50);
    let words = given.words.as_ref().map(|words| format!(" {}", short(&json!(words)))).unwrap_or_default();
    let how = given.how.as_ref().filter(|how| **how != given.source);
    let how = how.map(|how| format!(", by {how}")).unwrap_or_default();
    format!("{} = {} (from {}{words}{how})", given.name, short(&given.value), given.source)
}
