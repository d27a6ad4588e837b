//! The journal: each run's events in order, and a row for finding the run.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillway_engine::{Entry, Status, Usage};
use skillway_skill::{Code, Problem, Result};
use sqlx::error::ErrorKind;
use sqlx::{AssertSqlSafe, Executor};

use crate::dialect::indexable;
use crate::erasure::Erasure;
use crate::pool::Session;
use crate::{Store, Total, encode, failed};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RunSummary {
    pub trace_id: String,
    pub skill: Option<String>,
    pub version: Option<String>,
    pub status: Status,
    pub error_code: Option<String>,
    pub caller: String,
    /// A write was started.
    pub wrote: bool,
    pub ended: bool,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    #[schemars(with = "String")]
    pub updated_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// Survives the process being killed.
    Written,
    /// Survives a power cut too, along with everything written before it.
    Synced,
}

/// What one transaction adds to a run's journal.
#[derive(Clone, Copy, Debug)]
pub struct Append<'a> {
    pub id: &'a str,
    /// How many entries the run already has.
    pub written: usize,
    pub entries: &'a [Entry],
    /// `None` leaves the run's row as it is.
    pub summary: Option<&'a RunSummary>,
    pub erasure: Option<&'a Erasure>,
    /// What reports count, once the run ends or waits.
    pub usage: Option<&'a Usage>,
    /// The run may have waited before, so `usage` takes the place of what was stored then.
    pub is_resumed: bool,
    /// What the entries add to the totals.
    pub totals: &'a [Total],
    pub durability: Durability,
}

/// Each length up to this is a prepared statement of its own.
const ROWS_A_STATEMENT: usize = 16;

impl Store {
    /// Fails with `conflict` when another process got there first, and with `not_found` when the entries that these
    /// follow are gone, as after an erasure.
    pub async fn append(&self, append: Append<'_>) -> Result<()> {
        let bodies = append.entries.iter().map(encode).collect::<Result<Vec<_>>>()?;
        let mut connection = self.main.acquire().await.map_err(failed)?;
        let settings = connection.dialect().around_commit(append.durability);
        if let Some([before, _]) = settings {
            connection.execute(before).await.map_err(failed)?;
        }
        let appended = commit(&mut connection, append, bodies).await;
        if let (Some([_, after]), Ok(())) = (settings, &appended) {
            connection.execute(after).await.map_err(failed)?;
        }
        appended.map_err(|error| match error.as_database_error() {
            Some(cause) if cause.is_unique_violation() => {
                Problem::new(Code::Conflict, format!("another process has gone on with run {}", append.id))
            }
            Some(cause) if cause.kind() == ErrorKind::NotNullViolation => {
                Problem::new(Code::NotFound, format!("run {} is no longer in the journal", append.id))
            }
            _ => failed(error),
        })
    }

    pub async fn journal(&self, id: &str) -> Result<Vec<Entry>> {
        self.journal_from(id, 0).await
    }

    /// The entries after the first `known`.
    pub async fn journal_from(&self, id: &str, known: usize) -> Result<Vec<Entry>> {
        let query = sqlx::query_as("SELECT seq, body FROM events WHERE run_id = $1 AND seq >= $2 ORDER BY seq");
        let rows =
            query.bind(id).bind(known as i64).fetch_all(&self.browse).await.map_err(|error| unreadable(id, error))?;
        (known as i64..).zip(rows).map(|(due, row)| entry(id, due, row)).collect()
    }

    /// A run's `requested` event, without the rest of its journal.
    pub async fn first_entry(&self, id: &str) -> Result<Option<Entry>> {
        let query = sqlx::query_as("SELECT seq, body FROM events WHERE run_id = $1 ORDER BY seq LIMIT 1").bind(id);
        let row = query.fetch_optional(&self.browse).await.map_err(|error| unreadable(id, error))?;
        row.map(|row| entry(id, 0, row)).transpose()
    }

    /// Leaves word for the process that drives the run.
    pub async fn request_cancel(&self, id: &str, by: &str) -> Result<()> {
        let update = sqlx::query("UPDATE runs SET cancelled_by = $1 WHERE id = $2").bind(by).bind(id);
        update.execute(&self.main).await.map(drop).map_err(failed)
    }

    /// Who asked for the run to be cancelled, if anyone has.
    pub async fn cancel_request(&self, id: &str) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT cancelled_by FROM runs WHERE id = $1 AND cancelled_by IS NOT NULL");
        query.bind(id).fetch_optional(&self.main).await.map_err(failed)
    }
}

/// A journal with a gap would replay to a state that the run was never in.
fn entry(id: &str, due: i64, (seq, body): (i64, String)) -> Result<Entry> {
    if seq != due {
        return Err(damaged(id, format!("entry {due} is missing")));
    }
    serde_json::from_str(&body).map_err(|error| damaged(id, format!("entry {seq}: {error}")))
}

fn unreadable(id: &str, error: sqlx::Error) -> Problem {
    match error {
        sqlx::Error::Decode(cause) | sqlx::Error::ColumnDecode { source: cause, .. } => damaged(id, cause.to_string()),
        _ => failed(error),
    }
}

/// The code is `internal`, by which those who read many runs know to pass over this one.
fn damaged(id: &str, cause: String) -> Problem {
    let way_out = format!("restore a backup, or remove the run with `skillway erase {id}`");
    Problem::new(Code::Internal, format!("the journal of run {id} is damaged ({cause}); {way_out}"))
}

async fn commit(connection: &mut Session, append: Append<'_>, bodies: Vec<String>) -> sqlx::Result<()> {
    // Every statement is a trip to the database, and a lone one needs no BEGIN and COMMIT.
    if append.summary.is_none()
        && append.erasure.is_none()
        && append.usage.is_none()
        && append.totals.is_empty()
        && bodies.len() <= ROWS_A_STATEMENT
    {
        return insert_events(connection, append, bodies).await;
    }
    connection.begin().await?;
    insert_events(connection, append, bodies).await?;
    if let Some(run) = append.summary {
        index(connection, run).await?;
    }
    if let Some(usage) = append.usage {
        if append.is_resumed {
            crate::usage::clear(connection, append.id).await?;
        }
        crate::usage::index(connection, append.id, usage).await?;
    }
    if let Some(erasure) = append.erasure {
        erasure.apply(connection, append.id).await?;
    }
    // Last, since other runs wait for these rows until the commit.
    crate::totals::add(connection, append.totals).await?;
    connection.commit().await
}

async fn insert_events(connection: &mut Session, append: Append<'_>, bodies: Vec<String>) -> sqlx::Result<()> {
    let mut rows = bodies.into_iter();
    for first in (append.written as i64..).step_by(ROWS_A_STATEMENT).take(rows.len().div_ceil(ROWS_A_STATEMENT)) {
        let count = rows.len().min(ROWS_A_STATEMENT);
        let seq = |row| match row {
            // NULL, which the table refuses, unless the entry before it is there.
            0 if first > 0 => "(SELECT seq + 1 FROM events WHERE run_id = $1 AND seq = $2 - 1)".to_owned(),
            row => format!("$2 + {row}"),
        };
        let values: Vec<String> = (0..count).map(|row| format!("($1, {}, ${})", seq(row), row + 3)).collect();
        let sql = AssertSqlSafe(format!("INSERT INTO events (run_id, seq, body) VALUES {}", values.join(", ")));
        let mut insert = sqlx::query(sql).bind(append.id).bind(first);
        for body in rows.by_ref().take(count) {
            insert = insert.bind(body);
        }
        insert.execute(&mut *connection).await?;
    }
    Ok(())
}

async fn index(connection: &mut Session, run: &RunSummary) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO runs (id, started_at, updated_at, caller, skill, version, status, error_code, wrote, ended)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
         ON CONFLICT (id) DO UPDATE
         SET updated_at = $3, skill = $5, version = $6, status = $7, error_code = $8, wrote = $9, ended = $10",
    )
    .bind(&run.trace_id)
    .bind(run.started_at.as_microsecond())
    .bind(run.updated_at.as_microsecond())
    .bind(indexable(&run.caller))
    .bind(run.skill.as_deref().map(indexable))
    .bind(&run.version)
    .bind(run.status.as_str())
    .bind(&run.error_code)
    .bind(i64::from(run.wrote))
    .bind(i64::from(run.ended))
    .execute(connection)
    .await
    .map(drop)
}
