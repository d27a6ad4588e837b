//! `runs`.

use clap::Args;
use serde_json::json;
use skillway::{Result, RunFilter, RunSummary, Status};

use super::envelope;
use super::session::Session;
use super::terminal::{bold, dim, safe, table};

#[derive(Args)]
pub struct Runs {
    /// Only runs of this skill
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// Only runs with this status, such as error or needs_approval
    #[arg(long, value_parser = |text: &str| serde_json::from_value::<Status>(text.into()))]
    status: Option<Status>,
    /// Only runs by this caller
    #[arg(long, value_name = "NAME")]
    caller: Option<String>,
    /// The most to show
    #[arg(long, default_value_t = RunFilter::default().limit)]
    limit: u32,
}

impl Runs {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let filter = RunFilter { skill: self.skill, status: self.status, caller: self.caller, limit: self.limit };
        let runs = session.runtime()?.runs(&session.caller(), filter).await?;
        let text = |_: &_| if runs.is_empty() { "No runs.".to_owned() } else { table(runs.iter().map(row)) };
        session.print(&json!({ "runs": runs }), text);
        Ok(0)
    }
}

fn row(run: &RunSummary) -> Vec<String> {
    vec![
        dim(&run.trace_id),
        run.started_at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T").to_string(),
        safe(&run.caller),
        bold(run.skill.as_deref().unwrap_or("-")),
        envelope::status(run.status),
        safe(run.error_code.as_deref().unwrap_or_default()),
    ]
}
