//! Runs a `command` in the sandbox.

use serde_json::Value;
use skillway_engine::{Admitted, Cause, Failure};
use skillway_sandbox::{Ending, Error, Job, Outcome};
use skillway_skill::{Code, Problem};

use crate::secrets::Secrets;
use crate::{Attempt, Runners, line_ends, packages, policy, report, script};

/// `EX_TEMPFAIL`: the command asks to be tried again.
const TRY_AGAIN: i32 = 75;

pub(crate) async fn run(
    runners: &Runners,
    call: &Admitted,
    line: &[String],
    secrets: &Secrets,
    attempt: &Attempt,
) -> Result<Value, Failure> {
    let files = runners.snapshots.files(&call.call().skill)?;
    let [program, args @ ..] = line else { return Err(Failure::refused(Code::InvalidSkill, "`command` is empty")) };
    files.folder.iter().try_for_each(|folder| line_ends::check_command(folder, program, args))?;
    let mut job = Job {
        args: args.to_vec(),
        env: policy::environment(call, &files, secrets, attempt),
        stdin: Value::from(call.input().clone()).to_string().into_bytes(),
        timeout: attempt.timeout,
        cancel: attempt.cancel.clone(),
        ..Job::new(program, files.folder.clone().unwrap_or_else(|| "/".into()))
    };
    let mut policy = policy::of(runners, call, &files, &attempt.workspace)?;
    if let Some((at, name)) = call.call().skill.contract().run.as_ref().and_then(packages::python_script)
        && let Some(path) = files.folder.as_ref().and_then(|folder| script::inside(folder, name.as_ref()).ok())
        && packages::provide(runners, call, &script::head(&path)?, &mut job, &mut policy).await?
        && (at == 0 || program == "uv")
    {
        job.args = line[at..].to_vec();
    }
    let outcome = skillway_sandbox::run(job, &policy).await.map_err(not_started)?;
    let stdout = String::from_utf8_lossy(&outcome.stdout);
    match (outcome.ending, report::read(&stdout)) {
        (Ending::Exited(TRY_AGAIN), Err(mut failure)) => {
            failure.problem.retryable = true;
            Err(failure)
        }
        (Ending::Exited(0), report) | (Ending::Exited(_), report @ Err(_)) => report,
        _ => Err(ended_badly(&outcome, secrets, attempt)),
    }
}

pub(crate) fn not_started(error: Error) -> Failure {
    let (cause, code) = match error {
        Error::ProgramNotFound(_) => (Cause::NotReached, Code::MissingDependency),
        Error::Start(_) => (Cause::NotReached, Code::SkillFailed),
        Error::Unavailable(_) => (Cause::Refused, Code::SandboxUnavailable),
        Error::Unenforceable { .. } => (Cause::Refused, Code::PermissionDenied),
    };
    Failure::new(cause, Problem::new(code, error.to_string()))
}

/// What an ending means, and its description.
pub(crate) fn how_it_ended(ending: Ending, attempt: &Attempt) -> (Cause, Code, String) {
    let (cause, code) = match ending {
        Ending::Exited(TRY_AGAIN) => (Cause::Reported, Code::SkillFailed),
        Ending::Exited(_) | Ending::Signalled(_) => (Cause::Broke, Code::SkillFailed),
        Ending::TimedOut => (Cause::Broke, Code::Timeout),
        Ending::Cancelled => (Cause::Broke, Code::Cancelled),
        Ending::Limit(_) => (Cause::Broke, Code::LimitExceeded),
    };
    match ending {
        Ending::TimedOut => (cause, code, format!("{ending} after {}", skillway_skill::Duration(attempt.timeout))),
        _ => (cause, code, ending.to_string()),
    }
}

fn ended_badly(outcome: &Outcome, secrets: &Secrets, attempt: &Attempt) -> Failure {
    let (cause, code, ended) = how_it_ended(outcome.ending, attempt);
    let mut message = format!("the command {ended}");
    if !outcome.refused_hosts.is_empty() {
        message += &format!(" (it was refused access to {})", outcome.refused_hosts.join(", "));
    }
    // Secrets go before the text is cut, or the cut could leave part of one.
    let mut stderr = String::from_utf8_lossy(&outcome.stderr).trim().to_owned();
    secrets.redactor().text(&mut stderr);
    if !stderr.is_empty() {
        message += &format!(": {}", report::tail(&stderr));
    }
    Failure::new(cause, Problem::new(code, message).retryable(code.retryable() || cause == Cause::Reported))
}
