//! Writes one skill's folder, and reads it back to see that nothing changed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value, json};

use super::sidecar::{other_keys, to_yaml, written};
use crate::load::{CODEX_POLICY, SIDECARS};
use crate::source::is_skill_file;
use crate::text::{SKILL_LIMIT, is_named, named};
use crate::{Code, Location, Problem, Result, Skill, load_at, read_text, read_yaml};

/// Fills `target`, a new and empty folder whose name the skill takes. Gives notes for the person exporting.
pub fn write(skill: &Skill, name: &str, target: &Path, exported: &HashSet<&Path>) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    if let Some(folder) = &skill.folder {
        // These are written afresh, which must not happen through a copied link.
        let is_rewritten = |path: &Path| {
            let name = path.file_name().unwrap_or_default();
            path.parent() == Some(folder) && (is_skill_file(name) || is_named(name, &SIDECARS))
        };
        notes = copy(folder, target, &|path| is_rewritten(path) || exported.contains(path))?;
    }
    let mut front_matter = other_keys(skill);
    if skill.folder.is_some() && skill.markdown().as_ref() != Some(&skill.location.path) {
        front_matter.shift_remove("path");
    }
    let location = Location { path: target.join("SKILL.md"), entry: None };
    save(&location.path, &Skill { front_matter, ..skill.clone() }.portable_as(name.to_owned()).text)?;
    if skill.manual_only {
        keep_manual_only(target)?;
        notes.push(format!("manual-only is now set in {CODEX_POLICY}, which Claude Code does not read"));
    }
    write_sidecar(skill, &location)?;
    Ok(notes)
}

fn save(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).map_err(|error| Problem::io("write", path, error))
}

/// The author's own sidecar, with its comments, is kept wherever adding to it is enough.
fn write_sidecar(skill: &Skill, location: &Location) -> Result<()> {
    let path = location.path.with_file_name(SIDECARS[0]);
    let attempt = |text: &str| {
        if !text.is_empty() {
            save(&path, text)?;
        }
        load_at(location).map(|read| read.contract)
    };
    let mut candidates = skill.folder.iter().flat_map(|folder| named(folder, &SIDECARS));
    let own = candidates.next().map(|path| read_text(&path, SKILL_LIMIT)).transpose()?;
    let (own, whole) = (own.unwrap_or_default(), written(&skill.contract));
    if let Ok(read) = attempt(&own) {
        if read == skill.contract {
            return Ok(());
        }
        let (present, mut lacking) = (written(&read), whole.clone());
        lacking.retain(|key, value| present.get(key) != Some(value));
        let added = format!("{}\n{}", own.trim_end(), to_yaml(&lacking)?);
        if attempt(added.trim_start_matches('\n')).is_ok_and(|read| read == skill.contract) {
            return Ok(());
        }
    }
    let read =
        attempt(&to_yaml(&whole)?).map_err(|problem| problem.context("its contract is not valid as a sidecar"))?;
    let changed = || Problem::new(Code::InvalidSkill, "its contract would not read back the same from a sidecar");
    if read == skill.contract { Ok(()) } else { Err(changed()) }
}

/// The front matter's switch is not in the specification, so the one in a file of its own takes over.
fn keep_manual_only(target: &Path) -> Result<()> {
    let path = target.join(CODEX_POLICY);
    let folder = path.parent().unwrap_or(target);
    let mut settings: Value = if path.exists() { read_yaml(&path)? } else { Value::Null };
    if settings["policy"]["allow_implicit_invocation"] == false {
        return Ok(());
    }
    let can_grow = |value: &Value| value.is_null() || value.is_object();
    if path.is_symlink() || folder.is_symlink() || !can_grow(&settings) || !can_grow(&settings["policy"]) {
        return Err(Problem::new(
            Code::InvalidSkill,
            format!("it is manual-only, and its {CODEX_POLICY} cannot say so"),
        ));
    }
    settings["policy"]["allow_implicit_invocation"] = json!(false);
    fs::create_dir_all(folder).map_err(|error| Problem::io("create", folder, error))?;
    save(&path, &to_yaml(&settings)?)
}

/// Copies into a folder that exists, keeping the modes of files. Links stay links, so nothing outside comes along.
pub fn copy(from: &Path, to: &Path, leave_out: &dyn Fn(&Path) -> bool) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    let is_wanted = |entry: &walkdir::DirEntry| {
        entry.file_name() != ".git" && entry.file_name() != "__pycache__" && !leave_out(entry.path())
    };
    for entry in walkdir::WalkDir::new(from).min_depth(1).into_iter().filter_entry(is_wanted) {
        let entry = entry.map_err(|error| Problem::io("read", from, error))?;
        let relative: PathBuf = entry.path().components().skip(from.components().count()).collect();
        let (target, kind) = (to.join(&relative), entry.file_type());
        let copied: io::Result<()> = if kind.is_dir() {
            fs::create_dir(&target)
        } else if kind.is_symlink() {
            if !entry.path().canonicalize().is_ok_and(|real| real.starts_with(from)) {
                notes.push(format!("`{}` links out of the folder, and only the link was copied", relative.display()));
            }
            fs::read_link(entry.path()).and_then(|link| std::os::unix::fs::symlink(link, &target))
        } else if kind.is_file() {
            fs::copy(entry.path(), &target).map(drop)
        } else {
            Ok(())
        };
        copied.map_err(|error| Problem::io("copy", entry.path(), error))?;
    }
    Ok(notes)
}
