//! Which run answers a request that its caller may send again.

use jiff::Timestamp;
use skillway_skill::Result;

use crate::dialect::indexable;
use crate::{Store, failed};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// A hash of what was asked.
    pub request: String,
    pub run_id: String,
}

impl Store {
    /// The claim that holds for the caller's token: this one, unless another came first. One for the run
    /// `replacing` gives way.
    pub async fn claim(
        &self,
        caller: &str,
        token: &str,
        claim: &Claim,
        replacing: &str,
        now: Timestamp,
    ) -> Result<Claim> {
        let upsert = sqlx::query_as(
            "INSERT INTO idempotency (caller, token, request, run_id, at) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (caller, token) DO UPDATE
             SET run_id = CASE WHEN idempotency.run_id = $6 THEN $4 ELSE idempotency.run_id END, at = $5
             RETURNING request, run_id",
        );
        let upsert = upsert.bind(indexable(caller)).bind(token).bind(&claim.request).bind(&claim.run_id);
        // Reading to the end is what commits the statement.
        let mut held = upsert.bind(now.as_microsecond()).bind(replacing).fetch_all(&self.main).await.map_err(failed)?;
        let (request, run_id) = held.pop().ok_or(sqlx::Error::RowNotFound).map_err(failed)?;
        Ok(Claim { request, run_id })
    }

    /// Forgets the tokens that were last sent before then.
    pub async fn forget_claims(&self, before: Timestamp) -> Result<()> {
        let delete = sqlx::query("DELETE FROM idempotency WHERE at < $1").bind(before.as_microsecond());
        delete.execute(&self.main).await.map(drop).map_err(failed)
    }
}
