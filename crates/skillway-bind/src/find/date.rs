//! Calendar dates, written out or relative to today. A date with several readings keeps them all.

use jiff::ToSpan;
use jiff::civil::{Date, Weekday};

use super::number::whole;
use super::time::{TimeUnit, duration};
use super::{Kind, Span};
use crate::text::{Class, Text, Tokens};

type Found = Option<(Vec<Date>, usize)>;

pub struct Calendar<'a> {
    text: &'a Text<'a>,
    today: Date,
    /// The date just read, from which the end of a range takes its year and month.
    previous: Option<(Date, usize)>,
    /// The latest date whose year was given.
    dated: Option<Date>,
}

const RANGE: &str = "to|until|till|through|and|-|–|~|到|至|和";

const WEEKDAYS: &[(&str, i8)] = &[
    ("monday|周一|星期一|礼拜一", 0),
    ("tuesday|周二|星期二|礼拜二", 1),
    ("wednesday|周三|星期三|礼拜三", 2),
    ("thursday|周四|星期四|礼拜四", 3),
    ("friday|周五|星期五|礼拜五", 4),
    ("saturday|周六|星期六|礼拜六", 5),
    ("sunday|周日|周天|星期日|星期天|礼拜天", 6),
];

impl<'a> Calendar<'a> {
    /// A request may say what day or year it is. Those tokens, also returned, set the calendar and are no value.
    pub fn new(text: &'a Text<'a>, today: Date) -> (Self, Tokens) {
        const LEADS: &str = "today is|today's date is|this year is|the year is|it's|it is|it is now|current date is|今天是|今年是|现在是";
        let calendar = Self { text, today, previous: None, dated: None };
        let stated = (0..text.len()).find_map(|at| {
            let start = text.phrase(at, LEADS)?;
            let is_about_today = text.word(at) != "it";
            let written = text.lookup(start, WEEKDAYS).map_or(start, |found| text.skip(found.1, ","));
            if let Some((dates, end)) = calendar.absolute(written) {
                return (dates.len() == 1 && is_about_today).then(|| (dates[0], at..end));
            }
            let year =
                text.word(start).parse().ok().filter(|year| (1900..2100).contains(year) && text.is_edge(start + 1))?;
            let is_about_now =
                is_about_today || text.phrase(start + 1, "now|right now").is_some() || text.ends_sentence(start + 1);
            is_about_now.then_some((today.with().year(year).build().ok()?, at..start + 1))
        });
        let (today, tokens) = stated.unwrap_or((today, 0..0));
        (Self { today, dated: (!tokens.is_empty()).then_some(today), ..calendar }, tokens)
    }

    pub fn date(&mut self, at: usize) -> Option<(Kind, usize)> {
        let (mut dates, end) = self.absolute(at).or_else(|| self.relative(at))?;
        dates.dedup();
        if self.is_qualified(at, end) {
            dates.clear();
        }
        if let ([date], Some((Some(_), ..))) = (&dates[..], self.parts(at)) {
            self.dated = Some(*date);
        }
        self.previous = if let [date] = dates[..] { Some((date, end)) } else { None };
        Some((Kind::Date(dates), end))
    }

    /// Whether words that are not understood make it another day: "the Friday after next", "3 working days after…".
    fn is_qualified(&self, at: usize, end: usize) -> bool {
        const BEFORE: &str = "days after|days before|days from|day after|day before|week of|weeks from|农历|阴历";
        let text = self.text;
        let is_weekday = text.lookup(text.skip(at, "last"), WEEKDAYS).is_some_and(|found| found.1 == end);
        text.phrase_before(at, BEFORE).is_some_and(|start| {
            text.word(start) != "days" || text.phrase_before(start, "business|working|few").is_some()
        }) || text.phrase(end, "的前|的后|前一天|后一天|的第").is_some()
            || is_weekday
                && (text
                    .phrase(end, "of|after|before last|in")
                    .is_some_and(|next| text.word(end) != "in" || self.month(next).is_some())
                    || text
                        .phrase_before(at, "first|second|third|fourth|following|previous|第一个|第二个|最后一个")
                        .is_some())
    }

    fn absolute(&self, at: usize) -> Found {
        let (year, days, end) = self.parts(at)?;
        let on = |year| days.iter().filter_map(move |&(month, day)| civil(year, month, day));
        let dates = match year {
            Some(year) => on(year).collect(),
            None => days.iter().flat_map(|&(month, day)| self.without_year(at, end, month, day)).collect(),
        };
        Some((dates, end))
    }

    /// The year if one is written, each reading of the month and day, and the end.
    #[expect(clippy::type_complexity)]
    fn parts(&self, at: usize) -> Option<(Option<i64>, Vec<(i64, i64)>, usize)> {
        let text = self.text;
        if text.is(at, Class::Digits)
            && matches!(text.word(at + 1), "-" | "/" | ".")
            && text.word(at + 3) == text.word(at + 1)
            && (at + 1..at + 5).all(|at| text.glued(at))
        {
            let [a, b, c] = [0, 2, 4].map(|offset| text.word(at + offset).parse::<i64>().ok());
            let widths = [0, 2, 4].map(|offset| text.word(at + offset).len());
            let b = b.or_else(|| self.month(at + 2).map(|found| found.0));
            let (a, b, c, end) = (a?, b?, c?, at + 5);
            let is_whole = text.is_edge(end) || text.word(end) == "t" && text.is(end + 1, Class::Digits);
            let either = if text.is(at + 2, Class::Word) { vec![(b, a)] } else { vec![(a, b), (b, a)] };
            return match widths {
                [4, ..=3, ..=2] if is_whole => Some((Some(a), vec![(b, c)], end)),
                [..=2, ..=3, 4] if is_whole => Some((Some(c), either, end)),
                [..=2, ..=2, 2] if is_whole && text.word(at + 1) == "/" => Some((Some(2000 + c), either, end)),
                _ => None,
            };
        }
        if let Some((year, month, day, end)) = self.chinese(at) {
            return Some((year, vec![(month, day)], end));
        }
        let leading_year = text.word(at).parse().ok().filter(|year| (1900..2100).contains(year));
        if let Some((year, (month, end))) = leading_year.zip(self.month(text.skip(at + 1, ","))) {
            return self.day(end).map(|(day, end)| (Some(year), vec![(month, day)], end));
        }
        let (month, day, end) = match self.month(at) {
            Some((month, end)) => self.day(text.skip(end, "the")).map(|(day, end)| (month, day, end))?,
            None => {
                let (day, end) = self.day(at)?;
                self.month(text.skip(end, "of|day of")).map(|(month, end)| (month, day, end))?
            }
        };
        let year_at = text.skip(end, ",|of|in");
        let year = (text.word(year_at).parse().ok()).filter(|year| (1000..3000).contains(year));
        let shift = text.lookup(year_at, &[("this year", 0), ("next year", 1), ("last year", -1)]);
        let stated = shift.map(|(shift, end)| (i64::from(self.today.year()) + shift, end));
        let stated = stated.or(year.map(|year| (year, year_at + 1)));
        Some((stated.map(|found| found.0), vec![(month, day)], stated.map_or(end, |found| found.1)))
    }

    fn chinese(&self, at: usize) -> Option<(Option<i64>, i64, i64, usize)> {
        let text = self.text;
        let counted = |at, unit| whole(text, at).and_then(|(count, end)| Some((count, text.phrase(end, unit)?)));
        if !text.is(at, Class::Han) && !text.is(at + 1, Class::Han) {
            return None;
        }
        if let (Some(start), Some((day, end))) = (self.range_start(at), counted(at, "日|号")) {
            return Some((Some(start.year().into()), start.month().into(), day, end));
        }
        if let Some((months, next)) = text.lookup(at, &[("本月|这个月", 0), ("下月|下个月", 1), ("上月|上个月", -1)])
        {
            let (month, (day, end)) = (self.today.checked_add(months.months()).ok()?, counted(next, "日|号")?);
            return Some((Some(month.year().into()), month.month().into(), day, end));
        }
        let shift = text.lookup(at, &[("今年", 0), ("明年", 1), ("去年", -1), ("后年", 2), ("前年", -2)]);
        let year = shift.map(|(shift, end)| (i64::from(self.today.year()) + shift, end));
        let year = year.or(counted(at, "年").map(|(year, end)| (if year < 100 { year + 2000 } else { year }, end)));
        let (month, end) = counted(year.map_or(at, |found| text.skip(found.1, "的")), "月")?;
        let (day, end) = counted(end, "日|号")?;
        Some((year.map(|found| found.0), month, day, end))
    }

    fn month(&self, at: usize) -> Option<(i64, usize)> {
        const MONTHS: [&str; 12] = [
            "january",
            "february",
            "march",
            "april",
            "may",
            "june",
            "july",
            "august",
            "september",
            "october",
            "november",
            "december",
        ];
        let word = self.text.word(at);
        let is_short = word.len() == 3 || word == "sept";
        let index = MONTHS.iter().position(|&month| month == word || is_short && month.starts_with(word))?;
        let has_dot = is_short && self.text.word(at + 1) == "." && self.text.is(at + 2, Class::Digits);
        Some((index as i64 + 1, at + 1 + usize::from(has_dot)))
    }

    fn day(&self, at: usize) -> Option<(i64, usize)> {
        const ORDINALS: &str = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|eleventh|twelfth|\
            thirteenth|fourteenth|fifteenth|sixteenth|seventeenth|eighteenth|nineteenth|twentieth";
        let text = self.text;
        if text.is(at, Class::Digits) {
            let end = text.skip(at + 1, "st|nd|rd|th");
            return Some((text.word(at).parse().ok().filter(|day| (1..=31).contains(day) && text.is_edge(end))?, end));
        }
        let (tens, at) = text.lookup(at, &[("twenty|twenty-", 20), ("thirty|thirty-", 30)]).unwrap_or((0, at));
        text.phrase(at, ORDINALS)?;
        Some((tens + 1 + ORDINALS.split('|').position(|ordinal| ordinal == text.word(at))? as i64, at + 1))
    }

    fn range_start(&self, at: usize) -> Option<Date> {
        self.previous.filter(|&(_, end)| self.text.skip(self.text.skip(end, RANGE), "the") == at).map(|found| found.0)
    }

    /// The year of the other dates in the request, or the coming month's. Otherwise the last and the next such day.
    fn without_year(&self, at: usize, end: usize, month: i64, day: i64) -> Vec<Date> {
        let near = |date: Date, shift: i64| civil(i64::from(date.year()) + shift, month, day);
        let first_from =
            |start: Date| [0, 1].into_iter().filter_map(|shift| near(start, shift)).find(|&date| date >= start);
        let other_end = self.text.phrase(end, RANGE).and_then(|next| self.parts(self.text.skip(next, "the")));
        let last = near(self.today, 0).filter(|&date| date <= self.today).or(near(self.today, -1));
        let next = first_from(self.today);
        let dates = if let Some(start) = self.range_start(at) {
            [first_from(start), None]
        } else if let Some((Some(year), days, _)) = other_end {
            [civil(year - i64::from((month, day) > days[0]), month, day), None]
        } else if let Some(dated) = self.dated {
            [first_from(dated).filter(|_| self.text.phrase_before(at, RANGE).is_some()).or(near(dated, 0)), None]
        } else if self.text.phrase_before(at, "since|last|自|自从").is_some() {
            [last, None]
        } else if self.text.phrase_before(at, "next|this|coming").is_some()
            || next.is_some_and(|next| (next - self.today).get_days() <= 31)
        {
            [next, None]
        } else {
            [last, next]
        };
        dates.into_iter().flatten().collect()
    }

    fn relative(&self, at: usize) -> Found {
        const DAYS: &[(&str, i64)] = &[
            ("today|tonight|今天|今日", 0),
            ("tomorrow|明天|明日", 1),
            ("yesterday|昨天|昨日", -1),
            ("day after tomorrow|后天", 2),
            ("day before yesterday|前天", -2),
            ("大后天", 3),
            ("大前天", -3),
        ];
        let text = self.text;
        if let Some((days, end)) = text.lookup(at, DAYS) {
            return Some((self.today.checked_add(days.days()).into_iter().collect(), end));
        }
        // The 晚 of 明晚 is left for the time of day that follows.
        if let Some((days, _)) = text.lookup(at, &[("今晚|今早", 0), ("明晚|明早", 1), ("昨晚", -1)]) {
            return Some((self.today.checked_add(days.days()).into_iter().collect(), at + 1));
        }
        self.weekday(at).or_else(|| self.offset(at))
    }

    /// "3 days ago", "in two weeks", "a week from tomorrow", "三天后".
    fn offset(&self, at: usize) -> Found {
        let text = self.text;
        let start = text.skip(at, "in");
        let single = text.phrase(at, "the day").map(|end| (Kind::Duration(1.0, TimeUnit::Day), end));
        let (Kind::Duration(count, unit), end) = single.or_else(|| duration(text, start))? else { return None };
        text.phrase(start, "last|past|next|this").is_none().then_some(())?;
        let direction = text.lookup(end, &[("ago|前|之前|以前", -1), ("from now|from today|后|之后|以后", 1)]);
        let anchor = text.lookup(end, &[("after", 1), ("before", -1), ("from tomorrow|from yesterday", 1)]);
        let anchor = anchor.and_then(|(sign, _)| {
            let named = text.phrase(end + 1, "today|tomorrow|yesterday").and_then(|_| self.relative(end + 1));
            named.or_else(|| self.absolute(end + 1)).map(|(dates, end)| (sign, dates, end))
        });
        let from_today =
            direction.or((start > at).then_some((1, end))).map(|(sign, end)| (sign, vec![self.today], end));
        let (sign, origins, end) = anchor.or(from_today).filter(|_| count.fract() == 0.0 && count.abs() < 1e6)?;
        let (span, count) = (jiff::Span::new(), count as i64 * sign);
        let span = match unit {
            TimeUnit::Day => span.try_days(count),
            TimeUnit::Week => span.try_weeks(count),
            TimeUnit::Month => span.try_months(count),
            TimeUnit::Year => span.try_years(count),
            _ => return None,
        };
        let span = span.ok()?;
        Some((origins.iter().filter_map(|origin| origin.checked_add(span).ok()).collect(), end))
    }

    fn weekday(&self, at: usize) -> Found {
        let text = self.text;
        let start = text.skip(at, "next|last|this|this coming|coming|upcoming|下|下个|下下|上|上个|上上|本|这|这个");
        let (day, end) = text.lookup(start, WEEKDAYS)?;
        // In "Friday, March 5" the weekday only repeats the date.
        if let Some(found) = self.absolute(text.skip(text.skip(end, ","), "the")) {
            return Some(found);
        }
        if text.phrase_before(at, "every|each|每|每个").is_some() {
            return None;
        }
        let weekday = Weekday::from_monday_zero_offset(day).ok()?;
        let in_week = |weeks: i64| {
            let days = weeks * 7 + i64::from(day - self.today.weekday().to_monday_zero_offset());
            self.today.checked_add(days.days()).ok()
        };
        let nth = |nth| self.today.nth_weekday(nth, weekday).ok();
        if let Some((weeks, end)) =
            text.lookup(text.skip(end, "of"), &[("next week", 1), ("this week", 0), ("last week", -1)])
        {
            return Some((vec![in_week(weeks)?], end));
        }
        let dates = match text.joined(at..start).trim_end_matches('个') {
            // People disagree on whether "next Friday", said on a Monday, is four days away or eleven.
            "next" => vec![nth(1)?, in_week(1)?],
            "last" => vec![nth(-1)?],
            "" if let Some(start) = self.range_start(at) => vec![start.nth_weekday(1, weekday).ok()?],
            "" if text.previous(at) == "since" => vec![nth(-1)?],
            "下" => vec![in_week(1)?],
            "下下" => vec![in_week(2)?],
            "上" => vec![in_week(-1)?],
            "上上" => vec![in_week(-2)?],
            "本" | "这" => vec![in_week(0)?],
            _ if self.today.weekday() == weekday => vec![self.today, nth(1)?],
            _ => vec![nth(1)?],
        };
        Some((dates, end))
    }
}

fn civil(year: i64, month: i64, day: i64) -> Option<Date> {
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
}

/// Ways to speak of a time that name no single day.
pub fn periods(text: &Text, literal: &[bool]) -> Vec<Span> {
    const PERIODS: &str = "this week|next week|last week|this month|next month|last month|this year|next year|last year|\
    weekend|in january|in february|in march|in april|in may|in june|in july|in august|in september|in october|\
    in november|in december|few days|couple of days|本周|这周|下周|上周|周末|本月|这个月|下个月|上个月|下月|上月|今年|明年|去年|月底|几天";
    let period = |at: usize| {
        let is_ordinal = text.previous(at) == "the" && text.is(at, Class::Digits) && text.ends_clause(at + 2);
        let ordinal = || text.phrase(at + 1, "st|nd|rd|th").filter(|_| is_ordinal);
        let is_short_date =
            text.previous(at) == "on" && text.word(at + 1) == "/" && text.is(at, Class::Digits) && text.is_edge(at + 3);
        let named = text.phrase(at, PERIODS).filter(|&end| !literal[end - 1]);
        let end = named.or_else(ordinal).or(is_short_date.then_some((at + 3).min(text.len())))?;
        Some(Span { tokens: at..end, kind: Kind::Period })
    };
    (0..text.len()).filter_map(period).collect()
}
