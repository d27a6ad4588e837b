//! Publishing skills, and moving releases through review, canary and rollback.
//!
//! The store holds the releases. `mirror` keeps a copy on the `shelf`, in the state folder, which is what routing and calls
//! read.

mod diff;
mod lifecycle;
mod market;
mod mirror;
mod publish;
pub(crate) mod shelf;

pub use diff::{Diff, FileChange, Move};
pub use lifecycle::{ReleaseAction, Releases};
pub use market::Offer;
pub use publish::Published;
use serde::Deserialize;
use skillway_engine::Caller;
pub use skillway_engine::rollout::{Release, ReleaseState, Trial};
pub use skillway_skill::RELEASED;
use skillway_skill::{Code, Problem, Result};
pub use skillway_store::{Pin, ReleaseEvent};

/// The config's `[releases]` table.
#[derive(Clone, Copy, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReleaseSettings {
    /// A release waits for someone other than its author, and a server loads nothing but releases.
    pub require_review: bool,
}

/// Splits `NAME@VERSION`. A name such as `@scope/tool` has no version.
pub(crate) fn split(reference: &str) -> (&str, Option<&str>) {
    let is_version =
        |text: &str| text.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit()) && !text.contains('/');
    let versioned = reference.rsplit_once('@').filter(|(name, version)| !name.is_empty() && is_version(version));
    versioned.map_or((reference, None), |(name, version)| (name, Some(version)))
}

/// Who a caller is to review. A key that replaces a revoked one of its name is the same person.
fn person(caller: &Caller) -> String {
    format!("{}{}", if caller.key.is_some() { skillway_engine::Key::PREFIX } else { "" }, caller.context.caller)
}

fn conflict<T>(message: String) -> Result<T> {
    Err(Problem::new(Code::Conflict, message))
}

fn unreleased(reference: &str) -> Problem {
    Problem::new(Code::NotFound, format!("there is no release of `{reference}`"))
}
