//! Where skills come from.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Code, Problem, Result};

/// One `--skills` argument. A name in an earlier source hides that name in later ones.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    /// A folder, searched recursively. The path is absolute.
    Folder(PathBuf),
    /// A `.json`, `.jsonl` or `.yaml` file of entries. The path is absolute.
    Manifest(PathBuf),
    /// The list of current releases that Skillway keeps: a [`Listed`] on each line. No argument parses to this, so no
    /// other skill can have a release's id.
    Released(PathBuf),
    /// What this process has registered. No argument parses to this either.
    #[serde(skip)]
    Functions(crate::Functions),
}

/// The name of the source that stands for the published skills.
pub const RELEASED: &str = "@released";

/// The same for every version and on every machine, so that grants, scopes and feedback hold for them all.
pub fn released_id(name: &str) -> String {
    format!("{RELEASED}#{name}")
}

/// The name in a [`released_id`].
pub fn released_name(id: &str) -> Option<&str> {
    id.strip_prefix(RELEASED)?.strip_prefix('#')
}

/// A line of a [`Source::Released`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    /// Its `SKILL.md`, from the list's folder. What is at a path never changes.
    pub path: PathBuf,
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
    /// How many folders lie between the top of its library and this file.
    pub depth: u32,
    /// Its name, if it is a release.
    pub release: Option<String>,
}

/// Enough to load one skill again without reading the rest of its library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// A `SKILL.md` or a manifest.
    pub path: PathBuf,
    /// Its place, which only the loader interprets: which entry of a manifest, or how deep in its library a folder is.
    pub entry: Option<u64>,
}

impl Source {
    /// Reads one `--skills` argument. The path of a `SKILL.md` stands for its folder.
    pub fn parse(argument: impl AsRef<Path>) -> Result<Self> {
        let given = argument.as_ref();
        let real = given.canonicalize().map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => {
                Problem::new(Code::NotFound, format!("there is no folder or manifest at `{}`", given.display()))
            }
            _ => Problem::io("open", given, error),
        })?;
        if real.is_dir() {
            Ok(Self::Folder(real))
        } else if given.file_name().is_some_and(is_skill_file) {
            Self::parse(given.with_file_name("."))
        } else if ManifestFormat::of(&real).is_some() {
            Ok(Self::Manifest(real))
        } else {
            let expected = "a folder, a SKILL.md or a manifest (.json, .jsonl, .yaml)";
            Err(Problem::new(Code::InvalidRequest, format!("`{}` is not {expected}", given.display())))
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Folder(path) | Self::Manifest(path) | Self::Released(path) => path,
            Self::Functions(_) => Path::new(crate::FUNCTION),
        }
    }

    /// Whether another process could read it too.
    pub fn is_on_disk(&self) -> bool {
        !matches!(self, Self::Functions(_))
    }

    /// The skills in a file that a scan found in this source.
    pub fn load(&self, file: &SkillFile) -> crate::Loaded {
        match self {
            Self::Functions(functions) => functions.load(file),
            _ => crate::load(file),
        }
    }

    /// As `--skills` would name it from any folder.
    pub fn name(&self) -> String {
        match self {
            Self::Released(_) => RELEASED.to_owned(),
            _ => self.path().to_string_lossy().into_owned(),
        }
    }
}

pub(crate) fn is_skill_file(name: &std::ffi::OsStr) -> bool {
    name.eq_ignore_ascii_case("SKILL.md")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ManifestFormat {
    Json,
    JsonLines,
    Yaml,
}

impl ManifestFormat {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" => Some(Self::Json),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }
}
