//! One skill, and the form that runs it.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use skillway::skill::contract::Step;
use skillway::{Access, Code, Problem, Request, Result, Role, Skill, input_object, public_id};

use super::run;
use crate::console::door::{Posted, Visit};
use crate::console::form::{self, Field};
use crate::console::layout::{LIBRARY, Page, RUNS};
use crate::console::parts::{address, notice, with_query};
use crate::console::{graph, markdown};
use crate::http::extract::Segment;
use crate::http::reply::Answer;

async fn find(visit: &Visit, name: &str) -> Result<Skill> {
    visit.server.runtime.skill(&visit.caller(), name).await
}

fn inputs(skill: &Skill) -> Vec<Field> {
    skill.contract.input_schema.as_ref().map(form::fields).unwrap_or_default()
}

pub async fn show(visit: Visit, Segment(name): Segment) -> Answer<Page> {
    Ok(page(&visit, &find(&visit, &name).await?, &Posted::default(), None))
}

pub async fn run(visit: Visit, Segment(name): Segment, posted: Posted) -> Answer<Response> {
    let skill = find(&visit, &name).await?;
    let begun = async { run::begin(&visit, request(&skill, &posted)?).await };
    match begun.await {
        Err(problem) if problem.is(Code::InvalidInput) => {
            Ok((StatusCode::UNPROCESSABLE_ENTITY, page(&visit, &skill, &posted, Some(problem))).into_response())
        }
        other => Ok(other?.into_response()),
    }
}

fn request(skill: &Skill, posted: &Posted) -> Result<Request> {
    let (id, words) = (skill.id.clone(), posted.get("request").trim());
    if !words.is_empty() {
        return Ok(Request::Ask { request: words.to_owned(), skill: Some(id) });
    }
    let mut input = input_object(posted.get("input").into())?;
    input.extend(form::read(&inputs(skill), posted)?);
    Ok(Request::Run { skill: id, input })
}

fn page(visit: &Visit, skill: &Skill, posted: &Posted, mistake: Option<Problem>) -> Page {
    let contract = &skill.contract;
    let outputs = contract.output_schema.as_ref().map(form::fields).unwrap_or_default();
    let content = html! {
        header.top {
            a.back href=(LIBRARY.path) { "Library" }
            h1 { (skill.name) @if let Some(version) = &contract.version { " " span.badge.plain { (version) } } }
            p { (skill.description) }
        }
        @if let Some(reason) = &contract.deprecated { (notice("warn", &format!("Deprecated: {reason}"))) }
        @if !contract.steps.is_empty() {
            section.card { h2 { "Flow" } (graph::draw(&contract.steps.iter().map(node).collect::<Vec<_>>())) }
        }
        div.columns {
            div {
                @if visit.has(Role::Call) { (run_form(visit, skill, posted, mistake)) }
                @if !skill.body.trim().is_empty() { section.card { h2 { "Instructions" } (markdown::render(&skill.body)) } }
            }
            aside {
                section.card {
                    h2 { "Contract" }
                    (facts(skill))
                    @if visit.reader().is_ok() { p { a href=(with_query(RUNS.path, &[("skill", &skill.name)])) { "See its runs" } } }
                }
                @if !outputs.is_empty() {
                    section.card {
                        h2 { "Output" }
                        dl.stacked {
                            @for field in &outputs {
                                dt { code { (field.name) } " " (field.kind().unwrap_or_default()) }
                                dd { (field.description()) }
                            }
                        }
                    }
                }
            }
        }
    };
    visit.page(&LIBRARY, &skill.name, content)
}

fn run_form(visit: &Visit, skill: &Skill, posted: &Posted, mistake: Option<Problem>) -> Markup {
    let has_fields = skill.contract.input_schema.as_ref().is_some_and(|schema| schema.fields().next().is_some());
    html! {
        form.card.fields method="post" action=(address("skills", &public_id(&skill.id))) {
            h2 { "Run" }
            (visit.token())
            @if let Some(problem) = mistake { (visit.mistake(problem)) }
            @if has_fields {
                (form::controls(&inputs(skill), posted))
            } @else {
                @let (name, form) = if skill.is_executable() { ("input", "JSON") } else { ("request", "words") };
                div.field {
                    label for=(name) { (name) " " span { (form) " · optional" } }
                    textarea id=(name) name=(name) rows="2" { (posted.get(name)) }
                }
            }
            div.actions { button.primary { "Run" } }
        }
    }
}

fn facts(skill: &Skill) -> Markup {
    let contract = &skill.contract;
    let kind = match (&contract.run, contract.steps.len()) {
        (Some(_), _) => "One call",
        (None, 0) => "Instructions",
        (None, _) => "A flow",
    };
    let access = Some(Access::requested_by(contract)).filter(|access| !access.is_empty());
    let rows: [(&str, Vec<String>); 9] = [
        ("Kind", vec![kind.to_owned()]),
        // Paths are the server's business.
        ("Network", access.map(|access| access.network).unwrap_or_default()),
        ("Use when", contract.triggers.clone()),
        ("Not for", contract.not_for.clone()),
        ("Examples", contract.examples.iter().take(5).map(|example| example.text.clone()).collect()),
        ("Needs", contract.needs.clone()),
        ("Falls back to", contract.fallback_skill.iter().cloned().collect()),
        ("Usually takes", contract.expected_duration.iter().map(ToString::to_string).collect()),
        ("Error codes", contract.failure_modes.keys().cloned().collect()),
    ];
    html! {
        dl.stacked {
            @for (label, values) in rows.iter().filter(|(_, values)| !values.is_empty()) {
                dt { (label) }
                @for value in values { dd { (value) } }
            }
        }
    }
}

fn node(step: &Step) -> graph::Node {
    let manner = match (&step.for_each, &step.when) {
        (Some(_), _) => " · for each",
        (None, Some(_)) => " · conditional",
        (None, None) => "",
    };
    graph::Node {
        id: step.id.clone(),
        label: step.id.clone(),
        note: format!("{}{manner}", step.skill.as_deref().unwrap_or("inline")),
        tone: "plain",
        after: step.depends_on().into_iter().collect(),
    }
}
