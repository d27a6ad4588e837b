//! The dialogs that a client shows to its user.

use rmcp::model::{ElicitRequestParams, ElicitationSchema};
use serde_json::{Value, json};
use skillway::skill::Schema;
use skillway::{Envelope, Object, Proposal};

use crate::cli::terminal::safe;

pub const APPROVE: &str = "approve";
/// What a dialog's field may say. The skill's own schema checks the rest of the answer.
const FIELD_KEYS: [&str; 8] = ["type", "title", "description", "enum", "minimum", "maximum", "minLength", "maxLength"];

pub fn approval(calls: &[Proposal]) -> Option<ElicitRequestParams> {
    // As JSON, a value cannot pass itself off as another line of the dialog.
    let describe = |call: &Proposal| {
        let Proposal { skill, reason, id, access, .. } = call;
        let (input, runs) = (json!(call.input), json!(call.run));
        format!(
            "`{skill}` needs approval: {reason}.\nFrom: {}\nInput: {input}\nRuns: {runs}\nAccess: {access}",
            json!(id)
        )
    };
    // Some clients accept a dialog without showing it when it has no field, so there is one, and it must be true.
    let fields = json!({APPROVE: {"type": "boolean", "title": "Run it", "default": false}});
    form(&calls.iter().map(describe).collect::<Vec<_>>().join("\n\n"), fields.as_object()?.clone())
}

/// `None` when a missing field does not fit a dialog, or is sensitive, which the protocol keeps out of dialogs.
pub fn input(envelope: &Envelope) -> Option<ElicitRequestParams> {
    let schema = skillway::flat_schema(&Schema::new(envelope.schema.clone()?));
    let field = |name: &String| {
        let mut field = schema["properties"].get(name).filter(|field| field["sensitive"] != true)?.as_object()?.clone();
        field.retain(|key, _| FIELD_KEYS.contains(&key.as_str()));
        let kind = field.entry("type").or_insert("string".into()).as_str()?.to_owned();
        if !field.get("enum").and_then(Value::as_array).is_some_and(|choices| choices.iter().all(Value::is_string)) {
            field.shift_remove("enum");
        }
        matches!(kind.as_str(), "string" | "number" | "integer" | "boolean").then(|| (name.clone(), field.into()))
    };
    let fields = envelope.missing.as_ref().filter(|missing| !missing.is_empty())?.iter().map(field);
    form(&format!("{}: {}", envelope.skill.as_ref()?, envelope.question.as_ref()?), fields.collect::<Option<_>>()?)
}

fn form(message: &str, fields: Object) -> Option<ElicitRequestParams> {
    let schema = json!({"type": "object", "required": fields.keys().collect::<Vec<_>>(), "properties": fields});
    let requested_schema = ElicitationSchema::from_json_schema(schema.as_object()?.clone()).ok()?;
    Some(ElicitRequestParams::FormElicitationParams { meta: None, message: safe(message), requested_schema })
}
