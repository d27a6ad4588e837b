//! Tests of the real `skillway` binary.

mod answers;
mod approvals;
mod ask;
mod authoring;
mod backend;
mod completions;
mod console;
mod crashes;
mod example_flows;
mod examples;
mod failures;
mod faults;
mod flows;
mod harness;
mod help;
mod hosts;
mod http;
mod install;
mod journal;
mod library;
mod manual;
mod mcp;
mod models;
#[cfg(feature = "cluster")]
mod nodes;
mod observe;
mod permissions;
mod plans;
#[cfg(feature = "cluster")]
mod postgres;
mod releases;
mod report;
mod routing;
mod routing_accuracy;
mod run;
mod runners;
mod rust_page;
mod saved_files;
mod terminal;
mod values;
