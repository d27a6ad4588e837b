//! The innermost loop, once for each family of CPU.

use super::BLOCK;

/// A value of such a type proves that the CPU has the instructions that it uses.
pub(crate) trait Kernel: Copy {
    /// Whether a fused multiply-add is one instruction.
    const FUSED: bool;

    /// Writes the dot products of `N` input vectors with each row of a block.
    fn tile<const N: usize>(self, input: &[u8], block: &[i8], products: &mut [[i32; BLOCK]; N]);
}

#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Kernel for Portable {
    const FUSED: bool = cfg!(target_arch = "aarch64");

    #[inline(always)]
    fn tile<const N: usize>(self, input: &[u8], block: &[i8], products: &mut [[i32; BLOCK]; N]) {
        *products = [[0; BLOCK]; N];
        for (products, vector) in products.iter_mut().zip(input.chunks_exact(input.len() / N)) {
            for (four, group) in vector.as_chunks::<4>().0.iter().zip(block.as_chunks::<{ BLOCK * 4 }>().0) {
                for (product, row) in products.iter_mut().zip(group.as_chunks::<4>().0) {
                    *product += (0..4).map(|at| i32::from(i16::from(four[at]) * i16::from(row[at]))).sum::<i32>();
                }
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
pub(crate) use x86::{Avx2, Avx512};

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::Kernel;
    use crate::matrix::{BLOCK, STRIDE};

    #[derive(Clone, Copy)]
    pub(crate) struct Avx512(());

    impl Avx512 {
        pub(crate) fn detect() -> Option<Self> {
            let present = is_x86_feature_detected!("avx512vnni") && is_x86_feature_detected!("avx512bw");
            present.then_some(Self(()))
        }
    }

    impl Kernel for Avx512 {
        const FUSED: bool = true;

        #[inline(always)]
        fn tile<const N: usize>(self, input: &[u8], block: &[i8], products: &mut [[i32; BLOCK]; N]) {
            let width = input.len() / N;
            assert_eq!(block.len(), width * BLOCK);
            // SAFETY: `self` proves the instructions, and the assertion keeps every load inside the two slices.
            // A prefetch may name any address.
            unsafe {
                let mut sums = [[_mm512_setzero_si512(); 4]; N];
                for group in 0..width / 4 {
                    let rows = block.as_ptr().add(group * BLOCK * 4);
                    for line in 0..4 {
                        _mm_prefetch::<_MM_HINT_T1>(rows.wrapping_add(block.len() + line * 64));
                    }
                    let rows = rows.cast::<[__m512i; 4]>().read_unaligned();
                    for (vector, sums) in sums.iter_mut().enumerate() {
                        let four = input.as_ptr().add(vector * width + group * 4).cast::<i32>().read_unaligned();
                        let four = _mm512_set1_epi32(four);
                        for (sum, rows) in sums.iter_mut().zip(rows) {
                            *sum = _mm512_dpbusd_epi32(*sum, four, rows);
                        }
                    }
                }
                for (products, sums) in products.iter_mut().zip(&sums) {
                    for (part, sum) in sums.iter().enumerate() {
                        _mm512_storeu_si512(products.as_mut_ptr().add(part * 16).cast(), *sum);
                    }
                }
            }
        }
    }

    #[derive(Clone, Copy)]
    pub(crate) struct Avx2(());

    impl Avx2 {
        pub(crate) fn detect() -> Option<Self> {
            (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
        }
    }

    impl Kernel for Avx2 {
        const FUSED: bool = true;

        #[inline(always)]
        fn tile<const N: usize>(self, input: &[u8], block: &[i8], products: &mut [[i32; BLOCK]; N]) {
            let width = input.len() / N;
            assert_eq!(block.len(), width * BLOCK);
            // A cache line of the block at a time, since 16 registers hold no more sums than that.
            for line in 0..4 {
                // SAFETY: `self` proves the instructions, and the assertion keeps every load inside the two slices.
                // A prefetch may name any address.
                unsafe {
                    let mut sums = [[_mm256_setzero_si256(); 2]; N];
                    for stride in 0..width / STRIDE {
                        let first = block.as_ptr().add(stride * STRIDE * BLOCK + line * 64);
                        let second = first.add(BLOCK * 4);
                        _mm_prefetch::<_MM_HINT_T1>(first.wrapping_add(block.len()));
                        _mm_prefetch::<_MM_HINT_T1>(second.wrapping_add(block.len()));
                        for (vector, sums) in sums.iter_mut().enumerate() {
                            let fours = input.as_ptr().add(vector * width + stride * STRIDE).cast::<i32>();
                            let early = _mm256_set1_epi32(fours.read_unaligned());
                            let late = _mm256_set1_epi32(fours.add(1).read_unaligned());
                            for (half, sum) in sums.iter_mut().enumerate() {
                                // `safe_step` keeps these within 16 bits.
                                let products = _mm256_add_epi16(
                                    _mm256_maddubs_epi16(early, _mm256_loadu_si256(first.add(half * 32).cast())),
                                    _mm256_maddubs_epi16(late, _mm256_loadu_si256(second.add(half * 32).cast())),
                                );
                                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(products, _mm256_set1_epi16(1)));
                            }
                        }
                    }
                    for (products, sums) in products.iter_mut().zip(sums) {
                        products.as_mut_ptr().add(line * 16).cast::<[__m256i; 2]>().write_unaligned(sums);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::{MatrixWriter, STRIDE};

    fn check<K: Kernel>(kernel: K) {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..50 {
            let width = STRIDE * random.usize(1..50);
            // The first rounds have the extremes that would overflow a 16-bit sum.
            let input: Vec<u8> = (0..3 * width).map(|_| if round < 10 { 255 } else { random.u8(..) }).collect();
            let mut writer = MatrixWriter::new(width);
            for row in 0..BLOCK {
                let lowest = [-1.0, -0.5, 0.0][row % 3];
                let value = |_| if round == 0 { lowest + 0.5 } else { lowest + random.f32() };
                writer.push(&(0..width).map(value).collect::<Vec<_>>());
            }
            let block = writer.bytes;
            let mut products = [[0; BLOCK]; 3];
            kernel.tile(&input, &block, &mut products);
            for (vector, products) in products.iter().enumerate() {
                for (row, &product) in products.iter().enumerate() {
                    let term = |at: usize| {
                        let weight = block[at / 4 * BLOCK * 4 + row * 4 + at % 4];
                        i32::from(input[vector * width + at]) * i32::from(weight)
                    };
                    assert_eq!(product, (0..width).map(term).sum::<i32>());
                }
            }
        }
    }

    #[test]
    fn every_kernel_of_this_cpu_multiplies_exactly() {
        check(Portable);
        #[cfg(target_arch = "x86_64")]
        {
            Avx2::detect().into_iter().for_each(check);
            Avx512::detect().into_iter().for_each(check);
        }
    }
}
