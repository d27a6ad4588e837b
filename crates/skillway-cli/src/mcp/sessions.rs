//! Before the 2026-07-28 revision a client at `/mcp` has a session. Each belongs to one key, which may hold only so many.
//!
//! Where nodes share a store, a session is a ticket there, and a node that has not seen it repeats its handshake.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::{SessionState, SessionStore, SessionStoreError};
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};
use skillway::{Caller, Code, Problem, Runtime, Tickets};
use tokio::sync::Mutex;

use crate::http::Refusal;
use crate::http::extract::invalid;

/// How long a shared session outlives its last request.
const IDLE_LIFE: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Sessions {
    pub(super) manager: Arc<LocalSessionManager>,
    by_key: Arc<Mutex<HashMap<String, HashSet<SessionId>>>>,
    most: usize,
    /// In place of `by_key`, where nodes share a store.
    shared: Option<Tickets>,
}

pub(super) fn session_id(headers: &HeaderMap) -> Option<&str> {
    headers.get("mcp-session-id")?.to_str().ok()
}

impl Sessions {
    pub fn new(runtime: &Runtime, most_per_key: u32) -> Self {
        let shared = runtime.shares_store().then(|| runtime.tickets("mcp-session", IDLE_LIFE));
        Self { manager: Arc::default(), by_key: Arc::default(), most: most_per_key as usize, shared }
    }

    pub(super) fn restorer(&self) -> Option<Arc<dyn SessionStore>> {
        Some(Arc::new(Restorer(self.shared.clone()?)))
    }

    /// The middleware in front of the service.
    pub(crate) async fn guard(
        State(sessions): State<Self>,
        Extension(caller): Extension<Caller>,
        request: Request,
        next: Next,
    ) -> Result<Response, Refusal> {
        if let Some(tickets) = &sessions.shared {
            return sessions.guard_shared(tickets, caller.name(), request, next).await;
        }
        if let Some(id) = session_id(request.headers()) {
            let is_own = sessions.by_key.lock().await.get(caller.name()).is_some_and(|held| held.contains(id));
            return Ok(if is_own { next.run(request).await } else { StatusCode::NOT_FOUND.into_response() });
        }
        let response = next.run(request).await;
        if let Some(id) = session_id(response.headers()) {
            sessions.hold(caller.name(), id.into()).await?;
        }
        Ok(response)
    }

    /// It is the new one that has to go, because closing an old one would cancel its runs.
    async fn hold(&self, key: &str, id: SessionId) -> skillway::Result<()> {
        let mut by_key = self.by_key.lock().await;
        let (held, open) = (by_key.entry(key.to_owned()).or_default(), self.manager.sessions.read().await);
        held.retain(|id| open.contains_key(id));
        drop(open);
        if held.len() < self.most {
            held.insert(id);
            return Ok(());
        }
        drop(by_key);
        Err(self.turn_away(&id).await)
    }

    async fn guard_shared(
        &self,
        tickets: &Tickets,
        key: &str,
        request: Request,
        next: Next,
    ) -> Result<Response, Refusal> {
        if let Some(id) = session_id(request.headers()).map(str::to_owned) {
            if !tickets.renew(&id, key).await? {
                return Ok(StatusCode::NOT_FOUND.into_response());
            }
            let is_ending = request.method() == Method::DELETE;
            let response = next.run(request).await;
            if is_ending && response.status().is_success() {
                tickets.end(&id).await?;
            }
            return Ok(response);
        }
        let (head, body) = request.into_parts();
        // The gate has bounded it.
        let body = axum::body::to_bytes(body, usize::MAX).await.map_err(invalid)?;
        let response = next.run(Request::from_parts(head, Body::from(body.clone()))).await;
        if let Some(id) = session_id(response.headers()).map(str::to_owned) {
            let handshake: serde_json::Value = serde_json::from_slice(&body).map_err(invalid)?;
            // Counted after it is in, so that nodes which each let one in at once cannot pass the limit together.
            tickets.issue(&id, key, &handshake["params"].to_string()).await?;
            if tickets.count(key).await? > self.most {
                tickets.end(&id).await?;
                return Err(self.turn_away(&id.into()).await.into());
            }
        }
        Ok(response)
    }

    async fn turn_away(&self, id: &SessionId) -> Problem {
        // It is out of the manager's hands even if this fails.
        let _ = self.manager.close_session(id).await;
        let message = format!("the key is at its limit of {} MCP sessions; end one with DELETE", self.most);
        Problem::new(Code::RateLimited, message)
    }
}

/// Only reads. The guard writes, since it knows the key, and a session that is idle on one node may be busy on another.
struct Restorer(Tickets);

#[async_trait::async_trait]
impl SessionStore for Restorer {
    async fn load(&self, id: &str) -> Result<Option<SessionState>, SessionStoreError> {
        let Some(ticket) = self.0.find(id).await? else { return Ok(None) };
        Ok(Some(SessionState::new(serde_json::from_str(&ticket.body)?)))
    }

    async fn store(&self, _: &str, _: &SessionState) -> Result<(), SessionStoreError> {
        Ok(())
    }

    async fn delete(&self, _: &str) -> Result<(), SessionStoreError> {
        Ok(())
    }
}
