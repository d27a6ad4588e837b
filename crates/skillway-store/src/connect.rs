//! Opens the database and brings its tables up to date.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use skillway_skill::{Code, Problem, Result};
use sqlx::{AssertSqlSafe, Executor};

use crate::dialect::Dialect;
use crate::faults::damaged;
use crate::locks::Locks;
use crate::pool::{Pool, Session};
use crate::{Address, Store, failed};

/// A released migration never changes. The format's version is how many have been applied.
const MIGRATIONS: &[&str] = &[include_str!("../migrations/0001_initial.sql")];
const MIGRATION_LOCK: &str = "migrate.lock";
/// For migrations, reports and `VACUUM`, while the server shows signs of life.
pub(crate) const LONG_WORK: Duration = Duration::from_secs(3600);

impl Store {
    /// Where the SQLite database of a state folder is.
    pub fn file(state: &Path) -> PathBuf {
        state.join("skillway.db")
    }

    /// Opens the SQLite database in a state folder that exists, creating it if need be.
    pub async fn open(state: &Path) -> Result<Self> {
        let file = Self::file(state);
        let open = async {
            let path = percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
            let mode = if is_frozen(&file) { "mode=ro&immutable=true" } else { "mode=rwc" };
            let pool = |size| Pool::new(Dialect::Sqlite, &format!("sqlite:{path}?{mode}"), size).map_err(failed);
            let (main, browse) = (pool(1)?, pool(4)?);
            // SQLite takes an empty file for a new database, and deletes its log.
            let found = if file.metadata().is_ok_and(|file| file.len() > 0) { format(&main).await.ok() } else { None };
            let identity = match found {
                Some((version, identity)) if version == MIGRATIONS.len() => identity,
                Some((version, _)) if version > MIGRATIONS.len() => return Err(too_new(version)),
                _ => migrate_file(&main, state).await?,
            };
            let store = Self { main, browse, locks: None, identity: identity.into() };
            // A database that cannot be written to just now can still be read.
            let _ = store.sweep().await;
            Ok(store)
        };
        open.await.map_err(|problem: Problem| problem.context(file.display()))
    }

    /// Connects to a PostgreSQL database that exists, with at most so many connections, and makes its tables if need be.
    pub async fn connect(address: &Address, connections: u32) -> Result<Self> {
        if cfg!(not(feature = "postgres")) {
            let message = "this build cannot use PostgreSQL; build Skillway with `--features cluster`";
            return Err(Problem::new(Code::InvalidConfig, message));
        }
        let connect = async {
            let pool = |size| Pool::new(Dialect::Postgres, address.0.as_str(), size).map_err(failed);
            let (main, locks) = (pool(connections.max(2) - 1)?, pool(1)?);
            let browse = main.with_patience(LONG_WORK);
            let mut session = browse.acquire().await.map_err(failed)?;
            let exists = sqlx::query_scalar("SELECT to_regclass('format') IS NOT NULL").fetch_one(&mut *session);
            let found = if exists.await.map_err(failed)? { Some(format(&mut *session).await?) } else { None };
            let identity = match found {
                Some((version, identity)) if version == MIGRATIONS.len() => identity,
                _ => migrate_server(&mut session).await?,
            };
            Ok(Self { locks: Some(Locks::keep(&locks)), main, browse, identity: identity.into() })
        };
        connect.await.map_err(|problem: Problem| problem.context(address))
    }

    /// A random id, made when the database was created.
    pub fn identity(&self) -> String {
        self.identity.to_string()
    }

    /// Reads all of an SQLite database, to find damage that no query has met yet.
    pub async fn check(&self) -> Result<()> {
        if self.browse.dialect == Dialect::Postgres {
            return self.ping().await;
        }
        let check = sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&self.browse);
        let verdict: String = check.await.map_err(failed)?;
        if verdict == "ok" { Ok(()) } else { Err(damaged(verdict.lines().last().unwrap_or_default())) }
    }

    /// Whether the database answers.
    pub async fn ping(&self) -> Result<()> {
        format(&self.browse).await.map(drop)
    }
}

/// The version and the identity.
async fn format(database: impl Executor<'_, Database = sqlx::Any>) -> Result<(usize, String)> {
    let (version, identity): (i64, String) =
        sqlx::query_as("SELECT version, identity FROM format").fetch_one(database).await.map_err(failed)?;
    Ok((usize::try_from(version).unwrap_or(usize::MAX), identity))
}

/// On a read-only file system SQLite cannot make the log that it reads through. With no log there, nobody is writing.
fn is_frozen(file: &Path) -> bool {
    // Not the database itself, since closing any descriptor of it would drop this process's locks.
    let probe = || File::options().append(true).open(file.with_file_name(MIGRATION_LOCK));
    let is_refusal = |kind| matches!(kind, ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied);
    !file.with_extension("db-wal").exists() && probe().is_err_and(|error| is_refusal(error.kind()))
}

async fn migrate_file(pool: &Pool, state: &Path) -> Result<String> {
    // Switching to the write-ahead log does not wait for other processes, so they take turns here.
    let path = state.join(MIGRATION_LOCK);
    let turn = tokio::task::spawn_blocking(move || {
        let opened = File::options().create(true).append(true).open(&path);
        let why = |error| format!("{error}; make the state folder writable, or set SKILLWAY_HOME to another");
        opened.and_then(|file| file.lock().map(|()| file)).map_err(|error| Problem::io("lock", &path, why(error)))
    });
    let turn = turn.await.map_err(|error| Problem::new(Code::Internal, error.to_string()))??;
    // The lock file has a length once the database has tables. Without that mark, only the check below is lost.
    let mark = |is_made: bool| drop(turn.set_len(is_made.into()));
    match Store::file(state).metadata() {
        Ok(file) if file.len() == 0 && turn.metadata().is_ok_and(|turn| turn.len() > 0) => {
            return Err(damaged("the file is empty"));
        }
        Ok(_) => {}
        Err(_) => mark(false),
    }
    let mut session = pool.acquire().await.map_err(failed)?;
    session.close_on_drop();
    session.execute("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE").await.map_err(failed)?;
    migrate(&mut session).await.inspect(|_| mark(true))
}

fn too_new(version: usize) -> Problem {
    let known = MIGRATIONS.len();
    let message = format!("a newer Skillway wrote this (format {version}; this one reads up to {known}), so upgrade");
    Problem::new(Code::Conflict, message)
}

async fn migrate_server(session: &mut Session) -> Result<String> {
    let encoding = sqlx::query_scalar("SELECT current_setting('server_encoding')").fetch_one(&mut *session);
    let encoding: String = encoding.await.map_err(failed)?;
    if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
        let message = format!("the database's encoding is {encoding}; create it with ENCODING 'UTF8'");
        return Err(Problem::new(Code::InvalidConfig, message));
    }
    session.begin().await.map_err(failed)?;
    // The number is "skillway" in ASCII.
    session.execute("SELECT TRUE FROM pg_advisory_xact_lock(8316857034193265017)").await.map_err(failed)?;
    migrate(session).await
}

/// Commits the transaction, which must exclude other migrations, and gives the identity.
async fn migrate(transaction: &mut Session) -> Result<String> {
    let create = "CREATE TABLE IF NOT EXISTS format (version BIGINT NOT NULL, identity TEXT NOT NULL)";
    transaction.execute(create).await.map_err(failed)?;
    let first = sqlx::query("INSERT INTO format SELECT 0, $1 WHERE NOT EXISTS (SELECT 1 FROM format)");
    first.bind(uuid::Uuid::new_v4().simple().to_string()).execute(&mut *transaction).await.map_err(failed)?;

    let (version, identity) = format(&mut *transaction).await?;
    for migration in MIGRATIONS.get(version..).ok_or_else(|| too_new(version))? {
        let sql = sqlx::raw_sql(AssertSqlSafe(transaction.dialect().migration(migration)));
        transaction.execute(sql).await.map_err(failed)?;
        transaction.execute("UPDATE format SET version = version + 1").await.map_err(failed)?;
    }
    transaction.commit().await.map_err(failed)?;
    Ok(identity)
}
