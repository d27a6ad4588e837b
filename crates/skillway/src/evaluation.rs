//! Reads routing cases in the forms that authors have them, and scores the router on them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;
use skillway_engine::Caller;
use skillway_router::evaluation::{Case, Report};
use skillway_router::{RouteOptions, Router, Wait};
use skillway_skill::{Code, Problem, Result};

use crate::Runtime;

const MAX_FILE_BYTES: u64 = 256 << 20;

/// Each case, with all that its file says about it.
#[derive(Clone, Debug)]
pub struct Cases(pub(crate) Vec<(Case, Value)>);

impl Runtime {
    /// `skill` is the one that `should_trigger` cases are about, when their file does not say and is not in its folder.
    pub async fn cases(&self, files: Vec<PathBuf>, skill: Option<String>) -> Result<Cases> {
        let router = self.router().await?;
        self.blocking(move |_| {
            let skill = skill.map(|name| router.resolve(&name).map(|_| name)).transpose()?;
            let mut cases = Vec::new();
            for file in &files {
                cases.extend(read(file, skill.clone().or_else(|| owner(&router, file)))?);
            }
            Ok(Cases(cases))
        })
        .await
    }

    /// Routes each case, and scores the router against the skills that it expects. Nothing runs.
    pub async fn evaluate(&self, caller: &Caller, cases: &Cases) -> Result<Report> {
        let runtime = self.clone();
        let cases: Vec<Case> = cases.0.iter().map(|(case, _)| case.clone()).collect();
        self.routing(caller, 0, move |router, options| {
            let mut unknown: BTreeSet<&str> =
                cases.iter().flat_map(|case| case.expect.iter().chain(&case.avoid)).map(String::as_str).collect();
            for entry in router.entries() {
                unknown.remove(entry.name());
                unknown.remove(entry.id());
            }
            if !unknown.is_empty() {
                let some = unknown.iter().take(5).copied().collect::<Vec<_>>().join(", ");
                runtime.warn(&format!(
                    "the cases name skills that are not in the library ({} in all): {some}",
                    unknown.len()
                ));
            }
            router.evaluate(&cases, &RouteOptions { wait: Wait::UntilReady, ..*options })
        })
        .await
    }
}

/// The innermost skill whose folder holds `file`: its name, or its id if the name is ambiguous.
fn owner(router: &Router, file: &Path) -> Option<String> {
    let file = file.canonicalize().ok()?;
    let entry = router.entries().filter(|entry| file.starts_with(entry.id())).max_by_key(|entry| entry.id().len())?;
    Some(if router.resolve(entry.name()).is_ok() { entry.name() } else { entry.id() }.to_owned())
}

/// The file is a run of JSON values: cases, lists of cases, or an object with `evals`.
fn read(file: &Path, skill: Option<String>) -> Result<Vec<(Case, Value)>> {
    let text = skillway_skill::read_text(file, MAX_FILE_BYTES)?;
    let invalid =
        |message: String, line: Option<usize>| Problem::from(Problem::new(Code::InvalidInput, message).at(file, line));
    let (mut values, mut cases) = (serde_json::Deserializer::from_str(&text).into_iter::<Value>(), Vec::new());
    while let Some(value) = values.next() {
        let value = value.map_err(|error| {
            let hint = skillway_skill::json_hint(text.as_bytes(), &error);
            invalid(format!("not JSON or JSON Lines: {error}{hint}"), Some(error.line()))
        })?;
        let skill = value["skill_name"].as_str().or(skill.as_deref());
        match value.as_array().or(value["evals"].as_array()) {
            Some(list) => {
                for (number, one) in (1..).zip(list) {
                    cases.push(case(one, skill).map_err(|message| invalid(format!("case {number}: {message}"), None))?);
                }
            }
            None => {
                let line = || text[..values.byte_offset()].lines().count();
                cases.push(case(&value, skill).map_err(|message| invalid(message, Some(line())))?);
            }
        }
    }
    if cases.is_empty() { Err(invalid("it has no cases".into(), None)) } else { Ok(cases) }
}

fn case(value: &Value, skill: Option<&str>) -> Result<(Case, Value), String> {
    let request = ["request", "query", "prompt"].iter().find_map(|key| value[key].as_str());
    let request = request
        .filter(|request| !request.trim().is_empty())
        .ok_or("a case needs text in `request`, `query` or `prompt`")?;
    let subject = || skill.map(str::to_owned).ok_or("say which skill these cases are about, with `--skill NAME`");
    let (mut expect, avoid): (Vec<String>, _) = match (value.get("expect"), value.get("should_trigger")) {
        (Some(Value::Null), _) => (Vec::new(), None),
        (Some(Value::String(name)), _) => (vec![name.clone()], None),
        (Some(names), _) => {
            (serde_json::from_value(names.clone()).map_err(|_| "`expect` must be a list of skills' names")?, None)
        }
        (None, Some(Value::Bool(true))) => (vec![subject()?], None),
        (None, Some(Value::Bool(false))) => (Vec::new(), Some(subject()?)),
        (None, Some(_)) => return Err("`should_trigger` must be true or false".into()),
        (None, None) if value["prompt"].is_string() => (vec![subject()?], None),
        (None, None) => return Err("a case needs `expect` or `should_trigger`".into()),
    };
    let mut seen = BTreeSet::new();
    expect.retain(|name| !name.is_empty() && seen.insert(name.clone()));
    Ok((Case { request: request.to_owned(), expect, avoid }, value.clone()))
}
