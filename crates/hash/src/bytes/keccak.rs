//! Keccak-f[1600] (FIPS 202, section 3) and two sponges over it, for any word.

use hashmill_lanes::{Word, Word64, unrolled};

use crate::blocks::{BlockShape, BlockWord, Compression, Position, Units, mask_equal};
use crate::hasher::BlockCost;

/// Lanes in the state. Lane (x, y) has the index `x + 5 * y`.
const WIDTH: usize = 25;
/// Lanes in a block.
const RATE: usize = 17;
const ROUNDS: usize = 24;
/// Rounds in one iteration of a kernel's loop.
const UNROLLED_ROUNDS: usize = 4;

/// The constants of iota. Bit `2^j - 1` of each is an output of the shift register x^8 + x^6 + x^5 + x^4 + 1.
const ROUND_CONSTANTS: [[u64; UNROLLED_ROUNDS]; ROUNDS / UNROLLED_ROUNDS] = {
    let (mut constants, mut register, mut step) = ([[0; _]; _], 1u8, 0);
    while step < 7 * ROUNDS {
        constants[step / 7 / UNROLLED_ROUNDS][step / 7 % UNROLLED_ROUNDS] |=
            (register as u64 & 1) << ((1 << (step % 7)) - 1);
        register = register << 1 ^ if register >> 7 == 1 { 0x71 } else { 0 };
        step += 1;
    }
    constants
};

/// The offsets of rho: the triangular numbers, along the orbit of (1, 0) under (x, y) -> (y, 2x + 3y).
const ROTATIONS: [u32; WIDTH] = {
    let (mut rotations, mut x, mut y, mut step) = ([0; WIDTH], 1, 0, 0);
    while step < 24 {
        rotations[x + 5 * y] = (step + 1) * (step + 2) / 2 % 64;
        (x, y, step) = (y, (2 * x + 3 * y) % 5, step + 1);
    }
    rotations
};

#[inline(always)]
fn apply_round<W: Word64>(state: &mut [W; WIDTH], constant: W) {
    let (mut parities, mut moved) = ([state[0]; 5], *state);
    unrolled!(x in [0, 1, 2, 3, 4] {
        parities[x] = state[x].xor_both(state[x + 5], state[x + 10]).xor_both(state[x + 15], state[x + 20]);
    });
    // Theta, rho and pi.
    unrolled!(x in [0, 1, 2, 3, 4] {
        let (left, right) = (parities[(x + 4) % 5], parities[(x + 1) % 5].rotate_left(1));
        unrolled!(y in [0, 1, 2, 3, 4] {
            moved[y + 5 * ((2 * x + 3 * y) % 5)] = state[x + 5 * y].xor_both(left, right).rotate_left(ROTATIONS[x + 5 * y]);
        });
    });
    // Chi and iota.
    unrolled!(row in [0, 5, 10, 15, 20] {
        unrolled!(x in [0, 1, 2, 3, 4] {
            state[row + x] = moved[row + x] ^ (!moved[row + (x + 1) % 5] & moved[row + (x + 2) % 5]);
        });
    });
    state[0] = state[0] ^ constant;
}

/// A sponge with a rate of 136 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Keccak {
    /// If so, it is Keccak-256, whose blocks are added to the state. Otherwise they overwrite it.
    pub is_padded: bool,
}

impl Compression for Keccak {
    #[inline(always)]
    fn get_shape(self) -> BlockShape {
        BlockShape {
            block_words: 2 * RATE,
            state_words: 2 * WIDTH,
            initial_state: &[],
            padding_words: self.is_padded.into(),
            min_blocks: 0,
            cost: BlockCost { kind: "keccak", cpu_seconds: 2e-6, gpu_operations: 4500.0 },
        }
    }

    #[inline(always)]
    fn pad<W: BlockWord>(self, index: usize, state: &[W], position: Position<W>) -> W {
        let is_first = mask_equal(W::splat(index as u32), position.len);
        match self.is_padded {
            true => is_first & W::splat(1) | W::splat(u32::from(index == 2 * RATE - 1) << 31),
            false if index.is_multiple_of(2) => state[index],
            // A lane that the message half fills is completed with zeros.
            false => state[index] & !is_first,
        }
    }

    #[inline(always)]
    fn absorb<W: BlockWord>(self, _: impl Units<W>, state: &mut [W], block: &mut [W], _: Position<W>) {
        for (word, &input) in state.iter_mut().zip(&block[..2 * RATE]) {
            *word = if self.is_padded { *word ^ input } else { input };
        }
        let (halves, mut lanes) = (state[..2 * WIDTH].as_chunks_mut::<2>().0, [W::Wide::splat(0); WIDTH]);
        for (lane, &[low, high]) in lanes.iter_mut().zip(&*halves) {
            *lane = W::pack(low, high);
        }
        W::Wide::repeat(
            0..ROUND_CONSTANTS.len(),
            &mut lanes,
            #[inline(always)]
            |iteration, lanes| {
                for round in 0..UNROLLED_ROUNDS {
                    apply_round(lanes, W::Wide::entry(&ROUND_CONSTANTS, iteration, round));
                }
            },
        );
        for (pair, &lane) in halves.iter_mut().zip(&lanes) {
            *pair = [W::low(lane), W::high(lane)];
        }
    }
}
