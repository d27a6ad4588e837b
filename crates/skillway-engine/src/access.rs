//! Access beyond the default, and who granted it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillway_skill::contract::Run;
use skillway_skill::{Contract, Location};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    /// Hosts that it may reach, such as `api.example.com`, `*.example.com` or `127.0.0.1:8080`.
    pub network: Vec<String>,
    /// Names of the secrets that it gets.
    pub secrets: Vec<String>,
    /// Files and folders that it may read. A relative path is in the workspace.
    pub read: Vec<String>,
    /// Files and folders that it may change. A relative path is in the workspace.
    pub write: Vec<String>,
    /// Tools that it may call, as `SERVER/TOOL`. A configured server acts outside the sandbox, so this needs a grant
    /// too.
    pub mcp: Vec<String>,
}

impl Access {
    pub fn requested_by(contract: &Contract) -> Self {
        let runs = contract.run.iter().chain(contract.steps.iter().filter_map(|step| step.run.as_ref()));
        let mcp = runs.filter_map(|run| match run {
            Run::Mcp(mcp) => Some(format!("{}/{}", mcp.server, mcp.tool)),
            _ => None,
        });
        let permissions = contract.permissions.clone();
        Self {
            network: permissions.network,
            secrets: permissions.secrets,
            read: permissions.read,
            write: permissions.write,
            mcp: mcp.collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it could change anything outside the sandbox.
    pub fn can_write(&self) -> bool {
        !(self.network.is_empty() && self.write.is_empty() && self.mcp.is_empty())
    }

    pub fn without(&self, other: &Self) -> Self {
        self.combine(other, |ours, theirs| ours.iter().filter(|item| !theirs.contains(item)).cloned().collect())
    }

    pub fn and(&self, other: &Self) -> Self {
        self.combine(&other.without(self), |ours, theirs| [ours, theirs].concat())
    }

    fn combine(&self, other: &Self, each: impl Fn(&[String], &[String]) -> Vec<String>) -> Self {
        Self {
            network: each(&self.network, &other.network),
            secrets: each(&self.secrets, &other.secrets),
            read: each(&self.read, &other.read),
            write: each(&self.write, &other.write),
            mcp: each(&self.mcp, &other.mcp),
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [
            ("network", &self.network),
            ("secrets", &self.secrets),
            ("read", &self.read),
            ("write", &self.write),
            ("MCP tools", &self.mcp),
        ];
        let parts: Vec<String> = (kinds.iter().filter(|(_, items)| !items.is_empty()))
            .map(|(kind, items)| format!("{kind}: {}", items.join(", ")))
            .collect();
        if parts.is_empty() { f.write_str("nothing beyond the default") } else { f.write_str(&parts.join("; ")) }
    }
}

/// Access that a person gave to one skill. It belongs to the id, so that a namesake inherits nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub id: String,
    pub name: String,
    #[serde(flatten)]
    pub access: Access,
    /// The files that it covers. A grant in the config has none, and outlasts edits.
    pub digest: Option<String>,
    /// Where the skill was when it was granted.
    pub location: Option<Location>,
    pub by: String,
    pub at: Option<Timestamp>,
}

impl Grant {
    /// It covers these very files; or they are a release that a reviewer has seen, which asks for no more.
    pub(crate) fn applies_to(&self, pinned: &crate::Pinned) -> bool {
        let is_reviewed = pinned.release.as_ref().is_some_and(|release| release.reviewed);
        self.covers(pinned.digest.as_deref())
            || (is_reviewed && Access::requested_by(pinned.contract()).without(&self.access).is_empty())
    }

    pub fn covers(&self, digest: Option<&str>) -> bool {
        self.digest.is_none() || self.digest.as_deref() == digest
    }
}
