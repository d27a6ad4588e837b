//! The list of runs.

use maud::{Markup, html};
use serde::Deserialize;
use skillway::{Role, RunFilter, RunSummary, Status};

use crate::console::door::Visit;
use crate::console::layout::{Page, RUNS};
use crate::console::parts::{address, badge, between, empty, heading, milliseconds, time, with_query};
use crate::http::extract::Query;
use crate::http::reply::Answer;

const PAGE: usize = 50;
const STATUSES: [Status; 7] = [
    Status::Success,
    Status::Error,
    Status::NoMatch,
    Status::NeedsInput,
    Status::NeedsApproval,
    Status::Instructions,
    Status::Running,
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    skill: String,
    status: String,
    caller: String,
    before: String,
}

pub async fn show(visit: Visit, Query(query): Query<Filter>) -> Answer<Page> {
    let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let filter = RunFilter {
        skill: given(&query.skill),
        caller: given(&query.caller),
        status: STATUSES.into_iter().find(|status| status.as_str() == query.status),
        before: given(&query.before),
        limit: PAGE as u32 + 1,
        ..RunFilter::default()
    };
    let runs = visit.server.runtime.runs(&visit.reader()?, filter).await?;
    let sees_all = visit.has(Role::Administer);
    let content = html! {
        (heading("Runs", if sees_all { "Every caller's runs, newest first." } else { "This key's runs, newest first." }))
        form.bar action=(RUNS.path) {
            input type="search" name="skill" value=(query.skill) placeholder="Skill" aria-label="Skill" data-focus;
            @if sees_all {
                input type="search" name="caller" value=(query.caller) placeholder="Caller, such as key:shop" aria-label="Caller";
            }
            select name="status" aria-label="Status" {
                option value="" { "Any status" }
                @for status in STATUSES.map(Status::as_str) {
                    option value=(status) selected[status == query.status] { (status.replace('_', " ")) }
                }
            }
            button { "Filter" }
        }
        @if runs.is_empty() {
            (empty("No runs found", "A run appears here as soon as it begins."))
        } @else {
            div.card.flush {
                table {
                    thead { tr { th { "Skill" } th { "Status" } th { "Caller" } th { "Began" } th.number { "Took" } } }
                    tbody { @for run in runs.iter().take(PAGE) { (row(run)) } }
                }
            }
        }
        @if runs.len() > PAGE {
            @let same = [("skill", &*query.skill), ("status", &*query.status), ("caller", &*query.caller)];
            @let older = with_query(RUNS.path, &[&same[..], &[("before", &*runs[PAGE - 1].trace_id)]].concat());
            nav.pager aria-label="Pages" { a.button rel="next" href=(older) { "Older" } }
        }
    };
    Ok(visit.page(&RUNS, "Runs", content))
}

fn row(run: &RunSummary) -> Markup {
    html! {
        tr {
            td {
                a href=(address("runs", &run.trace_id)) { (run.skill.as_deref().unwrap_or("No skill")) }
                " " span.muted { (run.version.as_deref().unwrap_or_default()) }
            }
            td {
                (badge(run.status))
                @if run.wrote { " " (badge("wrote")) }
                @if let Some(code) = &run.error_code { " " code { (code) } }
            }
            td { (run.caller) }
            td { (time(run.started_at)) }
            td.number { @if run.ended { (milliseconds(between(run.started_at, run.updated_at))) } }
        }
    }
}
