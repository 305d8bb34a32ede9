//! A tile's stages, in rounds of up to three that are done in registers.
//!
//! The first round can read the matrix itself and the last can write it, so that memory is waited for under
//! their butterflies. Between rounds the values are in a thread's own copy, which stays in its cache:
//!
//! ```text
//!   matrix --first round--> copy --other rounds--> copy --last round--> matrix
//! ```
#![allow(unsafe_code, reason = "threads share one matrix")]

use std::convert::identity as inlined;
use std::ops::Range;

use hashmill_field::{CpuWord, Factor, FieldLanes, Fp, LaneWord, PrimeField, StorageWord, Unreduced};
use hashmill_lanes::{Word, reverse_index, unrolled};

use super::twiddles::Twiddles;
use super::{TOGETHER, WIDEST};
use crate::ntt::butterflies::stage;
use crate::ntt::raw::RawMatrix;

/// The most stages in a round. Their eight values and seven twiddles fill AVX-512's registers.
const MAX_STAGES: u32 = 3;
/// The fewest and the most words of lanes by which a full round's prefetch leads. Each has eight cache lines on
/// their way.
const LEADS: [usize; 2] = [2, 4];

/// Where the words of a tile are: in the matrix, or in a thread's copy.
#[derive(Clone, Copy)]
pub(super) struct Port<'a, T> {
    pub memory: RawMatrix<'a, T>,
    pub start: usize,
    /// From one row to the next. Within a row, the words of lanes are side by side.
    pub step: usize,
    /// Whether the rows lie in bit-reversed order.
    pub is_reversed: bool,
    /// Whether it is the matrix, whose rows are too far apart for the hardware to prefetch.
    pub is_matrix: bool,
}

impl<T: StorageWord> Port<'_, T> {
    /// How far `row` is from the first. The offsets of rows with no bit in common add up.
    #[inline(always)]
    fn offset(&self, row: usize, stages: u32) -> usize {
        self.step * if self.is_reversed { reverse_index(row, stages) } else { row }
    }
}

/// All the stages that one network has in a tile.
#[derive(Clone, Copy)]
pub(super) struct Stages<'a, F: PrimeField> {
    pub field: F,
    pub count: u32,
    /// The input, the copy that holds the values between rounds, and the output.
    pub ports: [Port<'a, F::Word>; 3],
    /// In a first pass: the canonical factor for the input, which may be any words.
    pub entry: Option<F::Word>,
    /// Whether the output must be below p.
    pub is_final: bool,
}

impl<F: PrimeField> Stages<'_, F> {
    /// The stages of each round. The first and the last are full, since they have memory's waits to cover.
    ///
    /// Where a narrow tile only writes the matrix, the shorter rounds come last instead. On huge pages the rows of a
    /// round share one set of the second cache, and with fewer of them a prefetched line stays until it is written.
    fn rounds(&self, lanes: usize) -> Vec<Range<u32>> {
        let (len, [input, _, output]) = (self.count.div_ceil(MAX_STAGES).max(1), self.ports);
        let mut sizes = vec![MAX_STAGES; (self.count / MAX_STAGES) as usize];
        if lanes < TOGETHER && output.is_matrix && !input.is_matrix {
            sizes = (0..len).rev().map(|later| (self.count + later) / len).collect();
        } else if sizes.len() < len as usize {
            sizes.insert(sizes.len().min(1), self.count % MAX_STAGES);
        }
        sizes.into_iter().scan(0, |done, size| Some(std::mem::replace(done, *done + size)..*done)).collect()
    }

    /// Takes these `words` of lanes from the input to the output. Returns the largest word of an entry.
    ///
    /// # Safety
    ///
    /// No other thread touches their elements in the copy or the output, or writes those in the input.
    #[inline(always)]
    pub unsafe fn run<W: CpuWord>(&self, words: Range<usize>, twiddles: &impl Twiddles<W, F>) -> F::Word {
        let ([input, copy, output], rounds) = (self.ports, self.rounds(words.len() * W::COUNT));
        for port in &self.ports {
            assert!(
                port.start + ((1 << self.count) - 1) * port.step + words.end * W::COUNT <= port.memory.len()
            );
        }
        assert!(copy.memory.is_writable() && output.memory.is_writable());

        let mut largest = F::Word::default();
        for index in 0..rounds.len() {
            let (is_first, is_last) = (index == 0, index == rounds.len() - 1);
            let round = Stages {
                ports: [if is_first { input } else { copy }, copy, if is_last { output } else { copy }],
                entry: self.entry.filter(|_| is_first),
                is_final: self.is_final && is_last,
                ..*self
            };
            let (first, words) = (rounds[index].start, words.clone());
            // SAFETY: every port was just found to hold these words, and the caller answers for races.
            largest = largest.max(unsafe {
                match rounds[index].len() {
                    0 => round.round::<W, 1>(first, words, twiddles),
                    1 => round.round::<W, 2>(first, words, twiddles),
                    2 => round.round::<W, 4>(first, words, twiddles),
                    _ => round.round::<W, 8>(first, words, twiddles),
                }
            });
        }
        largest
    }

    /// The stages from `first` on that `N` rows go through together.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run), and the ports hold all rows of these words.
    #[inline(always)]
    unsafe fn round<W: CpuWord, const N: usize>(
        &self,
        first: u32,
        words: Range<usize>,
        twiddles: &impl Twiddles<W, F>,
    ) -> F::Word {
        let Self { field, count, ports: [from, _, to], entry, is_final } = *self;
        let zero = FieldLanes::<W, F>::splat(0.into());
        let apart = (1usize << (count - first)) / N;
        // Sets of `N` rows are numbered in the order in which they are done.
        let first_row = |set: usize| (set & !(apart - 1)) * N + (set & (apart - 1));
        let [from_rows, to_rows]: [[usize; N]; 2] =
            [from, to].map(|port| std::array::from_fn(|i| port.offset(i * apart, count)));
        let (far, far_rows) = if from.is_matrix { (from, from_rows) } else { (to, to_rows) };
        let (factor, mut largest) =
            (Fp::<W, F>::constant(field, entry.unwrap_or(1.into())).prepare_factor(), zero);
        let skipped = W::COUNT * words.start;
        // On huge pages, the same word of every row falls in one set of the second cache. With a lead of a whole row,
        // the next rows' lines would arrive there before these are done with, and would push them out.
        let lead = (words.len() / 2).clamp(LEADS[0], LEADS[1]);
        // A shorter round is done with a word sooner, so it must look further ahead.
        let lead = if N < 1 << MAX_STAGES { lead * 3 / 2 } else { lead };
        for block in 0..1 << first {
            let tree = tree::<W, F, N>(twiddles, first, block, factor);
            for set in block * apart..(block + 1) * apart {
                let start = inlined(
                    #[inline(always)]
                    |port: &Port<'_, F::Word>, set: usize| {
                        port.start + skipped + port.offset(first_row(set) & ((1 << count) - 1), count)
                    },
                );
                let (from_start, to_start) = (start(&from, set), start(&to, set));
                let later = [0, 1].map(|more| start(&far, set + lead / words.len() + more));
                for word in 0..words.len() {
                    if far.is_matrix {
                        let ahead = word + lead % words.len();
                        let (start, ahead) = if ahead < words.len() {
                            (later[0], ahead)
                        } else {
                            (later[1], ahead - words.len())
                        };
                        for row in far_rows {
                            far.memory.prefetch(start + ahead * W::COUNT + row + W::COUNT - 1);
                        }
                        // A row need not start at a cache line.
                        if ahead == 0 {
                            for row in far_rows {
                                far.memory.prefetch(start + row);
                            }
                        }
                    }
                    let mut elements = [zero; N];
                    for row in 0..N {
                        // SAFETY: the caller has checked the last row of the last word.
                        elements[row] =
                            unsafe { from.memory.load::<W>(from_start + word * W::COUNT + from_rows[row]) };
                    }
                    if entry.is_some() {
                        for element in &mut elements {
                            largest = F::Word::max_lanes::<W>(largest, *element);
                            *element = (Unreduced::from_word(field, *element) * factor).word();
                        }
                    }
                    butterflies(field, &mut elements, &tree);
                    if is_final {
                        for element in &mut elements {
                            *element = Unreduced::<W, F>::from_word(field, *element).reduce().word();
                        }
                    }
                    for row in 0..N {
                        // SAFETY: as for the loads.
                        unsafe {
                            to.memory.store::<W>(to_start + word * W::COUNT + to_rows[row], elements[row])
                        };
                    }
                }
            }
        }
        let mut lanes = [F::Word::default(); WIDEST];
        F::Word::store_lanes::<W>(largest, &mut lanes);
        lanes.into_iter().fold(lanes[0], Ord::max)
    }
}

/// The twiddles of a round on `block`: its own is number 1, those of its halves are 2 and 3, and so on.
#[inline(always)]
fn tree<W: CpuWord, F: PrimeField, const N: usize>(
    twiddles: &impl Twiddles<W, F>,
    first: u32,
    block: usize,
    unused: Factor<W, F>,
) -> [Factor<W, F>; N] {
    let mut tree = [unused; N];
    unrolled!(node in [1, 2, 3, 4, 5, 6, 7] {
        if let Some(twiddle) = tree.get_mut(node) {
            let level = node.ilog2();
            *twiddle = twiddles.at(first + level, (block << level) + node - (1 << level));
        }
    });
    tree
}

/// All stages of a round, on values in registers.
#[inline(always)]
fn butterflies<W: CpuWord, F: PrimeField, const N: usize>(
    field: F,
    elements: &mut [FieldLanes<W, F>; N],
    tree: &[Factor<W, F>; N],
) {
    let mut values = [Unreduced::from_word(field, elements[0]); N];
    for (value, &element) in values.iter_mut().zip(&*elements) {
        *value = Unreduced::from_word(field, element);
    }
    unrolled!(blocks in [1, 2, 4] {
        if blocks < N {
            stage(&mut values, blocks, [W::splat(0), W::splat(field.modulus().into() as u32)], #[inline(always)] |block| tree[blocks + block]);
        }
    });
    for (element, value) in elements.iter_mut().zip(&values) {
        *element = value.word();
    }
}
