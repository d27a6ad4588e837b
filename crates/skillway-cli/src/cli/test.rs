//! `test`.

use std::path::PathBuf;

use clap::Args;
use skillway::authoring::{CaseResult, Gate, SkillTests, TestOptions, TestReport};
use skillway::{Problem, Result};

use super::eval::{percent, share};
use super::session::Session;
use super::terminal::{bold, clip, counted, dim, green, nearby, red, safe};

#[derive(Args)]
pub struct Test {
    /// Names, ids or paths of skills [default: the whole library]
    #[arg(value_name = "SKILL")]
    names: Vec<String>,
    /// The least call accuracy, parameter completeness and recovery from errors that a skill passes with
    #[arg(long, value_name = "SHARE", value_parser = share, default_value = "90%")]
    min: f64,
    /// Really run writes that have no stand-in
    #[arg(long)]
    yes: bool,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Test {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let options = TestOptions { min: self.min, allow_writes: self.yes };
        let report = session.runtime()?.test(&session.caller(), &self.names, options).await?;
        if let Some(path) = &self.junit {
            let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
            folder
                .and_then(|()| std::fs::write(path, junit(&report)))
                .map_err(|error| Problem::io("write", path, error))?;
        }
        session.print(&report, text);
        Ok(u8::from(!report.passed()))
    }
}

fn failed(skill: &SkillTests) -> impl Iterator<Item = &CaseResult> {
    skill.cases.iter().filter(|case| !case.failures.is_empty())
}

fn gate(gate: &Gate) -> String {
    let score = format!("{} {}/{}", gate.measure.label(), gate.right, gate.total);
    if gate.passed { dim(score) } else { red(format!("{score}, below {}", percent(gate.min))) }
}

fn text(report: &TestReport) -> String {
    let mut lines: Vec<String> =
        report.problems.iter().map(|problem| format!("{} {}", red("error:"), safe(problem))).collect();
    for skill in &report.skills {
        let gates: Vec<String> = skill.gates.iter().map(gate).collect();
        let verdict = if skill.passed { green("pass") } else { red("FAIL") };
        lines.push(format!("{verdict} {}: {}", bold(&skill.name), gates.join(", ")));
        for case in failed(skill) {
            lines.push(format!("  {}:{}: {}", safe(nearby(&skill.path).display()), case.line, clip(&case.name, 80)));
            lines.extend(
                case.failures.iter().map(|failure| format!("    {}", safe(failure.trim_end().replace('\n', "\n    ")))),
            );
        }
    }
    let cases: usize = report.skills.iter().map(|skill| skill.cases.len()).sum();
    let passed = cases - report.skills.iter().flat_map(failed).count();
    lines.push(format!("{passed} of {} passed, in {}.", counted(cases, "case"), counted(report.skills.len(), "skill")));
    if !report.untested.is_empty() {
        lines.push(dim(format!("No cases: {}", clip(&report.untested.join(", "), 100))));
    }
    lines.join("\n")
}

/// XML has no way to write most control characters, so they are spelt out.
fn xml(text: impl std::fmt::Display) -> String {
    quick_xml::escape::escape(safe(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
}

fn junit(report: &TestReport) -> String {
    let mut lines = vec![r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_owned(), "<testsuites>".to_owned()];
    for skill in &report.skills {
        let (name, file, tests, failures) =
            (xml(&skill.name), xml(nearby(&skill.path).display()), skill.cases.len(), failed(skill).count());
        lines.push(format!(r#"  <testsuite name="{name}" tests="{tests}" failures="{failures}" errors="0">"#));
        for case in &skill.cases {
            let (label, line, time) = (xml(&case.name), case.line, case.seconds);
            lines.push(format!(
                r#"    <testcase classname="{name}" name="{label}" file="{file}" line="{line}" time="{time:.3}">"#
            ));
            if let Some(first) = case.failures.first() {
                lines.push(format!(
                    r#"      <failure message="{}">{}</failure>"#,
                    xml(first),
                    xml(case.failures.join("\n"))
                ));
            }
            lines.push("    </testcase>".to_owned());
        }
        lines.push("  </testsuite>".to_owned());
    }
    for problem in &report.problems {
        lines.push(r#"  <testsuite name="loading" tests="1" failures="0" errors="1">"#.to_owned());
        lines.push(format!(
            r#"    <testcase classname="loading" name="load"><error message="{}"/></testcase>"#,
            xml(problem)
        ));
        lines.push("  </testsuite>".to_owned());
    }
    lines.join("\n") + "\n</testsuites>\n"
}
