//! Runs numeric code with the best instructions that the CPU has, and the small routines that such code shares.
//!
//! Everything under [`Job::run`] is `#[inline(always)]`, so it is compiled, and vectorised, once for each kernel.

#[cfg(target_arch = "x86_64")]
use crate::matrix::kernel::{Avx2, Avx512};
use crate::matrix::kernel::{Kernel, Portable};

/// Adding this pushes a float's fraction out of its mantissa, whose low bits are then the nearest integer.
const ROUNDER: f32 = 12_582_912.0;

pub(crate) trait Job {
    type Output;
    fn run<K: Kernel>(self, kernel: K) -> Self::Output;
}

pub(crate) fn run<J: Job>(job: J) -> J::Output {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
        fn with_avx512<J: Job>(job: J, kernel: Avx512) -> J::Output {
            job.run(kernel)
        }
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<J: Job>(job: J, kernel: Avx2) -> J::Output {
            job.run(kernel)
        }
        if let Some(kernel) = Avx512::detect() {
            // SAFETY: the features were just detected.
            return unsafe { with_avx512(job, kernel) };
        }
        if let Some(kernel) = Avx2::detect() {
            // SAFETY: the features were just detected.
            return unsafe { with_avx2(job, kernel) };
        }
    }
    job.run(Portable)
}

/// Its low 22 bits are the integer nearest to `value`. Unlike `as`, this vectorises.
#[inline(always)]
pub(crate) fn round(value: f32) -> u32 {
    (value + ROUNDER).to_bits()
}

#[inline(always)]
pub(crate) fn multiply_add<K: Kernel>(a: f32, b: f32, c: f32) -> f32 {
    if K::FUSED { a.mul_add(b, c) } else { a * b + c }
}

/// `e^x` to about four digits, which is finer than the int8 steps that follow it.
#[inline(always)]
pub(crate) fn exp<K: Kernel>(x: f32) -> f32 {
    let power = smaller(larger(x * std::f32::consts::LOG2_E, -100.0), 100.0);
    let shifted = power + ROUNDER;
    let fraction = power - (shifted - ROUNDER);
    let mut series = 0.009_618_1;
    for coefficient in [0.055_504_1, 0.240_226_5, std::f32::consts::LN_2, 1.0] {
        series = multiply_add::<K>(series, fraction, coefficient);
    }
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

#[inline(always)]
pub(crate) fn lowest(values: &[f32]) -> f32 {
    reduce(values, f32::MAX, smaller, smaller)
}

#[inline(always)]
pub(crate) fn highest(values: &[f32]) -> f32 {
    reduce(values, f32::MIN, larger, larger)
}

#[inline(always)]
pub(crate) fn sum(values: &[f32]) -> f32 {
    reduce(values, 0.0, |sum, value| sum + value, |a, b| a + b)
}

#[inline(always)]
pub(crate) fn sum_of_squares(values: &[f32]) -> f32 {
    reduce(values, 0.0, |sum, value| sum + value * value, |a, b| a + b)
}

#[inline(always)]
fn smaller(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// A fold in independent lanes, since the compiler may not reorder floating-point sums by itself.
#[inline(always)]
fn reduce(values: &[f32], start: f32, step: impl Fn(f32, f32) -> f32, merge: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<16>();
    let mut lanes = [start; 16];
    for chunk in chunks {
        for lane in 0..16 {
            lanes[lane] = step(lanes[lane], chunk[lane]);
        }
    }
    // Left to see the merge below, the optimiser narrows the loop above to match it.
    let mut lanes = std::hint::black_box(lanes);
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = merge(lanes[lane], lanes[lane + half]);
        }
    }
    rest.iter().fold(lanes[0], |result, &value| step(result, value))
}
