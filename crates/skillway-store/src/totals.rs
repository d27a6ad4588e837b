//! Sums over the journal, added to in the transaction that writes their events. They name no run and no caller.

use skillway_skill::Result;
use sqlx::AssertSqlSafe;

use crate::dialect::indexable;
use crate::pool::Session;
use crate::{Store, failed};

const ROWS_A_STATEMENT: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Total {
    /// The skill or the model that it is about.
    pub subject: String,
    pub measure: String,
    pub label: String,
    pub count: i64,
    pub sum: i64,
}

impl Store {
    /// In the order of their subjects.
    pub async fn totals(&self) -> Result<Vec<Total>> {
        let query = "SELECT subject, measure, label, CAST(SUM(number) AS BIGINT), CAST(SUM(amount) AS BIGINT)
                     FROM totals GROUP BY subject, measure, label ORDER BY subject, measure, label";
        let rows: Vec<(String, String, String, i64, i64)> =
            sqlx::query_as(query).fetch_all(&self.browse).await.map_err(failed)?;
        let total = |(subject, measure, label, count, sum)| Total { subject, measure, label, count, sum };
        Ok(rows.into_iter().map(total).collect())
    }

    /// How many runs have not ended, by status.
    pub async fn open_counts(&self) -> Result<Vec<(String, i64)>> {
        let query = sqlx::query_as("SELECT status, COUNT(*) FROM runs WHERE ended = 0 GROUP BY status ORDER BY status");
        query.fetch_all(&self.browse).await.map_err(failed)
    }
}

/// No two of `totals` may have the same subject, measure and label.
pub(crate) async fn add(connection: &mut Session, totals: &[Total]) -> sqlx::Result<()> {
    // Transactions that lock rows in the same order cannot deadlock.
    let mut totals: Vec<&Total> = totals.iter().collect();
    totals.sort_by_key(|total| (&total.subject, &total.measure, &total.label));
    let shard = connection.dialect().shard();
    for totals in totals.chunks(ROWS_A_STATEMENT) {
        let row = |row: usize| (1..=5).map(|column| format!("${}", 5 * row + column)).collect::<Vec<_>>().join(", ");
        let mut upsert = sqlx::query(AssertSqlSafe(format!(
            "INSERT INTO totals (subject, measure, label, number, amount, shard) VALUES ({}, {shard})
             ON CONFLICT (subject, measure, label, shard)
             DO UPDATE SET number = totals.number + excluded.number, amount = totals.amount + excluded.amount",
            (0..totals.len()).map(row).collect::<Vec<_>>().join(&format!(", {shard}), ("))
        )));
        for total in totals {
            upsert = upsert.bind(indexable(&total.subject)).bind(&total.measure).bind(indexable(&total.label));
            upsert = upsert.bind(total.count).bind(total.sum);
        }
        upsert.execute(&mut *connection).await?;
    }
    Ok(())
}
