//! `publish` and `release`, on this machine or on a server.

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{Args, Subcommand};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use skillway::Result;
use skillway::release::{Published, Release, ReleaseAction, ReleaseState, Releases};
use skillway::share::{Method, Server};

use super::diff;
use super::session::Session;
use super::terminal::{bold, clip, dim, green, safe, table, yellow};

#[derive(Args)]
pub struct Remote {
    /// Act on this Skillway server, with the key in $SKILLWAY_KEY
    #[arg(long, global = true, value_name = "URL")]
    server: Option<String>,
}

impl Remote {
    fn server(&self) -> Result<Option<Server>> {
        self.server.as_ref().map(|url| Server::new(url, std::env::var("SKILLWAY_KEY").ok())).transpose()
    }
}

async fn post<T: DeserializeOwned>(server: &Server, path: &[&str], body: Value) -> Result<T> {
    server.json(server.request(Method::POST, ["v1", "releases"].iter().chain(path).copied()).json(&body)).await
}

#[derive(Args)]
pub struct Publish {
    /// A skill's name, id or folder
    name: String,
    /// Give it only this share of tasks, and roll it back if it does clearly worse
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(1..=100))]
    canary: Option<u8>,
    #[command(flatten)]
    remote: Remote,
}

impl Publish {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let caller = session.caller();
        let (runtime, skill) = session.runtime()?.reaching(&caller, &self.name).await?;
        let published: Published = match self.remote.server()? {
            None => runtime.publish(&caller, &skill, self.canary).await?,
            Some(server) => {
                let archive = BASE64_STANDARD.encode(runtime.pack(&caller, &skill).await?);
                let name = runtime.skill(&caller, &skill).await?.name;
                post(&server, &[], json!({ "archive": archive, "name": name, "canary_percent": self.canary })).await?
            }
        };
        session.print(&published, |published| {
            format!("{}\n\n{}", diff::text(&published.diff, false), line(&published.release))
        });
        Ok(0)
    }
}

#[derive(Args)]
pub struct ReleaseCommand {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Subcommand)]
enum Action {
    /// List the releases; for one skill, also its canary's figures and its history
    List {
        /// A skill's name
        name: Option<String>,
    },
    /// Find releases by what they do
    Search {
        /// What the skill should do
        words: String,
    },
    /// Show what a release changes, as its reviewer should see it
    Diff {
        /// NAME or NAME@VERSION
        reference: String,
    },
    /// Let a release that waits for review go out
    Approve(Change),
    /// Refuse a release that waits for review
    Reject(Change),
    /// Give the canary all tasks, or bring back NAME@VERSION after a rollback
    Promote(Change),
    /// Take back the canary, or else the current release
    Rollback(Change),
    /// Mark a release as one to move away from
    Deprecate(Change),
    /// Hold a key or an agent at NAME@VERSION; a bare NAME lets it go
    Pin {
        /// NAME@VERSION, or NAME to let it go
        reference: String,
        /// The key's or agent's name
        #[arg(long = "for", visible_aliases = ["key", "agent"], value_name = "CALLER")]
        caller: String,
    },
}

#[derive(Args)]
struct Change {
    /// NAME or NAME@VERSION
    reference: String,
    /// Act only on the files with this digest, as `release diff` shows it
    #[arg(long)]
    digest: Option<String>,
}

impl ReleaseCommand {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let (server, caller) = (self.remote.server()?, session.caller());
        let get = |server: &Server, path: &[&str]| {
            server.request(Method::GET, ["v1", "releases"].iter().chain(path).copied())
        };
        let listing = match (self.action, &server) {
            (Action::List { name }, None) => session.runtime()?.releases(&caller, name.as_deref()).await?,
            (Action::List { name }, Some(server)) => server.json(get(server, &[]).query(&[("name", name)])).await?,
            (Action::Search { words }, None) => {
                Releases { releases: session.runtime()?.search_releases(&caller, &words).await?, ..Releases::default() }
            }
            (Action::Search { words }, Some(server)) => {
                server.json(get(server, &[]).query(&[("search", words)])).await?
            }
            (Action::Pin { reference, caller: whom }, None) => {
                session.runtime()?.pin_release(&caller, &reference, &whom).await?
            }
            (Action::Pin { reference, caller }, Some(server)) => {
                post(server, &[&reference, "pin"], json!({ "caller": caller })).await?
            }
            (Action::Diff { reference }, server) => {
                let found = match server {
                    None => session.runtime()?.release_diff(&caller, &reference).await?,
                    Some(server) => server.json(get(server, &[&reference, "diff"])).await?,
                };
                session.print(&found, |found| diff::text(found, true));
                return Ok(0);
            }
            (Action::Approve(change), _) => return change.run(session, server, ReleaseAction::Approve).await,
            (Action::Reject(change), _) => return change.run(session, server, ReleaseAction::Reject).await,
            (Action::Promote(change), _) => return change.run(session, server, ReleaseAction::Promote).await,
            (Action::Rollback(change), _) => return change.run(session, server, ReleaseAction::Rollback).await,
            (Action::Deprecate(change), _) => return change.run(session, server, ReleaseAction::Deprecate).await,
        };
        session.print(&listing, text);
        Ok(0)
    }
}

impl Change {
    async fn run(self, session: &Session, server: Option<Server>, action: ReleaseAction) -> Result<u8> {
        let release: Release = match server {
            None => {
                session
                    .runtime()?
                    .change_release(&session.caller(), &self.reference, action, self.digest.as_deref())
                    .await?
            }
            Some(server) => {
                post(
                    &server,
                    &[&self.reference, &format!("{action:?}").to_lowercase()],
                    json!({ "digest": self.digest }),
                )
                .await?
            }
        };
        session.print(&release, line);
        Ok(0)
    }
}

fn state(release: &Release) -> String {
    match release.state {
        ReleaseState::Live if release.deprecated => yellow("live, deprecated"),
        ReleaseState::Live => green("live"),
        ReleaseState::Canary => yellow(format!("canary at {}%", release.canary_percent.unwrap_or(0))),
        ReleaseState::Pending => yellow("waiting for review"),
        ReleaseState::Rejected => dim("rejected"),
        ReleaseState::RolledBack => dim("rolled back"),
    }
}

fn line(release: &Release) -> String {
    format!("{}: {}", bold(release.label()), state(release))
}

fn text(listing: &Releases) -> String {
    let row = |release: &Release| {
        vec![bold(release.label()), state(release), dim(&release.author), clip(&release.description, 60)]
    };
    let pins = listing.pins.iter().map(|pin| safe(format!("{} is pinned to {}@{}", pin.caller, pin.name, pin.version)));
    let trial = listing.trial.map(|trial| {
        let (canary, stable) = (trial.canary, trial.stable);
        format!(
            "The canary failed {} of {} calls, and the current release {} of {}.",
            canary.failures, canary.calls, stable.failures, stable.calls
        )
    });
    let history = listing
        .history
        .iter()
        .map(|event| vec![dim(event.at.strftime("%F %T UTC")), safe(&event.by), safe(&event.what)]);
    let sections =
        [table(listing.releases.iter().map(row)), pins.chain(trial).collect::<Vec<_>>().join("\n"), table(history)];
    let text = sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n");
    if text.is_empty() { "No releases.".to_owned() } else { text }
}
