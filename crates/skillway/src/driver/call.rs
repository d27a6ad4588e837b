//! Carries out one call: bind, admit, execute, verify.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::json;
use skillway_engine::{
    Access, Action, Admission, Admitted, BoundCall, Breaker, Call, Caller, Cause, Event, Facts, Failure, Grant,
    Instructions, Key, Outcome, Question, Redactor, Success, Unbound, admit, verify,
};
use skillway_exec::{Attempt, FunctionError, Workspace};
use skillway_skill::{Code, Problem, Result};
use skillway_store::Store;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::cache::CacheSlot;
use super::recent::Recent;
use super::{Note, Recorder};
use crate::{FunctionCall, Runtime};

/// What all calls of one run share.
pub(crate) struct CallContext {
    pub runtime: Runtime,
    pub store: Store,
    pub caller: Caller,
    pub notes: mpsc::UnboundedSender<Note>,
    pub stop: CancellationToken,
    /// The run began on another node.
    pub is_elsewhere: bool,
    breakers: Recent<Breaker>,
    key: Recent<Option<Key>>,
    stored_grants: Recent<Option<Grant>>,
    /// Set when the run is a test case.
    pub rehearsal: Option<Arc<crate::authoring::Rehearsal>>,
    /// Set when the run is a live replay.
    pub understudy: Option<Arc<crate::replay::Understudy>>,
    run_id: String,
    workspace: Workspace,
}

fn cancelled() -> Failure {
    Failure::refused(Code::Cancelled, "stopped before it started")
}

impl CallContext {
    pub fn new(Recorder { runtime, store, run, .. }: &Recorder, notes: mpsc::UnboundedSender<Note>) -> Self {
        Self {
            runtime: runtime.clone(),
            store: store.clone(),
            caller: run.origin().caller.clone(),
            notes,
            stop: CancellationToken::new(),
            is_elsewhere: !runtime.is_from_this_node(run),
            breakers: Recent::new(),
            key: Recent::new(),
            stored_grants: Recent::new(),
            rehearsal: None,
            understudy: None,
            run_id: run.id().to_owned(),
            workspace: Workspace::new(run.origin().workspace.clone(), runtime.0.state.clone()),
        }
    }

    /// The events that end the call. A start that has an effect is journalled on the way.
    pub async fn carry_out(self: Arc<Self>, call: Call) -> Vec<Event> {
        let step = call.step.clone();
        self.attempt(call).await.unwrap_or_else(|failure| vec![Event::Refused { step, failure }])
    }

    async fn attempt(&self, call: Call) -> Result<Vec<Event>, Failure> {
        let step = call.step.clone();
        if let Some(wait) = call.not_before.and_then(|at| Timestamp::now().duration_until(at).try_into().ok()) {
            self.stop.run_until_cancelled(tokio::time::sleep(wait)).await.ok_or_else(cancelled)?;
        }
        let call = self.runtime.with_files(call, self.is_elsewhere).await?;
        let input = || BoundCall::new(call.clone(), &self.caller.context, |name| self.workspace.locate(name)).ok();
        if let Some(events) = self.understudy.as_ref().and_then(|understudy| understudy.answer(&call, input)) {
            return Ok(events);
        }
        let (skill, words) = (Arc::clone(&call.skill), call.arguments.clone());
        let bound = match BoundCall::new(call, &self.caller.context, |name| self.workspace.locate(name)) {
            Ok(bound) => bound,
            Err(Unbound::Invalid(problem)) => return Err(problem.into()),
            Err(Unbound::Missing(missing)) => {
                let text = skillway_bind::question(skill.contract(), &missing, &Default::default(), &words);
                return Ok(vec![Event::InputNeeded {
                    step,
                    question: Question { missing, text, offered: Default::default() },
                }]);
            }
        };
        if let Some(rehearsal) = &self.rehearsal
            && let Some(events) = rehearsal.intercept(&self.runtime, &self.caller, &bound).await?
        {
            return Ok(events);
        }
        let cache = CacheSlot::of(self, &bound).await?;
        let fresh = cache.as_ref().and_then(|cache| cache.fresh(&bound));
        let breaker = if fresh.is_some() { Breaker::default() } else { self.breaker(&bound).await? };
        let stand_in = cache.as_ref().and_then(|cache| cache.stale(&bound));
        // A result at hand needs no working skill, so an open breaker does not stop it.
        let ready = fresh.or_else(|| {
            let paused = Problem::new(Code::CircuitOpen, format!("`{}` keeps failing and is paused", skill.name()));
            breaker.wait(Timestamp::now()).and(stand_in.clone()).map(|stale| stale.in_place_of(paused))
        });

        let admitted = match self.admit(bound, breaker, ready.is_some()).await? {
            Admission::Granted(admitted) => admitted,
            Admission::NeedsApproval(call) => return Ok(vec![Event::ApprovalNeeded { step, call }]),
            Admission::Refused(failure) => return Err(failure),
        };
        let started = admitted.started(Default::default());
        let outcome = match (admitted.action(), ready) {
            (Action::Steps, _) => return Ok(vec![started]),
            (Action::Instructions, _) if self.runtime.0.models.follower(&self.caller, &skill.skill).is_none() => {
                Outcome::Instructions(self.instructions(admitted.call())?)
            }
            (_, Some(success)) => Outcome::Success(success),
            (_, None) => {
                let result = self.execute(&admitted).await?;
                let outcome = self.settle(&admitted, result, breaker, cache, stand_in).await;
                return Ok(vec![Event::Finished { step, outcome }]);
            }
        };
        Ok(vec![started, Event::Finished { step, outcome }])
    }

    pub async fn admit(&self, bound: BoundCall, breaker: Breaker, cached: bool) -> Result<Admission> {
        let (call, now) = (bound.call(), Timestamp::now());
        let skill = &call.skill.skill;
        let is_first = call.direct && call.attempt == 1 && call.approval.is_none();
        let facts = Facts {
            now,
            caller: &self.caller,
            overrides: &self.runtime.0.config.overrides(&skill.id, &skill.name),
            grants: &self.grants(call).await?,
            breaker,
            repeats: if is_first { self.store.repeats(&self.caller, call, now).await? } else { Default::default() },
            missing_programs: &skillway_exec::missing_programs(&skill.contract),
            cached,
            unpaid: None,
        };
        // Only a call that would otherwise run is charged, so one that is refused or waits for approval costs nothing.
        Ok(match admit(bound, &facts) {
            // Only here is it known whether a plain skill's script is a write.
            Admission::Granted(admitted) if admitted.writes() && self.understudy.is_some() => {
                Admission::Refused(Failure::refused(Code::PermissionDenied, "a replay runs nothing that may write"))
            }
            Admission::Granted(admitted) => match self.charge(admitted.call()).await? {
                None => Admission::Granted(admitted),
                unpaid => admit(BoundCall::clone(&admitted), &Facts { unpaid, ..facts }),
            },
            other => other,
        })
    }

    async fn charge(&self, call: &Call) -> Result<Option<Problem>> {
        let Some(id) = &self.caller.key else { return Ok(None) };
        let key = self.key.get(id, self.store.key(id, Timestamp::now())).await?;
        self.runtime
            .charge(&self.caller, key, call.skill.name(), call.skill.contract().cost.unwrap_or(Key::DEFAULT_COST))
            .await
    }

    async fn grants(&self, call: &Call) -> Result<Vec<Grant>> {
        let id = &call.skill.skill.id;
        if call.skill.digest.is_none() && Access::requested_by(call.skill.contract()).is_empty() {
            return Ok(Vec::new());
        }
        let stored = match call.skill.release {
            Some(_) => self.store.grants_of(id).await?,
            None => self.stored_grants.get(id, self.store.grant(id)).await?.into_iter().collect(),
        };
        Ok(self.runtime.0.config.grants().filter(|grant| grant.id == *id).chain(stored).collect())
    }

    /// The breaker as this call must take it: open, unless it is the one trial call.
    async fn breaker(&self, bound: &BoundCall) -> Result<Breaker> {
        let Some(key) = bound.call().breaker_key() else { return Ok(Breaker::default()) };
        let (breaker, now) = (self.breakers.get(&key, self.store.breaker(&key)).await?, Timestamp::now());
        // A retry or an approved call was let through when it was first admitted.
        if bound.call().attempt > 1 || bound.call().approval.is_some() {
            return Ok(Breaker { since: Timestamp::UNIX_EPOCH, ..breaker });
        }
        let lost_trial =
            breaker.is_tripped() && breaker.wait(now).is_none() && !self.store.claim_trial(&key, breaker, now).await?;
        Ok(if lost_trial { Breaker { since: now, ..breaker } } else { breaker })
    }

    pub fn instructions(&self, call: &Call) -> Result<Instructions> {
        let skill = &call.skill.skill;
        let arguments = match call.input.get("arguments").and_then(|arguments| arguments.as_str()) {
            Some(arguments) => arguments,
            None => &call.arguments,
        };
        Ok(Instructions {
            text: match self.caller.key {
                Some(_) => skill.remote_instructions(arguments)?,
                None => skill.instructions(arguments, self.workspace.root().ok().as_deref())?,
            },
            files: skill.files()?,
        })
    }

    /// The outer error means that nothing started.
    async fn execute(&self, admitted: &Admitted) -> Result<Result<Success, Failure>, Failure> {
        let call = admitted.call();
        let time_left = || Timestamp::now().duration_until(call.deadline).try_into().unwrap_or_default();
        let queued = Instant::now();
        let turn = tokio::time::timeout(time_left(), self.runtime.0.pools.enter(&call.skill, &self.runtime));
        let mut turn = (self.stop.run_until_cancelled(turn).await.ok_or_else(cancelled)?).map_err(|_| {
            Problem::new(Code::Timeout, format!("the request ran out of time in the queue for `{}`", call.skill.name()))
        })??;
        if !Note::send(&self.notes, Some(admitted.started(queued.elapsed()))).await {
            return Err(cancelled());
        }
        let attempt = Attempt {
            workspace: self.workspace.clone(),
            idempotency_key: skillway_engine::fingerprint(json!([self.run_id, call.step])),
            traceparent: self.runtime.traceparent(&self.caller, &self.run_id, &call.step),
            timeout: call.skill.timeout().0.min(time_left()),
            cancel: self.stop.child_token(),
        };
        if matches!(admitted.action(), Action::Prompt(_) | Action::Instructions) {
            return Ok(self.follow(admitted, &attempt).await);
        }
        let output = match admitted.action() {
            Action::Function(_) => {
                let body = self.runtime.0.functions.body(&call.skill);
                let given = FunctionCall {
                    input: admitted.input().clone(),
                    context: self.caller.context.clone(),
                    trace_id: self.run_id.clone(),
                    idempotency_key: attempt.idempotency_key.clone(),
                };
                let slot = turn.slot.take();
                let work = async move {
                    // A function that outlives its timeout still counts against `max_concurrency`.
                    let _slot = slot;
                    body.map_err(FunctionError::Reported)?(given).await
                };
                skillway_exec::run_function(admitted, &attempt, Box::pin(work)).await
            }
            _ => self.runtime.0.runners.run(admitted, &attempt).await,
        };
        Ok(output.and_then(|data| match admitted.action() {
            Action::Script(_) => Ok(Success { data, ..Success::default() }),
            _ => verify(call.skill.contract(), admitted.scope(), data),
        }))
    }

    /// Updates the breaker and the cache. The call has happened, so trouble with either must not hide its result.
    async fn settle(
        &self,
        admitted: &Admitted,
        result: Result<Success, Failure>,
        breaker: Breaker,
        cache: Option<CacheSlot>,
        stand_in: Option<Success>,
    ) -> Outcome {
        let (call, now) = (admitted.call(), Timestamp::now());
        let is_last = |failure: &&Failure| call.retry_at(failure, now).is_none();
        let fault = result.as_ref().err().filter(|failure| failure.is_fault()).filter(is_last);
        // A skill's own final error shows that it is working as well as a success does.
        let answered =
            result.as_ref().err().is_none_or(|failure| failure.cause == Cause::Reported && !failure.is_fault());
        let bookkeeping = async {
            let changes = fault.is_some() || (breaker.faults > 0 && answered);
            if let Some(key) = changes.then(|| call.breaker_key()).flatten() {
                match fault {
                    Some(_) => self.store.count_fault(&key, now).await?,
                    None => self.store.reset_breaker(&key).await?,
                }
                self.breakers.forget(&key);
            }
            let (Some(cache), Ok(success)) = (cache, &result) else { return Ok(()) };
            let (mut sensitive, mut data) = (Redactor::default(), success.data.clone());
            sensitive.hide_sensitive(call.skill.contract().input_schema.as_ref(), || admitted.input().clone().into());
            sensitive.value(&mut data);
            if data == success.data { cache.keep(self, data).await } else { Ok(()) }
        };
        if let Err::<(), Problem>(problem) = bookkeeping.await {
            self.runtime.warn(&problem.message);
        }
        match (fault, stand_in) {
            (Some(failure), Some(stale)) => Outcome::Success(stale.in_place_of(*failure.problem.clone())),
            _ => result.into(),
        }
    }
}
