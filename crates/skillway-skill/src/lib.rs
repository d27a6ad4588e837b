//! The skill format: what a skill is, how it is read from disk, and the one error type of Skillway.

#![allow(clippy::result_large_err, reason = "a `FileProblem` is returned once a file, beside a far larger skill")]

mod cases;
pub mod contract;
mod digest;
mod duration;
pub mod export;
mod files;
mod host;
mod instructions;
mod links;
pub mod lint;
mod load;
mod portable;
mod problem;
mod references;
mod scan;
mod schema;
mod sidecar_schema;
mod skill;
mod source;
mod template;
mod text;
mod typing;
mod yaml;

pub use cases::{Case, StandIn, cases, cases_file};
pub use contract::Contract;
pub use duration::Duration;
pub use host::{Host, default_sources, project_levels};
pub use load::{FUNCTION, Functions, Loaded, function_name, load, load_at};
pub use portable::{Portable, marked_name, portable_description, portable_name};
pub use problem::{Code, FileProblem, Problem, Result, Severity};
pub use references::Reference;
pub use scan::{PACKED_COMMON, SNAPSHOTS, Scan, scan};
pub use schema::{Field, Schema, Violation};
pub use sidecar_schema::sidecar_schema;
pub use skill::Skill;
pub use source::{Listed, Location, RELEASED, SkillFile, Source, released_id, released_name};
pub use template::{Condition, Scope, Template, TemplateTree};
pub use text::{decode_text, exact_text, read_text};
pub use typing::{json_hint, typing_hint};
pub use yaml::read_yaml;

/// A JSON object that keeps its keys in the order written.
pub type Object = serde_json::Map<String, serde_json::Value>;
