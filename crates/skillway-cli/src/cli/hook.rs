//! `hook`. Any status but 0 can block the user's prompt, so every failure ends in a warning and no hint.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use clap::Args;
use serde::de::{IgnoredAny, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use skillway::hosts::{Loading, Refresh};
use skillway::skill::Host;
use skillway::{Caller, Options, Runtime};

use super::session::Session;
use super::terminal;

/// A host writes its input at once, so one that has not by now never will.
const INPUT_WAIT: Duration = Duration::from_secs(1);
/// Only a stalled disk takes this long.
const ANSWER_WAIT: Duration = Duration::from_secs(5);
const INPUT_LIMIT: u64 = 32 << 20;

#[derive(Args)]
pub struct Hook {
    /// The agent that calls: claude, codex or gemini [default: told from the input]
    #[arg(long)]
    host: Option<Host>,
    /// The agent has Skillway's MCP server, so leave out the skills' paths
    #[arg(long)]
    mcp: bool,
    /// The state folder, in place of $SKILLWAY_HOME
    #[arg(long, value_name = "FOLDER")]
    state: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Input {
    prompt: Option<Prompt>,
    cwd: Option<PathBuf>,
    hook_event_name: Option<String>,
    /// Only Codex sends it.
    turn_id: Option<IgnoredAny>,
}

/// A JavaScript host that cuts a text inside an emoji sends half of it, which a `String` would refuse.
struct Prompt(String);

impl<'de> Deserialize<'de> for Prompt {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;
        impl Visitor<'_> for Text {
            type Value = Prompt;

            fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str("text")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Prompt, E> {
                Ok(Prompt(String::from_utf8_lossy(bytes).into_owned()))
            }
        }
        deserializer.deserialize_bytes(Text)
    }
}

/// The event on which a host offers the user's prompt.
pub fn event(host: Host) -> &'static str {
    if host == Host::Gemini { "BeforeAgent" } else { "UserPromptSubmit" }
}

/// Whether a command line that does not parse was meant for the hook.
pub fn is_meant(arguments: &[OsString], is_command: impl Fn(&str) -> bool) -> bool {
    let words: Vec<_> = arguments.iter().map(|argument| argument.to_string_lossy()).collect();
    let is_value = |pair: &&[std::borrow::Cow<'_, str>]| ["--skills", "--config"].contains(&&*pair[0]);
    let command = words.windows(2).filter(|pair| !is_value(pair)).map(|pair| &pair[1]).find(|word| is_command(word));
    // With no command left, an empty variable may have let `--skills` take the word as its value.
    command.map_or_else(|| words.iter().any(|word| word == "hook"), |command| command == "hook")
}

pub fn give_up(cause: impl Display) -> u8 {
    let cause = cause.to_string();
    terminal::warn(format!("skillway hook names no skills: {}", cause.lines().next().unwrap_or_default()));
    0
}

impl Hook {
    pub fn run(self, session: &Session) -> u8 {
        let options = Options { observer: None, hurry: true, ..session.options() };
        let answer = within(INPUT_WAIT, "reading the input", read_input)
            .and_then(|input| within(ANSWER_WAIT, "routing", move || self.answer(input, options)));
        match answer {
            Ok(Some(answer)) => writeln!(std::io::stdout(), "{answer}").map_or_else(give_up, |()| 0),
            Ok(None) => 0,
            Err(cause) => give_up(cause),
        }
    }

    fn answer(self, input: Input, options: Options) -> Result<Option<Value>, String> {
        let host = self.host.unwrap_or(match input.hook_event_name.as_deref() {
            Some(name) if name == event(Host::Gemini) => Host::Gemini,
            _ if input.turn_id.is_some() => Host::Codex,
            _ => Host::Claude,
        });
        let event = input.hook_event_name.as_deref().unwrap_or(event(host));
        let Some(Prompt(prompt)) = input.prompt.filter(|_| Host::ALL.map(self::event).contains(&event)) else {
            return Ok(None);
        };
        let config = options.config.clone();
        // A relative `--skills` starts where the command does, like any other command's.
        let working_folder = input.cwd.filter(|_| options.skills.is_empty());
        let options = Options { host: Some(host), home: self.state, working_folder, ..options };
        let runtime = Runtime::open(options).map_err(|problem| problem.message)?;
        let loading = if self.mcp { Loading::Tools } else { Loading::Files };
        let threads =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?;
        let hint = threads.block_on(runtime.hint(&Caller::named(host.as_str()), &prompt, loading));
        threads.shutdown_background();
        let hint = hint.map_err(|problem| problem.message)?;
        if let Some(refresh) = &hint.refresh
            && let Err(error) = start(refresh, config.as_deref(), runtime.state_folder())
        {
            terminal::warn(format!("cannot start `skillway index`: {error}"));
        }
        Ok(hint.text.map(|text| json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})))
    }
}

/// Does the work on a thread of its own, which may panic or hang without taking the process along.
fn within<T: Send + 'static>(
    wait: Duration,
    what: &str,
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    let (sender, receiver) = mpsc::channel();
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    thread.spawn(move || sender.send(work())).map_err(|error| error.to_string())?;
    receiver.recv_timeout(wait).map_err(|_| format!("{what} did not finish"))?
}

/// Stops at the end of the object, whether or not the host closes the stream.
fn read_input() -> Result<Input, String> {
    let stream = BufReader::with_capacity(1 << 16, std::io::stdin().lock().take(INPUT_LIMIT));
    Input::deserialize(&mut serde_json::Deserializer::from_reader(stream))
        .map_err(|error| format!("the input is not a hook's JSON object (column {})", error.column()))
}

/// The child shares no stream or process group with the hook, so the host neither waits for it nor ends it.
fn start(refresh: &Refresh, config: Option<&Path>, state: &Path) -> std::io::Result<()> {
    let mut command = Command::new(crate::program::path()?);
    command
        .args(["index", "--background"])
        .args(refresh.multilingual.then_some("--multilingual"))
        .env("SKILLWAY_HOME", state);
    for source in &refresh.sources {
        command.args(["--skills", source]);
    }
    if let Some(config) = config {
        command.arg("--config").arg(config);
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn().map(drop)
}
