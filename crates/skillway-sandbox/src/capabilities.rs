//! What this machine enforces.

use std::time::Duration;

use serde::Serialize;

use crate::{Ending, Job, Policy};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Capabilities {
    /// Such as "Landlock ABI 6 and seccomp".
    pub mechanism: String,
    /// Whether a trial command ran in the sandbox.
    pub available: bool,
    /// Why it did not.
    pub problem: Option<String>,
    pub protections: Vec<Protection>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Protection {
    pub name: &'static str,
    pub enforced: bool,
    pub detail: &'static str,
}

/// Each protection's name, what it means, and what is missing from it under Seatbelt.
const PROTECTIONS: [(&str, &str, Option<&str>); 9] = [
    ("files", "only granted files are read or written", None),
    ("metadata", "modes and times change only where writing is granted", None),
    ("network", "only granted hosts are reached", None),
    ("processes", "other processes cannot be signalled or inspected", None),
    ("terminal", "the terminal is out of reach", None),
    ("disk", "each file's size is limited and scratch space is watched", None),
    ("lifetime", "no process outlives its call", Some("a process that starts its own session outlives its call")),
    ("memory", "each heap is limited and total memory is watched", Some("memory is not limited")),
    ("process_count", "the number of processes is watched", Some("the number of processes is not limited")),
];

/// Runs a trial command, so that the answer holds for this kernel, container and user.
pub async fn capabilities() -> Capabilities {
    let trial =
        Job { args: vec!["-c".into(), "exit 0".into()], timeout: Duration::from_secs(30), ..Job::new("/bin/sh", "/") };
    let problem = match crate::run(trial, &Policy::default()).await {
        Ok(outcome) if outcome.ending == Ending::Exited(0) => None,
        Ok(outcome) => Some(format!("a trial command {}", outcome.ending)),
        Err(error) => Some(error.to_string()),
    };
    let available = problem.is_none();
    let protections = PROTECTIONS.map(|(name, meaning, seatbelt_gap)| {
        let gap = seatbelt_gap.filter(|_| cfg!(target_os = "macos"));
        Protection { name, enforced: available && gap.is_none(), detail: gap.unwrap_or(meaning) }
    });
    Capabilities { mechanism: mechanism(), available, problem, protections: protections.into() }
}

fn mechanism() -> String {
    #[cfg(target_os = "linux")]
    if let Ok(abi) = crate::linux::landlock_abi() {
        return format!("Landlock ABI {abi} and seccomp");
    }
    if cfg!(target_os = "macos") { "Seatbelt" } else { "none" }.to_owned()
}
