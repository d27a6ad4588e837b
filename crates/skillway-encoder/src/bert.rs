//! The BERT forward pass: token ids in, a vector for each token out.

use std::cell::Cell;

use crate::matrix::Quantised;
use crate::matrix::kernel::Kernel;
use crate::simd::{self, Job};
use crate::vector::add;
use crate::weights::{Linear, Norm, Weights};

/// Attention works on tiles of this many tokens by this many columns.
const TILE_ROWS: usize = 4;
pub(crate) const TILE_COLUMNS: usize = 32;

#[derive(Default)]
struct Buffers {
    hidden: Vec<f32>,
    /// Each token's query, key and value.
    projected: Vec<f32>,
    context: Vec<f32>,
    wide: Vec<f32>,
    update: Vec<f32>,
    keys: Vec<f32>,
    attention: Vec<f32>,
    quantised: Quantised,
}

thread_local! {
    static BUFFERS: Cell<Buffers> = Cell::default();
}

/// Texts go through together, with no padding, so that each weight is fetched once for all of them.
pub(crate) fn states(weights: &Weights, texts: &[Vec<u32>]) -> Vec<f32> {
    let mut buffers = BUFFERS.take();
    let states = simd::run(Forward { weights, texts, buffers: &mut buffers });
    BUFFERS.set(buffers);
    states
}

struct Forward<'a> {
    weights: &'a Weights<'a>,
    texts: &'a [Vec<u32>],
    buffers: &'a mut Buffers,
}

impl Job for Forward<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn run<K: Kernel>(self, kernel: K) -> Vec<f32> {
        let Self { weights, texts, buffers } = self;
        let Buffers { hidden, projected, context, wide, update, keys, attention, quantised } = buffers;
        let (width, epsilon) = (weights.config.hidden_size, weights.config.layer_norm_eps);
        hidden.clear();
        update.clear();
        for text in texts {
            text.iter().for_each(|&token| hidden.extend(weights.embedding(token)));
            update.extend_from_slice(&weights.positions[..text.len() * width]);
        }
        add_and_normalise(hidden, update, &weights.embedding_norm, epsilon);
        context.resize(hidden.len(), 0.0);

        for layer in &weights.layers {
            linear(kernel, &layer.projection, hidden, width, quantised, projected);
            let mut first = 0;
            for text in texts {
                let projected = &projected[first * 3 * width..][..text.len() * 3 * width];
                let context = &mut context[first * width..][..text.len() * width];
                attend::<K>(projected, width, weights.config.num_attention_heads, keys, attention, context);
                first += text.len();
            }
            linear(kernel, &layer.mix, context, width, quantised, update);
            add_and_normalise(hidden, update, &layer.attention_norm, epsilon);
            linear(kernel, &layer.widen, hidden, width, quantised, wide);
            for value in wide.iter_mut() {
                *value = gelu::<K>(*value);
            }
            linear(kernel, &layer.narrow, wide, layer.widen.bias.len(), quantised, update);
            add_and_normalise(hidden, update, &layer.output_norm, epsilon);
        }
        hidden.clone()
    }
}

#[inline(always)]
fn linear<K: Kernel>(
    kernel: K,
    layer: &Linear,
    input: &[f32],
    width: usize,
    bytes: &mut Quantised,
    out: &mut Vec<f32>,
) {
    out.resize(input.len() / width * layer.bias.len(), 0.0);
    layer.matrix.multiply(kernel, input, bytes, out);
    for token in out.chunks_exact_mut(layer.bias.len()) {
        add(token, layer.bias);
    }
}

#[inline(always)]
fn add_and_normalise(hidden: &mut [f32], update: &[f32], norm: &Norm, epsilon: f32) {
    add(hidden, update);
    let width = norm.gain.len();
    for token in hidden.chunks_exact_mut(width) {
        let mean = simd::sum(token) / width as f32;
        let variance = simd::sum_of_squares(token) / width as f32 - mean * mean;
        let scale = (variance.max(0.0) + epsilon).sqrt().recip();
        for ((value, gain), bias) in token.iter_mut().zip(norm.gain).zip(norm.bias) {
            *value = (*value - mean) * scale * gain + bias;
        }
    }
}

/// The tanh form of GELU, written as a sigmoid.
#[inline(always)]
fn gelu<K: Kernel>(x: f32) -> f32 {
    x / (1.0 + simd::exp::<K>(x * simd::multiply_add::<K>(x * x, -0.071_354_82, -1.595_769)))
}

/// Self-attention within one text.
#[inline(always)]
fn attend<K: Kernel>(
    projected: &[f32],
    width: usize,
    heads: usize,
    keys: &mut Vec<f32>,
    attention: &mut Vec<f32>,
    context: &mut [f32],
) {
    let (stride, head_width) = (3 * width, width / heads);
    let length = projected.len() / stride;
    let padded = length.next_multiple_of(TILE_COLUMNS);
    let scale = (head_width as f32).sqrt().recip();
    keys.clear();
    keys.resize(head_width * padded, 0.0);
    attention.resize(TILE_ROWS * padded, 0.0);
    for head in (0..width).step_by(head_width) {
        for (token, row) in projected.chunks_exact(stride).enumerate() {
            for (column, key) in keys.chunks_exact_mut(padded).zip(&row[width + head..]) {
                column[token] = key * scale;
            }
        }
        for first in (0..length).step_by(TILE_ROWS) {
            // A short last tile repeats the last token.
            let tokens: [usize; TILE_ROWS] = std::array::from_fn(|row| (first + row).min(length - 1));
            let queries = tokens.map(|token| &projected[token * stride + head..][..head_width]);
            for column in (0..padded).step_by(TILE_COLUMNS) {
                let tile = multiply::<K>(queries, &keys[column..], padded);
                for (row, scores) in attention.chunks_exact_mut(padded).zip(&tile) {
                    row[column..][..TILE_COLUMNS].copy_from_slice(scores);
                }
            }
            let mut totals = [0.0; TILE_ROWS];
            for (row, total) in attention.chunks_exact_mut(padded).zip(&mut totals) {
                row[length..].fill(-1e4);
                let highest = simd::highest(row);
                for chunk in row.as_chunks_mut::<TILE_COLUMNS>().0 {
                    for score in chunk {
                        *score = simd::exp::<K>(*score - highest);
                    }
                }
                *total = simd::sum(row);
            }
            let shares = std::array::from_fn(|row| &attention[row * padded..][..length]);
            for column in (head..head + head_width).step_by(TILE_COLUMNS) {
                let tile = multiply::<K>(shares, &projected[2 * width + column..], stride);
                for ((token, values), total) in tokens.into_iter().zip(&tile).zip(totals) {
                    for (mixed, value) in context[token * width + column..][..TILE_COLUMNS].iter_mut().zip(values) {
                        *mixed = value / total;
                    }
                }
            }
        }
    }
}

/// `left` times the first [`TILE_COLUMNS`] columns of `right`, whose rows are `stride` apart.
#[inline(always)]
fn multiply<K: Kernel>(left: [&[f32]; TILE_ROWS], right: &[f32], stride: usize) -> [[f32; TILE_COLUMNS]; TILE_ROWS] {
    #[inline(always)]
    fn add_scaled<K: Kernel>(sums: &mut [f32; TILE_COLUMNS], factor: f32, row: &[f32]) {
        for column in 0..TILE_COLUMNS {
            sums[column] = simd::multiply_add::<K>(factor, row[column], sums[column]);
        }
    }
    let [mut first, mut second, mut third, mut fourth] = [[0.0; TILE_COLUMNS]; TILE_ROWS];
    for at in 0..left[0].len() {
        let row = &right[at * stride..][..TILE_COLUMNS];
        add_scaled::<K>(&mut first, left[0][at], row);
        add_scaled::<K>(&mut second, left[1][at], row);
        add_scaled::<K>(&mut third, left[2][at], row);
        add_scaled::<K>(&mut fourth, left[3][at], row);
    }
    [first, second, third, fourth]
}
