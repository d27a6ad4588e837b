//! The hybrid ranking: a quick pass over every skill, then a close look at the best few.

mod keywords;
mod meaning;
pub(crate) mod query;

use keywords::{Keywords, Overlap};
use meaning::{Closeness, Meaning};
use query::Query;
use skillway_encoder::matrix::MatrixWriter;

use crate::RouteOptions;
use crate::document::Warning;
use crate::index::segment::{Column, flag};
use crate::index::vectors::Vectors;
use crate::index::{Index, Slot, head_start};

/// How many skills get the close look for the whole request, and how many more for each part.
const SHORTLIST: usize = 40;
const SHORTLIST_PER_PART: usize = 6;
/// From this cosine on, a request is another wording of an example.
pub(crate) const PARAPHRASE: f32 = 0.75;
/// The share of a score that comes from the part of the request that the skill fits best.
const PART_SHARE: f32 = 0.4;
/// What ten examples add to a skill's score on other skills' requests, and so what is taken off again.
const HEAD_START: f32 = 0.21;
/// The share of its fit that a deprecated skill loses.
const DEPRECATION: f32 = 0.3;
/// The most that `specificity` moves a score, from 0 to 1.
const SPECIFICITY: f32 = 0.08;

/// A skill after the close look.
pub(crate) struct Scored {
    pub slot: Slot,
    /// What candidates are ordered by.
    pub score: f32,
    /// By span, how well the skill fits, before anything that only settles its place among the others.
    pub fits: Vec<f32>,
    /// What is added to a fit to give a score.
    pub standing: f32,
    /// See [`head_start`].
    pub head_start: f32,
    /// The cosine with each span. Empty with no model.
    pub cosines: Vec<f32>,
    /// By span, what its `not_for` took off the fit.
    pub objections: Vec<f32>,
    /// The cosine with the nearest example.
    pub example: f32,
    pub overlap: Overlap,
    /// The `not_for` that counted against it.
    pub warning: Option<String>,
}

pub(crate) struct Ranking {
    /// Best first.
    pub skills: Vec<Scored>,
    /// The cosine with the nearest request that feedback said no skill is for.
    pub unwanted: f32,
    /// How many skills competed.
    pub field: usize,
    /// By term of the query, whether one of these skills has it.
    pub known: Vec<bool>,
    pub multilingual: bool,
}

/// `include` are looked at closely whatever the quick pass makes of them.
pub(crate) fn rank(
    index: &Index,
    query: &Query,
    vectors: Option<&Vectors>,
    options: &RouteOptions,
    include: &[Slot],
) -> Ranking {
    let keywords = Keywords::new(index, query);
    let semantic = vectors.map(|vectors| (vectors, Meaning::new(&vectors.encoder, query)));
    let mut slots = shortlist(index, &keywords, semantic.as_ref(), options);
    slots.extend(include);
    slots.sort_unstable();
    slots.dedup();

    let closeness = semantic.as_ref().map(|(vectors, meaning)| compare(index, vectors, meaning, &slots));
    let score = |(at, &slot): (usize, &Slot)| {
        score(index, query, slot, keywords.overlap(slot), closeness.as_ref().map(|all| &all[at][..]))
    };
    let mut skills: Vec<Scored> = slots.iter().enumerate().map(score).collect();
    sort(index, &mut skills);
    let unwanted = semantic.iter().flat_map(|(vectors, meaning)| meaning.closeness(&vectors.unwanted.matrix()));
    let field = if skills.len() < SHORTLIST { skills.len() } else { index.statistics.count };
    let unwanted = unwanted.map(|closeness| closeness.cosines[0]).fold(0.0, f32::max);
    let mut known = vec![false; query.terms.len()];
    skills.iter().flat_map(|skill| &skill.overlap.terms).for_each(|&(term, _)| known[term] = true);
    Ranking { field, skills, unwanted, known, multilingual: false }
}

fn sort(index: &Index, skills: &mut [Scored]) {
    skills.sort_by(|a, b| {
        b.score.total_cmp(&a.score).then_with(|| index.entry(a.slot).id().cmp(index.entry(b.slot).id()))
    });
}

fn shortlist(
    index: &Index,
    keywords: &Keywords,
    semantic: Option<&(&Vectors, Meaning)>,
    options: &RouteOptions,
) -> Vec<Slot> {
    let estimate = keywords.estimate();
    let admits = |slot: Slot| index.ranked[slot as usize] && options.allows(&index.entry(slot));
    let mut lists = vec![Best::new(SHORTLIST.max(options.top.saturating_add(10)))];
    let Some((vectors, meaning)) = semantic else {
        lists[0].offer(0, estimate.into_iter(), &admits);
        return lists.into_iter().flat_map(Best::slots).collect();
    };
    let spans = meaning.span_vectors();
    lists.resize_with(spans.len() / vectors.encoder.dimensions(), || Best::new(SHORTLIST_PER_PART));
    for (segment, &start) in vectors.segments.iter().zip(&index.starts) {
        let matrix = segment.skills();
        for (list, products) in lists.iter_mut().zip(matrix.dot(spans).chunks(matrix.rows().max(1))) {
            list.offer(start, products.iter().zip(&estimate[start as usize..]).map(|(a, b)| a + b), &admits);
        }
    }
    lists.into_iter().flat_map(Best::slots).collect()
}

/// The highest scores seen so far.
struct Best {
    size: usize,
    kept: Vec<(f32, Slot)>,
    bar: f32,
}

impl Best {
    fn new(size: usize) -> Self {
        Self { size, kept: Vec::new(), bar: f32::NEG_INFINITY }
    }

    fn offer(&mut self, first: Slot, scores: impl Iterator<Item = f32>, admits: &impl Fn(Slot) -> bool) {
        for (slot, score) in (first..).zip(scores) {
            if score > self.bar && admits(slot) {
                self.kept.push((score, slot));
                if self.kept.len() >= self.size.saturating_mul(2) {
                    self.trim();
                }
            }
        }
    }

    fn trim(&mut self) {
        if self.kept.len() > self.size {
            self.kept.select_nth_unstable_by(self.size, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            self.bar = self.kept[self.size].0;
            self.kept.truncate(self.size);
        }
    }

    fn slots(mut self) -> impl Iterator<Item = Slot> {
        self.trim();
        self.kept.into_iter().map(|(_, slot)| slot)
    }
}

/// For each slot: the closeness of the skill, then of its examples, then of its warnings.
fn compare(index: &Index, vectors: &Vectors, meaning: &Meaning, slots: &[Slot]) -> Vec<Vec<Closeness>> {
    let mut matrix = MatrixWriter::new(vectors.encoder.dimensions());
    let mut counts = Vec::new();
    for &slot in slots {
        let (segment, row) = index.locate(slot);
        let segment = &vectors.segments[segment];
        matrix.copy(&segment.skills(), row);
        let extras = segment.extras();
        segment.extras_of(row).for_each(|extra| matrix.copy(&extras, extra));
        counts.push(1 + segment.extras_of(row).len());
    }
    let mut all = meaning.closeness(&matrix.matrix()).into_iter();
    counts.into_iter().map(|count| all.by_ref().take(count).collect()).collect()
}

fn score(index: &Index, query: &Query, slot: Slot, overlap: Overlap, closeness: Option<&[Closeness]>) -> Scored {
    let entry = index.entry(slot);
    let row = entry.row();
    let (own, extras) = closeness.and_then(<[_]>::split_first).unzip();
    let (examples, warned) =
        extras.and_then(|extras| extras.split_at_checked(row.examples as usize)).unwrap_or_default();
    let example = examples.iter().map(|example| example.cosines[0]).fold(0.0, f32::max);
    let warnings: Vec<Warning> =
        if entry.has(flag::WARNINGS) { entry.segment.value(Column::Warnings, entry.at) } else { Vec::new() };

    let mut warning = None;
    let mut fit = |span: usize| {
        let meaning = own.map(|own| own.spans[span]);
        let against = |(at, one): (usize, &Warning)| (objection(query, span, one, meaning.zip(warned.get(at))), at);
        let (against, at) =
            warnings.iter().enumerate().map(against).fold((0.0, 0), |a, b| if b.0 > a.0 { b } else { a });
        if span == 0 && against > 0.05 {
            warning = Some(warnings[at].text.clone());
        }
        (meaning.unwrap_or(0.0) + overlap.scores[span] + (example - PARAPHRASE).max(0.0) - against, against)
    };
    let (fits, objections): (Vec<f32>, Vec<f32>) = (0..query.spans()).map(&mut fit).unzip();

    // Keyword scores are about a third the size of hybrid ones.
    let scale = if own.is_some() { 1.0 } else { 0.35 };
    let taught = HEAD_START * (index.statistics.mean_head_start - head_start(row));
    let deprecated = if entry.is_deprecated() { DEPRECATION * fits[0].max(0.0) } else { 0.0 };
    let standing = scale * (taught + SPECIFICITY * (row.specificity - 0.5)) - deprecated;
    let best_part = fits[1..].iter().copied().reduce(f32::max).unwrap_or(fits[0]);

    let score = (1.0 - PART_SHARE) * fits[0] + PART_SHARE * best_part + standing;
    Scored {
        slot,
        score,
        fits,
        standing,
        head_start: head_start(row),
        cosines: own.map(|own| own.cosines.clone()).unwrap_or_default(),
        objections,
        example,
        overlap,
        warning,
    }
}

/// How much a `not_for` counts against its skill: by its own words in the request, and by being closer to the request
/// than the skill is.
fn objection(query: &Query, span: usize, warning: &Warning, meaning: Option<(f32, &Closeness)>) -> f32 {
    let hits =
        query.terms.iter().filter(|term| term.is_in(span) && warning.terms.binary_search(&term.key).is_ok()).count();
    let words = (hits as f32 / (warning.terms.len().max(1) as f32).sqrt()).min(1.0);
    match meaning {
        Some((own, warned)) => {
            let closeness = warned.spans[span];
            // Shared words count only as far as the meaning agrees: "file" alone should not rule a skill out.
            let agreement = ((closeness - own + 0.25) / 0.25).clamp(0.0, 1.0) * (closeness / 0.4).clamp(0.0, 1.0);
            0.4 * words * agreement + 1.5 * (closeness - own.max(0.3)).max(0.0)
        }
        None => 0.3 * words,
    }
}
