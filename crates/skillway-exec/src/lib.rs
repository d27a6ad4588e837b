//! The effects of a call. Runners take only an [`Admitted`], and give it only the access that it was admitted with.

mod command;
mod policy;
mod report;
mod secrets;
mod snapshot;
mod workspace;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use skillway_engine::{Action, Admitted, Failure};
pub use skillway_sandbox::{Capabilities, Limits, capabilities};
use skillway_skill::{Code, Contract};
use tokio_util::sync::CancellationToken;

pub use crate::policy::check_access;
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
    pub snapshots: Snapshots,
}

/// The run's side of one attempt.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub workspace: Workspace,
    /// The same for every attempt at one step of one run.
    pub idempotency_key: String,
    pub timeout: Duration,
    pub cancel: CancellationToken,
}

impl Runners {
    /// The skill's output, not yet verified. Neither it nor a failure holds a secret.
    pub async fn run(&self, call: &Admitted, attempt: &Attempt) -> Result<Value, Failure> {
        let secrets = secrets::read(&call.access().secrets, &self.secrets).await?;
        let mut result = match call.action() {
            Action::Command(line) => command::run(self, call, line, &secrets, attempt).await,
            _ => Err(Failure::refused(Code::InvalidSkill, "only `command` skills can be run")),
        };
        let redactor = secrets.redactor();
        match &mut result {
            Ok(data) => redactor.value(data),
            Err(failure) => {
                redactor.failure(failure);
                report::apply_failure_modes(call.call().skill.contract(), failure);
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
