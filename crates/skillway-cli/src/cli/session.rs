//! The options that every command takes.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use skillway::{Caller, Options, Result, Runtime, Traceparent};

use super::{progress, terminal};

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Global options")]
pub struct Session {
    /// A folder of skills or a manifest; repeat it for several [default: the config's, else the agents' usual folders]
    #[arg(long, global = true, value_name = "SOURCE")]
    pub skills: Vec<String>,
    /// The config file [default: $SKILLWAY_CONFIG, else config.toml in the state folder]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Session {
    pub fn options(&self) -> Options {
        Options {
            skills: self.skills.clone(),
            config: self.config.clone(),
            observer: Some(progress::observer()),
            #[cfg(feature = "cluster")]
            dispatcher: Some(skillway_temporal::dispatcher),
            ..Options::default()
        }
    }

    pub fn runtime(&self) -> Result<Runtime> {
        Runtime::open(self.options())
    }

    /// For a skill that is about to run or be trusted. Only a path makes a folder count, never a bare name.
    pub async fn runtime_for(&self, skill: &str, options: Options) -> Result<(Runtime, String)> {
        let runtime = Runtime::open(options)?;
        if skill.contains('/') { runtime.reaching(&self.caller(), skill).await } else { Ok((runtime, skill.into())) }
    }

    /// The system user.
    pub fn caller(&self) -> Caller {
        let name = whoami::username().unwrap_or_else(|_| "local".to_owned());
        let mut caller = Caller::named(&name);
        caller.context.user = Some(name);
        caller.context.timezone = jiff::tz::TimeZone::system().iana_name().map(str::to_owned);
        caller.traceparent = std::env::var("TRACEPARENT").ok().as_deref().and_then(Traceparent::parse);
        caller
    }

    /// Prints a result as one line of JSON, or as `text` gives it for a person.
    pub fn print<T: Serialize>(&self, result: &T, text: impl FnOnce(&T) -> String) {
        if self.json { terminal::print_json(result) } else { terminal::print(&text(result)) }
    }
}

/// Reads an option's value as the name that JSON has for it.
pub fn one_of<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    let choices = |error: serde_json::Error| error.to_string().replace(&format!("unknown variant `{text}`, "), "");
    serde_json::from_value(text.into()).map_err(choices)
}
