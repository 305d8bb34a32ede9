//! Fugue-512 of 64 bytes. A column is a little-endian word, so row i is byte i.
//!
//! Super-Mix multiplies each substituted column by the circulant matrix whose first column is
//! [`COLUMN`], adds that column times the sum of each row without its diagonal, and shifts the rows.

use hashmill_lanes::{AesUnit, Tables, Word, Word32};
use hashmill_trace::{Shared, U32, WARP, thread};

use super::aes::{self, POLYNOMIAL};
use super::constants::FUGUE_INITIAL;
use super::words::{array, shift_rows, unrolled};
use crate::aes_tables::{SBOX, gf_mul};

const COLUMN: [u8; 4] = [1, 1, 7, 4];
const COLUMNS: usize = 36;

/// SMIX on a CPU.
#[inline(always)]
pub fn smix_on_lanes<W: Tables>(columns: [W; 4], unit: AesUnit) -> [W; 4] {
    // With the rows shifted first, the diagonal is column 0.
    let ones = aes::substitute::<W, false>(shift_rows(columns), unit);
    let twos = array!(j in 4 => ones[j].double_bytes(POLYNOMIAL));
    let fours = array!(j in 4 => twos[j].double_bytes(POLYNOMIAL));
    let sevens = array!(j in 4 => ones[j] ^ twos[j] ^ fours[j]);
    let multiples = [ones, ones, sevens, fours];
    array!(j in 4 => ones[j]
        ^ ones[(j + 1) % 4].rotate_left(8)
        ^ sevens[(j + 2) % 4].rotate_left(16)
        ^ fours[(j + 3) % 4].rotate_left(24)
        ^ (multiples[j][1] ^ multiples[j][2] ^ multiples[j][3]))
}

/// The shared memory that [`smix_by_table`] reads, with a copy in each bank.
pub fn table() -> Vec<u32> {
    SBOX.iter()
        .flat_map(|&s| [u32::from_le_bytes(COLUMN.map(|factor| gf_mul(s, factor))); WARP as usize])
        .collect()
}

/// SMIX on a GPU.
pub fn smix_by_table(table: Shared<U32>, columns: [U32; 4]) -> [U32; 4] {
    let bank = (thread() & (WARP - 1)) * 4;
    let entries =
        columns.map(|column| [0, 1, 2, 3].map(|row| table.at_byte(column.line_offset(row, bank)).load()));
    let products = entries.map(|[a, b, c, d]| a ^ b.rotate_left(8) ^ c.rotate_left(16) ^ d.rotate_left(24));
    let [a, b, c, d] =
        array!(i in 4 => entries[(i + 1) % 4][i] ^ entries[(i + 2) % 4][i] ^ entries[(i + 3) % 4][i]);
    // Transposes the rows' sums, whose first two bytes are equal.
    let ones = a.permute_bytes(b, 0x0040).permute_bytes(c.permute_bytes(d, 0x0040), 0x5410);
    let (upper, lower) = (a.permute_bytes(b, 0x7362), c.permute_bytes(d, 0x7362));
    let sums = [ones, ones, upper.permute_bytes(lower, 0x5410), upper.permute_bytes(lower, 0x7632)];
    let shifted = shift_rows(products);
    array!(j in 4 => shifted[j] ^ sums[j])
}

/// The state, whose rotations only move the place of column 0.
struct Ring<'a, W, F> {
    columns: &'a mut [W],
    start: usize,
    smix: &'a F,
}

impl<'a, W: Word32, F: Fn([W; 4]) -> [W; 4]> Ring<'a, W, F> {
    #[inline(always)]
    fn new(columns: &'a mut [W], smix: &'a F) -> Self {
        Self { columns, start: 0, smix }
    }

    #[inline(always)]
    fn at(&mut self, column: usize) -> &mut W {
        &mut self.columns[(self.start + column) % COLUMNS]
    }

    #[inline(always)]
    fn add(&mut self, to: usize, from: usize) {
        *self.at(to) = *self.at(to) ^ *self.at(from);
    }

    #[inline(always)]
    fn rotate(&mut self, by: usize) {
        self.start = (self.start + COLUMNS - by) % COLUMNS;
    }

    #[inline(always)]
    fn smix(&mut self) {
        [*self.at(0), *self.at(1), *self.at(2), *self.at(3)] = (self.smix)(array!(j in 4 => *self.at(j)));
    }

    #[inline(always)]
    fn tix(&mut self, input: W) {
        self.add(22, 0);
        *self.at(0) = input;
        self.add(8, 0);
        unrolled!(to in [1, 4, 7] { self.add(to, to + 23) });
    }

    /// Four times ROR3, CMIX and SMIX.
    #[inline(always)]
    fn sub_rounds(&mut self) {
        unrolled!(_sub_round in [0, 1, 2, 3] {
            self.rotate(3);
            unrolled!(j in [0, 1, 2] {
                self.add(j, j + 4);
                self.add(j + 18, j + 4);
            });
            self.smix();
        });
    }

    /// Adds column 0 to the others in the `step`th way of the last phase.
    #[inline(always)]
    fn spread(&mut self, step: usize) {
        self.add(4, 0);
        unrolled!(part in [1, 2, 3] { self.add(9 * part + usize::from(step >= part), 0) });
    }

    /// Moves column 0 back to the front.
    #[inline(always)]
    fn settle(mut self) {
        let columns = array!(j in COLUMNS => *self.at(j));
        self.columns[..COLUMNS].copy_from_slice(&columns);
    }
}

/// `smix` is [`smix_on_lanes`] or [`smix_by_table`].
#[inline(always)]
pub fn hash<W: Word32>(message: &[W; 16], smix: impl Fn([W; 4]) -> [W; 4]) -> [W; 16] {
    // The columns, then the input still to come, which ends in its big-endian number of bits.
    let mut state = array!(i in 54 => match i {
        20..36 => W::splat(FUGUE_INITIAL[i - 20].swap_bytes()),
        36..52 => message[i - 36],
        _ => W::splat(if i == 53 { 512u32.swap_bytes() } else { 0 }),
    });
    // Three words turn the ring once.
    W::repeat(
        0..6,
        &mut state,
        #[inline(always)]
        |_, state| {
            let (columns, input) = state.split_at_mut(COLUMNS);
            let mut ring = Ring::new(columns, &smix);
            unrolled!(word in [0, 1, 2] {
                ring.tix(input[word]);
                ring.sub_rounds();
            });
            input.copy_within(3.., 0);
        },
    );
    let mut columns = array!(i in COLUMNS => state[i]);
    finish(&mut columns, &smix);
    let mut ring = Ring::new(&mut columns, &smix);
    ring.spread(0);
    array!(i in 16 => columns[if i < 4 { i + 1 } else { i / 4 * 9 + i % 4 }])
}

#[inline(always)]
fn finish<W: Word32>(columns: &mut [W; COLUMNS], smix: &impl Fn([W; 4]) -> [W; 4]) {
    W::repeat(
        0..8,
        columns,
        #[inline(always)]
        |_, columns| {
            let mut ring = Ring::new(columns, smix);
            ring.sub_rounds();
            ring.settle();
        },
    );
    W::repeat(
        0..13,
        columns,
        #[inline(always)]
        |_, columns| {
            let mut ring = Ring::new(columns, smix);
            unrolled!(step in [0, 1, 2, 3] {
                ring.spread(step);
                ring.rotate(if step < 3 { 9 } else { 8 });
                ring.smix();
            });
            ring.settle();
        },
    );
}
