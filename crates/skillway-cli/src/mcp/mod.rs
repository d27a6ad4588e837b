//! The MCP server, on standard input or at `/mcp`.

mod conversation;
mod forms;
mod handler;
mod prompts;
mod resources;
mod sessions;
mod tools;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use axum::http::request::Parts;
use rmcp::model::{ErrorData, RequestStateCodec};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{RoleServer, ServiceExt};
use serde_json::json;
use skillway::{Caller, Code, Envelope, Problem, Result, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{OnceCell, OwnedSemaphorePermit, watch};
use uuid::Uuid;

pub use self::sessions::Sessions;

const TASK_WINDOW: skillway::skill::Duration = skillway::skill::Duration::from_secs(300);
/// How long runs get, once the client has gone, to record that they were cancelled.
const LAST_WORDS: Duration = Duration::from_secs(3);

type Context = RequestContext<RoleServer>;

#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    runtime: Runtime,
    side: Side,
    /// Signs what a client carries from a question to its answer.
    seal: OnceCell<RequestStateCodec>,
    picks: prompts::Picks,
    /// A tool list went out before the library was indexed.
    listed_early: AtomicBool,
    /// Has a receiver for each run that is being waited for.
    in_flight: watch::Sender<()>,
}

enum Side {
    Stdio {
        agent: Box<Caller>,
        person: Box<Caller>,
    },
    /// Each request brings its caller.
    Http(Frontage),
}

/// What an HTTP server does for every run, and so for those at `/mcp` too.
pub struct Frontage {
    /// Takes out of an envelope what a remote caller must not see.
    pub publish: Box<dyn Fn(Envelope) -> Envelope + Send + Sync>,
    /// Finds room for a run, which keeps it until it stops.
    pub take_slot: Box<dyn Fn() -> Result<OwnedSemaphorePermit> + Send + Sync>,
}

impl Server {
    fn new(runtime: Runtime, side: Side) -> Self {
        Self(Arc::new(Shared {
            runtime,
            side,
            seal: OnceCell::new(),
            picks: prompts::Picks::default(),
            listed_early: AtomicBool::new(false),
            in_flight: watch::Sender::new(()),
        }))
    }

    fn runtime(&self) -> &Runtime {
        &self.0.runtime
    }

    /// Whether the client's next request may go to another node.
    fn is_one_of_many(&self) -> bool {
        matches!(self.0.side, Side::Http(_)) && self.runtime().shares_store()
    }

    /// Who answers the client's dialogs, if they may approve. A key never approves its own run.
    fn approver(&self) -> Option<&Caller> {
        if let Side::Stdio { person, .. } = &self.0.side { Some(person) } else { None }
    }

    fn publish(&self, envelope: Envelope) -> Envelope {
        if let Side::Http(frontage) = &self.0.side { (frontage.publish)(envelope) } else { envelope }
    }

    /// For requests other than tool calls, whose problems are results that the model reads.
    fn refuse(&self, problem: Problem) -> ErrorData {
        let (is_callers_fault, data) = (problem.kind().http_status() < 500, Some(json!({ "code": problem.code })));
        let message = self.publish(problem.into()).error.map(|error| error.message).unwrap_or_default();
        if is_callers_fault {
            ErrorData::invalid_params(message, data)
        } else {
            ErrorData::internal_error(message, data)
        }
    }

    fn caller(&self, extensions: &rmcp::model::Extensions) -> Result<Caller, ErrorData> {
        if let Side::Stdio { agent, .. } = &self.0.side {
            return Ok(Caller::clone(agent));
        }
        let request = extensions.get::<Parts>();
        let caller = request.and_then(|request| request.extensions.get::<Caller>());
        let caller = caller.ok_or_else(|| ErrorData::invalid_request("the request is not authenticated", None))?;
        let session = request.and_then(|request| sessions::session_id(&request.headers));
        // The journal may be read by others, and a session's id is a secret.
        Ok(as_model(caller.clone(), &skillway::skill::marked_name("mcp", session.unwrap_or_default())))
    }
}

fn as_model(mut caller: Caller, task: &str) -> Caller {
    caller.context.task.get_or_insert_with(|| task.to_owned());
    Caller { is_model: true, own_runs_only: true, task_window: Some(TASK_WINDOW), ..caller }
}

/// Serves one client until it closes standard input or the process is told to stop.
pub async fn serve_stdio(runtime: Runtime, agent: Caller, person: Caller) -> Result<()> {
    let agent = as_model(agent, &format!("mcp-{}", Uuid::new_v4().simple()));
    let server = Server::new(runtime, Side::Stdio { agent: agent.clone().into(), person: person.into() });
    let service = match server.clone().serve(rmcp::transport::io::stdio_pipes()).await {
        Ok(service) => service,
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        Err(error) => return Err(Problem::new(Code::InvalidRequest, format!("the client did not speak MCP: {error}"))),
    };
    tokio::spawn(server.clone().warm_up(agent));
    let stop = service.cancellation_token();
    tokio::spawn(async move {
        let terminated = async { signal(SignalKind::terminate()).ok()?.recv().await };
        tokio::select! {
            Ok(()) = tokio::signal::ctrl_c() => stop.cancel(),
            Some(()) = terminated => stop.cancel(),
            else => {}
        }
    });
    let ended = service.waiting().await;
    let _ = tokio::time::timeout(LAST_WORDS, server.0.in_flight.closed()).await;
    ended.map(drop).map_err(|error| Problem::new(Code::Internal, error.to_string()))
}

/// The service for `/mcp`. Each request must have its authenticated [`Caller`] among its extensions.
pub fn http_service(
    runtime: Runtime,
    frontage: Frontage,
    sessions: &Sessions,
) -> StreamableHttpService<Server, LocalSessionManager> {
    let server = Server::new(runtime, Side::Http(frontage));
    // Any name may lead to this server: it is the key that keeps a rebound web page out.
    let mut config = StreamableHttpServerConfig::default().disable_allowed_hosts().with_allowed_origins([
        "http://localhost:*",
        "http://127.0.0.1:*",
        "http://[::1]:*",
    ]);
    config.session_store = sessions.restorer();
    StreamableHttpService::new(move || Ok(server.clone()), Arc::clone(&sessions.manager), config)
}
