//! `exec`.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use clap::Args;
use skillway::{Code, Options, Problem, Request, Result, Script, Status, Stream, Submission, script_output};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::sync::mpsc;

use super::session::Session;
use super::{advice, conversation, envelope, terminal};

/// What a shell reports for a program whose reader went away.
const CUT_SHORT: u8 = 141;
const LONGEST_HELD_INPUT: u64 = 16 << 20;
const FIRST_BYTE_WAIT: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Exec {
    /// A plain skill's name or id, or the path of its folder
    name: String,
    /// A Python, shell or Node script in the skill's folder, such as scripts/extract.py
    script: String,
    /// The script's arguments; put `--` before them if any starts with a dash
    args: Vec<String>,
}

impl Exec {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let (caller, (echo, printed)) = (session.caller(), mpsc::unbounded_channel());
        let options = Options { echo: (!session.json).then(|| echo.clone()), ..session.options() };
        let (mut runtime, skill) = session.runtime_for(&self.name, options.clone()).await?;
        let mut script = Script { path: self.script, args: self.args, ..Script::default() };
        if !std::io::stdin().is_terminal() {
            if runtime.may_ask_to_confirm(&caller, &skill).await {
                script.stdin = held_input().await?;
            } else {
                (runtime, _) = session.runtime_for(&self.name, Options { forward_stdin: true, ..options }).await?;
            }
        }
        let submission = Submission { request: Request::Exec { skill, script }, yes: false };
        let running = runtime.submit(&caller, submission).await?;
        let cancel = running.canceller();
        let finished = async {
            let envelope = conversation::finish(running).await;
            let _ = echo.send((Stream::Stdout, Vec::new()));
            envelope
        };
        let (envelope, has_printed) = tokio::join!(finished, print_live(printed, || cancel.cancel()));
        if terminal::has_lost_output() && envelope.status != Status::Success {
            return Ok(CUT_SHORT);
        }
        let Some(data) = envelope.data.as_ref().filter(|_| !session.json) else {
            return Ok(envelope::show(session, &envelope));
        };
        // A script that ran on another node is heard only now.
        if !has_printed {
            print(Stream::Stdout, &script_output(data, "stdout"));
            print(Stream::Stderr, &script_output(data, "stderr"));
        }
        if let Some(error) = &envelope.error {
            terminal::note(&format!("{} {}", terminal::red("skillway:"), terminal::safe(&error.message)));
            advice::remedy(session, &envelope, error).inspect(|remedy| terminal::note(remedy));
        }
        Ok(data["exit_code"].as_u64().and_then(|status| status.try_into().ok()).unwrap_or(envelope.exit_status()))
    }
}

/// Prints until an empty piece comes, and says whether there was anything. A slow reader does not hold up the run.
async fn print_live(mut printed: mpsc::UnboundedReceiver<(Stream, Vec<u8>)>, stop: impl Fn()) -> bool {
    let (mut pieces, mut has_printed, mut is_over) = (Vec::new(), false, false);
    while !is_over && printed.recv_many(&mut pieces, usize::MAX).await > 0 {
        is_over = pieces.iter().any(|(_, bytes)| bytes.is_empty());
        has_printed |= pieces.iter().any(|(_, bytes)| !bytes.is_empty());
        let pieces = std::mem::take(&mut pieces);
        let _ =
            tokio::task::spawn_blocking(move || pieces.iter().for_each(|(stream, bytes)| print(*stream, bytes))).await;
        if terminal::has_lost_output() {
            stop();
        }
    }
    has_printed
}

fn print(stream: Stream, bytes: &[u8]) {
    match stream {
        Stream::Stdout => terminal::print_bytes(bytes),
        // There is nowhere left to report a failure to.
        Stream::Stderr => drop(std::io::stderr().write_all(bytes)),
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
