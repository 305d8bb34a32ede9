//! A batch of states or messages on the CPU, kept transposed so that each lane has one of them, and how it is filled.

use hashmill_field::StorageWord;
use hashmill_lanes::{Lanes, Level, Machine, Quads, Task};
use hashmill_matrix::Layout;

/// States in a batch: enough to read whole cache lines of a column, few enough to stay in L1.
pub(crate) const BATCH_LEN: usize = 256;

/// One word of each state. It has a cache line of padding, so that a state's words fall in different cache sets.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct BatchRow(pub [u32; BATCH_LEN + 16]);

impl BatchRow {
    pub const ZERO: Self = Self([0; _]);
}

/// Fills `batch` with the first words of `count` states that start `stride` apart in `words`.
pub(crate) fn transpose(level: Level, batch: &mut [BatchRow], words: &[u32], count: usize, stride: usize) {
    level.run(Transposition { batch, words, count, stride });
}

/// Copies the first words of one state to `words`.
pub(crate) fn copy_state(batch: &[BatchRow], state: usize, words: &mut [u32]) {
    words.iter_mut().zip(batch).for_each(|(word, row)| *word = row.0[state]);
}

/// Fills `batch` with the limbs of the columns from `first_column` on, of the first `count` rows of a tile. The tile's
/// rows, or its columns, start `stride` elements apart.
pub(crate) fn read_tile<T: StorageWord>(
    level: Level,
    batch: &mut [BatchRow],
    (elements, stride): (&[T], usize),
    layout: Layout,
    count: usize,
    first_column: usize,
) {
    if layout == Layout::RowMajor {
        return transpose(
            level,
            batch,
            bytemuck::cast_slice(&elements[first_column..]),
            count,
            stride * T::LIMBS,
        );
    }
    for (column, limbs) in (first_column..).zip(batch.chunks_exact_mut(T::LIMBS)) {
        for (limb, row) in limbs.iter_mut().enumerate() {
            for (word, &element) in row.0.iter_mut().zip(&elements[column * stride..][..count]) {
                *word = (element.into() >> (32 * limb)) as u32;
            }
        }
    }
}

/// The work of [`transpose`]: whole SIMD words of states and fours of their words, and then what is left.
struct Transposition<'a> {
    batch: &'a mut [BatchRow],
    words: &'a [u32],
    count: usize,
    stride: usize,
}

impl Task for Transposition<'_> {
    type Output = ();

    #[inline(always)]
    fn run<M: Machine>(self) {
        let (Self { batch, words, count, stride }, lanes) = (self, M::Word32::COUNT);
        let (whole_states, whole_words) = (count / lanes * lanes, batch.len() / 4 * 4);
        for state in (0..whole_states).step_by(lanes) {
            for (index, four) in batch.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let quads = M::Word32::load_quads(&words[state * stride + 4 * index..], stride);
                for i in 0..4 {
                    quads[i].store(&mut four[i].0[state..]);
                }
            }
        }
        for (i, row) in batch.iter_mut().enumerate() {
            let first = if i < whole_words { whole_states } else { 0 };
            (first..count).for_each(|state| row.0[state] = words[state * stride + i]);
        }
    }
}
