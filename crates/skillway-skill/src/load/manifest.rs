//! Reads files that list many skills.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use indexmap::IndexMap;
use rayon::prelude::*;
use serde_json::Value;
use serde_json::value::RawValue;

use super::assemble::{Draft, Layer};
use super::{Loaded, folder};
use crate::source::{ManifestFormat, is_skill_file};
use crate::text::{self, MIB, SKILL_LIMIT, too_large};
use crate::typing::json_hint;
use crate::yaml::{self, Kind, Mistake, Node};
use crate::{Code, FileProblem, Location, Skill};

const JSON_LIMIT: u64 = 1024 * MIB;
/// Lower, because a YAML manifest is held in memory as one tree.
const YAML_LIMIT: u64 = 64 * MIB;
/// Indexing takes memory for each, however short it is.
const MOST_ENTRIES: usize = 200_000;

/// An entry's place, which [`Location::entry`] holds in one number.
#[derive(Clone, Copy)]
struct Place {
    /// The byte offset of its line in JSON Lines, else its position in the list.
    position: u32,
    /// How many earlier entries have its name, so that its id can be told without reading them.
    namesakes: u32,
}

impl Place {
    fn of(location: &Location) -> Self {
        let packed = location.entry.unwrap_or(0);
        Self { position: packed as u32, namesakes: (packed >> 32) as u32 }
    }

    fn packed(self) -> u64 {
        u64::from(self.namesakes) << 32 | u64::from(self.position)
    }
}

struct Entry<'a> {
    position: u32,
    line: usize,
    /// Its key, where `skills` is a map.
    name: Option<String>,
    content: Content<'a>,
}

enum Content<'a> {
    Json(&'a [u8]),
    Yaml(Node),
}

pub fn load(path: &Path, format: ManifestFormat) -> Result<Loaded, FileProblem> {
    let bytes = read(path, format).map_err(|mistake| mistake.in_file(path))?;
    let entries = entries(&bytes, format).map_err(|mistake| mistake.in_file(path))?;
    if let Some(extra) = entries.get(MOST_ENTRIES) {
        let message = format!("the manifest has more than the limit of {MOST_ENTRIES} skills");
        return Err(Mistake { code: Code::TooLarge, ..Mistake::new(extra.line, message) }.in_file(path));
    }
    let load_entry = |entry: Entry| {
        let location = Location { path: path.to_owned(), entry: Some(entry.position.into()) };
        entry.draft(path).map_or_else(Loaded::from, |draft| draft.assemble(location))
    };
    let mut all = Loaded { skills: Vec::with_capacity(entries.len()), problems: Vec::new() };
    // In batches, so that the skills are not held twice.
    let mut entries = entries.into_iter().peekable();
    while entries.peek().is_some() {
        let batch: Vec<Entry> = entries.by_ref().take(4096).collect();
        for mut loaded in batch.into_par_iter().with_min_len(64).map(load_entry).collect::<Vec<_>>() {
            all.skills.append(&mut loaded.skills);
            all.problems.append(&mut loaded.problems);
        }
    }

    let mut seen: HashMap<&str, u32> = HashMap::with_capacity(all.skills.len());
    let counts: Vec<u32> =
        all.skills.iter().map(|skill| *seen.entry(&skill.name).and_modify(|count| *count += 1).or_insert(0)).collect();
    for (skill, namesakes) in all.skills.iter_mut().zip(counts) {
        skill.location.entry = Some(Place { namesakes, ..Place::of(&skill.location) }.packed());
        skill.id = id(skill);
    }
    Ok(all)
}

/// `MANIFEST#NAME`, and `MANIFEST#NAME#2` for the second of that name.
pub fn id(skill: &Skill) -> String {
    let (manifest, name) = (skill.location.path.display(), skill.name.replace('%', "%25").replace('#', "%23"));
    match Place::of(&skill.location).namesakes {
        0 => format!("{manifest}#{name}"),
        earlier => format!("{manifest}#{name}#{}", u64::from(earlier) + 1),
    }
}

/// Reads one entry. Only with `count_lines` are the lines of a JSON Lines file known.
pub fn draft(location: &Location, format: ManifestFormat, count_lines: bool) -> Result<Draft, FileProblem> {
    let (path, position) = (&location.path, Place::of(location).position);
    let located = |mistake: Mistake| mistake.in_file(path);
    if format == ManifestFormat::JsonLines
        && !count_lines
        && let Some(line) = read_line(path, position).map_err(located)?
    {
        return Entry { position, line: 0, name: None, content: Content::Json(&line) }.draft(path);
    }
    let bytes = read(path, format).map_err(located)?;
    let entry = entries(&bytes, format).map_err(located)?.into_iter().find(|entry| entry.position == position);
    let gone = || Mistake { code: Code::NotFound, ..Mistake::new(0, "the manifest no longer has this entry") };
    entry.ok_or_else(|| located(gone()))?.draft(path)
}

/// The line that starts at `offset`, unless none does or the file has to be decoded first.
fn read_line(path: &Path, offset: u32) -> Result<Option<Vec<u8>>, Mistake> {
    let mut reader = BufReader::new(text::open(path, JSON_LIMIT)?.0);
    let mut read = || -> std::io::Result<_> {
        if encoding_rs::Encoding::for_bom(reader.fill_buf()?).is_some() {
            return Ok(None);
        }
        if let Some(before) = offset.checked_sub(1) {
            reader.seek(SeekFrom::Start(before.into()))?;
            if reader.skip_until(b'\n')? != 1 {
                return Ok(None);
            }
        }
        let mut line = Vec::new();
        reader.by_ref().take(SKILL_LIMIT + 2).read_until(b'\n', &mut line)?;
        end_lines_plainly(&mut line);
        let line = line.split(|&byte| byte == b'\n').next().unwrap_or_default();
        Ok(Some(line.trim_ascii().to_vec()).filter(|line| !line.is_empty()))
    };
    read().map_err(|error| crate::Problem::io("read", path, error).into())
}

/// The file as UTF-8. JSON Lines is not checked here, so that a damaged line hides no other.
fn read(path: &Path, format: ManifestFormat) -> Result<Vec<u8>, Mistake> {
    match format {
        ManifestFormat::Yaml => text::read_exact_text(path, YAML_LIMIT).map(String::into_bytes),
        ManifestFormat::Json => text::read_exact_text(path, JSON_LIMIT).map(String::into_bytes),
        ManifestFormat::JsonLines => {
            let mut bytes = text::read_bytes(path, JSON_LIMIT)?;
            Ok(if encoding_rs::Encoding::for_bom(&bytes).is_some() {
                text::decode(&bytes).0.into_bytes()
            } else {
                end_lines_plainly(&mut bytes);
                bytes
            })
        }
    }
}

/// Turns each carriage return that ends a line by itself into a line feed, so that offsets stay as in the file.
fn end_lines_plainly(bytes: &mut [u8]) {
    if bytes.contains(&b'\r') {
        for at in 0..bytes.len() {
            if bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n') {
                bytes[at] = b'\n';
            }
        }
    }
}

fn entries(bytes: &[u8], format: ManifestFormat) -> Result<Vec<Entry<'_>>, Mistake> {
    if bytes.trim_ascii().is_empty() && format == ManifestFormat::Json {
        return Err(Mistake::new(1, "the file is empty"));
    }
    let listed = match format {
        ManifestFormat::Json => json_entries(bytes)?,
        ManifestFormat::Yaml => yaml_entries(&String::from_utf8_lossy(bytes))?,
        ManifestFormat::JsonLines => {
            let lines = bytes.split(|&byte| byte == b'\n').zip(1..).filter(|(text, _)| !text.trim_ascii().is_empty());
            let entry = |(text, line)| {
                let position = offset_in(bytes, text) as u32;
                Entry { position, line, name: None, content: Content::Json(text.trim_ascii()) }
            };
            return Ok(lines.map(entry).take(MOST_ENTRIES + 1).collect());
        }
    };
    Ok(listed
        .into_iter()
        .zip(0..)
        .map(|((name, line, content), position)| Entry { position, line, name, content })
        .collect())
}

type Listed<'a> = Vec<(Option<String>, usize, Content<'a>)>;

const SHAPE: &str = "a manifest is a list of skills, or a map with `skills`";

fn offset_in(whole: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

fn json_entries(bytes: &[u8]) -> Result<Listed<'_>, Mistake> {
    let failed =
        |error: serde_json::Error| if error.is_data() { Mistake::new(1, SHAPE) } else { not_json(&error, bytes, 1) };
    let is_map = |json: &[u8]| json.trim_ascii_start().starts_with(b"{");
    let mut skills = bytes;
    if is_map(bytes) {
        let top: HashMap<Cow<str>, &RawValue> = serde_json::from_slice(bytes).map_err(failed)?;
        skills = top.get("skills").ok_or_else(|| Mistake::new(1, SHAPE))?.get().as_bytes();
    }
    let mut raw: Vec<(Option<String>, &RawValue)> = if is_map(skills) {
        let named: IndexMap<String, &RawValue> = serde_json::from_slice(skills).map_err(failed)?;
        named.into_iter().map(|(name, entry)| (Some(name), entry)).collect()
    } else {
        serde_json::from_slice::<Vec<&RawValue>>(skills)
            .map_err(failed)?
            .into_iter()
            .map(|entry| (None, entry))
            .collect()
    };
    raw.sort_by_key(|(_, entry)| entry.get().as_ptr());
    let (mut line, mut counted) = (1, 0);
    let listed = raw.into_iter().map(|(name, entry)| {
        let offset = offset_in(bytes, entry.get().as_bytes());
        line += text::line_at(&bytes[counted..], offset - counted) - 1;
        counted = offset;
        (name, line, Content::Json(entry.get().as_bytes()))
    });
    Ok(listed.collect())
}

fn yaml_entries(text: &str) -> Result<Listed<'static>, Mistake> {
    let skills = match yaml::parse(text, 1)?.without_repeats()? {
        Node { kind: Kind::Map(mut top), line } => {
            top.swap_remove("skills").ok_or_else(|| Mistake::new(line, SHAPE))?
        }
        root => root,
    };
    match skills.kind {
        Kind::List(items) => Ok(items.into_iter().map(|item| (None, item.line, Content::Yaml(item))).collect()),
        Kind::Map(named) => {
            Ok(named.into_iter().map(|(name, item)| (Some(name), item.line, Content::Yaml(item))).collect())
        }
        _ if skills.is_null() => Ok(Vec::new()),
        _ => Err(Mistake::new(skills.line, SHAPE)),
    }
}

fn not_json(error: &serde_json::Error, json: &[u8], first_line: usize) -> Mistake {
    let reason = error.to_string();
    let reason = reason.rsplit_once(" at line ").map_or(reason.as_str(), |(reason, _)| reason);
    let line = if first_line == 0 { 0 } else { first_line + error.line().saturating_sub(1) };
    Mistake::new(line, format!("not valid JSON at column {}: {reason}{}", error.column(), json_hint(json, error)))
}

impl Content<'_> {
    fn into_node(self, line: usize) -> Result<Node, Mistake> {
        let size = match &self {
            Self::Json(json) => json.len(),
            Self::Yaml(node) => text_size(node),
        };
        if size as u64 > SKILL_LIMIT {
            return Err(Mistake::from(too_large("the entry", SKILL_LIMIT)).or_at(line));
        }
        match self {
            Self::Yaml(node) => Ok(node),
            Self::Json(json) => {
                let value: Value = serde_json::from_slice(json).map_err(|error| not_json(&error, json, line))?;
                // The slower YAML parser knows each key's line, and that a version was written `1.10`.
                let has_lines = (value.get("run").is_some() || value.get("steps").is_some()) && json.contains(&b'\n');
                if (has_lines || value["version"].is_f64() || value["metadata"]["version"].is_f64())
                    && let Ok(document) = yaml::parse(&String::from_utf8_lossy(json), line)
                {
                    return Ok(document.root);
                }
                Ok(Node::from_json(value, line))
            }
        }
    }
}

fn text_size(node: &Node) -> usize {
    match &node.kind {
        Kind::Plain(text) | Kind::Text(text) => 1 + text.len(),
        Kind::List(items) => 1 + items.iter().map(text_size).sum::<usize>(),
        Kind::Map(members) => 1 + members.iter().map(|(key, member)| key.len() + text_size(member)).sum::<usize>(),
    }
}

impl Entry<'_> {
    fn draft(self, manifest: &Path) -> Result<Draft, FileProblem> {
        let line = self.line;
        let node = self.content.into_node(line).map_err(|mistake| mistake.in_file(manifest))?;
        let Kind::Map(mut members) = node.kind else {
            return Err(node.expected("an entry with `name` and `description`").in_file(manifest));
        };
        if let Some(name) = self.name {
            members.entry("name".to_owned()).or_insert(Node { line, kind: Kind::Text(name) });
        }
        let mut draft = match members.get("path").filter(|path| !path.is_null()) {
            Some(path) => listed_folder(manifest, path)?,
            None => Draft::default(),
        };
        if let Some(body) = members.shift_remove("body").filter(|body| !body.is_null()) {
            draft.body = body.read().map_err(|mistake| mistake.under("body").in_file(manifest))?;
        }
        draft
            .layers
            .insert(0, Layer { path: manifest.to_owned(), line, members, is_sidecar: false, repairs: Vec::new() });
        Ok(draft)
    }
}

/// Only a folder with a `SKILL.md` will do, because a skill may read all of its folder.
fn listed_folder(manifest: &Path, path: &Node) -> Result<Draft, FileProblem> {
    let written: String = path.read().map_err(|mistake| mistake.under("path").in_file(manifest))?;
    let top = manifest.parent().unwrap_or(manifest);
    let find = || {
        let mut folder = top.join(written.replace('\\', "/"));
        if folder.file_name().is_some_and(is_skill_file) {
            folder.pop();
        }
        let entries = folder.canonicalize().ok()?.read_dir().ok()?.flatten();
        entries.filter(|entry| is_skill_file(&entry.file_name())).map(|entry| entry.path()).min()
    };
    let missing = || Mistake::new(path.line, format!("`path`: there is no SKILL.md in `{written}`")).in_file(manifest);
    let file = find().ok_or_else(missing)?;
    folder::draft(&file, file.strip_prefix(top).map_or(0, |inside| inside.components().count() - 1))
}
