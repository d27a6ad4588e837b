//! The one question that asks for everything still unknown.

use serde_json::Value;
use skillway_skill::{Contract, Field};

use crate::slot::{Slot, Want};
use crate::text::{Class, Text, is_han};
use crate::words::name_words;
use crate::{Doubt, Doubts, Reason};

/// Asks for the missing and doubtful fields, in Chinese when the request is in Chinese and otherwise in English.
pub fn question(contract: &Contract, missing: &[String], doubts: &Doubts, request: &str) -> String {
    let chinese = is_chinese(request);
    let names = missing.iter().chain(doubts.keys().filter(|name| !missing.contains(name)));
    let items: Vec<_> = names
        .map(|name| {
            let field = contract.input_schema.as_ref().and_then(|schema| schema.field(name));
            item(field.unwrap_or(Field { name, schema: &Value::Null, required: true }), doubts.get(name), chinese)
        })
        .collect();
    match (items.len(), chinese) {
        (0, _) => String::new(),
        (_, true) => format!("请问{}？", items.join("；")),
        (_, false) => format!("What should I use for {}?", join(&items, ", for ", " and for ")),
    }
}

pub fn is_chinese(request: &str) -> bool {
    let text = Text::new(&request[..request.floor_char_boundary(2000)]);
    let count = |class| (0..text.len()).filter(|&at| text.is(at, class)).count();
    count(Class::Han) > 0
        && count(Class::Han) >= (0..text.len()).filter(|&at| text.is(at, Class::Word) && !text.glued(at)).count()
}

fn item(field: Field, doubt: Option<&Doubt>, chinese: bool) -> String {
    let slot = Slot::new(field);
    let say = |english: String, han: String| if chinese { han } else { english };
    let either = |values: &[Value]| {
        let mut shown: Vec<_> = values.iter().take(12).map(show).collect();
        shown.extend((values.len() > 12).then(|| say("another".into(), "其他".into())));
        if chinese { join(&shown, "、", " 还是 ") } else { join(&shown, ", ", " or ") }
    };
    let opening = field.description().unwrap_or_default().split(['。', '，', '（', '\n']).next().unwrap_or_default();
    let opening = opening.split(". ").next().unwrap_or_default().trim_end_matches('.');
    let about = Some(opening).filter(|text| !text.is_empty() && text.len() <= 100 && text.contains(is_han) == chinese);

    let mut notes = Vec::new();
    let mut offer = slot.options();
    if let Some(doubt) = doubt.filter(|_| !field.is_sensitive()) {
        let words = show(&doubt.words.as_str().into());
        match doubt.reason {
            Reason::SeveralReadings | Reason::SeveralValues => offer = &doubt.readings,
            Reason::SeveralFields => notes.push(say(format!("is it {words}"), format!("是 {words} 吗"))),
            Reason::NotAllowed => notes.push(say(format!("\"{words}\" does not fit"), format!("“{words}”不适用"))),
            Reason::Negated => notes.push(say(format!("if not {words}"), format!("既然不是{words}"))),
        }
    }
    if offer.is_empty() {
        let lowered =
            |text: &str| text.strip_prefix("The ").map_or_else(|| text.to_owned(), |rest| format!("the {rest}"));
        notes.extend(about.filter(|_| !chinese).map(lowered));
        notes.extend(slot.schema.get("minimum").map(|limit| say(format!("at least {limit}"), format!("至少 {limit}"))));
        notes.extend(slot.schema.get("maximum").map(|limit| say(format!("at most {limit}"), format!("至多 {limit}"))));
        notes.extend(match slot.want {
            Want::Date => Some(say("as YYYY-MM-DD".into(), "格式为 YYYY-MM-DD".into())),
            Want::Boolean => Some(say("yes or no".into(), "是或否".into())),
            _ => None,
        });
    }
    if chinese {
        let label = about.map_or_else(|| format!(" {} ", field.name), str::to_owned);
        let notes = if notes.is_empty() { String::new() } else { format!("（{}）", notes.join("，")) };
        return if offer.is_empty() {
            format!("{label}是什么{notes}")
        } else {
            format!("{label}{notes}是 {}", either(offer))
        };
    }
    notes.extend((!offer.is_empty()).then(|| either(offer)));
    let label = name_words(field.name).join(" ");
    if notes.is_empty() { label } else { format!("{label} ({})", notes.join("; ")) }
}

/// Short, and with nothing that a terminal would act on.
fn show(value: &Value) -> String {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let mut shown: String = text.chars().take(60).map(|c| if c.is_control() { ' ' } else { c }).collect();
    shown.extend(text.chars().nth(60).map(|_| '…'));
    shown
}

fn join(items: &[String], between: &str, before_last: &str) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{}{before_last}{last}", most.join(between)),
        _ => items.concat(),
    }
}
