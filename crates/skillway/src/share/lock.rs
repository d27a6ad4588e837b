//! `skillway-lock.json`: what was installed into a folder, from where, and with which digest.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use skillway_skill::{Problem, Result};

use super::{Origin, invalid};

const FILE: &str = "skillway-lock.json";
const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct LockFile {
    version: u32,
    /// By the name of the folder that each is in.
    pub skills: BTreeMap<String, Locked>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Locked {
    pub name: String,
    pub version: Option<String>,
    /// The `1` of `NAME@1`, which updates keep to.
    pub wanted: Option<String>,
    pub source: Origin,
    pub commit: Option<String>,
    pub digest: String,
}

impl LockFile {
    pub fn read(target: &Path) -> Result<Self> {
        let path = target.join(FILE);
        if !path.exists() {
            return Ok(Self { version: FORMAT, skills: BTreeMap::new() });
        }
        let mistake = |message: String, line| Problem::from(invalid(message).at(&path, line));
        let text = skillway_skill::read_text(&path, 64 << 20)?;
        let lock: Self = serde_json::from_str(&text).map_err(|error| {
            mistake(format!("{error}{}", skillway_skill::json_hint(text.as_bytes(), &error)), Some(error.line()))
        })?;
        if lock.version > FORMAT {
            return Err(mistake("a newer Skillway wrote this, so upgrade".into(), None));
        }
        // A cloned repository brings its own lock file, whose keys become paths.
        match lock.skills.keys().find(|folder| super::install::folder_name(folder).as_ref() != Ok(folder)) {
            Some(folder) => Err(mistake(format!("`{folder}` is not the name of a skill's folder"), None)),
            None => Ok(lock),
        }
    }

    pub fn write(&self, target: &Path) -> Result<()> {
        self.write_with(target, || Ok(()))
    }

    /// Makes `change` only once the new text is on the disk, so that a full one cannot part a skill from its entry.
    pub fn write_with(&self, target: &Path, change: impl FnOnce() -> std::io::Result<()>) -> Result<()> {
        let path = target.join(FILE);
        let write = || {
            let mut file =
                tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o644)).tempfile_in(target)?;
            writeln!(file, "{}", serde_json::to_string_pretty(self)?).map(|()| file)
        };
        let file = write().map_err(|error: std::io::Error| Problem::io("write", &path, error))?;
        change().map_err(|error| Problem::io("change", target, error))?;
        file.persist(&path).map(drop).map_err(|failed| Problem::io("write", &path, failed.error))
    }
}
