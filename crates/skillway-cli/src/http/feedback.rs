//! Teaching the router. A lesson holds for every caller, so these need a role.

use axum::extract::State;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillway::{Caller, Subject};

use super::Server;
use super::extract::{Body, Segment, invalid};
use super::reply::Answer;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FeedbackRequest {
    /// The words to learn from.
    request: Option<String>,
    /// In place of `request`: one of the key's runs.
    trace_id: Option<String>,
    /// The skill that should take the request, or `null` when none should.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schemars(extend("type" = ["string", "null"]), with = "String")]
    skill: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Feedback {
    id: i64,
    at: String,
    request: String,
    skill: Option<String>,
}

impl From<skillway::Feedback> for Feedback {
    fn from(given: skillway::Feedback) -> Self {
        Self { id: given.id, at: format!("{:.3}", given.at), request: given.request, skill: given.skill }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct FeedbackList {
    feedback: Vec<Feedback>,
}

pub async fn teach(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Body(body): Body<FeedbackRequest>,
) -> Answer<Json<Feedback>> {
    let subject = match (body.request, body.trace_id) {
        (Some(request), None) => Subject::Request(request),
        (None, Some(id)) => Subject::Run(id),
        _ => return Err(invalid("give either `request` or `trace_id`")),
    };
    let skill = server.real_id(&caller, body.skill).await?;
    Ok(Json(server.runtime.teach(&caller, subject, skill.as_deref()).await?.into()))
}

pub async fn list(State(server): State<Server>, Extension(caller): Extension<Caller>) -> Answer<Json<FeedbackList>> {
    let feedback = server.runtime.feedback(&caller).await?.into_iter().map(Feedback::from).collect();
    Ok(Json(FeedbackList { feedback }))
}

pub async fn undo(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Segment(id): Segment,
) -> Answer<Json<Feedback>> {
    let id = id.parse().map_err(|_| invalid(format!("`{id}` is not the number of a piece of feedback")))?;
    Ok(Json(server.runtime.undo_feedback(&caller, Some(id)).await?.into()))
}
