//! What to tell a person when the database fails.

use skillway_skill::{Code, Problem};

const RESTORE: &str = "restore a backup, or move skillway.db aside to start with no runs, grants, keys or releases";

// SQLite's primary result codes.
const READ_ONLY: u32 = 8;
const IO_ERROR: u32 = 10;
const CORRUPT: u32 = 11;
const FULL: u32 = 13;
const CANNOT_OPEN: u32 = 14;
const NOT_A_DATABASE: u32 = 26;
/// PostgreSQL's `program_limit_exceeded`, which no retry gets past.
const PAST_A_LIMIT: &str = "54000";

pub(crate) fn failed(error: sqlx::Error) -> Problem {
    let (cause, state) = (cause(&error), error.as_database_error().and_then(|error| error.code()).unwrap_or_default());
    // PostgreSQL's codes have five characters, and SQLite's fewer.
    let sqlite = state.parse::<u32>().ok().filter(|_| state.len() < 5).map(|extended| extended & 0xff);
    let (code, way_out) = match sqlite {
        Some(CORRUPT | NOT_A_DATABASE) => return damaged(&cause),
        Some(FULL) => (Code::Unavailable, "; make room on the state folder's disk"),
        Some(IO_ERROR) => (Code::Unavailable, "; check that the state folder's disk works and has room"),
        Some(READ_ONLY | CANNOT_OPEN) => {
            (Code::Io, "; make the state folder writable, or set SKILLWAY_HOME to another")
        }
        _ if matches!(error, sqlx::Error::Configuration(_)) => (Code::InvalidConfig, ""),
        _ if state == PAST_A_LIMIT => (Code::TooLarge, ""),
        _ => (Code::Unavailable, ""),
    };
    Problem::new(code, format!("the state database cannot be used: {cause}{way_out}"))
}

pub(crate) fn cause(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::Io(error) => error.to_string(),
        _ => error.to_string(),
    }
}

pub(crate) fn damaged(cause: &str) -> Problem {
    Problem::new(Code::Io, format!("the state database is damaged ({cause}); {RESTORE}"))
}
