//! The HTTP server. `gate` lets a request in, `operations` lists what it can ask for, and each handler there decodes,
//! calls the `Runtime` and renders.

mod admin;
mod calls;
pub mod extract;
mod feedback;
pub mod gate;
mod health;
mod listen;
mod metrics;
mod openapi;
mod operations;
pub mod public;
mod releases;
pub mod reply;
mod runs;
mod skills;
mod upkeep;

use std::sync::Arc;

use axum::http::{Method, Uri};
use axum::routing::{any_service, get};
use axum::{Router, middleware};
use skillway::{Code, Problem, Result, Role, Runtime, ServeLimits};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub use self::admin::NewKey;
pub use self::listen::{Listener, NodeRole};
pub use self::reply::Refusal;
use crate::mcp::{self, Frontage, Sessions};

#[derive(Clone)]
pub struct Server {
    pub runtime: Runtime,
    limits: ServeLimits,
    pub requests: Slots,
    /// Apart from requests, so that a full queue can still be looked at and cancelled.
    pub runs: Slots,
    last_check: health::LastCheck,
}

impl Server {
    fn new(runtime: Runtime) -> Self {
        let limits = runtime.config().serve;
        let requests = Slots::new(limits.max_requests.get(), "requests");
        let runs = Slots::new(limits.max_runs.get(), "runs");
        Self { runtime, limits, requests, runs, last_check: health::LastCheck::default() }
    }

    /// For a node that only works.
    fn probes(&self) -> Router {
        let message = "this node only works (`--role worker`); send requests to one that answers them";
        let elsewhere = async move || Refusal::from(Problem::new(Code::NotFound, message));
        health::routes().fallback(elsewhere).with_state(self.clone())
    }

    /// Also gives what ends MCP's streams of notices, which never end by themselves.
    fn routes(&self) -> (Router, impl FnOnce() + use<>) {
        let (server, runs) = (self.clone(), self.runs.clone());
        let publish = Box::new(move |envelope| public::envelope(&server, envelope));
        let frontage = Frontage { publish, take_slot: Box::new(move || runs.take()) };
        let sessions = Sessions::new(&self.runtime, self.limits.max_sessions.get());
        let mcp = mcp::http_service(self.runtime.clone(), frontage, &sessions);
        let streams = mcp.config.cancellation_token.clone();
        let mcp = any_service(mcp).layer(middleware::from_fn_with_state(sessions, Sessions::guard));
        let mcp = mcp.layer(middleware::from_fn_with_state(Role::Call, gate::require_role));

        let keyed = operations::all().into_iter().fold(Router::new(), |router, operation| operation.add_to(router));
        let keyed = keyed
            .route("/openapi.json", get(openapi::describe))
            .route("/metrics", get(metrics::scrape))
            .route("/mcp", mcp)
            .fallback(no_route)
            .method_not_allowed_fallback(no_route)
            .layer(middleware::from_fn_with_state(self.clone(), gate::let_in));
        let open = keyed
            .merge(health::routes())
            .route(&format!("/{}", skillway::share::WELL_KNOWN_INDEX), get(releases::index).fallback(no_route))
            .route("/.well-known/agent-skills/archives/{file}", get(releases::archive).fallback(no_route));
        (open.merge(crate::console::routes(self)).with_state(self.clone()), move || streams.cancel())
    }
}

async fn no_route(method: Method, uri: Uri) -> Refusal {
    Problem::new(Code::NotFound, format!("there is no `{method} {}`; see /openapi.json", uri.path())).into()
}

/// Bounds how much of something goes on at once.
#[derive(Clone)]
pub struct Slots {
    free: Arc<Semaphore>,
    count: u32,
    of: &'static str,
}

pub type Slot = OwnedSemaphorePermit;

impl Slots {
    fn new(count: u32, of: &'static str) -> Self {
        Self { free: Arc::new(Semaphore::new(count as usize)), count, of }
    }

    pub fn take(&self) -> Result<Slot> {
        let message = || format!("the server is at its limit of {} {} at once, or is stopping", self.count, self.of);
        Arc::clone(&self.free).try_acquire_owned().map_err(|_| Problem::new(Code::Unavailable, message()))
    }

    /// Waits until none is taken, and gives out no more.
    async fn drain(&self) {
        self.free.acquire_many(self.count).await.into_iter().for_each(|all| all.forget());
    }
}
