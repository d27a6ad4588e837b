//! `report`.

mod requests;
mod text;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::Args;
use skillway::report::{Composite, ReportOptions};
use skillway::{Problem, Result};

use super::session::Session;
use super::terminal::{self, safe};
use crate::report_page;

#[derive(Args)]
pub struct Report {
    /// How many days to cover, today included
    #[arg(long, default_value_t = ReportOptions::default().days)]
    days: u32,
    /// Only this skill, with its typical requests, similar skills and what usually comes next
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// Look for missing skills in these requests, in place of the journal's: one a line, as text or JSON with `request`
    #[arg(long, value_name = "FILE", conflicts_with = "skill")]
    requests: Option<PathBuf>,
    /// Write it as one HTML file; with no FILE, to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    html: Option<PathBuf>,
    /// Save the suggested composite skills in this folder
    #[arg(long, value_name = "DIR")]
    save_composites: Option<PathBuf>,
    /// First make the report's index again from the journal's events
    #[arg(long)]
    reindex: bool,
}

impl Report {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let (runtime, caller) = (session.runtime()?, session.caller());
        let requests = self.requests.as_deref().map(requests::read).transpose()?;
        if self.reindex {
            runtime.reindex_journal(&caller).await?;
        }
        let report = runtime.report(&caller, ReportOptions { days: self.days, skill: self.skill, requests }).await?;
        if let Some(folder) = &self.save_composites {
            report.chains.iter().try_for_each(|chain| save(&chain.composite, folder))?;
        }
        match &self.html {
            Some(file) if file == Path::new("-") => terminal::print(&report_page::document(&report)),
            Some(file) => {
                fs::write(file, report_page::document(&report)).map_err(|error| Problem::io("write", file, error))?;
                session.print(&report, |_| format!("Wrote {}.", safe(file.display())));
            }
            None => session.print(&report, text::text),
        }
        Ok(0)
    }
}

fn save(composite: &Composite, parent: &Path) -> Result<()> {
    let folder = parent.join(&composite.name);
    let write = || {
        fs::create_dir(&folder)?;
        composite.files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
    };
    fs::create_dir_all(parent).map_err(|error| Problem::io("create", parent, error))?;
    match write() {
        Ok(()) => terminal::note(&format!("Saved {}.", safe(folder.display()))),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            terminal::warn(format!("{} is already there, and was left as it is", folder.display()));
        }
        Err(error) => return Err(Problem::io("write", &folder, error)),
    }
    Ok(())
}
