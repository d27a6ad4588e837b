//! What a test case changes about a run: stand-ins answer, and no real write happens unasked.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use skillway_engine::{
    Access, Action, Admission, BoundCall, Bundle, Caller, Confirm, Event, Facts, Failure, Grant, Overrides, admit,
    verify,
};
use skillway_skill::contract::Run;
use skillway_skill::{Code, Condition, StandIn, Template};

use super::compare::{difference, url_matches};
use crate::Runtime;

pub(crate) struct Rehearsal {
    stand_ins: Vec<StandIn>,
    may_write: bool,
    /// The ids of skills whose steps or instructions were taken out, so that only a stand-in can answer for them.
    hollow: HashSet<String>,
    /// The ids of skills whose scripts have a grant to write.
    writing_scripts: HashSet<String>,
    record: Mutex<Record>,
}

struct Record {
    /// How many calls each stand-in has answered.
    answered: Vec<u32>,
    /// Calls that were stopped. A flow may go on past one, so the result need not show it.
    stopped: Vec<String>,
}

impl Rehearsal {
    /// Makes each composite or plain skill that has a stand-in into a single call.
    pub fn new(stand_ins: &[StandIn], may_write: bool, skills: &mut Bundle, grants: &[Grant]) -> Self {
        let mut hollow = HashSet::new();
        for pinned in skills.0.values_mut().filter(|pinned| pinned.contract().run.is_none()) {
            if stand_ins.iter().any(|stand_in| stand_in.skill.as_deref() == Some(pinned.name())) {
                hollow.insert(pinned.skill.id.clone());
                let contract = &mut Arc::make_mut(pinned).skill.contract;
                contract.run = Some(Run::Command(vec![Template("stand-in".to_owned())]));
                if !std::mem::take(&mut contract.steps).is_empty() {
                    contract.checks.output.retain(|check| !check.assert.0.contains("steps"));
                    contract.reply.take_if(|reply| reply.0.contains("steps"));
                }
            }
        }
        let writing_scripts =
            grants.iter().filter(|grant| grant.access.can_write()).map(|grant| grant.id.clone()).collect();
        let record = Mutex::new(Record { answered: vec![0; stand_ins.len()], stopped: Vec::new() });
        Self { stand_ins: stand_ins.to_vec(), may_write, hollow, writing_scripts, record }
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock()
    }

    /// Why the case fails, whatever its result was.
    pub fn faults(&self) -> Vec<String> {
        let record = self.record();
        let idle =
            self.stand_ins.iter().zip(&record.answered).filter(|(one, answered)| !one.is_shared && **answered == 0);
        let idle = idle.map(|(stand_in, _)| format!("the stand-in for `{}` was never called", stand_in.subject()));
        record.stopped.iter().cloned().chain(idle).collect()
    }

    /// Whether a stand-in has failed on purpose.
    pub fn injected_a_failure(&self) -> bool {
        self.stand_ins.iter().zip(&self.record().answered).any(|(stand_in, answered)| stand_in.fails() && *answered > 0)
    }

    /// The events that end the call, or `None` when it is to run for real.
    pub async fn intercept(
        &self,
        runtime: &Runtime,
        caller: &Caller,
        bound: &BoundCall,
    ) -> Result<Option<Vec<Event>>, Failure> {
        let Some(stand_in) = self.take(bound) else {
            let Some(reason) = self.objection(bound) else { return Ok(None) };
            self.record().stopped.push(reason.clone());
            return Err(Failure::refused(Code::PermissionDenied, reason));
        };
        // Nothing real will run, so nobody has to grant or confirm it.
        let skill = &bound.call().skill;
        let (id, name) = (skill.skill.id.clone(), skill.name().to_owned());
        let access = Access::requested_by(skill.contract());
        let facts = Facts {
            now: Timestamp::now(),
            caller,
            overrides: &Overrides {
                confirm: Some(Confirm::When(Condition("never".to_owned()))),
                ..Overrides::default()
            },
            grants: &[Grant { id, name, access, digest: None, location: None, by: "a stand-in".to_owned(), at: None }],
            breaker: Default::default(),
            repeats: Default::default(),
            missing_programs: &[],
            cached: false,
            unpaid: None,
        };
        let step = bound.call().step.clone();
        let admitted = match admit(bound.clone(), &facts) {
            Admission::Granted(admitted) => admitted,
            Admission::NeedsApproval(call) => return Ok(Some(vec![Event::ApprovalNeeded { step, call }])),
            Admission::Refused(failure) => return Err(failure),
        };
        let output = runtime.0.runners.stand_in(&admitted, stand_in).await;
        let outcome = output.and_then(|data| verify(skill.contract(), admitted.scope(), data)).into();
        Ok(Some(vec![admitted.started(Default::default()), Event::Finished { step, outcome }]))
    }

    /// The first stand-in that fits the call and has an answer left.
    fn take(&self, bound: &BoundCall) -> Option<&StandIn> {
        let mut record = self.record();
        let mut all = self.stand_ins.iter().zip(&mut record.answered);
        let (stand_in, answered) =
            all.find(|(one, answered)| one.times.is_none_or(|times| **answered < times) && fits(one, bound))?;
        *answered += 1;
        Some(stand_in)
    }

    fn objection(&self, bound: &BoundCall) -> Option<String> {
        let skill = &bound.call().skill;
        let (id, name) = (&skill.skill.id, skill.name());
        let writes = skill.writes() || !skill.skill.is_executable() && self.writing_scripts.contains(id);
        match bound.action() {
            _ if self.hollow.contains(id) => Some(format!("no stand-in fits this call of `{name}`")),
            Action::Http(request) if self.stand_ins.iter().any(|stand_in| stand_in.url.is_some()) => {
                Some(format!("no stand-in fits {} {}", request.method, request.url))
            }
            _ => (writes && !self.may_write)
                .then(|| format!("`{name}` is a write and was not run; give it a stand-in, or allow it with --yes")),
        }
    }
}

fn fits(stand_in: &StandIn, bound: &BoundCall) -> bool {
    let call = bound.call();
    let has_input = |input: &Value| stand_in.input.as_ref().is_none_or(|part| difference("", input, part).is_none());
    match (&stand_in.url, bound.action()) {
        (_, Action::Steps | Action::Instructions) => false,
        (Some(url), Action::Http(request)) => {
            url_matches(url, &request.url)
                && stand_in.method.as_ref().is_none_or(|method| method.eq_ignore_ascii_case(&request.method))
                && has_input(request.json.as_ref().unwrap_or(&Value::Null))
        }
        (Some(_), _) => false,
        (None, _) => {
            // A call's place is written as `report/commits[2]`.
            let step = call.step.rsplit_once('/').and_then(|(_, last)| last.split('[').next());
            let is_named = stand_in.skill.as_deref() == Some(call.skill.name())
                || step.is_some() && stand_in.step.as_deref() == step;
            is_named && has_input(&bound.input().clone().into())
        }
    }
}
