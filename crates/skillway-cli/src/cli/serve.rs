//! `serve`.

use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;
use skillway::{Code, Options, Problem, Result, Runtime};

use super::session::Session;
use super::terminal;
use crate::http::{Listener, NodeRole};

/// Nodes are often started together with their database.
const STORE_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Serve {
    /// HOST:PORT; with port 0, any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8750")]
    listen: String,
    /// What this node of a cluster does
    #[arg(long, value_enum, default_value = "all")]
    role: NodeRole,
}

impl Serve {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let answers_only = self.role == NodeRole::Api;
        let runtime =
            Runtime::open(Options { long_running: true, is_server: true, answers_only, ..session.options() })?;
        if self.role != NodeRole::All && runtime.node_name().is_none() {
            return Err(Problem::new(
                Code::InvalidConfig,
                "`--role` is for a cluster, and the config has no `[temporal]`",
            ));
        }
        let listener = Listener::bind(&self.listen).await?;
        // A library or a database that cannot be opened should stop the start, not fail each request.
        let caller = session.caller();
        wait_for_store(&runtime).await?;
        let (listing, keys) = tokio::try_join!(runtime.list(&caller), runtime.keys())?;
        listing
            .problems
            .iter()
            .filter(|found| found.severity == skillway::skill::Severity::Error)
            .for_each(terminal::warn);
        if self.role != NodeRole::Worker && keys.iter().all(|key| key.revoked_at.is_some()) {
            terminal::note(
                "Every request needs a key, and there is none yet. Make one with: skillway keys create NAME",
            );
        }
        if !listener.address.ip().is_loopback() {
            terminal::warn("this is plain HTTP, which shows keys to the network; put a proxy with TLS in front of it");
        }
        let (url, skills) = (format!("http://{}", listener.address), listing.skills.len());
        session.print(&json!({ "url": url, "skills": skills }), |_| format!("Listening on {url}"));
        drop((listing, keys));
        listener.serve(runtime.clone(), self.role).await;
        let _ = tokio::time::timeout(super::LAST_WORDS, runtime.flush_lookups()).await;
        Ok(0)
    }
}

async fn wait_for_store(runtime: &Runtime) -> Result<()> {
    let (began, mut has_warned) = (Instant::now(), false);
    while let Err(problem) = runtime.keys().await {
        if !runtime.shares_store() || !problem.is(Code::Unavailable) || began.elapsed() > STORE_PATIENCE {
            return Err(problem);
        }
        if !std::mem::replace(&mut has_warned, true) {
            terminal::warn(problem.context("waiting for the store"));
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    Ok(())
}
