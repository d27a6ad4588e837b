//! Reads a file of past requests.

use std::path::Path;

use serde::Deserialize;
use skillway::router::MAX_REQUEST_BYTES;
use skillway::{Code, Problem, Result};

const LARGEST_FILE: u64 = 256 << 20;

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    Text(String),
    Object { request: String },
}

impl From<Written> for String {
    fn from((Written::Text(request) | Written::Object { request }): Written) -> Self {
        request
    }
}

/// One request a line, as text or JSON, or one JSON list of them.
pub fn read(file: &Path) -> Result<Vec<String>> {
    let text = skillway::skill::read_text(file, LARGEST_FILE).map_err(Problem::from)?;
    let invalid = |message: String| Problem::new(Code::InvalidRequest, format!("{}: {message}", file.display()));
    let request = |written: Option<Written>, kind: &str, number: usize| match written.map(String::from) {
        Some(request) if request.len() <= MAX_REQUEST_BYTES => Ok(request),
        Some(_) => Err(invalid(format!("{kind} {number} is longer than the limit of 1 MiB"))),
        None => Err(invalid(format!("{kind} {number} is not a JSON object with `request`"))),
    };
    let item = |(item, number)| request(serde_json::from_value(item).ok(), "item", number);
    let line = |(line, number): (&str, usize)| {
        let as_text = || (!line.starts_with('{')).then(|| Written::Text(line.to_owned()));
        request(serde_json::from_str(line).ok().or_else(as_text), "line", number)
    };
    let mut requests = match serde_json::from_str::<Vec<serde_json::Value>>(&text) {
        Ok(items) => items.into_iter().zip(1..).map(item).collect::<Result<Vec<_>>>()?,
        Err(_) => text.lines().map(str::trim).zip(1..).map(line).collect::<Result<_>>()?,
    };
    requests.retain(|request| request.contains(char::is_alphanumeric));
    if requests.is_empty() { Err(invalid("it holds no requests".to_owned())) } else { Ok(requests) }
}
