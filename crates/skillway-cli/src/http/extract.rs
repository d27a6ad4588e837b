//! Decodes the parts of a request. Unlike axum's own extractors, these refuse with the envelope.

use std::fmt::Display;

use axum::extract::rejection::JsonRejection;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use serde::de::{DeserializeOwned, IgnoredAny};
use skillway::skill::json_hint;
use skillway::{Code, Problem};

use super::reply::Refusal;

const LONGEST_TOKEN: usize = 255;

pub fn invalid(message: impl Display) -> Refusal {
    Problem::new(Code::InvalidRequest, message.to_string()).into()
}

/// JSON, whatever its `Content-Type` says, since `curl -d` calls it a form. No body counts as `{}`.
pub struct Body<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        // The gate has bounded it.
        let bytes = axum::body::to_bytes(request.into_body(), usize::MAX).await.map_err(invalid)?;
        let json = match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii() {
            [] => b"{}",
            json @ [b'{', ..] => json,
            _ => return Err(invalid("the body must be a JSON object")),
        };
        let hint = || serde_json::from_slice::<IgnoredAny>(json).err().map(|error| json_hint(json, &error));
        let refusal = |error: JsonRejection| invalid(error.body_text() + &hint().unwrap_or_default());
        axum::Json::from_bytes(json).map(|axum::Json(value)| Self(value)).map_err(refusal)
    }
}

/// The one parameter in the path.
pub struct Segment(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Segment {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|error| invalid(error.body_text()))
    }
}

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        axum::extract::Query::try_from_uri(&parts.uri)
            .map(|query| Self(query.0))
            .map_err(|error| invalid(error.body_text()))
    }
}

pub struct IdempotencyKey(pub Option<String>);

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        match parts.headers.get("idempotency-key").map(|value| value.to_str()) {
            None => Ok(Self(None)),
            Some(Ok(token)) if (1..=LONGEST_TOKEN).contains(&token.len()) => Ok(Self(Some(token.to_owned()))),
            Some(_) => Err(invalid(format!("an Idempotency-Key is 1 to {LONGEST_TOKEN} ASCII characters"))),
        }
    }
}
