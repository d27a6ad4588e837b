//! YAML as a tree that remembers its lines, and the text of each value as it was written.

mod parse;
mod slips;
mod typed;

use std::path::Path;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use parse::{Document, parse};
pub use slips::reads_as_key;
pub use typed::{SHORT_FORMS, nearest, unknown};

use crate::text::{MIB, read_exact_text};
use crate::typing::typing_hint;
use crate::{Code, FileProblem, Problem, Result};

/// Reads a YAML file of up to 16 MiB as strictly, and as kindly, as a sidecar: one value will do for a list, a number
/// for text, and an error has its line and the nearest valid key.
pub fn read_yaml<T: DeserializeOwned>(path: &Path) -> Result<T, FileProblem> {
    let read = || parse(&read_exact_text(path, 16 * MIB)?, 1)?.exactly()?.read();
    read().map_err(|mistake| mistake.in_file(path))
}

/// A problem whose file the caller knows.
#[derive(Clone, Debug, PartialEq)]
pub struct Mistake {
    pub code: Code,
    /// From 1; 0 when it is not known.
    pub line: usize,
    pub message: String,
}

impl Mistake {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self { code: Code::InvalidSkill, line, message: message.into() }
    }

    pub fn or_at(self, line: usize) -> Self {
        if self.line == 0 { Self { line, ..self } } else { self }
    }

    pub fn under(self, key: &str) -> Self {
        Self { message: format!("`{key}`: {}", self.message), ..self }
    }

    pub fn in_file(self, path: &Path) -> FileProblem {
        Problem::new(self.code, self.message).at(path, Some(self.line).filter(|&line| line > 0))
    }
}

impl From<Problem> for Mistake {
    fn from(problem: Problem) -> Self {
        Self { code: problem.kind(), line: 0, message: problem.message }
    }
}

pub type Members = IndexMap<String, Node>;

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// For the member of a map, the line of its key.
    pub line: usize,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// Unquoted, so it may also be read as null, a boolean or a number.
    Plain(String),
    Text(String),
    List(Vec<Node>),
    Map(Members),
}

impl Node {
    pub fn from_json(value: Value, line: usize) -> Self {
        let kind = match value {
            Value::String(text) => Kind::Text(text),
            Value::Array(items) => Kind::List(items.into_iter().map(|item| Self::from_json(item, line)).collect()),
            Value::Object(members) => {
                Kind::Map(members.into_iter().map(|(key, member)| (key, Self::from_json(member, line))).collect())
            }
            scalar => Kind::Plain(scalar.to_string()),
        };
        Self { line, kind }
    }

    pub fn to_json(&self) -> Value {
        match &self.kind {
            Kind::Plain(_) if self.is_null() => Value::Null,
            Kind::Plain(text) => match text.as_str() {
                "true" | "True" | "TRUE" => true.into(),
                "false" | "False" | "FALSE" => false.into(),
                _ => number(text).map_or_else(|| text.as_str().into(), Value::Number),
            },
            Kind::Text(text) => text.as_str().into(),
            Kind::List(items) => items.iter().map(Self::to_json).collect(),
            Kind::Map(members) => members.iter().map(|(key, member)| (key.clone(), member.to_json())).collect(),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.kind, Kind::Plain(text) if matches!(text.as_str(), "" | "~" | "null" | "Null" | "NULL"))
    }

    /// Any single value but null, as written: `1.10` stays `1.10`.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Plain(text) | Kind::Text(text) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    /// A switch, in any of the spellings that hosts accept.
    pub fn flag(&self) -> Option<bool> {
        match self.text()?.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    pub fn members(&self) -> Option<&Members> {
        if let Kind::Map(members) = &self.kind { Some(members) } else { None }
    }

    /// The items of a list. Any other value but null counts as a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.kind {
            Kind::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.members()?.get(key)
    }

    /// The line of the deepest value that exists along a path of keys and list positions.
    pub fn line_of(&self, path: &[impl AsRef<str>]) -> usize {
        let Some((key, rest)) = path.split_first() else { return self.line };
        let child = self.get(key.as_ref()).or_else(|| self.items().get(key.as_ref().parse::<usize>().ok()?));
        child.map_or(self.line, |child| child.line_of(rest))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        T::deserialize(self).map_err(|mistake| mistake.or_at(self.line))
    }

    pub fn expected(&self, what: &str) -> Mistake {
        let found = match (&self.kind, self.text()) {
            (Kind::List(_), _) => "a list".to_owned(),
            (Kind::Map(_), _) if what == "text" => "a map (text with `: ` or `{{` in it needs quotes)".to_owned(),
            (Kind::Map(_), _) => "a map".to_owned(),
            (_, Some(text)) => {
                let text: String = text.chars().take(60).collect();
                format!("`{text}`{}", typing_hint(&text))
            }
            (_, None) => "nothing".to_owned(),
        };
        Mistake::new(self.line, format!("expected {what}, found {found}"))
    }
}

/// JSON's numbers and `.5`. A postal code such as `01234` stays text.
fn number(text: &str) -> Option<serde_json::Number> {
    match text.as_bytes() {
        [b'.', ..] => format!("0{text}").parse().ok(),
        [b'-' | b'0'..=b'9', ..] => text.parse().ok(),
        _ => None,
    }
}
