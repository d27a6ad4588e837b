//! `exec`.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use clap::Args;
use skillway::{Code, Options, Problem, Request, Result, Runtime, Script, Submission, script_output};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::session::Session;
use super::{conversation, envelope, terminal};

const LONGEST_HELD_INPUT: u64 = 16 << 20;
const FIRST_BYTE_WAIT: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Exec {
    /// A plain skill's name or id
    name: String,
    /// A Python, shell or Node script in the skill's folder, such as scripts/extract.py
    script: String,
    /// The script's arguments; put `--` before them if any starts with a dash
    args: Vec<String>,
}

impl Exec {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let (mut runtime, caller) = (session.runtime()?, session.caller());
        let mut script = Script { path: self.script, args: self.args, ..Script::default() };
        if !std::io::stdin().is_terminal() {
            if runtime.may_ask_to_confirm(&caller, &self.name).await {
                script.stdin = held_input().await?;
            } else {
                runtime = Runtime::open(Options { forward_stdin: true, ..session.options() })?;
            }
        }
        let submission = Submission { request: Request::Exec { skill: self.name, script }, yes: false };
        let envelope = conversation::finish(runtime.submit(&caller, submission).await?).await;
        let Some(data) = envelope.data.as_ref().filter(|_| !session.json) else {
            return Ok(envelope::show(session, &envelope));
        };
        terminal::print_bytes(&script_output(data, "stdout"));
        // There is nowhere left to report a failure to.
        let _ = std::io::stderr().write_all(&script_output(data, "stderr"));
        if let Some(error) = &envelope.error {
            terminal::note(&format!("{} {}", terminal::red("skillway:"), terminal::safe(&error.message)));
        }
        Ok(data["exit_code"].as_u64().and_then(|status| status.try_into().ok()).unwrap_or(envelope.exit_status()))
    }
}

/// An approval covers the input, and may come from another process, so the input must be in the journal.
async fn held_input() -> Result<String> {
    let (mut input, mut text) = (BufReader::new(tokio::io::stdin()), String::new());
    if tokio::time::timeout(FIRST_BYTE_WAIT, input.fill_buf()).await.is_err() {
        terminal::warn("nothing has come on standard input, so the script gets none");
        return Ok(text);
    }
    let read = input.take(LONGEST_HELD_INPUT + 1).read_to_string(&mut text).await;
    if read.map_err(|error| Problem::io("read", "standard input".as_ref(), error))? as u64 > LONGEST_HELD_INPUT {
        return Err(Problem::new(Code::TooLarge, "input that waits for approval is limited to 16 MiB"));
    }
    Ok(text)
}
