//! ECHO-512 of 64 bytes, which is one compression. The state is 16 AES blocks, column by column.

use std::sync::LazyLock;

use hashmill_lanes::{AesUnit, Bits, Scalar, Tables};
use hashmill_trace::{Shared, U32, WARP, thread};

use super::aes::{self, POLYNOMIAL};
use super::words::{array, shift_rows, unrolled};
use crate::aes_tables::ROUND_TABLE;

/// The bits in the digest and in the message. The latter also starts the round keys' counter.
const BITS: u32 = 512;

/// The blocks that hold the message.
const MESSAGE: std::ops::Range<usize> = 8..12;

/// The other blocks after the first SubWords: the chaining value and the padding.
static FIXED: LazyLock<[[u32; 4]; 16]> = LazyLock::new(|| {
    let mut blocks = [[BITS, 0, 0, 0]; 16];
    blocks[12..15].copy_from_slice(&[[0x80, 0, 0, 0], [0; 4], [0, 0, 0, BITS << 16]]);
    std::array::from_fn(|i| {
        let key = Scalar::new(BITS + i as u32);
        sub_word_on_lanes(blocks[i].map(Scalar::new), key, AesUnit::best()).map(Scalar::get)
    })
});

/// Two AES rounds on a CPU. The first has `key` in its first column, and the second has no key.
#[inline(always)]
pub fn sub_word_on_lanes<W: Tables>(block: [W; 4], key: W, unit: AesUnit) -> [W; 4] {
    let [a, b, c, d] = aes::substitute::<W, true>(shift_rows(block), unit);
    aes::substitute::<W, true>(shift_rows([a ^ key, b, c, d]), unit)
}

/// Threads that look up the same row at the same time, each in its own copy of that row's table.
const COPIES: u32 = WARP / 4;

/// The shared memory that [`sub_word_by_table`] reads: the tables of the four rows side by side.
pub fn table() -> Vec<u32> {
    let entry = |&column: &u32| (0..WARP).map(move |bank| column.rotate_left(8 * (bank / COPIES)));
    ROUND_TABLE.iter().flat_map(entry).collect()
}

/// As [`sub_word_on_lanes`], on a GPU.
///
/// Quarter q of a warp visits the rows from row q on, so no two threads meet in a bank and no entry
/// needs rotating. The price is that each round leaves column j - q in place j.
pub fn sub_word_by_table(table: Shared<U32>, block: [U32; 4], key: U32) -> [U32; 4] {
    let quarter = (thread() >> COPIES.ilog2()) & 3;
    let rows = [0, 1, 2, 3].map(|step| (quarter + step) & 3);
    let banks = rows.map(|row| (row * COPIES + (thread() & (COPIES - 1))) * 4);
    let look_up =
        |column: U32, step: usize| table.at_byte(column.line_offset(rows[step], banks[step])).load();
    let round = |block: [U32; 4]| array!(j in 4 => (0..4).fold(U32::from(0), |sum, step| sum ^ look_up(block[(j + step) % 4], step)));
    let first = round(block);
    let is_first_column = |j: usize| (U32::from(1) << quarter >> j as u32) & 1;
    let second = round(array!(j in 4 => first[j] ^ (key * is_first_column(j))));
    array!(j in 4 => (quarter & 1).eq(0).select(second[j], second[(j + 2) % 4]))
}

/// One column of blocks after the big ShiftRows and MixColumns.
#[inline(always)]
fn mixed_column<W: Bits>(state: &[W], column: usize) -> [W; 16] {
    let mut mixed = [state[0]; 16];
    for word in 0..4 {
        let [a, b, c, d] = array!(row in 4 => state[16 * ((column + row) % 4) + 4 * row + word]);
        let (ab, bc, cd) = (a ^ b, b ^ c, c ^ d);
        let (ab2, bc2, cd2) =
            (ab.double_bytes(POLYNOMIAL), bc.double_bytes(POLYNOMIAL), cd.double_bytes(POLYNOMIAL));
        (mixed[word], mixed[4 + word]) = (ab2 ^ b ^ cd, bc2 ^ a ^ cd);
        (mixed[8 + word], mixed[12 + word]) = (cd2 ^ ab ^ d, ab2 ^ bc2 ^ cd2 ^ ab ^ c);
    }
    mixed
}

/// `sub_word` is [`sub_word_on_lanes`] or [`sub_word_by_table`].
#[inline(always)]
pub fn hash<W: Bits>(message: &[W; 16], sub_word: impl Fn([W; 4], W) -> [W; 4]) -> [W; 16] {
    // The blocks, then the counter.
    let fixed = FIXED.as_flattened();
    let mut state = array!(i in 65 => W::splat(if i < 64 { fixed[i] } else { BITS + 16 }));
    for (i, block) in MESSAGE.zip(message.as_chunks::<4>().0) {
        state.as_chunks_mut().0[i] = sub_word(*block, W::splat(BITS + i as u32));
    }
    W::repeat(
        1..10,
        &mut state,
        #[inline(always)]
        |_, state| {
            let (before, counter) = (*state, state[64]);
            for (column, blocks) in state.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                let mixed = mixed_column(&before, column);
                unrolled!(row in [0, 1, 2, 3] {
                    let key = counter + W::splat((4 * column + row) as u32);
                    blocks.as_chunks_mut().0[row] = sub_word(mixed.as_chunks().0[row], key);
                });
            }
            state[64] = counter + W::splat(16);
        },
    );
    let (left, right) = (mixed_column(&state, 0), mixed_column(&state, 2));
    array!(i in 16 => W::splat(if i.is_multiple_of(4) { BITS } else { 0 }) ^ message[i] ^ left[i] ^ right[i])
}
