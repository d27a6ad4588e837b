//! The agents that keep skills, and the folders where each looks for them.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Host {
    Claude,
    Codex,
    Gemini,
}

const PROJECT_FOLDERS: &[&str] = &[".agents", ".claude", ".codex", ".gemini", ".cursor", ".github"];
const USER_FOLDERS: &[&str] = &[".agents", ".claude", ".codex", ".gemini", ".cursor", ".copilot"];

impl Host {
    pub const ALL: [Host; 3] = [Host::Claude, Host::Codex, Host::Gemini];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// The product's name, for people.
    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
        }
    }

    /// The environment variable that moves the user's settings.
    pub fn home_variable(self) -> &'static str {
        match self {
            Self::Claude => "CLAUDE_CONFIG_DIR",
            Self::Codex => "CODEX_HOME",
            Self::Gemini => "GEMINI_CLI_HOME",
        }
    }

    /// The value of [`Host::home_variable`], if it has one.
    pub fn moved_home(self) -> Option<PathBuf> {
        std::path::absolute(std::env::var_os(self.home_variable())?).ok()
    }

    /// The folder of a project's settings.
    pub fn project_folder(self, project: &Path) -> PathBuf {
        project.join(format!(".{self}"))
    }

    /// The folder of the user's settings.
    pub fn user_folder(self, home: &Path) -> PathBuf {
        match (self, self.moved_home()) {
            (Self::Claude | Self::Codex, Some(folder)) => folder,
            (_, moved) => self.project_folder(moved.as_deref().unwrap_or(home)),
        }
    }

    /// Where the host unpacks its plugins.
    pub fn plugins(self, home: &Path) -> PathBuf {
        self.user_folder(home).join(if self == Self::Gemini { "extensions" } else { "plugins/cache" })
    }

    /// The user's skill folders that the host itself reads.
    pub fn user_skills(self, home: &Path) -> Vec<PathBuf> {
        let shared = (self != Self::Claude).then(|| home.join(".agents/skills"));
        shared.into_iter().chain([self.user_folder(home).join("skills")]).collect()
    }

    /// The folders that the host itself reads, the one whose names win first.
    fn folders(self, project: &[&Path], home: Option<&Path>) -> Vec<PathBuf> {
        let user = home.map(|home| self.user_skills(home)).unwrap_or_default();
        let mut folders = match self {
            Self::Claude => [user, skill_folders(project, &[".claude"])],
            Self::Codex => [skill_folders(project, &[".agents", ".codex"]), user],
            Self::Gemini => [skill_folders(&project[..project.len().min(1)], &[".agents", ".gemini"]), user],
        }
        .concat();
        folders.extend(home.map(|home| self.plugins(home)));
        folders
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "claude" | "claude-code" => Ok(Self::Claude),
            "codex" => Ok(Self::Codex),
            "gemini" | "gemini-cli" => Ok(Self::Gemini),
            _ => Err(format!("`{text}` is not one of claude, codex, gemini")),
        }
    }
}

impl std::fmt::Display for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The usual skill folders that exist: the project's, the user's, then plugins.
///
/// Under a host, that host's folders come first and in its own order, so that a name means the same skill to both.
pub fn default_sources<'a>(cwd: &Path, home: impl Into<Option<&'a Path>>, host: Option<Host>) -> Vec<Source> {
    let home = home.into();
    let project = project_levels(cwd, home);
    let mut folders = host.map(|host| host.folders(&project, home)).unwrap_or_default();
    let home = home.as_slice();
    folders.extend(skill_folders(&project, PROJECT_FOLDERS));
    folders.extend(skill_folders(home, USER_FOLDERS));
    folders.extend(home.iter().flat_map(|home| Host::ALL.map(|host| host.plugins(home))));

    let real = folders.iter().filter(|folder| folder.is_dir()).filter_map(|folder| folder.canonicalize().ok());
    real.collect::<indexmap::IndexSet<_>>().into_iter().map(Source::Folder).collect()
}

/// The working folder, and those above it as far as the root of its repository.
pub fn project_levels<'a>(cwd: &'a Path, home: Option<&Path>) -> Vec<&'a Path> {
    let mut levels: Vec<&Path> = cwd.ancestors().take_while(|&level| Some(level) != home).collect();
    let root = levels.iter().position(|level| level.join(".git").exists());
    levels.truncate(root.unwrap_or(0) + 1);
    levels
}

fn skill_folders(levels: &[&Path], names: &[&str]) -> Vec<PathBuf> {
    levels.iter().flat_map(|level| names.iter().map(|name| level.join(name).join("skills"))).collect()
}
