//! Who is calling.

use serde::{Deserialize, Serialize};
use skillway_skill::Duration;

/// What templates see as `context`. The embedding program sets it; a model never does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    pub caller: String,
    pub user: Option<String>,
    /// An IANA name, such as `Asia/Shanghai`.
    pub timezone: Option<String>,
    pub task: Option<String>,
}

/// A caller and its limits. A run keeps its first caller, whoever approves or resumes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    #[serde(flatten)]
    pub context: Context,
    /// The names or ids of the only skills that it may see and call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skills: Option<Vec<String>>,
    /// How far back the loop guard looks; the whole task unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_window: Option<Duration>,
    /// It may read and continue only the runs that it began.
    #[serde(skip)]
    pub own_runs_only: bool,
}

impl Caller {
    pub fn named(name: impl Into<String>) -> Self {
        Self { context: Context { caller: name.into(), ..Context::default() }, ..Self::default() }
    }

    pub fn name(&self) -> &str {
        &self.context.caller
    }

    pub fn may_use(&self, id: &str, name: &str) -> bool {
        self.skills.as_ref().is_none_or(|skills| skills.iter().any(|skill| skill == name || skill == id))
    }
}
