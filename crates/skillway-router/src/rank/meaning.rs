//! A request as the encoder reads it.
//!
//! One pass gives a vector for every token. Their mean says what the request is about as a whole; the mean of each
//! few neighbours says what one phrase is about, in context. A skill is compared with both, so that "a hotel" is not
//! drowned by the rest of a long sentence, and no clause has to be encoded a second time.

use std::ops::Range;

use skillway_encoder::Encoder;
use skillway_encoder::matrix::Matrix;
use skillway_encoder::vector::pool;

use super::query::Query;
use crate::index::vectors::MAX_TOKENS;

const PHRASE_TOKENS: usize = 3;
const PHRASE_SHARE: f32 = 0.65;
/// A long request is read in this many passes, the last of them for its end.
const MAX_PASSES: usize = 3;

pub(super) struct Meaning {
    width: usize,
    /// A unit vector for each span, and then for each phrase.
    vectors: Vec<f32>,
    /// Each span's phrases.
    phrases: Vec<Range<usize>>,
}

/// How close one vector is to the request.
#[derive(Clone, Default)]
pub(crate) struct Closeness {
    /// The cosine with each span.
    pub cosines: Vec<f32>,
    /// By span: mostly its closest phrase, partly the span itself.
    pub spans: Vec<f32>,
}

impl Meaning {
    pub fn new(encoder: &Encoder, query: &Query) -> Self {
        let width = encoder.dimensions();
        let per_pass = MAX_TOKENS.min(encoder.max_tokens()).max(3) - 2;
        let (tokens, owners) = tokenize(encoder, query, per_pass);
        let marks = encoder.tokenize("", 2);
        // Each task is read by itself, so that one does not colour the words of another.
        let starts = query.tasks.iter().map(|&task| owners.partition_point(|&owner| owner < task));
        let bounds: Vec<usize> = [0].into_iter().chain(starts).chain([tokens.len()]).collect();
        let pieces = bounds.windows(2).flat_map(|task| tokens[task[0]..task[1]].chunks(per_pass));
        let mut passes: Vec<Vec<u32>> = pieces.map(|tokens| [&marks[..1], tokens, &marks[1..]].concat()).collect();
        if passes.is_empty() {
            passes.push(marks);
        }
        let states = if tokens.len() > per_pass { side_by_side(encoder, &passes) } else { encoder.states(&passes) };
        let mut vectors = pool(&states, width);
        let (mut inner, mut first) = (Vec::new(), 0);
        for pass in &passes {
            inner.extend_from_slice(&states[(first + 1) * width..(first + pass.len() - 1) * width]);
            first += pass.len();
        }
        let pooled = |tokens: Range<usize>| pool(&inner[tokens.start * width..tokens.end * width], width);

        let size = PHRASE_TOKENS.min(tokens.len());
        let count = tokens.len() + 1 - size.max(1);
        let mut phrases = Vec::with_capacity(query.spans());
        phrases.push(0..count);
        for part in 0..query.spans() - 1 {
            let tokens = owners.partition_point(|&owner| owner < part)..owners.partition_point(|&owner| owner <= part);
            phrases.push(tokens.start..(tokens.end + 1).saturating_sub(size).min(count));
            vectors.extend(pooled(tokens));
        }
        (0..count).for_each(|first| vectors.extend(pooled(first..first + size)));
        Self { width, vectors, phrases }
    }

    pub fn span_vectors(&self) -> &[f32] {
        &self.vectors[..self.phrases.len() * self.width]
    }

    /// For each row of `matrix`.
    pub fn closeness(&self, matrix: &Matrix) -> Vec<Closeness> {
        let (products, rows, spans) = (matrix.dot(&self.vectors), matrix.rows(), self.phrases.len());

        let closeness = |row: usize| {
            let blend = |(span, phrases): (usize, &Range<usize>)| {
                let own = products[span * rows + row];
                let closest = phrases.clone().map(|phrase| products[(spans + phrase) * rows + row]).reduce(f32::max);
                (1.0 - PHRASE_SHARE) * own + PHRASE_SHARE * closest.unwrap_or(own)
            };
            Closeness {
                cosines: (0..spans).map(|span| products[span * rows + row]).collect(),
                spans: self.phrases.iter().enumerate().map(blend).collect(),
            }
        };
        (0..rows).map(closeness).collect()
    }
}

/// Each pass on a thread of its own, and not in the pool, where it could wait behind the encoding of a library.
fn side_by_side(encoder: &Encoder, passes: &[Vec<u32>]) -> Vec<f32> {
    std::thread::scope(|scope| {
        let others: Vec<_> = passes[1..].chunks(1).map(|pass| scope.spawn(|| encoder.states(pass))).collect();
        let mut states = encoder.states(&passes[..1]);
        states.extend(others.into_iter().flat_map(|pass| pass.join().expect("the encoder does not panic")));
        states
    })
}

/// The request's tokens, without start and end marks, and the part that each is from.
fn tokenize(encoder: &Encoder, query: &Query, per_pass: usize) -> (Vec<u32>, Vec<usize>) {
    let mut tokens = Vec::new();
    for (number, part) in query.parts.iter().enumerate() {
        let mut text = &query.text[part.clone()];
        while !text.is_empty() {
            // Short enough that the tokenizer's limit never cuts it, and ending between words where it can.
            let piece = crate::text::head(text, encoder.max_tokens().max(8) - 4);
            let length = piece.rfind(' ').filter(|&space| space > 0 && piece.len() < text.len()).unwrap_or(piece.len());
            let ids = encoder.tokenize(&text[..length], usize::MAX);
            tokens.extend(ids[1..ids.len() - 1].iter().map(|&id| (id, number)));
            text = &text[length..];
        }
    }
    if tokens.len() > MAX_PASSES * per_pass {
        tokens.drain((MAX_PASSES - 1) * per_pass..tokens.len() - per_pass);
    }
    tokens.into_iter().unzip()
}
