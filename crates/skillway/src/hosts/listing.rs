//! The skills that a host lists by itself, and which of them Skillway can serve in its place.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use skillway_engine::Caller;
use skillway_router::Entry;
use skillway_skill::{Host, Result, Skill, Source};

use super::text::tokens;
use crate::Runtime;

/// Front matter that only Claude Code acts on.
const CLAUDE_KEYS: &[&str] =
    &["agent", "allowed-tools", "arguments", "context", "disallowed-tools", "effort", "hooks", "model", "paths"];
/// What only Claude Code fills in or runs in a body.
const CLAUDE_MARKS: &[&str] =
    &[" !`", "\n!`", "```!", "$ARGUMENTS[", "${CLAUDE_SESSION_ID}", "${CLAUDE_EFFORT}", "${CLAUDE_PLUGIN_DATA}"];

/// The skills that an agent puts into every prompt by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostListing {
    /// Those that lose nothing when Skillway serves them.
    pub servable: Vec<ListedSkill>,
    /// How many use features that only the host has.
    pub host_only: usize,
}

/// One entry of a [`HostListing`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedSkill {
    /// What the host's settings call it.
    pub key: String,
    /// The size of its entry in the host's listing.
    pub tokens: usize,
}

impl Runtime {
    /// The user's own skills in the host's listing that are also in this library. Plugins are left to the host.
    pub async fn host_listing(&self, caller: &Caller, host: Host, home: &Path) -> Result<HostListing> {
        let (router, caller, folders) = (self.router().await?, caller.clone(), host.user_skills(home));
        self.blocking(move |runtime| {
            let served = router.entries().filter(|entry| runtime.is_suggestible(&caller, entry));
            let mut served: HashMap<&Path, Entry<'_>> = served.map(|entry| (Path::new(entry.id()), entry)).collect();
            let mut listing = HostListing::default();
            for folder in folders.iter().flat_map(|folder| skill_folders(host, folder)) {
                let Some(entry) = folder.canonicalize().ok().and_then(|real| served.remove(&*real)) else { continue };
                let key = match host {
                    Host::Claude => folder.file_name().unwrap_or_default().to_string_lossy(),
                    Host::Codex => entry.path().to_string_lossy(),
                    Host::Gemini => entry.name().into(),
                };
                if needs_host(host, &entry.load()?) {
                    listing.host_only += 1;
                } else if !runtime.0.config.switches.has_own_choice(&key) {
                    // Codex lists a skill's file where the others list its description.
                    let file = format!("(file: r0/{}/SKILL.md)", entry.name());
                    let tokens =
                        tokens(entry.name()) + tokens(if host == Host::Codex { &file } else { entry.description() });
                    listing.servable.push(ListedSkill { key: key.into_owned(), tokens });
                }
            }
            listing.servable.sort_by(|a, b| a.key.cmp(&b.key));
            listing.servable.dedup_by(|a, b| a.key == b.key);
            Ok(listing)
        })
        .await
    }
}

/// Codex searches below a skills folder, and keeps its own skills in `.system`. The others look one level down.
fn skill_folders(host: Host, folder: &Path) -> Vec<PathBuf> {
    if host != Host::Codex {
        return super::switches::children(folder).collect();
    }
    let files = skillway_skill::scan(Source::parse(folder).ok().as_slice()).files;
    let folders = files.iter().filter_map(|file| file.path.parent());
    folders.filter(|folder| folder.iter().all(|part| part != ".system")).map(Path::to_owned).collect()
}

fn needs_host(host: Host, skill: &Skill) -> bool {
    match host {
        Host::Claude => {
            CLAUDE_KEYS.iter().any(|key| skill.front_matter.contains_key(*key))
                || skill.body.starts_with("!`")
                || CLAUDE_MARKS.iter().any(|mark| skill.body.contains(mark))
        }
        // Codex connects the MCP servers that a skill depends on.
        Host::Codex => skill
            .read_file("agents/openai.yaml")
            .is_ok_and(|file| String::from_utf8_lossy(&file).lines().any(|line| line.starts_with("dependencies:"))),
        Host::Gemini => false,
    }
}
