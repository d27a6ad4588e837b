//! `test`: takes each case of a skill the way a real request goes, with a journal that is thrown away.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::json;
use skillway_engine::{Caller, Entry, Envelope, Event, Grant, Origin, Status};
use skillway_router::Decision;
use skillway_skill::{Case, Code, Object, Problem, Result, Skill, cases, cases_file};
use skillway_store::Store;

use super::compare::difference;
use super::{CaseResult, Measure, Rehearsal, SkillTests, TestReport};
use crate::driver::{Driver, new_run_id};
use crate::state::Lock;
use crate::submit::REQUEST_TIMEOUT;
use crate::{PlannedStep, Runtime, Submission};

/// How skills' cases are run and judged.
#[derive(Clone, Copy, Debug)]
pub struct TestOptions {
    /// The least call accuracy, parameter completeness and recovery from errors that a skill passes with.
    pub min: f64,
    /// Writes that have no stand-in really run.
    pub allow_writes: bool,
}

impl Default for TestOptions {
    fn default() -> Self {
        Self { min: 0.9, allow_writes: false }
    }
}

struct Tester {
    runtime: Runtime,
    caller: Caller,
    options: TestOptions,
    grants: Vec<Grant>,
}

impl Runtime {
    /// Runs the cases of the skills with these names, ids or paths; with none, those of the whole library.
    pub async fn test(&self, caller: &Caller, names: &[String], options: TestOptions) -> Result<TestReport> {
        let selection = self.select(caller, names).await?;
        let stored = if self.has_store() { self.store().await?.grants().await? } else { Vec::new() };
        // A test takes nothing from a key's quota.
        let caller = Caller { key: None, ..caller.clone() };
        let tester = Tester { runtime: selection.runtime.clone(), caller, options, grants: stored };
        let (mut tested, mut untested) = (Vec::new(), Vec::new());
        let mut problems: Vec<String> = selection.errors().map(ToString::to_string).collect();
        for skill in selection.skills() {
            match (cases(skill), cases_file(skill)) {
                (Err(problem), _) => problems.push(problem.message),
                (Ok(cases), Some(path)) if !cases.is_empty() => {
                    let mut results = Vec::new();
                    for case in &cases {
                        results.push(tester.case(skill, case).await);
                    }
                    tested.push(SkillTests::new(skill.id.clone(), skill.name.clone(), path, results, options.min));
                }
                _ => untested.push(skill.name.clone()),
            }
        }
        Ok(TestReport::new(tested, untested, problems))
    }
}

impl Tester {
    async fn case(&self, skill: &Skill, case: &Case) -> CaseResult {
        let (began, mut result) = (Instant::now(), CaseResult::new(case.label(), case.line));
        if let Err(problem) = self.check(skill, case, &mut result).await {
            result.count(Measure::Outputs, Some(problem.message));
        }
        result.seconds = began.elapsed().as_secs_f64();
        result
    }

    async fn check(&self, skill: &Skill, case: &Case, result: &mut CaseResult) -> Result<()> {
        let mut input = case.input.clone();
        if let Some(request) = &case.request {
            let (wrong_turn, words) = self.route(skill, request, case.triggers).await?;
            result.count(Measure::CallAccuracy, wrong_turn);
            if case.params.is_some() || case.missing.is_some() || case.runs() && input.is_none() {
                // Bound to this skill wherever the request went, so that one fault is not counted three times.
                let plan = self.runtime.plan(&self.caller, &words, Some(&skill.id)).await?;
                let step = plan.steps.into_iter().rfind(|step| step.skill == skill.name);
                let step =
                    step.ok_or_else(|| Problem::new(Code::Internal, "the plan lacks the skill that was named"))?;
                check_binding(case, &step, result);
                input = input.or(Some(step.input));
            }
        }
        if case.runs() {
            let (envelope, rehearsal) = self.run(skill, case, input.unwrap_or_default()).await?;
            let faults = rehearsal.faults();
            let meets_error = case.error.is_some() || rehearsal.injected_a_failure();
            match (faults.first(), wrong_ending(case, &envelope)) {
                // A case that could not be run as it is written shows nothing, so no gate forgives it.
                (Some(fault), ending) => {
                    let cause = ending.filter(|ending| !ending.contains(fault));
                    result.count(
                        Measure::Outputs,
                        Some(faults.iter().chain(&cause).cloned().collect::<Vec<_>>().join("; ")),
                    );
                }
                (None, ending) => {
                    result.count(if meets_error { Measure::ErrorRecovery } else { Measure::Outputs }, ending)
                }
            }
        }
        Ok(())
    }

    /// What is wrong with where the request goes, and the words that the skill would be bound from.
    async fn route(&self, skill: &Skill, request: &str, triggers: bool) -> Result<(Option<String>, String)> {
        let parts = self.runtime.route_parts(&self.caller, request, 2).await?;
        let ours = parts.iter().find(|part| part.route.matched().is_some_and(|pick| pick.id == skill.id));
        // A rule's pattern may begin with the very `/name` that was taken off.
        let has_pattern =
            skill.contract.rules.iter().any(|rule| matches!(rule, skillway_skill::contract::Rule::Regex(_)));
        let words = ours.map_or(request, |part| if has_pattern { &part.text } else { &part.route.request });
        let went = parts.iter().map(|part| match (part.route.decision, part.route.candidates.first()) {
            (Decision::Match, Some(pick)) if pick.name == skill.name => format!("went to {}", pick.id),
            (Decision::Match, Some(pick)) => format!("went to `{}`", pick.name),
            (Decision::Suggest, Some(pick)) => {
                format!("only suggested `{}` (confidence {:.2})", pick.name, part.route.confidence)
            }
            _ => "matched no skill".to_owned(),
        });
        let wrong_turn = match (ours, triggers) {
            (None, true) => Some(format!("the request {}", went.collect::<Vec<_>>().join(", and "))),
            (Some(_), false) => Some("the request picked the skill, and should not".to_owned()),
            _ => None,
        };
        Ok((wrong_turn, if words.trim().is_empty() { request } else { words }.to_owned()))
    }

    /// Each case has a store of its own, so no breaker, cache or loop guard carries over from or to anything else.
    async fn run(&self, skill: &Skill, case: &Case, input: Object) -> Result<(Envelope, Arc<Rehearsal>)> {
        let (runtime, yes) = (&self.runtime, self.options.allow_writes);
        let mut events = runtime.opening(&self.caller, Submission { yes, ..Submission::run(&skill.id, input) }).await;
        let skills = match events.last_mut() {
            Some(Event::Planned { skills, .. }) => skills,
            Some(Event::Abandoned { problem }) => return Err(problem.clone()),
            _ => return Err(Problem::new(Code::Internal, "a call by name was not planned")),
        };
        let scratch =
            tempfile::tempdir().map_err(|error| Problem::io("create", Path::new("a scratch folder"), error))?;
        let store = Store::open(scratch.path()).await?;
        for grant in self.grants.iter().filter(|grant| skills.0.values().any(|pinned| pinned.skill.id == grant.id)) {
            store.put_grant(grant).await?;
        }
        let grants: Vec<Grant> = runtime.0.config.grants().chain(self.grants.iter().cloned()).collect();
        let rehearsal = Arc::new(Rehearsal::new(&case.stand_ins, yes, skills, &grants));

        let origin = Origin {
            node: None,
            caller: self.caller.clone(),
            request: None,
            yes,
            sources: runtime.0.library.source_names(),
            workspace: skill.folder.clone(),
            timeout: runtime.0.config.request_timeout.unwrap_or(REQUEST_TIMEOUT),
        };
        let (requested, id) = (Entry { at: Timestamp::now(), event: Event::Requested(origin) }, new_run_id());
        let lock =
            Lock::try_take(scratch.path(), &id)?.ok_or_else(|| Problem::new(Code::Internal, "a run id repeated"))?;
        let driver = Driver::begin(runtime, &store, requested, id, lock)?.rehearsing(Arc::clone(&rehearsal));
        Ok((driver.spawn(events).finish().await, rehearsal))
    }
}

fn check_binding(case: &Case, step: &PlannedStep, result: &mut CaseResult) {
    if let Some(params) = &case.params {
        let (bound, expected) = (json!(step.input), json!(params));
        for name in params.keys().chain(step.input.keys().filter(|name| !params.contains_key(*name))) {
            result.count(
                Measure::ParameterCompleteness,
                difference(&format!("params.{name}"), &bound[name], &expected[name]),
            );
        }
    }
    if let Some(missing) = &case.missing {
        let sorted = |names: &[String]| json!(names.iter().collect::<std::collections::BTreeSet<_>>());
        result.count(Measure::ParameterCompleteness, difference("missing", &sorted(&step.missing), &sorted(missing)));
    }
}

fn wrong_ending(case: &Case, envelope: &Envelope) -> Option<String> {
    let ending = match (&envelope.error, &envelope.question) {
        (Some(problem), _) if case.error.as_ref() == Some(&problem.code) => return None,
        (Some(problem), _) => format!("it failed with {}: {problem}", problem.code),
        (None, _) if case.error.as_deref() == Some("needs_input") && envelope.status == Status::NeedsInput => {
            return None;
        }
        (None, Some(question)) => format!("it ended as {}: {question}", envelope.status.as_str()),
        (None, None) => format!("it ended as {}", envelope.status.as_str()),
    };
    match (&case.error, envelope.status) {
        (Some(code), _) => Some(format!("expected the error {code}, but {ending}")),
        (None, Status::Success | Status::Instructions) => {
            let expected =
                [("output", json!(case.output)), ("reply", json!(case.reply)), ("degraded", json!(case.degraded))];
            let actual = [json!(envelope.data), json!(envelope.reply), json!(envelope.degraded)];
            let mut stated = expected.iter().zip(&actual).filter(|((_, expected), _)| !expected.is_null());
            stated.find_map(|((place, expected), actual)| difference(place, actual, expected))
        }
        (None, _) => Some(ending),
    }
}
