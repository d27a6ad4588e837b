//! Writes a new skill, or the example library.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;
use skillway_skill::{Code, Problem, Result, portable_name};

struct Starter {
    name: &'static str,
    is_program: bool,
    bytes: &'static [u8],
}

const STARTERS: &[Starter] = include!(concat!(env!("OUT_DIR"), "/starters.rs"));

/// What a new skill starts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Instructions for an agent.
    Plain,
    /// A script with a contract.
    Command,
    /// Several steps.
    Composite,
}

/// A skill that has yet to be written.
#[derive(Clone, Debug)]
pub struct Scaffold {
    /// Up to 64 lower-case letters, digits and single inner hyphens.
    pub name: String,
    /// Which starter is copied.
    pub kind: Kind,
    /// Up to 1,024 characters. With none, a draft is made from the name.
    pub description: Option<String>,
}

impl Scaffold {
    /// Writes the skill's folder in `library`, and gives its files.
    pub fn write(&self, library: &Path) -> Result<Vec<PathBuf>> {
        let (name, valid) = (&self.name, portable_name(&self.name));
        if valid != *name {
            let rule = "a name is up to 64 lower-case letters, digits and single inner hyphens";
            return Err(Problem::new(Code::InvalidRequest, format!("{rule}; try `{valid}` in place of `{name}`")));
        }
        let words = name.replace('-', " ");
        let description = match self.description.as_deref().map(str::trim) {
            Some(text) if (1..=1024).contains(&text.chars().count()) => text.to_owned(),
            Some(_) => return Err(Problem::new(Code::InvalidRequest, "a description has 1 to 1,024 characters")),
            None => format!("Carries out {words}, a first draft. Use when someone asks for {words}."),
        };
        // JSON's strings are YAML too. Some hosts end the front matter at any three hyphens.
        let quoted = |text: &str| json!(text).to_string().replace("---", r"--\u002d");
        let fill = |bytes: &[u8]| {
            let text = String::from_utf8_lossy(bytes).replace("__NAME__", name).replace("__WORDS__", &words);
            text.replace("__DESCRIPTION__", &quoted(&description)).into_bytes()
        };
        let kind = match self.kind {
            Kind::Plain => "plain/",
            Kind::Command => "command/",
            Kind::Composite => "composite/",
        };
        write(kind, &library.join(name), fill)
    }
}

/// Writes the example library, and gives its files.
pub fn write_examples(folder: &Path) -> Result<Vec<PathBuf>> {
    write("examples/", folder, <[u8]>::to_vec)
}

fn write(prefix: &str, folder: &Path, fill: impl Fn(&[u8]) -> Vec<u8>) -> Result<Vec<PathBuf>> {
    let placed = |starter: &'static Starter| Some((folder.join(starter.name.strip_prefix(prefix)?), starter));
    let files: Vec<(PathBuf, &Starter)> = STARTERS.iter().filter_map(placed).collect();
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(Problem::new(Code::Conflict, format!("{} exists already, so nothing was written", path.display())));
    }
    for (path, starter) in &files {
        let mode = if starter.is_program { 0o777 } else { 0o666 };
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::File::options().write(true).create_new(true).mode(mode).open(path))
            .and_then(|mut file| file.write_all(&fill(starter.bytes)))
            .map_err(|error| Problem::io("write", path, error))?;
    }
    Ok(files.into_iter().map(|(path, _)| path).collect())
}
