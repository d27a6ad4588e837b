//! The skill format: what a skill is, how it is read from disk, and the one error type of Skillway.

pub mod contract;
mod duration;
mod problem;
mod schema;
mod skill;
mod source;
mod template;

pub use contract::Contract;
pub use duration::Duration;
pub use problem::{Code, FileProblem, Problem, Result, Severity};
pub use schema::{Field, Schema, Violation};
pub use skill::Skill;
pub use source::{Location, SkillFile, Source};
pub use template::{Condition, Scope, Template, TemplateTree};

/// A JSON object that keeps its keys in the order written.
pub type Object = serde_json::Map<String, serde_json::Value>;
