//! Before the 2026-07-28 revision a client at `/mcp` has a session. Each belongs to one key, which may hold only so many.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};
use skillway::{Caller, Code, Problem};
use tokio::sync::Mutex;

use crate::http::Refusal;

#[derive(Clone)]
pub struct Sessions {
    pub(super) manager: Arc<LocalSessionManager>,
    by_key: Arc<Mutex<HashMap<String, HashSet<SessionId>>>>,
    most: usize,
}

pub(super) fn session_id(headers: &HeaderMap) -> Option<&str> {
    headers.get("mcp-session-id")?.to_str().ok()
}

impl Sessions {
    pub fn new(most_per_key: u32) -> Self {
        Self { manager: Arc::default(), by_key: Arc::default(), most: most_per_key as usize }
    }

    /// The middleware in front of the service.
    pub(crate) async fn guard(
        State(sessions): State<Self>,
        Extension(caller): Extension<Caller>,
        request: Request,
        next: Next,
    ) -> Result<Response, Refusal> {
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
        // It is out of the manager's hands even if this fails.
        let _ = self.manager.close_session(&id).await;
        let message = format!("the key is at its limit of {} MCP sessions; end one with DELETE", self.most);
        Err(Problem::new(Code::RateLimited, message))
    }
}
