//! A form made from a schema, and the input read back from it. A field that is left empty is left out.

use maud::{Markup, html};
use serde_json::Value;
use skillway::skill::Schema;
use skillway::{Code, Object, Problem, Result, flat_schema};

use super::door::Posted;

/// Text that may be longer than this gets a box of several lines.
const LONGEST_LINE: u64 = 200;

pub struct Field {
    pub name: String,
    schema: Value,
    required: bool,
}

enum Control {
    Choice(Vec<Value>),
    Number,
    Text,
    /// A list of strings, one a line.
    Lines,
    Json,
}

pub fn fields(schema: &Schema) -> Vec<Field> {
    let flat = Schema::new(flat_schema(schema));
    let owned = flat.fields().map(|field| Field {
        name: field.name.to_owned(),
        schema: field.schema.clone(),
        required: field.required && field.default().is_none(),
    });
    owned.collect()
}

pub fn read(fields: &[Field], posted: &Posted) -> Result<Object> {
    let typed = fields.iter().map(|field| (field, posted.get(&field.key()))).filter(|(_, text)| !text.is_empty());
    typed.map(|(field, text)| Ok((field.name.clone(), field.value(text)?))).collect()
}

pub fn parse_json(name: &str, text: &str) -> Result<Value> {
    let invalid = |error| Problem::new(Code::InvalidInput, format!("`{name}` is not valid JSON: {error}"));
    serde_json::from_str(text).map_err(invalid)
}

/// With what was `posted` before, so that a mistake costs no typing.
pub fn controls(fields: &[Field], posted: &Posted) -> Markup {
    html! { @for (number, field) in fields.iter().enumerate() { (field.render(number, posted.get(&field.key()))) } }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Field {
    pub fn into_required(self) -> Self {
        Self { required: true, ..self }
    }

    fn key(&self) -> String {
        format!("input.{}", self.name)
    }

    /// Its one type, apart from `null`.
    pub fn kind(&self) -> Option<&str> {
        let declared = &self.schema["type"];
        let all = declared.as_array().map_or(std::slice::from_ref(declared), Vec::as_slice);
        let mut kinds = all.iter().filter_map(Value::as_str).filter(|kind| *kind != "null");
        kinds.next().filter(|_| kinds.next().is_none())
    }

    pub fn description(&self) -> &str {
        self.schema["description"].as_str().unwrap_or_default()
    }

    fn control(&self) -> Control {
        match (self.schema["enum"].as_array(), self.kind()) {
            (Some(choices), _) => Control::Choice(choices.clone()),
            (_, Some("boolean")) => Control::Choice(vec![true.into(), false.into()]),
            (_, Some("integer" | "number")) => Control::Number,
            (_, Some("string")) => Control::Text,
            (_, Some("array")) if self.schema["items"]["type"] == "string" => Control::Lines,
            _ => Control::Json,
        }
    }

    fn value(&self, text: &str) -> Result<Value> {
        match self.control() {
            Control::Text => Ok(text.into()),
            Control::Lines => Ok(text.lines().filter(|line| !line.trim().is_empty()).collect()),
            Control::Choice(_) | Control::Json => parse_json(&self.name, text),
            Control::Number => {
                // JSON itself has no `.5` or `007`.
                let text = text.trim();
                let whole = text.parse::<i128>().ok().and_then(serde_json::Number::from_i128);
                let number = whole.or_else(|| serde_json::Number::from_f64(text.parse().ok()?));
                let invalid = || Problem::new(Code::InvalidInput, format!("`{}` is not a number", self.name));
                number.map(Value::Number).ok_or_else(invalid)
            }
        }
    }

    fn render(&self, number: usize, typed: &str) -> Markup {
        let (id, hint_id, key) = (format!("field-{number}"), format!("hint-{number}"), self.key());
        let (control, required, is_sensitive) = (self.control(), self.required, self.schema["sensitive"] == true);
        let default = self.schema.get("default").map(plain);
        let is_long = self.schema["maxLength"].as_u64().map_or_else(
            || self.schema.get("format").is_none() && self.schema.get("pattern").is_none(),
            |most| most > LONGEST_LINE,
        );
        let input = |kind: &str| {
            html! {
                input id=(id) name=(key) type=(kind) value=(typed) placeholder=[&default] required[required]
                    step=[(kind == "number").then_some("any")] autocomplete="off" aria-describedby=(hint_id);
            }
        };
        let form = match control {
            Control::Lines => "one a line",
            Control::Json => "JSON",
            _ => self.schema["format"].as_str().or(self.kind()).unwrap_or_default(),
        };
        html! {
            div.field {
                label for=(id) { (self.name) " " span { (form) @if !required { " · optional" } } }
                @match control {
                    Control::Choice(choices) => {
                        select id=(id) name=(key) required[required] aria-describedby=(hint_id) {
                            option value="" { @if let Some(default) = &default { "Default: " (default) } }
                            @for choice in choices {
                                @let value = choice.to_string();
                                option value=(value) selected[value == typed] { (plain(&choice)) }
                            }
                        }
                    }
                    Control::Text | Control::Number if is_sensitive => { (input("password")) }
                    Control::Number => { (input("number")) }
                    Control::Text if self.schema["format"] == "date" => { (input("date")) }
                    Control::Text if !is_long => { (input("text")) }
                    _ => {
                        // A parser drops the first line break in this element.
                        textarea id=(id) name=(key) rows="1" placeholder=[&default] required[required]
                            autocomplete="off" aria-describedby=(hint_id) { "\n" (typed) }
                    }
                }
                small id=(hint_id) { (self.description()) }
            }
        }
    }
}
