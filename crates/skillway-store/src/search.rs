//! Finds runs. Every filter is a few seeks in one index, so the time depends on neither the runs nor the matches.

use jiff::Timestamp;
use serde::Deserialize;
use skillway_engine::Status;
use skillway_skill::Result;
use sqlx::AssertSqlSafe;

use crate::dialect::indexable;
use crate::{RunSummary, Store, decode, encode, failed, time};

/// Every status but `running`, which the indexes leave out so that a call updates them only once.
pub(crate) const STOPPED: &str = "status <> 'running' AND status IN ('success', 'instructions', 'error', 'no_match', 'needs_input', 'needs_approval', 'skipped')";

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunFilter {
    pub skill: Option<String>,
    pub status: Option<Status>,
    pub caller: Option<String>,
    /// Begun at this time or later.
    pub since: Option<Timestamp>,
    /// Begun before this time.
    pub until: Option<Timestamp>,
    pub wrote: Option<bool>,
    /// The last `trace_id` of the page before.
    pub before: Option<String>,
    pub limit: u32,
}

impl Default for RunFilter {
    fn default() -> Self {
        Self { skill: None, status: None, caller: None, since: None, until: None, wrote: None, before: None, limit: 50 }
    }
}

/// Sorts after the ids of earlier milliseconds, and before all others.
pub(crate) fn first_id_at(millisecond: i64) -> String {
    format!("{:012x}", millisecond.max(0))
}

type Row = (String, Option<String>, Option<String>, String, Option<String>, String, i64, i64, i64, i64);

impl Store {
    /// Newest first.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Vec<RunSummary>> {
        let stopped = match filter.status {
            None => Some(STOPPED.to_owned()),
            Some(Status::Running) => None,
            Some(status) => Some(format!("status <> 'running' AND status = '{}'", status.as_str())),
        };
        let running = filter.status.is_none_or(|status| status == Status::Running);
        let mut runs = Vec::new();
        if let Some(condition) = stopped {
            runs = self.search(filter, &condition).await?;
        }
        if running {
            runs.extend(self.search(filter, "ended = 0 AND status = 'running'").await?);
        }
        runs.sort_by(|one, other| other.trace_id.cmp(&one.trace_id));
        runs.dedup_by(|one, other| one.trace_id == other.trace_id);
        runs.truncate(filter.limit as usize);
        Ok(runs)
    }

    async fn search(&self, filter: &RunFilter, status: &str) -> Result<Vec<RunSummary>> {
        let equals = |column: &str, number: u8, value: &Option<String>| match value {
            Some(_) => format!("{column} = ${number}"),
            None => format!("${number} IS NULL"),
        };
        let (skill, caller) = (equals("skill", 1, &filter.skill), equals("caller", 2, &filter.caller));
        let wrote = filter.wrote.map_or("0, 1".to_owned(), |wrote| u8::from(wrote).to_string());
        // Without the hint, the planner walks the ids from the newest, which is slow when few runs match.
        let index = match (&filter.skill, &filter.caller) {
            _ if status.starts_with("ended") => "open_runs",
            (Some(_), Some(_)) => "runs_by_skill_and_caller",
            (Some(_), None) => "runs_by_skill",
            (None, Some(_)) => "runs_by_caller",
            (None, None) => "runs_by_status",
        };
        let hint = self.browse.dialect.indexed_by(index);
        let sql = format!(
            "SELECT id, skill, version, status, error_code, caller, wrote, ended, started_at, updated_at
             FROM runs {hint}
             WHERE {status} AND {skill} AND {caller} AND wrote IN ({wrote})
               AND id >= $3 AND id < $4 AND started_at >= $5 AND started_at < $6
             ORDER BY id DESC LIMIT $7"
        );
        let (since, until) = (filter.since.unwrap_or(Timestamp::MIN), filter.until.unwrap_or(Timestamp::MAX));
        // An id is made a moment before its run begins.
        let first = first_id_at(since.as_millisecond() - 60_000);
        let last = first_id_at(until.as_millisecond() + 1);
        let last = filter.before.clone().filter(|before| *before < last).unwrap_or(last);
        let [skill, caller] = [&filter.skill, &filter.caller].map(|name| name.as_deref().map(indexable));
        let query = sqlx::query_as(AssertSqlSafe(sql)).bind(skill).bind(caller).bind(first).bind(last);
        let query = query.bind(since.as_microsecond()).bind(until.as_microsecond()).bind(i64::from(filter.limit));
        let rows: Vec<Row> = query.fetch_all(&self.browse).await.map_err(failed)?;
        rows.into_iter().map(summary).collect()
    }
}

fn summary(row: Row) -> Result<RunSummary> {
    let (trace_id, skill, version, status, error_code, caller, wrote, ended, started, updated) = row;
    Ok(RunSummary {
        trace_id,
        skill,
        version,
        status: decode(&encode(&status)?)?,
        error_code,
        caller,
        wrote: wrote != 0,
        ended: ended != 0,
        started_at: time(started),
        updated_at: time(updated),
    })
}
