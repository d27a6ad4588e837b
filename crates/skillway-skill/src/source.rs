//! Where skills come from.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// One `--skills` argument. A name in an earlier source hides that name in later ones.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    /// A folder, searched recursively. The path is absolute.
    Folder(PathBuf),
    /// A `.json`, `.jsonl` or `.yaml` file of entries. The path is absolute.
    Manifest(PathBuf),
}

/// A file that holds skills, found without reading it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SkillFile {
    /// The position of its source in the list that was scanned.
    pub source: usize,
    /// A `SKILL.md` or a manifest.
    pub path: PathBuf,
    /// Changes whenever this file, or one beside it that loading reads, changes.
    pub stamp: u64,
}

/// Enough to load one skill again without reading the rest of its library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// A `SKILL.md` or a manifest.
    pub path: PathBuf,
    /// Which entry of a manifest: the byte offset of its line in JSON Lines, else its position.
    pub entry: Option<u64>,
}
