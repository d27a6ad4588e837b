//! The runners, and the examples that use the network, against servers that the tests start.

mod doctor;
mod examples;
mod exec;
mod http;
mod mcp;
mod packages;

use serde_json::Value;

use crate::harness::{User, skip};

fn has(program: &str, arguments: &[&str]) -> bool {
    let works = std::process::Command::new(program).args(arguments).output().is_ok_and(|ran| ran.status.success());
    if !works {
        skip(&format!("`{program} {}` does not work", arguments.join(" ")));
    }
    works
}

#[track_caller]
fn trust(user: &User, arguments: &[&str]) -> String {
    let ran = user.run(&[&["trust", "--yes"], arguments].concat());
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    ran.stdout
}

#[track_caller]
fn assert_says(envelope: &Value, words: &str) {
    assert!(envelope["error"]["message"].as_str().is_some_and(|message| message.contains(words)), "{envelope}");
}
