//! What a command may touch and use.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::HostRule;

/// Access beyond what every command has: system libraries, the interpreters and a scratch folder.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    /// Files and folders to read and execute. One that does not exist grants nothing.
    pub read: Vec<PathBuf>,
    /// Files and folders to read and change. Each must exist.
    pub write: Vec<PathBuf>,
    /// Out of reach even inside a readable folder. A `read` or `write` within one, or a `write` around one, is refused.
    pub never: Vec<PathBuf>,
    /// Readable although they may lie within `never`, such as a release's snapshot. Only for paths that the runtime
    /// itself chose.
    pub exempt: Vec<PathBuf>,
    pub network: Vec<HostRule>,
    /// With no `network`, a command cannot even create an Internet socket, so nobody learns where it wanted to go.
    /// This starts the proxy anyway, to refuse each host by name.
    pub report_hosts: bool,
    pub limits: Limits,
}

/// The config's `[sandbox]` table. A megabyte is 2²⁰ bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// `false` turns the sandbox off. Only the timeout, `output_mb` and the clean environment remain.
    pub enabled: bool,
    /// Standard output and standard error, each, or an HTTP answer. Past it the call ends.
    pub output_mb: u32,
    /// Each process's private, writable address space, touched or not. Past it an allocation fails.
    pub heap_mb: u32,
    /// Memory in use by all processes together, with shared memory. Watched; past it the call ends.
    pub memory_mb: u32,
    /// Processes at one time, and 16 times as many threads. Watched; past it the call ends.
    pub processes: u32,
    /// Each file written. Past it the write fails.
    pub file_mb: u32,
    /// The scratch folder, with deleted files that are still open. Watched; past it the call ends.
    pub scratch_mb: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            enabled: true,
            output_mb: 16,
            heap_mb: 4096,
            memory_mb: 2048,
            processes: 256,
            file_mb: 1024,
            scratch_mb: 2048,
        }
    }
}

pub(crate) fn bytes(megabytes: u32) -> u64 {
    u64::from(megabytes) << 20
}
