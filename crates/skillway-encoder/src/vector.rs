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

pub fn add_scaled(sum: &mut [f32], other: &[f32], factor: f32) {
    sum.iter_mut().zip(other).for_each(|(sum, other)| *sum += factor * other);
}
