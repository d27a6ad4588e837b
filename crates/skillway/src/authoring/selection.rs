//! The skills that names, ids and paths stand for, read from their files as they are now.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skillway_engine::Caller;
use skillway_skill::{Code, FileProblem, Loaded, Problem, Result, Skill, SkillFile, Source, load, released_name, scan};

use crate::{Options, Runtime};

pub(super) struct Selection {
    /// Its library holds every skill that was selected.
    pub runtime: Runtime,
    pub files: Vec<(SkillFile, Loaded)>,
    /// Folders that could not be searched.
    pub problems: Vec<FileProblem>,
}

impl Selection {
    pub fn skills(&self) -> impl Iterator<Item = &Skill> {
        self.files.iter().flat_map(|(_, loaded)| &loaded.skills)
    }

    /// Why some skills are missing.
    pub fn errors(&self) -> impl Iterator<Item = &FileProblem> {
        let own = self.files.iter().flat_map(|(_, loaded)| {
            // One reason is enough for a file that holds one skill.
            loaded.problems.iter().take(if loaded.skills.is_empty() { 1 } else { usize::MAX })
        });
        own.chain(&self.problems).filter(|found| found.severity == skillway_skill::Severity::Error)
    }
}

enum Target<'a> {
    Path(PathBuf),
    Name(&'a str),
}

impl Target<'_> {
    fn takes(&self, skill: &Skill) -> bool {
        match self {
            Self::Path(path) => skill.folder.iter().chain([&skill.location.path]).any(|own| own.starts_with(path)),
            Self::Name(name) => skill.name == *name || skill.id == *name,
        }
    }

    /// A skill that did not load has no name, but its folder usually has it.
    fn takes_broken(&self, file: &Path) -> bool {
        match self {
            Self::Path(path) => file.starts_with(path),
            Self::Name(name) => file.parent().is_some_and(|folder| folder.ends_with(name)),
        }
    }
}

impl Runtime {
    /// With no names, the whole library.
    pub(super) async fn select(&self, caller: &Caller, names: &[String]) -> Result<Selection> {
        self.catch_up_if_able().await?;
        let (caller, names) = (caller.clone(), names.to_vec());
        self.blocking(move |runtime| {
            let targets: Vec<Target> = names.iter().map(|name| runtime.target(&caller, name)).collect();
            let runtime = runtime.covering(&targets)?;
            let found = scan(&runtime.0.library.sources);
            let files: Vec<_> = found.files.into_par_iter().map(|file| (load(&file), file)).collect();
            let mut selection = Selection { runtime, files: Vec::new(), problems: found.problems };

            let is_wanted = |test: &dyn Fn(&Target) -> bool| targets.is_empty() || targets.iter().any(test);
            // A problem's path would tell a caller about skills outside its scope.
            let wants_file = |path: &Path| caller.skills.is_none() && is_wanted(&|target| target.takes_broken(path));
            selection.problems.retain(|found| wants_file(&found.path));
            for (mut loaded, file) in files {
                let all = loaded.skills.len();
                loaded
                    .skills
                    .retain(|skill| caller.may_use(&skill.id, &skill.name) && is_wanted(&|target| target.takes(skill)));
                if all > 1 && !wants_file(&file.path) {
                    loaded.problems.clear();
                }
                if !loaded.skills.is_empty() || all == 0 && wants_file(&file.path) {
                    selection.files.push((file, loaded));
                }
            }
            for (target, name) in targets.iter().zip(&names) {
                let is_broken = selection.errors().any(|found| target.takes_broken(&found.path));
                if !is_broken && !selection.skills().any(|skill| target.takes(skill)) {
                    return Err(Problem::new(Code::NotFound, format!("no skill has the name or path `{name}`")));
                }
            }
            if selection.files.is_empty() && selection.problems.is_empty() {
                return Err(Problem::new(
                    Code::NotFound,
                    "no skills were found; name a folder of them, or start one with `skillway new`",
                ));
            }
            Ok(selection)
        })
        .await
    }

    /// A runtime that has the skill with this name, id or folder, and what to call it there. A folder in the working
    /// folder comes before a release of its name, which was most likely made from it.
    pub async fn reaching(&self, caller: &Caller, name: &str) -> Result<(Self, String)> {
        let is_in_library = match self.skill(caller, name).await {
            Ok(skill) => skill.id == name || !name.contains('/') && released_name(&skill.id).is_none(),
            Err(problem) => !problem.is(Code::NotFound) && !name.contains('/'),
        };
        match self.target(caller, name) {
            Target::Path(path) if !is_in_library => {
                let id = path.to_string_lossy().into_owned();
                Ok((self.covering(&[Target::Path(path)])?, id))
            }
            _ => Ok((self.clone(), name.to_owned())),
        }
    }

    /// A path counts only when there are skills at it, and never for a remote caller.
    fn target<'a>(&self, caller: &Caller, name: &'a str) -> Target<'a> {
        let path = self.0.options.working_folder.clone().unwrap_or_default().join(name);
        let is_part = path.ends_with("skillway.yaml") || path.ends_with("skillway.yml");
        let source = Source::parse(if is_part { path.with_file_name(".") } else { path }).ok();
        let source = source.filter(|_| caller.key.is_none() && caller.skills.is_none());
        match source.filter(|source| name.contains('/') || !scan(std::slice::from_ref(source)).files.is_empty()) {
            Some(source) => Target::Path(source.path().to_owned()),
            None => Target::Name(name),
        }
    }

    /// This runtime, or one that has the paths outside its library as its first sources.
    fn covering(&self, targets: &[Target]) -> Result<Self> {
        let is_outside = |path: &Path| !self.0.library.sources.iter().any(|source| path.starts_with(source.path()));
        let outside = targets.iter().filter_map(|target| match target {
            Target::Path(path) if is_outside(path) => Some(path.to_string_lossy().into_owned()),
            _ => None,
        });
        let mut skills: Vec<String> = outside.collect();
        if skills.is_empty() {
            return Ok(self.clone());
        }
        for above in skills.iter().filter_map(|path| Path::new(path).parent()) {
            if above.join("common").is_dir() && !above.parent().is_some_and(|top| top.ends_with("domains")) {
                self.warn(&format!("{0}/common is left out; to use it, pass --skills {0}", above.display()));
            }
        }
        skills.extend(self.0.library.source_names());
        Self::open(Options { skills, long_running: false, ..self.0.options.clone() })
    }
}
