//! `approve`, `reject`, `resume` and `cancel`.

use clap::Args;
use skillway::{Decision, Result};

use super::session::Session;
use super::{conversation, run};

#[derive(Args)]
pub struct Id {
    /// The run's trace_id, as `skillway runs` lists it
    pub id: String,
}

#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    run: Id,
    /// The answer, in words
    answer: Option<String>,
    /// The missing input, or the result of a step that you carried out, as JSON; `-` reads standard input
    #[arg(long, value_name = "JSON")]
    input: Option<String>,
}

impl Id {
    pub async fn decide(self, session: &Session, decision: Decision) -> Result<u8> {
        let (runtime, caller) = (session.runtime()?, session.caller());
        let running = runtime.decide(&caller, &self.id, decision).await?;
        Ok(conversation::hold(session, &runtime, &caller, running).await)
    }
}

impl Resume {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let input = self.input.as_deref().map(run::read_input).transpose()?;
        self.run.decide(session, Decision::Resume { answer: self.answer, input }).await
    }
}
