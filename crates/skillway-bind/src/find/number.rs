//! Numbers in digits, English words and Chinese characters.

use chinese_number::from_chinese_to_u64_ten_thousand;
use serde_json::Number;

use super::Kind;
use crate::text::{Class, Text, listed};

const WORDS: &str = "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|\
    fifteen|sixteen|seventeen|eighteen|nineteen|twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety|hundred|\
    thousand|million|billion";

#[derive(Clone, Debug, PartialEq)]
pub struct Amount {
    pub value: Number,
    /// Written in words, where "one" and "一" are often no count at all.
    pub spelled: bool,
    pub percent: bool,
}

impl Amount {
    pub fn float(&self) -> f64 {
        self.value.as_f64().unwrap_or_default()
    }

    /// A whole number stays an integer, and the noise of binary fractions is rounded away.
    pub fn exact(value: f64) -> Option<Number> {
        let value: f64 = format!("{value:.14e}").parse().ok()?;
        if value.fract() == 0.0 && value.abs() < 9e15 { Some((value as i64).into()) } else { Number::from_f64(value) }
    }
}

/// A number that is not part of something longer, though a unit may follow: `3-star`, `5kg`.
pub fn standalone(text: &Text, at: usize) -> Option<(Kind, usize)> {
    let (amount, end) = number(text, at)?;
    // "1,5" may be one and a half, and "1 000" a thousand.
    let is_split = |gap: usize| {
        text.is(gap, Class::Digits)
            && text.is(gap - 1, Class::Digits)
            && text.word(gap).len() == 3
            && text.word(gap).starts_with('0')
    };
    let is_pair = |comma: usize| {
        let links = |at: usize| {
            text.word(at) == "," && text.raw_at(at).is_ascii() && text.glued(at + 1) && text.is(at + 1, Class::Digits)
        };
        links(comma)
            && text.is(comma.wrapping_sub(1), Class::Digits)
            && !links(comma + 2)
            && !links(comma.wrapping_sub(2))
            && text.word(comma.wrapping_sub(2)) != "."
            && text.word(comma + 2) != "."
            && text.word(comma + 1).len() <= 2
    };
    if !amount.spelled && (is_split(end) || at > 0 && is_split(at) || is_pair(end) || is_pair(at.wrapping_sub(1))) {
        return None;
    }
    let unit = end + usize::from(text.word(end) == "-");
    let has_unit =
        text.is(unit, Class::Word) && text.is_edge(unit + 1) && !(amount.spelled && text.word(unit) == "way");
    let has_unit = has_unit || text.is(unit, Class::Word) && text.phrase(unit + 1, "-old|/").is_some();
    (text.is_edge(end) || has_unit).then_some((Kind::Number(amount), end))
}

pub fn number(text: &Text, at: usize) -> Option<(Amount, usize)> {
    // Most tokens are ordinary words, and every finder asks about each of them.
    if text.is(at, Class::Word) && !matches!(text.word(at), "minus" | "negative") && !listed(WORDS, text.word(at)) {
        return None;
    }
    let is_sign = text.word(at) == "-" && text.glued(at + 1) && !(text.glued(at) && follows_operand(text, at));
    let is_word =
        text.word(at) == "minus" && !(text.is(at.wrapping_sub(1), Class::Digits) || listed(WORDS, text.previous(at)));
    let is_minus = text.phrase(at, "negative|负|零下").or((is_sign || is_word).then(|| text.skip(at + 1, "$|€|£|¥")));
    let percent_first = text.phrase(at, "百分之");
    let start = is_minus.or(percent_first).unwrap_or(at);
    let (mut written, mut end, spelled) = match digits(text, start) {
        Some((written, end)) => (written, end, false),
        None => english(text, start).or_else(|| chinese(text, start)).map(|(written, end)| (written, end, true))?,
    };
    if is_minus.is_some() {
        written.insert(0, '-');
    }
    let mut value = match written.parse::<i64>() {
        Ok(whole) => whole.into(),
        // More digits than a number can hold: an identifier, which rounding would change.
        Err(_) if !written.contains(['.', 'e']) => return None,
        Err(_) => Number::from_f64(written.parse().ok()?)?,
    };
    const SCALES: &[(&str, f64)] = &[
        ("hundred|百", 1e2),
        ("k|thousand|千", 1e3),
        ("万", 1e4),
        ("million|百万", 1e6),
        ("千万", 1e7),
        ("亿", 1e8),
        ("billion", 1e9),
    ];
    if let Some((scale, after)) = text.lookup(end, SCALES).filter(|_| text.phrase(end, "千克|千米|千瓦|千卡").is_none())
    {
        if text.is(after, Class::Digits) && text.glued(after) {
            return None;
        }
        (value, end) = (Amount::exact(value.as_f64()? * scale)?, after);
    }
    let percent = text.phrase(end, "%|percent|per cent").filter(|_| !text.is(end + 1, Class::Digits));
    Some((Amount { value, spelled, percent: percent.or(percent_first).is_some() }, percent.unwrap_or(end)))
}

fn follows_operand(text: &Text, at: usize) -> bool {
    text.is_alphanumeric(at - 1) || matches!(text.previous(at), ")" | "%")
}

fn digits(text: &Text, at: usize) -> Option<(String, usize)> {
    let group = |at: usize, mark| {
        text.word(at) == mark && text.raw_at(at).is_ascii() && text.glued(at + 1) && text.is(at + 1, Class::Digits)
    };
    let mut end = at;
    let mut written = String::new();
    if text.is(at, Class::Digits) {
        written.push_str(text.word(at));
        end += 1;
        let may_group = written.len() <= 3
            && !(text.previous(at) == "," && text.glued(at) && text.is(at.wrapping_sub(2), Class::Digits));
        while may_group && text.glued(end) && group(end, ",") && text.word(end + 1).len() == 3 {
            written.push_str(text.word(end + 1));
            end += 2;
        }
    } else if text.glued(at) && text.is_alphanumeric(at - 1) {
        return None;
    }
    if group(end, ".") && (end == at || text.glued(end)) {
        written = format!("{}.{}", if end == at { "0" } else { &written }, text.word(end + 1));
        end += 2;
    }
    let power = end + 1 + usize::from(matches!(text.word(end + 1), "-" | "+"));
    if end > at && text.word(end) == "e" && (end..=power).all(|at| text.glued(at)) && text.is(power, Class::Digits) {
        written.push_str(&text.joined(end..power + 1));
        end = power + 1;
    }
    (end > at).then_some((written, end))
}

fn english(text: &Text, at: usize) -> Option<(String, usize)> {
    let is_number = |at| text.is(at, Class::Word) && listed(WORDS, text.word(at));
    if !is_number(at) {
        return None;
    }
    let language = text2num::Language::english();
    let value = |tokens: std::ops::Range<usize>| {
        let words: Vec<_> = tokens.map(|at| text.word(at)).filter(|&word| word != "-").collect();
        text2num::text2digits(&words.join(" "), &language).ok()
    };
    let run = (at..at + 16).take_while(|&at| is_number(at) || matches!(text.word(at), "-" | "and")).count();
    // "two and three" is two numbers; only a hundred or more takes an "and".
    let splits = |at| text.word(at) == "and" && !listed("hundred|thousand|million", text.previous(at));
    let limit = (at..at + run).find(|&at| splits(at)).unwrap_or(at + run);
    let (mut written, mut end) =
        (at + 1..=limit).rev().filter(|&end| is_number(end - 1)).find_map(|end| Some((value(at..end)?, end)))?;
    if text.word(end) == "point" && is_number(end + 1) {
        written.push('.');
        end += 1;
        while is_number(end) {
            written.push_str(&value(end..end + 1)?);
            end += 1;
        }
    } else if let Some(after) = text.phrase(end, "and a half") {
        (written, end) = (written + ".5", after);
    }
    Some((written, end))
}

fn chinese(text: &Text, at: usize) -> Option<(String, usize)> {
    const DIGITS: &str = "零〇一二两三四五六七八九";
    let is_in = |set: &str, at| text.is(at, Class::Han) && set.contains(text.word(at));
    if !is_in(DIGITS, at) && text.word(at) != "十" {
        return None;
    }
    let end = at + (at..at + 24).take_while(|&at| is_in(DIGITS, at) || is_in("十百千万亿", at)).count();
    if end - at == 24 {
        return None;
    }
    let end = end - usize::from(text.phrase(end - 1, "千克|千米|千瓦").is_some());
    if text.phrase(end - 1, "一下|一些|一起|一直|一般|一定|一样|一共|一切|一致|十分重|十分感").is_some()
    {
        return None;
    }
    let value = |written: &str| from_chinese_to_u64_ten_thousand(written.replace('两', "二").replace('〇', "零")).ok();
    let by_digit = |tokens: std::ops::Range<usize>| {
        tokens.map(|at| Some(value(text.word(at))?.to_string())).collect::<Option<String>>()
    };
    // A year is read digit by digit, but "三四" means "three or four".
    let whole = match (end - at, (at..end).all(|at| is_in(DIGITS, at))) {
        (2, true) if !is_in("零〇", at) => return None,
        (2.., true) => by_digit(at..end)?,
        _ => value(&text.joined(at..end))?.to_string(),
    };
    let places = (end + 1..end + 12).take_while(|&at| is_in(DIGITS, at)).count();
    if text.word(end) == "点" && places > 0 && !is_in("十分刻", end + 1 + places) {
        return Some((format!("{whole}.{}", by_digit(end + 1..end + 1 + places)?), end + 1 + places));
    }
    Some((whole, end))
}

/// A plain whole number, as in a date or a time of day.
pub fn whole(text: &Text, at: usize) -> Option<(i64, usize)> {
    if text.is(at, Class::Digits) {
        return Some((text.word(at).parse().ok()?, at + 1));
    }
    let (written, end) = english(text, at).or_else(|| chinese(text, at))?;
    Some((written.parse().ok()?, end))
}
