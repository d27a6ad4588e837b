//! Opens the database and brings its tables up to date.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use skillway_skill::{Code, Problem, Result};
use sqlx::any::AnyPoolOptions;
use sqlx::{AnyPool, Executor};

use crate::{Store, failed};

/// A released migration never changes. The format's version is how many have been applied.
const MIGRATIONS: &[&str] = &[include_str!("../migrations/0001_initial.sql")];

/// `secure_delete` leaves no erased text behind in the file. A short log is quick for the next process to read.
const PRAGMAS: &str = "PRAGMA busy_timeout = 30000; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 256";

impl Store {
    /// Where the database of a state folder is.
    pub fn file(state: &Path) -> PathBuf {
        state.join("skillway.db")
    }

    /// Opens the SQLite database in a state folder that exists, creating it if need be.
    pub async fn open(state: &Path) -> Result<Self> {
        let file = Self::file(state);
        let open = async {
            sqlx::any::install_default_drivers();
            let path = percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
            let url = format!("sqlite:{path}?mode=rwc");
            let store = Self { main: pool(&url, 1)?, browse: pool(&url, 4)? };
            if store.version().await.ok() != Some(MIGRATIONS.len()) {
                store.migrate(state).await?;
            }
            // A database that cannot be written to just now can still be read.
            let _ = store.sweep().await;
            Ok(store)
        };
        open.await.map_err(|problem: Problem| problem.context(file.display()))
    }

    async fn version(&self) -> Result<usize> {
        let version: i64 =
            sqlx::query_scalar("SELECT version FROM format").fetch_one(&self.main).await.map_err(failed)?;
        Ok(usize::try_from(version).unwrap_or(usize::MAX))
    }

    async fn migrate(&self, state: &Path) -> Result<()> {
        // Switching to the write-ahead log does not wait for other processes, so they take turns here.
        let path = state.join("migrate.lock");
        let turn = tokio::task::spawn_blocking(move || {
            let locked = std::fs::File::create(&path).and_then(|file| file.lock().map(|()| file));
            locked.map_err(|error| Problem::io("lock", &path, error))
        });
        let _turn = turn.await.map_err(|error| Problem::new(Code::Internal, error.to_string()))??;
        let prepare = "PRAGMA journal_mode = WAL;
            CREATE TABLE IF NOT EXISTS format (version BIGINT NOT NULL);
            INSERT INTO format SELECT 0 WHERE NOT EXISTS (SELECT 1 FROM format)";
        self.main.execute(prepare).await.map_err(failed)?;

        let version = self.version().await?;
        let Some(pending) = MIGRATIONS.get(version..) else {
            let known = MIGRATIONS.len();
            let message =
                format!("a newer Skillway wrote this (format {version}; this one reads up to {known}), so upgrade");
            return Err(Problem::new(Code::Conflict, message));
        };
        let mut transaction = self.main.begin_with("BEGIN IMMEDIATE").await.map_err(failed)?;
        for &migration in pending {
            transaction.execute(migration).await.map_err(failed)?;
            transaction.execute("UPDATE format SET version = version + 1").await.map_err(failed)?;
        }
        transaction.commit().await.map_err(failed)
    }
}

fn pool(url: &str, connections: u32) -> Result<AnyPool> {
    AnyPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(Duration::from_secs(60))
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
        .after_connect(|connection, _| Box::pin(async move { connection.execute(PRAGMAS).await.map(drop) }))
        .connect_lazy(url)
        .map_err(failed)
}
