//! The counters behind the breaker and the loop guard.

use jiff::Timestamp;
use skillway_engine::{Breaker, Call, Caller, Repeats};
use skillway_skill::Result;

use crate::dialect::indexable;
use crate::{Store, failed, time};

impl Store {
    pub async fn breaker(&self, skill: &str) -> Result<Breaker> {
        let query = sqlx::query_as("SELECT faults, since FROM breakers WHERE skill = $1").bind(indexable(skill));
        let row: Option<(i64, i64)> = query.fetch_optional(&self.main).await.map_err(failed)?;
        Ok(row.map(|(faults, since)| Breaker { faults, since: time(since) }).unwrap_or_default())
    }

    /// Takes the one trial call of a breaker that was as `seen`. False when another caller took it.
    pub async fn claim_trial(&self, skill: &str, seen: Breaker, now: Timestamp) -> Result<bool> {
        let update = sqlx::query("UPDATE breakers SET since = $1 WHERE skill = $2 AND since = $3");
        let update = update.bind(now.as_microsecond()).bind(indexable(skill)).bind(seen.since.as_microsecond());
        Ok(update.execute(&self.main).await.map_err(failed)?.rows_affected() == 1)
    }

    pub async fn count_fault(&self, skill: &str, now: Timestamp) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO breakers (skill, faults, since) VALUES ($1, 1, $2)
             ON CONFLICT (skill) DO UPDATE SET faults = breakers.faults + 1, since = $2",
        );
        upsert.bind(indexable(skill)).bind(now.as_microsecond()).execute(&self.main).await.map(drop).map_err(failed)
    }

    pub async fn reset_breaker(&self, skill: &str) -> Result<()> {
        let delete = sqlx::query("DELETE FROM breakers WHERE skill = $1").bind(indexable(skill));
        delete.execute(&self.main).await.map(drop).map_err(failed)
    }

    /// The calls like this one in the caller's task. Without a task there are none.
    pub async fn repeats(&self, caller: &Caller, call: &Call, now: Timestamp) -> Result<Repeats> {
        let Some(task) = &caller.context.task else { return Ok(Repeats::default()) };
        let since = caller.task_window.map_or(0, |window| (now - window.0).as_microsecond());
        let query = sqlx::query_as(
            "WITH calls AS (SELECT signature, failed, at FROM task_calls
                            WHERE caller = $1 AND task = $2 AND skill_id = $3 AND at >= $4)
             SELECT (SELECT COUNT(*) FROM calls WHERE signature = $5),
                    (SELECT COUNT(*) FROM calls WHERE at > (SELECT COALESCE(MAX(at), 0) FROM calls WHERE failed = 0))",
        );
        let query = query
            .bind(indexable(caller.name()))
            .bind(indexable(task))
            .bind(indexable(&call.skill.skill.id))
            .bind(since)
            .bind(call.signature());
        let (identical, failures) = query.fetch_one(&self.main).await.map_err(failed)?;
        Ok(Repeats { identical, failed: failures })
    }

    pub async fn count_call(&self, caller: &Caller, call: &Call, has_failed: bool, now: Timestamp) -> Result<()> {
        let Some(task) = &caller.context.task else { return Ok(()) };
        let insert = sqlx::query(
            "INSERT INTO task_calls (caller, task, skill_id, signature, failed, at) VALUES ($1, $2, $3, $4, $5, $6)",
        );
        let insert = insert
            .bind(indexable(caller.name()))
            .bind(indexable(task))
            .bind(indexable(&call.skill.skill.id))
            .bind(call.signature());
        insert
            .bind(i64::from(has_failed))
            .bind(now.as_microsecond())
            .execute(&self.main)
            .await
            .map(drop)
            .map_err(failed)
    }
}
