//! Results of read-only calls, kept for `cache` and `stale_if_error`.

use jiff::Timestamp;
use serde_json::Value;
use skillway_skill::Result;

use crate::dialect::indexable;
use crate::{Store, decode, encode, failed, time};

#[derive(Clone, Debug, PartialEq)]
pub struct Cached {
    pub data: Value,
    pub stored_at: Timestamp,
}

impl Store {
    pub async fn cached(&self, key: &str, now: Timestamp) -> Result<Option<Cached>> {
        let query = sqlx::query_as("SELECT data, stored_at FROM cached_results WHERE key = $1 AND expires_at > $2");
        let row: Option<(String, i64)> =
            query.bind(key).bind(now.as_microsecond()).fetch_optional(&self.main).await.map_err(failed)?;
        row.map(|(data, stored_at)| Ok(Cached { data: decode(&data)?, stored_at: time(stored_at) })).transpose()
    }

    /// Also drops what has expired, so the table holds only results that could still be served.
    pub async fn cache(&self, key: &str, caller: &str, result: &Cached, expires_at: Timestamp) -> Result<()> {
        let now = result.stored_at.as_microsecond();
        self.forget_expired(result.stored_at).await?;
        let upsert = sqlx::query(
            "INSERT INTO cached_results (key, caller, data, stored_at, expires_at) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (key) DO UPDATE SET data = $3, stored_at = $4, expires_at = $5",
        );
        let upsert = upsert
            .bind(key)
            .bind(indexable(caller))
            .bind(encode(&result.data)?)
            .bind(now)
            .bind(expires_at.as_microsecond());
        upsert.execute(&self.main).await.map(drop).map_err(failed)
    }

    pub(crate) async fn forget_expired(&self, now: Timestamp) -> Result<()> {
        let delete = sqlx::query(sqlx::AssertSqlSafe(format!(
            "DELETE FROM cached_results WHERE key IN (SELECT key FROM cached_results WHERE expires_at <= $1 {})",
            self.main.dialect.skip_locked()
        )));
        delete.bind(now.as_microsecond()).execute(&self.main).await.map(drop).map_err(failed)
    }
}
