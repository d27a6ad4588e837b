//! Takes the last bytes of deleted rows out of the database's files, while calls go on.
//!
//! SQLite zeroes a deleted row, but not the copies left in pages that it was once moved out of. `VACUUM` drops those, and
//! shuts out every writer until it is done. So each table is copied to fresh pages a little at a time instead, and its
//! old pages are freed, which zeroes them whole.

use std::time::{Duration, Instant};

use skillway_skill::{Code, Problem, Result};
use sqlx::{AssertSqlSafe, Executor};

use crate::connect::LONG_WORK;
use crate::dialect::Dialect;
use crate::retention::erased_tables;
use crate::{Store, failed};

/// Begins the name of all that a scrub makes. What a killed one leaves is harmless, and the next removes it.
pub(crate) const TWIN: &str = "twin_";
/// About how long one transaction keeps calls waiting.
const TURN: Duration = Duration::from_millis(40);
const CHECKPOINT_PATIENCE: Duration = Duration::from_secs(10);
/// Bounds a turn that meets far larger rows than the last did.
const MOST_ROWS: i64 = 8192;

impl Store {
    /// Only one process may do this at a time. PostgreSQL only frees the deleted rows' space.
    pub async fn scrub(&self) -> Result<()> {
        if self.main.dialect == Dialect::Postgres {
            return self.main.with_patience(LONG_WORK).execute("VACUUM").await.map(drop).map_err(failed);
        }
        for table in erased_tables() {
            self.drop_twin(table).await.map_err(failed)?;
            let moved = self.move_to_twin(table).await;
            moved.and(self.drop_twin(table).await).map_err(failed)?;
        }
        // While another process makes a checkpoint of its own, SQLite gives up at once.
        let began = Instant::now();
        while began.elapsed() < CHECKPOINT_PATIENCE {
            let checkpoint = sqlx::query_scalar::<_, i64>(self.main.dialect.empty_log());
            if checkpoint.fetch_one(&self.main).await.map_err(failed)? == 0 {
                return Ok(());
            }
            tokio::time::sleep(TURN).await;
        }
        let message = "another process keeps reading the database, so its log could not be emptied";
        Err(Problem::new(Code::Unavailable, message))
    }

    /// Leaves the table with fresh pages, and its twin with the old ones.
    async fn move_to_twin(&self, table: &str) -> sqlx::Result<()> {
        let twin = format!("{TWIN}{table}");
        let parts = "SELECT name, coalesce(sql, '') FROM sqlite_schema WHERE tbl_name = $1 ORDER BY type DESC";
        let parts: Vec<(String, String)> = sqlx::query_as(parts).bind(table).fetch_all(&self.main).await?;
        let columns = sqlx::query_scalar("SELECT group_concat(name) FROM pragma_table_info($1)").bind(table);
        let columns: String = columns.fetch_one(&self.main).await?;
        let copy = format!("INSERT INTO {twin} (rowid, {columns}) SELECT rowid, {columns} FROM {table}");

        let (mut create, mut swap) = (String::new(), String::new());
        for (name, sql) in &parts {
            let other = match sql.is_empty() {
                // SQLite names the index of a key after its table.
                true => name.replacen("sqlite_autoindex_", &format!("sqlite_autoindex_{TWIN}"), 1),
                false => format!("{TWIN}{name}"),
            };
            let sql = sql.replacen(&format!(" {name} "), &format!(" {other} "), 1);
            create += &(sql.replacen(&format!(" ON {table} "), &format!(" ON {twin} "), 1) + ";");
            // Renaming would not do, since an index cannot be renamed.
            let both = format!("name IN ('{name}', '{other}')");
            swap += &format!(
                "WITH pair AS MATERIALIZED (SELECT sum(rootpage) AS pages FROM sqlite_schema WHERE {both} HAVING count(*) = 2)
                 UPDATE sqlite_schema SET rootpage = pages - rootpage FROM pair WHERE {both};"
            );
        }
        let (add, remove) =
            (format!("{copy} WHERE rowid = NEW.rowid"), format!("DELETE FROM {twin} WHERE rowid = OLD.rowid"));
        self.atomically(format!(
            "{create}
             CREATE TRIGGER {twin}_insert AFTER INSERT ON {table} BEGIN {add}; END;
             CREATE TRIGGER {twin}_update AFTER UPDATE ON {table} BEGIN {remove}; {add}; END;
             CREATE TRIGGER {twin}_delete AFTER DELETE ON {table} BEGIN {remove}; END"
        ))
        .await?;
        let is_new = format!("NOT EXISTS (SELECT 1 FROM {twin} WHERE {twin}.rowid = {table}.rowid)");
        self.in_turns(table, &format!("{copy} WHERE rowid > $1 AND rowid <= $2 AND {is_new}")).await?;
        // Dropping the triggers also tells other connections to read the schema again.
        let triggers = drop_triggers(&twin);
        self.atomically(format!("{triggers} PRAGMA writable_schema = ON; {swap} PRAGMA writable_schema = RESET")).await
    }

    async fn drop_twin(&self, table: &str) -> sqlx::Result<()> {
        let twin = format!("{TWIN}{table}");
        let exists = sqlx::query("SELECT name FROM sqlite_schema WHERE name = $1").bind(&twin);
        if exists.fetch_optional(&self.main).await?.is_none() {
            return Ok(());
        }
        self.atomically(drop_triggers(&twin)).await?;
        self.in_turns(&twin, &format!("DELETE FROM {twin} WHERE rowid > $1 AND rowid <= $2")).await?;
        self.atomically(format!("DROP TABLE {twin}")).await
    }

    async fn atomically(&self, statements: String) -> sqlx::Result<()> {
        let mut session = self.main.acquire().await?;
        session.close_on_drop();
        session.execute(sqlx::raw_sql(AssertSqlSafe(format!("BEGIN IMMEDIATE; {statements}")))).await?;
        session.commit().await
    }

    /// Runs a statement on range after range of the rows that a table has now, and leaves others time in between.
    async fn in_turns(&self, table: &str, statement: &str) -> sqlx::Result<()> {
        let last = sqlx::query_scalar(AssertSqlSafe(format!("SELECT coalesce(max(rowid), 0) FROM {table}")));
        let (last, mut done, mut rows): (i64, i64, i64) = (last.fetch_one(&self.main).await?, 0, 64);
        let end = format!(
            "SELECT coalesce((SELECT rowid FROM {table} WHERE rowid > $1 ORDER BY rowid LIMIT 1 OFFSET $2), $3)"
        );
        while done < last {
            let end = sqlx::query_scalar(AssertSqlSafe(end.as_str())).bind(done).bind(rows - 1).bind(last);
            let (end, began): (i64, _) = (end.fetch_one(&self.main).await?, Instant::now());
            sqlx::query(AssertSqlSafe(statement)).bind(done).bind(end).execute(&self.main).await?;
            let took = began.elapsed();
            (done, rows) = (end, if took < TURN { rows * 2 } else { rows / 2 }.clamp(1, MOST_ROWS));
            tokio::time::sleep(took.min(4 * TURN)).await;
        }
        Ok(())
    }
}

fn drop_triggers(twin: &str) -> String {
    ["insert", "update", "delete"].map(|event| format!("DROP TRIGGER IF EXISTS {twin}_{event};")).concat()
}
