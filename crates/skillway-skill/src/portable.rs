//! A skill in the strict form of the Agent Skills specification, which every host accepts.

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::{Object, Skill};

pub(crate) const LONGEST_NAME: usize = 64;
pub(crate) const LONGEST_DESCRIPTION: usize = 1024;
pub(crate) const LONGEST_COMPATIBILITY: usize = 500;
const MARK_LENGTH: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Portable {
    /// Also the name that its folder must have.
    pub name: String,
    /// Only the specification's keys. Whatever else the author wrote is text under `metadata`.
    pub front_matter: Object,
    /// The whole `SKILL.md`.
    pub text: String,
}

/// Up to 64 lower-case ASCII letters, digits and single inner hyphens. A name that is already so stays as it is.
pub fn portable_name(name: &str) -> String {
    let folded: String = name.nfkd().filter(|&c| !is_combining_mark(c)).flat_map(char::to_lowercase).collect();
    let words = folded.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.collect::<Vec<_>>().join("-");
    let lost_letters = folded.chars().any(|c| c.is_alphanumeric() && !c.is_ascii());
    if !lost_letters && (1..=LONGEST_NAME).contains(&slug.len()) { slug } else { marked_name(&slug, name) }
}

/// A portable name with a short digest of `identity` at its end, which tells it from others like it.
pub fn marked_name(portable: &str, identity: &str) -> String {
    let stem = portable[..portable.floor_char_boundary(LONGEST_NAME - MARK_LENGTH - 1)].trim_end_matches('-');
    let mark = blake3::hash(identity.as_bytes()).to_hex();
    format!("{}-{}", if stem.is_empty() { "skill" } else { stem }, &mark[..MARK_LENGTH])
}

/// The description, cut to the specification's limit. A skill without one is described by its name.
pub fn portable_description<'a>(name: &'a str, description: &'a str) -> &'a str {
    let text = if description.is_empty() { name } else { description };
    text.char_indices().nth(LONGEST_DESCRIPTION).map_or(text, |(end, _)| text[..end].trim_end())
}

impl Skill {
    pub fn portable(&self) -> Portable {
        self.portable_as(portable_name(&self.name))
    }

    /// As [`Skill::portable`], under another portable name. A name or description that had to change is kept as
    /// `original-name` or `original-description`. Contract keys move under `metadata` too, where they have no effect.
    pub fn portable_as(&self, name: String) -> Portable {
        let description = portable_description(&self.name, &self.description);
        let mut front_matter = Object::new();
        front_matter.insert("name".into(), name.as_str().into());
        front_matter.insert("description".into(), description.into());

        let mut metadata = Object::new();
        let mut keep = |key: &str, value: &Value| {
            let mut key = key.to_owned();
            while metadata.contains_key(&key) {
                key.insert_str(0, "original-");
            }
            metadata.insert(key, value.as_str().map_or_else(|| value.to_string(), str::to_owned).into());
        };
        let own = self.front_matter.get("metadata").and_then(Value::as_object);
        own.into_iter().flatten().for_each(|(key, value)| keep(key, value));
        if name != self.name {
            keep("original-name", &self.name.as_str().into());
        }
        if description != self.description && !self.description.is_empty() {
            keep("original-description", &self.description.as_str().into());
        }
        for (key, value) in &self.front_matter {
            match (key.as_str(), value) {
                ("name" | "description", Value::String(_)) | ("metadata", Value::Object(_)) => {}
                ("name" | "description" | "metadata", Value::Null) => {}
                ("license" | "allowed-tools", Value::String(_)) => _ = front_matter.insert(key.clone(), value.clone()),
                ("compatibility", Value::String(text))
                    if (1..=LONGEST_COMPATIBILITY).contains(&text.chars().count()) =>
                {
                    front_matter.insert(key.clone(), value.clone());
                }
                ("allowed-tools", Value::Array(tools)) if !tools.is_empty() && tools.iter().all(Value::is_string) => {
                    let tools: Vec<&str> = tools.iter().filter_map(Value::as_str).collect();
                    front_matter.insert(key.clone(), tools.join(" ").into());
                    if tools.iter().any(|tool| tool.contains(' ')) {
                        keep(key, value);
                    }
                }
                _ => keep(key, value),
            }
        }
        if !metadata.is_empty() {
            front_matter.insert("metadata".into(), metadata.into());
        }
        let text = format!("---\n{}---\n{}", yaml(&front_matter, ""), self.body);
        Portable { name, front_matter, text }
    }
}

fn yaml(members: &Object, indent: &str) -> String {
    let line = |(key, value): (&String, &Value)| match value {
        Value::Object(inner) => format!("{indent}{}:\n{}", scalar(key), yaml(inner, "  ")),
        text => format!("{indent}{}: {}\n", scalar(key), scalar(text.as_str().unwrap_or_default())),
    };
    members.iter().map(line).collect()
}

/// Text that YAML 1.1 and 1.2 both read back as the same text.
fn scalar(text: &str) -> String {
    let is_keyword = "y n yes no on off true false null".split(' ').any(|word| text.eq_ignore_ascii_case(word));
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if is_word && !is_keyword && !text.contains("---") {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            // Some readers end the front matter at three hyphens, wherever they stand.
            '-' if quoted.ends_with("--") => quoted.push_str("\\u002d"),
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' | '\0'..='\u{1f}' | '\u{7f}'..='\u{9f}' => {
                quoted.push_str(&format!("\\u{:04x}", u32::from(c)));
            }
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
