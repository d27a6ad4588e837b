//! The SQL, and the limits on text, in which the two databases differ.

use std::sync::Arc;

use sqlx::any::AnyArguments;
use sqlx::any::AnyRow;
use sqlx_core::any::AnyValueKind;

use crate::Durability;

/// A noncharacter. PostgreSQL's text cannot hold NUL, so that is kept as this and `0`, and this as itself and `1`.
const ESCAPE: char = '\u{ffff}';
/// An entry of a PostgreSQL index holds 2,704 bytes, and ours have up to three texts.
const LONGEST_KEY: usize = 800;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    /// Run on each new connection.
    pub fn settings(self) -> &'static str {
        match self {
            // `secure_delete` leaves no erased text behind in the file. A short log is quick for the next process to read.
            Self::Sqlite => {
                "PRAGMA busy_timeout = 30000; PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 256;
                 PRAGMA synchronous = NORMAL"
            }
            // A node that freezes or vanishes must give up its rows and its locks. An asynchronous commit could be lost
            // in a crash of the server after its caller was told of it.
            Self::Postgres => {
                "SET default_transaction_isolation = 'read committed'; SET idle_in_transaction_session_timeout = '10s';
                 SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
                 SET tcp_user_timeout = 25000; SET client_min_messages = error;
                 SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
            }
        }
    }

    /// What to run before and after a commit, if the connection's own setting does not make it durable enough.
    pub fn around_commit(self, durability: Durability) -> Option<[&'static str; 2]> {
        (self == Self::Sqlite && durability == Durability::Synced)
            .then_some(["PRAGMA synchronous = FULL", "PRAGMA synchronous = NORMAL"])
    }

    /// Text sorts by its bytes, whatever the server's locale.
    pub fn migration(self, sql: &str) -> String {
        match self {
            Self::Sqlite => sql.to_owned(),
            Self::Postgres => sql.replace(" TEXT", " TEXT COLLATE \"C\""),
        }
    }

    /// PostgreSQL has statistics to choose by.
    pub fn indexed_by(self, index: &str) -> String {
        if self == Self::Sqlite { format!("INDEXED BY {index}") } else { String::new() }
    }

    /// Ends a `SELECT` of rows to tidy away, so that it leaves those alone which another transaction has.
    pub fn skip_locked(self) -> &'static str {
        if self == Self::Sqlite { "" } else { "FOR UPDATE SKIP LOCKED" }
    }

    /// Which of a total's rows this connection adds to. A row stays locked until its commit is on disk.
    pub fn shard(self) -> &'static str {
        if self == Self::Sqlite { "0" } else { "pg_backend_pid() % 32" }
    }

    /// Empties the write-ahead log, and gives 0 unless a reader prevented that. PostgreSQL's log is its operator's.
    pub fn empty_log(self) -> &'static str {
        if self == Self::Sqlite { "PRAGMA wal_checkpoint(TRUNCATE)" } else { "SELECT CAST(0 AS BIGINT)" }
    }

    pub fn escape(self, arguments: &mut AnyArguments) {
        for value in arguments.values.0.iter_mut().filter(|_| self == Self::Postgres) {
            let text = match &*value {
                AnyValueKind::Text(text) => text.as_str(),
                AnyValueKind::TextSlice(text) => text,
                _ => continue,
            };
            if text.contains('\0') || text.contains(ESCAPE) {
                *value = AnyValueKind::Text(Arc::new(text.replace(ESCAPE, "\u{ffff}1").replace('\0', "\u{ffff}0")));
            }
        }
    }

    pub fn unescape(self, row: &mut AnyRow) {
        for value in row.values.iter_mut().filter(|_| self == Self::Postgres) {
            if let AnyValueKind::Text(text) = &mut value.kind
                && text.contains(ESCAPE)
            {
                *text = Arc::new(text.replace("\u{ffff}0", "\0").replace("\u{ffff}1", "\u{ffff}"));
            }
        }
    }
}

/// A name as an indexed column holds it: itself, or if it is too long, its start and a hash of the whole.
pub(crate) fn indexable(name: &str) -> String {
    if name.len() + 3 * name.matches(['\0', ESCAPE]).count() <= LONGEST_KEY {
        return name.to_owned();
    }
    format!("{}…{}", &name[..name.floor_char_boundary(LONGEST_KEY / 8)], skillway_engine::fingerprint(name.into()))
}
