//! The operator's settings. None is read from the working folder, so a cloned repository can grant itself nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use skillway_engine::{Access, Grant, Overrides};
use skillway_exec::{Limits, McpServer, SecretSource};
use skillway_skill::{Code, Duration, Problem, Result};

/// The operator's settings, as `config.toml` gives them.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Where skills are found when no `--skills` is given: folders, manifests or `@released`. Default: the agents'
    /// usual folders.
    pub skills: Vec<String>,
    /// The folder that path inputs are confined to. Default: the working folder; none for `serve`.
    pub workspace: Option<PathBuf>,
    /// The time for a whole request, not counting waits for a person. Default: 5m.
    pub request_timeout: Option<Duration>,
    /// How long after its run an agent may read a pooled result. Default: 24h.
    pub handle_lifetime: Option<Duration>,
    /// How requests are matched with skills.
    pub routing: skillway_router::Settings,
    /// A language model. A job goes to the entry of its name, and otherwise to `default`; a skill's `model` may name
    /// another. With no entry, nothing is sent to any model.
    pub models: BTreeMap<String, skillway_exec::ModelSettings>,
    /// What one command may use. A megabyte is 2²⁰ bytes. A watched limit is checked every 20 ms, or as seldom as once
    /// a second when checking is slow, so a command can overshoot it.
    pub sandbox: Limits,
    /// How many calls of each `pool` one process runs at a time.
    pub pools: Pools,
    /// Where the journal, grants, keys and releases are kept. PostgreSQL needs a build with the `cluster` feature.
    pub store: crate::storage::StoreSettings,
    /// How skills are published.
    pub releases: crate::release::ReleaseSettings,
    /// The limits of `skillway serve`.
    pub serve: crate::ServeLimits,
    /// Where the secret NAME comes from: give one of these keys. A secret that is not listed is the environment
    /// variable of its name.
    pub secrets: BTreeMap<String, SecretSource>,
    /// A server whose tools skills may call. Give either `command` or `url`. In `url`, `env` and `headers`, `${NAME}`
    /// is a secret.
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// Access for one skill. Unlike a grant from `skillway trust` it outlasts edits, so use it for folders that only
    /// you can change.
    pub grants: Vec<ConfigGrant>,
    /// Settings that replace those of the skill whose name or id is NAME.
    pub overrides: BTreeMap<String, Overrides>,
    /// The prompt hook.
    pub hook: crate::hosts::HookSettings,
    /// JSON lines about runs.
    pub log: crate::telemetry::LogSettings,
    /// OpenTelemetry spans, sent over HTTP.
    pub telemetry: crate::telemetry::TelemetrySettings,
    /// How long records are kept.
    pub retention: crate::retention::Retention,
    /// Makes this process part of a cluster. It needs `[store]`, and a build with the `cluster` feature.
    pub temporal: Option<crate::cluster::TemporalSettings>,
    /// The folder that holds the file.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
    /// What the user turned off in the host's own settings.
    #[serde(skip)]
    pub switches: crate::hosts::Switches,
}

/// How many calls of each kind one process runs at a time.
#[derive(Clone, Copy, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pools {
    /// Calls of skills with `pool: cpu`. Default: one for each core.
    cpu: Option<std::num::NonZeroU16>,
    /// Calls of all other skills. Default: 64.
    io: Option<std::num::NonZeroU16>,
}

impl Pools {
    /// By default, one for each core.
    pub fn cpu(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.cpu.map_or_else(cores, |size| size.get().into())
    }

    /// The size of the `io` pool.
    pub fn io(&self) -> usize {
        self.io.map_or(64, |size| size.get().into())
    }
}

/// One of the config's `[[grants]]`.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigGrant {
    /// The skill's id, as `skillway list --json` gives it.
    pub id: String,
    /// What it is given.
    #[serde(flatten)]
    pub access: Access,
}

impl Config {
    /// Reads the file that was named, which must exist, or else the state folder's, which need not.
    pub(crate) fn find(named: Option<PathBuf>, state: &Path) -> Result<Self> {
        let from_environment =
            || std::env::var_os("SKILLWAY_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from);
        let default = || Some(state.join("config.toml")).filter(|path| path.exists());
        named.or_else(from_environment).or_else(default).map_or_else(|| Ok(Self::default()), |path| Self::read(&path))
    }

    /// Reads a config file. A mistake is reported with its line.
    pub fn read(path: &Path) -> Result<Self> {
        let invalid = |message: &str, line| Problem::from(Problem::new(Code::InvalidConfig, message).at(path, line));
        let text =
            skillway_skill::read_text(path, 1 << 20).map_err(|found| invalid(&found.problem.message, found.line))?;
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let line = error.span().map(|span| text[..span.start].matches('\n').count());
            let written = line.and_then(|before| text.lines().nth(before)?.split('#').next());
            let hint = skillway_skill::typing_hint(written.unwrap_or_default());
            invalid(&format!("{}{hint}", error.message()), line.map(|before| before + 1))
        })?;
        for (name, overrides) in &config.overrides {
            let checked = overrides.confirm.iter().try_for_each(|confirm| confirm.check());
            checked.map_err(|problem| invalid(&format!("overrides.{name}.confirm: {problem}"), None))?;
        }
        for (name, server) in &config.mcp_servers {
            server.check().map_err(|why| invalid(&format!("mcp_servers.{name}: {why}"), None))?;
        }
        if let Some(temporal) = &config.temporal {
            temporal.check().map_err(|why| invalid(&format!("temporal: {why}"), None))?;
        }
        config.anchor(std::path::absolute(path).ok().as_deref().and_then(Path::parent).unwrap_or(Path::new("/")));
        Ok(config)
    }

    /// The JSON Schema of the config file. Where a default is not a value, a description ends with `Default: …`.
    pub fn schema() -> serde_json::Value {
        let settings = schemars::generate::SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        let mut schema = settings.into_generator().into_root_schema_for::<Self>().to_value();
        schema["title"] = "config.toml".into();
        // The schema's generator does not see serde's aliases.
        let overrides = &mut schema["properties"]["overrides"]["additionalProperties"]["properties"];
        overrides["concurrency"] = overrides["max_concurrency"].clone();
        schema
    }

    /// Relative paths start at the config's folder, never at the working folder.
    fn anchor(&mut self, folder: &Path) {
        let anchored = |path: &Path| folder.join(skillway_exec::expand_home(path));
        for source in self.skills.iter_mut().filter(|source| !source.starts_with('@')) {
            *source = anchored(source.as_ref()).to_string_lossy().into_owned();
        }
        self.folder = Some(folder.to_owned());
        self.workspace = self.workspace.as_deref().map(anchored);
        for path in [&mut self.log.file, &mut self.routing.model, &mut self.routing.multilingual_model] {
            *path = path.as_deref().map(anchored);
        }
        if let Some(temporal) = &mut self.temporal {
            for file in [&mut temporal.ca_file, &mut temporal.cert_file, &mut temporal.key_file] {
                *file = file.as_deref().map(anchored);
            }
        }
        for server in self.mcp_servers.values_mut() {
            server.cwd = Some(anchored(&server.cwd.take().unwrap_or_default()));
        }
        for grant in self.grants.iter_mut().filter(|grant| skillway_skill::released_name(&grant.id).is_none()) {
            let path = anchored(grant.id.as_ref());
            grant.id = path.canonicalize().unwrap_or(path).to_string_lossy().into_owned();
        }
    }

    pub(crate) fn overrides(&self, id: &str, name: &str) -> Overrides {
        let written = self.overrides.get(id).or_else(|| self.overrides.get(name)).cloned().unwrap_or_default();
        Overrides { enabled: Some(false).filter(|_| self.switches.is_off(id, name)).or(written.enabled), ..written }
    }

    pub(crate) fn is_enabled(&self, id: &str, name: &str) -> bool {
        self.overrides
            .get(id)
            .or_else(|| self.overrides.get(name))
            .is_none_or(|overrides| overrides.enabled != Some(false))
            && !self.switches.is_off(id, name)
    }

    pub(crate) fn grants(&self) -> impl Iterator<Item = Grant> {
        self.grants.iter().map(|grant| Grant {
            id: grant.id.clone(),
            name: grant.id.rsplit(['/', '#']).next().unwrap_or_default().to_owned(),
            access: grant.access.clone(),
            digest: None,
            location: None,
            by: "the config".to_owned(),
            at: None,
        })
    }
}
