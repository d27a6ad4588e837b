//! `plan`.

use std::path::PathBuf;

use clap::Args;
use skillway::{FlowStep, PlannedStep, Result};

use super::session::Session;
use super::terminal::{bold, dim, safe, yellow};
use super::{batch, envelope};

#[derive(Args)]
pub struct Plan {
    /// What you want, in English or Chinese
    #[arg(required_unless_present = "batch")]
    request: Option<String>,
    /// Use this skill, and only fill its parameters from the request
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// Print the plan as a Mermaid flowchart
    #[arg(long, conflicts_with_all = ["batch", "json"])]
    mermaid: bool,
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
        session.print(&plan, if self.mermaid { mermaid } else { text });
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
    let given = step.input.iter().map(|(name, value)| safe(format!("{name} = {value}")));
    let missing = step.missing.iter().map(|name| format!("{} {}", safe(name), yellow("is missing")));
    let branches = given.chain(missing).chain(step.flow.iter().map(flow_step));
    tree(format!("{}{}", bold(&step.skill), after(&step.after)), branches.collect())
}

fn flow_step(step: &FlowStep) -> String {
    tree(format!("{}{}", safe(label(step, " ")), after(&step.after)), step.flow.iter().map(flow_step).collect())
}

fn label(step: &FlowStep, separator: &str) -> String {
    let call = format!("{}: {}", step.id, step.skill.as_deref().unwrap_or("run"));
    let when = step.when.as_ref().map(|when| format!("when {when}"));
    let each = step.for_each.as_ref().map(|list| format!("for each of {list}"));
    [call].into_iter().chain(when).chain(each).collect::<Vec<_>>().join(separator)
}

fn after(ids: &[String]) -> String {
    if ids.is_empty() { String::new() } else { dim(format!("  after {}", ids.join(", "))) }
}

fn tree(mut trunk: String, branches: Vec<String>) -> String {
    for (position, branch) in branches.iter().enumerate() {
        let (fork, stem) = if position + 1 == branches.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        trunk += &format!("\n{fork}{}", branch.replace('\n', &format!("\n{stem}")));
    }
    trunk
}

fn mermaid(plan: &skillway::Plan) -> String {
    let mut chart = "flowchart TD".to_owned();
    let steps = plan.steps.iter().map(|step| (step.id.as_str(), step.skill.clone(), &step.after[..], &step.flow[..]));
    draw(&mut chart, "n", &steps.collect::<Vec<_>>());
    for (position, part) in plan.unmatched.iter().enumerate() {
        chart += &format!("\n  unmatched{position}[/{}/]", quoted(&format!("No skill fits: {part}")));
    }
    chart
}

/// Each step is its id, its label, the ids that it waits for and its own steps. Nodes are named by position, since
/// an id may be any text.
fn draw(chart: &mut String, prefix: &str, steps: &[(&str, String, &[String], &[FlowStep])]) {
    for (position, (_, text, after, flow)) in steps.iter().enumerate() {
        let node = format!("{prefix}{position}");
        if flow.is_empty() {
            *chart += &format!("\n  {node}[{}]", quoted(text));
        } else {
            *chart += &format!("\n  subgraph {node}[{}]", quoted(text));
            let inner = flow.iter().map(|step| (step.id.as_str(), label(step, ", "), &step.after[..], &step.flow[..]));
            draw(chart, &format!("{node}_"), &inner.collect::<Vec<_>>());
            *chart += "\n  end";
        }
        for earlier in after.iter().filter_map(|id| steps.iter().position(|step| step.0 == id)) {
            *chart += &format!("\n  {prefix}{earlier} --> {node}");
        }
    }
}

/// Mermaid reads `#N;` as the character N, which keeps any text from being markup.
fn quoted(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || " -_.,:=".contains(c);
    let escaped: String =
        text.chars().map(|c| if plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect();
    format!("\"{escaped}\"")
}
