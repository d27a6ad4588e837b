//! Checks what the judge said about a close call.

use serde::Deserialize;
use serde_json::{Value, json};

const MOST_PARTS: usize = 8;

/// One thing that a request asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pick {
    /// The position of its skill among the candidates, if one of them fits.
    pub candidate: Option<usize>,
    /// Exactly as in the request.
    pub words: String,
    /// It must wait for the part before it.
    pub follows: bool,
}

#[derive(Deserialize)]
struct Said {
    parts: Vec<Part>,
}

#[derive(Deserialize)]
struct Part {
    skill: Option<String>,
    #[serde(default)]
    words: String,
    #[serde(default)]
    after_previous: bool,
}

/// The form of a verdict on the candidates with these labels.
pub fn schema(labels: &[String]) -> Value {
    let part = json!({
        "type": "object",
        "properties": {
            "skill": {"anyOf": [{"type": "string", "enum": labels}, {"type": "null"}]},
            "words": {"type": "string"},
            "after_previous": {"type": "boolean"},
        },
        "required": ["skill", "words", "after_previous"],
        "additionalProperties": false,
    });
    json!({
        "type": "object",
        "properties": {"parts": {"type": "array", "items": part}},
        "required": ["parts"],
        "additionalProperties": false,
    })
}

/// The request's parts, of which there is at least one, or what is wrong with the verdict.
pub fn read(said: Value, labels: &[String], request: &str) -> Result<Vec<Pick>, &'static str> {
    let Said { parts } = serde_json::from_value(said).map_err(|_| "gave no verdict in the form asked for")?;
    let position = |name: &String| labels.iter().position(|label| label == name);
    let candidate = |part: &Part| {
        part.skill.as_ref().map(|name| position(name).ok_or("named a skill that was not offered")).transpose()
    };
    if parts.len() <= 1 {
        let candidate = parts.first().map(candidate).transpose()?.flatten();
        return Ok(vec![Pick { candidate, words: request.to_owned(), follows: false }]);
    }
    if parts.len() > MOST_PARTS {
        return Err("split the request into too many parts");
    }
    // Each word goes to one part, so nothing that was asked once is done twice.
    let mut rest = request;
    let mut picks = Vec::new();
    for part in &parts {
        let words = part.words.trim();
        let start = rest.find(words).filter(|_| !words.is_empty()).ok_or("gave parts that are not in the request")?;
        let end = start + words.len();
        // A part begins where its clause does, so that a "do not" before the quoted words stays with them.
        let lead = rest[..start].rsplit([',', ';', '.', '\n', '，', '；', '。']).next().unwrap_or_default();
        let words = rest[start - lead.len()..end].trim().to_owned();
        picks.push(Pick { candidate: candidate(part)?, words, follows: part.after_previous });
        rest = &rest[end..];
    }
    Ok(picks)
}
