//! What a load balancer or an orchestrator asks. Neither route needs a key.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};
use skillway::Problem;
use tokio::sync::Mutex;

use super::{Server, no_route};
use crate::cli::terminal;

/// Anyone may ask, so the services are asked no more often than this.
const FRESH_FOR: Duration = Duration::from_millis(250);

/// When the services were last asked, and what was wrong.
#[derive(Clone, Default)]
pub struct LastCheck(Arc<Mutex<Option<Check>>>);

/// When it was made, and what it found wrong.
type Check = (Instant, Option<Problem>);

pub fn routes() -> Router<Server> {
    Router::new().route("/healthz", get(alive).fallback(no_route)).route("/readyz", get(ready).fallback(no_route))
}

/// The process answers. Restarting it would not bring back a service that is away, so none is asked.
async fn alive() -> Json<Value> {
    Json(json!({ "status": "ok" }))
}

/// Requests sent here can be served now. The cause names hosts, so it goes to the log and not to the caller.
async fn ready(State(server): State<Server>) -> (StatusCode, Json<Value>) {
    let mut last = server.last_check.0.lock().await;
    if last.as_ref().is_none_or(|(at, _)| at.elapsed() > FRESH_FOR) {
        let (trouble, known) = (server.runtime.check_services().await.err(), last.take().and_then(|(_, known)| known));
        if let Some(problem) = trouble.clone().filter(|_| trouble != known) {
            terminal::warn(problem.context("not ready"));
        }
        *last = Some((Instant::now(), trouble));
    }
    match *last {
        Some((_, None)) => (StatusCode::OK, Json(json!({ "status": "ready" }))),
        _ => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({ "status": "unavailable" }))),
    }
}
