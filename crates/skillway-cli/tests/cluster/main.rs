//! The real binary on PostgreSQL and Temporal: the local driver's own flow tests, and what only a cluster has.

#[path = "../cli/answers.rs"]
mod answers;
#[path = "../cli/approvals.rs"]
mod approvals;
#[path = "../cli/crashes.rs"]
mod crashes;
#[path = "../cli/example_flows.rs"]
mod example_flows;
#[path = "../cli/failures.rs"]
mod failures;
#[path = "../cli/flows.rs"]
mod flows;
#[path = "../cli/harness.rs"]
#[allow(dead_code, reason = "other tests use the rest")]
mod harness;
#[path = "../cli/plans.rs"]
mod plans;
#[path = "../cli/http/server.rs"]
#[allow(dead_code, reason = "other tests use the rest")]
mod server;

mod backend;
mod bank;
mod chaos;
mod handover;
mod nodes;
mod secured;
mod services;
