//! What agents do with the library that leaves no run.

use std::collections::HashSet;

use jiff::Timestamp;
use skillway_skill::Result;

use crate::dialect::indexable;
use crate::{RequestSample, Store, failed};

#[derive(Clone, Debug)]
pub enum Lookup {
    Loaded {
        at: Timestamp,
        skill: String,
    },
    Missed {
        at: Timestamp,
        caller: String,
        request: String,
    },
    /// Takes back the caller's miss of that time, because one of its candidates was used after all.
    Served {
        at: Timestamp,
        caller: String,
    },
}

impl Store {
    pub async fn record_lookups(&self, lookups: Vec<Lookup>) -> Result<()> {
        let mut transaction = self.main.begin().await.map_err(failed)?;
        for lookup in lookups {
            let query = match lookup {
                Lookup::Loaded { at, skill } => {
                    sqlx::query("INSERT INTO skill_loads VALUES ($2, $1) ON CONFLICT (skill) DO UPDATE SET at = $1")
                        .bind(at.as_microsecond())
                        .bind(indexable(&skill))
                }
                Lookup::Missed { at, caller, request } => {
                    sqlx::query("INSERT INTO missed_searches VALUES ($1, $2, $3)")
                        .bind(at.as_microsecond())
                        .bind(indexable(&caller))
                        .bind(request)
                }
                Lookup::Served { at, caller } => {
                    sqlx::query("DELETE FROM missed_searches WHERE at = $1 AND caller = $2")
                        .bind(at.as_microsecond())
                        .bind(indexable(&caller))
                }
            };
            query.execute(&mut *transaction).await.map_err(failed)?;
        }
        transaction.commit().await.map_err(failed)
    }

    /// By name.
    pub async fn loaded_skills(&self, since: Timestamp) -> Result<HashSet<String>> {
        let query = sqlx::query_scalar("SELECT skill FROM skill_loads WHERE at >= $1").bind(since.as_microsecond());
        let names: Vec<String> = query.fetch_all(&self.browse).await.map_err(failed)?;
        Ok(names.into_iter().collect())
    }

    pub async fn sample_missed_searches(&self, since: Timestamp, most: u32) -> Result<RequestSample> {
        let since = since.as_microsecond();
        let total = sqlx::query_scalar("SELECT COUNT(*) FROM missed_searches WHERE at >= $1").bind(since);
        let total: i64 = total.fetch_one(&self.browse).await.map_err(failed)?;
        // A time's last digits are as good as random, so the draw is fair, and the same each time.
        let drawn =
            sqlx::query_scalar("SELECT request FROM missed_searches WHERE at >= $1 ORDER BY at % 9973, at LIMIT $2");
        let requests = drawn.bind(since).bind(i64::from(most)).fetch_all(&self.browse).await.map_err(failed)?;
        Ok(RequestSample { total: total.unsigned_abs(), requests })
    }
}
