//! `export`.

use std::path::PathBuf;

use clap::Args;
use skillway::Result;

use super::session::Session;
use super::terminal::{self, counted, nearby, red, safe};

#[derive(Args)]
pub struct Export {
    /// The folder to write to; nothing in it is overwritten
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Names, ids or paths of skills [default: the whole library]
    #[arg(value_name = "SKILL")]
    names: Vec<String>,
}

impl Export {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let export = session.runtime()?.export(&session.caller(), &self.names, &self.folder).await?;
        session.print(&export, |export| {
            let index = safe(nearby(&export.index).display());
            format!("Exported {}. Read them back with --skills {index}", counted(export.exported.len(), "skill"))
        });
        if !session.json {
            for skill in &export.exported {
                skill.notes.iter().for_each(|note| terminal::warn(format!("`{}`: {note}", skill.name)));
            }
            for skipped in &export.skipped {
                terminal::note(&format!("{} {}: {}", red("not exported:"), safe(&skipped.id), safe(&skipped.reason)));
            }
        }
        Ok(u8::from(!export.skipped.is_empty()))
    }
}
