//! Skillway takes a request, picks the skill or says that none fits, fills its parameters without inventing any, runs
//! it in a sandbox, checks the result and records it. [`Runtime`] is the way in, and needs a Tokio runtime with I/O and
//! time enabled.
//!
//! # From a request to a result
//!
//! A skill is a folder with a `SKILL.md`. `skillway new --examples skills`, or [`authoring::write_examples`], writes a
//! library of them to try.
//!
//! ```no_run
//! use skillway::{Caller, Options, Runtime, Status, Submission};
//!
//! #[tokio::main]
//! async fn main() -> skillway::Result<()> {
//!     let runtime = Runtime::open(Options { skills: vec!["skills".into()], ..Options::default() })?;
//!     let request = Submission::ask("How many days are there from 2027-01-02 to 2027-03-15?");
//!     let envelope = runtime.submit(&Caller::named("my-app"), request).await?.finish().await;
//!     match envelope.status {
//!         Status::Success => println!("{:?}", envelope.data),
//!         Status::NeedsInput => println!("{:?}", envelope.question),
//!         status => println!("{status:?}: {:?}", envelope.error),
//!     }
//!     Ok(())
//! }
//! ```
//!
//! [`Submission::run`] calls a skill by name, with its input as data. Whatever becomes of a run, even a failure, is in
//! its [`Envelope`]. An `Err` is a [`Problem`] that kept a run from starting, such as a mistake in the config.
//!
//! # Routing alone
//!
//! [`Runtime::route`] ranks the skills, and [`Runtime::plan`] fills their parameters too. Neither runs anything. The
//! first request downloads a 90 MB model, unless [`Runtime::index`] has done so.
//!
//! ```no_run
//! # async fn example(runtime: skillway::Runtime, caller: skillway::Caller) -> skillway::Result<()> {
//! let route = runtime.route(&caller, "turn this PDF into a spreadsheet", 5).await?;
//! match route.matched() {
//!     Some(skill) => println!("{}: {}", skill.name, skill.why),
//!     None => println!("no skill surely fits"),
//! }
//! # Ok(()) }
//! ```
//!
//! # Approvals and questions
//!
//! A write stops at [`Status::NeedsApproval`], and a call that lacks a value at [`Status::NeedsInput`]. The run waits in
//! the journal, so any process with the same state folder can go on with it through [`Runtime::decide`].
//!
//! ```no_run
//! # use skillway::{Caller, Decision, Envelope, Proposal, Runtime, Status};
//! # fn person_confirms(_: &[Proposal]) -> bool { true }
//! # async fn example(runtime: Runtime, caller: Caller, mut envelope: Envelope) -> skillway::Result<()> {
//! while envelope.status == Status::NeedsApproval {
//!     let decision = if person_confirms(&envelope.approvals) {
//!         let shown = envelope.approvals.iter().map(|call| call.fingerprint.clone());
//!         Decision::Approve { fingerprints: Some(shown.collect()) }
//!     } else {
//!         Decision::Reject
//!     };
//!     envelope = runtime.decide(&caller, &envelope.trace_id, decision).await?.finish().await;
//! }
//! # Ok(()) }
//! ```
//!
//! [`Runtime::pending_approvals`] and [`Runtime::decide_for_another`] serve an approver who is not the caller.
//!
//! # Traces
//!
//! ```no_run
//! # async fn example(runtime: skillway::Runtime, caller: skillway::Caller) -> skillway::Result<()> {
//! for run in runtime.runs(&caller, skillway::RunFilter::default()).await? {
//!     for span in runtime.trace(&caller, &run.trace_id).await?.timeline.spans {
//!         println!("{}{} {:.1} ms", "  ".repeat(span.depth), span.name, span.duration_ms());
//!     }
//! }
//! # Ok(()) }
//! ```
//!
//! # In your own program
//!
//! - The sandbox starts the current executable again and takes over before `main`, so there is nothing to set up. A
//!   shared library that another program loads must call [`set_launcher`] first.
//! - [`Runtime::register`] makes an async function a skill, which runs in this process with no sandbox.
//! - A program that outlives edits to its skills sets [`Options::long_running`] and [`Options::embedded`].
//! - Call [`flush_telemetry`] before exiting, if the config sends logs or spans anywhere.
//! - The feature `postgres` lets the config's `[store] url` name a PostgreSQL database.

#![warn(missing_docs, unnameable_types)]

mod agent;
mod approvals;
pub mod authoring;
pub mod cluster;
mod config;
mod copies;
mod decide;
mod doctor;
mod driver;
mod erase;
mod evaluation;
mod feedback;
mod functions;
mod history;
pub mod hosts;
mod idempotency;
mod keys;
mod last_good;
mod library;
mod models;
mod outline;
mod pin;
mod planning;
mod pool;
mod portable;
pub mod release;
mod reload;
mod replay;
pub mod report;
mod retention;
mod routing;
mod runtime;
mod scripts;
mod serving;
pub mod share;
mod state;
mod storage;
mod submit;
mod telemetry;
mod tickets;
mod trust;

pub use agent::{Alias, Found, LoadedSkill, Offer, Residents, flat_schema, input_object, tool_schema};
pub use approvals::Pending;
pub use config::{Config, ConfigGrant, Pools};
pub use decide::Decision;
pub use doctor::{Diagnosis, Finding, Health, diagnose};
pub use driver::Running;
pub use erase::{Erase, Erased};
pub use evaluation::Cases;
pub use feedback::Subject;
pub use functions::{Function, FunctionCall};
pub use history::Trace;
pub use idempotency::Once;
pub use library::{Listing, SkillDetails, SkillSummary};
pub use models::{Arm, Comparison, JudgeReport, ParameterReport, Tally, Usage};
pub use outline::{FlowStep, Plan, PlannedStep};
pub use pool::{LeftOut, Page};
pub use portable::{PortablePlace, PortableSkill};
pub use replay::{Difference, LiveReplay, LiveStep, Recording, SavedCase, Verdict};
pub use retention::{Pruned, Retention};
pub use routing::Indexed;
pub use runtime::{Options, Runtime};
pub use serving::{ServeLimits, public_id};
pub use skillway_bind::score::Score;
pub use skillway_engine as engine;
pub use skillway_engine::{
    Access, Action, Caller, Context, Entry, Envelope, Event, Grant, Job, ModelCall, Outcome, Proposal, Script, Status,
    StepState, StepView,
};
pub use skillway_engine::{Allowance, Key, KeyTerms, Role};
pub use skillway_engine::{Attributes, Frame, Parameter, Replay, Span, SpanKind, SpanStatus, Timeline, Traceparent};
pub use skillway_exec::{
    BaseUrl, Capabilities, Limits, ModelSettings, Protection, Provider, SecretSource, set_launcher,
};
pub use skillway_exec::{Echo, FunctionError, McpServer, Stream, client_builder, script_output};
pub use skillway_router as router;
pub use skillway_skill as skill;
pub use skillway_skill::{Code, Object, Problem, Result, Skill};
pub use skillway_store::{Feedback, Mentions, RunFilter, RunSummary};
pub use storage::{Moved, StoreSettings};
pub use submit::{Request, Submission};
pub use telemetry::{LogSettings, TelemetrySettings, flush_telemetry};
pub use tickets::{Ticket, Tickets};
pub use trust::GrantStatus;

// Other projects' types that are in this crate's signatures, at the versions that it uses.
#[doc(no_inline)]
pub use {indexmap, jiff, reqwest, serde_json, tokio_util::sync::CancellationToken};
