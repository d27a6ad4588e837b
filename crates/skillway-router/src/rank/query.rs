//! A request, cut down to a bounded size and read once.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

use crate::text::clauses::{self, Link};
use crate::text::terms::{self, Kind};

/// Of a pasted page only the start and the end are read, since that is where people say what they want.
const START_BYTES: usize = 6_000;
const END_BYTES: usize = 2_000;
/// A request with more clauses than this is one long task, and its later clauses are taken together.
pub(crate) const MAX_PARTS: usize = 12;

pub(crate) struct QueryTerm {
    pub key: u64,
    pub kind: Kind,
    pub text: String,
    /// A bit for each part that has it.
    pub parts: u16,
}

pub(crate) struct Query<'a> {
    pub text: Cow<'a, str>,
    /// Its clauses, with what lies between them, so that together they are the whole text. Never empty.
    pub parts: Vec<Range<usize>>,
    /// The parts that begin a new task with "and" or "then".
    pub tasks: Vec<usize>,
    /// Distinct, in the order of the text.
    pub terms: Vec<QueryTerm>,
}

pub(crate) fn bounded(request: &str) -> Cow<'_, str> {
    if request.len() <= START_BYTES + END_BYTES {
        return request.into();
    }
    let end = &request[request.ceil_char_boundary(request.len() - END_BYTES)..];
    format!("{}\n{end}", crate::text::head(request, START_BYTES)).into()
}

impl<'a> Query<'a> {
    pub fn new(request: &'a str) -> Self {
        let text = bounded(request);
        let clauses = clauses::split(&text);
        let mut starts: Vec<usize> = clauses.iter().skip(1).map(|clause| clause.range.start).collect();
        if starts.len() >= MAX_PARTS {
            starts.drain(MAX_PARTS - 2..starts.len() - 1);
        }
        let bounds: Vec<usize> = [0].into_iter().chain(starts).chain([text.len()]).collect();
        let parts: Vec<Range<usize>> = bounds.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let (mut found, mut places) = (Vec::<QueryTerm>::new(), HashMap::default());
        for (number, part) in parts.iter().enumerate() {
            terms::each(&text[part.clone()], |term| {
                let place = *places.entry(term.key).or_insert_with(|| {
                    found.push(QueryTerm { key: term.key, kind: term.kind, text: term.text.to_owned(), parts: 0 });
                    found.len() - 1
                });
                found[place].parts |= 1 << number;
            });
        }
        let is_task = |clause: &clauses::Clause| clause.link != Link::Pause && clause.opens_task(&text);
        let tasks = (1..parts.len())
            .filter(|&part| clauses.iter().any(|clause| clause.range.start == parts[part].start && is_task(clause)))
            .collect();
        Self { text, parts, tasks, terms: found }
    }

    /// The whole request is the first span. A request of several parts has one more for each.
    pub fn spans(&self) -> usize {
        if self.parts.len() > 1 { 1 + self.parts.len() } else { 1 }
    }
}

impl QueryTerm {
    pub fn is_in(&self, span: usize) -> bool {
        span == 0 || self.parts >> (span - 1) & 1 == 1
    }
}
