//! Arithmetic, in symbols or in plain words. Words are rewritten as symbols; symbols stay as typed.

use super::number::number;
use super::{Kind, Span};
use crate::text::{Class, Text, listed, narrow};

const OPERATORS: &[(&str, &str)] = &[
    ("+|plus|加|加上", "+"),
    ("-|minus|减|减去", "-"),
    ("*|×|x|times|multiplied by|乘|乘以", "*"),
    ("/|÷|divided by|over|除以", "/"),
    ("//", "//"),
    ("%|mod|modulo", "%"),
    ("^", "^"),
    ("**|to the power of|raised to the power of", "**"),
];
const FUNCTIONS: &str = "sqrt|abs|sin|cos|tan|asin|acos|atan|log|ln|exp|floor|ceil|round|min|max|pow|factorial";

pub fn all(text: &Text, literals: &[Span]) -> Vec<Span> {
    let mut is_moment = vec![false; text.len()];
    for span in literals.iter().filter(|span| matches!(span.kind, Kind::Date(_) | Kind::Time(..) | Kind::Url)) {
        // 12/3/45 may be a date, but also a division.
        is_moment[span.tokens.clone()].fill(text.word(span.tokens.start + 1) != "/");
    }
    let mut spans = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let mut reader = Reader { text, at, written: String::new(), operations: 0, depth: 0 };
        let is_start = !(is_moment[at] || text.glued(at) && text.is_alphanumeric(at - 1) && text.is_alphanumeric(at));
        let is_whole = is_start && reader.verb().or_else(|| reader.sum()).is_some() && !reader.runs_on(at);
        if is_whole && reader.operations > 0 {
            spans.push(Span { tokens: at..reader.at, kind: Kind::Expression(reader.written) });
        }
        at = reader.at.max(at + 1);
    }
    spans
}

struct Reader<'a> {
    text: &'a Text<'a>,
    at: usize,
    written: String,
    operations: usize,
    depth: usize,
}

impl Reader<'_> {
    /// Part of a calculation would give a wrong answer, so anything mathematical next to it spoils it.
    fn runs_on(&self, start: usize) -> bool {
        let text = self.text;
        const LEADS: &str = "+|*|/|^|-|×|÷|)|]|twice|double|times|plus|minus|half of|third of|quarter of|root of|\
            log of|sine of|cosine of|factorial of";
        let next = text.skip(self.at, ",|, and|and");
        let continues = "(|)|]|^|²|³|then|factorial|divide|divided|multiply|multiplied|add|subtract|rounded|\
            to the|再|然后|取整|的和|的差|的积|的一半|的阶乘";
        text.phrase(next, continues).is_some()
            || text.lookup(next, OPERATORS).is_some()
            || (start.saturating_sub(2)..start).chain(self.at..self.at + 2).any(|at| text.is(at, Class::Digits))
            || !text.is_edge(self.at)
            || text.phrase_before(start, LEADS).is_some()
    }

    fn write(&mut self, symbols: &str, end: usize) {
        if !self.written.is_empty() && !self.text.glued(self.at) && !self.written.ends_with('(') {
            self.written.push(' ');
        }
        self.written.push_str(symbols);
        self.at = end;
    }

    fn take(&mut self, mark: &str) -> Option<()> {
        (self.text.word(self.at) == mark).then(|| self.write(mark, self.at + 1))
    }

    /// "Multiply 6 by 7", "the sum of 3 and 4".
    fn verb(&mut self) -> Option<()> {
        const VERBS: &[(&str, (&str, &str))] = &[
            ("add|sum of", ("and|to", "+")),
            ("multiply|product of", ("and|by", "*")),
            ("divide", ("by", "/")),
            ("subtract", ("from", "-")),
        ];
        let text = self.text;
        let ((link, symbol), at) = text.lookup(self.at, VERBS)?;
        let (first, at) = number(text, at)?;
        let (second, end) =
            number(text, text.phrase(at, link)?).filter(|second| !(first.percent || second.0.percent))?;
        let (left, right) = if symbol == "-" { (second, first) } else { (first, second) };
        self.write(&format!("{} {symbol} {}", left.value, right.value), end);
        self.operations += 1;
        Some(())
    }

    fn sum(&mut self) -> Option<()> {
        self.operand()?;
        while let Some((symbol, end)) = self.text.lookup(self.at, OPERATORS) {
            // 0x10 is one number.
            (self.text.word(self.at) != "x" || self.written != "0").then_some(())?;
            self.write(symbol, end);
            self.operations += 1;
            self.operand()?;
        }
        Some(())
    }

    fn operand(&mut self) -> Option<()> {
        let text = self.text;
        while self.take("-").is_some() {}
        if let Some(end) = text.phrase(self.at, "square root of|the square root of|sqrt of|√|根号") {
            let (amount, end) = number(text, end)?;
            self.write(&format!("sqrt({})", amount.value), end);
            self.operations += 1;
        } else if let Some((amount, end)) = number(text, self.at) {
            self.number(&amount, end)?;
        } else if listed("pi|π|e", text.word(self.at)) {
            self.write(if text.word(self.at) == "e" { "e" } else { "pi" }, self.at + 1);
        } else {
            let open = self.at + 1 + usize::from(text.word(self.at) == "log" && text.is(self.at + 1, Class::Digits));
            let is_call = text.glued(open) && text.is(self.at, Class::Word) || listed(FUNCTIONS, text.word(self.at));
            if is_call && text.word(open) == "(" {
                self.write(&text.joined(self.at..open), open);
                self.operations += 1;
            }
            self.take("(")?;
            self.depth += 1;
            (self.depth < 100).then_some(())?;
            self.sum()?;
            while is_call && self.take(",").is_some() {
                self.sum()?;
            }
            self.depth -= 1;
            self.take(")")?;
        }
        self.power();
        Some(())
    }

    fn number(&mut self, amount: &super::Amount, end: usize) -> Option<()> {
        let text = self.text;
        let typed: String = text.raw(&(self.at..end)).chars().map(narrow).collect();
        // Inside a call, "max(1,200)" has two arguments.
        if self.depth > 0 && typed.contains(',') {
            self.write(text.word(self.at), self.at + 1);
            return Some(());
        }
        let value = if typed.parse::<f64>().is_ok() { typed } else { amount.value.to_string() };
        if !amount.percent {
            self.write(&value, end);
            if let Some((root, end)) =
                text.lookup(self.at, &[("的平方根", ())]).map(|found| (format!("sqrt({value})"), found.1))
            {
                self.written.truncate(self.written.len() - value.len());
                (self.written, self.at, self.operations) =
                    (format!("{}{root}", self.written), end, self.operations + 1);
            }
            return Some(());
        }
        // "15% of 80" is plain; "80 + 15%" is 92 to most people and 80.15 to others.
        (!self.written.trim_end().ends_with(['+', '-'])).then_some(())?;
        self.write(&format!("({value} / 100)"), end);
        if let Some((whole, end)) = text.phrase(end, "of").and_then(|at| number(text, at)) {
            self.write(&format!("* {}", whole.value), end);
            self.operations += 1;
        }
        Some(())
    }

    fn power(&mut self) {
        let text = self.text;
        let nth = text.phrase(self.at, "的").and_then(|at| number(text, at));
        let written = (text.lookup(self.at, &[("squared|²|的平方", "**2"), ("cubed|³|的立方", "**3")]))
            .map(|(power, end)| (power.to_owned(), end))
            .or_else(|| {
                let (amount, end) = nth?;
                if amount.percent {
                    return Some((format!("*{}/100", amount.value), end));
                }
                Some((format!("**{}", amount.value), text.phrase(end, "次方|次幂")?))
            })
            .or_else(|| {
                let follows_digits = text.glued(self.at) && self.operations == 0 && text.is(self.at - 1, Class::Digits);
                (text.raw_at(self.at) == "!" && (follows_digits || text.lookup(self.at + 1, OPERATORS).is_some()))
                    .then(|| ("!".to_owned(), self.at + 1))
            });
        if let Some((written, end)) = written {
            self.write(&written, end);
            self.operations += 1;
        }
    }
}
