//! `index`.

use clap::Args;
use skillway::{Indexed, Result};

use super::session::Session;
use super::terminal::counted;

#[derive(Args)]
pub struct Index {
    /// Also get ready for requests that are not in English (a 471 MB model)
    #[arg(long)]
    multilingual: bool,
    /// Print nothing, and leave at once if another process is already doing this
    #[arg(long)]
    background: bool,
}

impl Index {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let runtime = session.runtime()?;
        if !self.background {
            session.print(&runtime.index(self.multilingual).await?, text);
        } else if let Some(_claim) = runtime.claim_background_work() {
            runtime.index(self.multilingual).await?;
        }
        Ok(0)
    }
}

fn text(indexed: &Indexed) -> String {
    let mut text = format!(
        "Indexed {}{}.",
        counted(indexed.skills, "skill"),
        if indexed.encoder { "" } else { ", by keywords only" }
    );
    if indexed.problems > 0 {
        text += &format!(" `skillway list` shows {} in their files.", counted(indexed.problems, "problem"));
    }
    text
}
