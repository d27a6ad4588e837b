//! Erases a run's sensitive values: from the tables as the run ends, and then from the database's files.

use skillway_engine::{Entry, Event, Outcome, Redactor};
use skillway_skill::Result;

use crate::pool::Session;
use crate::{Store, encode, failed};

/// The changes to what is already stored. They share a transaction with the run's end.
#[derive(Debug, Default)]
pub struct Erasure {
    /// New bodies, by position in the journal.
    events: Vec<(i64, String)>,
    /// Results that a step may have left in the cache, since its own contract did not know them for sensitive.
    results: Vec<String>,
}

impl Erasure {
    /// Redacts `unwritten` in place, so that those values never reach the disk.
    pub fn new(sensitive: &Redactor, mut written: Vec<Entry>, unwritten: &mut [Entry], caches: bool) -> Result<Self> {
        let (mut erasure, stored) = (Self::default(), written.len());
        for (seq, entry) in written.iter_mut().chain(unwritten).enumerate() {
            let before = entry.event.clone();
            sensitive.event(&mut entry.event);
            if entry.event == before {
                continue;
            }
            if seq < stored {
                erasure.events.push((seq as i64, encode(entry)?));
            }
            if caches && let Event::Finished { outcome: Outcome::Success(success), .. } = before {
                erasure.results.push(encode(&success.data)?);
            }
        }
        Ok(erasure)
    }

    pub(crate) async fn apply(&self, connection: &mut Session, id: &str) -> sqlx::Result<()> {
        for (seq, body) in &self.events {
            let update = sqlx::query("UPDATE events SET body = $1 WHERE run_id = $2 AND seq = $3");
            update.bind(body).bind(id).bind(seq).execute(&mut *connection).await?;
        }
        for data in &self.results {
            sqlx::query("DELETE FROM cached_results WHERE data = $1").bind(data).execute(&mut *connection).await?;
        }
        sqlx::query("INSERT INTO unswept (run_id) VALUES ($1) ON CONFLICT DO NOTHING")
            .bind(id)
            .execute(connection)
            .await
            .map(drop)
    }
}

impl Store {
    /// Empties the write-ahead log if it may hold erased values. What a crash or a long read prevents is left for the
    /// next process that opens the database.
    pub async fn sweep(&self) -> Result<()> {
        let query = sqlx::query_scalar("SELECT run_id FROM unswept");
        let runs: Vec<String> = query.fetch_all(&self.main).await.map_err(failed)?;
        if runs.is_empty() {
            return Ok(());
        }
        let checkpoint = sqlx::query_scalar(self.main.dialect.empty_log());
        let was_blocked: i64 = checkpoint.fetch_one(&self.main).await.map_err(failed)?;
        for id in runs.iter().filter(|_| was_blocked == 0) {
            sqlx::query("DELETE FROM unswept WHERE run_id = $1").bind(id).execute(&self.main).await.map_err(failed)?;
        }
        Ok(())
    }
}
