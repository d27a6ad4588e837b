//! The loader, from files on disk to skills.

mod contract;
mod example_scripts;
mod files;
mod invariants;
mod library;
mod properties;
mod wild;

use std::path::{Path, PathBuf};

use skillway_skill::{Loaded, Severity, Skill, Source, load, load_at, scan};

const PLAIN: &str = "---\nname: plain\ndescription: Does a thing.\n---\nBody\n";

struct Folder {
    path: PathBuf,
    _guard: tempfile::TempDir,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let guard = tempfile::tempdir().unwrap();
        let folder = Self { path: guard.path().canonicalize().unwrap(), _guard: guard };
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.path.join(name)).unwrap();
    }

    fn load(&self, source: &str) -> Loaded {
        load_all(&self.path.join(source))
    }

    fn skill(&self, source: &str) -> Skill {
        let mut loaded = self.load(source);
        assert_eq!(loaded.skills.len(), 1, "{:#?}", loaded.problems);
        loaded.skills.remove(0)
    }
}

/// Also holds every skill to loading the same from its location, and its contract to surviving JSON.
fn load_all(source: &Path) -> Loaded {
    let mut all = Loaded::default();
    for loaded in scan(&[Source::parse(source).unwrap()]).files.iter().map(load) {
        for skill in &loaded.skills {
            assert_eq!(&load_at(&skill.location).unwrap(), skill);
            assert_eq!(skill.contract, serde_json::from_value(serde_json::to_value(&skill.contract).unwrap()).unwrap());
        }
        all.skills.extend(loaded.skills);
        all.problems.extend(loaded.problems);
    }
    all
}

fn names(loaded: &Loaded) -> Vec<&str> {
    loaded.skills.iter().map(|skill| skill.name.as_str()).collect()
}

/// Each as `LINE: MESSAGE`.
fn errors(loaded: &Loaded) -> Vec<String> {
    let errors = loaded.problems.iter().filter(|problem| problem.severity == Severity::Error);
    errors.map(|error| format!("{}: {}", error.line.unwrap_or(0), error.problem)).collect()
}
