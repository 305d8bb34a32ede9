//! The CPU schedule: each thread permutes a batch of states at a time, with one of them in each lane.

use std::ops::Range;

use hashmill_error::Result;
use hashmill_field::{Encoding, Fp};
use hashmill_lanes::{Interleaved, Lanes, Level, Machine, Scalar, Task, Word, Word32};
use hashmill_runtime::{Cancellation, Threads};

use crate::batch::{BATCH_LEN, BatchRow, copy_state, read_tile, transpose};
use crate::digest::Digest;
use crate::hasher::CpuContext;
use crate::poseidon2::arithmetic::Arithmetic;
use crate::poseidon2::ifma::Radix52;
use crate::poseidon2::integer::Integer;
use crate::poseidon2::parameters::{DIGEST, Padding, WIDEST};
use crate::poseidon2::rounds::{enter, permute};
use crate::poseidon2::{Instance, across};
use hashmill_matrix::{Matrix, Reader, Tile};

/// Each element of all states.
type StateBatch = [BatchRow; WIDEST];

/// SIMD words stepped together, to cover the latency of an S-box.
const WAYS: usize = 4;
/// Up to this many states are sooner done one after another than side by side.
const FEW_STATES: usize = 2;
/// Columns that are read at a time, which is a multiple of every rate. Cells that must be decoded or copied
/// then come in runs of several cache lines, and still wait in the second cache.
const TILE_COLUMNS: usize = 256;

/// Permutations for each thread in one slice of a job: some tens of milliseconds.
const SLICE_PERMUTATIONS: usize = 1 << 18;

/// Permutes the first `states` of a batch, whose first `canonical` elements are not Montgomery, and
/// writes back the `outputs`. Returns the largest word that it read.
struct PermuteBatch<'a> {
    instance: Instance,
    prefers_ifma: bool,
    batch: &'a mut StateBatch,
    states: usize,
    canonical: usize,
    outputs: Range<usize>,
}

impl PermuteBatch<'_> {
    /// One state after another, each across the lanes.
    #[inline(always)]
    fn one_by_one<W: Word32 + Lanes, const WIDTH: usize>(self) -> u32 {
        let (permutation, field, mut largest) = (self.instance.permutation(), self.instance.field(), 0);
        for state in 0..self.states {
            let mut elements = across::Row::default();
            for (i, (element, column)) in elements.iter_mut().zip(&self.batch[..WIDTH]).enumerate() {
                largest = largest.max(column.0[state]);
                *element = if i < self.canonical {
                    Fp::from_canonical(field, Scalar::new(column.0[state])).word().get()
                } else {
                    column.0[state]
                };
            }
            across::permute::<W, WIDTH>(permutation.integer_tables(), permutation.rows(), &mut elements);
            self.outputs.clone().for_each(|i| self.batch[i].0[state] = elements[i]);
        }
        largest
    }

    #[inline(always)]
    fn with<W: Word32 + Lanes, A: Arithmetic<Word = W>>(self, arithmetic: &A) -> u32 {
        let elements = &mut self.batch[..self.instance.width()];
        let mut largest = 0;
        for element in &*elements {
            for &word in &element.0[..self.states] {
                largest = largest.max(word);
            }
        }
        let mut state = [A::Element::splat(Default::default()); WIDEST];
        let mut scratch = state;
        for first in (0..self.states).step_by(W::COUNT) {
            for (i, element) in elements.iter().enumerate() {
                let encoding = if i < self.canonical { Encoding::Canonical } else { Encoding::Montgomery };
                enter(arithmetic, &mut state, i, Lanes::load(&element.0[first..]), encoding);
            }
            permute(arithmetic, &mut state, &mut scratch);
            for i in self.outputs.clone() {
                arithmetic.leave(state[i]).store(&mut elements[i].0[first..]);
            }
        }
        largest
    }
}

impl Task for PermuteBatch<'_> {
    type Output = u32;

    #[inline(always)]
    fn run<M: Machine>(self) -> u32 {
        if const { M::Word32::COUNT >= 8 } && self.states <= FEW_STATES {
            return match self.instance.width() {
                WIDEST => self.one_by_one::<M::Word32, WIDEST>(),
                _ => self.one_by_one::<M::Word32, 16>(),
            };
        }
        let permutation = self.instance.permutation();
        // Scalar code mostly checks single results, so it has no use for more lanes. Nor have a few states.
        if const { M::Word32::COUNT == 1 } || self.states <= M::Word32::COUNT * WAYS / 2 {
            self.with(&Integer::<M::Word32>::new(permutation.integer_tables()))
        } else if const { M::HAS_IFMA } && self.prefers_ifma {
            self.with(&Radix52::<Interleaved<M::Word32, WAYS>>::new(permutation.ifma_tables()))
        } else {
            self.with(&Integer::<Interleaved<M::Word32, WAYS>>::new(permutation.integer_tables()))
        }
    }
}

/// One instance on one instruction set.
#[derive(Clone, Copy)]
pub(crate) struct CpuHasher<'a> {
    pub instance: Instance,
    pub level: Level,
    /// Whether to multiply in 52 bits, if the level can.
    pub prefers_ifma: bool,
    pub threads: &'a Threads,
    pub cancellation: &'a Cancellation,
}

impl<'a> CpuHasher<'a> {
    pub fn new(instance: Instance, CpuContext { level, threads, cancellation }: CpuContext<'a>) -> Self {
        Self { instance, level, prefers_ifma: level.prefers_ifma(), threads, cancellation }
    }

    fn permute_batch(
        self,
        batch: &mut StateBatch,
        states: usize,
        canonical: usize,
        outputs: Range<usize>,
    ) -> u32 {
        let Self { instance, prefers_ifma, .. } = self;
        self.level.run(PermuteBatch { instance, prefers_ifma, batch, states, canonical, outputs })
    }

    /// States for each thread's batch. `work` is the permutations that each state takes; a batch
    /// shrinks to keep all threads busy, but not below the work that is worth waking one for.
    fn batch_len(self, states: usize, work: usize) -> usize {
        const WORTH_WAKING: usize = 128;
        let share = states.div_ceil(self.threads.count()).max(WORTH_WAKING / work.max(1));
        let lanes = self.level.lanes();
        share
            .next_multiple_of(if share <= lanes * WAYS / 2 { lanes } else { lanes * WAYS })
            .clamp(1, BATCH_LEN)
    }

    /// Permutes each run of `width` words.
    pub fn permute(self, states: &mut [u32]) {
        let width = self.instance.width();
        self.threads.each_chunk(states, width * self.batch_len(states.len() / width, 1), |_, states| {
            let mut batch = [BatchRow::ZERO; WIDEST];
            transpose(self.level, &mut batch[..width], states, states.len() / width, width);
            self.permute_batch(&mut batch, states.len() / width, 0, 0..width);
            states.chunks_mut(width).enumerate().for_each(|(state, words)| copy_state(&batch, state, words));
        });
    }

    /// Hashes each pair of `children`, of which there are twice as many as `parents`.
    pub fn compress(self, children: &[Digest], parents: &mut [Digest]) {
        let hasher = Self { instance: self.instance.for_nodes(), ..self };
        self.threads.each_chunk(parents, self.batch_len(parents.len(), 1), |first, parents| {
            let mut batch = [BatchRow::ZERO; WIDEST];
            transpose(
                self.level,
                &mut batch[..2 * DIGEST],
                bytemuck::cast_slice(&children[2 * first..]),
                parents.len(),
                2 * DIGEST,
            );
            hasher.permute_batch(&mut batch, parents.len(), 0, 0..DIGEST);
            parents
                .iter_mut()
                .enumerate()
                .for_each(|(state, parent)| copy_state(&batch, state, &mut parent.0));
        });
    }

    /// Hashes as many rows as there are `digests`, from `first_row` on.
    pub fn hash_rows(self, matrix: &Matrix<'_>, first_row: usize, digests: &mut [Digest]) -> Result<()> {
        // The pool serves one call at a time, so a large job goes in slices and lets others in between.
        let blocks = matrix.columns().div_ceil(self.instance.rate()).max(1);
        let slice = self.threads.count()
            * (SLICE_PERMUTATIONS / blocks).next_multiple_of(BATCH_LEN).max(4 * BATCH_LEN);
        let mut slices = (first_row..).step_by(slice).zip(digests.chunks_mut(slice));
        slices.try_for_each(|(first_row, digests)| self.hash_slice(matrix, first_row, digests))
    }

    fn hash_slice(self, matrix: &Matrix<'_>, first_row: usize, digests: &mut [Digest]) -> Result<()> {
        let reader = matrix.reader()?;
        let batch_len = self.batch_len(digests.len(), matrix.columns().div_ceil(self.instance.rate()));
        let largest = self.threads.each_chunk(digests, batch_len, |first, digests| {
            self.hash_batch(matrix, reader, first_row + first, digests)
        });
        self.cancellation.check()?;
        match largest >= Some(self.instance.field().modulus()) {
            true => matrix.ensure_in_field(self.instance.field()),
            false => Ok(()),
        }
    }

    /// Hashes one batch of rows, and returns the largest word that it read.
    fn hash_batch(
        self,
        matrix: &Matrix<'_>,
        reader: Reader<'_, u32>,
        first_row: usize,
        digests: &mut [Digest],
    ) -> u32 {
        let (Self { instance, level, .. }, states) = (self, digests.len());
        let (rate, columns, pads) =
            (instance.rate(), matrix.columns(), instance.parameters().padding == Padding::Zeros);
        let (mut batch, mut scratch, mut largest) = ([BatchRow::ZERO; WIDEST], Vec::new(), 0);
        let firsts = (0..columns.max(pads.into())).step_by(TILE_COLUMNS);
        for first in firsts.take_while(|_| !self.cancellation.is_requested()) {
            let tile = Tile {
                rows: first_row..first_row + states,
                columns: first..columns.min(first + TILE_COLUMNS),
            };
            let (words, stride) = reader.view(matrix.runs(&tile), &mut scratch);
            for start in (first..tile.columns.end.max(1)).step_by(rate) {
                let len = rate.min(columns - start);
                read_tile(level, &mut batch[..len], (words, stride), matrix.layout(), states, start - first);
                if pads {
                    batch[len..rate].iter_mut().for_each(|element| element.0.fill(0));
                }
                let canonical = if matrix.encoding() == Encoding::Canonical { len } else { 0 };
                // Only the elements that the next step reads are brought back into the field's range.
                let outputs = match columns - start - len {
                    0 => 0..DIGEST,
                    next if next < rate && !pads => next..rate + DIGEST,
                    _ => rate..rate + DIGEST,
                };
                largest = largest.max(self.permute_batch(&mut batch, states, canonical, outputs));
            }
        }
        digests.iter_mut().enumerate().for_each(|(state, digest)| copy_state(&batch, state, &mut digest.0));
        largest
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use hashmill_matrix::Layout;

    /// A CPU uses only the arithmetic that it prefers, so no other test reaches both.
    #[test]
    fn both_arithmetics_agree_with_scalar_code() {
        const ROWS: usize = 100;
        const COLUMNS: usize = TILE_COLUMNS + 19;
        if Level::best().name() != "avx512" {
            hashmill_device::testing::skipped("52-bit multiplies in SIMD, without AVX-512");
        }
        let mut random = fastrand::Rng::with_seed(1);
        for instance in Instance::ALL {
            let p = instance.field().modulus();
            let elements: Vec<u32> =
                (0..ROWS * COLUMNS).map(|_| [0, p - 1, random.u32(..p)][random.usize(..3)]).collect();
            for (layout, encoding) in
                [(Layout::RowMajor, Encoding::Canonical), (Layout::ColumnMajor, Encoding::Montgomery)]
            {
                let matrix = Matrix::new(&elements, ROWS, COLUMNS, layout).unwrap().encoded(encoding);
                let digests = |hasher: CpuHasher<'_>| {
                    let mut digests = vec![Digest::default(); ROWS];
                    hasher.hash_rows(&matrix, 0, &mut digests).map(|()| digests).unwrap()
                };
                let reference = CpuHasher::new(instance, CpuContext::reference());
                let found = [false, true].map(|prefers_ifma| {
                    digests(CpuHasher { level: Level::best(), prefers_ifma, ..reference })
                });
                assert!(found == [(); 2].map(|()| digests(reference)), "{instance}");
            }
        }
    }
}
