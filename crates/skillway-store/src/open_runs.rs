//! Finds runs that have not ended, without reading those that have.

use skillway_engine::Status;
use skillway_skill::Result;

use crate::{Store, failed};

impl Store {
    /// The id and caller of each, oldest first.
    pub async fn open_runs(&self, status: Status) -> Result<Vec<(String, String)>> {
        let query = sqlx::query_as("SELECT id, caller FROM runs WHERE ended = 0 AND status = $1 ORDER BY id");
        query.bind(status.as_str()).fetch_all(&self.browse).await.map_err(failed)
    }
}
