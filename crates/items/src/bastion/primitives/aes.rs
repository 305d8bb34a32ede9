//! The parts of an AES round, on columns that are little-endian words.

use hashmill_lanes::{AesUnit, Tables};

use crate::aes_tables::{ROUND_TABLE, SBOX};
use crate::chain::LANES;

/// AES's field is the polynomials modulo x^8 plus this.
pub const POLYNOMIAL: u8 = 0x1b;

/// SubBytes on each lane, and then MixColumns if `MIX`.
#[inline(always)]
pub fn substitute<W: Tables, const MIX: bool>(mut columns: [W; 4], unit: AesUnit) -> [W; 4] {
    if let Some(done) = W::aes_columns::<MIX>(columns, unit) {
        return done;
    }
    let mut lanes = [0; LANES];
    for (i, column) in columns.iter().enumerate() {
        column.store(&mut lanes[i * W::COUNT..]);
    }
    in_software::<MIX>(&mut lanes[..4 * W::COUNT]);
    for (i, column) in columns.iter_mut().enumerate() {
        *column = W::load(&lanes[i * W::COUNT..]);
    }
    columns
}

#[cold]
#[inline(never)]
fn in_software<const MIX: bool>(columns: &mut [u32]) {
    for column in columns {
        *column = (0..4).zip(column.to_le_bytes()).fold(0, |sum, (row, byte)| {
            let image = if MIX { ROUND_TABLE[usize::from(byte)] } else { SBOX[usize::from(byte)].into() };
            sum ^ image.rotate_left(8 * row)
        });
    }
}
