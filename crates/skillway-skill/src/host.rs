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

    fn plugins(self) -> &'static str {
        match self {
            Self::Claude => ".claude/plugins/cache",
            Self::Codex => ".codex/plugins/cache",
            Self::Gemini => ".gemini/extensions",
        }
    }

    /// The folders that the host itself reads, the one whose names win first.
    fn folders(self, project: &[&Path], home: &[&Path]) -> Vec<PathBuf> {
        let mut folders = match self {
            Self::Claude => skill_folders(&[home, project].concat(), &[".claude"]),
            Self::Codex => skill_folders(&[project, home].concat(), &[".agents", ".codex"]),
            Self::Gemini => skill_folders(&[&project[..project.len().min(1)], home].concat(), &[".agents", ".gemini"]),
        };
        folders.extend(home.iter().map(|home| home.join(self.plugins())));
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
    let home = home.as_slice();
    let mut folders = host.map(|host| host.folders(&project, home)).unwrap_or_default();
    folders.extend(skill_folders(&project, PROJECT_FOLDERS));
    folders.extend(skill_folders(home, USER_FOLDERS));
    folders.extend(home.iter().flat_map(|home| Host::ALL.map(|host| home.join(host.plugins()))));

    let real = folders.iter().filter(|folder| folder.is_dir()).filter_map(|folder| folder.canonicalize().ok());
    real.collect::<indexmap::IndexSet<_>>().into_iter().map(Source::Folder).collect()
}

/// The working folder, and those above it as far as the root of its repository.
fn project_levels<'a>(cwd: &'a Path, home: Option<&Path>) -> Vec<&'a Path> {
    let mut levels: Vec<&Path> = cwd.ancestors().take_while(|&level| Some(level) != home).collect();
    let root = levels.iter().position(|level| level.join(".git").exists());
    levels.truncate(root.unwrap_or(0) + 1);
    levels
}

fn skill_folders(levels: &[&Path], names: &[&str]) -> Vec<PathBuf> {
    levels.iter().flat_map(|level| names.iter().map(|name| level.join(name).join("skills"))).collect()
}
