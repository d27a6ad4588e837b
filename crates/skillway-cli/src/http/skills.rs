//! The library, as a key sees it.

use axum::extract::State;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use skillway::skill::Schema;
use skillway::{Caller, Key, public_id};

use super::Server;
use super::extract::Segment;
use super::reply::Answer;

#[derive(Serialize, JsonSchema)]
pub struct Skills {
    skills: Vec<SkillSummary>,
}

#[derive(Serialize, JsonSchema)]
pub struct SkillSummary {
    /// Works wherever a name does, and tells namesakes apart.
    id: String,
    name: String,
    description: String,
    version: Option<String>,
}

pub async fn list(State(server): State<Server>, Extension(caller): Extension<Caller>) -> Answer<Json<Skills>> {
    let skills = server.runtime.skills(&caller).await?.into_iter().map(|skill| SkillSummary {
        id: public_id(&skill.id),
        name: skill.name,
        description: skill.description,
        version: skill.version,
    });
    Ok(Json(Skills { skills: skills.collect() }))
}

#[derive(Serialize, JsonSchema)]
pub struct SkillDetails {
    #[serde(flatten)]
    summary: SkillSummary,
    /// When false, running it gives its instructions.
    executable: bool,
    deprecated: Option<String>,
    triggers: Vec<String>,
    not_for: Vec<String>,
    input_schema: Option<Value>,
    output_schema: Option<Value>,
    /// The skill's own.
    error_codes: Vec<String>,
    /// What a call takes from a quota.
    cost: f64,
    expected_duration: Option<String>,
}

pub async fn show(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Segment(name): Segment,
) -> Answer<Json<SkillDetails>> {
    let skill = server.runtime.skill(&caller, &server.runtime.real_id(&caller, name).await?).await?;
    let (id, executable, contract) = (public_id(&skill.id), skill.is_executable(), skill.contract);
    Ok(Json(SkillDetails {
        executable,
        input_schema: contract.input_schema.as_ref().map(Schema::for_callers),
        output_schema: contract.output_schema.as_ref().map(|schema| schema.json().clone()),
        error_codes: contract.failure_modes.keys().cloned().collect(),
        cost: contract.cost.unwrap_or(Key::DEFAULT_COST),
        expected_duration: contract.expected_duration.map(|duration| duration.to_string()),
        summary: SkillSummary { id, name: skill.name, description: skill.description, version: contract.version },
        deprecated: contract.deprecated,
        triggers: contract.triggers,
        not_for: contract.not_for,
    }))
}
