//! `runs`.

use clap::Args;
use jiff::Timestamp;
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
    #[arg(long, value_parser = super::session::one_of::<Status>)]
    status: Option<Status>,
    /// Only runs by this caller
    #[arg(long, value_name = "NAME")]
    caller: Option<String>,
    /// Only runs begun since then: a date, a time such as "2027-01-02 15:00", or how long ago, such as 2h or 7d
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only runs begun before then; a date means its start
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
    /// Only runs that started a write
    #[arg(long)]
    writes: bool,
    /// Only runs older than this one, for the next page
    #[arg(long, value_name = "ID")]
    before: Option<String>,
    /// The most to show
    #[arg(long, default_value_t = RunFilter::default().limit)]
    limit: u32,
}

impl Runs {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let Self { skill, status, caller, since, until, writes, before, limit } = self;
        let filter = RunFilter { skill, status, caller, since, until, wrote: writes.then_some(true), before, limit };
        let runs = session.runtime()?.runs(&session.caller(), filter).await?;
        let text = |_: &_| if runs.is_empty() { "No runs.".to_owned() } else { table(runs.iter().map(row)) };
        session.print(&json!({ "runs": runs }), text);
        Ok(0)
    }
}

/// A time with no offset is local.
fn moment(text: &str) -> Result<Timestamp, String> {
    let local = || text.parse::<jiff::civil::DateTime>()?.to_zoned_datetime(jiff::tz::TimeZone::system());
    // A bare number could be a year as well as seconds.
    let ago = || {
        text.trim_end_matches(" ago").parse::<skillway::skill::Duration>().ok().filter(|_| text.parse::<f64>().is_err())
    };
    (text.parse().ok().or_else(|| Some(local().ok()?.timestamp())).or_else(|| Some(Timestamp::now() - ago()?.0)))
        .ok_or_else(|| {
            "give a date such as 2027-01-02, a time such as \"2027-01-02 15:00\", or an age such as 2h".into()
        })
}

fn row(run: &RunSummary) -> Vec<String> {
    vec![
        dim(&run.trace_id),
        run.started_at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T").to_string(),
        safe(&run.caller),
        bold(run.skill.as_deref().unwrap_or("-")),
        envelope::status(run.status),
        if run.wrote { "write".to_owned() } else { String::new() },
        safe(run.error_code.as_deref().unwrap_or_default()),
    ]
}
