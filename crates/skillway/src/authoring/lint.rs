//! `lint`: each skill's own rules, and then those between skills.

use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;
use skillway_engine::Caller;
use skillway_skill::lint::{self, Finding, Glossary, Rule};
use skillway_skill::{Result, Severity, Skill};

use super::overlap::Overlap;
use crate::Runtime;

/// How much [`crate::Runtime::lint_with`] checks.
#[derive(Clone, Debug, Default)]
pub struct LintOptions {
    /// Only the rules that need no other skill, no index and no model.
    pub files_only: bool,
    /// Warnings fail too.
    pub strict: bool,
    /// Rules whose findings are left out.
    pub allow: Vec<Rule>,
    /// In place of each library's `common/glossary.yaml`.
    pub glossary: Option<PathBuf>,
}

/// What lint found.
#[derive(Clone, Debug, Serialize)]
pub struct LintReport {
    passed: bool,
    /// How many loaded and were checked.
    pub skills: usize,
    /// How many findings are errors.
    pub errors: usize,
    /// How many findings are warnings.
    pub warnings: usize,
    /// How many findings are left out because their rule is allowed.
    pub silenced: usize,
    /// By file and line.
    pub findings: Vec<Finding>,
    #[serde(skip)]
    strict: bool,
}

impl LintReport {
    /// There is no error, and with [`LintOptions::strict`] no warning.
    pub fn passed(&self) -> bool {
        self.passed
    }

    /// A line for each finding that fails the check.
    pub fn failures(&self) -> Vec<String> {
        let fails = |finding: &&Finding| self.strict || finding.severity == Severity::Error;
        self.findings.iter().filter(fails).map(|finding| finding.to_string().replace('\n', " ")).collect()
    }

    fn new(skills: usize, mut findings: Vec<Finding>, options: &LintOptions) -> Self {
        findings.sort_unstable();
        findings.dedup();
        let all = findings.len();
        findings.retain(|found| {
            found.rule == Rule::InvalidSkill || !(found.silenced || options.allow.contains(&found.rule))
        });
        let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        let (warnings, silenced, strict) = (findings.len() - errors, all - findings.len(), options.strict);
        Self { passed: errors == 0 && !(strict && warnings > 0), skills, errors, warnings, silenced, findings, strict }
    }
}

impl Runtime {
    /// Checks the skills with these names, ids or paths; with none, the whole library.
    pub async fn lint(&self, caller: &Caller, names: &[String]) -> Result<LintReport> {
        self.lint_with(caller, names, LintOptions::default()).await
    }

    /// Checks the named skills, or with no names the whole library.
    pub async fn lint_with(&self, caller: &Caller, names: &[String], options: LintOptions) -> Result<LintReport> {
        let glossary = options.glossary.as_deref().map(Glossary::read).transpose()?;
        let selection = self.select(caller, names).await?;
        let (runtime, files_only, scope) = (selection.runtime.clone(), options.files_only, caller.clone());
        let check = move |overlap: Option<&Overlap>| {
            let own =
                selection.files.par_iter().flat_map(|(file, loaded)| lint::check(file, loaded, glossary.as_ref()));
            let mut findings: Vec<Finding> = own.collect();
            findings.extend(selection.problems.iter().map(Finding::from));
            let skills: Vec<&Skill> = selection.skills().collect();
            if let Some(overlap) = overlap {
                findings.extend(overlap.check(&skills)?);
            }
            Ok(LintReport::new(skills.len(), findings, &options))
        };
        if files_only {
            return runtime.blocking(move |_| check(None)).await;
        }
        let linker = runtime.clone();
        runtime
            .routing(caller, 2, move |router, options| check(Some(&Overlap::new(&linker, router, options, &scope))))
            .await
    }
}
