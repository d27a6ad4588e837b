//! Every decision that Skillway makes about a run. Nothing here reads a file, a socket or a clock, so a journal
//! replays to the same result anywhere.
//!
//! A [`Run`] takes [`Event`]s and returns [`Command`]s. A driver carries out each [`Call`] by [`BoundCall::new`],
//! [`admit`], a runner and [`verify`], and reports back with more events.

mod access;
mod action;
mod admit;
mod bound;
mod breaker;
mod call;
mod caller;
mod compatibility;
mod encodings;
mod envelope;
mod event;
mod key;
mod machine;
mod model;
mod outcome;
mod overrides;
mod pinned;
pub mod plan;
mod redact;
mod request;
pub mod rollout;
mod span;
mod timeline;
mod traceparent;
pub mod verdict;
mod verify;

pub use access::{Access, Grant};
pub use action::Action;
pub use admit::{Admission, Admitted, Facts, Proposal, Repeats, admit};
pub use bound::{BoundCall, Unbound, check_answer, check_input};
pub use breaker::Breaker;
pub use call::{Approval, Call, Script};
pub use caller::{Caller, Context};
pub use compatibility::breaking_changes;
pub use envelope::{Envelope, Status};
pub use event::{Entry, Event, Origin, Question};
pub use key::{Allowance, Key, KeyTerms, Role};
pub use machine::{CallUsage, Routing, SURE_MATCH, Service, Usage};
pub use machine::{Command, Frame, Kept, Notes, Replay, Run, StepState, StepView, Unworded, Wait};
pub use model::{Job, ModelCall};
pub use outcome::{Cause, Failure, Instructions, Outcome, Success};
pub use overrides::{Confirm, Overrides};
pub use pinned::{Bundle, Pinned, references};
pub use plan::{Consent, PlanStep};
pub use redact::Redactor;
pub use request::HttpRequest;
pub use span::{Attributes, Candidate, Parameter, Span, SpanKind, SpanStatus, Timeline};
pub use timeline::timeline;
pub use traceparent::Traceparent;
pub use verify::{check_depth, verify, verify_supplied};

/// A digest of JSON that does not depend on the order of an object's keys.
pub fn fingerprint(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    blake3::hash(value.to_string().as_bytes()).to_hex()[..32].to_owned()
}
