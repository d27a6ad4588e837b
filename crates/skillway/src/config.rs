//! The operator's settings. None is read from the working folder, so a cloned repository can grant itself nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use skillway_engine::{Access, Grant, Overrides};
use skillway_exec::{Limits, McpServer, SecretSource};
use skillway_skill::{Code, Duration, Problem, Result};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Where skills are found when no `--skills` is given.
    pub skills: Vec<String>,
    /// The folder that path inputs are confined to, in place of the working folder.
    pub workspace: Option<PathBuf>,
    /// For a whole request, not counting waits for a person.
    pub request_timeout: Option<Duration>,
    /// How long after its run an agent may read a pooled result.
    pub handle_lifetime: Option<Duration>,
    pub routing: skillway_router::Settings,
    pub models: BTreeMap<String, skillway_exec::ModelSettings>,
    pub sandbox: Limits,
    pub pools: Pools,
    pub store: crate::storage::StoreSettings,
    pub releases: crate::release::ReleaseSettings,
    pub serve: crate::ServeLimits,
    pub secrets: BTreeMap<String, SecretSource>,
    pub mcp_servers: BTreeMap<String, McpServer>,
    pub grants: Vec<ConfigGrant>,
    /// By a skill's name or id.
    pub overrides: BTreeMap<String, Overrides>,
    pub hook: crate::hosts::HookSettings,
    pub log: crate::telemetry::LogSettings,
    pub telemetry: crate::telemetry::TelemetrySettings,
    pub retention: crate::retention::Retention,
    pub temporal: Option<crate::cluster::TemporalSettings>,
    /// What the user turned off in the host's own settings.
    #[serde(skip)]
    pub switches: crate::hosts::Switches,
}

/// How many calls of each kind one process runs at a time.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pools {
    cpu: Option<std::num::NonZeroU16>,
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

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConfigGrant {
    /// A skill's id, as `list --json` gives it.
    pub id: String,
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
            invalid(error.message(), error.span().map(|span| 1 + text[..span.start].matches('\n').count()))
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

    /// Relative paths start at the config's folder, never at the working folder.
    fn anchor(&mut self, folder: &Path) {
        let anchored = |path: &Path| folder.join(skillway_exec::expand_home(path));
        for source in self.skills.iter_mut().filter(|source| !source.starts_with('@')) {
            *source = anchored(source.as_ref()).to_string_lossy().into_owned();
        }
        self.workspace = self.workspace.as_deref().map(anchored);
        self.log.file = self.log.file.as_deref().map(anchored);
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
