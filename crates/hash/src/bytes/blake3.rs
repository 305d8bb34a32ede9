//! BLAKE3's compression function and the flags of its default mode (specification, sections 2.2 to 2.5), for any word.

use hashmill_lanes::unrolled;

use super::SQUARE_ROOTS;
use crate::blocks::{BlockShape, BlockWord, CHUNK_BLOCKS, Compression, Position, Units, mask_equal};
use crate::hasher::BlockCost;

const BLOCK_WORDS: usize = 16;
const CHUNK_START: u32 = 1;
const CHUNK_END: u32 = 2;
const PARENT: u32 = 4;
const ROOT: u32 = 8;

/// The order of the message's words in each round. Each is one fixed permutation of the one before.
const SCHEDULE: [[usize; BLOCK_WORDS]; 7] = {
    const PERMUTATION: [usize; BLOCK_WORDS] = [2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8];
    let (mut schedule, mut step) = ([[0; BLOCK_WORDS]; 7], 0);
    while step < 7 * BLOCK_WORDS {
        let (round, index) = (step / BLOCK_WORDS, step % BLOCK_WORDS);
        schedule[round][index] = if round == 0 { index } else { schedule[round - 1][PERMUTATION[index]] };
        step += 1;
    }
    schedule
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Blake3 {
    /// Whether its one block is two chaining values, and not a part of a chunk.
    pub is_parent: bool,
}

impl Compression for Blake3 {
    #[inline(always)]
    fn get_shape(self) -> BlockShape {
        BlockShape {
            block_words: BLOCK_WORDS,
            state_words: 8,
            initial_state: &SQUARE_ROOTS,
            padding_words: 0,
            min_blocks: 1,
            cost: BlockCost { kind: "blake3", cpu_seconds: 2e-7, gpu_operations: 500.0 },
        }
    }

    #[inline(always)]
    fn pad<W: BlockWord>(self, _: usize, _: &[W], _: Position<W>) -> W {
        W::splat(0)
    }

    #[inline(always)]
    fn absorb<W: BlockWord>(
        self,
        units: impl Units<W>,
        state: &mut [W],
        block: &mut [W],
        position: Position<W>,
    ) {
        let (zero, index) = (W::splat(0), position.start >> BLOCK_WORDS.ilog2());
        let (chunk, index_in_chunk) = (index >> CHUNK_BLOCKS.ilog2(), index & W::splat(CHUNK_BLOCKS - 1));
        let is_end = mask_equal(index_in_chunk, W::splat(CHUNK_BLOCKS - 1)) | position.is_last;
        let kind = match self.is_parent {
            true => W::splat(PARENT),
            false => mask_equal(index_in_chunk, zero) & W::splat(CHUNK_START) | is_end & W::splat(CHUNK_END),
        };
        let flags = kind | position.is_last & mask_equal(chunk, zero) & W::splat(ROOT);
        let mut v = [zero; 16];
        unrolled!(i in [0, 1, 2, 3] {
            (v[i], v[4 + i], v[8 + i]) = (state[i], state[4 + i], W::splat(SQUARE_ROOTS[i]));
        });
        (v[12], v[14], v[15]) = (chunk, position.len << 2, flags);
        for order in &SCHEDULE {
            // The function G on each column, and then on each diagonal.
            unrolled!(skew in [0, 1] {
                unrolled!(half in [0, 1] {
                    unrolled!(a in [0, 1, 2, 3] {
                        let (b, c, d) = (4 + (a + skew) % 4, 8 + (a + 2 * skew) % 4, 12 + (a + 3 * skew) % 4);
                        v[a] = units.add_words(units.add_words(v[a], block[order[8 * skew + 2 * a + half]]), v[b]);
                        v[d] = (v[d] ^ v[a]).rotate_right([16, 8][half]);
                        v[c] = units.add_words(v[c], v[d]);
                        v[b] = (v[b] ^ v[c]).rotate_right([12, 7][half]);
                    });
                });
            });
        }
        unrolled!(i in [0, 1, 2, 3, 4, 5, 6, 7] {
            state[i] = v[i] ^ v[8 + i];
        });
    }
}
