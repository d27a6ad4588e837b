//! `lint`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use skillway::Result;
use skillway::authoring::{LintOptions, LintReport};
use skillway::skill::Severity;
use skillway::skill::lint::{Finding, Rule};

use super::session::Session;
use super::terminal::{self, bold, counted, dim, nearby, red, safe, yellow};

const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Args)]
pub struct Lint {
    /// Names, ids or paths of skills [default: the whole library]
    #[arg(value_name = "SKILL")]
    names: Vec<String>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Leave out a rule's findings; repeat it, or separate rules with commas
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    allow: Vec<Rule>,
    /// Check each skill's own files only, with no index and no model
    #[arg(long)]
    files_only: bool,
    /// The agreed field names [default: the library's common/glossary.yaml]
    #[arg(long, value_name = "FILE")]
    glossary: Option<PathBuf>,
    /// How to print the findings
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

impl Lint {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let Self { names, strict, allow, files_only, glossary, format } = self;
        let options = LintOptions { files_only, strict, allow, glossary };
        let report = session.runtime()?.lint_with(&session.caller(), &names, options).await?;
        match format {
            Format::Text => session.print(&report, text),
            Format::Json => terminal::print_json(&report),
            Format::Sarif => terminal::print_json(&sarif(&report)),
        }
        Ok(u8::from(!report.passed()))
    }
}

fn text(report: &LintReport) -> String {
    let mut text = String::new();
    for finding in &report.findings {
        let label = if finding.severity == Severity::Error { red("error") } else { yellow("warning") };
        let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
        let place = bold(format!("{}{line}", nearby(&finding.path).display()));
        let (rule, message) = (finding.rule.name(), safe(finding.message.replace('\n', " ")));
        text += &format!("{place}: {label}[{rule}]: {message}\n  {}\n", dim(finding.fix));
    }
    let silenced = if report.silenced > 0 { format!(", {} silenced", report.silenced) } else { String::new() };
    let (errors, warnings) = (counted(report.errors, "error"), counted(report.warnings, "warning"));
    format!("{text}Checked {}: {errors}, {warnings}{silenced}.", counted(report.skills, "skill"))
}

fn sarif(report: &LintReport) -> Value {
    let rule = |rule: &Rule| json!({"id": rule.name(), "help": {"text": rule.fix()}, "defaultConfiguration": {"level": rule.severity()}});
    let result = |finding: &Finding| {
        let path = nearby(&finding.path);
        let scheme = if path.is_absolute() { "file://" } else { "" };
        let uri = format!("{scheme}{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED_IN_URI));
        json!({
            "ruleId": finding.rule,
            "level": finding.severity,
            "message": {"text": format!("{}. {}", finding.message, finding.fix)},
            "locations": [{"physicalLocation": {
                "artifactLocation": {"uri": uri},
                "region": {"startLine": finding.line.unwrap_or(1)},
            }}],
        })
    };
    let rules: Vec<Value> = Rule::ALL.iter().map(rule).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "skillway", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "results": report.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}
