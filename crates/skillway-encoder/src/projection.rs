//! A linear map from one model's vectors to another's.
//!
//! It lets a text that only a multilingual model can read be compared with requests that the quicker English model
//! encodes. It is fitted, by ridge regression, on common words that both models know.

use std::path::Path;

use crate::Encoder;
use crate::matrix::{Matrix, MatrixWriter};
use crate::pack::{Pack, PackWriter};
use crate::vector::{self, add_scaled};

const WORDS: usize = 4000;
const RIDGE: f32 = 1.0;

pub struct Projection(Pack);

impl Projection {
    /// The one that an earlier [`Projection::fit`] left in `cache`.
    pub fn cached(from: &Encoder, to: &Encoder, cache: &Path) -> Option<Self> {
        Pack::open(&cache.join(file_name(from, to))).map(Self)
    }

    /// Takes a second or two.
    pub fn fit(from: &Encoder, to: &Encoder, cache: &Path) -> std::io::Result<Self> {
        let words = to.tokenizer.common_words(&to.pack, WORDS);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let (inputs, outputs) = (from.encode(&words, 8), to.encode(&words, 8));
        let mut pack = PackWriter::default();
        regress(&inputs, from.dimensions(), &outputs, to.dimensions()).finish(&mut pack);
        Ok(Self(pack.finish(&cache.join(file_name(from, to)))?.0))
    }

    /// A unit vector of the second model for one of the first.
    pub fn apply(&self, vector: &[f32]) -> Vec<f32> {
        let mut projected = Matrix::read(&self.0, 0).dot(vector);
        vector::rescale(&mut projected, 1.0);
        projected
    }
}

fn file_name(from: &Encoder, to: &Encoder) -> String {
    format!("{:016x}-{:016x}.projection", from.id(), to.id())
}

/// Solves the normal equations by Gauss-Jordan elimination. The ridge keeps every pivot at one or more.
fn regress(inputs: &[f32], width: usize, outputs: &[f32], output_width: usize) -> MatrixWriter {
    let mut rows = vec![vec![0.0; width + output_width]; width];
    for (input, output) in inputs.chunks_exact(width).zip(outputs.chunks_exact(output_width)) {
        let both = [input, output].concat();
        rows.iter_mut().zip(input).for_each(|(row, &factor)| add_scaled(row, &both, factor));
    }
    for pivot in 0..width {
        rows[pivot][pivot] += RIDGE;
        let unit: Vec<f32> = rows[pivot].iter().map(|value| value / rows[pivot][pivot]).collect();
        for row in &mut rows {
            let factor = -row[pivot];
            add_scaled(row, &unit, factor);
        }
        rows[pivot] = unit;
    }
    let mut matrix = MatrixWriter::new(width);
    (width..width + output_width)
        .for_each(|column| matrix.push(&rows.iter().map(|row| row[column]).collect::<Vec<_>>()));
    matrix
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regression_recovers_a_linear_map() {
        let mut random = fastrand::Rng::with_seed(4);
        let inputs: Vec<f32> = (0..8 * 5000).map(|_| random.f32()).collect();
        let outputs: Vec<f32> = inputs.chunks(8).flat_map(|x| [x[0] - 2.0 * x[3], x[1] + x[2]]).collect();
        let got = regress(&inputs, 8, &outputs, 2).matrix().dot(&[1.0, 0.5, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0]);
        assert!((got[0] + 1.0).abs() < 0.03 && (got[1] - 0.5).abs() < 0.03, "{got:?}");
    }
}
