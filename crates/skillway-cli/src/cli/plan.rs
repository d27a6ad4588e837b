//! `plan`.

use std::path::PathBuf;

use clap::Args;
use skillway::{PlannedStep, Result};

use super::session::Session;
use super::terminal::{bold, dim, safe, table, yellow};
use super::{batch, envelope};

#[derive(Args)]
pub struct Plan {
    /// What you want, in English or Chinese
    #[arg(required_unless_present = "batch")]
    request: Option<String>,
    /// Use this skill, and only fill its parameters from the request
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// Answer each line of a JSON Lines file with `request` and optionally `skill`; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "request")]
    batch: Option<PathBuf>,
}

impl Plan {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let (runtime, caller) = (session.runtime()?, session.caller());
        if let Some(file) = &self.batch {
            let each = async |line: batch::Line| {
                runtime.plan(&caller, &line.request, line.skill.as_deref().or(self.skill.as_deref())).await
            };
            return batch::answer(file, each).await;
        }
        let plan = runtime.plan(&caller, &self.request.unwrap_or_default(), self.skill.as_deref()).await?;
        session.print(&plan, text);
        Ok(0)
    }
}

fn text(plan: &skillway::Plan) -> String {
    if let Some(question) = &plan.question {
        return format!("{}\n{}", safe(question), envelope::candidates(&plan.candidates));
    }
    let unmatched = plan.unmatched.iter().map(|part| format!("{} {}", yellow("No skill fits:"), safe(part)));
    plan.steps.iter().map(step).chain(unmatched).collect::<Vec<_>>().join("\n")
}

fn step(step: &PlannedStep) -> String {
    let after = if step.after.is_empty() { String::new() } else { dim(format!("  after {}", step.after.join(", "))) };
    let given = step.input.iter().map(|(name, value)| vec![safe(format!("  {name}")), safe(value)]);
    let missing = step.missing.iter().map(|name| vec![safe(format!("  {name}")), yellow("missing")]);
    format!("{}{after}\n{}", bold(&step.skill), table(given.chain(missing))).trim_end().to_owned()
}
