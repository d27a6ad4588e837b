//! The config's `[temporal]` table.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use skillway_skill::Duration;

/// Where Temporal is, and how this node takes part in the cluster.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TemporalSettings {
    /// Temporal's `HOST:PORT`.
    pub address: String,
    /// A namespace that exists. Clusters may share one, since task queues are named after the store.
    #[serde(default = "default_namespace")]
    pub namespace: String,
    /// The environment variable that holds an API key.
    pub api_key_env: Option<String>,
    /// Whether the connection is encrypted. Default: true once an API key or any of the next four is set.
    pub tls: Option<bool>,
    /// The authority to trust. Default: the platform's roots.
    pub ca_file: Option<PathBuf>,
    /// A client certificate, as PEM.
    pub cert_file: Option<PathBuf>,
    /// That certificate's key, as PEM.
    pub key_file: Option<PathBuf>,
    /// The name on the server's certificate. Default: the address's.
    pub server_name: Option<String>,
    /// A node that is silent for this long counts as dead.
    #[serde(default = "default_heartbeat_timeout")]
    pub heartbeat_timeout: Duration,
    /// This node's name. Nodes that see the same workspace at the same path may share one. Default: the host's name and
    /// a hash of the state folder.
    pub node: Option<String>,
}

fn default_namespace() -> String {
    "default".to_owned()
}

fn default_heartbeat_timeout() -> Duration {
    Duration::from_secs(10)
}

impl TemporalSettings {
    /// Whether the connection is encrypted.
    pub fn uses_tls(&self) -> bool {
        self.tls.unwrap_or(self.api_key_env.is_some() || self.has_tls_settings())
    }

    fn has_tls_settings(&self) -> bool {
        self.ca_file.is_some() || self.cert_file.is_some() || self.server_name.is_some()
    }

    pub(crate) fn check(&self) -> Result<(), &'static str> {
        let has_port = self.address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        if !has_port || self.address.contains('/') {
            Err("`address` is HOST:PORT, such as \"temporal.internal:7233\"; for TLS, add `tls = true`")
        } else if self.cert_file.is_some() != self.key_file.is_some() {
            Err("`cert_file` and `key_file` go together")
        } else if self.tls == Some(false) && self.has_tls_settings() {
            Err("`tls = false` would ignore `ca_file`, `cert_file` and `server_name`")
        } else if self.heartbeat_timeout < Duration::from_secs(1) {
            Err("`heartbeat_timeout` must be at least 1s")
        } else {
            Ok(())
        }
    }

    /// By default a node is one state folder on one machine.
    pub(super) fn node_name(&self, state: &Path) -> String {
        self.node.clone().unwrap_or_else(|| {
            let folder = skillway_engine::fingerprint(state.to_string_lossy().into());
            format!("{}-{}", whoami::hostname().unwrap_or_default(), &folder[..8])
        })
    }
}
