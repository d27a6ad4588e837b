//! Keeps the index of the journal that reports read.

use std::time::Duration;

use jiff::Timestamp;
use skillway_engine::{Entry, Run, Usage};
use skillway_skill::Result;

use crate::pool::Session;
use crate::{Store, decode, failed};

/// Durations in one band differ by under 5%.
const BANDS_PER_E: f64 = 21.0;
/// Calls wait for one batch at most.
const RUNS_PER_BATCH: i64 = 200;
/// So that sums cannot overflow, whatever a model's provider claims.
const MOST_TOKENS: u64 = 1 << 32;

impl Store {
    /// Does nothing if the run is gone.
    pub async fn set_corrected(&self, id: &str, by: &str, corrected: bool) -> Result<()> {
        let insert = "INSERT INTO corrections (run_id, at, caller) SELECT id, $2, $3 FROM runs WHERE id = $1
                      ON CONFLICT (run_id) DO NOTHING";
        let query = match corrected {
            true => sqlx::query(insert).bind(id).bind(Timestamp::now().as_microsecond()).bind(by),
            false => sqlx::query("DELETE FROM corrections WHERE run_id = $1").bind(id),
        };
        query.execute(&self.main).await.map(drop).map_err(failed)
    }

    /// Makes the index again from the events.
    pub async fn reindex(&self) -> Result<()> {
        let mut after = String::new();
        loop {
            let query =
                sqlx::query_scalar("SELECT id FROM runs WHERE id > $1 AND status <> 'running' ORDER BY id LIMIT $2");
            let ids: Vec<String> =
                query.bind(&after).bind(RUNS_PER_BATCH).fetch_all(&self.main).await.map_err(failed)?;
            let Some(last) = ids.last() else { return Ok(()) };
            after.clone_from(last);
            let mut transaction = self.main.begin().await.map_err(failed)?;
            for id in ids {
                // Writing first keeps the run from moving on between reading it and indexing it.
                let hold = sqlx::query("UPDATE runs SET ended = ended WHERE id = $1").bind(&id);
                hold.execute(&mut *transaction).await.map_err(failed)?;
                clear(&mut transaction, &id).await.map_err(failed)?;
                let query = sqlx::query_scalar("SELECT body FROM events WHERE run_id = $1 ORDER BY seq").bind(&id);
                let bodies: Vec<String> = query.fetch_all(&mut *transaction).await.map_err(failed)?;
                let journal: Vec<Entry> = bodies.iter().map(|body| decode(body)).collect::<Result<_>>()?;
                if journal.is_empty() {
                    continue;
                }
                let usage = Run::replay(id.clone(), &journal)?.usage();
                index(&mut transaction, &id, &usage).await.map_err(failed)?;
            }
            transaction.commit().await.map_err(failed)?;
        }
    }
}

pub(crate) async fn clear(connection: &mut Session, id: &str) -> sqlx::Result<()> {
    for delete in ["DELETE FROM calls WHERE run_id = $1", "DELETE FROM routings WHERE run_id = $1"] {
        sqlx::query(delete).bind(id).execute(&mut *connection).await?;
    }
    Ok(())
}

pub(crate) async fn index(connection: &mut Session, id: &str, usage: &Usage) -> sqlx::Result<()> {
    let micros = |duration: Duration| i64::try_from(duration.as_micros()).unwrap_or(i64::MAX);
    let band = |duration: Duration| ((micros(duration) as f64).ln_1p() * BANDS_PER_E) as i64;
    for (place, call) in (0i64..).zip(&usage.calls) {
        sqlx::query(
            "INSERT INTO calls (run_id, place, at, session, skill, version, direct, succeeded, error_code, bad_input,
                                troubled, duration, duration_band, expected_duration, cost, tokens)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)",
        )
        .bind(id)
        .bind(place)
        .bind(usage.began.as_microsecond())
        .bind(&usage.session)
        .bind(&call.skill)
        .bind(&call.version)
        .bind(i64::from(call.direct))
        .bind(i64::from(call.succeeded == Some(true)))
        .bind(&call.error_code)
        .bind(i64::from(call.bad_input))
        .bind(i64::from(call.troubled))
        .bind(call.duration.map(micros))
        .bind(call.duration.map(band))
        .bind(call.expected.map(micros))
        .bind(call.cost)
        .bind(call.tokens.min(MOST_TOKENS) as i64)
        .execute(&mut *connection)
        .await?;
    }
    for routing in &usage.routings {
        sqlx::query(
            "INSERT INTO routings (run_id, seq, at, service, skill, tie_first, tie_second)
             VALUES ($1, $2, $3, $4, $5, $6, $7)",
        )
        .bind(id)
        .bind(routing.seq as i64)
        .bind(usage.began.as_microsecond())
        .bind(routing.service.as_str())
        .bind(&routing.skill)
        .bind(routing.tie.as_ref().map(|[first, _]| first.clone()))
        .bind(routing.tie.as_ref().map(|[_, second]| second.clone()))
        .execute(&mut *connection)
        .await?;
    }
    Ok(())
}
