//! Reading runs and going on with them.

use axum::extract::State;
use axum::response::Response;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway::{Caller, Decision, Envelope, Pending, RunFilter, RunSummary, Status, public_id};

use super::Server;
use super::calls::yes;
use super::extract::{Body, Query, Segment, invalid};
use super::public::{self, PublicTrace};
use super::reply::{self, Answer};

const LONGEST_LIST: u32 = 1000;

fn limit(asked: Option<u32>) -> Answer<u32> {
    let limit = Some(asked.unwrap_or(RunFilter::default().limit)).filter(|limit| (1..=LONGEST_LIST).contains(limit));
    limit.ok_or_else(|| invalid(format!("`limit` must be from 1 to {LONGEST_LIST}")))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunsQuery {
    #[schemars(with = "String", default)]
    skill: Option<String>,
    #[schemars(with = "Status", default)]
    status: Option<Status>,
    /// Begun at this time or later.
    #[schemars(with = "String", default, extend("format" = "date-time"))]
    since: Option<jiff::Timestamp>,
    /// Begun before this time.
    #[schemars(with = "String", default, extend("format" = "date-time"))]
    until: Option<jiff::Timestamp>,
    /// Whether it started a write.
    #[schemars(with = "bool", default)]
    writes: Option<bool>,
    /// The last `trace_id` of the page before.
    #[schemars(with = "String", default)]
    before: Option<String>,
    #[schemars(with = "u32", default, range(min = 1, max = LONGEST_LIST))]
    limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Runs {
    runs: Vec<RunSummary>,
}

pub async fn list(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Query(query): Query<RunsQuery>,
) -> Answer<Json<Runs>> {
    let RunsQuery { skill, status, since, until, writes: wrote, before, .. } = query;
    let filter = RunFilter { skill, status, since, until, wrote, before, caller: None, limit: limit(query.limit)? };
    Ok(Json(Runs { runs: server.runtime.runs(&caller, filter).await? }))
}

pub async fn result(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Segment(id): Segment,
) -> Answer<Json<Envelope>> {
    Ok(Json(public::envelope(&server, server.runtime.result(&caller, &id).await?)))
}

pub async fn trace(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Segment(id): Segment,
) -> Answer<Json<PublicTrace>> {
    Ok(Json(public::trace(&server, server.runtime.trace(&caller, &id).await?)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResumeRequest {
    /// The answer in words, or a candidate's name, id or number.
    answer: Option<String>,
    /// The missing input, or the result of a step that the caller carried out.
    input: Option<Value>,
    #[serde(default = "yes")]
    wait: bool,
}

pub async fn resume(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Segment(id): Segment,
    Body(body): Body<ResumeRequest>,
) -> Answer<Response> {
    let slot = server.runs.take()?;
    let decision = Decision::Resume { answer: server.real_id(&caller, body.answer).await?, input: body.input };
    Ok(reply::settle(&server, server.runtime.decide(&caller, &id, decision).await?, body.wait, slot).await)
}

pub async fn cancel(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Segment(id): Segment,
) -> Answer<Json<Envelope>> {
    let running = server.runtime.decide(&caller, &id, Decision::Cancel).await?;
    Ok(Json(public::envelope(&server, running.finish().await)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalsQuery {
    /// The last `trace_id` of the page before.
    #[serde(default)]
    after: String,
    #[schemars(with = "u32", default, range(min = 1, max = LONGEST_LIST))]
    limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Approvals {
    runs: Vec<Pending>,
}

pub async fn approvals(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Query(query): Query<ApprovalsQuery>,
) -> Answer<Json<Approvals>> {
    let mut runs = server.runtime.pending_approvals(&caller, &query.after, limit(query.limit)? as usize).await?;
    runs.iter_mut().flat_map(|run| &mut run.approvals).for_each(|proposal| proposal.id = public_id(&proposal.id));
    Ok(Json(Approvals { runs }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApproveRequest {
    /// Approve only the calls that were shown with these.
    fingerprints: Option<Vec<String>>,
    #[serde(default = "yes")]
    wait: bool,
}

pub async fn approve(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Segment(id): Segment,
    Body(body): Body<ApproveRequest>,
) -> Answer<Response> {
    let slot = server.runs.take()?;
    let decision = Decision::Approve { fingerprints: body.fingerprints };
    Ok(reply::settle(&server, server.runtime.decide_for_another(&caller, &id, decision).await?, body.wait, slot).await)
}

pub async fn reject(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Segment(id): Segment,
) -> Answer<Json<Envelope>> {
    let running = server.runtime.decide_for_another(&caller, &id, Decision::Reject).await?;
    Ok(Json(public::envelope(&server, running.finish().await)))
}
