//! What tells a node that its copies of releases and feedback are out of date, and which.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillway_engine::rollout::Release;
use skillway_skill::Result;

use crate::{Pin, Store, decode, failed};

pub(crate) const RELEASES: &str = "releases";
pub(crate) const FEEDBACK: &str = "feedback";
const ERASED: &str = "erased";

/// Each is another number after every change, and 0 before the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marks {
    pub releases: i64,
    pub feedback: i64,
    /// Feedback was erased, so that no trace of its words may be kept.
    pub erased: i64,
}

/// How many things have been done to the releases of one name, and when the latest was.
pub type ReleaseStamp = (i64, i64);

/// A mark follows the clock, so that another database, or this one put back from a backup, does not repeat one.
pub(crate) async fn advance(connection: &mut crate::pool::Session, subject: &'static str) -> Result<()> {
    let upsert = sqlx::query(
        "INSERT INTO marks (subject, mark) VALUES ($1, $2)
         ON CONFLICT (subject) DO UPDATE SET mark = CASE WHEN marks.mark < $2 THEN $2 ELSE marks.mark + 1 END",
    );
    upsert.bind(subject).bind(Timestamp::now().as_microsecond()).execute(connection).await.map(drop).map_err(failed)
}

impl Store {
    pub async fn marks(&self) -> Result<Marks> {
        let query = sqlx::query_as("SELECT subject, mark FROM marks");
        let rows: Vec<(String, i64)> = query.fetch_all(&self.main).await.map_err(failed)?;
        let mark = |subject| rows.iter().find(|row| row.0 == subject).map_or(0, |row| row.1);
        Ok(Marks { releases: mark(RELEASES), feedback: mark(FEEDBACK), erased: mark(ERASED) })
    }

    pub async fn mark_erased(&self) -> Result<()> {
        advance(&mut *self.main.acquire().await.map_err(failed)?, ERASED).await
    }

    /// By name.
    pub async fn release_stamps(&self) -> Result<BTreeMap<String, ReleaseStamp>> {
        let query = sqlx::query_as("SELECT name, COUNT(*), MAX(at) FROM release_log GROUP BY name");
        let rows: Vec<(String, i64, i64)> = query.fetch_all(&self.browse).await.map_err(failed)?;
        Ok(rows.into_iter().map(|(name, events, latest)| (name, (events, latest))).collect())
    }

    /// Lowest version first.
    pub async fn releases_of(&self, name: &str) -> Result<Vec<Release>> {
        let query = sqlx::query_scalar("SELECT body FROM releases WHERE name = $1").bind(name);
        let bodies: Vec<String> = query.fetch_all(&self.browse).await.map_err(failed)?;
        let mut releases = bodies.iter().map(|body| decode(body)).collect::<Result<Vec<Release>>>()?;
        releases.sort_by_cached_key(Release::rank);
        Ok(releases)
    }

    pub async fn pins_of(&self, name: &str) -> Result<Vec<Pin>> {
        let query = sqlx::query_as("SELECT caller, version FROM release_pins WHERE name = $1").bind(name);
        let mut rows: Vec<(String, String)> = query.fetch_all(&self.browse).await.map_err(failed)?;
        // Databases differ in how they order text, and the first pin that fits a caller counts.
        rows.sort();
        Ok(rows.into_iter().map(|(caller, version)| Pin { name: name.to_owned(), caller, version }).collect())
    }
}
