//! `setup`.

mod diff;
mod document;
mod edit;
mod files;
mod plan;
mod recipe;

use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use skillway::hosts::HostListing;
use skillway::skill::Host;
use skillway::{Code, Options, Problem, Result, Runtime};

use self::plan::Plan;
use self::recipe::Recipe;
use super::session::Session;
use super::terminal::{self, bold, dim, green, red};

/// How much of one file's change is shown, unless the whole is asked for.
const SHOWN_LINES: usize = 70;
const NEEDS_APPROVAL: u8 = 5;

#[derive(Args)]
pub struct Setup {
    /// claude, codex or gemini
    host: Host,
    /// Make the change without asking, and shrink the host's own listing of skills
    #[arg(long, short)]
    yes: bool,
    /// Show the whole change, and make none
    #[arg(long)]
    dry_run: bool,
    /// Take back what `setup` did, keeping your own later edits
    #[arg(long)]
    undo: bool,
    /// Leave every skill in the host's own listing
    #[arg(long, conflicts_with = "undo")]
    keep_listing: bool,
    /// Change the working folder's settings in place of the user's; the listing is kept
    #[arg(long)]
    project: bool,
}

#[derive(Serialize)]
struct Report {
    host: Host,
    applied: bool,
    changes: Vec<Shown>,
    hidden_skills: usize,
    host_only_skills: usize,
    listing_tokens: usize,
}

#[derive(Serialize)]
struct Shown {
    path: PathBuf,
    diff: String,
}

impl Setup {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let home = std::env::home_dir().ok_or_else(|| Problem::new(Code::InvalidConfig, "there is no home folder"))?;
        // Undoing must not depend on the host's settings for skills being in order.
        let runtime = Runtime::open(Options { host: (!self.undo).then_some(self.host), ..session.options() })?;
        let recipe = Recipe::new(self.host, &home, self.project, session, &runtime)?;
        let may_ask = !self.yes && !self.dry_run && !session.json && terminal::is_interactive();
        let Some(listing) = self.listing_to_hide(session, &runtime, &home, may_ask).await? else {
            return Err(Problem::new(Code::Cancelled, "nothing was changed"));
        };
        let hidden: Vec<&str> = listing.servable.iter().map(|skill| skill.key.as_str()).collect();
        let wanted = if self.undo { Vec::new() } else { recipe.wanted(&hidden)? };
        let plan = || Plan::new(&recipe.records, &wanted, &hidden);

        let mut report = Report {
            host: self.host,
            applied: false,
            changes: plan()?.diffs().into_iter().map(|(path, diff)| Shown { path, diff }).collect(),
            hidden_skills: hidden.len(),
            host_only_skills: listing.host_only,
            listing_tokens: listing.servable.iter().map(|skill| skill.tokens).sum(),
        };
        if !session.json {
            report.changes.iter().for_each(|change| terminal::print(&change.text(self.dry_run)));
        }
        let is_agreed = self.yes || report.changes.is_empty();
        if !self.dry_run && (is_agreed || may_ask && terminal::confirm("Make this change?").await == Some(true)) {
            // Planned afresh, because a running host may have rewritten its files while the person was reading.
            plan()?.apply()?;
            report.applied = true;
        }
        if report.applied && !self.undo {
            runtime.index(false).await?;
        }
        session.print(&report, |report| self.summary(report));
        Ok(if report.applied || self.dry_run { 0 } else { NEEDS_APPROVAL })
    }

    /// `None` when the person left without answering.
    async fn listing_to_hide(
        &self,
        session: &Session,
        runtime: &Runtime,
        home: &Path,
        may_ask: bool,
    ) -> Result<Option<HostListing>> {
        if self.undo || self.keep_listing || self.project {
            return Ok(Some(HostListing::default()));
        }
        let listing = runtime.host_listing(&session.caller(), self.host, home).await?;
        if !may_ask || listing.servable.is_empty() {
            return Ok(Some(listing));
        }
        let tokens = listing.servable.iter().map(|skill| skill.tokens).sum();
        terminal::note(&saving(self.host, listing.servable.len(), tokens));
        let answer = terminal::confirm("Shrink the listing?").await;
        Ok(answer.map(|shrink| if shrink { listing } else { HostListing::default() }))
    }

    fn summary(&self, report: &Report) -> String {
        let (host, title) = (self.host, self.host.title());
        let mut lines = Vec::new();
        if report.hidden_skills > 0 {
            lines.push(saving(host, report.hidden_skills, report.listing_tokens));
        }
        if report.host_only_skills > 0 {
            lines.push(format!("Left listed for features that only {title} has: {}.", skills(report.host_only_skills)));
        }
        let scope = if self.project { " --project" } else { "" };
        lines.push(match (report.changes.is_empty(), report.applied, self.undo) {
            (true, _, true) => format!("Nothing to undo: this state folder has no record of changes to {title}."),
            (true, _, false) => format!("{title} is already set up."),
            (false, false, _) if self.dry_run => {
                "Nothing was changed. Leave out --dry-run to make this change.".to_owned()
            }
            (false, false, _) if terminal::is_interactive() => "Nothing was changed.".to_owned(),
            (false, false, _) => "Nothing was changed. Add --yes to make this change.".to_owned(),
            (false, true, true) => format!("Skillway is removed from {title}."),
            (false, true, false) => {
                let next = if host == Host::Codex { "Restart it, and trust the hook in /hooks" } else { "Restart it" };
                format!("{title} is set up. {next}. To take it back: skillway setup {host}{scope} --undo")
            }
        });
        lines.join("\n")
    }
}

fn skills(count: usize) -> String {
    format!("{count} skill{}", if count == 1 { "" } else { "s" })
}

fn saving(host: Host, count: usize, tokens: usize) -> String {
    let cap = match host {
        Host::Claude => " (at most 1% of the context, where it cuts the listing)",
        Host::Codex => " (at most 2% of the context, where it cuts the listing)",
        Host::Gemini => "",
    };
    let (count, title) = (skills(count), host.title());
    format!("Serving {count} through Skillway, not {title}'s listing, saves about {tokens} tokens a request{cap}.")
}

impl Shown {
    fn text(&self, whole: bool) -> String {
        let paint = |line: &str| match line.chars().next() {
            Some('+') => green(line),
            Some('-') => red(line),
            _ => dim(line),
        };
        let limit = if whole { usize::MAX } else { SHOWN_LINES };
        let mut lines = vec![bold(self.path.display())];
        lines.extend(self.diff.lines().take(limit).map(paint));
        if let more @ 1.. = self.diff.lines().count().saturating_sub(limit) {
            lines.push(dim(format!("… and {more} more lines, which --dry-run shows")));
        }
        lines.join("\n") + "\n"
    }
}
