//! Turns a span into the value that a field wants.

use jiff::civil::{Date, DateTime, Time};
use serde_json::Value;

use crate::find::{Amount, Kind, Request, Span, TimeUnit, Zone};
use crate::mention::mentions;
use crate::slot::{Slot, Want};
use crate::text::{Text, Tokens, listed};

pub const YES: &str = "true|yes|y|on|enabled|yeah|yep|sure|是|是的|要|需要|好|对|开启";
pub const NO: &str = "false|no|n|off|disabled|nope|否|不|不是|不要|不用|不需要|关闭";

/// Every value that the span may mean for one item of the field; None when it is the wrong kind of thing.
pub fn readings(request: &Request, span: &Span, slot: &Slot) -> Option<Vec<Value>> {
    let content = request.content(span);
    Some(match (slot.want, &span.kind) {
        (Want::Date, Kind::Date(dates)) => dates.iter().map(|&date| write_date(date, slot).into()).collect(),
        (Want::Time, Kind::Time(times, zone)) => {
            times.iter().filter_map(|&time| write_time(request, time, zone, slot)).map(Value::from).collect()
        }
        (Want::DateTime, Kind::DateTime(dates, times, zone)) => (dates.iter())
            .flat_map(|&date| times.iter().filter_map(move |&time| write_moment(request, date, time, zone, slot)))
            .map(Value::from)
            .collect(),
        (Want::Duration, &Kind::Duration(count, unit)) => vec![write_duration(count, unit)?.into()],
        (Want::Integer | Want::Number, &Kind::Duration(count, unit)) => {
            let wanted = slot.unit?;
            match unit.per(wanted) {
                Some(factor) => vec![Amount::exact(count * factor)?.into()],
                None => Vec::new(),
            }
        }
        (Want::Integer | Want::Number, Kind::Number(amount)) => amounts(request, span, amount, slot)?,
        (Want::Expression, Kind::Expression(written)) => vec![written.as_str().into()],
        (Want::Object, Kind::Json(value)) if value.is_array() == (slot.schema["type"] == "array") => {
            vec![value.clone()]
        }
        (Want::Url, Kind::Url) if content.contains("://") || slot.schema["format"].is_null() => vec![content.into()],
        (Want::Url, Kind::Url) => vec![format!("https://{content}").into()],
        (Want::Email, Kind::Email) | (Want::Ip, Kind::Ip) | (Want::Path, Kind::Path | Kind::Quoted | Kind::Words) => {
            vec![content.into()]
        }
        (Want::Text, _) => vec![content.into()],
        _ => return None,
    })
}

fn amounts(request: &Request, span: &Span, amount: &Amount, slot: &Slot) -> Option<Vec<Value>> {
    const MEASURES: [&[&str]; 3] = [
        &["kg|kilogram|kilograms|公斤|千克", "lb|lbs|pounds", "grams", "斤"],
        &[
            "km|kilometers|kilometres|公里|千米",
            "miles|mile",
            "meters|metres",
            "cm|centimeters|厘米",
            "feet|ft",
            "inches",
        ],
        &["kb|kilobytes", "mb|megabytes", "gb|gigabytes", "tb|terabytes", "bytes"],
    ];
    let text = &request.text;
    let unit_at = text.skip(span.tokens.end, "-");
    // With a unit of time it is the duration that counts, and in another measure the number would be wrong.
    if slot.unit.is_some() && request.starting(span.tokens.start).any(|other| matches!(other.kind, Kind::Duration(..)))
    {
        return None;
    }
    for units in MEASURES {
        if let Some(given) = units.iter().find(|unit| text.phrase(unit_at, unit).is_some()) {
            let described = Text::new(&slot.description);
            let asks =
                |unit: &str| slot.is_named(unit) || (0..described.len()).any(|at| described.phrase(at, unit).is_some());
            if !asks(given) && units.iter().any(|unit| asks(unit)) {
                return Some(Vec::new());
            }
        }
    }
    let whole =
        amount.value.as_f64().filter(|_| slot.want == Want::Integer && amount.value.is_f64()).and_then(Amount::exact);
    let written = Value::from(whole.unwrap_or_else(|| amount.value.clone()));
    if !amount.percent || slot.want == Want::Integer {
        return Some(vec![written]);
    }
    let share = Value::from(Amount::exact(amount.float() / 100.0)?);
    let maximum = slot.schema["maximum"].as_f64();
    Some(if maximum.is_some_and(|limit| limit <= 1.0) || slot.says("decimal|fraction|0 to 1.|0 and 1.|0.0|小数") {
        vec![share]
    } else if maximum.is_some() || slot.says("percent|%|百分") || slot.is_named("percent|percentage|pct") {
        vec![written]
    } else {
        vec![written, share]
    })
}

/// ISO 8601, unless the field has no `format` and its description spells out another layout.
fn write_date(date: Date, slot: &Slot) -> String {
    const LAYOUTS: [(&str, &str); 7] = [
        ("mm/dd/yyyy", "%m/%d/%Y"),
        ("dd/mm/yyyy", "%d/%m/%Y"),
        ("mm-dd-yyyy", "%m-%d-%Y"),
        ("dd-mm-yyyy", "%d-%m-%Y"),
        ("dd.mm.yyyy", "%d.%m.%Y"),
        ("yyyy/mm/dd", "%Y/%m/%d"),
        ("yyyymmdd", "%Y%m%d"),
    ];
    let layout = LAYOUTS.iter().find(|layout| slot.schema["format"].is_null() && slot.says(layout.0));
    date.strftime(layout.map_or("%Y-%m-%d", |layout| layout.1)).to_string()
}

/// JSON Schema's `time` and `date-time` need an offset, so they cannot be written for a zone that was only named.
fn offset(request: &Request, moment: DateTime, zone: &Zone) -> Option<String> {
    match zone {
        Zone::Callers => {
            Some(moment.to_zoned_datetime(request.now.time_zone().clone()).ok()?.strftime("%:z").to_string())
        }
        Zone::Offset(offset) => Some(offset.clone()),
        Zone::Named => None,
    }
}

fn write_time(request: &Request, time: Time, zone: &Zone, slot: &Slot) -> Option<String> {
    if slot.schema["format"] == "time" {
        return Some(format!("{time}{}", offset(request, request.now.date().to_datetime(time), zone)?));
    }
    Some(time.strftime(if time.second() > 0 || slot.says("hh:mm:ss") { "%H:%M:%S" } else { "%H:%M" }).to_string())
}

fn write_moment(request: &Request, date: Date, time: Time, zone: &Zone, slot: &Slot) -> Option<String> {
    let moment = date.to_datetime(time);
    let has_format = slot.schema["format"] == "date-time";
    Some(if !has_format && slot.says("dd hh") {
        format!("{} {}", write_date(date, slot), write_time(request, time, zone, slot)?)
    } else if has_format || *zone != Zone::Callers {
        format!("{moment}{}", offset(request, moment, zone)?)
    } else {
        moment.to_string()
    })
}

fn write_duration(count: f64, unit: TimeUnit) -> Option<String> {
    use TimeUnit::{Day, Hour, Minute, Month, Second, Week, Year};
    let units = [
        (Year, "", 'Y'),
        (Month, "", 'M'),
        (Week, "", 'W'),
        (Day, "", 'D'),
        (Hour, "T", 'H'),
        (Minute, "T", 'M'),
        (Second, "T", 'S'),
    ];
    units.into_iter().filter(|smaller| smaller.0 <= unit.max(Second)).find_map(|(smaller, prefix, letter)| {
        Some(format!("P{prefix}{}{letter}", Amount::exact(count * unit.per(smaller)?)?.as_u64()?))
    })
}

/// The readings of words that are known to be this field's: a rule's group, a marked place, an answer.
pub fn known(request: &Request, tokens: &Tokens, slot: &Slot) -> Vec<Value> {
    if !slot.is_list {
        return known_item(request, tokens, slot);
    }
    if let Some(Span { kind: Kind::Json(list @ Value::Array(_)), .. }) =
        request.exactly(tokens).find(|span| matches!(span.kind, Kind::Json(_)))
    {
        return vec![list.clone()];
    }
    let items: Vec<_> = if matches!(slot.want, Want::Text | Want::Path) {
        split(request, tokens).iter().map(|item| known_item(request, item, slot)).collect()
    } else {
        typed(request, tokens, slot)
    };
    let single = |mut readings: Vec<Value>| readings.pop().filter(|_| readings.is_empty());
    let list: Option<Vec<_>> = items.into_iter().map(single).collect();
    list.filter(|list| !list.is_empty()).map(Value::from).into_iter().collect()
}

pub const SEPARATORS: &str = ",|, and|and|&|、|;|和|与|及|以及|, 和|, 以及";

pub fn split(request: &Request, tokens: &Tokens) -> Vec<Tokens> {
    let mut items = Vec::new();
    let (mut start, mut at) = (tokens.start, tokens.start);
    while at < tokens.end {
        if let Some(end) = request.text.phrase(at, SEPARATORS) {
            items.push(start..at);
            (start, at) = (end, end);
        } else {
            at = request.starting(at).find(|span| span.kind == Kind::Quoted).map_or(at + 1, |span| span.tokens.end);
        }
    }
    items.push(start..tokens.end);
    items.retain(|item| !item.is_empty());
    items
}

fn known_item(request: &Request, tokens: &Tokens, slot: &Slot) -> Vec<Value> {
    let quoted = request.exactly(tokens).find(|span| span.kind == Kind::Quoted);
    let words = || request.content(quoted.unwrap_or(&Span { tokens: tokens.clone(), kind: Kind::Words })).into();
    let mut values = typed(request, tokens, slot).concat();
    match slot.want {
        _ if tokens.is_empty() => Vec::new(),
        Want::Text => vec![words()],
        Want::Path if values.is_empty() || quoted.is_some() => vec![words()],
        Want::Expression
            if values.is_empty() && request.exactly(tokens).any(|span| matches!(span.kind, Kind::Number(_))) =>
        {
            vec![words()]
        }
        _ => {
            values.dedup();
            values
        }
    }
}

/// The readings of each thing of the wanted type among the tokens, leaving out what is negated there.
pub fn typed(request: &Request, tokens: &Tokens, slot: &Slot) -> Vec<Vec<Value>> {
    let text = &request.text;
    let is_meant = |at: usize| !request.negated[at] || request.negated[tokens.start];
    match slot.want {
        Want::Text => Vec::new(),
        Want::Choice => (mentions(request, tokens.clone(), slot.options()).into_iter())
            .filter(|(found, _)| is_meant(found.start))
            .map(|(_, option)| vec![option])
            .collect(),
        Want::Boolean => (text.lookup(tokens.start, &[(YES, true), (NO, false)]).map(|found| found.0))
            .or_else(|| listed("0|1", text.raw(tokens)).then(|| text.raw(tokens) == "1"))
            .map(|value| vec![value.into()])
            .into_iter()
            .collect(),
        _ => (request.within(tokens).filter(|span| is_meant(span.tokens.start)))
            .filter_map(|span| readings(request, span, slot))
            .collect(),
    }
}
