//! From a file to skills. A broken skill is reported, and hides no other.

mod assemble;
mod check;
mod example;
mod folder;
mod front_matter;
mod function;
pub mod keys;
mod manifest;
mod repair;
mod shorthand;

use std::path::PathBuf;

use crate::source::ManifestFormat;
use crate::{Code, FileProblem, Location, Problem, Result, Skill, SkillFile};
pub use assemble::Draft;
pub use folder::{draft as folder_draft, flattened_link};
pub use function::{FUNCTION, Functions, function_name};

/// In any letter case. Notepad adds `.txt`, and Windows hides it.
pub const SIDECARS: [&str; 4] = ["skillway.yaml", "skillway.yml", "skillway.yaml.txt", "skillway.yml.txt"];
pub const CODEX_POLICY: &str = "agents/openai.yaml";
/// The most that are reported for one skill.
const MOST_PROBLEMS: usize = 50;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loaded {
    pub skills: Vec<Skill>,
    /// An error for each skill that did not load, and a warning for each repair.
    pub problems: Vec<FileProblem>,
}

impl From<FileProblem> for Loaded {
    fn from(problem: FileProblem) -> Self {
        Self { skills: Vec::new(), problems: vec![problem] }
    }
}

pub fn load(file: &SkillFile) -> Loaded {
    let mut loaded = match ManifestFormat::of(&file.path) {
        Some(format) => manifest::load(&file.path, format).unwrap_or_else(Loaded::from),
        None => load_one(&Location { path: file.path.clone(), entry: Some(file.depth.into()) }),
    };
    if let Some((skill, name)) = loaded.skills.first_mut().zip(file.release.as_ref()) {
        (skill.id, skill.name) = (crate::released_id(name), name.clone());
    }
    loaded
}

/// Loads one skill again, as it is now. If its manifest has changed since, another entry may have taken its place.
pub fn load_at(location: &Location) -> Result<Skill> {
    let Loaded { mut skills, problems } = load_one(location);
    let failure =
        || problems.into_iter().next().map_or(Problem::new(Code::NotFound, "no skill is there"), Problem::from);
    skills.pop().ok_or_else(failure)
}

impl Skill {
    /// Looks again for the library's `common/`, which can come or go with no change to the skill's own files.
    pub fn with_current_common(mut self) -> Self {
        self.common = match (ManifestFormat::of(&self.location.path), &self.folder) {
            (None, Some(folder)) => folder::common(folder, self.location.entry.unwrap_or(0) as usize),
            _ => self.common.filter(|common| common.symlink_metadata().is_ok_and(|found| found.is_dir())),
        };
        self
    }
}

fn load_one(location: &Location) -> Loaded {
    let mut loaded = draft(location, false).map_or_else(Loaded::from, |draft| draft.assemble(location.clone()));
    for skill in &mut loaded.skills {
        skill.id = match (ManifestFormat::of(&location.path), &skill.folder) {
            (None, Some(folder)) => folder.display().to_string(),
            _ => manifest::id(skill),
        };
    }
    loaded.problems.truncate(MOST_PROBLEMS);
    loaded
}

pub fn draft(location: &Location, count_lines: bool) -> Result<Draft, FileProblem> {
    match ManifestFormat::of(&location.path) {
        Some(format) => manifest::draft(location, format, count_lines),
        None => folder::draft(&location.path, location.entry.unwrap_or(0) as usize),
    }
}

impl Skill {
    /// Where a key is written, such as `["steps", "2", "skill"]`; failing that, the nearest key that holds it.
    ///
    /// This reads the skill's files again, so it is for reporting problems.
    pub fn line_of(&self, path: &[impl AsRef<str>]) -> Option<(PathBuf, usize)> {
        draft(&self.location, true).ok()?.line_of(path)
    }
}
