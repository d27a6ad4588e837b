//! Turns a recorded run into a case for `test`.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;
use skillway_engine::{Call, Caller, Entry, Event, Failure, Outcome, PlanStep, Redactor, Replay, Status};
use skillway_skill::contract::Run;
use skillway_skill::export::to_yaml;
use skillway_skill::{Case, Code, Problem, Result, Skill, StandIn, cases, cases_file};

use super::Recording;
use crate::Runtime;

/// A recorded run as a test case.
#[derive(Clone, Debug, Serialize)]
pub struct SavedCase {
    /// The skill that it tests.
    pub skill: String,
    /// The request or input, and what the run gave as the expected result.
    pub case: Case,
    /// As an item of the list under `cases`.
    #[serde(skip)]
    pub yaml: String,
    /// Where it was added, if anywhere.
    pub path: Option<PathBuf>,
    /// What to see to before it can pass.
    pub warnings: Vec<&'static str>,
}

fn conflict<T>(message: String) -> Result<T> {
    Err(Problem::new(Code::Conflict, message))
}

/// The run's plan, with the answers to its questions filled in.
pub(super) fn final_plan(journal: &[Entry]) -> Vec<PlanStep> {
    let mut plan = Vec::new();
    for entry in journal {
        match &entry.event {
            Event::Planned { steps, .. } => plan.clone_from(steps),
            Event::Answered { step, input, open, .. } => {
                for planned in plan.iter_mut().filter(|planned| planned.id == *step) {
                    (planned.input, planned.open) = (input.clone(), open.clone());
                }
            }
            _ => {}
        }
    }
    plan
}

impl Recording {
    /// Makes a test case of the run, and writes no file.
    pub fn to_case(&self) -> Result<SavedCase> {
        let replay = self.replay()?;
        let asked = |steps: &[PlanStep]| steps.iter().filter(|step| !step.implied).cloned().collect::<Vec<_>>();
        let planned = self.events.iter().find_map(|entry| match &entry.event {
            Event::Planned { steps, skills, .. } => Some((asked(steps), skills)),
            _ => None,
        });
        let (Some(([first], skills)), [last]) =
            (planned.as_ref().map(|(steps, skills)| (&steps[..], skills)), &asked(&final_plan(&self.events))[..])
        else {
            return conflict("a case is for one skill, and this run asked for none or for several".to_owned());
        };
        if first.script.is_some() {
            return conflict("a case cannot run a plain skill's script".to_owned());
        }
        let skill = skills.get(&first.skill)?;
        let mut case = Case { name: Some(format!("run {}", self.trace_id)), ..Case::default() };
        if let Some(request) = self.routed_request() {
            (case.request, case.params) = (Some(request), Some(first.input.clone()));
            case.missing = first.open.as_ref().map(|open| open.missing.clone());
        }
        let whole = &replay.envelope;
        let ending = whole.steps.iter().rfind(|step| step.skill.as_deref() == Some(skill.name())).unwrap_or(whole);
        let was_worded = self.events.iter().any(|entry| matches!(entry.event, Event::Replied { .. }));
        match (ending.status, &ending.error) {
            _ if !skill.skill.is_executable() => {}
            (Status::Success, _) if !(was_worded && ending.degraded) => {
                (case.output, case.degraded) = (ending.data.clone(), ending.degraded.then_some(true));
                case.reply = ending.reply.clone().filter(|_| !was_worded);
            }
            (Status::NeedsInput, _) => case.error = Some("needs_input".to_owned()),
            // What a person decided says nothing about the skill.
            (_, Some(error)) if !error.is(Code::Rejected) && !error.is(Code::Cancelled) => {
                case.error = Some(error.code.clone());
            }
            _ => {}
        }
        if case.runs() {
            (case.input, case.stand_ins) = (Some(last.input.clone()), stand_ins(&replay));
        } else if case.request.is_none() {
            return conflict(
                "this run has neither a routed request nor a result, so a case would check nothing".into(),
            );
        }
        let has_paths = |entry: &Entry| matches!(&entry.event, Event::Started { paths, .. } if !paths.is_empty());
        let warnings = [
            (
                Redactor::has_masked(&json!(case)),
                "sensitive values were erased; put made-up ones in place of [redacted]",
            ),
            (self.events.iter().any(has_paths), "a case's paths start in the skill's folder; copy the files there"),
        ];
        let warnings = warnings.into_iter().filter_map(|(holds, warning)| holds.then_some(warning)).collect();
        Ok(SavedCase { skill: skill.name().to_owned(), yaml: to_yaml(&[&case])?, case, path: None, warnings })
    }

    /// The request, if the router picked the skill by itself.
    fn routed_request(&self) -> Option<String> {
        self.events.iter().find_map(|entry| match &entry.event {
            Event::Routed { request, route } if route["decision"] == "match" => Some(request.clone()),
            _ => None,
        })
    }
}

/// One for each recorded attempt, but for those of the skill itself if it is a command that only reads.
fn stand_ins(replay: &Replay) -> Vec<StandIn> {
    let (mut calls, mut answers) = (HashMap::<&str, &Call>::new(), Vec::<(&Call, StandIn)>::new());
    let mut has_paths = false;
    for frame in &replay.frames {
        has_paths |= matches!(&frame.entry.event, Event::Started { paths, .. } if !paths.is_empty());
        if let Event::Finished { step, outcome } = &frame.entry.event
            && let Some(&call) = calls.get(step.as_str())
            && let Some(run) = &call.skill.contract().run
            && !(call.direct && matches!(run, Run::Command(_)) && !call.skill.writes())
        {
            let mut stand_in = StandIn { times: Some(1), ..StandIn::default() };
            match step.rsplit_once('/').filter(|_| !call.variables.is_empty()) {
                Some((_, own)) => stand_in.step = own.split('[').next().map(str::to_owned),
                None => stand_in.skill = Some(call.skill.name().to_owned()),
            }
            match outcome {
                Outcome::Success(success) => stand_in.output = Some(success.data.clone()),
                Outcome::Failure(Failure { problem, .. }) => {
                    (stand_in.error, stand_in.retryable) = (Some(problem.code.clone()), Some(problem.retryable));
                }
                Outcome::Instructions(_) => {}
            }
            answers.push((call, stand_in));
        }
        calls.extend(frame.calls.iter().map(|call| (call.step.as_str(), call)));
    }
    // Calls that cannot be told apart by their input are answered in the order of the items.
    let place = |call: &Call| call.step.split(['[', ']']).filter_map(|part| part.parse().ok()).collect::<Vec<usize>>();
    answers.sort_by_key(|(call, _)| place(call));
    let with_input = |(call, stand_in): (&Call, StandIn)| StandIn {
        input: (!has_paths && !call.direct && !call.input.is_empty()).then(|| call.input.clone().into()),
        ..stand_in
    };
    answers.into_iter().map(with_input).collect()
}

impl Runtime {
    /// Adds a run of this state folder to its skill's `tests/cases.yaml`, and leaves the rest of that file as it is.
    pub async fn save_case(&self, caller: &Caller, id: &str) -> Result<SavedCase> {
        let mut saved = self.recording(caller, id).await?.to_case()?;
        let (run, _) = self.recorded(caller, id).await?;
        let named = !self.0.options.skills.is_empty();
        let runtime = if named { self.clone() } else { self.with_sources(&run.origin().sources)? };
        let skill = match runtime.skill(caller, run.headline().map_or("", |pinned| &pinned.skill.id)).await {
            Ok(skill) => skill,
            Err(_) => runtime.skill(caller, &saved.skill).await?,
        };
        if self.store().await?.grant(&skill.id).await?.is_some() {
            saved.warnings.push("the skill's files have changed, so `trust` it again");
        }
        self.blocking(move |runtime| {
            let Some(folder) = skill.folder.as_ref().filter(|folder| !folder.starts_with(&runtime.0.state)) else {
                return conflict(format!("`{}` has no folder to edit; use --print-case", skill.name));
            };
            let path = cases_file(&skill).unwrap_or_else(|| folder.join("tests/cases.yaml"));
            add(&skill, &path, &saved)?;
            Ok(SavedCase { path: Some(path), ..saved })
        })
        .await
    }
}

fn add(skill: &Skill, path: &std::path::Path, saved: &SavedCase) -> Result<()> {
    let failed = |error| Problem::io("write", path, error);
    let before = cases(skill)?;
    if before.iter().any(|case| case.name == saved.case.name) {
        return conflict(format!("{} already has this run", path.display()));
    }
    let old = if path.exists() { fs::read(path).map_err(failed)? } else { Vec::new() };
    let ending = if old.contains(&b'\r') { "\r\n" } else { "\n" };
    let text = with_item(&skillway_skill::decode_text(&old), &saved.yaml).replace('\n', ending);

    // The edit is to the text, so that comments stay. It is read back before it replaces anything.
    let trial = tempfile::tempdir().map_err(failed)?;
    let folder = trial.path().canonicalize().map_err(failed)?;
    fs::create_dir(folder.join("tests"))
        .and_then(|()| fs::write(folder.join("tests/cases.yaml"), &text))
        .map_err(failed)?;
    let after = cases(&Skill { folder: Some(folder), ..skill.clone() }).unwrap_or_default();
    if after.split_last().is_none_or(|(last, rest)| last.name != saved.case.name || json!(rest) != json!(before)) {
        return conflict(format!("the list in {} cannot be added to; paste what --print-case gives", path.display()));
    }
    // A full disk must not cost the cases that were there.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mode = fs::metadata(&path).map_or(PermissionsExt::from_mode(0o644), |file| file.permissions());
    crate::copies::replace(&path, &text)?;
    fs::set_permissions(&path, mode).map_err(failed)
}

/// Puts `item` at the end of the block list under `cases`, with that list's indentation.
fn with_item(text: &str, item: &str) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let key = lines.iter().position(|line| line.starts_with("cases:"));
    let key = key.unwrap_or_else(|| {
        lines.push("cases:".to_owned());
        lines.len() - 1
    });
    lines[key] = lines[key].replace("cases: []", "cases:");
    let is_inside = |line: &&String| line.is_empty() || line.starts_with([' ', '-', '#']);
    let list: Vec<&String> = lines[key + 1..].iter().take_while(is_inside).collect();
    let first = list.iter().find(|line| line.trim_start().starts_with('-'));
    let indent = " ".repeat(first.map_or(2, |line| line.len() - line.trim_start().len()));
    let end = key + 1 + list.iter().rposition(|line| line.starts_with([' ', '-'])).map_or(0, |last| last + 1);
    lines.splice(end..end, item.lines().map(|line| format!("{indent}{line}")));
    lines.join("\n") + "\n"
}
