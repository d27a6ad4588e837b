//! Typing a request, seeing where it would go, and running it.

use axum::response::Redirect;
use maud::{Markup, html};
use serde_json::json;
use skillway::{Request, Role, public_id};

use super::run;
use crate::console::door::{Posted, Visit};
use crate::console::layout::{ASK, Page};
use crate::console::parts::{self, empty, heading};
use crate::http::reply::Answer;

const CANDIDATES: usize = 5;

pub async fn show(visit: Visit) -> Answer<Page> {
    route(visit, Posted::default()).await
}

/// It changes nothing, and is posted only to keep people's words out of addresses and their logs.
pub async fn route(visit: Visit, posted: Posted) -> Answer<Page> {
    let (caller, words) = (visit.caller_with(Role::Call)?, posted.get("request"));
    if words.trim().is_empty() {
        return Ok(page(&visit, words, empty("Nothing typed yet", "Candidates and their reasons appear as you type.")));
    }
    let mut route = visit.server.runtime.route(&caller, words, CANDIDATES).await?;
    route.candidates.iter_mut().for_each(|candidate| candidate.id = public_id(&candidate.id));
    Ok(page(&visit, words, html! { section.card { h2 { "Candidates" } (parts::route(&json!(route))) } }))
}

pub async fn run(visit: Visit, posted: Posted) -> Answer<Redirect> {
    Ok(run::begin(&visit, Request::Ask { request: posted.get("request").to_owned(), skill: None }).await?)
}

fn page(visit: &Visit, words: &str, found: Markup) -> Page {
    let content = html! {
        (heading("Ask", "See which skill a request would go to, and why. Nothing runs until you press Run."))
        form.bar method="post" action="/console/route" data-live="/console/route" {
            (visit.token())
            input type="text" name="request" value=(words) placeholder="What do you want done?" aria-label="Request"
                autocomplete="off" required autofocus data-focus;
            button { "Route" }
            button.primary formaction=(ASK.path) { "Run" }
        }
        div #live { (found) }
    };
    visit.page(&ASK, "Ask", content)
}
