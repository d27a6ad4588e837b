//! Removes runs, and what else remembers them.

use jiff::Timestamp;
use serde::Serialize;
use skillway_skill::Result;
use sqlx::AssertSqlSafe;

use crate::dialect::indexable;
use crate::search::{STOPPED, first_id_at};
use crate::{Store, encode, failed};

/// The tables that keep rows under a caller's name, apart from runs and feedback.
const BY_CALLER: &[&str] = &["cached_results", "task_calls", "idempotency", "missed_searches"];
/// Every table that has rows for a run, with the column that holds its id. `runs` is first, as every writer locks it first.
const BY_RUN: &[(&str, &str)] = &[
    ("runs", "id"),
    ("events", "run_id"),
    ("calls", "run_id"),
    ("routings", "run_id"),
    ("corrections", "run_id"),
    ("unswept", "run_id"),
];

/// How many records of each kind name a caller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Mentions {
    pub keys: i64,
    pub grants: i64,
    /// Those whose history or pins name it.
    pub released_skills: i64,
    /// Other callers' runs that it approved, rejected, answered, cancelled or marked as corrected.
    pub runs: i64,
}

/// Every table that an erasure deletes from.
pub(crate) fn erased_tables() -> impl Iterator<Item = &'static str> {
    BY_RUN.iter().map(|(table, _)| table).chain(BY_CALLER).copied().chain(["feedback"])
}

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

    /// Drops the loop guard's counts and agents' searches from before then, and results that can no longer be served.
    pub async fn forget_counters(&self, before: Timestamp, now: Timestamp) -> Result<()> {
        for delete in ["DELETE FROM task_calls WHERE at < $1", "DELETE FROM missed_searches WHERE at < $1"] {
            sqlx::query(delete).bind(before.as_microsecond()).execute(&self.main).await.map_err(failed)?;
        }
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

    /// Drops what is kept under a caller's name, apart from its runs and feedback. Gives the number of its searches.
    pub async fn forget_caller(&self, caller: &str) -> Result<u64> {
        let mut searches = 0;
        for table in BY_CALLER {
            let delete = sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE caller = $1")));
            let deleted = delete.bind(indexable(caller)).execute(&self.main).await.map_err(failed)?;
            searches += if *table == "missed_searches" { deleted.rows_affected() } else { 0 };
        }
        Ok(searches)
    }

    /// Where a caller's name still stands once its own runs and feedback are gone.
    pub async fn mentions(&self, caller: &str) -> Result<Mentions> {
        let query = sqlx::query_as(
            "SELECT (SELECT count(*) FROM api_keys WHERE $1 IN (id, created_by, revoked_by)),
                    (SELECT count(*) FROM grants WHERE revoked_by = $1 OR replace(body, $2, '') <> body),
                    (SELECT count(*) FROM (SELECT name FROM release_log WHERE replace(body, $2, '') <> body
                                           UNION SELECT name FROM release_pins WHERE caller = $1) AS named),
                    (SELECT count(*) FROM (SELECT run_id FROM events WHERE replace(body, $2, '') <> body
                                           UNION SELECT run_id FROM corrections WHERE caller = $1) AS decided)",
        );
        let query = query.bind(caller).bind(format!("\"by\":{}", encode(&caller)?));
        let (keys, grants, released_skills, runs) = query.fetch_one(&self.browse).await.map_err(failed)?;
        Ok(Mentions { keys, grants, released_skills, runs })
    }

    pub async fn unfinished_ids(&self) -> Result<Vec<String>> {
        sqlx::query_scalar("SELECT id FROM runs WHERE ended = 0").fetch_all(&self.browse).await.map_err(failed)
    }
}
