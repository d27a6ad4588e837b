//! What `eval` prints about parameters and models.

use skillway::{Arm, Comparison, JudgeReport, ParameterReport, Tally, Usage};

use super::eval::percent;
use super::terminal::{bold, dim, table};

fn usage(usage: &Usage) -> String {
    dim(format!("{} model calls, {} of them failed, {} tokens", usage.calls, usage.failed_calls, usage.tokens))
}

pub fn parameters(title: &str, report: &ParameterReport) -> String {
    let row = |name: &str, share: Option<f64>, part: usize, whole: usize| {
        vec![format!("  {name}"), bold(share.map_or("-".into(), percent)), dim(format!("{part} of {whole}"))]
    };
    let score = report.score;
    let rows = [
        row("Precision", report.precision, score.acceptable, score.bound),
        row("Recall", report.recall, score.found, score.expected),
    ];
    let calls = if report.usage.calls > 0 { usage(&report.usage) } else { String::new() };
    format!("{}\n{}\n{calls}", bold(title), table(rows).trim_end())
}

pub fn judge(report: &JudgeReport) -> String {
    let row = |name: &str, Tally { right, wrong, asked, missed }| {
        vec![name.into(), bold(format!("{right} right")), format!("{wrong} wrong, {asked} asked, {missed} missed")]
    };
    let rows = [row("Without the judge", report.without), row("With the judge", report.with)];
    format!("{}\n{}", table(rows).trim_end(), usage(&report.usage))
}

pub fn comparison(report: &Comparison) -> String {
    let row = |name: &str, arm: &Arm| {
        let rest = format!("{} without an answer, {} tokens, {:.1} s", arm.errors, arm.usage.tokens, arm.seconds);
        vec![name.into(), bold(format!("{} of {} checks", arm.passed, report.checks)), dim(rest)]
    };
    table([row("With the skill", &report.with_skill), row("Without it", &report.without_skill)])
}
