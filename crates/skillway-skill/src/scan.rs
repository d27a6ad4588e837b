//! Finds the files that hold skills, without parsing any.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::load::{CODEX_POLICY, SIDECARS, flattened_link};
use crate::source::{Listed, is_skill_file};
use crate::text::is_named;
use crate::{Code, FileProblem, Problem, SkillFile, Source};

const DEEPEST: u32 = 64;
/// Only a `SKILL.md` this small is read, to see whether it names another file that the stamp must cover.
const LONGEST_FLATTENED_LINK: u64 = 48;
/// Fewer folders than this are quicker to read than to share between threads.
const PARALLEL_FROM: usize = 32;
/// A manifest with this stem lists the skills in the folders beside it.
pub(crate) const INDEX_STEM: &str = "agent_skills_index";
/// The folder of copies that runs keep. A state folder may lie inside a library, and they are not more skills.
pub const SNAPSHOTS: &str = "skill-snapshots";

/// Where a skill that was installed or published keeps the `common/` of the library that it came from.
pub const PACKED_COMMON: &str = ".common";

/// Folders that tools fill, and that hold no skill of the library's own.
pub(crate) fn is_tool_folder(name: &OsStr) -> bool {
    const NAMES: &[&str] = &[
        SNAPSHOTS,
        PACKED_COMMON,
        ".git",
        ".hg",
        ".svn",
        ".jj",
        ".venv",
        ".tox",
        ".mypy_cache",
        ".pytest_cache",
        ".ruff_cache",
        ".Trash",
        "__MACOSX",
        "__pycache__",
        "node_modules",
        "site-packages",
    ];
    NAMES.iter().any(|known| name == *known)
}

#[derive(Clone, Debug, Default)]
pub struct Scan {
    /// In the order of the sources; within one by path, with what links lead to last. Folders are given by real path.
    pub files: Vec<SkillFile>,
    pub problems: Vec<FileProblem>,
}

pub fn scan(sources: &[Source]) -> Scan {
    let mut scanner = Scanner::default();
    for (position, source) in sources.iter().enumerate() {
        let scanned = match source {
            Source::Folder(path) => path.canonicalize().map(|real| scanner.library(position, real)),
            Source::Manifest(path) => path.canonicalize().and_then(|real| scanner.manifest(position, real)),
            Source::Released(path) => path.canonicalize().and_then(|real| scanner.releases(position, &real)),
            Source::Functions(functions) => {
                scanner.scan.files.extend(functions.files(position));
                Ok(())
            }
        };
        if let Err(error) = scanned {
            scanner.scan.problems.push(unreadable(source.path(), error));
        }
    }
    scanner.finish()
}

#[derive(Default)]
struct Scanner {
    scan: Scan,
    /// The real paths at which walks have started.
    roots: HashSet<PathBuf>,
    /// Each `SKILL.md` that is a link, and where it leads.
    linked_files: Vec<(PathBuf, PathBuf)>,
}

impl Scanner {
    fn manifest(&mut self, source: usize, path: PathBuf) -> std::io::Result<()> {
        let mut hasher = DefaultHasher::new();
        stamp(&fs::metadata(&path)?, &mut hasher);
        if let Some(folder) = path.parent().filter(|_| path.file_stem().is_some_and(|stem| stem == INDEX_STEM)) {
            scan(&[Source::Folder(folder.to_owned())]).files.iter().for_each(|file| file.stamp.hash(&mut hasher));
        }
        if self.roots.insert(path.clone()) {
            self.scan.files.push(SkillFile { source, path, stamp: hasher.finish(), depth: 0, release: None });
        }
        Ok(())
    }

    /// Each release is a file of its own, so that a change to one has no other read again.
    fn releases(&mut self, source: usize, list: &Path) -> std::io::Result<()> {
        for listed in serde_json::Deserializer::from_slice(&fs::read(list)?).into_iter() {
            let (Listed { name, path }, mut hasher) = (listed?, DefaultHasher::new());
            name.hash(&mut hasher);
            let path = list.with_file_name(path);
            self.scan.files.push(SkillFile { source, path, stamp: hasher.finish(), depth: 0, release: Some(name) });
        }
        Ok(())
    }

    /// Walks real folders first and links afterwards, so that no folder needs a `stat` to tell whether it was seen.
    fn library(&mut self, source: usize, top: PathBuf) {
        let mut pending = VecDeque::from([top.clone()]);
        while let Some(root) = pending.pop_front() {
            if self.covers(&root) {
                continue;
            }
            let mut found = Found::default();
            Walk { source, walked: &self.roots }.folder(&root, 0, &mut found);
            self.scan.files.append(&mut found.files);
            self.scan.problems.append(&mut found.problems);
            self.linked_files.append(&mut found.linked_files);
            // A link to a folder above is a loop, and following it would pull in everything else up there.
            pending.extend(found.linked_folders.into_iter().filter(|to| !top.starts_with(to) && !root.starts_with(to)));
            self.roots.insert(root);
        }
    }

    fn covers(&self, folder: &Path) -> bool {
        for ancestor in folder.ancestors() {
            if self.roots.contains(ancestor) {
                return true;
            }
            if ancestor.file_name().is_some_and(is_tool_folder) {
                break;
            }
        }
        false
    }

    /// Drops each link to a file that is already in the list.
    fn finish(mut self) -> Scan {
        if !self.linked_files.is_empty() {
            let mut seen: HashSet<&Path> = self.scan.files.iter().map(|file| file.path.as_path()).collect();
            let repeats: HashSet<&PathBuf> =
                self.linked_files.iter().filter(|(_, target)| !seen.insert(target)).map(|(link, _)| link).collect();
            self.scan.files.retain(|file| !repeats.contains(&file.path));
        }
        self.scan
    }
}

#[derive(Default)]
struct Found {
    files: Vec<SkillFile>,
    problems: Vec<FileProblem>,
    linked_folders: Vec<PathBuf>,
    linked_files: Vec<(PathBuf, PathBuf)>,
}

impl Found {
    fn append(&mut self, mut other: Self) {
        self.files.append(&mut other.files);
        self.problems.append(&mut other.problems);
        self.linked_folders.append(&mut other.linked_folders);
        self.linked_files.append(&mut other.linked_files);
    }
}

struct Walk<'a> {
    source: usize,
    walked: &'a HashSet<PathBuf>,
}

impl Walk<'_> {
    fn folder(&self, folder: &Path, depth: u32, found: &mut Found) {
        let children = self.list(folder, depth, found).unwrap_or_else(|error| {
            found.problems.push(unreadable(folder, error));
            Vec::new()
        });
        if depth == DEEPEST && !children.is_empty() {
            let message = format!("folders more than {DEEPEST} deep are not searched");
            found.problems.push(Problem::new(Code::TooLarge, message).at(folder, None).into_warning());
        } else if children.len() < PARALLEL_FROM {
            children.iter().for_each(|child| self.folder(child, depth + 1, found));
        } else {
            let parts = children.par_iter().fold(Found::default, |mut part, child| {
                self.folder(child, depth + 1, &mut part);
                part
            });
            parts.collect::<Vec<_>>().into_iter().for_each(|part| found.append(part));
        }
    }

    /// Records what one folder holds, and gives the real folders in it.
    fn list(&self, folder: &Path, depth: u32, found: &mut Found) -> std::io::Result<Vec<PathBuf>> {
        let (mut children, mut links, mut read_by_loader) = (Vec::new(), Vec::new(), Vec::new());
        let (mut generated, mut has_agents) = (false, false);
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (name, kind) = (entry.file_name(), entry.file_type()?);
            has_agents |= name == "agents";
            generated |= name == "CACHEDIR.TAG" || name == "pyvenv.cfg";
            if is_tool_folder(&name) {
                continue;
            } else if kind.is_dir() {
                children.push(folder.join(name));
            } else if is_skill_file(&name) || is_named(&name, &SIDECARS) {
                let metadata = if kind.is_symlink() { fs::metadata(entry.path()) } else { entry.metadata() };
                read_by_loader.push((name, kind.is_symlink(), metadata.ok()));
            } else if is_named(&name, &["SKILL.md.txt", "SKILL.md.md"]) {
                let problem =
                    Problem::new(Code::InvalidSkill, "this is not read as a skill until it is named SKILL.md");
                found.problems.push(problem.at(folder.join(name), None).into_warning());
            } else if kind.is_symlink() {
                links.push(folder.join(name));
            }
        }

        // Sorting puts `SKILL.md` before its other spellings.
        read_by_loader.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        if let Some((name, is_link, metadata)) = read_by_loader.iter().find(|(name, ..)| is_skill_file(name)) {
            let mut hasher = DefaultHasher::new();
            depth.hash(&mut hasher);
            let policy = has_agents.then(|| fs::metadata(folder.join(CODEX_POLICY)).ok()).flatten();
            let all = read_by_loader.iter().filter_map(|(.., metadata)| metadata.as_ref()).chain(&policy);
            all.for_each(|metadata| stamp(metadata, &mut hasher));
            let path = folder.join(name);
            if metadata.as_ref().is_some_and(|file| file.len() <= LONGEST_FLATTENED_LINK)
                && let Ok(content) = crate::text::read_bytes(&path, LONGEST_FLATTENED_LINK)
                && let Some(Ok(target)) = flattened_link(&path, &content).map(fs::metadata)
            {
                stamp(&target, &mut hasher);
            }
            if *is_link && let Ok(target) = path.canonicalize() {
                found.linked_files.push((path.clone(), target));
            }
            found.files.push(SkillFile { source: self.source, path, stamp: hasher.finish(), depth, release: None });
        } else if generated && depth > 0 {
            return Ok(Vec::new());
        }

        links.sort_unstable();
        for link in links {
            match fs::metadata(&link) {
                Ok(target) if target.is_dir() => found.linked_folders.extend(link.canonicalize()),
                // At the top of a library a broken link is most likely a skill that has gone missing.
                Err(error) if depth == 0 => {
                    let problem = Problem::new(Code::NotFound, format!("the link leads nowhere: {error}"));
                    found.problems.push(problem.at(link, None).into_warning());
                }
                _ => {}
            }
        }
        children.retain(|child| !self.walked.contains(child));
        children.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        Ok(children)
    }
}

fn stamp(file: &Metadata, hasher: &mut DefaultHasher) {
    (file.len(), file.ino(), [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()]).hash(hasher);
}

fn unreadable(path: &Path, error: std::io::Error) -> FileProblem {
    Problem::new(Code::Io, format!("cannot be read: {error}")).at(path, None)
}
