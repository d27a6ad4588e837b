//! A loaded skill.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Contract, Location, Object};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skill {
    /// Unique and stable: the skill's absolute folder, `MANIFEST#NAME` or, on every machine, `@released#NAME`.
    pub id: String,
    /// As the author wrote it. Names repeat, and never become file paths.
    pub name: String,
    pub description: String,
    /// The Markdown after the front matter.
    pub body: String,
    pub location: Location,
    /// The folder that holds its files. A manifest's entry has none.
    pub folder: Option<PathBuf>,
    /// The `common/` folder of its library, which it may read.
    pub common: Option<PathBuf>,
    /// The whole front matter, after repair, including keys that mean nothing to Skillway.
    pub front_matter: Object,
    pub contract: Contract,
    /// The author allows no implicit use, so it is reached only by name.
    pub manual_only: bool,
}

impl Skill {
    /// Whether Skillway runs it, rather than handing out its instructions.
    pub fn is_executable(&self) -> bool {
        self.contract.run.is_some() || !self.contract.steps.is_empty()
    }
}
