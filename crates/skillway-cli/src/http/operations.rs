//! The one table of the API. The router, the check of roles and the OpenAPI document are all made from it.

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};
use axum::{Router, middleware};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use skillway::release::{Diff, Published, Release, Releases};
use skillway::{Envelope, Key, KeyTerms, Plan, Role};

use super::{Server, admin, calls, feedback, gate, public, releases, runs, skills};

pub const RUN_SKILL: &str = "/v1/skills/{name}/run";

pub type Describe = fn(&mut SchemaGenerator) -> Schema;

pub struct Operation {
    pub id: &'static str,
    pub summary: &'static str,
    pub method: Method,
    pub path: &'static str,
    /// Any key will do when there is none.
    pub role: Option<Role>,
    pub query: Option<Describe>,
    pub body: Option<Describe>,
    pub answer: Describe,
    /// It sets a run going, and so may answer 202 or with the run's error.
    pub drives_run: bool,
    pub is_idempotent_by_key: bool,
    handler: MethodRouter<Server>,
}

#[rustfmt::skip]
pub fn all() -> Vec<Operation> {
    use Role::{Administer, Approve, Call, Publish, Review};
    vec![
        post("/v1/route", calls::route).named("route", "Say which skills fit a request")
            .role(Call).body::<calls::RouteRequest>().answer::<calls::Route>(),
        post("/v1/plan", calls::plan).named("plan", "Show what `ask` would run, without running it")
            .role(Call).body::<calls::PlanRequest>().answer::<Plan>(),
        post("/v1/ask", calls::ask).named("ask", "Pick the skill, fill its parameters and run it")
            .role(Call).body::<calls::AskRequest>().begins_run(),
        get("/v1/skills", skills::list).named("listSkills", "List the skills in the key's scope")
            .answer::<skills::Skills>(),
        get("/v1/skills/{name}", skills::show).named("getSkill", "Show a skill and its schemas")
            .answer::<skills::SkillDetails>(),
        post(RUN_SKILL, calls::run).named("runSkill", "Run a skill by name or id")
            .role(Call).body::<calls::RunRequest>().begins_run(),
        get("/v1/runs", runs::list).named("listRuns", "List the key's runs, newest first")
            .role(Call).query::<runs::RunsQuery>().answer::<runs::Runs>(),
        get("/v1/runs/{id}", runs::result).named("getRun", "Get a run's envelope as it stands")
            .role(Call),
        get("/v1/runs/{id}/trace", runs::trace).named("getTrace", "Show what happened in a run")
            .role(Call).answer::<public::PublicTrace>(),
        post("/v1/runs/{id}/resume", runs::resume).named("resumeRun", "Answer a run's question")
            .role(Call).body::<runs::ResumeRequest>().drives_run(),
        post("/v1/runs/{id}/cancel", runs::cancel).named("cancelRun", "Stop a run and everything under it")
            .role(Call),
        get("/v1/approvals", runs::approvals).named("listApprovals", "List others' runs that wait for approval")
            .role(Approve).query::<runs::ApprovalsQuery>().answer::<runs::Approvals>(),
        post("/v1/runs/{id}/approve", runs::approve).named("approveRun", "Let another caller's waiting write run")
            .role(Approve).body::<runs::ApproveRequest>().drives_run(),
        post("/v1/runs/{id}/reject", runs::reject).named("rejectRun", "Refuse another caller's waiting write")
            .role(Approve),
        post("/v1/feedback", feedback::teach).named("teach", "Teach the router, for every caller, where a request goes")
            .role(Review).body::<feedback::FeedbackRequest>().answer::<feedback::Feedback>(),
        get("/v1/feedback", feedback::list).named("listFeedback", "List the key's feedback")
            .role(Review).answer::<feedback::FeedbackList>(),
        delete("/v1/feedback/{id}", feedback::undo).named("undoFeedback", "Take back the key's feedback")
            .role(Review).answer::<feedback::Feedback>(),
        get("/v1/releases", releases::list).named("listReleases", "List or search the releases")
            .query::<releases::ReleasesQuery>().answer::<Releases>(),
        post("/v1/releases", releases::publish).named("publish", "Check and publish a skill")
            .role(Publish).body::<releases::PublishRequest>().answer::<Published>(),
        get("/v1/releases/{name}/diff", releases::diff).named("getReleaseDiff", "Show what a release changes")
            .answer::<Diff>(),
        post("/v1/releases/{name}/approve", releases::approve).named("approveRelease", "Approve another's release")
            .role(Review).body::<releases::ChangeRequest>().answer::<Release>(),
        post("/v1/releases/{name}/reject", releases::reject).named("rejectRelease", "Refuse a release")
            .role(Review).body::<releases::ChangeRequest>().answer::<Release>(),
        post("/v1/releases/{name}/promote", releases::promote).named("promoteRelease", "Make a canary live")
            .role(Publish).body::<releases::ChangeRequest>().answer::<Release>(),
        post("/v1/releases/{name}/rollback", releases::rollback).named("rollbackRelease", "Take a release back")
            .role(Publish).body::<releases::ChangeRequest>().answer::<Release>(),
        post("/v1/releases/{name}/deprecate", releases::deprecate).named("deprecateRelease", "Deprecate a release")
            .role(Publish).body::<releases::ChangeRequest>().answer::<Release>(),
        post("/v1/releases/{name}/pin", releases::pin).named("pinRelease", "Hold a caller at NAME@VERSION")
            .role(Administer).body::<releases::PinRequest>().answer::<Releases>(),
        get("/v1/key", admin::own_key).named("getOwnKey", "Show this key's roles, limits and use")
            .answer::<Key>(),
        get("/v1/keys", admin::keys).named("listKeys", "List every key")
            .role(Administer).answer::<admin::Keys>(),
        post("/v1/keys", admin::create_key).named("createKey", "Make a key")
            .role(Administer).body::<KeyTerms>().answer::<admin::NewKey>(),
        delete("/v1/keys/{name}", admin::revoke_key).named("revokeKey", "Revoke a key")
            .role(Administer).answer::<Key>(),
    ]
}

fn get<T: 'static>(path: &'static str, handler: impl Handler<T, Server>) -> Operation {
    Operation::new(Method::GET, path, on(MethodFilter::GET, handler))
}

fn post<T: 'static>(path: &'static str, handler: impl Handler<T, Server>) -> Operation {
    Operation::new(Method::POST, path, on(MethodFilter::POST, handler))
}

fn delete<T: 'static>(path: &'static str, handler: impl Handler<T, Server>) -> Operation {
    Operation::new(Method::DELETE, path, on(MethodFilter::DELETE, handler))
}

impl Operation {
    fn new(method: Method, path: &'static str, handler: MethodRouter<Server>) -> Self {
        Self {
            id: "",
            summary: "",
            method,
            path,
            role: None,
            query: None,
            body: None,
            answer: SchemaGenerator::subschema_for::<Envelope>,
            drives_run: false,
            is_idempotent_by_key: false,
            handler,
        }
    }

    fn named(self, id: &'static str, summary: &'static str) -> Self {
        Self { id, summary, ..self }
    }

    fn role(self, role: Role) -> Self {
        Self { role: Some(role), ..self }
    }

    fn query<T: JsonSchema>(self) -> Self {
        Self { query: Some(T::json_schema), ..self }
    }

    fn body<T: JsonSchema>(self) -> Self {
        Self { body: Some(SchemaGenerator::subschema_for::<T>), ..self }
    }

    fn answer<T: JsonSchema>(self) -> Self {
        Self { answer: SchemaGenerator::subschema_for::<T>, ..self }
    }

    fn drives_run(self) -> Self {
        Self { drives_run: true, ..self }
    }

    fn begins_run(self) -> Self {
        Self { is_idempotent_by_key: true, ..self.drives_run() }
    }

    pub fn add_to(self, router: Router<Server>) -> Router<Server> {
        let handler = match self.role {
            Some(role) => self.handler.route_layer(middleware::from_fn_with_state(role, gate::require_role)),
            None => self.handler,
        };
        router.route(self.path, handler)
    }
}
