//! SHA-256's compression function and its padding (FIPS 180-4, sections 5.1.1 and 6.2.2), for any word.

use hashmill_lanes::{Scalar, compute_prime_roots, unrolled};

use super::SQUARE_ROOTS;
use crate::blocks::units::IntegerUnits;
use crate::blocks::{BlockShape, BlockWord, Compression, Position, Units, mask_equal};
use crate::hasher::BlockCost;

const BLOCK_WORDS: usize = 16;
/// The 64 rounds are done in groups of one block's length.
const GROUP_COUNT: usize = 4;
const ROUND_CONSTANTS: [u32; 64] = compute_prime_roots(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sha256 {
    /// If not, a message is whole blocks, and its length is not absorbed.
    pub is_padded: bool,
}

/// The functions that the standard calls capital sigma.
#[inline(always)]
fn rotate_thrice<W: BlockWord>(x: W, [a, b, c]: [u32; 3]) -> W {
    x.rotate_right(a) ^ x.rotate_right(b) ^ x.rotate_right(c)
}

/// Those that it calls small sigma.
#[inline(always)]
fn rotate_twice<W: BlockWord>(x: W, [a, b, shift]: [u32; 3]) -> W {
    x.rotate_right(a) ^ x.rotate_right(b) ^ (x >> shift)
}

/// Advances the window `w` over the message schedule to `group`, and returns its words plus their round constants.
#[inline(always)]
fn schedule_group<W: BlockWord>(units: impl Units<W>, w: &mut [W], group: usize) -> [W; BLOCK_WORDS] {
    let (w, mut inputs) = (&mut w[..BLOCK_WORDS], [W::splat(0); BLOCK_WORDS]);
    unrolled!(t in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] {
        w[t] = if group == 0 {
            w[t].swap_bytes()
        } else {
            let early = units.add_words(w[t], rotate_twice(w[(t + 1) % 16], [7, 18, 3]));
            units.add_words(units.add_words(early, w[(t + 9) % 16]), rotate_twice(w[(t + 14) % 16], [17, 19, 10]))
        };
        inputs[t] = w[t] + W::splat(ROUND_CONSTANTS[group * BLOCK_WORDS + t]);
    });
    inputs
}

#[inline(always)]
fn run_rounds<W: BlockWord>(units: impl Units<W>, variables: &mut [W; 8], inputs: &[W; BLOCK_WORDS]) {
    unrolled!(t in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] {
        let [a, b, c, d, e, f, g, h] = *variables;
        let choice = W::gate([e, f, g], #[inline(always)] |[e, f, g]| g ^ (e & (f ^ g)));
        let majority = W::gate([a, b, c], #[inline(always)] |[a, b, c]| b ^ ((a ^ b) & (b ^ c)));
        let first = units.add_words(units.add_words(units.add_words(h, inputs[t]), choice), rotate_thrice(e, [6, 11, 25]));
        let second = units.add_words(majority, rotate_thrice(a, [2, 13, 22]));
        *variables = [units.add_words(first, second), a, b, c, units.add_words(d, first), e, f, g];
    });
}

#[inline(always)]
fn accumulate<W: BlockWord>(units: impl Units<W>, state: &mut [W], variables: [W; 8]) {
    for (word, &variable) in state.iter_mut().zip(&variables) {
        *word = units.add_words(*word, variable);
    }
}

/// The inputs of all rounds of the block after the last of a message of `len` words.
pub(crate) fn schedule_length_block(len: u32) -> [u32; 64] {
    let [start, len, end, is_last] =
        [len.next_multiple_of(BLOCK_WORDS as u32), 0, len, u32::MAX].map(Scalar::new);
    let pad = |index| Sha256 { is_padded: true }.pad(index, &[], Position { start, len, end, is_last });
    let mut block: [_; BLOCK_WORDS] = std::array::from_fn(pad);
    let groups: [_; GROUP_COUNT] =
        std::array::from_fn(|group| schedule_group(IntegerUnits, &mut block, group).map(Scalar::get));
    bytemuck::cast(groups)
}

/// Absorbs a block from the inputs of its rounds.
pub(crate) fn absorb_schedule<W: BlockWord>(units: impl Units<W>, state: &mut [W], schedule: &[W; 64]) {
    let mut variables = std::array::from_fn(|index| state[index]);
    schedule.as_chunks().0.iter().for_each(|inputs| run_rounds(units, &mut variables, inputs));
    accumulate(units, state, variables);
}

impl Compression for Sha256 {
    #[inline(always)]
    fn get_shape(self) -> BlockShape {
        BlockShape {
            block_words: BLOCK_WORDS,
            state_words: 8,
            initial_state: &SQUARE_ROOTS,
            // One for the end marker, and two for the length in bits.
            padding_words: if self.is_padded { 3 } else { 0 },
            min_blocks: 0,
            cost: BlockCost { kind: "sha256", cpu_seconds: 7e-7, gpu_operations: 1100.0 },
        }
    }

    #[inline(always)]
    fn pad<W: BlockWord>(
        self,
        index: usize,
        _: &[W],
        Position { start, len, end, is_last }: Position<W>,
    ) -> W {
        let marker = mask_equal(W::splat(index as u32), len) & mask_equal(start + len, end) & W::splat(0x80);
        match BLOCK_WORDS - index {
            2 => marker | (end >> 27).swap_bytes() & is_last,
            1 => marker | (end << 5).swap_bytes() & is_last,
            _ => marker,
        }
    }

    #[inline(always)]
    fn absorb<W: BlockWord>(self, units: impl Units<W>, state: &mut [W], block: &mut [W], _: Position<W>) {
        let mut variables = [state[0]; 8];
        variables.copy_from_slice(&state[..8]);
        for group in 0..GROUP_COUNT {
            run_rounds(units, &mut variables, &schedule_group(units, block, group));
        }
        accumulate(units, state, variables);
    }

    #[inline(always)]
    fn convert_output<W: BlockWord>(self, word: W) -> W {
        word.swap_bytes()
    }
}
