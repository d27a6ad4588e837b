//! The text that an agent gets for a skill.

use std::borrow::Cow;
use std::path::Path;

use crate::text::{MIB, exact_text, named, too_large};
use crate::{Code, Problem, Result, Skill};

const LIMIT: u64 = 16 * MIB;

impl Skill {
    fn prompt(&self) -> Result<Option<String>> {
        let found = self.folder.iter().flat_map(|folder| named(folder, &["prompt.md"])).last();
        let Some(name) = found.as_deref().and_then(Path::file_name).and_then(|name| name.to_str()) else {
            return Ok(None);
        };
        let damaged = |problem: Problem| Problem::new(Code::InvalidSkill, format!("{name}, {}", problem.message));
        match self.read_file(name) {
            Err(problem) if problem.is(Code::NotFound) => Ok(None),
            bytes => exact_text(&bytes?).map(Some).map_err(damaged),
        }
    }

    /// The body and then `prompt.md`, with `$ARGUMENTS` and the hosts' folder placeholders filled in.
    ///
    /// What is filled in is never read again, and a placeholder that has no value stays as written.
    pub fn instructions(&self, arguments: &str, workspace: Option<&Path>) -> Result<String> {
        self.filled(arguments, workspace, false)
    }

    /// For a reader on another machine, to whom this one's paths mean nothing: the skill's folder is `.`, which is how
    /// its files and scripts are asked for.
    pub fn remote_instructions(&self, arguments: &str) -> Result<String> {
        self.filled(arguments, None, true)
    }

    fn filled(&self, arguments: &str, workspace: Option<&Path>, is_remote: bool) -> Result<String> {
        let text = match self.prompt()? {
            Some(prompt) if self.body.trim().is_empty() => Cow::Owned(prompt),
            Some(prompt) => Cow::Owned(format!("{}\n\n{prompt}", self.body.trim_end())),
            None => Cow::Borrowed(self.body.as_str()),
        };
        let folder = self.folder.as_deref();
        let plugin = folder.filter(|_| text.contains("PLUGIN_ROOT")).map(plugin_root);
        let within_plugin = folder.zip(plugin).and_then(|(folder, plugin)| folder.strip_prefix(plugin).ok());
        let through_plugin = Path::new("${CLAUDE_PLUGIN_ROOT}").join(within_plugin.unwrap_or(Path::new(""))).join("");
        let through_plugin = through_plugin.to_string_lossy();
        let (folder, plugin) = if is_remote { (folder.and(Some(Path::new("."))), None) } else { (folder, plugin) };
        let values = [
            (&*through_plugin, within_plugin.filter(|_| is_remote).map(|_| Cow::Borrowed("./"))),
            ("$ARGUMENTS", Some(Cow::Borrowed(arguments))),
            ("${ARGUMENTS}", Some(Cow::Borrowed(arguments))),
            ("${CLAUDE_SKILL_DIR}", folder.map(Path::to_string_lossy)),
            ("{baseDir}", folder.map(Path::to_string_lossy)),
            ("${CLAUDE_PLUGIN_ROOT}", plugin.map(Path::to_string_lossy)),
            ("${CLAUDE_PROJECT_DIR}", workspace.map(Path::to_string_lossy)),
        ];

        let (mut filled, mut rest) = (String::with_capacity(text.len()), &*text);
        while let Some(start) = rest.find(['$', '{']) {
            filled.push_str(&rest[..start]);
            rest = &rest[start..];
            let found = values.iter().find_map(|(placeholder, value)| {
                let after = rest.strip_prefix(placeholder)?;
                // `$ARGUMENTS[0]`, `$ARGUMENTS_FILE` and the shell's `${baseDir}` are other things.
                let goes_on =
                    after.starts_with(|next: char| next.is_ascii_alphanumeric() || next == '_' || next == '[');
                let is_other =
                    !placeholder.ends_with(['}', '/']) && goes_on || rest.starts_with('{') && filled.ends_with('$');
                value.as_deref().filter(|_| !is_other).map(|value| (value, after))
            });
            let (value, after) = found.unwrap_or_else(|| rest.split_at(1));
            filled.push_str(value);
            rest = after;
            if filled.len() as u64 > LIMIT {
                return Err(too_large("the text of the instructions, with its arguments,", LIMIT));
            }
        }
        Ok(filled + rest)
    }
}

/// The folder with the plugin's manifest; else the one that holds `skills/`; else the skill's own.
fn plugin_root(folder: &Path) -> &Path {
    let marked = folder.ancestors().find(|above| above.join(".claude-plugin/plugin.json").is_file());
    marked.or_else(|| folder.ancestors().find(|above| above.ends_with("skills"))?.parent()).unwrap_or(folder)
}
