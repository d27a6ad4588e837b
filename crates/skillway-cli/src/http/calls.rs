//! Routing, planning and beginning runs.

use axum::extract::State;
use axum::response::Response;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillway::router::{Decision, Semantic};
use skillway::{Caller, Key, Object, Once, Plan, Request, Submission, public_id};

use super::extract::{Body, IdempotencyKey, Segment, invalid};
use super::reply::{self, Answer};
use super::{Server, public};

const MOST_CANDIDATES: usize = 100;

pub fn yes() -> bool {
    true
}

#[derive(Deserialize, JsonSchema)]
pub struct Context {
    /// Calls in one task share a loop guard.
    task: Option<String>,
    /// Whom the call is for. Needs the role `act_for_users`.
    user: Option<String>,
    /// An IANA name, such as `Asia/Shanghai`. Needs the role `act_for_users`.
    timezone: Option<String>,
}

impl Context {
    fn caller(self, key: &Key) -> Answer<Caller> {
        let caller = key.caller_for(self.user, self.timezone, self.task)?;
        match caller.context.timezone.as_ref().filter(|zone| jiff::tz::TimeZone::get(zone).is_err()) {
            Some(zone) => Err(invalid(format!("`{zone}` is not a time zone such as Asia/Shanghai"))),
            None => Ok(caller),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RouteRequest {
    #[schemars(length(min = 1))]
    request: String,
    /// How many candidates to give; 5 unless set.
    #[schemars(range(min = 1, max = MOST_CANDIDATES))]
    top: Option<usize>,
    #[serde(flatten)]
    context: Context,
}

#[derive(Serialize, JsonSchema)]
pub struct Route {
    #[schemars(with = "String", extend("enum" = ["match", "suggest", "none"]))]
    decision: Decision,
    /// From 0 to 1: how likely it is that there is a skill for the request.
    confidence: f64,
    /// Best first, whatever the decision.
    candidates: Vec<Candidate>,
    /// `pending` while the model is being fetched, and ranking is by keywords alone.
    #[schemars(with = "String")]
    encoder: Semantic,
}

#[derive(Serialize, JsonSchema)]
pub struct Candidate {
    id: String,
    name: String,
    score: f64,
    why: String,
    description: String,
}

pub async fn route(
    State(server): State<Server>,
    Extension(key): Extension<Key>,
    Body(body): Body<RouteRequest>,
) -> Answer<Json<Route>> {
    let top = Some(body.top.unwrap_or(5)).filter(|top| (1..=MOST_CANDIDATES).contains(top));
    let top = top.ok_or_else(|| invalid(format!("`top` must be from 1 to {MOST_CANDIDATES}")))?;
    let route = server.runtime.route(&body.context.caller(&key)?, &body.request, top).await?;
    let candidates = route.candidates.into_iter().map(|found| Candidate {
        id: public_id(&found.id),
        name: found.name,
        score: found.score,
        why: found.why,
        description: found.description,
    });
    let (decision, confidence, encoder) = (route.decision, route.confidence, route.encoder);
    Ok(Json(Route { decision, confidence, candidates: candidates.collect(), encoder }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlanRequest {
    #[schemars(length(min = 1))]
    request: String,
    /// Use this skill, and only read its parameters from the request.
    skill: Option<String>,
    #[serde(flatten)]
    context: Context,
}

pub async fn plan(
    State(server): State<Server>,
    Extension(key): Extension<Key>,
    Body(body): Body<PlanRequest>,
) -> Answer<Json<Plan>> {
    let caller = body.context.caller(&key)?;
    let skill = server.real_id(&caller, body.skill).await?;
    Ok(Json(public::plan(&caller, server.runtime.plan(&caller, &body.request, skill.as_deref()).await?)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskRequest {
    #[schemars(length(min = 1))]
    request: String,
    /// Use this skill, and only read its parameters from the request.
    skill: Option<String>,
    /// With `false`, the answer is the `trace_id` as soon as the run is on record.
    #[serde(default = "yes")]
    wait: bool,
    #[serde(flatten)]
    context: Context,
}

pub async fn ask(
    State(server): State<Server>,
    Extension(key): Extension<Key>,
    Extension(Caller { traceparent, .. }): Extension<Caller>,
    token: IdempotencyKey,
    Body(body): Body<AskRequest>,
) -> Answer<Response> {
    let caller = Caller { traceparent, ..body.context.caller(&key)? };
    let request = Request::Ask { request: body.request, skill: server.real_id(&caller, body.skill).await? };
    submit(&server, &caller, request, token, body.wait).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunRequest {
    #[serde(default)]
    input: Object,
    /// With `false`, the answer is the `trace_id` as soon as the run is on record.
    #[serde(default = "yes")]
    wait: bool,
    #[serde(flatten)]
    context: Context,
}

pub async fn run(
    State(server): State<Server>,
    Extension(key): Extension<Key>,
    Segment(name): Segment,
    Extension(Caller { traceparent, .. }): Extension<Caller>,
    token: IdempotencyKey,
    Body(body): Body<RunRequest>,
) -> Answer<Response> {
    let caller = Caller { traceparent, ..body.context.caller(&key)? };
    let request = Request::Run { skill: server.runtime.real_id(&caller, name).await?, input: body.input };
    submit(&server, &caller, request, token, body.wait).await
}

async fn submit(
    server: &Server,
    caller: &Caller,
    request: Request,
    token: IdempotencyKey,
    wait: bool,
) -> Answer<Response> {
    let slot = server.runs.take()?;
    let submission = Submission { request, yes: false };
    let once = match token.0 {
        Some(token) => server.runtime.submit_once(caller, submission, &token, wait).await?,
        None => Once::Begun(server.runtime.submit(caller, submission).await?),
    };
    Ok(match once {
        Once::Begun(running) => reply::settle(server, running, wait, slot).await,
        Once::Repeated(envelope) => reply::outcome(server, *envelope),
    })
}

impl Server {
    pub async fn real_id(&self, caller: &Caller, name: Option<String>) -> Answer<Option<String>> {
        let Some(name) = name else { return Ok(None) };
        Ok(Some(self.runtime.real_id(caller, name).await?))
    }
}
