//! `store move`.

use clap::Subcommand;
use skillway::{Moved, Result};

use super::session::Session;

#[derive(Subcommand)]
pub enum Store {
    /// Copy this state folder's SQLite database, whole, into an empty PostgreSQL database
    Move {
        /// The database, in place of the config's [store] url; PGPASSWORD keeps its password out of `ps`
        #[arg(long, value_name = "URL")]
        to: Option<String>,
    },
}

impl Store {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let Self::Move { to } = self;
        let moved = session.runtime()?.move_store(&session.caller(), to.as_deref()).await?;
        session.print(&moved, |Moved { to: address, tables }| {
            let next = if to.is_some() { " Set `url` under [store] in the config to use it." } else { "" };
            let (rows, tables) = (tables.values().sum::<u64>(), tables.len());
            format!("Moved {rows} rows of {tables} tables to {address}. The SQLite file is as it was.{next}")
        });
        Ok(0)
    }
}
