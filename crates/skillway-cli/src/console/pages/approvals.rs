//! Other callers' writes that wait for a decision.

use maud::{Markup, html};
use serde::Deserialize;
use skillway::{Decision, Pending, Role};

use crate::console::door::{Posted, Visit};
use crate::console::envelope;
use crate::console::layout::{APPROVALS, Page};
use crate::console::parts::{address, badge, empty, heading, with_query};
use crate::http::extract::{Query, invalid};
use crate::http::public;
use crate::http::reply::Answer;

const PAGE: usize = 20;

#[derive(Deserialize)]
pub struct Place {
    #[serde(default)]
    after: String,
}

pub async fn show(visit: Visit, Query(place): Query<Place>) -> Answer<Page> {
    page(&visit, &place.after, html! {}).await
}

/// The outcome is shown here, since an approver need not be able to open the run.
pub async fn decide(visit: Visit, posted: Posted) -> Answer<Page> {
    let (server, caller) = (&visit.server, visit.caller_with(Role::Approve)?);
    let fingerprints = Some(posted.all("fingerprint").map(str::to_owned).collect());
    let (decision, done, _slot) = match posted.get("decision") {
        "approve" => (Decision::Approve { fingerprints }, "Approved", Some(server.runs.take()?)),
        "reject" => (Decision::Reject, "Rejected", None),
        _ => return Err(invalid("the decision must be `approve` or `reject`")),
    };
    let running = server.runtime.decide_for_another(&caller, posted.get("run"), decision).await?;
    let result = public::envelope(server, running.finish().await);
    let outcome = html! {
        section.card #result role="status" {
            h2 { (done) ": " (result.skill.as_deref().unwrap_or_default()) " " (badge(result.status)) }
            (envelope::show(&result))
        }
    };
    page(&visit, "", outcome).await
}

async fn page(visit: &Visit, after: &str, outcome: Markup) -> Answer<Page> {
    let runs = visit.server.runtime.pending_approvals(&visit.caller_with(Role::Approve)?, after, PAGE + 1).await?;
    let content = html! {
        (heading("Approvals", "Other callers' writes, oldest first. An approval covers exactly what is shown, once."))
        (outcome)
        @if runs.is_empty() { (empty("Nothing waits", "A write appears here when it needs a person.")) }
        @for run in runs.iter().take(PAGE) { (waiting(visit, run)) }
        @if runs.len() > PAGE {
            nav.pager aria-label="Pages" {
                a.button rel="next" href=(with_query(APPROVALS.path, &[("after", &runs[PAGE - 1].trace_id)])) { "Next" }
            }
        }
    };
    Ok(visit.page(&APPROVALS, "Approvals", content))
}

fn waiting(visit: &Visit, run: &Pending) -> Markup {
    html! {
        form.card method="post" action=(APPROVALS.path) {
            h2 { "Asked by " (run.caller) @if let Some(user) = run.user.as_ref().filter(|user| **user != run.caller) { ", for " (user) } }
            (visit.token())
            input type="hidden" name="run" value=(run.trace_id);
            @for call in &run.approvals {
                input type="hidden" name="fingerprint" value=(call.fingerprint);
                (envelope::proposal(call))
            }
            div.actions {
                button.primary name="decision" value="approve" { "Approve" }
                button.danger name="decision" value="reject" { "Reject" }
                @if visit.has(Role::Administer) { a href=(address("runs", &run.trace_id)) { "Open the run" } }
            }
        }
    }
}
