//! Runs a command with access to only the files and hosts that it was given.
//!
//! ```no_run
//! # async fn example() -> Result<(), skillway_sandbox::Error> {
//! use skillway_sandbox::{Job, Policy, run};
//!
//! let policy = Policy { read: vec!["/skills/date-diff".into()], ..Policy::default() };
//! let job = Job { args: vec!["main.py".into()], ..Job::new("python3", "/skills/date-diff") };
//! println!("It {}.", run(job, &policy).await?.ending);
//! # Ok(()) }
//! ```
//!
//! The first call starts the current program again as a *launcher*, which takes over before `main`, so a program that
//! links this crate has nothing to set up. For each command the launcher forks a *supervisor*, which confines the
//! command, answers the system calls that need a decision, serves the proxy, watches the limits and cleans up.

// Without Unix nothing runs, which leaves the shared helpers unused.
#![cfg_attr(not(unix), allow(dead_code))]

#[cfg(unix)]
mod access;
mod capabilities;
#[cfg(unix)]
mod child;
mod hosts;
mod job;
#[cfg(unix)]
mod launcher;
#[cfg(target_os = "linux")]
mod linux;
mod policy;
mod programs;
#[cfg(unix)]
mod protocol;
#[cfg(unix)]
mod seatbelt;
#[cfg(unix)]
mod supervisor;
#[cfg(not(unix))]
mod unsupported;

pub use capabilities::{Capabilities, Protection, capabilities};
#[cfg(unix)]
pub use child::{Child, Process, run, run_with_input, spawn};
pub use hosts::{HostError, HostRule, InvalidHostRule, is_public, resolve_host};
pub use job::{Echo, Ending, Error, Job, Limit, Outcome, Stream};
#[cfg(unix)]
pub use launcher::set_launcher;
pub use policy::{Limits, Policy};
pub use programs::find_program;
#[cfg(not(unix))]
pub use unsupported::{Child, Process, run, set_launcher, spawn};
