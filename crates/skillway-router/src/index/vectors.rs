//! The library as one model sees it: a file of vectors beside each segment.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use skillway_encoder::matrix::{Matrix, MatrixWriter};
use skillway_encoder::pack::{Pack, PackWriter};
use skillway_encoder::{Encoder, vector};

pub(crate) use super::memo::MAX_TOKENS;
use super::memo::Memo;
use super::segment::{Column, Segment, flag, span};
use super::{Index, shelf};
use crate::RouterOptions;
use crate::document::Views;

/// A skill's vector is what it says about itself, at this length, plus each example at the next.
const ABOUT_WEIGHT: f32 = 1.3;
const EXAMPLE_WEIGHT: f32 = 0.6;
/// A caller that will not wait still encodes this many texts, about one edited skill's.
const FEW_TEXTS: usize = 8;
/// Nor does it look up the texts of more skills than this.
const FEW_ROWS: usize = 256;

/// Which skills have vectors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    All,
    /// Only those not written in English. The others' vectors are zero.
    Foreign,
}

pub(crate) struct SegmentVectors(Pack);

impl SegmentVectors {
    /// One row a skill.
    pub fn skills(&self) -> Matrix<'_> {
        Matrix::read(&self.0, 0)
    }

    /// Each skill's examples and then its warnings.
    pub fn extras(&self) -> Matrix<'_> {
        Matrix::read(&self.0, Matrix::ARRAYS)
    }

    pub fn extras_of(&self, row: usize) -> Range<usize> {
        span(self.0.array(2 * Matrix::ARRAYS), row)
    }
}

pub(crate) struct Vectors {
    pub encoder: Arc<Encoder>,
    pub scope: Scope,
    /// In the order of the index's segments.
    pub segments: Vec<SegmentVectors>,
    /// The requests that feedback said no skill is for.
    pub unwanted: MatrixWriter,
}

impl Vectors {
    /// `None` if that takes real work and `patient` is not set.
    pub fn open(
        index: &Index,
        options: &RouterOptions,
        encoder: Arc<Encoder>,
        scope: Scope,
        patient: bool,
    ) -> Option<Self> {
        let path = |segment: &Segment| -> PathBuf {
            segment.path.with_extension(format!("{:016x}-{}.vectors", encoder.id(), scope as u8))
        };
        let mut packs: Vec<Option<Pack>> = index.segments.iter().map(|segment| Pack::open(&path(segment))).collect();
        let mut _lock = None;
        if patient && packs.iter().any(Option::is_none) {
            _lock = shelf::lock(&index.folder.join(format!("{:016x}.lock", encoder.id())));
            for (pack, segment) in packs.iter_mut().zip(&index.segments).filter(|(pack, _)| pack.is_none()) {
                *pack = Pack::open(&path(segment));
            }
        }
        let lacking: Vec<usize> = (0..packs.len()).filter(|&segment| packs[segment].is_none()).collect();
        if !patient && lacking.iter().map(|&segment| index.segments[segment].rows().len()).sum::<usize>() > FEW_ROWS {
            return None;
        }
        let views: Vec<Vec<Views>> = lacking.iter().map(|&segment| views(&index.segments[segment], scope)).collect();
        let unwanted = crate::direct::unwanted(&options.lessons);
        let texts = views.iter().flatten().flat_map(|views| {
            views.about.iter().map(|(_, text)| text).chain(&views.examples).chain(&views.warnings).map(String::as_str)
        });
        let mut memo = Memo::look_up(&options.cache_dir, &encoder, texts.chain(unwanted.iter().copied()));
        if !patient && memo.missing() > FEW_TEXTS {
            return None;
        }
        memo.fill(&options.observer);
        let width = encoder.dimensions();
        for (&segment, views) in lacking.iter().zip(&views) {
            packs[segment] = Some(assemble(views, &memo, width).finish(&path(&index.segments[segment])).ok()?.0);
        }
        let mut matrix = MatrixWriter::new(width);
        unwanted.iter().for_each(|text| matrix.push(&single(&memo, text, width)));
        let segments = packs.into_iter().flatten().map(SegmentVectors).collect();
        Some(Self { encoder: encoder.clone(), scope, segments, unwanted: matrix })
    }
}

fn views(segment: &Segment, scope: Scope) -> Vec<Views> {
    let in_scope = |row: usize| scope == Scope::All || segment.rows()[row].flags & flag::FOREIGN != 0;
    (0..segment.rows().len())
        .map(|row| if in_scope(row) { segment.value(Column::Views, row) } else { Views::default() })
        .collect()
}

fn single(memo: &Memo, text: &str, width: usize) -> Vec<f32> {
    let mut vector = vec![0.0; width];
    memo.add_to(&mut vector, text, 1.0);
    vector
}

fn assemble(skills: &[Views], memo: &Memo, width: usize) -> PackWriter {
    let (mut matrix, mut extras, mut ends) = (MatrixWriter::new(width), MatrixWriter::new(width), Vec::new());
    for views in skills {
        let mut sum = vec![0.0; width];
        views.about.iter().for_each(|(weight, text)| memo.add_to(&mut sum, text, *weight));
        vector::rescale(&mut sum, ABOUT_WEIGHT);
        views.examples.iter().for_each(|text| memo.add_to(&mut sum, text, EXAMPLE_WEIGHT));
        vector::rescale(&mut sum, 1.0);
        matrix.push(&sum);
        views.examples.iter().chain(&views.warnings).for_each(|text| extras.push(&single(memo, text, width)));
        ends.push(extras.matrix().rows() as u64);
    }
    let mut pack = PackWriter::default();
    matrix.finish(&mut pack);
    extras.finish(&mut pack);
    pack.push(&ends);
    pack
}
