//! Tests of the real `skillway` binary.

mod approvals;
mod ask;
mod examples;
mod failures;
mod harness;
mod library;
mod permissions;
mod run;
mod values;
