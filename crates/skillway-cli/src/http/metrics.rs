//! `/metrics`.

use axum::Extension;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use skillway::Caller;

use super::Server;
use super::reply::Answer;

pub async fn scrape(State(server): State<Server>, Extension(caller): Extension<Caller>) -> Answer<impl IntoResponse> {
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], server.runtime.metrics(&caller).await?))
}
