//! A request as tokens, and the phrase matching that every finder is written in.
//!
//! A word list is one string, `"at least|no less than|至少"`, so that nothing is built when a process starts.

use std::borrow::Cow;
use std::ops::Range;

/// Positions of tokens, not of bytes.
pub type Tokens = Range<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Word,
    Digits,
    /// One Chinese character.
    Han,
    /// One other character, or a line break.
    Mark,
}

struct Token<'a> {
    bytes: Range<usize>,
    class: Class,
    /// In lower case, with full-width forms and curly apostrophes made ASCII.
    folded: Cow<'a, str>,
}

pub struct Text<'a> {
    source: &'a str,
    tokens: Vec<Token<'a>>,
}

pub fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '〇' | '\u{20000}'..='\u{2ffff}')
}

pub fn narrow(c: char) -> char {
    match c {
        '！'..='～' => char::from_u32(c as u32 - 0xfee0).unwrap_or(c),
        '’' | '‘' => '\'',
        '−' => '-',
        _ => c,
    }
}

fn class_of(c: char) -> Class {
    match narrow(c) {
        '0'..='9' => Class::Digits,
        c if is_han(c) => Class::Han,
        c if c.is_alphabetic() || matches!(c, '\u{300}'..='\u{36f}') => Class::Word,
        _ => Class::Mark,
    }
}

/// The entries of a word list that start with these letters. One search is much faster than splitting the list.
fn entries_starting<'a>(list: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    let bytes = list.as_bytes();
    let opens = move |&at: &usize| {
        (at == 0 || bytes[at - 1] == b'|') && bytes[at..].iter().take(start.len()).eq(start.as_bytes())
    };
    let entry = move |at: usize| &list[at..memchr::memchr(b'|', &bytes[at..]).map_or(list.len(), |length| at + length)];
    start.bytes().next().into_iter().flat_map(move |first| memchr::memchr_iter(first, bytes)).filter(opens).map(entry)
}

pub fn listed(list: &str, word: &str) -> bool {
    entries_starting(list, word).any(|entry| entry == word)
}

impl<'a> Text<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut tokens = Vec::new();
        let mut chars = source.char_indices().peekable();
        while let Some((start, first)) = chars.next() {
            if first != '\n' && (first.is_whitespace() || matches!(first, '\u{feff}' | '\u{200b}')) {
                continue;
            }
            let class = class_of(first);
            let mut end = start + first.len_utf8();
            while let Some((at, c)) =
                chars.next_if(|&(_, c)| matches!(class, Class::Word | Class::Digits) && class_of(c) == class)
            {
                end = at + c.len_utf8();
            }
            let raw = &source[start..end];
            let folded = if raw.chars().all(|c| narrow(c) == c && !c.is_uppercase()) {
                Cow::Borrowed(raw)
            } else {
                Cow::Owned(raw.chars().map(narrow).flat_map(char::to_lowercase).collect())
            };
            tokens.push(Token { bytes: start..end, class, folded });
        }
        Self { source, tokens }
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Empty past either end, so `word(at.wrapping_sub(1))` is safe.
    pub fn word(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| &token.folded)
    }

    pub fn previous(&self, at: usize) -> &str {
        self.word(at.wrapping_sub(1))
    }

    pub fn is(&self, at: usize, class: Class) -> bool {
        self.tokens.get(at).is_some_and(|token| token.class == class)
    }

    pub fn is_alphanumeric(&self, at: usize) -> bool {
        self.is(at, Class::Word) || self.is(at, Class::Digits)
    }

    /// Whether no space separates this token from the one before.
    pub fn glued(&self, at: usize) -> bool {
        at > 0 && at < self.len() && self.tokens[at - 1].bytes.end == self.tokens[at].bytes.start
    }

    /// The words as they were typed.
    pub fn raw(&self, tokens: &Tokens) -> &'a str {
        &self.source[self.bytes(tokens)]
    }

    pub fn raw_at(&self, at: usize) -> &'a str {
        self.raw(&(at..at + 1))
    }

    /// Everything typed from this token on.
    pub fn rest(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| &self.source[token.bytes.start..])
    }

    pub fn bytes(&self, tokens: &Tokens) -> Range<usize> {
        match self.tokens.get(tokens.clone()) {
            Some([first, .., last]) => first.bytes.start..last.bytes.end,
            Some([only]) => only.bytes.clone(),
            _ => 0..0,
        }
    }

    pub fn covering(&self, bytes: &Range<usize>) -> Tokens {
        let start = self.tokens.partition_point(|token| token.bytes.end <= bytes.start);
        start..self.tokens.partition_point(|token| token.bytes.start < bytes.end).max(start)
    }

    /// The folded tokens with nothing between them.
    pub fn joined(&self, tokens: Tokens) -> String {
        tokens.map(|at| self.word(at)).collect()
    }

    /// Where the longest listed phrase that starts at this token ends.
    pub fn phrase(&self, at: usize, list: &str) -> Option<usize> {
        let end_of = |mut phrase: &str| {
            let mut end = at;
            while !phrase.is_empty() && end < self.len() {
                phrase = phrase.strip_prefix(self.word(end))?.trim_start_matches(' ');
                end += 1;
            }
            phrase.is_empty().then_some(end)
        };
        entries_starting(list, self.word(at)).filter_map(end_of).max()
    }

    /// Where the longest listed phrase that ends just before this token starts.
    pub fn phrase_before(&self, at: usize, list: &str) -> Option<usize> {
        let last = self.previous(at);
        if last.is_empty() || !list.contains(last) {
            return None;
        }
        let start_of = |mut phrase: &str| {
            let mut start = at;
            while !phrase.is_empty() {
                start = start.checked_sub(1)?;
                phrase = phrase.strip_suffix(self.word(start))?.trim_end_matches(' ');
            }
            Some(start)
        };
        list.split('|').filter_map(start_of).min()
    }

    pub fn skip(&self, at: usize, list: &str) -> usize {
        self.phrase(at, list).unwrap_or(at)
    }

    /// The meaning and the end of the longest phrase of a table.
    pub fn lookup<T: Copy>(&self, at: usize, table: &[(&str, T)]) -> Option<(T, usize)> {
        table.iter().filter_map(|&(list, meaning)| Some((meaning, self.phrase(at, list)?))).max_by_key(|found| found.1)
    }

    /// Whether a value may end before this token, rather than run on as in `12.csv` or `7b`.
    pub fn is_edge(&self, at: usize) -> bool {
        let continues = |at| self.glued(at) && self.is_alphanumeric(at);
        let joins = self.glued(at) && matches!(self.raw_at(at), "." | "/" | "-" | "_" | ":" | "@" | "\\");
        !(continues(at) && self.is_alphanumeric(at - 1) || joins && continues(at + 1))
    }

    pub fn ends_sentence(&self, at: usize) -> bool {
        match self.word(at) {
            "." => !(self.glued(at + 1) && (self.is_alphanumeric(at + 1) || matches!(self.word(at + 1), "/" | "."))),
            word => matches!(word, "" | "\n" | "?" | "!" | ";" | "。"),
        }
    }

    pub fn ends_clause(&self, at: usize) -> bool {
        self.word(at) == "," || self.ends_sentence(at)
    }

    /// Without the punctuation that opens or closes a sentence around them.
    pub fn trim(&self, Range { mut start, mut end }: Tokens) -> Tokens {
        while start < end && matches!(self.word(start), "," | ":" | "\n") {
            start += 1;
        }
        while start + 1 < end && matches!(self.word(end - 1), "." | "," | "?" | "!" | ";" | "。" | "\n") {
            if self.word(end - 1) == "." && matches!(self.word(end - 2), "." | "/") {
                break;
            }
            end -= 1;
        }
        start..end
    }
}
