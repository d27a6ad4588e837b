//! The tools for authors: `new`, `schema`, `lint`, `test` and `export`.

mod cases;
mod export;
mod lint;
mod new;
mod wild;

use std::process::Command;

use serde_json::Value;

/// What a Python program prints, as JSON.
#[track_caller]
fn python(program: &str, argument: &std::path::Path) -> Value {
    let ran = crate::harness::Ran::from(Command::new("python3").args(["-c", program]).arg(argument).output().unwrap());
    ran.json()
}
