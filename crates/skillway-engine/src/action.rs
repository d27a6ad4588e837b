//! What a call will do, with its templates filled in so that values stay values.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_skill::contract::Run;
use skillway_skill::{Code, Object, Problem, Result, Scope, Template};

use crate::bound::into_object;
use crate::{Call, Context, HttpRequest, Script};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Command(Vec<String>),
    Script(Script),
    /// With its secrets masked.
    Http(HttpRequest),
    Mcp {
        server: String,
        tool: String,
        arguments: Object,
    },
    Prompt(String),
    /// By name. It gets the whole input.
    Function(String),
    Instructions,
    Steps,
}

impl Action {
    pub(crate) fn of(call: &Call, input: &Object, scope: &Scope, context: &Context) -> Result<Self> {
        if let Some(script) = &call.script {
            return Ok(Self::Script(script.clone()));
        }
        Ok(match &call.skill.contract().run {
            Some(Run::Command(templates)) => {
                let masked = || crate::bound::scope(&without_dashes(input), &without_dashes(&call.variables), context);
                Self::Command(command_line(templates, scope, masked)?)
            }
            Some(Run::Http(http)) => {
                Self::Http(HttpRequest::masked(http, scope, &call.skill.contract().permissions.secrets)?)
            }
            Some(Run::Mcp(mcp)) => {
                let arguments = match &mcp.input {
                    Some(tree) => into_object(tree.value(scope)?),
                    None => input.clone(),
                };
                Self::Mcp { server: mcp.server.clone(), tool: mcp.tool.clone(), arguments }
            }
            Some(Run::Prompt(template)) => Self::Prompt(template.render(scope)?),
            Some(Run::Function(_)) => Self::Function(call.skill.name().to_owned()),
            None if call.skill.is_composite() => Self::Steps,
            None => Self::Instructions,
        })
    }
}

/// `masked` is the scope with no dash in any value. An argument that starts with a dash only in the real scope
/// got it from a value, while one that keeps it is an option that the author wrote.
fn command_line(templates: &[Template], scope: &Scope, masked: impl Fn() -> Scope) -> Result<Vec<String>> {
    let refuse = |message: String| Err(Problem::new(Code::InvalidInput, message));
    let mut line = Vec::new();
    let mut given = 0;
    let mut options_ended = false;
    for template in templates {
        let words = words(template, scope)?;
        if words.iter().flatten().any(|word| word.contains('\0')) {
            return refuse(format!("the value for `{}` holds a NUL character", template.0));
        }
        let dashes = |words: &Option<Vec<String>>| words.iter().flatten().filter(|word| word.starts_with('-')).count();
        let suspect = !options_ended && !template.0.starts_with('-') && dashes(&words) > 0;
        if suspect && dashes(&words) > dashes(&self::words(template, &masked())?) {
            return refuse(format!("the value for `{}` starts with `-`, so it would be read as an option", template.0));
        }
        options_ended |= template.0 == "--";
        match words {
            Some(words) => {
                line.extend(words);
                given = line.len();
            }
            // An absent value holds its place, so that later arguments keep their meaning.
            None => line.push(String::new()),
        }
    }
    line.truncate(given);
    Ok(line)
}

pub(crate) fn words(template: &Template, scope: &Scope) -> Result<Option<Vec<String>>> {
    let word = |value: Value| match value {
        Value::String(text) => text,
        other => other.to_string(),
    };
    Ok(match template.value(scope)? {
        None | Some(Value::Null) => None,
        Some(Value::Array(items)) => Some(items.into_iter().map(word).collect()),
        Some(Value::String(text)) if text.is_empty() && template.0.starts_with("{%") => Some(Vec::new()),
        Some(value) => Some(vec![word(value)]),
    })
}

fn without_dashes(object: &Object) -> Object {
    fn mask(value: &Value) -> Value {
        match value {
            Value::String(text) => text.replace('-', "_").into(),
            Value::Array(items) => items.iter().map(mask).collect(),
            Value::Object(members) => without_dashes(members).into(),
            other => other.clone(),
        }
    }
    // A key is masked only at its start, since templates look the others up by name.
    let key = |key: &String| key.strip_prefix('-').map_or_else(|| key.clone(), |rest| format!("_{rest}"));
    object.iter().map(|(name, value)| (key(name), mask(value))).collect()
}
