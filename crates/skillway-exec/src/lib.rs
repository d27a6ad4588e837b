//! The effects of a call. Runners take only an [`Admitted`], and give it only the access that it was admitted with.

mod checked;
mod client;
mod command;
mod function;
mod http;
mod line_ends;
mod mcp;
mod model;
mod packages;
mod policy;
mod report;
mod response;
mod script;
mod secrets;
mod snapshot;
mod stand_in;
mod workspace;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

pub use checked::Checked;
use serde_json::Value;
use skillway_engine::{Action, Admitted, Failure};
pub use skillway_sandbox::{Capabilities, Echo, Limits, Protection, Stream, capabilities, find_program, set_launcher};
use skillway_skill::{Code, Contract, Problem};
use tokio_util::sync::CancellationToken;

pub use crate::client::{client_builder, root_cause};
pub use crate::function::{FunctionError, FunctionWork, run_function};
pub use crate::mcp::McpServer;
pub use crate::model::{BaseUrl, Chat, Model, ModelSettings, Provider, Reply, ToolUse};
pub use crate::packages::packages;
pub use crate::policy::check_access;
pub use crate::script::script_output;
pub use crate::secrets::SecretSource;
pub use crate::snapshot::Snapshots;
pub use crate::workspace::{Workspace, expand_home, stamp};

/// The operator's side of every call.
#[derive(Debug)]
pub struct Runners {
    /// The state folder, which no skill may reach.
    pub state: PathBuf,
    pub limits: Limits,
    pub secrets: BTreeMap<String, SecretSource>,
    /// Where a secret's command starts. In the working folder, a cloned project could supply its code.
    pub config_folder: PathBuf,
    pub snapshots: Snapshots,
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// A plain skill's script reads this process's standard input.
    pub forward_stdin: bool,
    /// Gets what such a script prints, as it does so, with secrets hidden.
    pub echo: Option<Echo>,
}

/// The run's side of one attempt.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub workspace: Workspace,
    /// The same for every attempt at one step of one run.
    pub idempotency_key: String,
    /// The span that the skill's own are to be children of.
    pub traceparent: Option<skillway_engine::Traceparent>,
    pub timeout: Duration,
    pub cancel: CancellationToken,
}

impl Attempt {
    /// Gives `work` up when the attempt times out or is cancelled.
    async fn bounded<T>(&self, what: &str, work: impl Future<Output = T>) -> Result<T, Problem> {
        let limit = skillway_skill::Duration(self.timeout);
        (self.cancel.run_until_cancelled(tokio::time::timeout(self.timeout, work)).await)
            .ok_or_else(|| Problem::new(Code::Cancelled, format!("{what} was cancelled")))?
            .map_err(|_| Problem::new(Code::Timeout, format!("{what} timed out after {limit}")))
    }
}

impl Runners {
    /// The skill's output, not yet verified. Neither it nor a failure holds a secret.
    pub async fn run(&self, call: &Admitted, attempt: &Attempt) -> Result<Value, Failure> {
        let secrets = secrets::read(&call.access().secrets, self).await?;
        let mut result = match call.action() {
            Action::Command(line) => command::run(self, call, line, &secrets, attempt).await,
            Action::Script(script) => return script::run(self, call, script, &secrets, attempt).await,
            Action::Http(shown) => http::run(self, call, shown, &secrets, attempt).await,
            Action::Mcp { server, tool, arguments } => mcp::run(self, server, tool, arguments, attempt).await,
            _ => Err(Failure::refused(Code::InvalidSkill, "this kind of skill has no runner")),
        };
        let redactor = secrets.redactor();
        match &mut result {
            Ok(data) => redactor.value(data),
            Err(failure) => {
                report::apply_failure_modes(call.call().skill.contract(), failure);
                redactor.failure(failure);
            }
        }
        result
    }
}

/// The programs among a contract's `dependencies` that a sandboxed command would not find.
pub fn missing_programs(contract: &Contract) -> Vec<String> {
    let missing = contract.dependencies.iter().filter(|name| skillway_sandbox::find_program(name).is_none());
    missing.cloned().collect()
}
