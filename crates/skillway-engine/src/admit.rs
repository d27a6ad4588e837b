//! The one gate that every call passes.

use std::ops::Deref;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;
use skillway_skill::contract::Run;
use skillway_skill::{Code, Object, Problem};

use crate::{Access, Action, BoundCall, Breaker, Caller, Cause, Event, Failure, Grant, Overrides, Pinned};

const APPROVAL_WAIT: SignedDuration = SignedDuration::from_hours(7 * 24);
const LOOP_LIMIT: i64 = 3;

/// What the driver looked up for one call.
#[derive(Clone, Debug)]
pub struct Facts<'a> {
    pub now: Timestamp,
    pub caller: &'a Caller,
    /// Today's, since turning a skill off must also stop runs that are under way.
    pub overrides: &'a Overrides,
    /// Every grant for the skill's id, including any that has lapsed.
    pub grants: &'a [Grant],
    pub breaker: Breaker,
    pub repeats: Repeats,
    /// The programs among its `dependencies` that are not installed.
    pub missing_programs: &'a [String],
    /// A fresh result is at hand, so the skill itself need not be working.
    pub cached: bool,
    /// Why the caller's key could not pay for the call.
    pub unpaid: Option<Problem>,
}

/// This skill's earlier calls in the caller's task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repeats {
    pub identical: i64,
    /// Since its last success.
    pub failed: i64,
}

#[derive(Debug)]
pub enum Admission {
    Granted(Box<Admitted>),
    NeedsApproval(Box<Proposal>),
    Refused(Failure),
}

/// Exactly what would run. An approval covers this and nothing else.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Proposal {
    /// The step of the run that waits.
    pub step: String,
    /// The skill's id.
    pub id: String,
    /// The skill's name.
    pub skill: String,
    /// The skill's version.
    pub version: Option<String>,
    /// Of the skill's files.
    pub digest: Option<String>,
    /// As the skill would get it.
    pub input: Object,
    /// The command, request or tool.
    #[schemars(with = "serde_json::Value")]
    pub run: Action,
    /// What it could reach.
    pub access: Access,
    /// Why it needs a person's word.
    pub reason: String,
    /// Stands for this very call, so that an approval can name what was shown.
    pub fingerprint: String,
    /// After this it can no longer be approved.
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

/// Only [`admit`] builds one, and runners accept nothing else.
#[derive(Debug)]
pub struct Admitted {
    bound: BoundCall,
    access: Access,
    writes: bool,
    granted_by: Vec<String>,
    lapsed: Option<Access>,
    confirmed_by: Option<String>,
}

impl Admitted {
    /// Everything that it may touch beyond the default.
    pub fn access(&self) -> &Access {
        &self.access
    }

    /// Whether any grant, even an empty one, covers its files.
    pub fn is_granted(&self) -> bool {
        !self.granted_by.is_empty()
    }

    /// What a grant gave before the skill's files changed.
    pub fn lapsed_access(&self) -> Option<&Access> {
        self.lapsed.as_ref()
    }

    pub fn writes(&self) -> bool {
        self.writes
    }

    /// The journal's record of this call beginning.
    pub fn started(&self, queued: std::time::Duration) -> Event {
        Event::Started {
            step: self.call.step.clone(),
            skill: self.call.skill.name().to_owned(),
            attempt: self.call.attempt,
            input: self.input.clone(),
            paths: self.paths.clone(),
            writes: self.writes,
            access: self.access.clone(),
            granted_by: self.granted_by.clone(),
            confirmed_by: self.confirmed_by.clone(),
            queued_ms: queued.as_micros() as f64 / 1e3,
        }
    }
}

impl Deref for Admitted {
    type Target = BoundCall;

    fn deref(&self) -> &BoundCall {
        &self.bound
    }
}

pub fn admit(bound: BoundCall, facts: &Facts<'_>) -> Admission {
    let (access, granted_by) = match check(&bound, facts) {
        Ok(granted) => granted,
        Err(failure) => return Admission::Refused(failure),
    };
    let call = &bound.call;
    let skill = &call.skill;
    let is_script = call.script.is_some();
    let writes = skill.writes() || (is_script && access.can_write());
    let caller = &facts.caller.context.caller;
    let configured = facts.overrides.confirm.as_ref().and_then(|confirm| confirm.is_needed(caller, &bound.scope));
    // For a plain skill's script, the grant was the confirmation; handing out instructions does nothing.
    let needed = call.in_doubt || (bound.action != Action::Instructions && configured.unwrap_or(writes && !is_script));

    let mut confirmed_by = (writes && configured == Some(false)).then(|| "the config".to_owned());
    if needed {
        let fingerprint = crate::fingerprint(json!([skill.skill.id, skill.digest, bound.input, bound.action, access]));
        confirmed_by = match &call.approval {
            Some(approval) if approval.fingerprint == fingerprint => Some(approval.by.clone()),
            _ if call.consented && !call.in_doubt => Some(format!("{caller} (--yes)")),
            _ => return Admission::NeedsApproval(Box::new(propose(bound, access, fingerprint, facts.now))),
        };
    }
    let lapsed = facts.grants.iter().find(|grant| !grant.applies_to(skill)).map(|old| old.access.clone());
    Admission::Granted(Box::new(Admitted { bound, access, writes, granted_by, lapsed, confirmed_by }))
}

fn propose(bound: BoundCall, access: Access, fingerprint: String, now: Timestamp) -> Proposal {
    let BoundCall { call, input, action, .. } = bound;
    let reason = match (call.in_doubt, call.skill.writes()) {
        (true, _) => "an earlier attempt was interrupted and may have taken effect; approving runs it again",
        (false, true) => "it is a write",
        (false, false) => "the config asks for confirmation",
    };
    Proposal {
        step: call.step,
        id: call.skill.skill.id.clone(),
        skill: call.skill.name().to_owned(),
        version: call.skill.contract().version.clone(),
        digest: call.skill.digest.clone(),
        input,
        run: action,
        access,
        reason: reason.to_owned(),
        fingerprint,
        expires_at: now + APPROVAL_WAIT,
    }
}

/// Everything but confirmation, which comes last so that nobody is asked about a call that cannot run.
fn check(bound: &BoundCall, facts: &Facts<'_>) -> Result<(Access, Vec<String>), Failure> {
    let call = &bound.call;
    let (skill, name) = (&call.skill, call.skill.name());
    let denied = |message: String| Err(Failure::refused(Code::PermissionDenied, message));
    if !facts.caller.may_use(&skill.skill.id, name) {
        return denied(format!("`{}` may not call `{name}`", facts.caller.name()));
    }
    if facts.overrides.enabled == Some(false) {
        return denied(format!("`{name}` is turned off in the config"));
    }
    // Only the model that follows a `prompt` skill asks for a script indirectly.
    let is_followed = !call.direct && matches!(skill.contract().run, Some(Run::Prompt(_)));
    if call.script.is_some() && skill.skill.is_executable() && !is_followed {
        return denied(format!("`{name}` has a contract, which a loose script would go around; use `run` instead"));
    }
    if facts.now >= call.deadline {
        return Err(Failure::refused(Code::Timeout, format!("the request ran out of time before `{name}` started")));
    }
    if let Some(problem) = &facts.unpaid {
        return Err(problem.clone().into());
    }
    if bound.action == Action::Instructions {
        return Ok(Default::default());
    }
    let granted = granted_access(skill, facts.grants)?;
    if facts.repeats.identical.max(facts.repeats.failed) >= LOOP_LIMIT {
        let how = if facts.repeats.failed >= LOOP_LIMIT { "has failed" } else { "has been called with this input" };
        let message = format!("`{name}` {how} {LOOP_LIMIT} times in this task; try another way or ask the user");
        return Err(Failure::refused(Code::LoopLimit, message));
    }
    if facts.cached {
        return Ok(granted);
    }
    if !facts.missing_programs.is_empty() {
        let message = format!("`{name}` needs programs that are not installed: {}", facts.missing_programs.join(", "));
        return Err(Failure::new(Cause::NotReached, Problem::new(Code::MissingDependency, message)));
    }
    if let Some(wait) = facts.breaker.wait(facts.now) {
        let (faults, seconds) = (facts.breaker.faults, wait.as_secs() + 1);
        let message = format!("`{name}` failed {faults} times in a row, and is paused for another {seconds} s");
        return Err(Failure::new(Cause::NotReached, Problem::new(Code::CircuitOpen, message).retry_after(wait)));
    }
    Ok(granted)
}

/// A skill with a contract gets what it declared, all of which must be granted. A plain one gets what was granted.
fn granted_access(skill: &Pinned, grants: &[Grant]) -> Result<(Access, Vec<String>), Failure> {
    let (valid, lapsed): (Vec<&Grant>, Vec<&Grant>) = grants.iter().partition(|grant| grant.applies_to(skill));
    let granted = valid.iter().fold(Access::default(), |all, grant| all.and(&grant.access));
    let granted_by = valid.iter().map(|grant| grant.by.clone()).collect();
    if !skill.skill.is_executable() {
        return Ok((granted, granted_by));
    }
    let requested = Access::requested_by(skill.contract());
    let lacking = requested.without(&granted);
    if lacking.is_empty() {
        return Ok((requested, granted_by));
    }
    let why = if lapsed.is_empty() { "has not been granted" } else { "lost its grant when its files changed" };
    let name = skill.name();
    let command = format!("skillway trust {}", shlex::try_quote(name).unwrap_or_default());
    Err(Failure::refused(
        Code::PermissionDenied,
        format!("`{name}` asks for access ({lacking}) and {why}. A person can allow it with: {command}"),
    ))
}
