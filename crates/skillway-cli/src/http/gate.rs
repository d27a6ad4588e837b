//! What every request but a health check passes: room, a key, its rate, and a body within bounds.

use std::time::Duration;

use axum::Extension;
use axum::body::{Body, BodyDataStream};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::Response;
use futures::StreamExt;
use skillway::{Caller, Code, Key, Problem, Result, Role, Traceparent};

use super::Server;
use super::reply::Refusal;

/// How long the rest of a refused body is thrown away. A client that is cut off while it sends never reads why.
const LINGER: Duration = Duration::from_secs(1);

pub async fn let_in(State(server): State<Server>, request: Request, next: Next) -> Response {
    let secret = secret(request.headers()).map(str::to_owned);
    match pass(&server, async { server.runtime.authenticate(&secret?).await }, request, next).await {
        Ok(response) => super::reply::finish(&server, response),
        Err(problem) => super::reply::refuse(&server, problem),
    }
}

/// Handlers find the [`Key`] and its `Caller` among the request's extensions.
pub async fn pass(
    server: &Server,
    key: impl Future<Output = Result<Key>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    let mut body = body.into_data_stream();
    let answer = async {
        let slot = server.requests.take()?;
        let key = key.await?;
        let bytes = read(server, &mut body).await?;
        let traceparent = head.headers.get("traceparent").and_then(|value| Traceparent::parse(value.to_str().ok()?));
        head.extensions.insert(Caller { traceparent, ..key.caller() });
        head.extensions.insert(key);
        let is_mcp = head.uri.path() == "/mcp";
        let work = async move {
            let _slot = slot;
            next.run(Request::from_parts(head, Body::from(bytes))).await
        };
        // Hanging up is how an MCP client without a session cancels its request.
        if is_mcp {
            return Ok(work.await);
        }
        // In a task of its own, the work is neither cut short when the client hangs up nor able to take the connection
        // down with it.
        tokio::spawn(work).await.map_err(|error| Problem::new(Code::Internal, error.to_string()))
    };
    let answer = answer.await;
    if answer.is_err() {
        let discard = async { while let Some(Ok(_)) = body.next().await {} };
        tokio::time::timeout(LINGER, discard).await.unwrap_or_default();
    }
    answer
}

pub async fn require_role(
    State(role): State<Role>,
    Extension(key): Extension<Key>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    key.require(role)?;
    Ok(next.run(request).await)
}

pub fn secret(headers: &HeaderMap) -> Result<&str> {
    let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let message = "send `Authorization: Bearer KEY`; `skillway keys create NAME` makes a key";
    (given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, secret)| secret.trim()))
        .ok_or_else(|| Problem::new(Code::Unauthenticated, message))
}

pub async fn read(server: &Server, body: &mut BodyDataStream) -> Result<Vec<u8>> {
    let (limit, patience) = (server.limits.max_body_bytes.get() as usize, server.limits.client_timeout);
    let whole = async {
        let mut bytes = Vec::new();
        while let Some(chunk) = body.next().await {
            let chunk =
                chunk.map_err(|error| Problem::new(Code::InvalidRequest, format!("the body broke off: {error}")))?;
            if bytes.len() + chunk.len() > limit {
                return Err(Problem::new(
                    Code::TooLarge,
                    format!("the body is longer than the limit of {limit} bytes"),
                ));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    };
    let late = |_| Problem::new(Code::InvalidRequest, format!("the body did not arrive within {patience}"));
    tokio::time::timeout(patience.0, whole).await.map_err(late)?
}
