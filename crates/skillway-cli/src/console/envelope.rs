//! An envelope as part of a page.

use maud::{Markup, html};
use skillway::{Action, Envelope, Proposal, Status};

use super::markdown;
use super::parts::{badge, candidates, json_block, notice, sentence, time};
use crate::cli::terminal::safe;

/// It must have been made public.
pub fn show(envelope: &Envelope) -> Markup {
    html! {
        @if envelope.steps.is_empty() { (outcome(envelope)) }
        @for step in &envelope.steps {
            h3 { (step.skill.as_deref().unwrap_or_default()) " " (badge(step.status)) }
            (outcome(step))
        }
        @for part in envelope.unmatched.iter().flatten() { (notice("warn", &format!("No skill fits this part: {part}"))) }
    }
}

fn outcome(envelope: &Envelope) -> Markup {
    html! {
        @if let Some(error) = &envelope.error {
            p.notice.bad { code { (error.code) } " " (sentence(&error.message)) }
            p.muted { "An end user is told: " (error.user_message) }
        }
        @if envelope.degraded {
            @let by = envelope.answered_by.as_deref().unwrap_or("a stand-in");
            (notice("warn", &format!("The skill could not answer, so this comes from {by}.")))
        }
        @if let Some(reply) = &envelope.reply { p.reply { (reply) } }
        @if let Some(question) = &envelope.question { p.reply { (question) } }
        @if let Some(data) = &envelope.data {
            details.data open[envelope.reply.is_none()] { summary { "Data" } (json_block(data)) }
        }
        @if envelope.cached { p.muted { "From the cache." } }
        @if let Some(instructions) = &envelope.instructions { (markdown::render(instructions)) }
        @for call in &envelope.approvals { (proposal(call)) }
        @match envelope.status {
            Status::NoMatch => {
                p.reply { "No skill fits this request." }
                (candidates(envelope.candidates.as_deref().unwrap_or_default()))
            }
            Status::Running if envelope.reply.is_none() => { p.muted { "It is running…" } }
            Status::Skipped => { p.muted { "A step before it did not succeed." } }
            _ => {}
        }
    }
}

pub fn proposal(call: &Proposal) -> Markup {
    html! {
        dl.facts {
            dt { "Skill" } dd { strong { (safe(&call.skill)) } " " span.muted { (call.version.as_deref().unwrap_or_default()) } }
            dt { "Why it waits" } dd { (sentence(&call.reason)) }
            dt { "Input" } dd { (json_block(&call.input)) }
            dt { "Runs" }
            dd {
                @match &call.run {
                    Action::Command(line) => { pre tabindex="0" { (safe(serde_json::json!(line))) } }
                    other => { (json_block(other)) }
                }
            }
            dt { "Access" } dd { (safe(&call.access)) }
            dt { "Expires" } dd { (time(call.expires_at)) }
        }
    }
}
