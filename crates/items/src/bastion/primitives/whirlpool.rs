//! Whirlpool (the 2003 version) of 64 bytes. A row of the state is a little-endian word.

use std::sync::LazyLock;

use hashmill_lanes::{Bytes, Scalar, Word32, Word64};
use hashmill_trace::{Shared, U32, U64, WARP, thread};

use super::words::{array, blend, halve, join};

/// The field is the polynomials modulo x^8 plus this.
const POLYNOMIAL: u8 = 0x1d;

/// The mini-boxes of the S-box.
const E: [u8; 16] = [0x1, 0xb, 0x9, 0xc, 0xd, 0x6, 0xf, 0x3, 0xe, 0x8, 0x7, 0x4, 0xa, 0x2, 0x5, 0x0];
const R: [u8; 16] = [0x7, 0xc, 0xb, 0xd, 0xe, 0x4, 0x9, 0xf, 0x6, 0x3, 0x8, 0xa, 0x2, 0x5, 0x1, 0x0];
const E_INVERSE: [u8; 16] = {
    let (mut inverse, mut nibble) = ([0; 16], 0);
    while nibble < 16 {
        inverse[E[nibble] as usize] = nibble as u8;
        nibble += 1;
    }
    inverse
};

const PADDING: [u64; 8] = [0x80, 0, 0, 0, 0, 0, 0, 512u64.swap_bytes()];

/// For each round, the key of the first block, whose chaining value is zero, and then the constant.
static ROUNDS: LazyLock<[[u64; 9]; 10]> = LazyLock::new(|| {
    let mut key = [Scalar::new(0); 8];
    std::array::from_fn(|round| {
        let constant =
            substitute(Scalar::new(u64::from_le_bytes(std::array::from_fn(|j| (8 * round + j) as u8))));
        key = round_on_lanes(&key);
        key[0] = key[0] ^ constant;
        std::array::from_fn(|i| key.get(i).unwrap_or(&constant).get())
    })
});

#[inline(always)]
fn substitute<W: Bytes>(row: W) -> W {
    let nibbles = W::splat(0x0f0f_0f0f_0f0f_0f0f);
    let (high, low) =
        (((row >> 4) & nibbles).look_up_nibbles(&E), (row & nibbles).look_up_nibbles(&E_INVERSE));
    let middle = (high ^ low).look_up_nibbles(&R);
    ((high ^ middle).look_up_nibbles(&E) << 4) | (low ^ middle).look_up_nibbles(&E_INVERSE)
}

/// The product with the circulant matrix (1, 1, 4, 1, 8, 5, 2, 9), by Horner's rule.
#[inline(always)]
fn mix_row<W: Bytes>(row: W) -> W {
    let pair = row ^ row.rotate_left(24);
    let fours = pair.rotate_left(32).double_bytes(POLYNOMIAL) ^ pair.rotate_left(16);
    let twos = fours.double_bytes(POLYNOMIAL) ^ row.rotate_left(48);
    twos.double_bytes(POLYNOMIAL)
        ^ row.rotate_left(8)
        ^ row.rotate_left(56)
        ^ pair.rotate_left(40)
        ^ row.rotate_left(24)
}

/// A round without its key, on a CPU.
#[inline(always)]
pub fn round_on_lanes<W: Bytes>(rows: &[W; 8]) -> [W; 8] {
    // Column j moves down j rows, by one bit of j at a time.
    let rows = array!(i in 8 => blend(W::splat(0x00ff_00ff_00ff_00ff), rows[i], rows[(i + 7) % 8]));
    let rows = array!(i in 8 => blend(W::splat(0x0000_ffff_0000_ffff), rows[i], rows[(i + 6) % 8]));
    let mut rows = array!(i in 8 => blend(W::splat(0x0000_0000_ffff_ffff), rows[i], rows[(i + 4) % 8]));
    for row in &mut rows {
        *row = mix_row(substitute(*row));
    }
    rows
}

/// Half a warp reads 64-bit words at a time, so this many copies avoid all bank conflicts.
const COPIES: u32 = WARP / 2;

/// The shared memory that [`round_by_table`] reads: the row that each byte in column 0 becomes.
pub fn table() -> Vec<u32> {
    let entry = |byte| mix_row(substitute(Scalar::new(byte)) & Scalar::new(0xff)).get();
    (0..256)
        .map(entry)
        .flat_map(|row| [[row as u32, (row >> 32) as u32]; COPIES as usize])
        .flatten()
        .collect()
}

/// As [`round_on_lanes`], on a GPU.
pub fn round_by_table(table: Shared<U32>, rows: &[U64; 8]) -> [U64; 8] {
    let copy = (thread() & (COPIES - 1)) * 8;
    let entry = |half: U32, j: usize| table.at_byte(half.line_offset(j as u32, copy)).load_vector::<2>();
    array!(i in 8 => {
        // Columns j and j + 4 differ by a swap of halves, so they share one rotation.
        let [low, high] = (0..4).rev().fold([U32::from(0); 2], |[low, high], j| {
            let (near, far) = (entry(rows[(i + 8 - j) % 8].low(), j), entry(rows[(i + 12 - j) % 8].high(), j));
            [low.permute_bytes(high, 0x2107) ^ near[0] ^ far[1], high.permute_bytes(low, 0x2107) ^ near[1] ^ far[0]]
        });
        U32::pack(low, high)
    })
}

#[inline(always)]
fn compress_twice<W: Word64>(message: &[W; 8], round: impl Fn(&[W; 8]) -> [W; 8]) -> [W; 8] {
    let (rounds, mut rows) = (&*ROUNDS, *message);
    W::repeat(
        0..10,
        &mut rows,
        #[inline(always)]
        |number, rows| {
            let mixed = round(rows);
            *rows = array!(i in 8 => mixed[i] ^ W::entry(rounds, number, i));
        },
    );
    let start = array!(i in 8 => rows[i] ^ message[i] ^ W::splat(PADDING[i]));
    // The key, then the state.
    let mut both = array!(i in 16 => if i < 8 { rows[i] ^ message[i] } else { start[i - 8] });
    W::repeat(
        0..10,
        &mut both,
        #[inline(always)]
        |number, both| {
            for rows in both.as_chunks_mut().0 {
                *rows = round(rows);
            }
            both[0] = both[0] ^ W::entry(rounds, number, 8);
            for i in 0..8 {
                both[8 + i] = both[8 + i] ^ both[i];
            }
        },
    );
    array!(i in 8 => both[8 + i] ^ start[i])
}

/// `round` is [`round_on_lanes`] or [`round_by_table`].
#[inline(always)]
pub fn hash<W: Word32>(message: &[W; 16], round: impl Fn(&[W::Wide; 8]) -> [W::Wide; 8]) -> [W; 16] {
    halve(&compress_twice(&join(message), round))
}
