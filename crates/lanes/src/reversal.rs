//! Bit reversal of indices.

use crate::{Bits, Word32};

/// The lowest `bits` bits of `number`, backward. There are fewer than 32, and no others are set.
pub fn reverse_bits<W: Word32 + Bits>(mut number: W, bits: W) -> W {
    for (distance, mask) in [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f), (8, 0x00ff_00ff)] {
        number = (number >> distance & W::splat(mask)) | (number & W::splat(mask)) << distance;
    }
    (number.rotate_right(16) >> 1).shift_right_by(W::splat(31) - bits)
}

/// [`reverse_bits`], for a number that is known on the host.
#[inline(always)]
pub fn reverse_index(number: usize, bits: u32) -> usize {
    (number.reverse_bits() >> 1) >> (usize::BITS - 1 - bits)
}
