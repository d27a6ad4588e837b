//! Copies a whole state from SQLite into an empty database.

use std::collections::BTreeMap;

use skillway_skill::{Code, Problem, Result};
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{AssertSqlSafe, Executor, Row};
use sqlx_core::any::AnyValueKind;

use crate::pool::Session;
use crate::{Store, failed};

const ROWS_A_BATCH: i64 = 1000;
const BYTES_A_BATCH: i64 = 8 << 20;

impl Store {
    /// Copies every table of this SQLite store, all or nothing, and gives the rows of each. Refuses a target that has
    /// data, and gives up if anything is written here meanwhile, since that would be left behind.
    pub async fn copy_to(&self, target: &Store) -> Result<BTreeMap<String, u64>> {
        let mut source = self.main.begin().await.map_err(failed)?;
        let tables =
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'format' AND name NOT GLOB 'sqlite_*'";
        let mut tables: Vec<String> = sqlx::query_scalar(tables).fetch_all(&mut *source).await.map_err(failed)?;
        tables.retain(|table| !table.starts_with(crate::scrub::TWIN));

        let mut target = target.browse.begin().await.map_err(failed)?;
        let exclude = format!(
            "SET LOCAL idle_in_transaction_session_timeout = '10min'; LOCK TABLE \"{}\" IN EXCLUSIVE MODE",
            tables.join("\", \"")
        );
        target.execute(sqlx::raw_sql(AssertSqlSafe(exclude))).await.map_err(failed)?;
        for table in &tables {
            if count(&mut target, table).await? > 0 {
                let message = format!("the target already has data, in `{table}`; move into an empty database");
                return Err(Problem::new(Code::Conflict, message));
            }
        }

        let mut copied = BTreeMap::new();
        for table in tables {
            copy(&mut source, &mut target, &table).await.map_err(|error| failed(error).context(&table))?;
            let (had, has) = (count(&mut source, &table).await?, count(&mut target, &table).await?);
            if had != has {
                return Err(Problem::new(Code::Internal, format!("`{table}` has {had} rows, but {has} arrived")));
            }
            copied.insert(table, has);
        }
        // SQLite refuses to make a writer of a reader that is out of date. This changes no row.
        source.execute("DELETE FROM format WHERE 0 = 1").await.map_err(|error| {
            let is_busy = |code: &str| code.parse::<i32>().is_ok_and(|code| code & 0xff == 5);
            if !error.as_database_error().and_then(|error| error.code()).is_some_and(|code| is_busy(&code)) {
                return failed(error);
            }
            let message = "another process wrote to the state meanwhile, so nothing was moved; stop it and try again";
            Problem::new(Code::Conflict, message)
        })?;
        target.commit().await.map_err(failed)?;
        Ok(copied)
    }
}

async fn count(session: &mut Session, table: &str) -> Result<u64> {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM \"{table}\"")));
    query.fetch_one(session).await.map(i64::unsigned_abs).map_err(failed)
}

async fn copy(source: &mut Session, target: &mut Session, table: &str) -> sqlx::Result<()> {
    let columns = sqlx::query_scalar("SELECT '\"' || name || '\"' FROM pragma_table_info($1)").bind(table);
    let columns: Vec<String> = columns.fetch_all(&mut *source).await?;
    let size = columns.iter().map(|column| format!("COALESCE(OCTET_LENGTH({column}), 0)")).collect::<Vec<_>>();
    let (size, columns) = (size.join(" + "), columns.join(", "));
    let mut after = i64::MIN;
    loop {
        let sizes = format!("SELECT rowid, {size} FROM \"{table}\" WHERE rowid > $1 ORDER BY rowid LIMIT $2");
        let sizes = sqlx::query(AssertSqlSafe(sizes)).bind(after).bind(ROWS_A_BATCH).fetch_all(&mut *source).await?;
        if sizes.is_empty() {
            return Ok(());
        }
        let (first, mut bytes) = (after, 0);
        for row in sizes {
            if bytes < BYTES_A_BATCH {
                (after, bytes) = (row.try_get(0)?, bytes + row.try_get::<i64, _>(1)?);
            }
        }
        let rows = format!("SELECT {columns} FROM \"{table}\" WHERE rowid > $1 AND rowid <= $2 ORDER BY rowid");
        let rows = sqlx::query(AssertSqlSafe(rows)).bind(first).bind(after).fetch_all(&mut *source).await?;
        let (values, arguments) = values(rows);
        let insert = AssertSqlSafe(format!("INSERT INTO \"{table}\" ({columns}) VALUES {values}"));
        sqlx::query_with(insert, arguments).persistent(false).execute(&mut *target).await?;
    }
}

/// NULL is written out, since SQLite does not say of which type it is.
fn values(rows: Vec<AnyRow>) -> (String, AnyArguments) {
    let mut arguments = AnyArguments::default();
    let mut place = |value: AnyValueKind| {
        if matches!(value, AnyValueKind::Null(_)) {
            return "NULL".to_owned();
        }
        arguments.values.0.push(value);
        format!("${}", arguments.values.0.len())
    };
    let row = |row: AnyRow| row.values.into_iter().map(|value| place(value.kind)).collect::<Vec<_>>().join(", ");
    (format!("({})", rows.into_iter().map(row).collect::<Vec<_>>().join("), (")), arguments)
}
