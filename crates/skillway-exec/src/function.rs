//! Runs a function of the embedding program. There is no sandbox around it, and no way to stop it.

use std::pin::Pin;

use serde_json::Value;
use skillway_engine::{Admitted, Cause, Failure};
use skillway_skill::{Code, Problem};

use crate::{Attempt, report};

/// How a function failed, which decides whether a write is taken to have happened. Nothing converts to it, so that a
/// `?` after a write cannot claim that nothing was done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FunctionError {
    /// Its own answer that it did nothing. The code passes through to the caller.
    Reported(Problem),
    /// It broke off partway, so a write ends as `outcome_unknown`. A panic counts as this.
    Crashed(String),
    /// It ran to its end, and its result cannot be written as JSON.
    BadOutput(String),
}

/// One call of a function, not yet polled.
pub type FunctionWork = Pin<Box<dyn Future<Output = Result<Value, FunctionError>> + Send>>;

/// The function's output, not yet verified. After a timeout or a cancellation `work` goes on, unheard.
pub async fn run_function(call: &Admitted, attempt: &Attempt, work: FunctionWork) -> Result<Value, Failure> {
    let skill = &call.call().skill;
    let what = format!("`{}`", skill.name());
    let failed = |cause, code, why: &str| Failure::new(cause, Problem::new(code, report::tail(why)).context(&what));
    let mut failure = match attempt.bounded(&what, tokio::spawn(work)).await {
        Ok(Ok(Ok(data))) => return Ok(data),
        Ok(Ok(Err(FunctionError::Reported(problem)))) => {
            Failure::new(if problem.is(Code::OutcomeUnknown) { Cause::Broke } else { Cause::Reported }, problem)
        }
        Ok(Ok(Err(FunctionError::Crashed(why)))) => failed(Cause::Broke, Code::SkillFailed, &why),
        Ok(Ok(Err(FunctionError::BadOutput(why)))) => failed(Cause::BadOutput, Code::InvalidOutput, &why),
        Ok(Err(panic)) => failed(Cause::Broke, Code::SkillFailed, &panic.to_string()),
        Err(mut given_up) => {
            given_up.message += "; a function cannot be stopped, so it may still be running";
            if given_up.is(Code::Timeout) {
                given_up.user_message = "It took too long, and may still be running.".to_owned();
            }
            Failure::new(Cause::Broke, given_up)
        }
    };
    report::apply_failure_modes(skill.contract(), &mut failure);
    Err(failure)
}
