//! What the server does with no request asking for it.

use std::time::Duration;

use skillway::{Caller, Code, Decision, Result};

use super::{NodeRole, Server};
use crate::cli::terminal;

const EVERY: Duration = Duration::from_secs(15);
/// Of each round, while there is anything to prune.
const PRUNING: Duration = Duration::from_secs(3);

/// Never returns.
pub async fn keep_up(server: &Server, role: NodeRole) {
    // A node that only works routes nothing, and needs no model.
    if role != NodeRole::Worker {
        let runtime = server.runtime.clone();
        tokio::spawn(async move { runtime.warm_up().await.unwrap_or_else(terminal::warn) });
    }
    server.runtime.refresh_releases().await.unwrap_or_else(terminal::warn);
    loop {
        resume_orphans(server).await.unwrap_or_else(terminal::warn);
        server.runtime.forget_old_idempotency_keys().await.unwrap_or_else(terminal::warn);
        server.runtime.prune_if_due(PRUNING).await.unwrap_or_else(terminal::warn);
        tokio::time::sleep(EVERY).await;
    }
}

/// Goes on with the runs of a server that was killed, as far as there is room for them.
async fn resume_orphans(server: &Server) -> Result<()> {
    // In a cluster, their workflows do.
    if server.runtime.node_name().is_some() {
        return Ok(());
    }
    let caller = Caller::named("skillway serve");
    for id in server.runtime.unfinished_runs().await? {
        let Ok(slot) = server.runs.take() else { break };
        match server.runtime.decide(&caller, &id, Decision::Resume { answer: None, input: None }).await {
            Ok(running) => drop(tokio::spawn(async move { drop((running.finish().await, slot)) })),
            // A living process drives it.
            Err(problem) if problem.is(Code::Conflict) => {}
            Err(problem) => terminal::warn(problem.context(format!("cannot resume run {id}"))),
        }
    }
    Ok(())
}
