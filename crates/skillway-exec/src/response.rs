//! What an HTTP answer means: its data, or whether anything happened and whether to try again.

use std::time::{Duration, SystemTime};

use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use serde_json::{Value, json};
use skillway_engine::{Cause, Failure, Redactor};
use skillway_skill::{Code, Contract, Problem};

use crate::client::root_cause;

const EXCERPT_BYTES: usize = 500;

pub(crate) async fn read(
    answer: Response,
    limit_mb: u32,
    contract: &Contract,
    secrets: &Redactor,
) -> Result<Value, Failure> {
    let status = answer.status();
    let wait = answer.headers().get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?));
    let body = text(answer, limit_mb).await;
    if status.is_success() {
        let text = body.map_err(|problem| Failure::new(Cause::Broke, problem))?;
        return Ok(serde_json::from_str(&text).unwrap_or_else(|_| json!({ "text": text })));
    }
    // The status says what happened even if its explanation was lost.
    let mut failure = failure(status, body.unwrap_or_default(), contract, secrets);
    if let Some(wait) = wait {
        *failure.problem = failure.problem.retry_after(wait);
    }
    Err(failure)
}

async fn text(mut answer: Response, limit_mb: u32) -> Result<String, Problem> {
    let lost = |error: reqwest::Error| {
        Problem::new(Code::Unavailable, format!("the answer was cut off: {}", root_cause(&error.without_url())))
    };
    let mut whole = ::http::Response::new(Vec::new());
    whole.headers_mut().extend(answer.headers().get(CONTENT_TYPE).map(|kind| (CONTENT_TYPE, kind.clone())));
    while let Some(chunk) = answer.chunk().await.map_err(lost)? {
        whole.body_mut().extend_from_slice(&chunk);
        if whole.body().len() as u64 > u64::from(limit_mb) << 20 {
            let message = format!("the answer is larger than {limit_mb} MB (`sandbox.output_mb` in the config)");
            return Err(Problem::new(Code::LimitExceeded, message));
        }
    }
    Response::from(whole).text().await.map_err(lost)
}

fn retry_after(value: &str) -> Option<Duration> {
    let until = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().ok().map(Duration::from_secs).or_else(until)
}

fn failure(status: StatusCode, mut body: String, contract: &Contract, secrets: &Redactor) -> Failure {
    let number = status.as_u16();
    let (cause, ours) = match number {
        408 => (Cause::Reported, Some(Code::Timeout)),
        429 => (Cause::Reported, Some(Code::RateLimited)),
        503 => (Cause::Reported, Some(Code::Unavailable)),
        500.. => (Cause::Broke, None),
        _ => (Cause::Reported, None),
    };
    let json: Value = serde_json::from_str(&body).unwrap_or_default();
    let by_status = format!("http_{number}");
    let theirs = [&json["code"], &json["error"], &json["error"]["code"]].into_iter().filter_map(Value::as_str);
    let named = theirs.chain([by_status.as_str()]).find(|code| contract.failure_modes.contains_key(*code));
    let code = named.or(ours.map(Code::as_str)).unwrap_or(&by_status).to_owned();

    // Secrets go before the text is cut, or the cut could leave part of one.
    secrets.text(&mut body);
    let message = match body[..body.floor_char_boundary(EXCERPT_BYTES)].trim() {
        "" => format!("the server answered {status}"),
        excerpt => format!("the server answered {status}: {excerpt}"),
    };
    let problem = Problem::new(ours.unwrap_or(Code::SkillFailed), message);
    Failure::new(cause, Problem { code, retryable: ours.is_some() || number >= 500, ..problem })
}
