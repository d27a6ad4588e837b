//! Writes skills in the strict form of the specification, with an index that reads them back as they were.

mod folder;
mod sidecar;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

pub use self::sidecar::to_yaml;
use crate::portable::{marked_name, portable_description, portable_name};
use crate::scan::{INDEX_STEM, is_tool_folder};
use crate::{Code, Problem, Result, Skill};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Export {
    pub index: PathBuf,
    pub exported: Vec<Exported>,
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Exported {
    /// The skill that it was made from.
    pub id: String,
    pub name: String,
    pub path: PathBuf,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    pub id: String,
    pub reason: String,
}

/// Each skill comes with the position of its source. Nothing that is in `top` already is touched.
pub fn export(skills: &[(usize, &Skill)], top: &Path) -> Result<Export> {
    fs::create_dir_all(top).map_err(|error| Problem::io("create", top, error))?;
    let top = top.canonicalize().map_err(|error| Problem::io("open", top, error))?;
    let mut copied = skills.iter().flat_map(|(_, skill)| skill.folder.iter().chain(&skill.common));
    if let Some(folder) = copied.find(|folder| top.starts_with(folder)) {
        let message = format!("{} is inside {}, which is to be copied", top.display(), folder.display());
        return Err(Problem::new(Code::InvalidRequest, message));
    }
    let index = top.join(INDEX_STEM).with_extension("yaml");
    let mut index_file = fs::File::create_new(&index).map_err(|error| match error.kind() {
        std::io::ErrorKind::AlreadyExists => {
            let message = format!("{} holds an export already; remove it, or name another folder", top.display());
            Problem::new(Code::Conflict, message)
        }
        _ => Problem::io("create", &index, error),
    })?;

    let names = folder_names(skills);
    let folders = skills.iter().filter_map(|(_, skill)| skill.folder.as_deref()).collect();
    let mut layout = Layout { top: &top, folders, libraries: HashMap::new(), placed: HashMap::new() };
    let mut first_source = HashMap::new();
    skills.iter().for_each(|(source, skill)| _ = first_source.entry(&skill.name).or_insert(*source));
    // A skill inside another is written inside the other's copy, so the outer one comes first.
    let mut order: Vec<usize> = (0..skills.len()).collect();
    order.sort_by_key(|&position| &skills[position].1.folder);
    let mut written: Vec<_> = order.into_iter().map(|at| (at, layout.write(skills[at].1, &names[at]))).collect();
    written.sort_by_key(|(position, _)| *position);

    let (mut export, mut entries) = (Export::default(), Vec::new());
    for (((source, skill), name), (_, result)) in skills.iter().zip(names).zip(written) {
        match result {
            Ok((path, notes)) => {
                // A skill that an earlier source hid must not take its name back.
                let known_as = if first_source[&skill.name] == *source { &skill.name } else { &name };
                entries.push(entry(skill, known_as, &name, path.strip_prefix(&top).unwrap_or(&path)));
                export.exported.push(Exported { id: skill.id.clone(), name, path, notes });
            }
            Err(problem) => export.skipped.push(Skipped { id: skill.id.clone(), reason: problem.message }),
        }
    }
    let text = to_yaml(&json!({ "skills": entries }))?;
    index_file.write_all(text.as_bytes()).map_err(|error| {
        // Half an index would read as a smaller library.
        let _ = fs::remove_file(&index);
        Problem::io("write", &index, format!("{error}; the export is incomplete, so remove it and export again"))
    })?;
    Ok(Export { index, ..export })
}

/// An entry's keys replace the folder's, so it holds only what the strict form had to change.
fn entry(skill: &Skill, known_as: &str, name: &str, path: &Path) -> Value {
    let mut entry = json!({ "path": path.to_string_lossy() });
    if known_as != name {
        entry["name"] = known_as.into();
    }
    if !skill.description.is_empty() && portable_description(name, &skill.description) != skill.description {
        entry["description"] = skill.description.as_str().into();
    }
    for (key, value) in ["tags", "keywords"].iter().filter_map(|key| skill.front_matter.get_key_value(*key)) {
        entry[key] = value.clone();
    }
    entry
}

/// A different valid name for each skill. One whose own name is valid keeps it before any other is given it.
fn folder_names(skills: &[(usize, &Skill)]) -> Vec<String> {
    let mut names: Vec<String> = skills.iter().map(|(_, skill)| portable_name(&skill.name)).collect();
    let mut order: Vec<usize> = (0..skills.len()).collect();
    order.sort_by_key(|&position| names[position] != skills[position].1.name);
    let mut taken = HashSet::from(["common".to_owned()]);
    for position in order {
        while is_tool_folder(names[position].as_ref()) || !taken.insert(names[position].clone()) {
            names[position] = marked_name(&names[position], &skills[position].1.id);
        }
    }
    names
}

struct Layout<'a> {
    top: &'a Path,
    /// The folder of each skill that is being exported.
    folders: HashSet<&'a Path>,
    /// For each `common/`, the folder that holds its copy.
    libraries: HashMap<&'a Path, Result<PathBuf>>,
    /// For each skill's folder, its copy.
    placed: HashMap<&'a Path, PathBuf>,
}

impl<'a> Layout<'a> {
    fn write(&mut self, skill: &'a Skill, name: &str) -> Result<(PathBuf, Vec<String>)> {
        let parent = self.parent(skill)?;
        let target = parent.join(name);
        let created = fs::create_dir_all(&parent).and_then(|()| fs::create_dir(&target));
        created.map_err(|error| Problem::io("create", &target, error))?;
        let notes = folder::write(skill, name, &target, &self.folders).inspect_err(|_| {
            // The folder was made just now, and half a skill is worse than none.
            let _ = fs::remove_dir_all(&target);
        })?;
        self.placed.extend(skill.folder.as_deref().map(|folder| (folder, target.clone())));
        Ok((target, notes))
    }

    /// Hosts look only one level down, so a skill lies deeper only where a relative path needs it to.
    fn parent(&mut self, skill: &'a Skill) -> Result<PathBuf> {
        let Some(above) = skill.folder.as_deref().and_then(Path::parent) else { return Ok(self.top.to_owned()) };
        let outer =
            above.ancestors().find_map(|outer| Some(self.placed.get(outer)?.join(above.strip_prefix(outer).ok()?)));
        let (None, Some(common)) = (&outer, &skill.common) else { return Ok(outer.unwrap_or(self.top.to_owned())) };
        let library = self.library(common)?;
        let depth = common.parent().and_then(|owner| above.strip_prefix(owner).ok());
        Ok(depth.filter(|_| climbs_to_common(skill)).map_or(library.clone(), |depth| library.join(depth)))
    }

    fn library(&mut self, common: &'a Path) -> Result<PathBuf> {
        let place = match self.libraries.len() {
            0 => self.top.to_owned(),
            // No skill's folder has `_` in its name.
            earlier => self.top.join(format!("library_{}", earlier + 1)),
        };
        let copy = || {
            let target = place.join("common");
            let created = fs::create_dir_all(&place).and_then(|()| fs::create_dir(&target));
            created.map_err(|error| Problem::io("create", &target, error))?;
            folder::copy(common, &target, &|path| self.folders.contains(path)).map(|_| place)
        };
        self.libraries.entry(common).or_insert_with(copy).clone()
    }
}

fn climbs_to_common(skill: &Skill) -> bool {
    let climbs =
        |name: &String| skill.read_file(name).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains("../common"));
    skill.files().is_ok_and(|names| names.iter().any(climbs))
}
