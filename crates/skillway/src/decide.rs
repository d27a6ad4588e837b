//! Goes on with a run that waits or was interrupted, from any process.

use std::time::Duration;

use serde_json::{Value, json};
use skillway_bind::{Binding, Doubt, Reason};
use skillway_engine::{Call, Caller, Event, Question, Run, Wait, check_answer, verify_supplied};
use skillway_skill::{Code, Object, Problem, Result};

use crate::driver::{Driver, Recorder};
use crate::functions::calls_functions;
use crate::planning::{local_time, open_question};
use crate::state::Lock;
use crate::{Options, Request, Running, Runtime, Submission};

/// How long `cancel` waits for the process that drives the run to stop it.
const CANCEL_WAIT: Duration = Duration::from_secs(10);

/// What a person or a program says to a run, through [`Runtime::decide`].
#[derive(Clone, Debug)]
pub enum Decision {
    /// Lets every call that waits for approval run. With `fingerprints`, only the calls that were shown.
    Approve {
        /// Each [`crate::Proposal::fingerprint`] that the approver saw.
        fingerprints: Option<Vec<String>>,
    },
    /// Refuses every call that waits for approval.
    Reject,
    /// Answers a question in words or as input, supplies a plain step's result, or with neither goes on after a crash.
    Resume {
        /// Words that answer the envelope's `question`.
        answer: Option<String>,
        /// Values for the envelope's `missing` fields, or a plain step's result.
        input: Option<Value>,
    },
    /// Stops the run and everything under it.
    Cancel,
}

fn conflict<T>(message: String) -> Result<T> {
    Err(Problem::new(Code::Conflict, message))
}

fn still_running(id: &str) -> Problem {
    Problem::new(Code::Conflict, format!("run {id} is still running")).retryable(true)
}

impl Runtime {
    /// A decision that does not fit the run is an error, and leaves the run as it was.
    pub async fn decide(&self, caller: &Caller, id: &str, decision: Decision) -> Result<Running> {
        let (run, journal) = self.recorded(caller, id).await?;
        if matches!(decision, Decision::Approve { .. }) {
            crate::approvals::refuse_own(&run, caller)?;
        }
        if matches!(decision, Decision::Resume { answer: None, input: None })
            && let Some(problem) = self.only_elsewhere(&run)
        {
            return Err(problem);
        }
        if self.0.cluster.is_some() && !calls_functions(&run, &[]) {
            let events = match (run.has_calls(), decision) {
                // Its result may be held for its own caller, whom a recorded decision would replace.
                (false, Decision::Resume { answer: None, input: None }) if run.is_finished() => Vec::new(),
                (false, decision) => self.decided(&run, caller, decision).await?,
                // Its workflow is at work, and sees to it that lost calls are recovered.
                (true, Decision::Resume { answer: None, input: None }) => Vec::new(),
                (true, Decision::Cancel) => vec![Event::Cancelled { by: caller.name().to_owned() }],
                (true, _) => return Err(still_running(id)),
            };
            if !calls_functions(&run, &events) {
                return self.decide_in_cluster(id, journal.len(), events).await;
            }
            // An answer has chosen a function, so the run leaves the cluster.
            let lock = self.try_lock(id).await?.ok_or_else(|| still_running(id))?;
            return Ok(Driver::new(Recorder::resume(self, self.store().await?, run, &journal), lock).spawn(events));
        }
        let lock = self.take_over(&run, caller, &decision).await?;
        // Another process may have moved it on before the lock was ours.
        let (run, journal) = self.recorded(caller, id).await?;
        let events = self.decided(&run, caller, decision).await?;
        Ok(Driver::new(Recorder::resume(self, self.store().await?, run, &journal), lock).spawn(events))
    }

    /// What a decision adds to the journal of a run that nothing is driving.
    async fn decided(&self, run: &Run, caller: &Caller, decision: Decision) -> Result<Vec<Event>> {
        let by = caller.name().to_owned();
        let decided = match decision {
            Decision::Approve { fingerprints } => self.approvals(run, by.clone(), fingerprints).await?,
            Decision::Reject => proposals(run)?
                .into_iter()
                .map(|(call, _)| Event::Rejected { step: call.step, by: by.clone() })
                .collect(),
            Decision::Resume { answer: None, input: None } if !run.was_planning() => Vec::new(),
            Decision::Resume { answer, input } => self.answers(run, answer, input).await?,
            Decision::Cancel if run.was_cancelled() => Vec::new(),
            Decision::Cancel if run.is_finished() => return conflict(format!("run {} has already ended", run.id())),
            Decision::Cancel => vec![Event::Cancelled { by: by.clone() }],
        };
        self.share_files(run.bundle(), &decided).await?;
        Ok((!run.has_ended()).then_some(Event::Resumed { by }).into_iter().chain(decided).collect())
    }

    async fn take_over(&self, run: &Run, caller: &Caller, decision: &Decision) -> Result<Lock> {
        let id = run.id();
        if let Some(lock) = self.try_lock_run(run).await? {
            return Ok(lock);
        }
        if matches!(decision, Decision::Cancel) {
            self.store().await?.request_cancel(id, caller.name()).await?;
            let asked = tokio::time::Instant::now();
            while asked.elapsed() < CANCEL_WAIT {
                tokio::time::sleep(Duration::from_millis(20)).await;
                if let Some(lock) = self.try_lock(id).await? {
                    return Ok(lock);
                }
            }
        }
        Err(still_running(id))
    }

    async fn approvals(&self, run: &Run, by: String, shown: Option<Vec<String>>) -> Result<Vec<Event>> {
        let mut calls = proposals(run)?;
        calls.retain(|(_, fingerprint)| shown.as_ref().is_none_or(|shown| shown.contains(fingerprint)));
        let Some((first, _)) = calls.first() else {
            return conflict(format!("run {} now waits for approval of a different call", run.id()));
        };
        // A flow keeps to its snapshots, since it has finished work to protect. A lone call is better asked afresh.
        // Another node's files are out of sight, and what runs is the copy that was shown in any case.
        if run.steps().len() == 1 && self.is_from_this_node(run) && !first.skill.skill.is_function() {
            let location = self.0.library.search.shelf.here(&first.skill.skill.id, &first.skill.skill.location);
            let now = self.blocking(move |_| skillway_skill::load_at(&location)?.digest()).await;
            if now.ok() != first.skill.digest {
                let name = first.skill.name();
                return conflict(format!(
                    "the files of `{name}` changed after approval was asked; reject this run and call it again"
                ));
            }
        }
        Ok(calls.into_iter().map(|(call, _)| Event::Approved { step: call.step, by: by.clone() }).collect())
    }

    async fn answers(&self, run: &Run, answer: Option<String>, input: Option<Value>) -> Result<Vec<Event>> {
        skillway_engine::check_depth(&input, Code::InvalidInput)?;
        let origin = run.origin();
        if run.was_planning() || run.choices().is_some() {
            let skill = run
                .choices()
                .map(|candidates| chosen_candidate(&origin.caller, candidates, answer, input))
                .transpose()?;
            let request = Request::Ask { request: origin.request.clone().unwrap_or_default(), skill };
            let runtime = if self.is_from_this_node(run) { self.with_sources(&origin.sources)? } else { self.clone() };
            let mut events = runtime.opening(&origin.caller, Submission { request, yes: origin.yes }).await;
            return match events.pop() {
                Some(Event::Abandoned { problem }) => Err(problem),
                last => Ok(events.into_iter().chain(last).collect()),
            };
        }
        let waiting = run.waiting();
        let event = match waiting.iter().find(|(_, wait)| !matches!(wait, Wait::Approval(_))) {
            Some((call, Wait::Input(question))) => answered(&origin.caller, call, question, answer, input)?,
            Some((call, _)) => {
                let data = input.unwrap_or_else(|| json!({ "text": answer }));
                let outcome = Ok(verify_supplied(call, &origin.caller.context, data)?).into();
                Event::Finished { step: call.step.clone(), outcome }
            }
            None => return conflict(format!("run {} waits for no answer: it is {}", run.id(), describe(run))),
        };
        Ok(vec![event])
    }

    /// This runtime, or one like it over the library that a run began with.
    pub(crate) fn with_sources(&self, sources: &[String]) -> Result<Self> {
        if self.0.library.source_names() == sources {
            return Ok(self.clone());
        }
        Self::open_with(Options { skills: sources.to_vec(), ..self.0.options.clone() }, self.0.functions.clone())
    }
}

fn describe(run: &Run) -> String {
    let state = if run.is_finished() { "over, with status" } else { "at" };
    format!("{state} `{}`", run.envelope().status.as_str())
}

fn proposals(run: &Run) -> Result<Vec<(Call, String)>> {
    let proposal = |(call, wait): (Call, &Wait)| match wait {
        Wait::Approval(proposal) => Some((call, proposal.fingerprint.clone())),
        _ => None,
    };
    let calls: Vec<_> = run.waiting().into_iter().filter_map(proposal).collect();
    if calls.is_empty() {
        return conflict(format!("run {} waits for no approval: it is {}", run.id(), describe(run)));
    }
    Ok(calls)
}

/// The id of the candidate that an answer points to, by its id, name or place.
fn chosen_candidate(
    caller: &Caller,
    candidates: &[Value],
    answer: Option<String>,
    input: Option<Value>,
) -> Result<String> {
    let answer = answer.or_else(|| Some(input?["skill"].as_str()?.to_owned())).unwrap_or_default();
    let all =
        |key: &str| candidates.iter().map(|candidate| candidate[key].as_str().unwrap_or_default()).collect::<Vec<_>>();
    let (ids, names, now) = (all("id"), all("name"), local_time(caller)?);
    match ids.iter().position(|id| *id == answer.trim()).or_else(|| skillway_bind::choose(&answer, &names, &now)) {
        Some(chosen) => Ok(ids[chosen].to_owned()),
        None => {
            let list: Vec<String> = (1..).zip(names).map(|(number, name)| format!("{number} {name}")).collect();
            Err(Problem::new(Code::InvalidInput, format!("answer with one name or number: {}", list.join(", "))))
        }
    }
}

fn answered(
    caller: &Caller,
    call: &Call,
    asked: &Question,
    answer: Option<String>,
    input: Option<Value>,
) -> Result<Event> {
    let contract = call.skill.contract();
    let given: Object = match input {
        Some(Value::Object(given)) => given,
        Some(_) => return Err(Problem::new(Code::InvalidInput, "the input must be a JSON object")),
        None => Object::new(),
    };
    let mut binding = match &answer {
        Some(answer) => skillway_bind::bind_reply(
            answer,
            contract,
            &call.input,
            (&asked.missing, &asked.offered),
            &local_time(caller)?,
        ),
        None => Binding { input: call.input.clone(), missing: asked.missing.clone(), ..Binding::default() },
    };
    binding.input.extend(given);
    binding.doubts.retain(|name, _| !binding.input.contains_key(name));
    binding.missing.retain(|name| !binding.input.contains_key(name));
    contract.input_schema.iter().try_for_each(|schema| check_answer(schema, &binding.input))?;
    // Readings that were offered stay on offer until their field is settled.
    for (name, readings) in asked.offered.iter().filter(|(name, _)| binding.asked().contains(name)).collect::<Vec<_>>()
    {
        if binding.doubts.get(name).is_none_or(|doubt| doubt.readings.is_empty()) {
            let readings = readings.as_array().cloned().unwrap_or_default();
            binding
                .doubts
                .insert(name.clone(), Doubt { reason: Reason::SeveralReadings, words: String::new(), readings });
        }
    }
    let words = if call.arguments.is_empty() { answer.as_deref().unwrap_or_default() } else { &call.arguments };
    let open = open_question(&binding, contract, words);
    Ok(Event::Answered { step: call.step.clone(), sources: json!(binding.sources), input: binding.input, open })
}
