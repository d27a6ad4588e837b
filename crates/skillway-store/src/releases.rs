//! Releases, their files, pins and canary trials.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillway_engine::rollout::{Release, Tally, Trial};
use skillway_engine::{Caller, Entry, Event};
use skillway_skill::Result;

use crate::{Store, decode, encode, failed};

/// Something that was done to a release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseEvent {
    pub name: String,
    pub what: String,
    pub by: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pin {
    pub name: String,
    /// A key's or an agent's name.
    pub caller: String,
    pub version: String,
}

impl Pin {
    /// A key may be named as `runs` shows it, too.
    pub fn is_for(&self, caller: &Caller) -> bool {
        self.caller == caller.context.caller || self.caller == caller.name()
    }
}

async fn log(connection: &mut crate::pool::Session, event: &ReleaseEvent) -> Result<()> {
    crate::marks::advance(connection, crate::marks::RELEASES).await?;
    let insert = sqlx::query("INSERT INTO release_log (name, at, body) VALUES ($1, $2, $3)");
    insert
        .bind(&event.name)
        .bind(event.at.as_microsecond())
        .bind(encode(event)?)
        .execute(connection)
        .await
        .map(drop)
        .map_err(failed)
}

impl Store {
    pub async fn releases(&self) -> Result<Vec<Release>> {
        let bodies: Vec<String> = sqlx::query_scalar("SELECT body FROM releases ORDER BY name, version, revision")
            .fetch_all(&self.browse)
            .await
            .map_err(failed)?;
        bodies.iter().map(|body| decode(body)).collect()
    }

    /// Adds or updates a release, along with the record of why. A new one comes with its archive and the digest of that.
    pub async fn put_release(
        &self,
        release: &Release,
        archive: Option<(&[u8], String)>,
        event: &ReleaseEvent,
    ) -> Result<()> {
        let mut transaction = self.main.begin().await.map_err(failed)?;
        if let Some((archive, archive_digest)) = archive {
            let insert = sqlx::query(
                "INSERT INTO packages (digest, archive_digest, archive) VALUES ($1, $2, $3) ON CONFLICT (digest) DO NOTHING",
            );
            insert
                .bind(&release.digest)
                .bind(archive_digest)
                .bind(archive)
                .execute(&mut *transaction)
                .await
                .map_err(failed)?;
            let reset = sqlx::query("DELETE FROM canary_tallies WHERE canary = $1").bind(&release.digest);
            reset.execute(&mut *transaction).await.map_err(failed)?;
        }
        let upsert = sqlx::query(
            "INSERT INTO releases (name, version, revision, body) VALUES ($1, $2, $3, $4)
             ON CONFLICT (name, version, revision) DO UPDATE SET body = $4",
        );
        let upsert = upsert.bind(&release.name).bind(&release.version).bind(i64::from(release.revision));
        upsert.bind(encode(release)?).execute(&mut *transaction).await.map_err(failed)?;
        log(&mut transaction, event).await?;
        transaction.commit().await.map_err(failed)
    }

    pub async fn package(&self, digest: &str) -> Result<Vec<u8>> {
        let query = sqlx::query_scalar("SELECT archive FROM packages WHERE digest = $1").bind(digest);
        query.fetch_one(&self.browse).await.map_err(failed)
    }

    pub async fn archive_digest(&self, digest: &str) -> Result<String> {
        let query = sqlx::query_scalar("SELECT archive_digest FROM packages WHERE digest = $1").bind(digest);
        query.fetch_one(&self.browse).await.map_err(failed)
    }

    /// The words and caller of those among the newest runs that began with words and have ended, by when their
    /// sensitive values are gone.
    pub async fn recent_requests(&self, runs: u32) -> Result<Vec<(String, String)>> {
        let query = sqlx::query_scalar(
            "SELECT body FROM events JOIN (SELECT id FROM runs WHERE ended = 1 ORDER BY id DESC LIMIT $1) AS newest
             ON run_id = newest.id AND seq = 0 ORDER BY run_id DESC",
        );
        let bodies: Vec<String> = query.bind(i64::from(runs)).fetch_all(&self.browse).await.map_err(failed)?;
        let request = |body: &String| match decode::<Entry>(body).ok()?.event {
            Event::Requested(origin) => Some((origin.request?, origin.caller.name().to_owned())),
            _ => None,
        };
        Ok(bodies.iter().filter_map(request).collect())
    }

    /// Oldest first.
    pub async fn release_log(&self, name: &str) -> Result<Vec<ReleaseEvent>> {
        let query = sqlx::query_scalar("SELECT body FROM release_log WHERE name = $1 ORDER BY at").bind(name);
        let bodies: Vec<String> = query.fetch_all(&self.browse).await.map_err(failed)?;
        bodies.iter().map(|body| decode(body)).collect()
    }

    pub async fn pins(&self) -> Result<Vec<Pin>> {
        let query = sqlx::query_as("SELECT name, caller, version FROM release_pins ORDER BY name, caller");
        let rows: Vec<(String, String, String)> = query.fetch_all(&self.browse).await.map_err(failed)?;
        Ok(rows.into_iter().map(|(name, caller, version)| Pin { name, caller, version }).collect())
    }

    /// With no `version`, removes the caller's pin.
    pub async fn put_pin(&self, caller: &str, version: Option<&str>, event: &ReleaseEvent) -> Result<()> {
        let mut transaction = self.main.begin().await.map_err(failed)?;
        let delete = sqlx::query("DELETE FROM release_pins WHERE name = $1 AND caller = $2");
        delete.bind(&event.name).bind(caller).execute(&mut *transaction).await.map_err(failed)?;
        if let Some(version) = version {
            let insert = sqlx::query(
                "INSERT INTO release_pins (name, caller, version) VALUES ($1, $2, $3)
                 ON CONFLICT (name, caller) DO UPDATE SET version = $3",
            );
            insert.bind(&event.name).bind(caller).bind(version).execute(&mut *transaction).await.map_err(failed)?;
        }
        log(&mut transaction, event).await?;
        transaction.commit().await.map_err(failed)
    }

    pub async fn count_trial_call(&self, canary: &str, is_canary: bool, has_failed: bool) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO canary_tallies (canary, is_canary, calls, failures) VALUES ($1, $2, 1, $3)
             ON CONFLICT (canary, is_canary)
             DO UPDATE SET calls = canary_tallies.calls + 1, failures = canary_tallies.failures + $3",
        );
        upsert
            .bind(canary)
            .bind(i64::from(is_canary))
            .bind(i64::from(has_failed))
            .execute(&self.main)
            .await
            .map(drop)
            .map_err(failed)
    }

    pub async fn trial(&self, canary: &str) -> Result<Trial> {
        let query =
            sqlx::query_as("SELECT is_canary, calls, failures FROM canary_tallies WHERE canary = $1").bind(canary);
        let rows: Vec<(i64, i64, i64)> = query.fetch_all(&self.main).await.map_err(failed)?;
        let tally = |side| rows.iter().find(|row| row.0 == side).map(|&(_, calls, failures)| Tally { calls, failures });
        Ok(Trial { canary: tally(1).unwrap_or_default(), stable: tally(0).unwrap_or_default() })
    }
}
