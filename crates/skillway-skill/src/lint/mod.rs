//! The lint rules that need only one skill's own files: no other skill, no index and no model.

mod contract;
mod description;
mod files;
mod glossary;
mod rule;
mod spec;

use std::cell::OnceCell;
use std::fmt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

pub use self::glossary::Glossary;
pub use self::rule::Rule;
use crate::load::{Draft, SIDECARS};
use crate::source::is_skill_file;
use crate::text::{SKILL_LIMIT, decode, named, read_bytes};
use crate::{FileProblem, Loaded, Severity, Skill, SkillFile};
pub use files::hidden_in;

/// Followed by rule names, in a comment of `SKILL.md` or the sidecar.
const ALLOW: &str = "skillway-allow:";
/// Finding an entry's line reads its whole manifest again, so a larger one gets no lines.
const LARGEST_LOCATED_MANIFEST: u64 = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub rule: Rule,
    pub severity: Severity,
    /// `None` for a skill that did not load.
    pub skill: Option<String>,
    pub message: String,
    pub fix: &'static str,
    /// The skill's own files allow it.
    #[serde(skip)]
    pub silenced: bool,
}

impl Finding {
    pub fn new(rule: Rule, path: &Path, line: Option<usize>, message: impl Into<String>) -> Self {
        let (path, severity, fix) = (path.to_owned(), rule.severity(), rule.fix());
        Self { path, line, rule, severity, skill: None, message: message.into(), fix, silenced: false }
    }
}

impl From<&FileProblem> for Finding {
    fn from(found: &FileProblem) -> Self {
        let rule = if found.severity == Severity::Error { Rule::InvalidSkill } else { Rule::Repaired };
        Self::new(rule, &found.path, found.line, &found.problem.message)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {} [{}]", self.path.display(), self.message, self.rule.name())
    }
}

/// Every finding of these rules for what one `SKILL.md` or manifest loaded as. `glossary` replaces the library's own.
pub fn check(file: &SkillFile, loaded: &Loaded, glossary: Option<&Glossary>) -> Vec<Finding> {
    let problems = || loaded.problems.iter().map(Finding::from);
    match &loaded.skills[..] {
        [skill] if skill.markdown().as_ref() == Some(&file.path) => check_skill(skill, problems().collect(), glossary),
        [] if file.path.file_name().is_some_and(is_skill_file) => problems().collect(),
        entries => {
            let found = entries.par_iter().flat_map_iter(|skill| check_skill(skill, Vec::new(), glossary));
            problems().chain(found.collect::<Vec<_>>()).collect()
        }
    }
}

fn check_skill(skill: &Skill, mut repairs: Vec<Finding>, glossary: Option<&Glossary>) -> Vec<Finding> {
    let mut review = Review::of(skill);
    if let Some((path, bytes)) = &review.markdown {
        let broken = spec::check(path, bytes);
        let is_said = |repair: &Finding| {
            let same_place = |found: &Finding| (&found.path, found.line) == (&repair.path, repair.line);
            broken.iter().any(|found| found.severity == Severity::Error && same_place(found))
        };
        repairs.retain(|repair| !is_said(repair));
        repairs.extend(broken);
    }
    repairs.into_iter().for_each(|finding| review.add(finding));
    description::check(&mut review);
    contract::check(&mut review);
    glossary::check(&mut review, glossary);
    files::check(&mut review);
    review.findings
}

/// Collects the findings about one skill, each at the line of the key that it is about.
pub struct Review<'a> {
    pub skill: &'a Skill,
    pub findings: Vec<Finding>,
    markdown: Option<(PathBuf, Vec<u8>)>,
    /// The text of `markdown`.
    text: String,
    has_sidecar: bool,
    allowed: Vec<Rule>,
    draft: OnceCell<Option<Draft>>,
}

impl<'a> Review<'a> {
    pub fn of(skill: &'a Skill) -> Self {
        let markdown = skill.markdown().and_then(|path| read_bytes(&path, SKILL_LIMIT).ok().map(|bytes| (path, bytes)));
        let text = markdown.as_ref().map(|(_, bytes)| decode(bytes).0).unwrap_or_default();
        let sidecar = |folder: &PathBuf| read_bytes(named(folder, &SIDECARS).first()?, SKILL_LIMIT).ok();
        let sidecar = skill.folder.as_ref().and_then(sidecar).map(|bytes| decode(&bytes).0);
        let lists = sidecar.iter().chain([&text]).flat_map(|text| text.split(ALLOW).skip(1));
        let names = lists.filter_map(|rest| rest.lines().next()).flat_map(|list| list.split([',', ' ']));
        let allowed = names.filter_map(|name| Rule::ALL.iter().copied().find(|rule| rule.name() == name)).collect();
        let has_sidecar = sidecar.is_some();
        Self { skill, findings: Vec::new(), markdown, text, has_sidecar, allowed, draft: OnceCell::new() }
    }

    /// Whether the skill's own files silence this rule.
    pub fn allows(&self, rule: Rule) -> bool {
        self.allowed.contains(&rule)
    }

    pub fn add(&mut self, finding: Finding) {
        let silenced = self.allows(finding.rule);
        self.findings.push(Finding { skill: Some(self.skill.name.clone()), silenced, ..finding });
    }

    /// `keys` is a path such as `["examples", "2"]`.
    pub fn report(&mut self, rule: Rule, keys: &[&str], message: impl Into<String>) {
        let location = &self.skill.location;
        let draft = self.draft.get_or_init(|| match &self.markdown {
            Some((path, _)) => crate::load::folder_draft(path, 0).ok(),
            None if location.path.metadata().ok()?.len() > LARGEST_LOCATED_MANIFEST => None,
            None => crate::load::draft(location, true).ok(),
        });
        let finding = match (draft.as_ref().and_then(|draft| draft.line_of(keys)), &self.markdown) {
            (Some((path, line)), _) => Finding::new(rule, &path, Some(line), message),
            (None, Some((path, _))) => Finding::new(rule, path, Some(1), message),
            (None, None) => {
                Finding::new(rule, &location.path, None, format!("`{}`: {}", self.skill.name, message.into()))
            }
        };
        self.add(finding);
    }

    /// Whether its author writes for Skillway, and can be expected to follow its conventions.
    fn has_contract(&self) -> bool {
        self.skill.folder.is_some() && (self.has_sidecar || self.skill.is_executable())
    }
}

impl Skill {
    /// Its `SKILL.md`, also when a manifest lists its folder.
    pub(crate) fn markdown(&self) -> Option<PathBuf> {
        if self.location.path.file_name().is_some_and(is_skill_file) {
            return Some(self.location.path.clone());
        }
        let entries = self.folder.as_ref()?.read_dir().ok()?.flatten();
        entries.filter(|entry| is_skill_file(&entry.file_name())).map(|entry| entry.path()).min()
    }
}

/// Four bytes of ASCII, or one other character, make about one token.
fn tokens(text: &str) -> usize {
    let characters = text.chars().count();
    // Most characters beyond ASCII take three bytes.
    let others = ((text.len() - characters) / 2).min(characters);
    (characters - others).div_ceil(4) + others
}

fn listed(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
