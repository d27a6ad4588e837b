//! `ask` and `run`.

use std::io::Read;

use clap::Args;
use serde_json::Value;
use skillway::{Code, Problem, Request, Result, Runtime, Submission};

use super::conversation;
use super::session::Session;

const LONGEST_INPUT: u64 = 16 << 20;

#[derive(Args)]
pub struct Ask {
    /// What you want, in English or Chinese
    request: String,
    /// Use this skill, and only fill its parameters from the request
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    #[command(flatten)]
    call: CallOptions,
}

#[derive(Args)]
pub struct Run {
    /// A skill's name or id, or the path of its folder
    name: String,
    /// The input, as a JSON object; `-` reads it from standard input
    #[arg(long, value_name = "JSON", default_value = "{}")]
    input: String,
    #[command(flatten)]
    call: CallOptions,
}

#[derive(Args)]
struct CallOptions {
    /// Confirm writes in advance; with `ask`, only for a skill that was named or matched by a rule
    #[arg(long, short)]
    yes: bool,
    /// The task that this call is part of, within which repeated and failing calls are stopped
    #[arg(long, value_name = "ID")]
    task: Option<String>,
}

impl Ask {
    pub async fn run(self, session: &Session) -> Result<u8> {
        self.call.submit(session, session.runtime()?, Request::Ask { request: self.request, skill: self.skill }).await
    }
}

impl Run {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let Value::Object(input) = read_input(&self.input)? else {
            return Err(Problem::new(
                Code::InvalidInput,
                "--input must be a JSON object, such as {\"name\": \"value\"}",
            ));
        };
        let (runtime, skill) = session.runtime_for(&self.name, session.options()).await?;
        self.call.submit(session, runtime, Request::Run { skill, input }).await
    }
}

impl CallOptions {
    async fn submit(self, session: &Session, runtime: Runtime, request: Request) -> Result<u8> {
        let mut caller = session.caller();
        caller.context.task = self.task;
        let running = runtime.submit(&caller, Submission { request, yes: self.yes }).await?;
        Ok(conversation::hold(session, &runtime, &caller, running).await)
    }
}

/// The value of `--input`.
pub fn read_input(argument: &str) -> Result<Value> {
    let mut text = argument.to_owned();
    if argument == "-" {
        let mut bytes = Vec::new();
        let read = std::io::stdin().take(LONGEST_INPUT + 1).read_to_end(&mut bytes);
        if read.map_err(|error| Problem::io("read", "standard input".as_ref(), error))? as u64 > LONGEST_INPUT {
            return Err(Problem::new(Code::TooLarge, "--input is larger than the limit of 16 MiB"));
        }
        text = skillway::skill::exact_text(&bytes).map_err(|problem| problem.context("--input"))?;
    }
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        let hint = skillway::skill::json_hint(text.as_bytes(), &error);
        let example = r#"'{"name": "value"}'"#;
        Problem::new(Code::InvalidInput, format!("--input is not valid JSON: {error}{hint}; write it like {example}"))
    })
}
