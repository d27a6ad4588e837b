//! One run: its result, what it waits for, and its trace.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde_json::{Value, json};
use skillway::skill::Schema;
use skillway::{
    Code, Decision, Envelope, Event, Problem, Request, Result, Role, Running, Span, SpanKind, Status, StepView,
    Submission,
};

use crate::cli::terminal::safe;
use crate::console::door::{Posted, Visit};
use crate::console::form::{self, Field};
use crate::console::layout::{APPROVALS, Page, RUNS};
use crate::console::parts::{self, address, badge, between, clip, count, milliseconds, time, tone, word};
use crate::console::{envelope, graph, waterfall};
use crate::http::extract::Segment;
use crate::http::reply::Answer;
use crate::http::{Slot, public};

/// A run that takes longer is watched on its page.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_GRAPHS: usize = 12;
const MOST_PARAMETERS: usize = 500;

pub async fn begin(visit: &Visit, request: Request) -> Result<Redirect> {
    let (caller, slot) = (visit.caller_with(Role::Call)?, visit.server.runs.take()?);
    let is_from_form = matches!(request, Request::Run { .. });
    let running = visit.server.runtime.submit(&caller, Submission { request, yes: false }).await?;
    let id = running.trace_id().to_owned();
    let error = follow(visit, running, slot).await;
    match error.filter(|error| is_from_form && error.is(Code::InvalidInput)) {
        Some(mistake) => Err(mistake),
        None => Ok(Redirect::to(&address("runs", &id))),
    }
}

/// Gives the run's error, if it soon ends with one of its own rather than a step's.
async fn follow(visit: &Visit, running: Running, slot: Slot) -> Option<Problem> {
    running.is_under_way().await;
    let (id, server) = (running.trace_id().to_owned(), visit.server.clone());
    let session = std::sync::Arc::clone(&visit.session);
    let (tell, told) = tokio::sync::oneshot::channel();
    let result = tokio::spawn(async move {
        let whole = running.finish().await;
        session.share_result(&server.runtime, &whole).await.unwrap_or_else(crate::cli::terminal::warn);
        let envelope = public::envelope(&server, whole.clone());
        drop((
            slot,
            tell.send(envelope.error.clone().filter(|_| envelope.step.is_none() && envelope.steps.is_empty())),
        ));
        whole
    });
    visit.session.keep_result(&id, result);
    tokio::time::timeout(PATIENCE, told).await.ok()?.ok()?
}

fn asked(envelope: &Envelope) -> Vec<Field> {
    let all = envelope.schema.clone().map(|schema| form::fields(&Schema::new(schema))).unwrap_or_default();
    let is_missing = |field: &Field| envelope.missing.iter().flatten().any(|name| *name == field.name);
    all.into_iter().filter(is_missing).map(Field::into_required).collect()
}

pub async fn resume(visit: Visit, Segment(id): Segment, posted: Posted) -> Answer<Response> {
    match answer(&visit, &id, &posted).await {
        Err(mistake) if mistake.is(Code::InvalidInput) || mistake.is(Code::InvalidOutput) => {
            Ok((StatusCode::UNPROCESSABLE_ENTITY, page(&visit, &id, &posted, Some(mistake)).await?).into_response())
        }
        other => Ok(other.map(|()| Redirect::to(&address("runs", &id)))?.into_response()),
    }
}

async fn answer(visit: &Visit, id: &str, posted: &Posted) -> Result<()> {
    let (runtime, caller) = (&visit.server.runtime, visit.caller_with(Role::Call)?);
    let slot = visit.server.runs.take()?;
    let given = |name: &str| Some(posted.get(name).trim()).filter(|text| !text.is_empty());
    let input = match given("result") {
        Some(result) => Some(form::parse_json("result", result)?),
        None => {
            let input = form::read(&asked(&runtime.result(&caller, id).await?), posted)?;
            (!input.is_empty()).then_some(Value::Object(input))
        }
    };
    let answer = match given("answer") {
        Some(words) => Some(runtime.real_id(&caller, words.to_owned()).await?),
        None if input.is_none() => return Err(Problem::new(Code::InvalidInput, "fill in one of the fields")),
        None => None,
    };
    follow(visit, runtime.decide(&caller, id, Decision::Resume { answer, input }).await?, slot).await;
    Ok(())
}

pub async fn cancel(visit: Visit, Segment(id): Segment) -> Answer<Redirect> {
    visit.server.runtime.decide(&visit.caller_with(Role::Call)?, &id, Decision::Cancel).await?.finish().await;
    Ok(Redirect::to(&address("runs", &id)))
}

pub async fn show(visit: Visit, Segment(id): Segment) -> Answer<Page> {
    page(&visit, &id, &Posted::default(), None).await
}

async fn page(visit: &Visit, id: &str, posted: &Posted, mistake: Option<Problem>) -> Answer<Page> {
    let mut trace = visit.server.runtime.trace(&visit.reader()?, id).await?;
    trace.result = public::envelope(&visit.server, trace.result);
    trace.timeline = public::timeline(&visit.server, trace.timeline);
    let has_ended = trace.events.iter().any(|entry| matches!(entry.event, Event::Ended { .. }));
    if has_ended
        && let Some(whole) = visit.session.take_result(id).await?
        && whole.status == trace.result.status
    {
        trace.result = public::envelope(&visit.server, whole);
    }
    let (result, first, last) = (&trace.result, trace.events.first(), trace.events.last());
    let origin = first.and_then(|entry| if let Event::Requested(origin) = &entry.event { Some(origin) } else { None });
    let waits_for_program = result.status == Status::Running && result.reply.is_some();
    let is_moving = !has_ended && !waits_for_program && matches!(result.status, Status::Running | Status::Success);
    let is_own = origin.is_some_and(|origin| origin.caller.name() == visit.session.key.id) && visit.has(Role::Call);
    let title = result.skill.as_deref().unwrap_or("Run");
    let content = html! {
        div #live data-poll[is_moving] {
            header.top {
                a.back href=(RUNS.path) { "Runs" }
                h1 data-summary { (title) " " (badge(result.status)) }
                p.meta {
                    @if let Some(origin) = origin { span { (origin.caller.name()) } }
                    @if let Some((first, last)) = first.zip(last) {
                        span { (time(first.at)) }
                        @if has_ended { span { (milliseconds(between(first.at, last.at))) } }
                    }
                    code { (id) }
                }
            }
            section.card #result {
                @if let Some(request) = trace.timeline.spans.first().and_then(|run| run.attributes.text.as_ref()) { blockquote { (clip(request, 2000)) } }
                (envelope::show(result))
                @if !result.approvals.is_empty() {
                    p.muted {
                        @if visit.has(Role::Approve) && !is_own { a href=(APPROVALS.path) { "Decide under Approvals" } }
                        @else { "Another key with the role " code { "approve" } " must decide." }
                    }
                }
                @if let Some(problem) = mistake { (visit.mistake(problem)) }
                @if is_own && !has_ended { (next_moves(visit, id, result, posted)) }
            }
            (flows(&trace.steps))
            section.card { h2 { "Timeline" } (waterfall::draw(&trace.timeline)) }
            (reasons(&trace.timeline.spans))
        }
    };
    Ok(visit.page(&RUNS, title, content))
}

fn next_moves(visit: &Visit, id: &str, waiting: &Envelope, posted: &Posted) -> Markup {
    let (action, fields) = (address("runs", id), asked(waiting));
    html! {
        @if matches!(waiting.status, Status::NeedsInput | Status::Instructions) {
            // A question may be answered a piece at a time, or in words.
            form.fields method="post" action=(action) novalidate {
                (visit.token())
                @if let Some(candidates) = &waiting.candidates {
                    div.actions {
                        @for candidate in candidates {
                            button name="answer" value=[candidate["id"].as_str()] title=[candidate["description"].as_str()] {
                                (candidate["name"].as_str().unwrap_or_default())
                            }
                        }
                    }
                } @else {
                    (form::controls(&fields, posted))
                    @if waiting.status == Status::Instructions {
                        div.field { label for="step-result" { "The step's result " span { "JSON" } } textarea #step-result name="result" rows="3" { (posted.get("result")) } }
                    }
                    div.field {
                        label for="answer" { @if fields.is_empty() { "Answer in words" } @else { "Or answer in words" } }
                        input #answer type="text" name="answer" value=(posted.get("answer")) autocomplete="off";
                    }
                    div.actions { button.primary { "Go on" } }
                }
            }
        }
        form.actions method="post" action={ (action) "/cancel" } { (visit.token()) button.danger { "Cancel the run" } }
    }
}

/// A graph for the plan and for each step that has steps of its own.
fn flows(steps: &[StepView]) -> Markup {
    let mut groups: Vec<(&str, Vec<graph::Node>)> = vec![("", Vec::new())];
    // For each depth down to the current step, the group that its steps go into.
    let mut open = vec![0];
    for step in steps {
        open.truncate(step.depth + 1);
        let (parent, siblings) = &mut groups[open[open.len() - 1]];
        let (state, own) = (word(step.state), step.step.strip_prefix(*parent).unwrap_or(&step.step));
        let what = step.error.as_ref().or(step.skill.as_ref()).map(|what| format!(" · {what}")).unwrap_or_default();
        siblings.push(graph::Node {
            id: step.step.clone(),
            label: own.trim_start_matches(['/', '!']).to_owned(),
            note: format!("{state}{what}"),
            tone: if state == "pending" { "plain" } else { tone(&state) },
            after: step.after.clone(),
        });
        open.push(groups.len());
        groups.push((&step.step, Vec::new()));
    }
    groups.retain(|(parent, nodes)| nodes.len() > usize::from(parent.is_empty()));
    html! {
        @if !groups.is_empty() {
            section.card {
                h2 { "Flow" }
                @for (parent, nodes) in groups.iter().take(MOST_GRAPHS) {
                    @if groups.len() > 1 && !parent.is_empty() { h3 { (parent) } }
                    (graph::draw(nodes))
                }
                @if groups.len() > MOST_GRAPHS { p.muted { "And " (count(groups.len() - MOST_GRAPHS, "more group")) "." } }
            }
        }
    }
}

/// Why this skill, and why these values.
fn reasons(spans: &[Span]) -> Markup {
    let rows = spans.iter().flat_map(|span| span.attributes.parameters.iter().map(move |parameter| (span, parameter)));
    let rows: Vec<_> = rows.take(MOST_PARAMETERS).collect();
    html! {
        @for span in spans.iter().filter(|span| span.kind == SpanKind::Route) {
            section.card { h2 { "Routing" } (parts::route(&json!(span.attributes))) }
        }
        @if !rows.is_empty() {
            section.card.flush {
                h2 { "Parameters" @if rows.len() == MOST_PARAMETERS { ": the first " (MOST_PARAMETERS) } }
                table {
                    thead { tr { th { "Step" } th { "Name" } th { "Value" } th { "Came from" } } }
                    tbody {
                        @for (span, parameter) in rows {
                            tr {
                                td { (span.name) }
                                td { (parameter.name) }
                                td { code { (safe(clip(&parameter.value.to_string(), 300))) } }
                                td {
                                    (parameter.source)
                                    @if let Some(words) = &parameter.words { ": " q { (clip(words, 300)) } }
                                    @if let Some(how) = &parameter.how { span.muted { " by " (how) } }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
