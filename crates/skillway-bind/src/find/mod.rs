//! The first half of binding: the typed spans of a request, found without looking at any schema.

mod date;
mod expression;
mod literal;
mod name;
mod number;
mod time;

use jiff::ZonedDateTime;
use jiff::civil::{Date, Time};
use serde_json::Value;

pub use number::Amount;
pub use time::{TimeUnit, Zone};

use crate::text::{Class, Text, Tokens};
use crate::words;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// Every reading: `03/04/2027` has two, `2027-02-30` has none.
    Date(Vec<Date>),
    /// Longer than a day, or a day that is not pinned down: "next week", "the 15th".
    Period,
    Time(Vec<Time>, Zone),
    DateTime(Vec<Date>, Vec<Time>, Zone),
    Duration(f64, TimeUnit),
    Number(Amount),
    Expression(String),
    Url,
    Email,
    Ip,
    Path,
    /// Letters with digits or inner punctuation: `AB-123`, `user_7`.
    Code,
    /// The tokens include the quotation marks.
    Quoted,
    Json(Value),
    /// Capitalised words.
    Name,
    /// Names joined by commas: `Lyon, France`.
    Address,
    /// Words that only a label or an example sets apart.
    Words,
}

#[derive(Clone, Debug)]
pub struct Span {
    pub tokens: Tokens,
    pub kind: Kind,
}

impl Span {
    /// Whether it is a value on its own, even with no label before it.
    pub fn is_plain_value(&self) -> bool {
        matches!(self.kind, Kind::Number(_) | Kind::Quoted | Kind::Code)
    }
}

/// A request and everything found in it. Spans may overlap: a duration holds a number, a quotation anything.
pub struct Request<'a> {
    pub text: Text<'a>,
    /// In the order of their first tokens.
    pub spans: Vec<Span>,
    pub negated: Vec<bool>,
    /// Tokens of a date, path, code or the like, which are not words of the sentence.
    pub literal: Vec<bool>,
    /// Tokens inside quotation marks or JSON, and literal ones: not words that the person says to us.
    pub quoted: Vec<bool>,
    pub now: &'a ZonedDateTime,
}

impl<'a> Request<'a> {
    pub fn read(source: &'a str, now: &'a ZonedDateTime) -> Self {
        let text = Text::new(source);
        let mut spans = literals(&text, now);
        let mut literal = vec![false; text.len()];
        for span in spans.iter().filter(|span| !matches!(span.kind, Kind::Number(_))) {
            literal[span.tokens.clone()].fill(true);
        }
        let enclosed = literal::enclosed(&text);
        let mut opaque = literal.clone();
        for span in &enclosed {
            opaque[span.tokens.clone()].fill(true);
        }
        let negated = words::negated(&text, &opaque);
        let compounds = [
            time::date_times(&text, &spans),
            time::from_now(&text, &spans, now),
            date::periods(&text, &literal),
            expression::all(&text, &spans),
            name::all(&text, &opaque),
        ];
        spans.extend(compounds.into_iter().flatten().chain(enclosed));
        spans.sort_by_key(|span| (span.tokens.start, std::cmp::Reverse(span.tokens.end)));
        Self { text, spans, negated, literal, quoted: opaque, now }
    }

    /// Someone who answers "which day?" with "March 4" means this year's.
    pub fn prefer_this_year(&mut self) {
        for span in &mut self.spans {
            if let Kind::Date(dates) | Kind::DateTime(dates, ..) = &mut span.kind
                && matches!(dates[..], [a, b] if (a.month(), a.day()) == (b.month(), b.day()))
            {
                dates.retain(|date| date.year() == self.now.year());
            }
        }
    }

    pub fn within(&self, tokens: &Tokens) -> impl Iterator<Item = &Span> {
        let first = self.spans.partition_point(|span| span.tokens.start < tokens.start);
        let end = tokens.end;
        self.spans[first..].iter().take_while(move |span| span.tokens.start < end).filter(move |s| s.tokens.end <= end)
    }

    pub fn starting(&self, at: usize) -> impl Iterator<Item = &Span> {
        let first = self.spans.partition_point(|span| span.tokens.start < at);
        self.spans[first..].iter().take_while(move |span| span.tokens.start == at)
    }

    pub fn exactly(&self, tokens: &Tokens) -> impl Iterator<Item = &Span> {
        let end = tokens.end;
        self.starting(tokens.start).filter(move |span| span.tokens.end == end)
    }

    /// Whether the token belongs to a number or a date, past which a label does not reach.
    pub fn in_value(&self, at: usize) -> bool {
        self.text.is(at, Class::Digits) && !(self.text.glued(at) && self.text.is(at - 1, Class::Word))
    }

    /// A span's text, without its quotation marks.
    pub fn content(&self, span: &Span) -> &'a str {
        if span.kind == Kind::Quoted {
            self.text.raw(&(span.tokens.start + 1..span.tokens.end - 1))
        } else {
            self.text.raw(&span.tokens)
        }
    }
}

/// In tokens. A longer run without spaces is encoded data.
const LONGEST_LITERAL: usize = 1000;

/// One pass from left to right, in which the first finder to match takes the tokens.
fn literals(text: &Text, now: &ZonedDateTime) -> Vec<Span> {
    let (mut calendar, stated) = date::Calendar::new(text, now.date());
    let mut spans = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let span = |(kind, end)| Span { tokens: at..end, kind };
        let chunk = literal::chunk_end(text, at);
        if stated.contains(&at) || chunk - at > LONGEST_LITERAL {
            at = if stated.contains(&at) { stated.end } else { chunk };
            continue;
        }
        let duration = time::duration(text, at).map(span);
        let found = (calendar.date(at).or_else(|| time::time(text, at)))
            .or_else(|| literal::address(text, at..chunk))
            .or_else(|| number::standalone(text, at))
            .or_else(|| literal::code(text, at..chunk))
            .map(span);
        let is_moment = matches!(found, Some(Span { kind: Kind::Date(_) | Kind::Time(..), .. }));
        let is_word = text.is(at, Class::Word) && text.is_edge(at + 1);
        at = match (&found, &duration) {
            (Some(found), _) if is_moment => found.tokens.end,
            (_, Some(span)) | (Some(span), _) => span.tokens.end,
            _ if is_word || !text.is_alphanumeric(at) => at + 1,
            _ => chunk.max(at + 1),
        };
        spans.extend(found.into_iter().chain(duration.filter(|_| !is_moment)));
    }
    spans
}
