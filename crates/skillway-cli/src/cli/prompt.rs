//! `prompt`.

use clap::Args;
use skillway::Result;
use skillway::hosts::{IndexFormat, IndexOptions};

use super::session::Session;
use super::terminal;

#[derive(Args)]
pub struct Prompt {
    /// Its best candidates follow the resident skills [default: the rest of the library does]
    request: Option<String>,
    /// The most tokens to print
    #[arg(long, value_name = "TOKENS", default_value_t = 1000)]
    budget: usize,
    /// The most candidates for the request
    #[arg(long, value_name = "K", default_value_t = 5)]
    top: usize,
    /// text, or tool definitions for openai or anthropic
    #[arg(long, default_value = "text")]
    format: IndexFormat,
}

impl Prompt {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let Self { request, budget, top, format } = self;
        let options = IndexOptions { request, budget, top, format };
        let index = session.runtime()?.prompt_index(&session.caller(), options).await?;
        if session.json {
            terminal::print_json(&index);
        } else if format == IndexFormat::Text {
            terminal::print(&index.text);
        } else {
            terminal::print_json(&index.tools);
        }
        if index.omitted > 0 && !session.json {
            let all = index.omitted + index.skills.len();
            terminal::warn(format!("{} of {all} skills did not fit", index.omitted));
        }
        Ok(0)
    }
}
