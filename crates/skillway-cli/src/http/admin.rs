//! Administration of keys.

use axum::extract::State;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Serialize;
use skillway::{Caller, Key, KeyTerms};

use super::Server;
use super::extract::{Body, Segment};
use super::reply::Answer;

#[derive(Serialize, JsonSchema)]
pub struct Keys {
    keys: Vec<Key>,
}

#[derive(Serialize, JsonSchema)]
pub struct NewKey {
    /// The secret, which is given only this once.
    pub key: String,
    #[serde(flatten)]
    pub details: Key,
}

pub async fn keys(State(server): State<Server>) -> Answer<Json<Keys>> {
    Ok(Json(Keys { keys: server.runtime.keys().await? }))
}

pub async fn create_key(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Body(terms): Body<KeyTerms>,
) -> Answer<Json<NewKey>> {
    let (details, key) = server.runtime.create_key(&caller, terms).await?;
    Ok(Json(NewKey { key, details }))
}

pub async fn revoke_key(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Segment(name): Segment,
) -> Answer<Json<Key>> {
    Ok(Json(server.runtime.revoke_key(&caller, &name).await?))
}

pub async fn own_key(Extension(key): Extension<Key>) -> Json<Key> {
    Json(key)
}
