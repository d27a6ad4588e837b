//! Small pieces that several pages share.

use jiff::Timestamp;
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::terminal::safe;

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'~').remove(b'.').remove(b'@');

/// The address of one skill, run or release.
pub fn address(kind: &str, name: &str) -> String {
    format!("/console/{kind}/{}", utf8_percent_encode(name, SEGMENT))
}

pub fn with_query(path: &str, pairs: &[(&str, &str)]) -> String {
    let given = pairs.iter().filter(|(_, value)| !value.is_empty());
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish())
}

/// One page of `all`, and the links to its neighbours.
pub fn pager<'a, T>(all: &'a [T], size: usize, page: usize, path: &str, search: &str) -> (&'a [T], Markup) {
    let pages = all.len().div_ceil(size).max(1);
    let page = page.clamp(1, pages);
    let turn = |to: usize| with_query(path, &[("q", search), ("page", &to.to_string())]);
    let links = html! {
        @if pages > 1 {
            nav.pager aria-label="Pages" {
                @if page > 1 { a.button rel="prev" href=(turn(page - 1)) { "Previous" } }
                span.muted { "Page " (page) " of " (pages) }
                @if page < pages { a.button rel="next" href=(turn(page + 1)) { "Next" } }
            }
        }
    };
    (all.chunks(size).nth(page - 1).unwrap_or_default(), links)
}

/// The name that a status or state has in JSON.
pub fn word(state: impl Serialize) -> String {
    json!(state).as_str().unwrap_or_default().to_owned()
}

/// The class that colours a status or state.
pub fn tone(state: &str) -> &'static str {
    match state {
        "success" | "succeeded" | "instructions" | "match" | "live" | "added" => "good",
        "error" | "failed" | "rejected" | "rolled_back" | "removed" => "bad",
        "needs_input" | "needs_approval" | "waiting" | "suggest" | "pending" | "deprecated" | "writes" => "warn",
        "running" | "queued" | "canary" | "changed" => "busy",
        _ => "plain",
    }
}

pub fn badge(state: impl Serialize) -> Markup {
    let state = word(state);
    html! { span.badge.(tone(&state)) { (state.replace('_', " ")) } }
}

pub fn notice(tone: &str, text: &str) -> Markup {
    html! { p.notice.(tone) role=(if tone == "bad" { "alert" } else { "status" }) { (text) } }
}

pub fn empty(title: &str, hint: &str) -> Markup {
    html! { div.card.empty { strong { (title) } p { (hint) } } }
}

pub fn heading(title: &str, about: &str) -> Markup {
    html! { header.top { h1 { (title) } p { (about) } } }
}

/// A problem's message is a clause.
pub fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    let first: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
    format!("{first}{}{}", letters.as_str(), if message.ends_with(['.', '?', '!']) { "" } else { "." })
}

pub fn clip(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.to_owned(), |(at, _)| format!("{}…", text[..at].trim_end()))
}

/// With the characters that would reorder it spelled out, so that it reads as what it is.
pub fn json_block(value: impl Serialize) -> Markup {
    html! { pre tabindex="0" { (safe(format!("{:#}", json!(value)))) } }
}

/// In UTC, until the script puts it in the reader's own time.
pub fn time(at: Timestamp) -> Markup {
    html! { time datetime=(at) { (at.strftime("%F %T UTC")) } }
}

pub fn milliseconds(amount: f64) -> String {
    match amount {
        ..10.0 => format!("{amount:.1} ms"),
        ..1e3 => format!("{amount:.0} ms"),
        ..6e4 => format!("{:.2} s", amount / 1e3),
        ..3.6e6 => format!("{:.1} min", amount / 6e4),
        _ => format!("{:.1} h", amount / 3.6e6),
    }
}

pub fn between(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64() * 1e3
}

pub fn count(amount: usize, noun: &str) -> String {
    format!("{amount} {noun}{}", if amount == 1 { "" } else { "s" })
}

/// A route or a span of one. Any ids in it must be public.
pub fn route(route: &Value) -> Markup {
    let confidence = route["confidence"].as_f64().unwrap_or_default();
    let verdict = match route["decision"].as_str() {
        Some("match") => "The first skill fits.",
        Some("suggest") => "One of these may fit.",
        _ => "No skill fits.",
    };
    html! {
        p.verdict data-summary { (badge(&route["decision"])) " " (verdict) span.muted { (format!("{:.0}% confidence", confidence * 100.0)) } }
        @if route["encoder"] == "pending" { (notice("warn", "The routing model is not ready, so this is by keywords alone.")) }
        (candidates(route["candidates"].as_array().map_or(&[], Vec::as_slice)))
    }
}

pub fn candidates(candidates: &[Value]) -> Markup {
    let score = |candidate: &Value| candidate["score"].as_f64().unwrap_or_default();
    let best = candidates.iter().map(score).fold(f64::MIN_POSITIVE, f64::max);
    html! {
        ol.candidates {
            @for candidate in candidates {
                @let text = |key: &str| candidate[key].as_str().unwrap_or_default();
                li {
                    div {
                        a href=(address("skills", candidate["id"].as_str().unwrap_or(text("name")))) { (text("name")) }
                        p { (clip(text("description"), 160)) }
                        small { (text("why")) }
                    }
                    svg.meter aria-hidden="true" {
                        rect width="100%" height="100%" rx="3" {}
                        rect.fill width=(format!("{:.1}%", (score(candidate) / best).max(0.0) * 100.0)) height="100%" rx="3" {}
                    }
                    span.number { (format!("{:.2}", score(candidate))) }
                }
            }
        }
    }
}
