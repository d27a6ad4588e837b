//! Turns a schema, written as JSON Schema or as a map of fields, into JSON Schema.

use serde_json::{Value, json};

use crate::yaml::{Kind, Members, Mistake, Node, nearest, reads_as_key, unknown};
use crate::{Object, Schema};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// Refuses fields that it does not name.
    Input,
    Output,
}

const JSON_TYPES: &[&str] = &["string", "integer", "number", "boolean", "array", "object", "null"];
const TYPE_ALIASES: &[(&str, &str)] = &[
    ("str", "string"),
    ("int", "integer"),
    ("float", "number"),
    ("bool", "boolean"),
    ("list", "array"),
    ("dict", "object"),
];
/// Each stands for a string with that `format`.
const FORMATS: &[&str] = &["date", "date-time", "time", "email", "uri", "uuid", "path"];
const KEYWORDS: &[&str] = &[
    "type",
    "description",
    "title",
    "required",
    "default",
    "enum",
    "const",
    "format",
    "pattern",
    "examples",
    "example",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "items",
    "prefixItems",
    "contains",
    "minItems",
    "maxItems",
    "uniqueItems",
    "properties",
    "additionalProperties",
    "patternProperties",
    "unevaluatedProperties",
    "propertyNames",
    "minProperties",
    "maxProperties",
    "dependentRequired",
    "dependentSchemas",
    "anyOf",
    "oneOf",
    "allOf",
    "not",
    "if",
    "then",
    "else",
    "definitions",
    "deprecated",
    "readOnly",
    "writeOnly",
    "from",
    "sensitive",
];
const MOST_DIMENSIONS: usize = 8;

pub fn schema(node: &Node, side: Side) -> Result<Schema, Mistake> {
    let json = match node.members() {
        Some(members) if members.is_empty() || is_json_schema(members, side) => node.to_json(),
        Some(fields) => object(fields, side)?.into(),
        None if side == Side::Output => field(node, side)?.schema.into(),
        None => return Err(node.expected("a JSON Schema, or a map of fields such as `{city: string}`")),
    };
    Ok(Schema::new(json))
}

fn is_keyword(key: &str) -> bool {
    KEYWORDS.contains(&key) || key.starts_with('$') || key.starts_with("x-")
}

/// Whether a member can only be a field, as `name: string` and `description: {type: string}` are.
fn is_field(key: &str, node: &Node) -> bool {
    let names_type = || node.text().is_some_and(|text| expression(text).is_ok());
    match key {
        "description" | "title" => {
            node.members().is_some() || node.text().is_some_and(|text| JSON_TYPES.contains(&text))
        }
        "type" => node.members().is_some(),
        _ => !is_keyword(key) && (node.get("type").is_some() || names_type()),
    }
}

/// Fields may be called `type`, `properties` or `description` too, so the values decide.
fn is_json_schema(members: &Members, side: Side) -> bool {
    let kind = members.get("type").filter(|kind| kind.members().is_none());
    let holds_schemas = |node: &Node| node.members().is_some_and(|all| all.values().all(|one| one.members().is_some()));
    let has_properties = members.get("properties").is_some_and(holds_schemas);
    let is_object = kind.is_some_and(|kind| kind.items().iter().any(|name| name.text() == Some("object")));
    if members.keys().any(|key| key.starts_with('$')) || is_object && members.contains_key("properties") {
        return true;
    }
    let combines = ["anyOf", "oneOf", "allOf"].iter().any(|key| members.contains_key(*key));
    (is_object || has_properties || combines || side == Side::Output && kind.is_some())
        && !members.iter().any(|(key, node)| is_field(key, node))
}

#[derive(Default)]
struct Field {
    schema: Object,
    required: bool,
}

fn object(fields: &Members, side: Side) -> Result<Object, Mistake> {
    let (mut properties, mut required) = (Object::new(), Vec::new());
    for (name, node) in fields {
        let field = field(node, side).map_err(|mistake| mistake.under(name))?;
        if field.required {
            required.push(name.as_str());
        }
        properties.insert(name.clone(), field.schema.into());
    }
    let mut schema = of_type("object");
    schema.insert("properties".into(), properties.into());
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
    if side == Side::Input {
        schema.insert("additionalProperties".into(), false.into());
    }
    Ok(schema)
}

fn field(node: &Node, side: Side) -> Result<Field, Mistake> {
    let optional = |schema| Field { schema, required: false };
    match (&node.kind, node.text()) {
        (_, Some(text)) => expression(text).map_err(|message| Mistake::new(node.line, message)),
        (Kind::List(items), _) if items.len() == 1 => Ok(optional(list_of(field(&items[0], side)?.schema))),
        (Kind::Map(members), _) if members.iter().any(|(key, node)| is_field(key, node)) => {
            object(members, side).map(optional)
        }
        (Kind::Map(members), _) if members.is_empty() || members.keys().any(|key| is_keyword(key)) => {
            described(members, side)
        }
        (Kind::Map(members), _) => object(members, side).map(optional),
        _ => Err(node.expected("a type such as `string`, `integer[]` or `{type: string, required: true}`")),
    }
}

/// A field written with keywords, as in `{type: string, required: true}`.
fn described(keywords: &Members, side: Side) -> Result<Field, Mistake> {
    let mut result = match keywords.get("type") {
        Some(kind) if kind.text().is_some() => field(kind, side)?,
        _ => Field::default(),
    };
    let is_text = result.schema.get("type").is_some_and(|kind| kind == "string");
    let value_of = |node: &Node| node.text().filter(|_| is_text).map_or_else(|| node.to_json(), Value::from);
    let mut nested_required = Vec::new();
    for (key, node) in keywords {
        let value = match key.as_str() {
            "type" if node.text().is_some() => continue,
            "type" if node.is_null() => return Err(Mistake::new(node.line, "`type` has no value")),
            "type" => node.items().iter().map(|name| name.text().unwrap_or("null")).collect(),
            "required" => {
                match &node.kind {
                    Kind::List(_) => nested_required.extend(node.read::<Vec<String>>()?.into_iter().map(Value::from)),
                    _ => result.required = node.read()?,
                }
                continue;
            }
            "properties" => {
                let fields = node.members().ok_or_else(|| node.expected("a map of fields"))?;
                for (key, value) in object(fields, side)? {
                    match value {
                        Value::Array(names) => nested_required.extend(names),
                        value => _ = result.schema.entry(key).or_insert(value),
                    }
                }
                continue;
            }
            "items" => field(node, side)?.schema.into(),
            "sensitive" => node.read::<bool>()?.into(),
            "enum" => node.listed()?.iter().map(value_of).collect(),
            "examples" => node.items().iter().map(value_of).collect(),
            "default" | "const" | "example" => value_of(node),
            _ => match nearest(key, KEYWORDS.iter().copied()).filter(|_| !is_keyword(key)) {
                Some((distance, _)) if distance <= key.len() / 4 => {
                    return Err(Mistake::new(node.line, unknown("keyword", key, KEYWORDS.iter().copied())));
                }
                _ => node.to_json(),
            },
        };
        // In `{type: "string[]", enum: [a, b]}` the choices are those of each item.
        let for_items = matches!(key.as_str(), "enum" | "format") && value.get(0).is_none_or(|first| !first.is_array());
        match result.schema.get_mut("items").and_then(Value::as_object_mut).filter(|_| for_items) {
            Some(items) => items.insert(key.clone(), value),
            None => result.schema.insert(key.clone(), value),
        };
    }
    if !nested_required.is_empty() {
        let unique: indexmap::IndexSet<Value> = nested_required.into_iter().collect();
        result.schema.insert("required".into(), unique.into_iter().collect());
    }
    Ok(result)
}

/// A field written as text: `string`, `integer[]`, `string(enum: sent/queued)` or `date(required)`.
fn expression(text: &str) -> Result<Field, String> {
    let (head, options, tail) = match text.split_once(['(', '（']) {
        Some((head, rest)) => {
            let (options, tail) =
                rest.rsplit_once([')', '）']).ok_or_else(|| format!("`{text}` lacks a closing `)`"))?;
            (head.trim(), options, tail.trim())
        }
        None => (text.trim(), "", ""),
    };
    let written = format!("{head}{tail}");
    let name = written.trim_end_matches("[]");
    let dimensions = (written.len() - name.len()) / 2;
    if dimensions > MOST_DIMENSIONS {
        return Err(format!("lists may be nested {MOST_DIMENSIONS} deep at most"));
    }
    let name = TYPE_ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, name)| name);
    let mut field = Field::default();
    if JSON_TYPES.contains(&name) {
        field.schema = of_type(name);
    } else if FORMATS.contains(&name) {
        field.schema = of_type("string");
        field.schema.insert("format".into(), name.into());
    } else if name != "any" {
        return Err(unknown("type", name, JSON_TYPES.iter().chain(FORMATS).copied()));
    }

    let is_text = field.schema.get("type").is_some_and(|kind| kind == "string");
    let typed = |text: &str| Node { line: 0, kind: Kind::Plain(text.trim().to_owned()) }.to_json();
    let value_of = |text: &str| if is_text { text.trim().into() } else { typed(text) };
    let mut default = None;
    let options = with_plain_commas(options);
    for option in options.split(',').map(str::trim).filter(|option| !option.is_empty()) {
        match option.split_once([':', '：']).map(|(key, value)| (key.trim(), value)) {
            None if option == "required" || option == "optional" => field.required = option == "required",
            Some(("enum", choices)) => {
                _ = field
                    .schema
                    .insert("enum".into(), choices.split(['/', '|', '／', '｜', '，', '、']).map(value_of).collect())
            }
            Some(("default", value)) => default = Some(value_of(value)),
            Some((key, value)) if key != "required" && is_keyword(key) => {
                _ = field.schema.insert(key.into(), typed(value))
            }
            _ => return Err(format!("`{option}` is not an option such as `required` or `enum: a/b`")),
        }
    }
    for _ in 0..dimensions {
        field.schema = list_of(field.schema);
        default = default.map(|item| json!([item]));
    }
    field.schema.extend(default.map(|value| ("default".to_owned(), value)));
    Ok(field)
}

/// A full-width comma before an option ends the last one. Any other is part of a value.
fn with_plain_commas(options: &str) -> String {
    let mut parts = options.split('，');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |all, part| {
        let word = part.split([':', '：', ',']).next().unwrap_or_default().trim();
        all + if is_keyword(word) || reads_as_key(word) { "," } else { "，" } + part
    })
}

fn of_type(name: &str) -> Object {
    Object::from_iter([("type".to_owned(), name.into())])
}

fn list_of(items: Object) -> Object {
    let mut schema = of_type("array");
    schema.insert("items".into(), items.into());
    schema
}
