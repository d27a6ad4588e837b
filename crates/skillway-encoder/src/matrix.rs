//! Int8 matrices, stored in the order that the CPU multiplies them, so that they work straight from a mapped file.
//!
//! Rows are grouped in blocks of `BLOCK`. A block holds four bytes of each row in turn, then the next four.

pub(crate) mod kernel;

use crate::pack::{Pack, PackWriter};
use crate::simd::{self, Job};
use kernel::Kernel;

pub(crate) const BLOCK: usize = 64;
/// A row's width is a multiple of this.
pub(crate) const STRIDE: usize = 8;

/// Quantises `row` into `bytes` and returns the value of one step.
pub fn quantise(row: &[f32], bytes: &mut [i8]) -> f32 {
    let largest = row.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    quantise_by(largest / 127.0, row, bytes)
}

fn quantise_by(step: f32, row: &[f32], bytes: &mut [i8]) -> f32 {
    for (byte, value) in bytes.iter_mut().zip(row) {
        *byte = simd::round(value / step) as i8;
    }
    step
}

/// AVX2 adds four products in 16 bits. With this step, those of the four bytes that have one sign sum to at most 128
/// after rounding, so no input can overflow them. It costs under a bit, since large values are seldom neighbours.
fn safe_step(row: &[f32]) -> f32 {
    let fours = row.as_chunks::<STRIDE>().0.iter().flat_map(|&[a, b, c, d, e, f, g, h]| [[a, b, e, f], [c, d, g, h]]);
    let sums = fours.flat_map(|four| [1.0, -1.0].map(|sign| four.iter().map(|it| (sign * it).max(0.0)).sum()));
    sums.fold(f32::MIN_POSITIVE, f32::max) / 126.0
}

pub struct MatrixWriter {
    width: usize,
    bytes: Vec<i8>,
    steps: Vec<f32>,
    sums: Vec<f32>,
}

impl MatrixWriter {
    /// `width` must be a multiple of eight.
    pub fn new(width: usize) -> Self {
        assert!(width > 0 && width.is_multiple_of(STRIDE));
        Self { width, bytes: Vec::new(), steps: Vec::new(), sums: Vec::new() }
    }

    pub fn push(&mut self, row: &[f32]) {
        let mut bytes = vec![0; self.width];
        let step = quantise_by(safe_step(row), row, &mut bytes);
        let sum = bytes.iter().map(|&byte| i32::from(byte)).sum::<i32>() as f32;
        self.append(bytes.as_chunks().0.iter(), step, sum);
    }

    /// Copies a row of another matrix of the same width.
    pub fn copy(&mut self, matrix: &Matrix, row: usize) {
        let block = &matrix.bytes[row / BLOCK * BLOCK * self.width..][..BLOCK * self.width];
        self.append(block.as_chunks().0[row % BLOCK..].iter().step_by(BLOCK), matrix.steps[row], matrix.sums[row]);
    }

    fn append<'a>(&mut self, fours: impl Iterator<Item = &'a [i8; 4]>, step: f32, sum: f32) {
        let (block, place) = (self.steps.len() / BLOCK, self.steps.len() % BLOCK);
        self.bytes.resize((block + 1) * BLOCK * self.width, 0);
        let places = self.bytes[block * BLOCK * self.width..].as_chunks_mut().0[place..].iter_mut().step_by(BLOCK);
        places.zip(fours).for_each(|(place, four)| *place = *four);
        self.steps.push(step);
        self.sums.push(sum);
    }

    pub fn matrix(&self) -> Matrix<'_> {
        Matrix { bytes: &self.bytes, steps: &self.steps, sums: &self.sums }
    }

    /// Adds [`Matrix::ARRAYS`] arrays to the pack.
    pub fn finish(self, pack: &mut PackWriter) {
        pack.push(&self.bytes);
        pack.push(&self.steps);
        pack.push(&self.sums);
    }
}

#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    bytes: &'a [i8],
    steps: &'a [f32],
    sums: &'a [f32],
}

impl<'a> Matrix<'a> {
    pub const ARRAYS: usize = 3;

    pub fn read(pack: &'a Pack, position: usize) -> Self {
        Self { bytes: pack.array(position), steps: pack.array(position + 1), sums: pack.array(position + 2) }
    }

    pub fn rows(&self) -> usize {
        self.steps.len()
    }

    fn width(&self) -> usize {
        self.bytes.len() / self.rows().next_multiple_of(BLOCK)
    }

    /// The dot product of each of the concatenated `vectors` with every row, one vector after another.
    pub fn dot(&self, vectors: &[f32]) -> Vec<f32> {
        struct Dot<'a>(Matrix<'a>, &'a [f32]);
        impl Job for Dot<'_> {
            type Output = Vec<f32>;
            #[inline(always)]
            fn run<K: Kernel>(self, kernel: K) -> Vec<f32> {
                let mut products = vec![0.0; self.1.len() / self.0.width() * self.0.rows()];
                self.0.multiply(kernel, self.1, &mut Quantised::default(), &mut products);
                products
            }
        }
        if self.rows() == 0 { Vec::new() } else { simd::run(Dot(*self, vectors)) }
    }

    #[inline(always)]
    pub(crate) fn multiply<K: Kernel>(&self, kernel: K, input: &[f32], scratch: &mut Quantised, output: &mut [f32]) {
        let width = self.width();
        scratch.fill(input, width);
        let (count, mut products) = (scratch.ranges.len(), [[0; BLOCK]; 6]);
        for (number, block) in self.bytes.chunks_exact(BLOCK * width).enumerate() {
            let mut first = 0;
            while first < count {
                let tile = Tile { matrix: self, block, column: number * BLOCK, input: scratch, first, width };
                first += match count - first {
                    1 => tile.multiply::<K, 1>(kernel, &mut products, output),
                    2 => tile.multiply::<K, 2>(kernel, &mut products, output),
                    3 => tile.multiply::<K, 3>(kernel, &mut products, output),
                    4 | 7 | 8 => tile.multiply::<K, 4>(kernel, &mut products, output),
                    5 | 9 | 10 => tile.multiply::<K, 5>(kernel, &mut products, output),
                    _ => tile.multiply::<K, 6>(kernel, &mut products, output),
                };
            }
        }
    }
}

/// A few input vectors against one block.
struct Tile<'a> {
    matrix: &'a Matrix<'a>,
    block: &'a [i8],
    column: usize,
    input: &'a Quantised,
    first: usize,
    width: usize,
}

impl Tile<'_> {
    #[inline(always)]
    fn multiply<K: Kernel, const N: usize>(
        &self,
        kernel: K,
        products: &mut [[i32; BLOCK]],
        output: &mut [f32],
    ) -> usize {
        let products = products.first_chunk_mut::<N>().expect("no tile is larger");
        kernel.tile(&self.input.bytes[self.first * self.width..][..N * self.width], self.block, products);
        let rows = self.matrix.rows();
        let columns = self.column..rows.min(self.column + BLOCK);
        let (steps, sums) = (&self.matrix.steps[columns.clone()], &self.matrix.sums[columns.clone()]);
        for (vector, products) in (self.first..).zip(&*products) {
            let (lowest, step) = self.input.ranges[vector];
            let output = &mut output[vector * rows..][columns.clone()];
            for (((value, &product), row_step), sum) in output.iter_mut().zip(products).zip(steps).zip(sums) {
                *value = (product as f32 * step + lowest * sum) * row_step;
            }
        }
        N
    }
}

/// Input vectors as bytes. Each has its own range, so a text's vector does not depend on what it was batched with.
#[derive(Default)]
pub(crate) struct Quantised {
    bytes: Vec<u8>,
    /// The lowest value and the step.
    ranges: Vec<(f32, f32)>,
}

impl Quantised {
    #[inline(always)]
    fn fill(&mut self, vectors: &[f32], width: usize) {
        self.bytes.resize(vectors.len(), 0);
        self.ranges.clear();
        for (vector, bytes) in vectors.chunks_exact(width).zip(self.bytes.chunks_exact_mut(width)) {
            let (lowest, highest) = (simd::lowest(vector), simd::highest(vector));
            let step = (highest - lowest).max(1e-12) / 255.0;
            let per_step = step.recip();
            for (byte, value) in bytes.iter_mut().zip(vector) {
                *byte = simd::round((value - lowest) * per_step) as u8;
            }
            self.ranges.push((lowest, step));
        }
    }
}
