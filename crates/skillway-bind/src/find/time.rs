//! Times of day and lengths of time.

use jiff::civil::Time;

use super::number::{number, whole};
use super::{Kind, Span};
use crate::text::{Class, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeUnit {
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Year,
}

impl TimeUnit {
    pub const NAMES: &[(&str, Self)] = &[
        ("ms|millisecond|milliseconds|毫秒", Self::Millisecond),
        ("sec|secs|second|seconds|秒|秒钟", Self::Second),
        ("min|mins|minute|minutes|分钟", Self::Minute),
        ("h|hr|hrs|hour|hours|小时|钟头", Self::Hour),
        ("day|days|天", Self::Day),
        ("week|weeks|周|星期", Self::Week),
        ("month|months|个月", Self::Month),
        ("year|years|yr|yrs|年", Self::Year),
    ];

    /// How many of `other` make one of this. None between months and days, since months differ in length.
    pub fn per(self, other: Self) -> Option<f64> {
        let size = |unit| [0.001, 1.0, 60.0, 3600.0, 86_400.0, 604_800.0, 1.0, 12.0][unit as usize];
        ((self >= Self::Month) == (other >= Self::Month)).then(|| size(self) / size(other))
    }
}

/// "90 minutes", "half an hour", "1h 30min", "the past week", "两个半小时".
pub fn duration(text: &Text, at: usize) -> Option<(Kind, usize)> {
    let (mut count, mut unit, mut end) = one_duration(text, at)?;
    while let Some((more, smaller, after)) = one_duration(text, text.skip(end, "and")).filter(|next| next.1 < unit) {
        let Some(factor) = unit.per(smaller) else { break };
        (count, unit, end) = (count * factor + more, smaller, after);
    }
    Some((Kind::Duration(count, unit), end))
}

fn one_duration(text: &Text, at: usize) -> Option<(f64, TimeUnit, usize)> {
    let vague = [("a|an|last|past", 1.0), ("half a|half an|半", 0.5)];
    let (count, end) =
        number(text, at).map(|(amount, end)| (amount.float(), end)).or_else(|| text.lookup(at, &vague))?;
    let (count, end) = if text.phrase(end, "个半").is_some() { (count + 0.5, end + 2) } else { (count, end) };
    let short = [("s", TimeUnit::Second), ("d", TimeUnit::Day), ("w", TimeUnit::Week)];
    let (unit, end) = (text.lookup(end, TimeUnit::NAMES))
        .or_else(|| text.lookup(text.phrase(end, "-|个")?, TimeUnit::NAMES))
        .or_else(|| text.lookup(end, &short).filter(|_| text.glued(end) && count < 1000.0))
        .or_else(|| text.phrase(end, "月").filter(|_| text.previous(end) == "半").map(|end| (TimeUnit::Month, end)))?;
    let (count, end) = text.phrase(end, "and a half").map_or((count, end), |end| (count + 0.5, end));
    // 2024年 names a year.
    (unit != TimeUnit::Year || count < 1000.0).then_some((count, unit, end))
}

pub fn time(text: &Text, at: usize) -> Option<(Kind, usize)> {
    const BEFORE: &[(&str, bool)] = &[("上午|早上|早晨|凌晨|早", false), ("下午|晚上|傍晚|中午|晚", true)];
    const AFTER: &[(&str, bool)] = &[
        ("am|a.m.|a.m|in the morning", false),
        ("pm|p.m.|p.m|in the afternoon|in the evening|at night|tonight", true),
    ];
    if let Some((hour, end)) = text.lookup(at, &[("noon|midday", 12), ("midnight", 0)]) {
        return Some((Kind::Time(vec![Time::new(hour, 0, 0, 0).ok()?]), end));
    }
    let in_stamp = text.word(at) == "t" && text.glued(at) && text.glued(at + 1);
    let before = text.lookup(at, BEFORE);
    let past = text.lookup(at, &[("half past", 30), ("quarter past", 15)]);
    let start = before.map(|found| found.1).or(past.map(|found| found.1)).unwrap_or(at + usize::from(in_stamp));
    let (hour, mut end) = whole(text, start)?;
    let sixtieths = |at: usize| {
        let is_part = text.word(at) == ":" && text.glued(at) && text.glued(at + 1) && text.word(at + 1).len() == 2;
        text.word(at + 1).parse::<i64>().ok().filter(|_| is_part)
    };
    let (mut minute, mut second) = (past.map_or(0, |found| found.0), 0);
    let mut is_clock = past.is_some();
    let mut is_24_hour = false;
    if let Some(minutes) = sixtieths(end) {
        (minute, end, is_clock, is_24_hour) = (minutes, end + 2, true, text.word(start).len() == 2);
        if let Some(seconds) = sixtieths(end) {
            (second, end) = (seconds, end + 2);
        }
    } else if let Some(after) = text.phrase(end, "点|点钟|点整|o'clock") {
        if before.is_none() && matches!(text.word(start), "一" | "两") && text.phrase(after, "半").is_none() {
            return None;
        }
        let minutes = text.lookup(after, &[("半", 30), ("一刻", 15), ("三刻", 45)]);
        let minutes = minutes.or_else(|| whole(text, after).map(|(minutes, end)| (minutes, text.skip(end, "分"))));
        (minute, end) = minutes.unwrap_or((minute, after));
        is_clock = true;
    }
    let after = text.lookup(end, AFTER);
    if !is_clock && after.is_none() {
        return None;
    }
    // "tonight" is also the date, so it is left in place.
    let end = after.filter(|_| text.word(end) != "tonight").map_or(end, |found| found.1);
    let is_evening = text.phrase_before(at, "tonight at|this evening at|evening at|afternoon at").map(|_| true);
    let hours = match before.or(after).map(|found| found.0).or(is_evening) {
        _ if hour > 12 => vec![hour],
        Some(true) if hour == 11 && text.word(at) == "中" => vec![hour],
        Some(true) if hour == 12 && (text.word(at) == "晚" || text.previous(end) == "night") => vec![0],
        Some(afternoon) => vec![hour % 12 + 12 * i64::from(afternoon)],
        None if is_24_hour || hour == 0 || hour == 12 => vec![hour],
        None => vec![hour, hour + 12],
    };
    let civil = |hour: i64| Time::new(hour.try_into().ok()?, minute.try_into().ok()?, second.try_into().ok()?, 0).ok();
    let times = hours.into_iter().map(civil).collect::<Option<_>>()?;
    Some((Kind::Time(times), zone(text, end).map_or(end, |found| found.1)))
}

/// The `Z`, `UTC` or `+08:00` after a time.
fn zone(text: &Text, at: usize) -> Option<(String, usize)> {
    let has_fraction = text.word(at) == "." && text.glued(at + 1) && text.is(at + 1, Class::Digits);
    let at = if has_fraction { at + 2 } else { at };
    if let Some(end) = text.phrase(at, "z|utc|gmt").filter(|&end| !matches!(text.word(end), "+" | "-")) {
        return Some(("Z".to_owned(), end));
    }
    let has_seconds = has_fraction || text.word(at.wrapping_sub(4)) == ":";
    let offset = text.joined(at..at + 4);
    let is_offset =
        matches!(offset.as_bytes(), [b'+' | b'-', b'0' | b'1', b'0'..=b'9', b':', b'0'..=b'5', b'0' | b'5']);
    (has_seconds && is_offset && text.glued(at)).then_some((offset, at + 4))
}

/// A date and a time that stand together, in either order.
pub fn date_times(text: &Text, spans: &[Span]) -> Vec<Span> {
    let mut found: Vec<Span> = Vec::new();
    for pair in spans.windows(2) {
        let (dates, times, clock) = match (&pair[0].kind, &pair[1].kind) {
            (Kind::Date(dates), Kind::Time(times)) => (dates, times, &pair[1]),
            (Kind::Time(times), Kind::Date(dates)) => (dates, times, &pair[0]),
            _ => continue,
        };
        let is_free = found.last().is_none_or(|last| last.tokens.end <= pair[0].tokens.start);
        if is_free && text.skip(pair[0].tokens.end, "at|on|on the|,|, at|的") == pair[1].tokens.start {
            let offset = clock.tokens.clone().find_map(|at| zone(text, at)).map(|found| found.0);
            let kind = Kind::DateTime(dates.clone(), times.clone(), offset);
            found.push(Span { tokens: pair[0].tokens.start..pair[1].tokens.end, kind });
        }
    }
    found
}
