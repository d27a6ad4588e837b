//! What a server needs beyond answering requests: its limits, getting ready, and upkeep.

use std::num::NonZeroU32;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use skillway_engine::{Caller, Key, Status};
use skillway_skill::{Duration, RELEASED, Result, Skill};

use crate::Runtime;

/// As long as an approval may take, so that a repeat cannot begin a second run beside one that still waits.
const TOKEN_LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);
pub(crate) const PUBLIC_ID: &str = "id~";

/// The config's `[serve]` table.
#[derive(Clone, Copy, Debug, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServeLimits {
    /// The size of a request's body. Past it the answer is 413.
    pub max_body_bytes: NonZeroU32,
    /// Requests being answered at once. Past it the answer is 503.
    pub max_requests: NonZeroU32,
    /// Runs that are under way or queued at once. Past it the answer is 503, but runs can still be read and cancelled.
    pub max_runs: NonZeroU32,
    /// Sessions that one key may hold at `/mcp`; one ends after 5 idle minutes. Past it a new one gets 429.
    pub max_sessions: NonZeroU32,
    /// The wait for a request's head, for its body, on an idle connection or for a client to read. Then the connection
    /// is closed.
    pub client_timeout: Duration,
    /// How long runs may go on after SIGTERM. Then the server exits with them unfinished.
    pub drain_timeout: Duration,
}

impl Default for ServeLimits {
    fn default() -> Self {
        let count = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        Self {
            max_body_bytes: count(2 << 20),
            max_requests: count(512),
            max_runs: count(256),
            max_sessions: count(512),
            client_timeout: Duration::from_secs(30),
            drain_timeout: Duration::from_secs(30),
        }
    }
}

/// Stands for a skill's id, which may be a path on this machine, before callers on other machines.
pub fn public_id(id: &str) -> String {
    format!("{PUBLIC_ID}{}", &skillway_engine::fingerprint(id.into())[..16])
}

impl Runtime {
    /// Gets the routing model and the library's vectors, which may take minutes the first time.
    pub async fn warm_up(&self) -> Result<()> {
        let router = self.router().await?;
        self.blocking(move |_| router.prepare(false)).await
    }

    /// The id that a [`public_id`] stands for. Any other text comes back as it is.
    pub async fn real_id(&self, caller: &Caller, name: String) -> Result<String> {
        if !name.starts_with(PUBLIC_ID) {
            return Ok(name);
        }
        let router = self.router().await?;
        let found = router.entries().find(|entry| self.is_offered(caller, entry) && public_id(entry.id()) == name);
        Ok(found.map_or(name, |entry| entry.id().to_owned()))
    }

    /// The skills that the caller can run, as opposed to those that are instructions.
    pub async fn executable_skills(&self, caller: &Caller) -> Result<Vec<Skill>> {
        let (router, caller) = (self.router().await?, caller.clone());
        self.blocking(move |runtime| {
            let offered = router.entries().filter(|entry| entry.is_executable() && runtime.is_offered(&caller, entry));
            offered.map(|entry| entry.load()).collect()
        })
        .await
    }

    /// The folders of skills and of state, which callers on other machines need not know.
    pub fn private_folders(&self) -> Vec<String> {
        let state = self.0.state.to_string_lossy().into_owned();
        self.0.library.source_names().into_iter().filter(|source| source != RELEASED).chain([state]).collect()
    }

    /// Keys' runs that neither ended nor wait for a person. Some process drives each, or was killed while it did.
    pub async fn unfinished_runs(&self) -> Result<Vec<String>> {
        let open = self.store().await?.open_runs(Status::Running).await?;
        Ok(open.into_iter().filter(|(_, caller)| caller.starts_with(Key::PREFIX)).map(|(id, _)| id).collect())
    }

    /// Lets go of the idempotency keys whose time has passed. A server calls it now and then.
    pub async fn forget_old_idempotency_keys(&self) -> Result<()> {
        self.store().await?.forget_claims(Timestamp::now() - TOKEN_LIFE).await
    }
}
