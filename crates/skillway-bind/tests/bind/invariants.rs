//! What holds for the binding of any text. The fuzz targets include this file too.

use jiff::ZonedDateTime;
use serde_json::{Value, json};
use skillway_bind::{Binding, How, bind, bind_answer, bind_reply, choose, offered, question, supports};
use skillway_skill::Contract;
use skillway_skill::contract::Rule;

/// A Wednesday, eight hours ahead of UTC.
pub fn now() -> ZonedDateTime {
    "2027-01-06T09:00:00+08:00[+08:00]".parse().unwrap()
}

/// A name that ends in `!` is required. Examples are marked as in a skill's contract.
pub fn contract(fields: Value, examples: &[&str]) -> Contract {
    let fields = fields.as_object().unwrap();
    let properties: serde_json::Map<_, _> =
        fields.iter().map(|(name, schema)| (name.trim_end_matches('!').to_owned(), schema.clone())).collect();
    let required: Vec<_> = fields.keys().filter_map(|name| name.strip_suffix('!')).collect();
    let example = |marked: &&str| {
        let mut parts = marked.split('[');
        let (mut text, mut spans) = (parts.next().unwrap().to_owned(), Vec::new());
        for part in parts {
            let (value, rest) = part.split_once("](").unwrap();
            let (field, rest) = rest.split_once(')').unwrap();
            spans.push(json!({"field": field, "range": {"start": text.len(), "end": text.len() + value.len()}}));
            text = text + value + rest;
        }
        json!({"text": text, "spans": spans})
    };
    let examples: Vec<_> = examples.iter().map(example).collect();
    let schema = json!({"type": "object", "properties": properties, "required": required});
    serde_json::from_value(json!({"input_schema": schema, "examples": examples})).unwrap()
}

pub fn every_kind_of_field() -> Contract {
    let format = |format: &str| json!({"type": "string", "format": format});
    let list = |items: Value| json!({"type": "array", "items": items});
    let fields = json!({
        "start!": format("date"), "end": format("date"), "at": format("date-time"), "clock": format("time"),
        "wait": format("duration"), "expression": format("expression"), "file": format("path"), "url": format("uri"),
        "count!": {"type": "integer"}, "days": {"type": "number"}, "urgent": {"type": "boolean", "description": "是否加急"},
        "column": {"type": "string", "description": "列名，例如：价格"}, "content": {"type": "string"}, "city": {"type": "string"},
        "channel": {"enum": ["ops", "a", "", 7, null, "C++"]}, "tags": list(json!({"type": "string"})),
        "values": list(json!({"type": "number"})), "options": {"type": "object"}, "order_id": {"pattern": "("}, "": true,
    });
    let examples =
        ["tell [ops](channel) that [it is done](content)", "[a](channel)[b](column) of [3](count)", "[](city)"];
    let mut contract = contract(fields, &examples);
    contract.rules = vec![Rule::Regex("(?<broken".into()), Rule::Regex(r"^/(?<count>.)(?<tags>.*)".into())];
    contract
}

/// Reads `text` as a request, and as the answer about the field that `choice` picks. Gives how many values it bound.
pub fn check_binding(text: &str, contract: &Contract, choice: usize) -> usize {
    let (now, nothing) = (now(), Default::default());
    let fields: Vec<_> = contract.input_schema.iter().flat_map(|schema| schema.fields()).collect();
    let field = fields[choice / 2 % fields.len()];
    let asked = &[field.name.to_owned(), "column".to_owned()][..1 + choice % 2];
    let request = bind(text, contract, &now);
    bind_reply(text, contract, &nothing, (asked, &offered(contract, &request.doubts)), &now);
    assert!(choose(text, &["one-skill", "另一个"], &now).is_none_or(|position| position < 2), "{text:?}");
    assert!(!supports(text, &json!("absent"), field.schema, &now) || is_spelt("absent", text), "{text:?}");

    let bindings = [request, bind_answer(text, contract, &nothing, asked, &now)];
    for binding in &bindings {
        for (name, value) in &binding.input {
            let words = &binding.sources[name].words;
            assert!(!words.is_empty() && text.contains(words), "{text:?}: {name} cites {words:?}");
            assert!(!binding.asked().contains(name), "{text:?}: {name} is both bound and asked");
            let is_supported = match name.as_str() {
                "column" | "content" | "city" | "file" => {
                    value.as_str().is_some_and(|value| words.contains(value) || value == "价格")
                }
                "start" | "end" => value.as_str().is_some_and(|date| date.parse::<jiff::civil::Date>().is_ok()),
                // A rule's group may take a part of the word that it cites.
                "count" if binding.sources[name].how != How::Rule => {
                    value.as_f64().is_some_and(|number| number.fract() == 0.0)
                        && words.parse().ok().is_none_or(|written: i64| *value == written)
                }
                "days" => value.is_number(),
                _ => true,
            };
            assert!(is_supported, "{text:?}: {name} is {value}");
        }
        assert_eq!(question(contract, &binding.missing, &binding.doubts, text).is_empty(), binding.is_complete());
        assert_eq!(&serde_json::from_value::<Binding>(json!(binding)).unwrap(), binding);
    }
    bindings.iter().map(|binding| binding.input.len()).sum()
}

/// In any case or width.
fn is_spelt(word: &str, text: &str) -> bool {
    let narrow = |letter: char| char::from_u32(u32::from(letter).wrapping_sub(0xfee0)).filter(char::is_ascii);
    text.chars().map(|letter| narrow(letter).unwrap_or(letter)).collect::<String>().to_lowercase().contains(word)
}
