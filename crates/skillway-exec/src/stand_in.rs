//! Made-up answers for tests, read by the same code as real ones. Nothing here opens a socket or starts a process.

use serde_json::{Value, json};
use skillway_engine::{Action, Admitted, Cause, Failure, Redactor};
use skillway_skill::{Code, Problem, StandIn};

use crate::{Runners, policy, report, response};

impl Runners {
    /// What [`Runners::run`] would give if the skill, or its server, answered as the stand-in does.
    pub async fn stand_in(&self, call: &Admitted, stand_in: &StandIn) -> Result<Value, Failure> {
        if let Action::Http(request) = call.action() {
            check_host(call, &request.url)?;
        }
        let contract = call.call().skill.contract();
        let mut result = match (&stand_in.error, &stand_in.url) {
            (Some(code), _) => Err(failure(code, stand_in.retryable)),
            (None, Some(_)) => {
                response::read(answer(stand_in)?, self.limits.output_mb, contract, &Redactor::default()).await
            }
            (None, None) => Ok(stand_in.output.clone().unwrap_or_else(|| json!({}))),
        };
        if let Err(failure) = &mut result {
            report::apply_failure_modes(contract, failure);
        }
        result
    }
}

/// A request that could never be sent must not pass its test.
fn check_host(call: &Admitted, url: &str) -> Result<(), Problem> {
    let url: reqwest::Url =
        url.parse().map_err(|_| Problem::new(Code::InvalidInput, format!("`{url}` is not a URL")))?;
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    if policy::host_rules(call.access())?.iter().any(|rule| rule.matches(host, port)) {
        return Ok(());
    }
    Err(Problem::new(Code::PermissionDenied, format!("{host}:{port} is not in the skill's `permissions.network`")))
}

fn failure(code: &str, retryable: Option<bool>) -> Failure {
    let failed = Problem::new(Code::SkillFailed, format!("the stand-in failed with {code}"));
    let kind = Problem { code: code.to_owned(), ..failed.clone() }.kind();
    let problem = Problem { code: code.to_owned(), ..Problem::new(kind, failed.message) };
    let cause = match kind {
        Code::Timeout | Code::OutcomeUnknown => Cause::Broke,
        _ => Cause::Reported,
    };
    Failure::new(cause, problem.retryable(retryable.unwrap_or(kind.retryable())))
}

fn answer(stand_in: &StandIn) -> Result<reqwest::Response, Problem> {
    let start = ::http::Response::builder().status(stand_in.status.unwrap_or(200));
    let head = stand_in.headers.iter().fold(start, |head, (name, value)| head.header(name, value));
    let body = stand_in.output.as_ref().map(|body| body.as_str().map_or_else(|| body.to_string(), str::to_owned));
    let invalid = |error| Problem::new(Code::InvalidSkill, format!("the stand-in's answer is not valid: {error}"));
    head.body(body.unwrap_or_default()).map(reqwest::Response::from).map_err(invalid)
}
