//! Grants made with `trust`. Replaced and revoked ones are kept as a record.

use jiff::Timestamp;
use skillway_engine::Grant;
use skillway_skill::Result;

use crate::dialect::indexable;
use crate::{Store, decode, encode, failed};

impl Store {
    pub async fn grant(&self, skill_id: &str) -> Result<Option<Grant>> {
        let query = sqlx::query_as("SELECT body, revoked_by FROM grants WHERE skill_id = $1 ORDER BY at DESC LIMIT 1");
        let last: Option<(String, Option<String>)> =
            query.bind(indexable(skill_id)).fetch_optional(&self.main).await.map_err(failed)?;
        last.filter(|(_, revoked_by)| revoked_by.is_none()).map(|(body, _)| decode(&body)).transpose()
    }

    /// Every grant of a skill that has not been revoked. A release's versions run side by side, each with its own.
    pub async fn grants_of(&self, skill_id: &str) -> Result<Vec<Grant>> {
        let query =
            sqlx::query_scalar("SELECT body FROM grants WHERE skill_id = $1 AND revoked_by IS NULL ORDER BY at")
                .bind(indexable(skill_id));
        let bodies: Vec<String> = query.fetch_all(&self.main).await.map_err(failed)?;
        bodies.iter().map(|body| decode(body)).collect()
    }

    /// Each skill's current grant.
    pub async fn grants(&self) -> Result<Vec<Grant>> {
        let query = sqlx::query_scalar(
            "SELECT body FROM grants AS this WHERE revoked_by IS NULL
             AND at = (SELECT MAX(at) FROM grants WHERE skill_id = this.skill_id) ORDER BY skill_id",
        );
        let bodies: Vec<String> = query.fetch_all(&self.browse).await.map_err(failed)?;
        bodies.iter().map(|body| decode(body)).collect()
    }

    pub async fn put_grant(&self, grant: &Grant) -> Result<()> {
        let insert = sqlx::query("INSERT INTO grants (skill_id, at, body) VALUES ($1, $2, $3)");
        let insert =
            insert.bind(indexable(&grant.id)).bind(grant.at.unwrap_or_default().as_microsecond()).bind(encode(grant)?);
        insert.execute(&self.main).await.map(drop).map_err(failed)
    }

    pub async fn revoke_grant(&self, skill_id: &str, by: &str, now: Timestamp) -> Result<()> {
        let update = sqlx::query(
            "UPDATE grants SET revoked_by = $1, revoked_at = $2 WHERE skill_id = $3 AND revoked_by IS NULL",
        );
        update
            .bind(by)
            .bind(now.as_microsecond())
            .bind(indexable(skill_id))
            .execute(&self.main)
            .await
            .map(drop)
            .map_err(failed)
    }
}
