//! The web console. `door` signs people in and guards every request, each of the `pages` calls the `Runtime` as the
//! key's caller and renders, and the rest are the parts that pages are made of.

mod door;
mod envelope;
mod form;
mod graph;
mod layout;
mod markdown;
mod pages;
mod parts;
mod session;
mod waterfall;

use axum::http::header;
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Extension, Router, middleware};
use skillway::{Code, Problem};

use self::pages::{approvals, ask, library, releases, report, run, runs, skill};
use self::session::Sessions;
use crate::http::Server;
use crate::http::reply::Refusal;
use crate::report_page;

const HOME: &str = "/console";
/// These need no session, and so load while the store is away.
const ASSETS: [&str; 3] = ["/console/console.css", "/console/console.js", "/console/icon.svg"];
const STYLE: &str = include_str!("assets/console.css");

pub fn routes(server: &Server) -> Router<Server> {
    let absent = async || Refusal::from(Problem::new(Code::NotFound, "there is no such page"));
    let home = || get(async || Redirect::to(HOME));
    let signed_in = Router::new()
        .route(HOME, get(library::show))
        .route("/console/skills/{name}", get(skill::show).post(skill::run))
        .route("/console/ask", get(ask::show).post(ask::run))
        .route("/console/route", post(ask::route))
        .route("/console/runs", get(runs::show))
        .route("/console/runs/{id}", get(run::show).post(run::resume))
        .route("/console/runs/{id}/cancel", post(run::cancel))
        .route("/console/approvals", get(approvals::show).post(approvals::decide))
        .route("/console/releases", get(releases::list))
        .route("/console/releases/{name}", get(releases::show).post(releases::change))
        .route("/console/report", get(report::show))
        .route("/console/{*rest}", get(absent))
        .method_not_allowed_fallback(absent)
        .route_layer(middleware::from_fn(door::check_token))
        .route_layer(middleware::from_fn_with_state(server.clone(), door::let_in));
    signed_in
        .route("/", home())
        .route("/console/", home())
        .route("/console/sign-in", home().post(door::sign_in))
        .route("/console/sign-out", home().post(door::sign_out))
        .route(
            "/console/console.css",
            get(async || asset("text/css; charset=utf-8", [STYLE, report_page::STYLE].concat())),
        )
        .route("/console/console.js", get(async || asset("text/javascript", include_str!("assets/console.js"))))
        .route("/console/icon.svg", get(async || asset("image/svg+xml", include_str!("assets/icon.svg"))))
        .method_not_allowed_fallback(absent)
        .route_layer(middleware::from_fn_with_state(server.clone(), door::surround))
        .route_layer(Extension(Sessions::new(&server.runtime)))
}

fn asset(kind: &'static str, text: impl IntoResponse) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, kind)], text)
}
