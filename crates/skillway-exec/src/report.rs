//! Reads what a skill printed as its result or its own error.

use serde_json::{Value, json};
use skillway_engine::{Cause, Failure};
use skillway_skill::{Code, Contract, Problem};

/// The end of a long error text is the part that names the cause.
const TAIL_BYTES: usize = 2_000;

pub(crate) fn read(output: &str) -> Result<Value, Failure> {
    let Ok(mut json) = serde_json::from_str::<Value>(output.trim_start_matches('\u{feff}')) else {
        return Ok(json!({ "text": output.trim_end_matches(['\r', '\n']) }));
    };
    match json["status"].as_str() {
        Some("success") if json.get("data").is_some() => Ok(json["data"].take()),
        Some("error") if json.get("code").or(json.get("message")).is_some() => Err(own_error(&json)),
        _ => Ok(json),
    }
}

fn own_error(report: &Value) -> Failure {
    let text = |key: &str| match &report[key] {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };
    let code = text("code").unwrap_or_else(|| Code::SkillFailed.as_str().to_owned());
    let message = text("message").unwrap_or_else(|| format!("the skill reported {code}"));
    let problem = Problem {
        user_message: text("user_message").unwrap_or_else(|| message.clone()),
        retryable: report["retryable"] == true,
        retry_after_ms: report["retry_after"].as_f64().map(|seconds| (seconds * 1e3) as u64),
        code,
        message,
    };
    Failure::new(if problem.is(Code::OutcomeUnknown) { Cause::Broke } else { Cause::Reported }, problem)
}

pub(crate) fn apply_failure_modes(contract: &Contract, failure: &mut Failure) {
    let problem = &mut failure.problem;
    if let Some(mode) = contract.failure_modes.get(&problem.code) {
        problem.user_message = mode.user_message.clone().unwrap_or(std::mem::take(&mut problem.user_message));
        problem.retryable = mode.retryable.unwrap_or(problem.retryable);
    }
}

pub(crate) fn tail(text: &str) -> String {
    match text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES)) {
        0 => text.to_owned(),
        start => format!("…{}", &text[start..]),
    }
}
