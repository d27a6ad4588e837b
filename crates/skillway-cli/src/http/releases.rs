//! The team's market: publishing, reviewing, finding and downloading releases.

use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use skillway::release::{Diff, Published, Release, ReleaseAction, Releases};
use skillway::{Caller, Result};

use super::extract::{Body, Query, Segment, invalid};
use super::reply::{self, Answer};
use super::{Server, gate};

const INDEX_SCHEMA: &str = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReleasesQuery {
    /// Only this skill's, with their history.
    pub name: Option<String>,
    /// Only the current releases that fit these words.
    pub search: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PublishRequest {
    /// A zip or tar.gz with SKILL.md at its top, in base64.
    pub archive: String,
    /// For a skill whose files give no name.
    pub name: Option<String>,
    pub canary_percent: Option<u8>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangeRequest {
    /// Act only on the release with this digest, as its diff gave it.
    pub digest: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PinRequest {
    /// A key's or an agent's name.
    pub caller: String,
}

pub async fn list(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Query(query): Query<ReleasesQuery>,
) -> Answer<Json<Releases>> {
    Ok(Json(match query.search {
        Some(words) => {
            Releases { releases: server.runtime.search_releases(&caller, &words).await?, ..Releases::default() }
        }
        None => server.runtime.releases(&caller, query.name.as_deref()).await?,
    }))
}

pub async fn publish(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Body(request): Body<PublishRequest>,
) -> Answer<Json<Published>> {
    let archive = BASE64_STANDARD
        .decode(&request.archive)
        .map_err(|error| invalid(format!("`archive` is not base64: {error}")))?;
    let _slot = server.runs.take()?;
    Ok(Json(server.runtime.publish_archive(&caller, &archive, request.name.as_deref(), request.canary_percent).await?))
}

pub async fn diff(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Segment(reference): Segment,
) -> Answer<Json<Diff>> {
    Ok(Json(server.runtime.release_diff(&caller, &reference).await?))
}

macro_rules! changes {
    ($($handler:ident: $action:ident),*) => {$(
        pub async fn $handler(
            State(server): State<Server>,
            Extension(caller): Extension<Caller>,
            Segment(reference): Segment,
            Body(request): Body<ChangeRequest>,
        ) -> Answer<Json<Release>> {
            let digest = request.digest.as_deref();
            Ok(Json(server.runtime.change_release(&caller, &reference, ReleaseAction::$action, digest).await?))
        }
    )*};
}
changes!(approve: Approve, reject: Reject, promote: Promote, rollback: Rollback, deprecate: Deprecate);

pub async fn pin(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Segment(reference): Segment,
    Body(request): Body<PinRequest>,
) -> Answer<Json<Releases>> {
    Ok(Json(server.runtime.pin_release(&caller, &reference, &request.caller).await?))
}

#[derive(Deserialize)]
pub struct IndexQuery {
    skill: Option<String>,
}

/// The well-known index, which with no key lists only what is public.
pub async fn index(State(server): State<Server>, headers: HeaderMap, Query(query): Query<IndexQuery>) -> Response {
    openly(&server, async {
        let offers = server.runtime.offers(visitor(&server, &headers).await?.as_ref(), query.skill.as_deref()).await?;
        let entry = |offer: skillway::release::Offer| {
            let Release { name, description, version, .. } = offer.release;
            let file = percent_encoding::utf8_percent_encode(&name, FILE_NAME);
            let url = format!("archives/{file}@{version}.tar.gz");
            json!({ "name": name, "description": description, "type": "archive", "url": url, "digest": offer.archive_digest })
        };
        Ok(Json(json!({ "$schema": INDEX_SCHEMA, "skills": offers.into_iter().map(entry).collect::<Vec<_>>() })).into_response())
    })
    .await
}

const FILE_NAME: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub async fn archive(State(server): State<Server>, headers: HeaderMap, Segment(file): Segment) -> Response {
    openly(&server, async {
        let archive = server
            .runtime
            .download(visitor(&server, &headers).await?.as_ref(), file.trim_end_matches(".tar.gz"))
            .await?;
        Ok(([(header::CONTENT_TYPE, "application/gzip")], archive).into_response())
    })
    .await
}

/// No key is needed, but one that is sent must be good.
async fn visitor(server: &Server, headers: &HeaderMap) -> Result<Option<Caller>> {
    let Ok(secret) = gate::secret(headers) else { return Ok(None) };
    Ok(Some(server.runtime.authenticate(secret).await?.caller()))
}

async fn openly(server: &Server, answer: impl Future<Output = Result<Response>>) -> Response {
    let answered = async {
        let _slot = server.requests.take()?;
        answer.await
    };
    answered.await.unwrap_or_else(|problem| reply::refuse(server, problem))
}
