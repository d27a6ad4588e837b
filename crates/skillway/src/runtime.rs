//! The parts that every operation shares. Each operation has a module of its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillway_exec::{Runners, Snapshots};
use skillway_router::Observer;
use skillway_skill::{Code, Host, Problem, Result};
use skillway_store::Store;
use tokio::sync::OnceCell;

use crate::cluster::Cluster;
use crate::driver::Pools;
use crate::functions::Registry;
use crate::library::Library;
use crate::models::Models;
use crate::telemetry::{Exporter, Log};
use crate::{Config, state};

/// How to open a [`Runtime`]. The default finds the same skills, config and state as the `skillway` command.
#[derive(Clone, Default)]
pub struct Options {
    /// Folders and manifests. With none: the config's, else the project's and the user's usual folders.
    /// `@function` alone leaves only what is registered.
    pub skills: Vec<String>,
    /// The config file, in place of `$SKILLWAY_CONFIG` or `config.toml` in the state folder.
    pub config: Option<PathBuf>,
    /// The state folder, in place of `$SKILLWAY_HOME`.
    pub home: Option<PathBuf>,
    /// Where the project's skills are looked for, and the default workspace, in place of the process's own folder.
    pub working_folder: Option<PathBuf>,
    /// There is no workspace unless the config names one, and where review is required only releases are loaded.
    pub is_server: bool,
    /// The agent whose folders, in whose order, are the default sources.
    pub host: Option<Host>,
    /// The process outlives edits to its skills, so every call runs from a snapshot.
    pub long_running: bool,
    /// It is a library in someone's program: however long it runs, routing waits for the encoder, and nothing is
    /// logged unless the config asks.
    pub embedded: bool,
    /// Never wait for a download or a large index: route with what is there, as a prompt hook must.
    pub hurry: bool,
    /// A plain skill's script reads this process's standard input, in place of its request's `stdin`.
    pub forward_stdin: bool,
    /// Gets what a plain skill's script prints, as it does so, with secrets hidden.
    pub echo: Option<skillway_exec::Echo>,
    /// Hears about downloads, indexing and warnings.
    pub observer: Option<Observer>,
    /// What a config with `[temporal]` needs: `skillway_temporal::dispatcher`.
    pub dispatcher: Option<crate::cluster::Connect>,
    /// In a cluster, leave every call to other nodes, even a single read.
    pub answers_only: bool,
}

/// A library of skills and the state that goes with it. Cheap to clone; needs a Tokio runtime.
#[derive(Clone)]
pub struct Runtime(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub options: Options,
    pub state: PathBuf,
    pub config: Config,
    pub store_failure: crate::storage::LastFailure,
    pub workspace: Option<PathBuf>,
    pub library: Library,
    pub functions: Registry,
    pub lessons: crate::feedback::Lessons,
    pub lookups: crate::report::lookups::Lookups,
    pub habits: crate::report::KnownHabits,
    pub runners: Runners,
    pub shared_files: crate::cluster::shared_files::SharedFiles,
    pub pools: Pools,
    pub last_good: crate::last_good::LastGood,
    pub models: Models,
    pub log: Log,
    pub exporter: Exporter,
    pub cluster: Option<Cluster>,
    store: OnceCell<Store>,
}

impl Runtime {
    /// Reads the config. Skills, the model and the database are opened when they are first needed.
    pub fn open(options: Options) -> Result<Self> {
        Self::open_with(options, Registry::default())
    }

    pub(crate) fn open_with(options: Options, functions: Registry) -> Result<Self> {
        let state = state::open(options.home.clone())?;
        let mut config = Config::find(options.config.clone(), &state)?;
        let working_folder = std::path::absolute(options.working_folder.as_deref().unwrap_or(Path::new(".")))
            .map_err(|error| Problem::io("open", Path::new("the working folder"), error))?;
        if let Some(host) = options.host {
            config.switches = crate::hosts::Switches::read(host, &working_folder, &state)?;
        }
        let library = Library::new(&options, &config, &working_folder, &state)?;
        let workspace = config.workspace.clone().or((!options.is_server).then_some(working_folder));
        let runners = Runners {
            state: state.clone(),
            limits: config.sandbox,
            secrets: config.secrets.clone(),
            config_folder: config.folder.clone().unwrap_or_else(|| state.clone()),
            mcp_servers: config.mcp_servers.clone(),
            forward_stdin: options.forward_stdin,
            echo: options.echo.clone(),
            snapshots: Snapshots::new(state.join(skillway_skill::SNAPSHOTS)),
        };
        let pools = Pools::new(config.pools);
        Ok(Self(Arc::new(Shared {
            models: Models::new(&config),
            log: Log::new(&config.log, options.long_running && !options.embedded)?,
            exporter: Exporter::default(),
            cluster: Cluster::of(&config, &options, &state)?,
            options,
            state,
            config,
            workspace,
            store_failure: Default::default(),
            library,
            functions,
            lessons: Default::default(),
            lookups: Default::default(),
            habits: Default::default(),
            runners,
            shared_files: Default::default(),
            pools,
            last_good: Default::default(),
            store: OnceCell::new(),
        })))
    }

    /// The operator's settings, as they were read when it was opened.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// Where its indexes and snapshots are, and the database unless that is PostgreSQL.
    pub fn state_folder(&self) -> &Path {
        &self.0.state
    }

    pub(crate) fn warn(&self, text: &str) {
        self.0.options.observer.iter().for_each(|observer| observer(skillway_router::Event::Warning(text)));
    }

    pub(crate) async fn store(&self) -> Result<&Store> {
        let asked = std::time::Instant::now();
        self.0.store.get_or_try_init(|| Box::pin(self.open_store(asked))).await
    }

    /// Runs work that reads files or computes for long, without holding up other calls.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let runtime = self.clone();
        tokio::task::spawn_blocking(move || work(&runtime)).await.map_err(crashed)?
    }
}

pub(crate) fn crashed(error: tokio::task::JoinError) -> Problem {
    Problem::new(Code::Internal, error.to_string())
}
