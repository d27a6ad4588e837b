//! A run's spans as bars on one time axis. Each row opens to show what is known of it.

use jiff::Timestamp;
use maud::{Markup, html};
use skillway::{Span, SpanKind, SpanStatus, Timeline};

use super::parts::{between, clip, count, milliseconds, word};
use crate::cli::terminal::safe;

const MOST_SPANS: usize = 1000;
const DEEPEST_INDENT: usize = 6;
const LONGEST_VALUE: usize = 2000;
/// In percent, so that an instant can be seen.
const THINNEST: f64 = 0.4;

pub fn draw(timeline: &Timeline) -> Markup {
    let spans = &timeline.spans;
    let Some(began) = spans.first().map(|run| run.start) else { return html! {} };
    let whole = spans.iter().map(|span| between(began, span.end)).fold(0.001, f64::max);
    html! {
        div.waterfall {
            div.axis aria-hidden="true" { div { @for quarter in 0..=4 { span { (milliseconds(whole * f64::from(quarter) / 4.0)) } } } }
            @for span in spans.iter().take(MOST_SPANS) { (row(span, began, whole)) }
        }
        @if spans.len() > MOST_SPANS { p.muted { "And " (count(spans.len() - MOST_SPANS, "more span")) "." } }
    }
}

fn tone(span: &Span) -> &'static str {
    match (span.status, span.kind) {
        (SpanStatus::Error | SpanStatus::Lost, _) => "bad",
        (SpanStatus::Waiting, _) | (_, SpanKind::Wait) => "warn",
        (SpanStatus::Pending | SpanStatus::Skipped | SpanStatus::Cancelled, _) => "plain",
        (SpanStatus::Ok, SpanKind::Attempt | SpanKind::Tool) => "good",
        _ => "busy",
    }
}

fn row(span: &Span, began: Timestamp, whole: f64) -> Markup {
    let bar = |class: &str, from: f64, length: f64| {
        let (x, width) = ((from / whole * 100.0).clamp(0.0, 100.0 - THINNEST), (length / whole * 100.0).max(THINNEST));
        html! { rect.(class) x=(format!("{x:.2}%")) width=(format!("{width:.2}%")) y="7" height="14" rx="3" {} }
    };
    let (start, kind) = (between(began, span.start), word(span.kind));
    html! {
        details {
            summary {
                span.(format!("indent-{}", span.depth.min(DEEPEST_INDENT))) title=(span.name) {
                    (span.name.rsplit('/').next().unwrap_or_default()) " " @if !span.name.starts_with(&kind) { small { (kind) } }
                }
                svg.(tone(span)) aria-hidden="true" {
                    @if span.kind == SpanKind::Attempt && span.queued_ms >= 1.0 { (bar("queued", start - span.queued_ms, span.queued_ms)) }
                    (bar("bar", start, span.duration_ms()))
                }
                span.number {
                    @if span.status == SpanStatus::Ok { (milliseconds(span.duration_ms())) } @else { (span.status.as_str()) }
                }
            }
            dl.facts {
                @for (label, text) in facts(span, start) { dt { (label) } dd { (safe(clip(&text, LONGEST_VALUE))) } }
            }
        }
    }
}

fn facts(span: &Span, start: f64) -> impl Iterator<Item = (&'static str, String)> {
    let known = &span.attributes;
    let model =
        |call: &skillway::ModelCall| format!("{}, {} + {} tokens", call.model, call.input_tokens, call.output_tokens);
    let all = [
        ("Time", Some(format!("{}, from {}", milliseconds(span.duration_ms()), milliseconds(start)))),
        ("Queued", (span.queued_ms >= 0.1).then(|| milliseconds(span.queued_ms))),
        (
            "Skill",
            known.skill.as_ref().map(|skill| format!("{skill} {}", known.version.as_deref().unwrap_or_default())),
        ),
        ("In place of", known.fallback_for.clone()),
        ("Words", known.text.clone()),
        ("Outcome", known.decision.clone()),
        ("Decided by", known.decided_by.clone()),
        ("Access", (!known.access.is_empty()).then(|| known.access.to_string())),
        ("Granted by", (!known.granted_by.is_empty()).then(|| known.granted_by.join(", "))),
        ("Model", known.model.as_ref().map(model)),
        ("Error", span.error.as_ref().map(|error| format!("{}: {}", error.code, error.message))),
        (if known.cached { "From the cache" } else { "Output" }, known.output.as_ref().map(ToString::to_string)),
    ];
    all.into_iter().filter_map(|(label, text)| Some((label, text?)))
}
