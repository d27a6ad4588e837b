//! Fetches the secrets that a call was granted.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde::Deserialize;
use skillway_engine::{Cause, Failure, Redactor};
use skillway_skill::{Code, Problem};

use crate::Runners;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

/// The config's `[secrets.NAME]`. A secret that is not listed is the environment variable of its name.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SecretSource {
    /// The environment variable that holds it.
    Env(String),
    /// A program and its arguments, which print it. It runs for each call, in the config's folder and outside the
    /// sandbox, so it can mint a short-lived secret.
    Command(Vec<String>),
}

/// Values by name. It has no `Debug`, so that it cannot be logged by accident.
pub(crate) struct Secrets(pub BTreeMap<String, String>);

impl Secrets {
    pub fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        for value in self.0.values() {
            redactor.hide(value);
            // A webhook's key is its path, which a server may repeat without the rest of the URL.
            let url = reqwest::Url::parse(value).ok().filter(|url| url.scheme().starts_with("http"));
            url.iter().filter(|url| url.path().len() >= 16).for_each(|url| redactor.hide(url.path()));
        }
        redactor
    }
}

pub(crate) async fn read(names: &[String], runners: &Runners) -> Result<Secrets, Failure> {
    let variable = |name: &str| match std::env::var(name) {
        // A `.env` file with Windows line ends leaves one on each value.
        Ok(value) => Ok(value.trim_end_matches('\r').to_owned()),
        Err(_) => Err(format!("the environment variable {name} is not set")),
    };
    let mut secrets = BTreeMap::new();
    for name in names {
        let value = match runners.secrets.get(name) {
            None => variable(name),
            Some(SecretSource::Env(other)) => variable(other),
            Some(SecretSource::Command(line)) => mint(line, &runners.config_folder).await,
        };
        let missing = |why| Problem::new(Code::MissingDependency, format!("the secret {name} cannot be had: {why}"));
        secrets.insert(name.clone(), value.map_err(|why| Failure::new(Cause::NotReached, missing(why)))?);
    }
    Ok(Secrets(secrets))
}

/// What the command prints stays out of every error, since it may hold the secret.
async fn mint(line: &[String], folder: &Path) -> Result<String, String> {
    let [program, args @ ..] = line else { return Err("its command is empty".to_owned()) };
    let mut command = tokio::process::Command::new(program);
    let output = command.args(args).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true).output();
    let output = (tokio::time::timeout(COMMAND_TIMEOUT, output).await)
        .map_err(|_| format!("`{program}` timed out"))?
        .map_err(|error| format!("`{program}` did not start: {error}"))?;
    if !output.status.success() {
        return Err(format!("`{program}` ended with {}", output.status));
    }
    Ok(skillway_skill::decode_text(&output.stdout).trim().to_owned())
}
