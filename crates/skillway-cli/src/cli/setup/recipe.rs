//! What each host needs in which of its files.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use skillway::hosts::{HIDDEN_FROM_MODEL, SetupFiles};
use skillway::skill::Host;
use skillway::{Code, Object, Problem, Result, Runtime};

use super::edit::{Edit, Kind};
use super::plan::{Content, Wanted};
use crate::cli::hook;
use crate::cli::session::Session;

/// Words on a command line with which an agent could give itself what only a person may give.
const GUARDED: &[&str] = &["trust", "approve", "--yes", "-y", "setup", "keys", "publish", "release"];
/// They only read the library, as the host's own skill loading did without asking.
const READING_TOOLS: [&str; 2] = ["find_skills", "load_skill"];
/// They say where state and models are, and a host passes few variables on to a server.
const CARRIED: &[&str] = &["SKILLWAY_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"];
const HOOK_SECONDS: u64 = 10;
/// A host's clock keeps running while a person is asked for approval, and ours does not.
const APPROVAL_SECONDS: u64 = 300;

pub struct Recipe {
    host: Host,
    home: PathBuf,
    project: Option<PathBuf>,
    /// The folder of the settings to change.
    folder: PathBuf,
    state: PathBuf,
    pub records: SetupFiles,
    program: String,
    /// `--skills` and `--config`, as they read from any folder.
    options: Vec<String>,
    environment: Object,
    tool_seconds: u64,
}

fn absolute(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    let whole = std::path::absolute(path).map_err(|error| Problem::io("find", path, error))?;
    let not_text = |_| Problem::new(Code::InvalidRequest, format!("`{}` is not valid UTF-8", path.display()));
    whole.into_os_string().into_string().map_err(not_text)
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// This program, by its link on `PATH` if it has one: package managers move the file itself at each upgrade.
fn program() -> Result<String> {
    let real = crate::program::path().map_err(|error| Problem::io("find", Path::new("skillway"), error))?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut links = std::env::split_paths(&path).map(|folder| folder.join("skillway"));
    absolute(links.find(|link| link.canonicalize().is_ok_and(|target| target == real)).unwrap_or(real))
}

impl Recipe {
    pub fn new(host: Host, home: &Path, in_project: bool, session: &Session, runtime: &Runtime) -> Result<Self> {
        let project = in_project.then(|| absolute(".").map(PathBuf::from)).transpose()?;
        let folder = project.as_ref().map_or_else(|| host.user_folder(home), |project| host.project_folder(project));
        let mut options = Vec::new();
        for source in &session.skills {
            options.extend([
                "--skills".to_owned(),
                if source.starts_with('@') { source.clone() } else { absolute(source)? },
            ]);
        }
        if let Some(config) = session.config.clone().or_else(|| variable("SKILLWAY_CONFIG")) {
            options.extend(["--config".to_owned(), absolute(config)?]);
        }
        let names = CARRIED.iter().copied().chain(Host::ALL.map(Host::home_variable));
        let set = names.filter_map(|name| Some((name, variable(name)?)));
        Ok(Self {
            host,
            home: home.to_owned(),
            records: SetupFiles::new(runtime.state_folder(), host, &folder),
            project,
            folder,
            state: runtime.state_folder().to_owned(),
            program: program()?,
            options,
            environment: set
                .map(|(name, path)| Ok((name.to_owned(), absolute(path)?.into())))
                .collect::<Result<_>>()?,
            tool_seconds: runtime.request_timeout().as_secs() + APPROVAL_SECONDS,
        })
    }

    /// `hidden` are the skills to take out of the host's listing.
    pub fn wanted(&self, hidden: &[&str]) -> Result<Wanted> {
        let hook = self.hook()?;
        Ok(match self.host {
            Host::Claude => self.claude(hook, hidden),
            Host::Codex => self.codex(hook, hidden),
            Host::Gemini => self.gemini(hook, hidden),
        })
    }

    fn hook(&self) -> Result<Edit> {
        let mut words = vec![self.program.as_str(), "hook", "--host", self.host.as_str(), "--mcp"];
        words.extend(self.options.iter().map(String::as_str));
        if let Some(state) = self.environment.get("SKILLWAY_HOME").and_then(Value::as_str) {
            words.extend(["--state", state]);
        }
        let command = shlex::try_join(words).map_err(|error| Problem::new(Code::InvalidRequest, error.to_string()))?;
        let timeout = if self.host == Host::Gemini { HOOK_SECONDS * 1000 } else { HOOK_SECONDS };
        let handler = json!({"type": "command", "command": command, "timeout": timeout});
        Ok(Edit::new(Kind::Hook, &["hooks", hook::event(self.host)], handler))
    }

    fn server(&self) -> Edit {
        let host = self.host.as_str();
        let mut arguments = vec!["mcp", "--host", host, "--agent", host];
        arguments.extend(self.options.iter().map(String::as_str));
        let mut server = json!({"command": self.program, "args": arguments});
        if !self.environment.is_empty() {
            server["env"] = self.environment.clone().into();
        }
        let (table, timeout, amount) = match self.host {
            Host::Codex => ("mcp_servers", "tool_timeout_sec", self.tool_seconds),
            Host::Claude | Host::Gemini => ("mcpServers", "timeout", self.tool_seconds * 1000),
        };
        server[timeout] = amount.into();
        Edit::new(Kind::Server, &[table, "skillway"], server)
    }

    fn claude(&self, hook: Edit, hidden: &[&str]) -> Wanted {
        let rule = |list: &str, rule: String| Edit::new(Kind::Item, &["permissions", list], rule.into());
        let mut edits = vec![hook];
        edits.extend(GUARDED.iter().map(|word| rule("ask", format!("Bash(*skillway* {word}*)"))));
        // The config in there can grant as much as `trust` can.
        edits.push(rule("ask", format!("Edit(/{}/**)", self.state.display())));
        edits.extend(READING_TOOLS.map(|tool| rule("allow", format!("mcp__skillway__{tool}"))));
        let hide = |name: &&str| Edit::new(Kind::Setting, &["skillOverrides", name], HIDDEN_FROM_MODEL.into());
        edits.extend(hidden.iter().map(hide));
        let (settings, servers) = match &self.project {
            Some(project) => ("settings.local.json", project.join(".mcp.json")),
            None => ("settings.json", self.host.moved_home().unwrap_or_else(|| self.home.clone()).join(".claude.json")),
        };
        vec![(servers, Content::Edits(vec![self.server()])), (self.folder.join(settings), Content::Edits(edits))]
    }

    fn codex(&self, hook: Edit, hidden: &[&str]) -> Wanted {
        let hide = |path: &&str| Edit::new(Kind::Item, &["skills", "config"], json!({"path": path, "enabled": false}));
        let config = [self.server()].into_iter().chain(hidden.iter().map(hide)).collect();
        let rules = format!(
            "# Written by `skillway setup`. A rule sees only a command's first words, so every use asks.\n\
             prefix_rule(\n    pattern = [{}],\n    decision = \"prompt\",\n    \
             justification = \"Only a person may trust a skill or approve a run.\",\n)\n",
            json!(["skillway", self.program]),
        );
        vec![
            (self.folder.join("config.toml"), Content::Edits(config)),
            (self.folder.join("hooks.json"), Content::Edits(vec![hook])),
            (self.folder.join("rules/skillway.rules"), Content::Whole(rules)),
        ]
    }

    fn gemini(&self, hook: Edit, hidden: &[&str]) -> Wanted {
        let hide = |name: &&str| Edit::new(Kind::Item, &["skills", "disabled"], json!(name));
        let settings = [self.server(), hook].into_iter().chain(hidden.iter().map(hide)).collect();
        let policy = format!(
            "# Written by `skillway setup`. Only a person may trust a skill or approve a run.\n\
             [[rule]]\ntoolName = \"run_shell_command\"\ncommandRegex = '.*skillway.* (?:{})'\n\
             decision = \"ask_user\"\npriority = 990\n\n\
             [[rule]]\nmcpName = \"skillway\"\ntoolName = {}\ndecision = \"allow\"\npriority = 10\n",
            GUARDED.join("|"),
            json!(READING_TOOLS),
        );
        // Gemini CLI reads no project's policies, so each project's copy is kept with the user's.
        let name = self.project.as_ref().map_or("skillway".to_owned(), |_| format!("skillway-{}", self.records.key));
        vec![
            (self.folder.join("settings.json"), Content::Edits(settings)),
            (self.host.user_folder(&self.home).join(format!("policies/{name}.toml")), Content::Whole(policy)),
        ]
    }
}
