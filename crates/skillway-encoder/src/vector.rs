//! Arithmetic on single vectors.

use crate::simd;

#[inline(always)]
pub(crate) fn add(sum: &mut [f32], other: &[f32]) {
    for (sum, other) in sum.iter_mut().zip(other) {
        *sum += other;
    }
}

/// Scales `vector` to the given length.
pub fn rescale(vector: &mut [f32], length: f32) {
    let factor = length / simd::sum_of_squares(vector).sqrt().max(1e-12);
    vector.iter_mut().for_each(|value| *value *= factor);
}

/// The unit vector along the mean of concatenated `vectors`.
pub fn pool(vectors: &[f32], width: usize) -> Vec<f32> {
    let mut sum = vec![0.0; width];
    vectors.chunks_exact(width).for_each(|vector| add(&mut sum, vector));
    rescale(&mut sum, 1.0);
    sum
}

/// Adds a row that [`crate::matrix::quantise`] made, times `factor`.
pub fn add_quantised(sum: &mut [f32], bytes: &[i8], factor: f32) {
    for (sum, &byte) in sum.iter_mut().zip(bytes) {
        *sum += f32::from(byte) * factor;
    }
}
