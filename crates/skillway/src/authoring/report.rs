//! What `test` found.

use std::path::PathBuf;

use serde::Serialize;

/// What one check of a case counts towards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// Requests that pick the skill when they should, and only then.
    CallAccuracy,
    /// Parameters that are bound as expected.
    ParameterCompleteness,
    /// Runs that meet an error and end as expected.
    ErrorRecovery,
    /// All other runs. None may fail.
    Outputs,
}

impl Measure {
    /// In the order that a report shows them.
    pub const ALL: [Self; 4] = [Self::CallAccuracy, Self::ParameterCompleteness, Self::ErrorRecovery, Self::Outputs];

    /// Its name in a report.
    pub fn label(self) -> &'static str {
        match self {
            Self::CallAccuracy => "call accuracy",
            Self::ParameterCompleteness => "parameter completeness",
            Self::ErrorRecovery => "recovery from errors",
            Self::Outputs => "outputs",
        }
    }
}

/// How one test case went.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CaseResult {
    /// As the report shows it.
    pub name: String,
    /// Where it begins in the file of cases.
    pub line: usize,
    /// Empty when it passed.
    pub failures: Vec<String>,
    /// How long it took.
    pub seconds: f64,
    #[serde(skip)]
    checks: Vec<(Measure, bool)>,
}

impl CaseResult {
    pub(super) fn new(name: String, line: usize) -> Self {
        Self { name, line, ..Self::default() }
    }

    pub(super) fn count(&mut self, measure: Measure, failure: Option<String>) {
        self.checks.push((measure, failure.is_none()));
        self.failures.extend(failure);
    }
}

/// One measure of one skill, and the least that passes.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Gate {
    /// What was counted.
    pub measure: Measure,
    /// Checks that passed.
    pub right: usize,
    /// Checks that count towards the measure.
    pub total: usize,
    /// `right` out of `total`.
    pub share: f64,
    /// The least share that passes.
    pub min: f64,
    /// The share is at least `min`.
    pub passed: bool,
}

/// How one skill's cases went.
#[derive(Clone, Debug, Serialize)]
pub struct SkillTests {
    /// The skill's id.
    pub id: String,
    /// The skill's name.
    pub name: String,
    /// The file of its cases.
    pub path: PathBuf,
    /// Every gate passed.
    pub passed: bool,
    /// Only for measures that a case counts towards.
    pub gates: Vec<Gate>,
    /// In the file's order.
    pub cases: Vec<CaseResult>,
}

impl SkillTests {
    pub(super) fn new(id: String, name: String, path: PathBuf, cases: Vec<CaseResult>, min: f64) -> Self {
        let gate = |measure: Measure| {
            let checks = cases.iter().flat_map(|case| &case.checks).filter(|(counted, _)| *counted == measure);
            let (total, right) = (checks.clone().count(), checks.filter(|(_, passed)| *passed).count());
            let (share, min) = (right as f64 / total as f64, if measure == Measure::Outputs { 1.0 } else { min });
            // The slack keeps 9 of 10 from failing 90% by a rounding error.
            (total > 0).then_some(Gate { measure, right, total, share, min, passed: share >= min - 1e-9 })
        };
        let gates: Vec<Gate> = Measure::ALL.into_iter().filter_map(gate).collect();
        Self { id, name, path, passed: gates.iter().all(|gate| gate.passed), gates, cases }
    }
}

/// How a library's tests went.
#[derive(Clone, Debug, Serialize)]
pub struct TestReport {
    passed: bool,
    /// Those that have cases.
    pub skills: Vec<SkillTests>,
    /// The names of skills that have no cases.
    pub untested: Vec<String>,
    /// Skills, and files of cases, that could not be read.
    pub problems: Vec<String>,
}

impl TestReport {
    pub(super) fn new(skills: Vec<SkillTests>, untested: Vec<String>, problems: Vec<String>) -> Self {
        Self { passed: problems.is_empty() && skills.iter().all(|skill| skill.passed), skills, untested, problems }
    }

    /// The verdict, which is `skillway test`'s exit status.
    pub fn passed(&self) -> bool {
        self.passed
    }

    /// A line for each problem, and for each failed case of a skill that did not pass.
    pub fn failures(&self) -> Vec<String> {
        let cases = self.skills.iter().filter(|skill| !skill.passed).flat_map(|skill| {
            let failed = skill.cases.iter().filter(|case| !case.failures.is_empty());
            failed.map(|case| {
                format!("{}:{}: {}: {}", skill.path.display(), case.line, case.name, case.failures.join("; "))
            })
        });
        self.problems.iter().cloned().chain(cases).map(|line| line.replace('\n', " ")).collect()
    }
}
