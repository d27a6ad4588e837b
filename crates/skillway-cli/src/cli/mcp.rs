//! `mcp`.

use std::time::Duration;

use clap::Args;
use skillway::skill::Host;
use skillway::{Key, Options, Result, Runtime};

use super::session::Session;

#[derive(Args)]
pub struct Mcp {
    /// The caller that the agent's runs are recorded under [default: the system user]
    #[arg(long, value_name = "NAME", value_parser = agent_name)]
    agent: Option<String>,
    /// Look for skills as this host does: claude, codex or gemini
    #[arg(long, value_name = "HOST")]
    host: Option<Host>,
}

fn agent_name(name: &str) -> Result<String, String> {
    if name.trim().is_empty() || name.starts_with(Key::PREFIX) {
        return Err(format!("it must not be empty, or start with `{}` as the keys of `serve` do", Key::PREFIX));
    }
    Ok(name.to_owned())
}

/// Never returns. It leaves the server's first moments to its client.
async fn keep_pruned(runtime: Runtime) {
    loop {
        tokio::time::sleep(Duration::from_secs(30)).await;
        runtime.prune_if_due(Duration::from_secs(1)).await.unwrap_or_else(super::terminal::warn);
    }
}

impl Mcp {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let served = async {
            let runtime = Runtime::open(Options { host: self.host, long_running: true, ..session.options() })?;
            tokio::spawn(keep_pruned(runtime.clone()));
            let person = session.caller();
            let mut agent = person.clone();
            agent.context.caller = self.agent.unwrap_or(agent.context.caller);
            let served = crate::mcp::serve_stdio(runtime.clone(), agent, person).await;
            let _ = tokio::time::timeout(super::LAST_WORDS, runtime.flush_lookups()).await;
            served
        };
        // Standard output belongs to the protocol, so not even `--json` may put an error there.
        let plain = Session { json: false, ..session.clone() };
        Ok(served.await.map_or_else(|problem| super::envelope::show(&plain, &problem.into()), |()| 0))
    }
}
