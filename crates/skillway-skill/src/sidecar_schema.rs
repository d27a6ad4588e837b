//! The JSON Schema of `skillway.yaml`, for editors: the contract's types, widened to the short forms that load.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use crate::contract::Example;
use crate::load::keys;
use crate::yaml::SHORT_FORMS;
use crate::{Condition, Contract, Duration, Schema, Template, TemplateTree};

macro_rules! written_as {
    ($($type:ident: $schema:tt;)*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
                json_schema!($schema)
            }
        }
    )*};
}

written_as! {
    Condition: {"type": "string", "description": "A MiniJinja expression."};
    Duration: {"type": ["string", "number"], "description": "Such as 500ms, 5s, 1h 30m or 7d, or a number of seconds."};
    Example: {"type": "string", "description": "A sample request, in which [words](field) marks a field's value."};
    Schema: {"description": "A JSON Schema, or a map of fields such as {city: string}."};
    Template: {"type": "string", "description": "Text in which {{ … }} is a MiniJinja expression."};
    TemplateTree: {"description": "JSON whose strings are templates."};
}

pub fn sidecar_schema() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(|schema: &mut schemars::Schema| {
        schema.remove("default");
        schema.remove("format");
    }));
    let mut root = settings.into_generator().into_root_schema_for::<Contract>().to_value();
    for name in SHORT_FORMS {
        let whole = root["definitions"][name].take();
        let first = whole["properties"].as_object().and_then(|fields| fields.values().next()).cloned();
        root["definitions"][name] = json!({"anyOf": [whole, first]});
    }
    for key in keys::all() {
        let mut property = root["properties"][keys::canonical(key).unwrap_or(key)].clone();
        // Any key may be left empty.
        if let Some(kind) = property.get_mut("type").filter(|kind| kind.is_string()) {
            *kind = json!([kind, "null"]);
        }
        root["properties"][key] = property;
    }
    widen(&mut root);
    root["title"] = "skillway.yaml".into();
    root
}

/// The loader reads a value by the type that it needs: a number will do for text, and one value for a list.
fn widen(schema: &mut Value) {
    let Some(members) = schema.as_object_mut() else { return };
    for (key, inner) in members.iter_mut() {
        match (key.as_str(), inner) {
            ("properties" | "definitions", Value::Object(named)) => named.values_mut().for_each(widen),
            ("anyOf" | "oneOf" | "allOf", Value::Array(choices)) => choices.iter_mut().for_each(widen),
            ("items" | "additionalProperties", inner) => widen(inner),
            _ => {}
        }
    }
    let Some(kind) = members.get("type").filter(|_| !members.contains_key("enum")) else { return };
    let mut kinds = kind.as_array().cloned().unwrap_or_else(|| vec![kind.clone()]);
    let (more, pattern): (&[&str], _) = match kinds[0].as_str() {
        Some("string") => (&["number", "boolean"], None),
        Some("integer") => (&["string"], Some(r"^-?\d+$")),
        Some("number") => (&["string"], Some(r"^-?\d*\.?\d+$")),
        Some("boolean") => (&["string", "integer"], Some("^([Tt]rue|[Ff]alse|[Yy]es|[Nn]o|[Oo]n|[Oo]ff|[01])$")),
        Some("array") => {
            let list = json!({"type": members.shift_remove("type"), "items": members["items"]});
            let one = members.shift_remove("items");
            members.insert("anyOf".into(), json!([list, one]));
            return;
        }
        _ => return,
    };
    for kind in more.iter().map(|&kind| Value::from(kind)) {
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    members.insert("type".into(), kinds.into());
    members.extend(pattern.map(|pattern| ("pattern".to_owned(), pattern.into())));
}
