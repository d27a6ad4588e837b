//! What reports ask of the index. The database does the adding up, so that few rows cross over.

use std::time::Duration;

use jiff::Timestamp;
use skillway_engine::{Entry, Event, Service};
use skillway_skill::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::{Store, decode, failed, time};

/// A skill's name and version.
pub type Release = (String, Option<String>);

/// The calls of one release on one day that ended alike.
#[derive(Clone, Debug)]
pub struct CallTally {
    pub release: Release,
    /// Counted from the start of the period.
    pub day: usize,
    pub error_code: Option<String>,
    pub first_at: Timestamp,
    pub calls: u64,
    pub direct: u64,
    pub succeeded: u64,
    pub bad_input: u64,
    pub troubled: u64,
    pub recovered: u64,
    pub cost: f64,
    pub tokens: u64,
}

/// The calls of one release that took about as long as each other.
#[derive(Clone, Debug)]
pub struct DurationBand {
    pub release: Release,
    pub longest: Duration,
    pub calls: u64,
    /// The longest that any of them was expected to take.
    pub expected: Option<Duration>,
    pub slow: u64,
}

#[derive(Clone, Debug)]
pub struct DirectCall {
    pub session: String,
    pub skill: String,
    pub at: Timestamp,
    pub succeeded: bool,
}

/// Some requests, drawn at random from `total`.
#[derive(Clone, Debug, Default)]
pub struct RequestSample {
    pub total: u64,
    pub requests: Vec<String>,
}

impl Store {
    pub async fn call_tallies(&self, since: Timestamp) -> Result<Vec<CallTally>> {
        let sql = "SELECT skill, version, (at - $1) / 86400000000, error_code, MIN(at), COUNT(*),
                          CAST(SUM(direct) AS BIGINT), CAST(SUM(succeeded) AS BIGINT), CAST(SUM(bad_input) AS BIGINT),
                          CAST(SUM(troubled) AS BIGINT), CAST(SUM(troubled * succeeded) AS BIGINT), SUM(cost),
                          CAST(SUM(tokens) AS BIGINT)
                   FROM calls WHERE at >= $1 GROUP BY 3, 1, 2, 4 ORDER BY 3, 1, 2 NULLS FIRST, 4 NULLS FIRST";
        self.rows_since(sql, since, |row| {
            Ok(CallTally {
                release: release(row)?,
                day: count(row, 2)? as usize,
                error_code: row.try_get(3)?,
                first_at: time(row.try_get(4)?),
                calls: count(row, 5)?,
                direct: count(row, 6)?,
                succeeded: count(row, 7)?,
                bad_input: count(row, 8)?,
                troubled: count(row, 9)?,
                recovered: count(row, 10)?,
                cost: row.try_get(11)?,
                tokens: count(row, 12)?,
            })
        })
        .await
    }

    /// Shortest first.
    pub async fn duration_bands(&self, since: Timestamp) -> Result<Vec<DurationBand>> {
        let sql = "SELECT skill, version, MAX(duration), COUNT(*), MAX(expected_duration),
                          COUNT(CASE WHEN duration > expected_duration THEN 1 END)
                   FROM calls WHERE at >= $1 AND duration IS NOT NULL
                   GROUP BY duration_band, skill, version ORDER BY duration_band, skill, version NULLS FIRST";
        self.rows_since(sql, since, |row| {
            Ok(DurationBand {
                release: release(row)?,
                longest: Duration::from_micros(count(row, 2)?),
                calls: count(row, 3)?,
                expected: row.try_get::<Option<i64>, _>(4)?.map(|micros| Duration::from_micros(micros.unsigned_abs())),
                slow: count(row, 5)?,
            })
        })
        .await
    }

    /// A correction counts against the calls that its run's caller asked for.
    pub async fn corrected_calls(&self, since: Timestamp) -> Result<Vec<(Release, u64)>> {
        let sql = "SELECT skill, version, COUNT(*) FROM calls
                   WHERE run_id IN (SELECT run_id FROM corrections) AND at >= $1 AND direct = 1
                   GROUP BY 1, 2 ORDER BY 1, 2 NULLS FIRST";
        self.rows_since(sql, since, |row| Ok((release(row)?, count(row, 2)?))).await
    }

    /// How often the router could not settle a request between two skills.
    pub async fn ties(&self, since: Timestamp) -> Result<Vec<([String; 2], u64)>> {
        let sql = "SELECT tie_first, tie_second, COUNT(*) FROM routings
                   WHERE at >= $1 AND tie_first IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2";
        self.rows_since(sql, since, |row| Ok(([row.try_get(0)?, row.try_get(1)?], count(row, 2)?))).await
    }

    /// The latest calls that callers asked for and that have ended, oldest first.
    pub async fn direct_calls(&self, since: Timestamp, most: u32) -> Result<Vec<DirectCall>> {
        let query = sqlx::query_as(
            "SELECT session, skill, at, succeeded FROM calls
             WHERE direct = 1 AND (succeeded = 1 OR error_code IS NOT NULL) ORDER BY run_id DESC, place DESC LIMIT $1",
        );
        let rows: Vec<(String, String, i64, i64)> =
            query.bind(i64::from(most)).fetch_all(&self.browse).await.map_err(failed)?;
        let call =
            |(session, skill, at, succeeded)| DirectCall { session, skill, at: time(at), succeeded: succeeded != 0 };
        Ok(rows.into_iter().rev().map(call).filter(|call| call.at >= since).collect())
    }

    pub async fn sample_requests(
        &self,
        since: Timestamp,
        service: Service,
        skill: Option<&str>,
        most: u32,
    ) -> Result<RequestSample> {
        let (since, service) = (since.as_microsecond(), service.as_str());
        let total = sqlx::query_scalar(
            "SELECT COUNT(*) FROM routings WHERE service = $2 AND at >= $1 AND ($3 IS NULL OR skill = $3)",
        );
        let total: i64 = total.bind(since).bind(service).bind(skill).fetch_one(&self.browse).await.map_err(failed)?;
        // The end of a run's id is random, so the draw is fair, and the same each time.
        let drawn = sqlx::query_scalar(
            "SELECT body FROM (SELECT run_id, seq FROM routings
                               WHERE service = $2 AND at >= $1 AND ($3 IS NULL OR skill = $3)
                               ORDER BY SUBSTR(run_id, 25), seq LIMIT $4) AS drawn
             JOIN events USING (run_id, seq) ORDER BY SUBSTR(run_id, 25), seq",
        );
        let drawn = drawn.bind(since).bind(service).bind(skill).bind(i64::from(most));
        let bodies: Vec<String> = drawn.fetch_all(&self.browse).await.map_err(failed)?;
        let mut requests = Vec::new();
        for body in bodies {
            if let Event::Routed { request, .. } = decode::<Entry>(&body)?.event {
                requests.push(request);
            }
        }
        Ok(RequestSample { total: total.unsigned_abs(), requests })
    }

    async fn rows_since<T>(
        &self,
        sql: &'static str,
        since: Timestamp,
        read: impl Fn(&AnyRow) -> sqlx::Result<T>,
    ) -> Result<Vec<T>> {
        let rows = sqlx::query(sql).bind(since.as_microsecond()).fetch_all(&self.browse).await.map_err(failed)?;
        rows.iter().map(read).collect::<sqlx::Result<_>>().map_err(failed)
    }
}

fn release(row: &AnyRow) -> sqlx::Result<Release> {
    Ok((row.try_get(0)?, row.try_get(1)?))
}

fn count(row: &AnyRow, column: usize) -> sqlx::Result<u64> {
    row.try_get(column).map(i64::unsigned_abs)
}
