//! What a server remembers of its clients for a while. A ticket that has expired is as good as gone.

use jiff::Timestamp;
use skillway_skill::Result;

use crate::{Store, failed};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub owner: String,
    pub body: String,
}

fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

impl Store {
    /// One that is there already keeps its owner and body, and only lasts longer. Gives the body that holds.
    pub async fn put_ticket(&self, kind: &str, id: &str, ticket: &Ticket, until: Timestamp) -> Result<String> {
        let sweep = sqlx::query(sqlx::AssertSqlSafe(format!(
            "DELETE FROM tickets WHERE (kind, id) IN (SELECT kind, id FROM tickets WHERE expires_at <= $1 {})",
            self.main.dialect.skip_locked()
        )));
        sweep.bind(now()).execute(&self.main).await.map_err(failed)?;
        let upsert = sqlx::query_scalar(
            "INSERT INTO tickets (kind, id, owner, body, expires_at) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (kind, id) DO UPDATE SET expires_at = $5 RETURNING body",
        );
        let upsert = upsert.bind(kind).bind(id).bind(&ticket.owner).bind(&ticket.body).bind(until.as_microsecond());
        Ok(upsert.fetch_all(&self.main).await.map_err(failed)?.pop().unwrap_or_default())
    }

    pub async fn ticket(&self, kind: &str, id: &str) -> Result<Option<Ticket>> {
        let query = sqlx::query_as("SELECT owner, body FROM tickets WHERE kind = $1 AND id = $2 AND expires_at > $3");
        let row = query.bind(kind).bind(id).bind(now()).fetch_optional(&self.browse).await.map_err(failed)?;
        Ok(row.map(|(owner, body)| Ticket { owner, body }))
    }

    /// False when the owner has no such ticket.
    pub async fn renew_ticket(&self, kind: &str, id: &str, owner: &str, until: Timestamp) -> Result<bool> {
        let update = sqlx::query(
            "UPDATE tickets SET expires_at = $1 WHERE kind = $2 AND id = $3 AND owner = $4 AND expires_at > $5",
        );
        let update = update.bind(until.as_microsecond()).bind(kind).bind(id).bind(owner).bind(now());
        Ok(update.execute(&self.main).await.map_err(failed)?.rows_affected() == 1)
    }

    /// Gives its body, unless it had expired.
    pub async fn remove_ticket(&self, kind: &str, id: &str) -> Result<Option<String>> {
        let delete = sqlx::query_as("DELETE FROM tickets WHERE kind = $1 AND id = $2 RETURNING body, expires_at");
        let row: Option<(String, i64)> = delete.bind(kind).bind(id).fetch_optional(&self.main).await.map_err(failed)?;
        Ok(row.filter(|row| row.1 > now()).map(|row| row.0))
    }

    /// The bodies of an owner's tickets.
    pub async fn tickets_of(&self, kind: &str, owner: &str) -> Result<Vec<String>> {
        let query = sqlx::query_scalar("SELECT body FROM tickets WHERE kind = $1 AND owner = $2 AND expires_at > $3");
        query.bind(kind).bind(owner).bind(now()).fetch_all(&self.browse).await.map_err(failed)
    }

    pub async fn count_tickets(&self, kind: &str, owner: &str) -> Result<i64> {
        let query =
            sqlx::query_scalar("SELECT COUNT(*) FROM tickets WHERE kind = $1 AND owner = $2 AND expires_at > $3");
        query.bind(kind).bind(owner).bind(now()).fetch_one(&self.browse).await.map_err(failed)
    }

    /// Leaves an owner the `most` tickets that last longest.
    pub async fn trim_tickets(&self, kind: &str, owner: &str, most: u32) -> Result<()> {
        let delete = sqlx::query(
            "DELETE FROM tickets WHERE kind = $1 AND owner = $2 AND id NOT IN
             (SELECT id FROM tickets WHERE kind = $1 AND owner = $2 ORDER BY expires_at DESC LIMIT $3)",
        );
        delete.bind(kind).bind(owner).bind(i64::from(most)).execute(&self.main).await.map(drop).map_err(failed)
    }
}
