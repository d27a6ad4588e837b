//! Times of day and lengths of time.

use jiff::civil::Time;
use jiff::{SignedDuration, ZonedDateTime};

use super::number::{number, whole};
use super::{Kind, Span};
use crate::text::{Class, Text, Tokens};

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

/// The time zone that a time was given in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Zone {
    Callers,
    /// `Z` or `+08:00`.
    Offset(String),
    /// "EST" or "Tokyo time", whose offset depends on who says it and when.
    Named,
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
        .or_else(|| (text.word(end) == "m" && text.previous(at) == "h").then_some((TimeUnit::Minute, end + 1)))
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
        return Some((Kind::Time(vec![Time::new(hour, 0, 0, 0).ok()?], zone(text, at, end).0), end));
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
    let said = |list| text.phrase_before(text.phrase_before(at, "at").unwrap_or(at), list).is_some();
    let is_evening =
        if said("morning") { Some(false) } else { said("tonight|night|evening|afternoon").then_some(true) };
    let hours = match before.or(after).map(|found| found.0).or(is_evening) {
        _ if hour > 12 => vec![hour],
        Some(true) if hour == 11 && text.word(at) == "中" => vec![hour],
        Some(true)
            if hour == 12 && (text.word(at) == "晚" || text.previous(end) == "night" || said("night|tonight")) =>
        {
            vec![0]
        }
        Some(afternoon) => vec![hour % 12 + 12 * i64::from(afternoon)],
        None if is_24_hour || hour == 0 || hour == 12 => vec![hour],
        None => vec![hour, hour + 12],
    };
    let civil = |hour: i64| Time::new(hour.try_into().ok()?, minute.try_into().ok()?, second.try_into().ok()?, 0).ok();
    let times = hours.into_iter().map(civil).collect::<Option<_>>()?;
    let (zone, end) = zone(text, at, end);
    // "Ten to five" is not five.
    let is_offset = text.phrase_before(at, "quarter to|ten to|twenty to|five to|minutes to|past|minutes before|minutes after|hour before|hour after|hours before|hours after|差");
    let times = if is_offset.is_some() { Vec::new() } else { times };
    Some((Kind::Time(times, zone), end))
}

/// The zone of the time between these tokens, and where the two end.
fn zone(text: &Text, start: usize, at: usize) -> (Zone, usize) {
    const NAMES: &str =
        "est|edt|et|cst|cdt|ct|mst|mdt|pst|pdt|pt|cet|cest|bst|ist|jst|kst|aest|utc|gmt|eastern|pacific|central";
    let has_fraction = text.word(at) == "." && text.glued(at + 1) && text.is(at + 1, Class::Digits);
    let at = if has_fraction { at + 2 } else { at };
    if let Some(end) = text.phrase(at, "z|utc|gmt").filter(|&end| !matches!(text.word(end), "+" | "-")) {
        return (Zone::Offset("Z".to_owned()), end);
    }
    let has_seconds = has_fraction || text.word(at.wrapping_sub(4)) == ":";
    let offset = text.joined(at..at + 4);
    let is_offset =
        matches!(offset.as_bytes(), [b'+' | b'-', b'0' | b'1', b'0'..=b'9', b':', b'0'..=b'5', b'0' | b'5']);
    if is_offset && text.glued(at) && (has_seconds || offset.starts_with('+')) {
        return (Zone::Offset(offset), at + 4);
    }
    let is_place = |at| text.is(at, Class::Word) && text.raw_at(at).starts_with(char::is_uppercase);
    let is_named = text.phrase(text.skip(at, "("), NAMES).is_some()
        || is_place(at) && (text.word(at + 1) == "time" || text.word(at + 2) == "time")
        || text.phrase_before(start, "北京时间|东部时间|西部时间|伦敦时间|东京时间|纽约时间").is_some();
    (if is_named { Zone::Named } else { Zone::Callers }, at)
}

/// "In 20 minutes" and "两小时前", as a moment and as a time of day.
pub fn from_now(text: &Text, spans: &[Span], now: &ZonedDateTime) -> Vec<Span> {
    let moment = |span: &Span| {
        let Kind::Duration(count, unit) = span.kind else { return None };
        let Tokens { start, end } = span.tokens;
        let after = text.lookup(end, &[("ago|前|之前|以前", -1.0), ("from now|后|之后|以后", 1.0)]);
        let (sign, tokens) = after
            .map(|(sign, end)| (sign, start..end))
            .or((text.previous(start) == "in").then(|| (1.0, start - 1..end)))?;
        let seconds = sign * count * unit.per(TimeUnit::Second).filter(|_| unit < TimeUnit::Day)?;
        let then = now.checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()?;
        let times = vec![then.time().with().subsec_nanosecond(0).build().ok()?];
        let kinds = [Kind::Time(times.clone(), Zone::Callers), Kind::DateTime(vec![then.date()], times, Zone::Callers)];
        Some(kinds.map(|kind| Span { tokens: tokens.clone(), kind }))
    };
    spans.iter().filter_map(moment).flatten().collect()
}

/// A date and a time that stand together, in either order.
pub fn date_times(text: &Text, spans: &[Span]) -> Vec<Span> {
    let mut found: Vec<Span> = Vec::new();
    for pair in spans.windows(2) {
        let ((Kind::Date(dates), Kind::Time(times, zone)) | (Kind::Time(times, zone), Kind::Date(dates))) =
            (&pair[0].kind, &pair[1].kind)
        else {
            continue;
        };
        let is_free = found.last().is_none_or(|last| last.tokens.end <= pair[0].tokens.start);
        if is_free
            && text.skip(pair[0].tokens.end, "at|on|on the|,|, at|的|morning at|afternoon at|evening at|night at")
                == pair[1].tokens.start
        {
            let kind = Kind::DateTime(dates.clone(), times.clone(), zone.clone());
            found.push(Span { tokens: pair[0].tokens.start..pair[1].tokens.end, kind });
        }
    }
    found
}
