//! Who is calling.

use serde::{Deserialize, Serialize};
use skillway_skill::Duration;

/// What templates see as `context`. The embedding program sets it; a model never does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    /// The program, key or system user that makes the call.
    pub caller: String,
    /// The person for whom it acts.
    pub user: Option<String>,
    /// An IANA name, such as `Asia/Shanghai`.
    pub timezone: Option<String>,
    /// Groups the calls of one piece of work, for the loop guard.
    pub task: Option<String>,
}

/// A caller and its limits. A run keeps its first caller, whoever approves or resumes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    /// Who it is, and for whom it acts.
    #[serde(flatten)]
    pub context: Context,
    /// The id of the key that it calls with, which pays for its calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The names or ids of the only skills that it may see and call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skills: Option<Vec<String>>,
    /// How far back the loop guard looks; the whole task unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_window: Option<Duration>,
    /// The span of the caller's own that its run is part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<crate::Traceparent>,
    /// It may read and continue only the runs that it began.
    #[serde(skip)]
    pub own_runs_only: bool,
    /// A model chooses its calls, so manual-only skills are out of its reach, and so are runs that a person began.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_model: bool,
    /// The ids of the manual-only skills that a person has picked for that model.
    #[serde(skip)]
    pub picked: Vec<String>,
}

impl Caller {
    /// A caller that may use every skill and read every run.
    pub fn named(name: impl Into<String>) -> Self {
        Self { context: Context { caller: name.into(), ..Context::default() }, ..Self::default() }
    }

    /// What owns its runs and results. A key goes by its id, so that it shares nothing with a namesake.
    pub fn name(&self) -> &str {
        self.key.as_deref().unwrap_or(&self.context.caller)
    }

    /// A key that replaced a revoked one of the same name is most likely in the same hands, so it counts too.
    pub fn is_same_key(&self, other: &Self) -> bool {
        self.key.is_some() && other.key.is_some() && self.context.caller == other.context.caller
    }

    /// Whether a skill is within [`Self::skills`].
    pub fn may_use(&self, id: &str, name: &str) -> bool {
        self.skills.as_ref().is_none_or(|skills| skills.iter().any(|skill| skill == name || skill == id))
    }
}
