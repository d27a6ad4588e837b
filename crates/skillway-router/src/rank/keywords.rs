//! BM25F, scaled so that a score means the same in a library of any size.

use super::query::Query;
use crate::document::{COUNT_BITS, FIELDS, Field, MAX_COUNT};
use crate::index::segment::{Posting, Row};
use crate::index::{Index, Slot};
use crate::text::terms::Kind;

const SATURATION: f32 = 1.2;
const LENGTH_PULL: f32 = 0.5;
/// In a library smaller than this, a stop word may be rare by chance, and counts for less.
const STOP_WORD_SKILLS: f32 = 50.0;
/// The first pass reads the rarest terms' postings, up to this many. The rest only count for the shortlist.
const POSTINGS_BUDGET: usize = 40_000;
/// The rarest this many terms of a long request are used.
const MAX_TERMS: usize = 400;

struct Matched<'a> {
    /// Its place among the query's terms.
    term: usize,
    /// By segment.
    postings: Vec<&'a [Posting]>,
    length: usize,
    /// From 0 for a term that every skill has, to 1 for a term of one skill.
    rarity: f32,
}

pub(super) struct Keywords<'a> {
    index: &'a Index,
    query: &'a Query<'a>,
    /// Rarest first.
    matched: Vec<Matched<'a>>,
    field_weights: [f32; FIELDS],
    /// By span and kind of term.
    kind_weights: Vec<[f32; 4]>,
}

/// How one skill's words meet the request's.
#[derive(Default)]
pub(crate) struct Overlap {
    /// By span.
    pub scores: Vec<f32>,
    /// The query's terms that the skill has, and how much each counted.
    pub terms: Vec<(usize, f32)>,
}

impl<'a> Keywords<'a> {
    pub fn new(index: &'a Index, query: &'a Query) -> Self {
        let statistics = &index.statistics;
        let count = statistics.count as f32;
        let rarity = |having: f32| ((count - having + 0.5) / (having + 0.5)).ln_1p();
        let mut matched = Vec::new();
        for (term, found) in query.terms.iter().enumerate() {
            let postings: Vec<&[Posting]> = index.segments.iter().map(|segment| segment.postings(found.key)).collect();
            let having = |(segment, list): (usize, &&[Posting])| {
                let ranked = index.ranked_in(segment);
                if statistics.whole[segment] {
                    list.len()
                } else {
                    list.iter().filter(|one| ranked[one.row as usize]).count()
                }
            };
            let length: usize = postings.iter().enumerate().map(having).sum();
            if length > 0 {
                let trust = if found.kind == Kind::Stop { (count / STOP_WORD_SKILLS).min(1.0) } else { 1.0 };
                matched.push(Matched {
                    term,
                    postings,
                    length,
                    rarity: trust * rarity(length as f32) / (count / 1.5).ln_1p(),
                });
            }
        }
        matched.sort_by_key(|matched| matched.length);
        matched.truncate(MAX_TERMS);
        let mut field_weights = [0.0; FIELDS];
        // Examples share the wording of all requests, which is unfair to skills without any unless few are.
        let examples = 0.3 + 0.7 * (2.0 * statistics.taught_share - 1.0).max(0.0).powi(2);
        for (field, weight) in [
            (Field::Name, 2.0),
            (Field::Description, 1.0),
            (Field::Examples, examples),
            (Field::Schema, 0.6),
            (Field::Body, 0.3),
        ] {
            field_weights[field as usize] = weight;
        }
        let kind_weights = (0..query.spans()).map(|span| kind_weights(query, span)).collect();
        Self { index, query, matched, field_weights, kind_weights }
    }

    fn strength(&self, row: &Row, counts: u32) -> f32 {
        let mut frequency = 0.0;
        for field in 0..FIELDS {
            let count = counts >> (field * COUNT_BITS) & MAX_COUNT;
            if count > 0 {
                let length = row.lengths[field] / self.index.statistics.mean_lengths[field];
                frequency += self.field_weights[field] * count as f32 / (1.0 - LENGTH_PULL + LENGTH_PULL * length);
            }
        }
        frequency / (SATURATION + frequency)
    }

    /// Nearly the whole request's score, for every slot.
    pub fn estimate(&self) -> Vec<f32> {
        let mut scores = vec![0.0; self.index.ranked.len()];
        let mut spent = 0;
        for matched in &self.matched {
            if spent > 0 && spent + matched.length > POSTINGS_BUDGET {
                break;
            }
            spent += matched.length;
            let weight = matched.rarity * self.kind_weights[0][self.query.terms[matched.term].kind as usize];
            for ((segment, postings), &start) in
                self.index.segments.iter().zip(&matched.postings).zip(&self.index.starts)
            {
                let (rows, scores) = (segment.rows(), &mut scores[start as usize..]);
                for posting in *postings {
                    scores[posting.row as usize] += weight * self.strength(&rows[posting.row as usize], posting.counts);
                }
            }
        }
        scores
    }

    pub fn overlap(&self, slot: Slot) -> Overlap {
        let (segment, at) = self.index.locate(slot);
        let row = &self.index.segments[segment].rows()[at];
        let mut overlap = Overlap { scores: vec![0.0; self.kind_weights.len()], terms: Vec::new() };
        for matched in &self.matched {
            let postings = matched.postings[segment];
            let Ok(found) = postings.binary_search_by_key(&(at as u32), |posting| posting.row) else { continue };
            let (term, value) =
                (&self.query.terms[matched.term], matched.rarity * self.strength(row, postings[found].counts));
            for (span, (score, weights)) in overlap.scores.iter_mut().zip(&self.kind_weights).enumerate() {
                if term.is_in(span) {
                    *score += value * weights[term.kind as usize];
                }
            }
            overlap.terms.push((matched.term, value));
        }
        overlap
    }
}

/// Three cosine-like scores in one: over content words, over all words, and over pairs.
fn kind_weights(query: &Query, span: usize) -> [f32; 4] {
    let count = |kind: Kind| query.terms.iter().filter(|term| term.kind == kind && term.is_in(span)).count() as f32;
    let content = count(Kind::Word) + count(Kind::Character);
    let share = |weight: f32, terms: f32| weight / terms.max(1.0).sqrt();
    let any_word = share(0.27, content + count(Kind::Stop));
    let mut weights = [share(0.3, content) + any_word; 4];
    weights[Kind::Stop as usize] = any_word;
    weights[Kind::Pair as usize] = share(0.15, count(Kind::Pair));
    weights
}
