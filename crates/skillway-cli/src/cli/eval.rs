//! `eval`.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use skillway::router::evaluation::{Decisions, Report};
use skillway::{JudgeReport, ParameterReport, Result};

use super::session::Session;
use super::terminal::{self, bold, clip, dim, safe, table};
use super::trials;

#[derive(Args)]
pub struct Eval {
    /// JSON Lines with `request` and `expect`, a list with `query` and `should_trigger`, or an `evals.json`
    #[arg(required = true, value_name = "CASES")]
    cases: Vec<PathBuf>,
    /// The skill that `should_trigger` is about [default: the one whose folder holds the file]
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// Exit with 1 if Hit@1, or the share of negative cases with no false trigger, is below this: 0.8, or 80%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min: Option<f64>,
    /// Also print the thresholds that suit these cases best, for the config
    #[arg(long)]
    tune: bool,
    /// Also score the judge, and extraction, with the config's models
    #[arg(long)]
    models: bool,
    /// In place of routing: run each case with and without its skill, and have a model grade both answers
    #[arg(long, conflicts_with_all = ["min", "tune", "models"])]
    compare: bool,
}

#[derive(Serialize)]
struct Scores {
    #[serde(flatten)]
    routing: Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameters: Option<ParameterReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extraction: Option<ParameterReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    judge: Option<JudgeReport>,
}

impl Scores {
    fn text(&self, tune: bool) -> String {
        let sections = [
            Some(text(&self.routing, tune)),
            self.parameters.as_ref().map(|report| trials::parameters("Parameters", report)),
            self.extraction.as_ref().map(|report| trials::parameters("Parameters with a model", report)),
            self.judge.as_ref().map(trials::judge),
        ];
        sections.iter().flatten().map(|section| section.trim_end()).collect::<Vec<_>>().join("\n\n")
    }
}

pub(super) fn share(text: &str) -> Result<f64, String> {
    let number: f64 = text.trim_end_matches('%').parse().map_err(|_| "not a number")?;
    let share = if text.ends_with('%') || number > 1.0 { number / 100.0 } else { number };
    if (0.0..=1.0).contains(&share) { Ok(share) } else { Err("not between 0 and 100%".into()) }
}

impl Eval {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let (runtime, caller) = (session.runtime()?, session.caller());
        let cases = runtime.cases(self.cases, self.skill).await?;
        if self.compare {
            session.print(&runtime.compare(&caller, &cases).await?, trials::comparison);
            return Ok(0);
        }
        let mut scores = Scores {
            routing: runtime.evaluate(&caller, &cases).await?,
            parameters: runtime.evaluate_parameters(&caller, &cases, false).await?,
            extraction: None,
            judge: None,
        };
        if self.models {
            scores.judge = Some(runtime.evaluate_judge(&caller, &cases).await?);
            scores.extraction = runtime.evaluate_parameters(&caller, &cases, true).await?;
        }
        session.print(&scores, |scores| scores.text(self.tune));
        let report = scores.routing;
        // The slack keeps 4 of 5 from failing 80% by a rounding error.
        let Some(min) = self.min.filter(|min| report.grade() < min - 1e-9) else { return Ok(0) };
        terminal::note(&format!("{} is below the minimum of {}.", percent(report.grade()), percent(min)));
        Ok(1)
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn text(report: &Report, tune: bool) -> String {
    let shares = [("Hit@1", report.hit_at_1), ("nDCG@5", report.ndcg_at_5), ("AUROC of confidence", report.auroc)];
    let mut rows: Vec<Vec<String>> =
        shares.iter().filter_map(|&(name, share)| Some(vec![name.into(), bold(percent(share?))])).collect();
    let mut count = |name: &str, failed: usize, total: usize, decisions: Decisions| {
        let split = format!("{} match, {} suggest, {} none", decisions.r#match, decisions.suggest, decisions.none);
        rows.extend((total > 0).then(|| vec![name.into(), bold(format!("{failed} of {total}")), dim(split)]));
    };
    count("Missed triggers", report.missed_triggers, report.positive, report.positive_decisions);
    count("False triggers", report.false_triggers, report.negative, report.negative_decisions);
    let mut sections = vec![table(rows)];
    if !report.confused.is_empty() {
        let rows = report
            .confused
            .iter()
            .map(|pair| vec![format!("  {}", pair.count), safe(format!("{} went to {}", pair.expected, pair.got))]);
        sections.push(format!("{}\n{}", bold("Most confused"), table(rows)));
    }
    if !report.worst.is_empty() {
        let rows = report.worst.iter().map(|failure| {
            let wanted =
                if failure.case.expect.is_empty() { "no match".to_owned() } else { failure.case.expect.join(" or ") };
            let got = failure
                .got
                .as_deref()
                .filter(|_| failure.decision != skillway::router::Decision::None)
                .unwrap_or("none");
            vec![
                format!("  {:.2}", failure.confidence),
                clip(&failure.case.request, 60),
                dim(format!("got {got}, wanted {wanted}")),
            ]
        });
        sections.push(format!("{}\n{}", bold("Worst cases"), table(rows)));
    }
    if tune {
        let (matching, suggesting) = (report.tuned.match_threshold, report.tuned.suggest_threshold);
        sections.push(format!("[routing]\nmatch_threshold = {matching:.2}\nsuggest_threshold = {suggesting:.2}"));
    }
    sections.iter().map(|section| section.trim_end()).collect::<Vec<_>>().join("\n\n")
}
