//! Tests of the real `skillway` binary.

mod ask;
mod examples;
mod harness;
mod library;
mod run;
