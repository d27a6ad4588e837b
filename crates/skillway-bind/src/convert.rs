//! Turns a span into the value that a field wants.

use jiff::civil::{Date, Time};
use serde_json::Value;

use crate::find::{Amount, Kind, Request, Span, TimeUnit};
use crate::slot::{Slot, Want};
use crate::text::{Class, Text, Tokens, listed};
use crate::words::{name_words, stem};

pub const YES: &str = "true|yes|y|on|enabled|yeah|yep|sure|是|是的|要|需要|好|对|开启";
pub const NO: &str = "false|no|n|off|disabled|nope|否|不|不是|不要|不用|不需要|关闭";

/// Every value that the span may mean for one item of the field; None when it is the wrong kind of thing.
pub fn readings(request: &Request, span: &Span, slot: &Slot) -> Option<Vec<Value>> {
    let content = request.content(span);
    Some(match (slot.want, &span.kind) {
        (Want::Date, Kind::Date(dates)) => dates.iter().map(|&date| write_date(date, slot).into()).collect(),
        (Want::Time, Kind::Time(times)) => times.iter().map(|&time| write_time(request, time, slot).into()).collect(),
        (Want::DateTime, Kind::DateTime(dates, times, offset)) => (dates.iter())
            .flat_map(|&date| {
                times.iter().filter_map(move |&time| write_moment(request, date, time, offset.as_deref(), slot))
            })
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

fn write_time(request: &Request, time: Time, slot: &Slot) -> String {
    if slot.schema["format"] == "time" {
        // JSON Schema's `time` needs an offset.
        return format!("{time}{}", request.now.strftime("%:z"));
    }
    time.strftime(if time.second() > 0 || slot.says("hh:mm:ss") { "%H:%M:%S" } else { "%H:%M" }).to_string()
}

fn write_moment(request: &Request, date: Date, time: Time, offset: Option<&str>, slot: &Slot) -> Option<String> {
    let has_format = slot.schema["format"] == "date-time";
    if !has_format && slot.says("dd hh") {
        return Some(format!("{} {}", write_date(date, slot), write_time(request, time, slot)));
    }
    let moment = date.to_datetime(time);
    Some(match offset {
        Some(offset) => format!("{moment}{offset}"),
        None if has_format => moment.to_zoned(request.now.time_zone().clone()).ok()?.strftime("%FT%T%:z").to_string(),
        None => moment.to_string(),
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

/// Where the request names an option of the field, longest first at each place.
pub fn mentions(request: &Request, tokens: Tokens, options: &[Value]) -> Vec<(Tokens, Value)> {
    let text = &request.text;
    let spellings: Vec<Vec<String>> = (options.iter())
        .map(|option| {
            let spaced = option.as_str().map_or(String::new(), |name| {
                if name.contains(['+', '#']) { name.to_owned() } else { name_words(name).join(" ") }
            });
            let parts = Text::new(&spaced);
            (0..parts.len()).map(|at| parts.word(at).to_owned()).collect()
        })
        .collect();
    let numbers: Vec<_> =
        options.iter().map(|option| option.as_f64().or_else(|| option.as_str()?.parse().ok())).collect();
    let end_of = |at: usize, parts: &[String]| {
        if parts.len() > 1
            && parts.iter().try_fold(text.word(at), |rest, part| rest.strip_prefix(part.as_str())) == Some("")
        {
            return Some(at + 1);
        }
        let end = parts.iter().try_fold(at, |next, part| {
            let next = next
                + usize::from(
                    next > at && matches!(text.word(next), "-" | "_" | "/" | "." | "&" | "," | "'" | "(" | ":"),
                );
            let word = text.word(next);
            (word == part
                || word.strip_suffix('s') == Some(part)
                || part.len() > 4 && stem(word) == stem(part) && word.len() <= part.len())
            .then_some(next + 1)
        })?;
        let is_inside = |edge: usize| {
            edge > 0
                && text.glued(edge)
                && request.literal[edge - 1]
                && request.literal[edge]
                && !text.is(edge, Class::Han)
        };
        (end > at && end <= tokens.end && !is_inside(at) && !is_inside(end) && !matches!(text.word(end), "+" | "#"))
            .then_some(end)
    };
    let mut found = Vec::new();
    let mut at = tokens.start;
    while at < tokens.end {
        let counted = request.starting(at).find_map(|span| match &span.kind {
            Kind::Number(amount) => Some((span.tokens.end, numbers.iter().position(|&n| n == Some(amount.float()))?)),
            _ => None,
        });
        let spelled = spellings.iter().enumerate().filter(|&(index, _)| numbers[index].is_none());
        let spelled = spelled.filter_map(|(index, parts)| Some((end_of(at, parts)?, index)));
        match spelled.chain(counted).max_by_key(|&(end, index)| (end, options[index] == text.raw(&(at..end)))) {
            Some((end, index)) => {
                found.push((at..end, options[index].clone()));
                at = end;
            }
            None => at += 1,
        }
    }
    found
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

pub const SEPARATORS: &str = ",|, and|and|&|、|;|和|与|及|以及";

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
