//! The skills and plugins that the user turned off in a host's own settings.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;
use skillway_skill::{Code, Host, Problem, Result};

/// The value in Claude Code's `skillOverrides` that takes a skill out of the listing and keeps its `/name`.
pub const HIDDEN_FROM_MODEL: &str = "user-invocable-only";
const SETTINGS_LIMIT: u64 = 16 << 20;

/// The skills that a user has turned off in an agent's own settings.
#[derive(Clone, Debug, Default)]
pub struct Switches {
    /// In lower case.
    names: HashSet<String>,
    /// Real paths of skills and plugins.
    folders: HashSet<PathBuf>,
    /// The skills that the user has a setting for, whatever it says.
    chosen: HashSet<String>,
}

/// What `setup` keeps in the state folder about one folder of a host's settings.
#[derive(Clone, Debug)]
pub struct SetupFiles {
    /// Tells this folder of settings from others in a file's name.
    pub key: String,
    /// What it changed, for `--undo`.
    pub record: PathBuf,
    /// A JSON list of the skills that it took out of the host's listing, which are therefore not turned off.
    pub hidden: PathBuf,
}

impl SetupFiles {
    /// The paths, under the folder `state`, for one agent's folder of settings.
    pub fn new(state: &Path, host: Host, settings_folder: &Path) -> Self {
        let hash = xxhash_rust::xxh3::xxh3_64(settings_folder.components().as_path().as_os_str().as_encoded_bytes());
        let key = format!("{host}-{:08x}", hash as u32);
        let file = |ending: &str| state.join("agents").join(format!("{key}.{ending}"));
        Self { record: file("undo.json"), hidden: file("hidden.json"), key }
    }
}

impl Switches {
    /// Fails when a settings file of this host does not parse, since nobody can then tell what is off.
    pub(crate) fn read(host: Host, working_folder: &Path, state: &Path) -> Result<Self> {
        let mut switches = Self::default();
        let Some(home) = std::env::home_dir() else { return Ok(switches) };
        let mut projects = skillway_skill::project_levels(working_folder, Some(&home));
        projects.reverse();
        if host != Host::Codex {
            // Codex's built-in skills are about its own tools and settings.
            switches.turn_off(&Host::Codex.user_folder(&home).join("skills/.system"));
        }
        // Every host's plugins are among the default sources, so each host's word on its own plugins counts.
        for owner in Host::ALL {
            let layers = match layers(owner, &home, &projects) {
                Ok(layers) => layers,
                Err(problem) if owner == host => return Err(problem),
                Err(_) => {
                    switches.turn_off(&owner.plugins(&home));
                    continue;
                }
            };
            match owner {
                Host::Gemini => switches.read_extensions(&owner.plugins(&home), working_folder),
                _ => switches.read_plugins(&owner.plugins(&home), &layers),
            }
            if owner == host {
                let hidden = parse(&SetupFiles::new(state, host, &host.user_folder(&home)).hidden)?;
                let hidden: HashSet<&str> = strings(&hidden).collect();
                match host {
                    Host::Claude => switches.read_claude(&layers, &hidden, &host.user_folder(&home).join("skills")),
                    Host::Codex => switches.read_codex(&layers, &hidden, &home),
                    Host::Gemini => switches.read_gemini(&layers, &hidden),
                }
            }
        }
        Ok(switches)
    }

    pub(crate) fn is_off(&self, id: &str, name: &str) -> bool {
        let folder = Path::new(id);
        let is_named = |name: &str| self.names.contains(&name.to_lowercase());
        let by_name = || is_named(name) || folder.file_name().is_some_and(|last| is_named(&last.to_string_lossy()));
        !self.names.is_empty() && by_name()
            || !self.folders.is_empty() && folder.ancestors().any(|above| self.folders.contains(above))
    }

    pub(super) fn has_own_choice(&self, key: &str) -> bool {
        self.chosen.contains(key)
    }

    fn turn_off(&mut self, folder: &Path) {
        self.folders.extend(folder.canonicalize());
    }

    fn read_claude(&mut self, layers: &[Value], hidden: &HashSet<&str>, user_skills: &Path) {
        let mut overrides = HashMap::new();
        for (level, layer) in layers.iter().enumerate() {
            let is_ours = |name: &str, value: &Value| level == 0 && value == HIDDEN_FROM_MODEL && hidden.contains(name);
            overrides.extend(members(&layer["skillOverrides"]).filter(|(name, value)| !is_ours(name, value)));
        }
        self.chosen.extend(overrides.keys().map(|&name| name.to_owned()));
        let off = overrides.iter().filter(|(_, value)| **value == "off" || **value == HIDDEN_FROM_MODEL);
        let rules = layers.iter().flat_map(|layer| strings(&layer["permissions"]["deny"]));
        let denied = rules.filter_map(|rule| rule.strip_prefix("Skill(")?.strip_suffix(')'));
        for name in off.map(|(name, _)| *name).chain(denied.map(|rule| rule.trim_end_matches([' ', ':', '*']))) {
            // A plugin's skill is `PLUGIN:NAME`, and a linked one goes by the name of its link.
            self.names.extend(name.rsplit(':').next().map(str::to_lowercase));
            if !name.is_empty() {
                self.turn_off(&user_skills.join(name));
            }
        }
    }

    fn read_codex(&mut self, layers: &[Value], hidden: &HashSet<&str>, home: &Path) {
        for (level, layer) in layers.iter().enumerate() {
            for rule in layer["skills"]["config"].as_array().into_iter().flatten() {
                let is_off = rule["enabled"] == false;
                if let Some(name) = rule["name"].as_str().and_then(|name| name.rsplit(':').next()) {
                    let name = name.to_lowercase();
                    _ = if is_off { self.names.insert(name) } else { self.names.remove(&name) };
                }
                let is_ours = |path: &&str| level == 0 && is_off && hidden.contains(path);
                let Some(path) = rule["path"].as_str().filter(|path| !is_ours(path)) else { continue };
                let path = Host::Codex.user_folder(home).join(skillway_exec::expand_home(Path::new(path)));
                let Ok(mut real) = path.canonicalize() else { continue };
                self.chosen.insert(real.to_string_lossy().into_owned());
                if real.is_file() {
                    real.pop();
                }
                _ = if is_off { self.folders.insert(real) } else { self.folders.remove(&real) };
            }
        }
    }

    fn read_gemini(&mut self, layers: &[Value], hidden: &HashSet<&str>) {
        for (level, layer) in layers.iter().enumerate() {
            let off = strings(&layer["skills"]["disabled"]).filter(|name| level > 0 || !hidden.contains(name));
            self.names.extend(off.map(str::to_lowercase));
        }
    }

    /// Claude Code and Codex both keep the plugin `NAME@MARKET` in `MARKET/NAME/VERSION`.
    fn read_plugins(&mut self, cache: &Path, layers: &[Value]) {
        let mut enabled = HashMap::new();
        for layer in layers {
            enabled.extend(members(&layer["enabledPlugins"]));
            enabled.extend(members(&layer["plugins"]).filter_map(|(key, plugin)| Some((key, plugin.get("enabled")?))));
        }
        let off = enabled.iter().filter(|(_, enabled)| **enabled == false).filter_map(|(key, _)| key.rsplit_once('@'));
        off.for_each(|(name, market)| self.turn_off(&cache.join(market).join(name)));
        // Claude Code marks a version that was replaced or uninstalled, and deletes it only days later.
        let versions = children(cache).flat_map(|market| children(&market)).flat_map(|plugin| children(&plugin));
        versions.filter(|version| version.join(".orphaned_at").exists()).for_each(|version| self.turn_off(&version));
    }

    /// Each rule is a folder, with `!` before it to turn off and `*` after it for all below. The last that fits holds.
    fn read_extensions(&mut self, extensions: &Path, working_folder: &Path) {
        let Ok(enablement) = parse(&extensions.join("extension-enablement.json")) else {
            return self.turn_off(extensions);
        };
        let fits = |rule: &&str| match rule.trim_start_matches('!').strip_suffix('*') {
            Some(above) => working_folder.starts_with(above),
            None => working_folder == Path::new(rule.trim_start_matches('!')),
        };
        for (name, extension) in members(&enablement) {
            if strings(&extension["overrides"]).filter(fits).last().is_some_and(|rule| rule.starts_with('!')) {
                self.turn_off(&extensions.join(name));
            }
        }
    }
}

/// The user's settings, then the projects', each stronger than the one before.
fn layers(host: Host, home: &Path, projects: &[&Path]) -> Result<Vec<Value>> {
    let names: &[&str] = match host {
        Host::Claude => &["settings.json", "settings.local.json"],
        Host::Codex => &["config.toml"],
        Host::Gemini => &["settings.json"],
    };
    let user = host.user_folder(home).join(names[0]);
    let of_project = |project: &&Path| names.iter().map(|name| host.project_folder(project).join(name)).collect();
    let projects = projects.iter().flat_map::<Vec<PathBuf>, _>(of_project).filter(|file| *file != user);
    [user.clone()].into_iter().chain(projects).map(|file| parse(&file)).collect()
}

/// `null` for a file that is not there.
fn parse(file: &Path) -> Result<Value> {
    if !file.exists() {
        return Ok(Value::Null);
    }
    let text = skillway_skill::read_text(file, SETTINGS_LIMIT)?;
    let parsed = if file.extension().is_some_and(|extension| extension == "toml") {
        toml::from_str(&text).map_err(|error| {
            let line = error.span().map_or(1, |span| 1 + text[..span.start].matches('\n').count());
            format!("{} on line {line}", error.message())
        })
    } else {
        jsonc_parser::parse_to_serde_value(&text, &Default::default()).map_err(|error| error.to_string())
    };
    parsed.map_err(|cause| Problem::new(Code::InvalidConfig, format!("`{}` does not parse: {cause}", file.display())))
}

fn members(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

pub(super) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
