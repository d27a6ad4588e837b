//! What only a cluster asks of the store: the ends of journals, silent runs, and the files that runs have pinned.

use std::collections::HashSet;

use jiff::Timestamp;
use skillway_skill::Result;
use sqlx::AssertSqlSafe;

use crate::{Store, failed};

/// Lists are padded to a power of two up to this, so that few statements are prepared.
const IDS_A_STATEMENT: usize = 512;

impl Store {
    /// Those of the runs that have neither ended nor stopped to wait.
    pub async fn still_running(&self, ids: &[String]) -> Result<HashSet<String>> {
        let mut running = HashSet::new();
        for ids in ids.chunks(IDS_A_STATEMENT) {
            let places: Vec<String> = (1..=ids.len().next_power_of_two()).map(|place| format!("${place}")).collect();
            let sql = format!("SELECT id FROM runs WHERE id IN ({}) AND status = 'running'", places.join(", "));
            let query = sqlx::query_scalar::<_, String>(AssertSqlSafe(sql));
            let query = ids.iter().cycle().take(places.len()).fold(query, |query, id| query.bind(id));
            running.extend(query.fetch_all(&self.main).await.map_err(failed)?);
        }
        Ok(running)
    }

    /// Runs that wait for nobody and have been silent since `before`. They count as heard of `now`, so that other nodes
    /// leave them alone.
    pub async fn take_stalled_runs(&self, before: Timestamp, now: Timestamp, most: u32) -> Result<Vec<String>> {
        let update = sqlx::query_scalar(
            "UPDATE runs SET updated_at = $2
             WHERE ended = 0 AND updated_at < $1 AND id IN (
                 SELECT id FROM runs
                 WHERE ended = 0 AND status IN ('running', 'success', 'error') AND updated_at < $1
                 ORDER BY updated_at LIMIT $3)
             RETURNING id",
        );
        let update = update.bind(before.as_microsecond()).bind(now.as_microsecond()).bind(i64::from(most));
        update.fetch_all(&self.main).await.map_err(failed)
    }

    /// Marks a copy of a skill's files as used. False when there is none.
    pub async fn touch_snapshot(&self, name: &str, now: Timestamp) -> Result<bool> {
        let update = sqlx::query("UPDATE snapshots SET used_at = $2 WHERE name = $1");
        let updated = update.bind(name).bind(now.as_microsecond()).execute(&self.main).await.map_err(failed)?;
        Ok(updated.rows_affected() == 1)
    }

    pub async fn keep_snapshot(&self, name: &str, archive: Vec<u8>, now: Timestamp) -> Result<()> {
        let insert = sqlx::query(
            "INSERT INTO snapshots (name, used_at, archive) VALUES ($1, $2, $3) ON CONFLICT (name) DO NOTHING",
        );
        insert.bind(name).bind(now.as_microsecond()).bind(archive).execute(&self.browse).await.map(drop).map_err(failed)
    }

    pub async fn snapshot(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let query = sqlx::query_scalar("SELECT archive FROM snapshots WHERE name = $1").bind(name);
        query.fetch_optional(&self.browse).await.map_err(failed)
    }

    pub async fn snapshots_unused_since(&self, before: Timestamp) -> Result<Vec<String>> {
        let query = sqlx::query_scalar("SELECT name FROM snapshots WHERE used_at < $1").bind(before.as_microsecond());
        query.fetch_all(&self.browse).await.map_err(failed)
    }

    /// Does nothing if it has been used since `before` after all.
    pub async fn remove_snapshot(&self, name: &str, before: Timestamp) -> Result<()> {
        let delete = sqlx::query("DELETE FROM snapshots WHERE name = $1 AND used_at < $2");
        delete.bind(name).bind(before.as_microsecond()).execute(&self.main).await.map(drop).map_err(failed)
    }
}
