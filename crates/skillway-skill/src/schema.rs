//! A JSON Schema for a skill's input or output, and the view of it as named fields.

use std::sync::{Arc, OnceLock};

use jsonschema::error::ValidationErrorKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Code, Problem, Result};

/// Always JSON Schema, whichever way the author wrote it. Cheap to clone; compiled on first use.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema {
    json: Arc<Value>,
    #[serde(skip)]
    validator: Arc<OnceLock<Result<jsonschema::Validator>>>,
}

/// One top-level property.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    pub name: &'a str,
    pub schema: &'a Value,
    pub required: bool,
}

/// One way in which a value breaks a schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// Dotted, and empty for the value as a whole.
    pub path: String,
    /// Never quotes the value, which may be large or sensitive.
    pub message: String,
}

impl Schema {
    pub fn new(json: Value) -> Self {
        Self { json: Arc::new(json), validator: Arc::default() }
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    pub fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        let required = self.json["required"].as_array().map_or(&[][..], Vec::as_slice);
        self.json["properties"].as_object().into_iter().flatten().map(move |(name, schema)| Field {
            name,
            schema,
            required: required.iter().any(|entry| entry == name),
        })
    }

    pub fn field(&self, name: &str) -> Option<Field<'_>> {
        self.fields().find(|field| field.name == name)
    }

    /// The schema without the fields that the runtime fills.
    pub fn for_callers(&self) -> Value {
        let mut json = Value::clone(&self.json);
        for field in self.fields().filter(|field| field.context_key().is_some()) {
            if let Some(properties) = json["properties"].as_object_mut() {
                properties.shift_remove(field.name);
            }
            if let Some(required) = json.get_mut("required").and_then(Value::as_array_mut) {
                required.retain(|name| name != field.name);
            }
        }
        json
    }

    /// The first few violations. Fails when the schema itself is not valid.
    pub fn violations(&self, value: &Value) -> Result<Vec<Violation>> {
        let violation = |error: jsonschema::ValidationError<'_>| Violation {
            path: error.instance_path().as_str().trim_start_matches('/').replace('/', "."),
            message: format!("{}{}", error.masked_with("the value"), sample(error.kind())),
        };
        Ok(self.validator()?.iter_errors(value).take(10).map(violation).collect())
    }

    pub(crate) fn validator(&self) -> Result<&jsonschema::Validator> {
        let compile = || {
            (jsonschema::options().should_validate_formats(true).build(&self.json)).map_err(|error| {
                let place = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
                let place = if place.is_empty() { place } else { format!(" at `{place}`") };
                Problem::new(Code::InvalidSkill, format!("not a valid JSON Schema{place}: {error}"))
            })
        };
        self.validator.get_or_init(compile).as_ref().map_err(Clone::clone)
    }
}

/// The formats whose rules surprise people: a time needs its seconds and its offset.
fn sample(kind: &ValidationErrorKind) -> &'static str {
    match kind {
        ValidationErrorKind::Format { format } if format == "time" => ", such as 15:00:00+08:00",
        ValidationErrorKind::Format { format } if format == "date-time" => ", such as 2027-03-15T15:00:00+08:00",
        _ => "",
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

impl<'a> Field<'a> {
    /// `user` for a field with `from: context.user`.
    pub fn context_key(&self) -> Option<&'a str> {
        self.schema["from"].as_str()?.strip_prefix("context.")
    }

    pub fn is_sensitive(&self) -> bool {
        self.schema["sensitive"] == true
    }

    pub fn default(&self) -> Option<&'a Value> {
        self.schema.get("default")
    }

    pub fn description(&self) -> Option<&'a str> {
        self.schema["description"].as_str()
    }
}

impl std::fmt::Display for Violation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.path.is_empty() {
            write!(f, "`{}`: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}
