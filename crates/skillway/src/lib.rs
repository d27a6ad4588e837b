//! Skillway takes a request, picks the skill or says that none fits, fills its parameters without inventing any, runs
//! it in a sandbox, checks the result and records it. [`Runtime`] is the way in.
//!
//! ```no_run
//! # async fn example() -> skillway::Result<()> {
//! use skillway::{Caller, Options, Runtime, Submission};
//!
//! let runtime = Runtime::open(Options { skills: vec!["examples/skills".into()], ..Options::default() })?;
//! let request = Submission::ask("How many days are there from 2027-01-02 to 2027-03-15?");
//! let envelope = runtime.submit(&Caller::named("my-app"), request).await?.finish().await;
//! println!("{:?}", envelope.reply);
//! # Ok(()) }
//! ```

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
mod shared_files;
mod state;
mod storage;
mod submit;
mod telemetry;
mod tickets;
mod trust;

pub use agent::{Alias, Found, LoadedSkill, Offer, Residents, flat_schema, input_object, tool_schema};
pub use approvals::Pending;
pub use config::Config;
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
pub use replay::{LiveReplay, LiveStep, Recording, SavedCase, Verdict};
pub use retention::Pruned;
pub use routing::Indexed;
pub use runtime::{Options, Runtime};
pub use serving::{ServeLimits, public_id};
pub use skillway_engine::{
    Access, Action, Caller, Context, Entry, Envelope, Event, Grant, Job, ModelCall, Outcome, Proposal, Script, Status,
    StepState, StepView,
};
pub use skillway_engine::{Allowance, Key, KeyTerms, Role};
pub use skillway_engine::{Attributes, Frame, Parameter, Replay, Span, SpanKind, SpanStatus, Timeline, Traceparent};
pub use skillway_exec::{FunctionError, McpServer, client_builder, script_output};
pub use skillway_router as router;
pub use skillway_skill as skill;
pub use skillway_skill::{Code, Object, Problem, Result, Skill};
pub use skillway_store::{Feedback, RunFilter, RunSummary};
pub use storage::Moved;
pub use submit::{Request, Submission};
pub use telemetry::flush_telemetry;
pub use tickets::{Ticket, Tickets};
pub use trust::GrantStatus;
