//! What each provider's errors and unfinished replies mean.

use std::time::Duration;

use genai::chat::{ChatResponse, StopReason};
use genai::{Error, webc};
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;
use skillway_skill::{Code, Problem};

pub(super) fn of_error(error: Error) -> Problem {
    match error {
        Error::WebModelCall { webc_error: webc::Error::ResponseFailedStatus { status, body, headers }, .. } => {
            of_status(status, &headers, &serde_json::from_str(&body).unwrap_or_default())
        }
        Error::WebModelCall { webc_error: webc::Error::Reqwest(error), .. } => {
            // The address is left out, since it may hold a password.
            let cause = crate::client::root_cause(&error.without_url());
            Problem::new(Code::Unavailable, format!("cannot be reached: {cause}"))
        }
        Error::ChatResponseGeneration { response_body, .. } => refusal(&response_body).unwrap_or_else(unreadable),
        // genai's own messages quote the whole request.
        _ => unreadable(),
    }
}

fn unreadable() -> Problem {
    Problem::new(Code::ModelFailed, "sent something that is not a reply in its provider's format")
}

fn of_status(status: StatusCode, headers: &HeaderMap, body: &Value) -> Problem {
    let error = &body["error"];
    let code = match status.as_u16() {
        // OpenAI gives an empty account the status of a rate limit, but waiting does not help.
        429 if error["code"] == "insufficient_quota" => Code::QuotaExceeded,
        429 => Code::RateLimited,
        408 | 500.. => Code::Unavailable,
        _ => Code::ModelFailed,
    };
    let detail = error["message"].as_str().or(error.as_str()).or(status.canonical_reason()).unwrap_or_default();
    let problem = Problem::new(code, format!("answered with status {}: {detail}", status.as_u16()));
    // Gemini names the wait in the body.
    let in_body =
        || error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'));
    let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()).or_else(in_body);
    match seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok()) {
        Some(wait) => problem.retry_after(wait),
        None => problem,
    }
}

/// OpenAI's refusal and Gemini's blocked prompt both come with status 200 and no stop reason that says so.
fn refusal(body: &Value) -> Option<Problem> {
    let why = body["choices"][0]["message"]["refusal"].as_str().or(body["promptFeedback"]["blockReason"].as_str());
    why.filter(|why| !why.is_empty()).map(refused)
}

fn refused(why: &str) -> Problem {
    Problem::new(Code::ModelFailed, format!("refused to answer: {why}"))
}

/// Why a reply that arrived cannot be used.
pub(super) fn of_response(response: &ChatResponse) -> Option<Problem> {
    let failed = |message| Some(Problem::new(Code::ModelFailed, message));
    let is_empty = response.tool_calls().is_empty() && response.texts().iter().all(|text| text.trim().is_empty());
    response.captured_raw_body.as_ref().and_then(refusal).or_else(|| match &response.stop_reason {
        Some(StopReason::ContentFilter(why)) => Some(refused(why)),
        Some(StopReason::MaxTokens(_)) => failed("was cut short by `max_tokens` or the size of its context"),
        _ if is_empty => failed("gave an empty reply"),
        _ => None,
    })
}
