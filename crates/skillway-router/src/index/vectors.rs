//! The library as one model sees it: a file of vectors beside each segment.

use std::ops::Range;
use std::sync::Arc;

use skillway_encoder::matrix::{Matrix, MatrixWriter};
use skillway_encoder::pack::{Pack, PackWriter};
use skillway_encoder::{Encoder, Projection, vector};

pub(crate) use super::memo::MAX_TOKENS;
use super::memo::Memo;
use super::segment::{Column, span};
use super::{Index, shelf};
use crate::document::Views;
use crate::{RouterOptions, is_foreign};

/// A skill's vector is what it says about itself, at this length, plus each example at the next.
const ABOUT_WEIGHT: f32 = 1.3;
const EXAMPLE_WEIGHT: f32 = 0.6;
/// A caller that will not wait still encodes this many texts, about one edited skill's.
const FEW_TEXTS: usize = 8;
/// Nor does it look up the texts of more skills than this.
const FEW_ROWS: usize = 256;
/// Projection blurs a vector, which lowers its cosines by about this factor.
const PROJECTION_LOSS: f32 = 1.3;

/// How the English model gets vectors for the library's texts in other languages.
pub(crate) struct Bridge {
    pub encoder: Arc<Encoder>,
    pub projection: Projection,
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
        encoder: &Arc<Encoder>,
        bridge: Option<&Bridge>,
        patient: bool,
    ) -> Option<Self> {
        let path = |segment: usize| {
            let bridge = bridge.filter(|_| index.statistics.foreign_texts[segment]);
            let models = crate::hash(&(encoder.id(), bridge.map(|bridge| bridge.encoder.id())));
            index.segments[segment].path.with_extension(format!("{models:016x}.vectors"))
        };
        let mut packs: Vec<Option<Pack>> =
            (0..index.segments.len()).map(|segment| Pack::open(&path(segment))).collect();
        let mut _lock = None;
        if patient && packs.iter().any(Option::is_none) {
            _lock = shelf::lock(&index.folder.join(format!("{:016x}.lock", encoder.id())));
            for (segment, pack) in packs.iter_mut().enumerate().filter(|(_, pack)| pack.is_none()) {
                *pack = Pack::open(&path(segment));
            }
        }
        let lacking: Vec<usize> = (0..packs.len()).filter(|&segment| packs[segment].is_none()).collect();
        let rows = |segment: usize| index.segments[segment].rows().len();
        if !patient && lacking.iter().map(|&segment| rows(segment)).sum::<usize>() > FEW_ROWS {
            return None;
        }
        let views = |&segment: &usize| {
            (0..rows(segment)).map(|row| index.segments[segment].value(Column::Views, row)).collect()
        };
        let views: Vec<Vec<Views>> = lacking.iter().map(views).collect();
        let unwanted = crate::direct::unwanted(&options.lessons);
        let texts = views.iter().flatten().flat_map(Views::texts).chain(unwanted.iter().copied());
        let (foreign, own): (Vec<&str>, Vec<&str>) = texts.partition(|text| bridge.is_some() && is_foreign(text));
        let look_up = |encoder, texts| Memo::look_up(&options.cache_dir, encoder, texts);
        let mut own = look_up(encoder, own);
        let mut foreign = bridge.map(|bridge| (look_up(&bridge.encoder, foreign), &bridge.projection));
        if !patient && own.missing() + foreign.as_ref().map_or(0, |(memo, _)| memo.missing()) > FEW_TEXTS {
            return None;
        }
        own.fill(&options.observer);
        foreign.iter_mut().for_each(|(memo, _)| memo.fill(&options.observer));

        let texts = Texts { own, foreign, width: encoder.dimensions() };
        for (&segment, views) in lacking.iter().zip(&views) {
            packs[segment] = Some(texts.assemble(views).finish(&path(segment)).ok()?.0);
        }
        let mut matrix = MatrixWriter::new(texts.width);
        unwanted.iter().for_each(|text| matrix.push(&texts.vector(text).0));
        let segments = packs.into_iter().flatten().map(SegmentVectors).collect();
        Some(Self { encoder: encoder.clone(), segments, unwanted: matrix })
    }
}

struct Texts<'a> {
    own: Memo<'a>,
    foreign: Option<(Memo<'a>, &'a Projection)>,
    width: usize,
}

impl Texts<'_> {
    /// A text's unit vector, and the length that would make up for how it was got.
    fn vector(&self, text: &str) -> (Vec<f32>, f32) {
        let projected =
            self.foreign.as_ref().and_then(|(memo, projection)| Some(projection.apply(&memo.vector(text)?)));
        projected.map_or_else(
            || (self.own.vector(text).expect("every text was looked up"), 1.0),
            |vector| (vector, PROJECTION_LOSS),
        )
    }

    fn assemble(&self, skills: &[Views]) -> PackWriter {
        let (mut matrix, mut extras, mut ends) =
            (MatrixWriter::new(self.width), MatrixWriter::new(self.width), Vec::new());
        for views in skills {
            let (mut sum, mut lengths, mut weights) = (vec![0.0; self.width], 0.0, f32::MIN_POSITIVE);
            for (weight, text) in &views.about {
                let (vector, length) = self.vector(text);
                vector::add_scaled(&mut sum, &vector, *weight);
                (lengths, weights) = (lengths + weight * length, weights + weight);
            }
            vector::rescale(&mut sum, ABOUT_WEIGHT);
            for (number, text) in views.examples.iter().chain(&views.warnings).enumerate() {
                let (vector, _) = self.vector(text);
                if number < views.examples.len() {
                    vector::add_scaled(&mut sum, &vector, EXAMPLE_WEIGHT);
                }
                extras.push(&vector);
            }
            vector::rescale(&mut sum, lengths / weights);
            matrix.push(&sum);
            ends.push(extras.matrix().rows() as u64);
        }
        let mut pack = PackWriter::default();
        matrix.finish(&mut pack);
        extras.finish(&mut pack);
        pack.push(&ends);
        pack
    }
}
