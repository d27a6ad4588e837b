//! What this machine enforces, what is missing, and how to mend it.

use std::fmt::Display;

use serde::Serialize;
use skillway_encoder::{ENGLISH, Hub, MULTILINGUAL};
use skillway_engine::{Access, Caller};
use skillway_exec::{Capabilities, Model, SecretSource, find_program};
use skillway_skill::{Result, Severity, Skill};

use crate::{Config, Options, Runtime, state};

const PROGRAMS: [(&str, &str); 4] = [
    ("python3", "Python scripts"),
    ("node", "Node scripts"),
    ("uv", "Python scripts with inline dependencies"),
    ("git", "skills that use git"),
];

/// What works on this machine, from [`diagnose`].
#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    /// What the sandbox enforces here, found by running a command in it.
    pub sandbox: Capabilities,
    /// One for each thing that was looked at.
    pub checks: Vec<Finding>,
}

/// The result of one check.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// What was checked.
    pub name: String,
    /// How much it matters.
    pub status: Health,
    /// What was seen.
    pub detail: String,
    /// Present unless all is well.
    pub fix: Option<String>,
}

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// Nothing needs doing.
    Ok,
    /// Some skills will not work, or will work less well.
    Warning,
    /// Skillway cannot do its work until this is fixed.
    Error,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn ok(&mut self, name: &str, detail: impl Display) {
        self.0.push(Finding { name: name.into(), status: Health::Ok, detail: detail.to_string(), fix: None });
    }

    fn warn(&mut self, name: &str, detail: impl Display, fix: impl Display) {
        let (detail, fix) = (detail.to_string(), Some(fix.to_string()));
        self.0.push(Finding { name: name.into(), status: Health::Warning, detail, fix });
    }

    fn require<T>(&mut self, name: &str, result: Result<T, impl Display>, fix: &str) -> Option<T> {
        let error =
            |why: String| Finding { name: name.into(), status: Health::Error, detail: why, fix: Some(fix.into()) };
        result.map_err(|why| self.0.push(error(why.to_string()))).ok()
    }
}

/// Takes options in place of a [`Runtime`], since a state folder or config that cannot be opened is a finding.
pub async fn diagnose(options: Options) -> Diagnosis {
    let (sandbox, mut found) = (skillway_exec::capabilities().await, Findings::default());
    check_sandbox(&sandbox, &mut found);
    for (program, users) in PROGRAMS {
        match find_program(program) {
            Some(path) => found.ok(program, path.display()),
            None => found.warn(program, format!("not found, so {users} cannot run"), "Install it, and put it on PATH."),
        }
    }
    if let Some(runtime) = open(options, &mut found) {
        check_config(&runtime, &mut found);
        check_models(runtime.config(), &mut found);
        check_language_models(runtime.config(), &mut found);
        check_library(&runtime, &mut found).await;
        check_grants(&runtime, &mut found).await;
        check_temporal(&runtime, &mut found).await;
    }
    Diagnosis { sandbox, checks: found.0 }
}

fn check_sandbox(sandbox: &Capabilities, found: &mut Findings) {
    let fix =
        "Use Linux 5.14 or later with `landlock` in its `lsm=` boot option, and not inside another Skillway sandbox.";
    if found.require("sandbox", sandbox.problem.as_ref().map_or(Ok(()), Err), fix).is_none() {
        return;
    }
    found.ok("sandbox", &sandbox.mechanism);
    for protection in &sandbox.protections {
        let name = format!("sandbox.{}", protection.name);
        match protection.enforced {
            true => found.ok(&name, protection.detail),
            false => found.warn(&name, protection.detail, "Run skills that you do not trust on Linux."),
        }
    }
}

fn open(options: Options, found: &mut Findings) -> Option<Runtime> {
    let fix = "Set SKILLWAY_HOME to a folder that you own.";
    let state = found.require("state", state::open(options.home.clone()), fix)?;
    let written =
        tempfile::tempfile_in(&state).and_then(|mut file| std::io::Write::write_all(&mut file, &[0; 1 << 16]));
    let written =
        written.map_err(|error| format!("{} cannot be written to, so no skill can run: {error}", state.display()));
    if found.require("state", written, "Make it writable, with room on its disk, or set SKILLWAY_HOME.").is_some() {
        found.ok("state", state.display());
    }
    found.require(
        "config",
        Config::find(options.config.clone(), &state),
        "Correct the file, or name another with --config.",
    )?;
    found.ok("config", "no mistakes");
    found.require("library", Runtime::open(options), "Correct --skills, or `skills` in the config.")
}

fn check_config(runtime: &Runtime, found: &mut Findings) {
    let config = runtime.config();
    if !config.sandbox.enabled {
        let detail = "the sandbox is turned off, so commands can do all that you can";
        found.warn("sandbox.enabled", detail, "Remove `enabled = false` from [sandbox] in the config.");
    }
    match skillway_exec::Workspace::new(runtime.0.workspace.clone(), runtime.0.state.clone()).root() {
        Ok(root) => found.ok("workspace", root.display()),
        Err(problem) => found.warn("workspace", problem, "Change folder, or set `workspace` in the config."),
    }
    for (name, server) in &config.mcp_servers {
        let is_missing = |program: &&String| match program.contains('/') {
            true => !server.cwd.clone().unwrap_or_default().join(skillway_exec::expand_home(program)).is_file(),
            false => find_program(program).is_none(),
        };
        if let Some(program) = server.command.as_ref().filter(is_missing) {
            let fix = format!("Install it, or correct [mcp_servers.{name}] in the config.");
            found.warn(&format!("mcp_servers.{name}"), format!("`{program}` was not found"), fix);
        }
    }
}

fn check_models(config: &Config, found: &mut Findings) {
    let (routing, hub) = (&config.routing, Hub::from_env());
    if !routing.encoder {
        return found.ok("routing.model", "turned off in the config, so routing uses keywords alone");
    }
    let models = [
        ("routing.model", &routing.model, &ENGLISH),
        ("routing.multilingual_model", &routing.multilingual_model, &MULTILINGUAL),
    ];
    for (name, named, default) in models {
        match named.clone().or_else(|| hub.cached(default)) {
            Some(folder) if folder.join("model.safetensors").is_file() => found.ok(name, folder.display()),
            Some(folder) => {
                let detail = format!("{} has no model.safetensors", folder.display());
                found.warn(name, detail, format!("Correct or remove `{name}` in the config."));
            }
            None => {
                let fix = format!("The first request that needs it downloads it. Offline, set `{name}` to its folder.");
                found.warn(name, "not downloaded yet", fix);
            }
        }
    }
}

fn check_language_models(config: &Config, found: &mut Findings) {
    for (entry, settings) in &config.models {
        let name = format!("models.{entry}");
        match Model::new(entry.clone(), settings.clone()).check() {
            Ok(origin) => found.ok(&name, format!("`{}` at {origin}, which was not contacted", settings.model)),
            // The variable is not named, since people paste the key itself there.
            Err(problem) => found.warn(&name, problem, "Set the variable. `api_key_env` takes its name, not the key."),
        }
    }
}

async fn check_library(runtime: &Runtime, found: &mut Findings) {
    let fix = "Correct --skills, or `skills` in the config.";
    let Some(listing) = found.require("library", runtime.list(&Caller::named("doctor")).await, fix) else { return };
    match listing.skills.len() {
        0 => {
            found.warn("library", "no skills were found", "Put some in .agents/skills, or name a folder with --skills.")
        }
        count => found.ok("library", format!("skills: {count}")),
    }
    let broken: Vec<_> = listing.problems.iter().filter(|problem| problem.severity == Severity::Error).collect();
    if let Some(first) = broken.first() {
        let detail = format!("files that did not load: {}, such as {first}", broken.len());
        found.warn("library.problems", detail, "`skillway list` gives the file and line of each.");
    }
    let Ok(router) = runtime.router().await else { return };
    for skill in router.entries().filter(|entry| entry.is_executable()).filter_map(|entry| entry.load().ok()) {
        check_needs(&skill, runtime.config(), found);
    }
}

fn check_needs(skill: &Skill, config: &Config, found: &mut Findings) {
    let mut lacks =
        |what: String, fix: String| found.warn("library.needs", format!("`{}` needs {what}", skill.name), fix);
    for program in skillway_exec::missing_programs(&skill.contract) {
        lacks(format!("the program `{program}`"), "Install it, and put it on PATH.".into());
    }
    let access = Access::requested_by(&skill.contract);
    for name in &access.secrets {
        let variable = match config.secrets.get(name) {
            Some(SecretSource::Command(_)) => continue,
            Some(SecretSource::Env(other)) => other,
            None => name,
        };
        if std::env::var_os(variable).is_none() {
            lacks(format!("the secret {name}"), format!("Set {variable}, or add [secrets.{name}] to the config."));
        }
    }
    for (server, _) in access.mcp.iter().filter_map(|tool| tool.split_once('/')) {
        if !config.mcp_servers.contains_key(server) {
            lacks(format!("the MCP server `{server}`"), format!("Add [mcp_servers.{server}] to the config."));
        }
    }
}

async fn check_temporal(runtime: &Runtime, found: &mut Findings) {
    let Some(settings) = &runtime.config().temporal else { return };
    let fix = "Check [temporal] in the config, and that the server runs and has the namespace.";
    if found.require("temporal", runtime.check_dispatcher().await, fix).is_some() {
        found.ok("temporal", format!("{} answers, and has the namespace `{}`", settings.address, settings.namespace));
    }
}

async fn check_grants(runtime: &Runtime, found: &mut Findings) {
    let settings = &runtime.config().store;
    let fix = match settings.is_shared() {
        true => "Check [store] in the config, and that the server runs and lets this machine in.",
        false => {
            "Check that the state folder is writable and its disk has room. Moving the database aside starts a new one."
        }
    };
    let checked = async {
        if runtime.has_store() {
            runtime.store().await?.check().await?;
        }
        runtime.grants().await
    };
    let Some(grants) = found.require("database", checked.await, fix) else { return };
    match settings.address() {
        Ok(Some(address)) => found.ok("database", format!("{address} answers")),
        _ => found.ok("database", "it opens and can be read"),
    }
    found.ok("grants", format!("in force: {}", grants.iter().filter(|status| status.valid).count()));
    for grant in grants.iter().filter(|status| !status.valid).map(|status| &status.grant) {
        let detail = format!("the grant to `{}` ({}) lapsed when its files changed", grant.name, grant.access);
        let fix =
            "Review the change and grant it again with `skillway trust`, or drop it with `skillway trust --revoke`.";
        found.warn("grants.lapsed", detail, fix);
    }
}
