//! A skill's `tests/cases.yaml`.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::{MIB, named, read_exact_text};
use crate::yaml::{self, Mistake, Node};
use crate::{FileProblem, Object, Result, Skill};

const FILES: [&str; 2] = ["cases.yaml", "cases.yml"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseFile {
    #[serde(default)]
    cases: Vec<Case>,
    #[serde(default)]
    stand_ins: Vec<StandIn>,
}

/// Serialises to the form in which it is written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// Whether the request should pick this skill.
    #[serde(skip_serializing_if = "Clone::clone")]
    pub triggers: bool,
    /// All that should be bound from the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Object>,
    /// The fields that the request should leave to be asked about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Vec<String>>,
    /// What to run with, in place of what the request gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Object>,
    /// The case's own, and then those that the file gives every case.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stand_ins: Vec<StandIn>,
    /// A part of the result's `data`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<bool>,
    /// The code that the call must fail with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip)]
    pub line: usize,
}

/// Answers in place of a skill, a step or a server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StandIn {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    /// The id of a step with its own `run`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// `*` stands for any text. Without a `?`, any query will do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// A part of the call's input, or of the request's JSON, without which it does not answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    /// How many calls it answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<u32>,
    /// The skill's data, or the body of the server's answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retryable: Option<bool>,
    /// The file gives it to every case, so a case need not call it.
    #[serde(skip)]
    pub is_shared: bool,
}

impl Default for Case {
    fn default() -> Self {
        Self {
            name: None,
            request: None,
            triggers: true,
            params: None,
            missing: None,
            input: None,
            stand_ins: Vec::new(),
            output: None,
            reply: None,
            degraded: None,
            error: None,
            line: 0,
        }
    }
}

impl Case {
    pub fn label(&self) -> String {
        self.name.clone().or(self.request.clone()).unwrap_or_else(|| format!("the case on line {}", self.line))
    }

    /// Whether the skill is run, as opposed to only routed to.
    pub fn runs(&self) -> bool {
        self.input.is_some() || self.error.is_some() || self.expects_success()
    }

    fn expects_success(&self) -> bool {
        self.output.is_some() || self.reply.is_some() || self.degraded.is_some()
    }

    fn mistake(&self) -> Option<&'static str> {
        let binds = self.params.is_some() || self.missing.is_some();
        if self.request.as_ref().is_some_and(|request| request.trim().is_empty()) {
            Some("`request` is empty")
        } else if self.request.is_none() && (binds || !self.triggers) {
            Some("`params`, `missing` and `triggers` are about a `request`; to run without one, give `input`")
        } else if self.request.is_none() && !self.runs() {
            Some("the case checks nothing; give it a `request`, or an `input` with `output` or `error`")
        } else if !self.triggers && (binds || self.runs()) {
            Some("a case with `triggers: false` has only a `request`")
        } else if self.error.is_some() && self.expects_success() {
            Some("a call that fails with `error` has no `output`, `reply` or `degraded`")
        } else if !self.stand_ins.is_empty() && !self.runs() {
            Some("a case with `stand_ins` needs `input`, `output` or `error`, or nothing runs")
        } else {
            None
        }
    }
}

impl StandIn {
    /// What it stands in for.
    pub fn subject(&self) -> &str {
        self.skill.as_deref().or(self.step.as_deref()).or(self.url.as_deref()).unwrap_or_default()
    }

    pub fn fails(&self) -> bool {
        self.error.is_some() || self.status.is_some_and(|status| status >= 400)
    }

    fn mistake(&self) -> Option<&'static str> {
        let speaks_http = self.method.is_some() || self.status.is_some() || !self.headers.is_empty();
        if [&self.skill, &self.step, &self.url].into_iter().flatten().count() != 1 {
            Some("a stand-in has exactly one of `skill`, `step` and `url`")
        } else if self.url.is_none() && speaks_http {
            Some("`method`, `status` and `headers` go with `url`")
        } else if self.error.is_some() == (self.output.is_some() || self.status.is_some()) {
            Some("a stand-in answers either with `output` or `status`, or with `error`")
        } else if self.status.is_some_and(|status| !matches!(status, 200..300 | 400..600)) {
            Some("`status` is from 200 to 299 or from 400 to 599")
        } else if self.times == Some(0) {
            Some("`times` is a whole number from 1 up")
        } else {
            None
        }
    }
}

/// The file that holds the skill's cases, if it has one.
pub fn cases_file(skill: &Skill) -> Option<PathBuf> {
    let folder = skill.folder.as_ref()?;
    named(folder, &["tests"]).iter().flat_map(|tests| named(tests, &FILES)).next()
}

/// Empty when the skill has no `tests/cases.yaml`.
pub fn cases(skill: &Skill) -> Result<Vec<Case>> {
    Ok(read(skill)?)
}

pub(crate) fn read(skill: &Skill) -> Result<Vec<Case>, FileProblem> {
    let Some(path) = cases_file(skill) else { return Ok(Vec::new()) };
    let read = || {
        // An error quotes the file, which must therefore be the skill's own.
        if path.canonicalize().is_ok_and(|real| !skill.folder.iter().any(|folder| real.starts_with(folder))) {
            return Err(Mistake::new(0, "the link leads out of the skill's folder"));
        }
        parse(&yaml::parse(&read_exact_text(&path, 16 * MIB)?, 1)?.exactly()?)
    };
    read().map_err(|mistake| mistake.in_file(&path))
}

fn parse(root: &Node) -> Result<Vec<Case>, Mistake> {
    let CaseFile { mut cases, stand_ins } = root.read()?;
    check_stand_ins(&stand_ins, root)?;
    for (case, node) in cases.iter_mut().zip(root.get("cases").map_or(&[][..], Node::items)) {
        case.line = node.line;
        if let Some(message) = case.mistake() {
            return Err(Mistake::new(node.line, message));
        }
        check_stand_ins(&case.stand_ins, node)?;
        if case.runs() {
            case.stand_ins.extend(stand_ins.iter().map(|shared| StandIn { is_shared: true, ..shared.clone() }));
        }
    }
    Ok(cases)
}

fn check_stand_ins(stand_ins: &[StandIn], owner: &Node) -> Result<(), Mistake> {
    let mistake = stand_ins.iter().enumerate().find_map(|(position, stand_in)| {
        let message = stand_in.mistake()?;
        Some(Mistake::new(owner.line_of(&["stand_ins", &position.to_string()]), message))
    });
    mistake.map_or(Ok(()), Err)
}
