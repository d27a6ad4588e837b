//! Removes runs, and what else remembers them.

use jiff::Timestamp;
use skillway_engine::Entry;
use skillway_skill::{Code, Problem, Result};
use sqlx::{AssertSqlSafe, Executor};

use crate::search::{STOPPED, first_id_at};
use crate::{Store, decode, failed};

/// Every table that has rows for a run, with the column that holds its id.
const BY_RUN: &[(&str, &str)] = &[
    ("events", "run_id"),
    ("calls", "run_id"),
    ("routings", "run_id"),
    ("corrections", "run_id"),
    ("unswept", "run_id"),
    ("runs", "id"),
];

impl Store {
    /// Some of the runs that wrote nothing and ended before then.
    pub async fn expired_runs(&self, before: Timestamp, limit: u32) -> Result<Vec<String>> {
        let query = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT id FROM runs INDEXED BY runs_by_status
             WHERE {STOPPED} AND wrote = 0 AND id < $1 AND ended = 1 AND updated_at < $2 LIMIT $3"
        )));
        let query = query.bind(first_id_at(before.as_millisecond() + 1)).bind(before.as_microsecond());
        query.bind(i64::from(limit)).fetch_all(&self.browse).await.map_err(failed)
    }

    /// Takes a few hundred ids at most, so that calls wait only briefly.
    pub async fn remove_runs(&self, ids: &[String]) -> Result<()> {
        self.remove_from(BY_RUN, ids).await
    }

    /// Also forgets which requests they answered, so a repeat of one is a new request.
    pub async fn erase_runs(&self, ids: &[String]) -> Result<()> {
        self.remove_from(&[&[("idempotency", "run_id")], BY_RUN].concat(), ids).await
    }

    async fn remove_from(&self, tables: &[(&str, &str)], ids: &[String]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let list = (1..=ids.len()).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ");
        let mut transaction = self.main.begin().await.map_err(failed)?;
        for (table, column) in tables {
            let delete = sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE {column} IN ({list})")));
            ids.iter().fold(delete, |delete, id| delete.bind(id)).execute(&mut *transaction).await.map_err(failed)?;
        }
        transaction.commit().await.map_err(failed)
    }

    /// Drops the loop guard's counts from before then, and results that can no longer be served.
    pub async fn forget_counters(&self, before: Timestamp, now: Timestamp) -> Result<()> {
        for (sql, time) in [
            ("DELETE FROM task_calls WHERE at < $1", before),
            ("DELETE FROM cached_results WHERE expires_at <= $1", now),
        ] {
            sqlx::query(sql).bind(time.as_microsecond()).execute(&self.main).await.map_err(failed)?;
        }
        Ok(())
    }

    /// Drops a caller's cached results, and the loop guard's counts for one of its tasks.
    pub async fn forget_results(&self, caller: &str, task: Option<&str>) -> Result<()> {
        let cached = sqlx::query("DELETE FROM cached_results WHERE caller = $1").bind(caller);
        cached.execute(&self.main).await.map_err(failed)?;
        let counts = sqlx::query("DELETE FROM task_calls WHERE caller = $1 AND task = $2").bind(caller).bind(task);
        counts.execute(&self.main).await.map(drop).map_err(failed)
    }

    /// Drops what is kept under a caller's name, apart from its runs and feedback.
    pub async fn forget_caller(&self, caller: &str) -> Result<()> {
        for table in ["cached_results", "task_calls", "idempotency"] {
            let delete = sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE caller = $1")));
            delete.bind(caller).execute(&self.main).await.map_err(failed)?;
        }
        Ok(())
    }

    /// A run's `requested` event, without the rest of its journal.
    pub async fn first_entry(&self, id: &str) -> Result<Option<Entry>> {
        let query = sqlx::query_scalar("SELECT body FROM events WHERE run_id = $1 AND seq = 0").bind(id);
        let body: Option<String> = query.fetch_optional(&self.browse).await.map_err(failed)?;
        body.map(|body| decode(&body)).transpose()
    }

    pub async fn unfinished_ids(&self) -> Result<Vec<String>> {
        sqlx::query_scalar("SELECT id FROM runs WHERE ended = 0").fetch_all(&self.browse).await.map_err(failed)
    }

    /// Writes the database anew. Deleting zeroes a row, but not the copies left in pages that it was moved out of.
    pub async fn scrub(&self) -> Result<()> {
        self.main.execute("VACUUM").await.map_err(failed)?;
        let checkpoint = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)");
        let was_blocked: i64 = checkpoint.fetch_one(&self.main).await.map_err(failed)?;
        let message = "another process keeps reading the database, so its log could not be emptied";
        if was_blocked == 0 { Ok(()) } else { Err(Problem::new(Code::Unavailable, message)) }
    }
}
