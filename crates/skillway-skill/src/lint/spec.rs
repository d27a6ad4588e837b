//! The Agent Skills specification. The file is read as the reference validator reads it, with no repairs.

use std::path::Path;

use granit_parser::{Event, Parser, StructureStyle};
use unicode_normalization::UnicodeNormalization;

use super::{Finding, Rule, listed};
use crate::portable::{LONGEST_COMPATIBILITY, LONGEST_DESCRIPTION, LONGEST_NAME};
use crate::yaml::{self, Kind, Members, Node};

const KEYS: [&str; 6] = ["name", "description", "license", "compatibility", "metadata", "allowed-tools"];

struct Breach(Rule, usize, String);

pub fn check(path: &Path, bytes: &[u8]) -> Vec<Finding> {
    let mut breaches = Vec::new();
    if !path.ends_with("SKILL.md") && !path.ends_with("skill.md") {
        breaches.push(Breach(Rule::SpecFrontMatter, 1, "the file's name is not spelt `SKILL.md`".into()));
    }
    match front_matter(bytes).and_then(|text| Ok((text, members(text)?))) {
        Err(breach) => breaches.push(breach),
        Ok((text, members)) => {
            let folder = path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
            breaches.extend(beyond_strict_yaml(text));
            breaches.extend(unknown_keys(&members));
            breaches.extend(name(&members, &folder));
            breaches.extend(text_within(&members, "description", LONGEST_DESCRIPTION, Rule::SpecDescription).err());
            if members.get("compatibility").is_some_and(|node| written(node) != Some("")) {
                let checked = text_within(&members, "compatibility", LONGEST_COMPATIBILITY, Rule::SpecCompatibility);
                breaches.extend(checked.err());
            }
        }
    }
    breaches.into_iter().map(|Breach(rule, line, message)| Finding::new(rule, path, Some(line), message)).collect()
}

fn front_matter(bytes: &[u8]) -> Result<&str, Breach> {
    let breach = |message: &str| Breach(Rule::SpecFrontMatter, 1, message.to_owned());
    let text = str::from_utf8(bytes).map_err(|_| breach("the file is not UTF-8"))?;
    if text.starts_with('\u{feff}') {
        return Err(breach("a byte-order mark stands before the front matter"));
    }
    let rest = text.strip_prefix("---").ok_or_else(|| breach("the file does not start with `---`"))?;
    Ok(rest.split_once("---").ok_or_else(|| breach("the front matter has no closing `---`"))?.0)
}

fn members(text: &str) -> Result<Members, Breach> {
    let root = yaml::parse(text, 1).and_then(yaml::Document::without_repeats).map_err(|mistake| {
        let cause =
            if text.ends_with(['\n', '\r']) { "" } else { "; the front matter ends at any `---`, even in a value" };
        Breach(Rule::SpecYaml, mistake.line.max(1), format!("{mistake}{cause}"))
    })?;
    match root.kind {
        Kind::Map(members) => Ok(members),
        _ => Err(Breach(Rule::SpecFrontMatter, 1, "the front matter has no `key: value` lines".into())),
    }
}

/// The first use of valid YAML that the reference validator's parser refuses.
fn beyond_strict_yaml(text: &str) -> Option<Breach> {
    if !text.contains(['[', '{', '&', '!']) {
        return None;
    }
    let mut events = Parser::new_from_str(text);
    while let Some(Ok((event, span))) = events.next_event() {
        let what = match event {
            Event::SequenceStart { style: StructureStyle::Flow, .. } => "a list in `[ ]`",
            Event::MappingStart { style: StructureStyle::Flow, .. } => "a map in `{ }`",
            Event::Scalar { anchor_id, tag, .. }
            | Event::SequenceStart { anchor_id, tag, .. }
            | Event::MappingStart { anchor_id, tag, .. }
                if anchor_id != 0 || tag.is_some() =>
            {
                "a YAML anchor or tag"
            }
            _ => continue,
        };
        return Some(Breach(
            Rule::SpecStrictYaml,
            span.start.line(),
            format!("the reference validator refuses {what}"),
        ));
    }
    None
}

fn unknown_keys(members: &Members) -> Option<Breach> {
    let unknown = || members.iter().filter(|(key, _)| !KEYS.contains(&key.as_str()));
    let message = format!("the specification does not allow {}", listed(unknown().map(|(key, _)| key)));
    Some(Breach(Rule::SpecKey, unknown().next()?.1.line, message))
}

/// To a strict parser every single value is text, `null` included.
fn written(node: &Node) -> Option<&str> {
    match &node.kind {
        Kind::Plain(text) | Kind::Text(text) => Some(text),
        Kind::List(_) | Kind::Map(_) => None,
    }
}

fn text_within<'a>(members: &'a Members, key: &str, limit: usize, rule: Rule) -> Result<(&'a str, usize), Breach> {
    let node = members.get(key).ok_or_else(|| Breach(rule, 1, format!("there is no `{key}`")))?;
    let breach = |what: &str| Err(Breach(rule, node.line, format!("`{key}` {what}")));
    match written(node) {
        None => breach("is not text"),
        Some(_) if node.kind == Kind::Plain("~".into()) => breach("is empty"),
        Some(text) if text.trim().is_empty() => breach("is empty"),
        Some(text) if text.chars().count() > limit => breach(&format!("has {} characters", text.chars().count())),
        Some(text) => Ok((text, node.line)),
    }
}

fn name(members: &Members, folder: &str) -> Vec<Breach> {
    let (name, line): (String, _) = match text_within(members, "name", usize::MAX, Rule::SpecName) {
        Ok((name, line)) => (name.trim().nfkc().collect(), line),
        Err(breach) => return vec![breach],
    };
    let faults = [
        (name.chars().count() > LONGEST_NAME, "is too long"),
        (name != name.to_lowercase(), "has capitals"),
        (name.starts_with('-') || name.ends_with('-') || name.contains("--"), "has a stray hyphen"),
        (name.contains(|c: char| !c.is_alphanumeric() && c != '-'), "has spaces or punctuation"),
    ];
    let faults: Vec<&str> = faults.into_iter().filter(|(holds, _)| *holds).map(|(_, fault)| fault).collect();
    let mut breaches = Vec::new();
    if !faults.is_empty() {
        breaches.push(Breach(Rule::SpecName, line, format!("the name `{name}` {}", faults.join(" and "))));
    }
    if !folder.nfkc().eq(name.chars()) {
        breaches.push(Breach(Rule::SpecFolder, line, format!("the name is `{name}`, but the folder is `{folder}`")));
    }
    breaches
}
