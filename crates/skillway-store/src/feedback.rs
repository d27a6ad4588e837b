//! What people have taught the router.

use jiff::Timestamp;
use serde::Serialize;
use skillway_skill::Result;

use crate::marks::{FEEDBACK, advance};
use crate::{Store, failed, time};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Feedback {
    pub id: i64,
    pub at: Timestamp,
    pub caller: String,
    pub request: String,
    /// `None` when no skill should take the request.
    pub skill: Option<String>,
    pub skill_id: Option<String>,
}

type Row = (i64, i64, String, String, Option<String>, Option<String>);

impl Store {
    /// Oldest first.
    pub async fn feedback(&self) -> Result<Vec<Feedback>> {
        let query = sqlx::query_as("SELECT id, at, caller, request, skill, skill_id FROM feedback ORDER BY id");
        let rows: Vec<Row> = query.fetch_all(&self.main).await.map_err(failed)?;
        let feedback = |(id, at, caller, request, skill, skill_id): Row| Feedback {
            id,
            at: time(at),
            caller,
            request,
            skill,
            skill_id,
        };
        Ok(rows.into_iter().map(feedback).collect())
    }

    /// Gives it the next id, whatever it had.
    pub async fn add_feedback(&self, feedback: Feedback) -> Result<Feedback> {
        let mut transaction = self.main.begin().await.map_err(failed)?;
        // Writers queue for the mark's row, so no two choose the same id.
        advance(&mut transaction, FEEDBACK).await?;
        let insert = sqlx::query_scalar(
            "INSERT INTO feedback (id, at, caller, request, skill, skill_id)
             VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM feedback), $1, $2, $3, $4, $5) RETURNING id",
        );
        let insert = insert.bind(feedback.at.as_microsecond()).bind(&feedback.caller).bind(&feedback.request);
        let insert = insert.bind(&feedback.skill).bind(&feedback.skill_id);
        let id = insert.fetch_one(&mut *transaction).await.map_err(failed)?;
        transaction.commit().await.map_err(failed)?;
        Ok(Feedback { id, ..feedback })
    }

    pub async fn remove_feedback(&self, id: i64) -> Result<()> {
        let mut transaction = self.main.begin().await.map_err(failed)?;
        advance(&mut transaction, FEEDBACK).await?;
        sqlx::query("DELETE FROM feedback WHERE id = $1").bind(id).execute(&mut *transaction).await.map_err(failed)?;
        transaction.commit().await.map_err(failed)
    }
}
