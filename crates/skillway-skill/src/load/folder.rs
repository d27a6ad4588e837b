//! Reads the files of a skill's folder.

use std::path::{Path, PathBuf};

use super::assemble::{Draft, Layer};
use super::repair::{self, Repair};
use super::{CODEX_POLICY, SIDECARS, front_matter};
use crate::text::{SKILL_LIMIT, decode, named, read_bytes, read_exact_text};
use crate::yaml::{self, Kind, Members, Mistake};
use crate::{Code, FileProblem};

/// Reads the `SKILL.md` at `path`, whose folder lies `depth` below the top of its library.
pub fn draft(path: &Path, depth: usize) -> Result<Draft, FileProblem> {
    let folder = path.parent().unwrap_or(path);
    let (front_matter, body) = markdown(path).map_err(|mistake| mistake.in_file(path))?;
    let mut problems = Vec::new();
    Ok(Draft {
        run: None,
        layers: sidecar(folder)?.into_iter().chain([front_matter]).collect(),
        body,
        folder: Some(folder.to_owned()),
        common: common(folder, depth),
        manual_only: forbids_implicit_use(&folder.join(CODEX_POLICY), &mut problems),
        problems,
    })
}

fn markdown(path: &Path) -> Result<(Layer, String), Mistake> {
    // Any text loads as a skill, so a cloned library could otherwise hand an agent a key file through a link.
    if path.is_symlink()
        && let Ok(target) = path.canonicalize()
        && !target.starts_with(path.parent().unwrap_or(path))
        && !target.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
    {
        return Err(Mistake::new(0, "the link leads out of its folder, to a file that is not Markdown"));
    }
    let mut bytes = read_bytes(path, SKILL_LIMIT)?;
    let target = flattened_link(path, &bytes);
    if let Some(target) = &target {
        bytes = read_bytes(target, SKILL_LIMIT)?;
    }
    let (text, damage) = decode(&bytes);
    let mut markdown = front_matter::split(&text)?;
    if target.is_some() {
        markdown.repairs.push(Repair::new(1, "this is a link saved as text; the file that it names was read"));
    }
    // Text that a skill runs with must be exact, but its prose need not be.
    let body_line = text[..text.len() - markdown.body.len()].lines().count();
    markdown.repairs.extend(damage.map(|mistake| Repair { touches_execution: mistake.line <= body_line, mistake }));
    let layer = Layer {
        path: path.to_owned(),
        line: 1,
        members: markdown.front_matter,
        is_sidecar: false,
        repairs: markdown.repairs,
    };
    Ok((layer, markdown.body.to_owned()))
}

/// Where links are not supported, git and archives leave a file that holds only the link's target.
pub fn flattened_link(path: &Path, content: &[u8]) -> Option<PathBuf> {
    let written =
        str::from_utf8(content.trim_ascii()).ok().filter(|text| text.ends_with(".md") && !text.contains('\n'))?;
    let folder = path.parent()?;
    folder.join(written).canonicalize().ok().filter(|target| target.starts_with(folder))
}

fn sidecar(folder: &Path) -> Result<Option<Layer>, FileProblem> {
    let mut present = named(folder, &SIDECARS).into_iter();
    let Some(path) = present.next() else { return Ok(None) };
    if let Some(second) = present.next() {
        let first = path.file_name().unwrap_or_default().display();
        return Err(Mistake::new(0, format!("there is a {first} too; keep only one")).in_file(&second));
    }
    let read = || {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("txt")) {
            return Err(Mistake::new(0, "the name ends in `.txt`; rename the file to skillway.yaml"));
        }
        let text = read_exact_text(&path, SKILL_LIMIT)?;
        // Saving a file begins by emptying it, and that moment must not turn a command into instructions.
        if text.is_empty() {
            return Err(Mistake::new(0, "the file is empty; write the contract in it, or remove it".to_owned()));
        }
        let root = yaml::parse(&text, 1)?.without_repeats()?;
        match root.kind {
            Kind::Map(members) => Ok(members),
            _ if root.is_null() => Ok(Members::new()),
            _ => Err(root.expected("`key: value` lines")),
        }
    };
    let members = read().map_err(|mistake| mistake.in_file(&path))?;
    Ok(Some(Layer { path, line: 1, members, is_sidecar: true, repairs: Vec::new() }))
}

/// Codex's switch. A file that cannot be read may hold it, so it counts as set.
fn forbids_implicit_use(path: &Path, problems: &mut Vec<FileProblem>) -> bool {
    let bytes = read_bytes(path, SKILL_LIMIT).map_err(Mistake::from);
    match bytes.and_then(|bytes| repair::read(&decode(&bytes).0, 1, &mut Vec::new())) {
        Ok(members) => {
            members.get("policy").and_then(|all| all.get("allow_implicit_invocation")?.flag()) == Some(false)
        }
        Err(mistake) if mistake.code == Code::NotFound => false,
        Err(mistake) => {
            let message = format!("{mistake}; the skill is reached only by name");
            problems.push(Mistake { message, ..mistake }.in_file(path).into_warning());
            true
        }
    }
}

/// The copy that was packed with the skill; else the nearest `common/` beside one of the folders above it, up to the
/// top of its library.
pub fn common(folder: &Path, depth: usize) -> Option<PathBuf> {
    let is_real_folder = |path: &Path| path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    if let Some(packed) = Some(folder.join(crate::PACKED_COMMON)).filter(|packed| is_real_folder(packed)) {
        return Some(packed);
    }
    // The layout `domains/DOMAIN/SCENE` shows where the top is, even when only a part of the library was named.
    let in_layout = folder.ancestors().nth(2).is_some_and(|above| above.ends_with("domains"));
    let levels = folder.ancestors().skip(1).take(if in_layout { depth.max(3) } else { depth });
    let common =
        levels.map(|level| level.join("common")).find(|path| !folder.starts_with(path) && is_real_folder(path))?;

    let owner = common.parent()?;
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let is_shared = owner.parent().is_none() || home.is_some_and(|home| home.starts_with(owner));
    (!is_shared).then_some(common)
}
