//! Removes runs, and what else remembers them.

use jiff::Timestamp;
use skillway_engine::Entry;
use skillway_skill::{Code, Problem, Result};
use sqlx::{AssertSqlSafe, Executor};

use crate::dialect::indexable;
use crate::search::{STOPPED, first_id_at};
use crate::{Store, decode, failed};

/// Every table that has rows for a run, with the column that holds its id. `runs` is first, as every writer locks it first.
const BY_RUN: &[(&str, &str)] = &[
    ("runs", "id"),
    ("events", "run_id"),
    ("calls", "run_id"),
    ("routings", "run_id"),
    ("corrections", "run_id"),
    ("unswept", "run_id"),
];

impl Store {
    /// Some of the runs that wrote nothing and ended before then.
    pub async fn expired_runs(&self, before: Timestamp, limit: u32) -> Result<Vec<String>> {
        let hint = self.browse.dialect.indexed_by("runs_by_status");
        let query = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT id FROM runs {hint}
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
        let delete = sqlx::query("DELETE FROM task_calls WHERE at < $1").bind(before.as_microsecond());
        delete.execute(&self.main).await.map_err(failed)?;
        self.forget_expired(now).await
    }

    /// Drops a caller's cached results, and the loop guard's counts for one of its tasks.
    pub async fn forget_results(&self, caller: &str, task: Option<&str>) -> Result<()> {
        let cached = sqlx::query("DELETE FROM cached_results WHERE caller = $1").bind(indexable(caller));
        cached.execute(&self.main).await.map_err(failed)?;
        let counts = sqlx::query("DELETE FROM task_calls WHERE caller = $1 AND task = $2")
            .bind(indexable(caller))
            .bind(task.map(indexable));
        counts.execute(&self.main).await.map(drop).map_err(failed)
    }

    /// Drops what is kept under a caller's name, apart from its runs and feedback.
    pub async fn forget_caller(&self, caller: &str) -> Result<()> {
        for table in ["cached_results", "task_calls", "idempotency"] {
            let delete = sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE caller = $1")));
            delete.bind(indexable(caller)).execute(&self.main).await.map_err(failed)?;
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

    /// Writes SQLite's file anew: deleting zeroes a row, but not the copies left in pages that it was moved out of.
    /// PostgreSQL only frees the deleted rows' space.
    pub async fn scrub(&self) -> Result<()> {
        self.main.with_patience(crate::connect::LONG_WORK).execute("VACUUM").await.map_err(failed)?;
        let checkpoint = sqlx::query_scalar(self.main.dialect.empty_log());
        let was_blocked: i64 = checkpoint.fetch_one(&self.main).await.map_err(failed)?;
        let message = "another process keeps reading the database, so its log could not be emptied";
        if was_blocked == 0 { Ok(()) } else { Err(Problem::new(Code::Unavailable, message)) }
    }
}
