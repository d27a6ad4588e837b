//! The journal: each run's events in order, and a row for finding the run.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillway_engine::{Entry, Status};
use skillway_skill::{Code, Problem, Result};
use sqlx::{AnyConnection, Connection, Executor};

use crate::{Store, decode, encode, failed, time};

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

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunFilter {
    pub skill: Option<String>,
    pub status: Option<Status>,
    pub caller: Option<String>,
    pub limit: u32,
}

impl Default for RunFilter {
    fn default() -> Self {
        Self { skill: None, status: None, caller: None, limit: 50 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// Survives the process being killed.
    Written,
    /// Survives a power cut too, along with everything written before it.
    Synced,
}

impl Store {
    /// Adds `entries` after the `written` that the run already has. Fails when another process got there first.
    pub async fn append(
        &self,
        run: &RunSummary,
        written: usize,
        entries: &[Entry],
        durability: Durability,
    ) -> Result<()> {
        let bodies = entries.iter().map(encode).collect::<Result<Vec<_>>>()?;
        let mut connection = self.main.acquire().await.map_err(failed)?;
        if durability == Durability::Synced {
            connection.execute("PRAGMA synchronous = FULL").await.map_err(failed)?;
        }
        let appended = insert(&mut connection, run, written, bodies).await;
        if durability == Durability::Synced {
            connection.execute("PRAGMA synchronous = NORMAL").await.map_err(failed)?;
        }
        appended.map_err(|error| match error.as_database_error() {
            Some(cause) if cause.is_unique_violation() => {
                Problem::new(Code::Conflict, format!("another process has gone on with run {}", run.trace_id))
            }
            _ => failed(error),
        })
    }

    pub async fn journal(&self, id: &str) -> Result<Vec<Entry>> {
        let query = sqlx::query_scalar("SELECT body FROM events WHERE run_id = $1 ORDER BY seq").bind(id);
        let bodies: Vec<String> = query.fetch_all(&self.browse).await.map_err(failed)?;
        bodies.iter().map(|body| decode(body)).collect()
    }

    /// Replaces a run's events, and leaves no copy of the old ones in the database's files.
    pub async fn rewrite(&self, id: &str, entries: &[Entry]) -> Result<()> {
        let mut transaction = self.main.begin().await.map_err(failed)?;
        for (seq, entry) in (0i64..).zip(entries) {
            let update = sqlx::query("UPDATE events SET body = $1 WHERE run_id = $2 AND seq = $3");
            update.bind(encode(entry)?).bind(id).bind(seq).execute(&mut *transaction).await.map_err(failed)?;
        }
        transaction.commit().await.map_err(failed)?;
        self.main.execute("PRAGMA wal_checkpoint(TRUNCATE)").await.map(drop).map_err(failed)
    }

    /// Newest first.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Vec<RunSummary>> {
        type Row = (String, Option<String>, Option<String>, String, Option<String>, String, i64, i64, i64, i64);
        let query = sqlx::query_as(
            "SELECT id, skill, version, status, error_code, caller, wrote, ended, started_at, updated_at FROM runs
             WHERE ($1 IS NULL OR skill = $1) AND ($2 IS NULL OR status = $2) AND ($3 IS NULL OR caller = $3)
             ORDER BY id DESC LIMIT $4",
        );
        let query = query.bind(&filter.skill).bind(filter.status.map(Status::as_str)).bind(&filter.caller);
        let rows: Vec<Row> = query.bind(i64::from(filter.limit)).fetch_all(&self.browse).await.map_err(failed)?;
        let summary = |(trace_id, skill, version, status, error_code, caller, wrote, ended, started, updated): Row| {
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
        };
        rows.into_iter().map(summary).collect()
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

async fn insert(
    connection: &mut AnyConnection,
    run: &RunSummary,
    written: usize,
    bodies: Vec<String>,
) -> sqlx::Result<()> {
    let mut transaction = connection.begin().await?;
    for (seq, body) in (written as i64..).zip(bodies) {
        let insert = sqlx::query("INSERT INTO events (run_id, seq, body) VALUES ($1, $2, $3)");
        insert.bind(&run.trace_id).bind(seq).bind(body).execute(&mut *transaction).await?;
    }
    sqlx::query(
        "INSERT INTO runs (id, started_at, updated_at, caller, skill, version, status, error_code, wrote, ended)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
         ON CONFLICT (id) DO UPDATE
         SET updated_at = $3, skill = $5, version = $6, status = $7, error_code = $8, wrote = $9, ended = $10",
    )
    .bind(&run.trace_id)
    .bind(run.started_at.as_microsecond())
    .bind(run.updated_at.as_microsecond())
    .bind(&run.caller)
    .bind(&run.skill)
    .bind(&run.version)
    .bind(run.status.as_str())
    .bind(&run.error_code)
    .bind(i64::from(run.wrote))
    .bind(i64::from(run.ended))
    .execute(&mut *transaction)
    .await?;
    transaction.commit().await
}
