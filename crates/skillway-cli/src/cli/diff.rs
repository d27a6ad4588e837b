//! `diff`.

use clap::Args;
use skillway::Result;
use skillway::release::{self, FileChange};

use super::session::Session;
use super::terminal::{bold, clip, dim, green, red, safe, table, yellow};

#[derive(Args)]
pub struct Diff {
    /// A skill's name, id or folder
    name: String,
    /// Compare with this release [default: the current one, or git's HEAD if there is none]
    #[arg(long, value_name = "VERSION")]
    release: Option<String>,
    /// Compare with this git revision
    #[arg(long, visible_alias = "rev", value_name = "REVISION", conflicts_with = "release")]
    git: Option<String>,
}

impl Diff {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let (runtime, name) = session.runtime()?.reaching(&session.caller(), &self.name).await?;
        let diff = runtime.diff(&session.caller(), &name, self.release.as_deref(), self.git.as_deref()).await?;
        session.print(&diff, |diff| text(diff, true));
        Ok(0)
    }
}

pub fn text(diff: &release::Diff, with_patches: bool) -> String {
    let against = diff.base.as_ref().map_or("is new".to_owned(), |base| format!("against {base}"));
    let mut lines = vec![format!("{} {} {}", bold(&diff.name), safe(against), dim(&diff.digest))];
    lines.extend(diff.files.iter().map(|change| file(change, with_patches)));
    if diff.files.is_empty() {
        lines.push("No file changed.".to_owned());
    }
    if !diff.access_added.is_empty() {
        lines.push(format!("{} {}", yellow("Asks for more access:"), safe(&diff.access_added)));
    }
    if !diff.access_removed.is_empty() {
        lines.push(format!("No longer asks for: {}", safe(&diff.access_removed)));
    }
    if !diff.contract.is_empty() {
        lines.push(format!("Changed in the contract: {}", safe(diff.contract.join(", "))));
    }
    lines.extend(diff.breaking.iter().map(|change| format!("{} {}", red("Breaks callers:"), safe(change))));
    lines.push(format!("{} of {} known requests would move.", diff.moved.len(), diff.requests));
    let skill = |name: &Option<String>| name.as_ref().map_or_else(|| dim("no match"), bold);
    let moves = diff.moved.iter().map(|moved| {
        let request = clip(moved.request.as_deref().unwrap_or("(another caller's)"), 70);
        vec![format!("  {request}"), format!("{} -> {}", skill(&moved.from), skill(&moved.to)), dim(&moved.source)]
    });
    lines.push(table(moves));
    lines.join("\n").trim_end().to_owned()
}

fn file(change: &FileChange, with_patch: bool) -> String {
    let paint = |line: &str| match line.chars().next() {
        Some('+') => green(line),
        Some('-') => red(line),
        _ => dim(line),
    };
    let patch = change
        .patch
        .iter()
        .filter(|_| with_patch)
        .flat_map(|patch| patch.lines())
        .map(|line| format!("\n    {}", paint(line)));
    format!("  {} {}{}", safe(&change.change), bold(&change.path), patch.collect::<String>())
}
