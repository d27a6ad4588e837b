//! Runs a recorded run's reads again with today's skills. The record stands in for everything else.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use skillway_engine::{
    Access, BoundCall, Call, Caller, Consent, Entry, Envelope, Event, Failure, Origin, PlanStep, Redactor, Run,
    timeline,
};
use skillway_skill::{Code, Problem, Result, contract};
use skillway_store::Store;

use super::differences::{LiveStep, compare};
use crate::Runtime;
use crate::driver::{Driver, new_run_id};
use crate::planning::Chosen;
use crate::state::Lock;

/// A recorded run, gone through again with today's skills.
#[derive(Clone, Debug)]
pub struct LiveReplay {
    /// Today's, under the recorded run's id.
    pub envelope: Envelope,
    /// Every step of either run.
    pub steps: Vec<LiveStep>,
}

/// Answers the calls that must not run again.
pub(crate) struct Understudy {
    /// By step, the events of its last attempt.
    last_attempts: HashMap<String, Vec<Event>>,
    wrote: HashSet<String>,
    held: Mutex<HashSet<String>>,
}

impl Understudy {
    fn new(journal: &[Entry]) -> Self {
        let (mut last_attempts, mut wrote) = (HashMap::<String, Vec<Event>>::new(), HashSet::new());
        for event in journal.iter().map(|entry| &entry.event) {
            let Some(step) = event.step().map(str::to_owned) else { continue };
            if matches!(event, Event::Started { writes: true, .. } | Event::ToolStarted { writes: true, .. }) {
                wrote.insert(step.clone());
            }
            let attempt = last_attempts.entry(step.clone()).or_default();
            match event {
                Event::Started { .. } | Event::Refused { .. } | Event::ApprovalNeeded { .. } => {
                    *attempt = vec![event.clone()];
                }
                Event::Finished { .. } => attempt.push(event.clone()),
                Event::Rejected { by, .. } => {
                    let failure = Failure::refused(Code::Rejected, format!("rejected by {by}"));
                    *attempt = vec![Event::Refused { step, failure }];
                }
                _ => {}
            }
        }
        Self { last_attempts, wrote, held: Mutex::default() }
    }

    /// The events that end the call, or `None` when it is to be admitted and run. `bind` binds it as today's skill would.
    pub fn answer(&self, call: &Call, bind: impl FnOnce() -> Option<BoundCall>) -> Option<Vec<Event>> {
        let (skill, recorded) = (&call.skill, self.last_attempts.get(&call.step));
        // A model may run the scripts of a `prompt` skill, with all the access that it has.
        let may_write = skill.writes()
            || matches!(skill.contract().run, Some(contract::Run::Prompt(_)))
                && Access::requested_by(skill.contract()).can_write();
        // An agent supplied the result of such a step, and none is here to do so again.
        let was_supplied = recorded.is_some_and(|events| events.len() > 2);
        let given = serde_json::json!([call.input, call.variables, call.arguments]);
        let is_erased = Redactor::has_masked(&given);
        if !(may_write || was_supplied || is_erased || self.wrote.contains(&call.step)) {
            return None;
        }
        let mut events = recorded.cloned().unwrap_or_default();
        if !skill.is_composite() {
            self.held.lock().insert(call.step.clone());
        }
        let is_whole = match &events[..] {
            [Event::Started { .. }] => skill.is_composite(),
            events => !events.is_empty(),
        };
        if !is_whole {
            let message = format!("`{}` is not run in a replay, and the record has no result for it", skill.name());
            let failure = Failure::refused(Code::Conflict, message);
            return Some(vec![Event::Refused { step: call.step.clone(), failure }]);
        }
        if let Event::Started { input, writes, attempt, .. } = &mut events[0] {
            (*writes, *attempt) = (false, call.attempt);
            bind().filter(|_| !is_erased).into_iter().for_each(|today| input.clone_from(today.input()));
        }
        Some(events)
    }
}

impl Runtime {
    /// Takes only a run of this state folder, never a [`super::Recording`], so a file cannot make anything run.
    /// Like a test, it has a journal, breakers and a cache of its own, which are then thrown away.
    pub async fn replay_live(&self, caller: &Caller, id: &str) -> Result<LiveReplay> {
        let (recorded, journal) = self.recorded(caller, id).await?;
        let mut origin = Origin { request: None, yes: false, ..recorded.origin().clone() };
        // It takes nothing from a key's quota, and is no part of the caller's trace.
        (origin.caller.key, origin.caller.traceparent) = (None, None);
        let runtime = if self.0.options.skills.is_empty() { self.with_sources(&origin.sources)? } else { self.clone() };
        let chosen = runtime.choose_again(&origin.caller, &recorded, &journal).await?;
        let (steps, skills) = runtime.arrange(&origin.caller, chosen, true).await?;

        let scratch = tempfile::tempdir_in(&self.0.state);
        let scratch = scratch.map_err(|error| Problem::io("create", Path::new("a scratch folder"), error))?;
        let store = Store::open(scratch.path()).await?;
        for id in skills.0.values().map(|pinned| &pinned.skill.id).collect::<HashSet<_>>() {
            if let Some(grant) = self.store().await?.grant(id).await? {
                store.put_grant(&grant).await?;
            }
        }
        let understudy = Arc::new(Understudy::new(&journal));
        let (requested, new_id) = (Entry { at: Timestamp::now(), event: Event::Requested(origin) }, new_run_id());
        let lock = Lock::try_take(scratch.path(), &new_id)?;
        let lock = lock.ok_or_else(|| Problem::new(Code::Internal, "a run id repeated"))?;
        let driver = Driver::begin(&runtime, &store, requested, new_id.clone(), lock)?;
        let driver = driver.replaying(Arc::clone(&understudy), &recorded);
        let mut envelope = driver.spawn(vec![Event::Planned { steps, unmatched: Vec::new(), skills }]).finish().await;
        envelope.trace_id = id.to_owned();
        envelope.steps.iter_mut().for_each(|step| step.trace_id = id.to_owned());

        let today = timeline(&store.journal(&new_id).await?);
        let held = understudy.held.lock();
        Ok(LiveReplay { envelope, steps: compare(&timeline(&journal), &today, &held) })
    }

    /// The skills that the run asked for, as they are today, with the input that its questions led to.
    async fn choose_again(&self, caller: &Caller, run: &Run, journal: &[Entry]) -> Result<Chosen> {
        let mut chosen = Chosen::default();
        for step in super::case::final_plan(journal).into_iter().filter(|step| !step.implied) {
            let then = &run.bundle().get(&step.skill)?.skill;
            let skill = match self.skill(caller, &then.id).await {
                Ok(skill) => skill,
                Err(_) => self.skill(caller, &then.name).await?,
            };
            let (after, fed_by) = Default::default();
            chosen.steps.push(PlanStep { skill: skill.id.clone(), consent: Consent::None, after, fed_by, ..step });
            chosen.skills.push(skill);
        }
        if chosen.steps.is_empty() {
            let message =
                format!("run {} called no skill; `skillway route` shows where its request goes today", run.id());
            return Err(Problem::new(Code::Conflict, message));
        }
        Ok(chosen)
    }
}
