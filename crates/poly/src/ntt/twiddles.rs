//! Where twiddles come from.
//!
//! Block `j` of a stage has the twiddle `B[j]`, times a power of the shift that depends on the stage alone.
//! `B[j]` is the root of the largest order to the power of `j` with its bits reversed. Two properties make it
//! cheap: the bits of `j` contribute separate factors, and `B[j]` is the square of `B[2j]`. So two small
//! tables serve every height, and no table grows with the matrix.

use std::any::Any;

use hashmill_device::sync::Mutex;
use hashmill_field::{FieldLanes, Fp, LaneWord, PrimeField, RootsOfUnity};
use hashmill_lanes::Word32;

use super::kernel::uses_shifts;
use super::limbs::MAX_LOG_LEN;

/// Bits of a block's index that each of the two tables covers. A 31-bit field has at most 2^26 blocks, and a
/// transform in a larger one at most 2^30.
const fn get_table_bits<F: PrimeField>() -> u32 {
    if F::Word::LIMBS == 1 { 13 } else { 15 }
}

/// Where the powers of the first blocks' twiddles start in a direction's table.
pub(super) const fn get_block_powers_offset<F: PrimeField>() -> u32 {
    2 << get_table_bits::<F>()
}

/// The roots of one direction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Direction<F: PrimeField> {
    pub roots: F::Roots,
    pub is_inverse: bool,
    /// With `b` table bits: the words of `B[j]` for each `j` below 2^b, and then of `B[j * 2^b]`. A field with
    /// rounds of shifts also has `B[16 j]^i` at `32 j + i` after those, for `j` and `i` below 32.
    pub table: &'static [F::Word],
}

impl<F: PrimeField> PartialEq for Direction<F> {
    fn eq(&self, other: &Self) -> bool {
        (self.roots, self.is_inverse) == (other.roots, other.is_inverse)
    }
}

impl<F: PrimeField> Direction<F> {
    /// Computes the table on first use, and keeps it until the process ends.
    pub fn new(roots: F::Roots, is_inverse: bool) -> Self {
        static DIRECTIONS: Mutex<Vec<Box<dyn Any + Send>>> = Mutex::new(Vec::new());
        let (mut direction, mut known) = (Self { roots, is_inverse, table: &[] }, DIRECTIONS.lock());
        if let Some(found) =
            known.iter().filter_map(|each| each.downcast_ref()).find(|&each| direction == *each)
        {
            return *found;
        }
        let (field, mut table) =
            (roots.field(), [0, get_table_bits::<F>()].map(|bit| direction.compute_products(bit)).concat());
        for block in (0..1 << MAX_LOG_LEN).filter(|_| uses_shifts(field)) {
            let twiddle = table[block << (MAX_LOG_LEN - 1)];
            table.extend((0..1 << MAX_LOG_LEN).map(|exponent| field.pow(twiddle, exponent)));
        }
        direction.table = table.leak();
        known.push(Box::new(direction));
        direction
    }

    /// The product for each set of the bits from `first_bit` on.
    fn compute_products(self, first_bit: u32) -> Vec<F::Word> {
        let field = self.roots.field();
        let mut products = vec![field.encode(1.into())];
        for bit in first_bit..first_bit + get_table_bits::<F>() {
            // Bit `b` contributes the root of order 2^(b + 2). One that the field lacks is never asked for.
            let root = self.roots.root((bit + 2).min(self.roots.max_log_rows()));
            let root = if self.is_inverse { field.inverse(root) } else { root };
            let with_bit: Vec<F::Word> = products.iter().map(|&product| field.mul(product, root)).collect();
            products.extend(with_bit);
        }
        products
    }
}

/// Where the two factors of `B[block]` are in a direction's table.
#[inline(always)]
pub(super) fn table_offsets<W: Word32, F: PrimeField>(block: W) -> [W; 2] {
    [
        block & W::splat((1 << get_table_bits::<F>()) - 1),
        (block >> get_table_bits::<F>()) + W::splat(1 << get_table_bits::<F>()),
    ]
}

/// The twiddles of the first of `block`'s descendants in each of the next `stages` stages, in order. The
/// other descendants' are those times `B` of their small numbers.
///
/// `entry` reads a direction's table, and `last_shift` is the shift's power in the last of the stages.
#[inline(always)]
pub(super) fn leading_twiddles<W: Word32, F: PrimeField>(
    field: F,
    entry: impl Fn(W) -> FieldLanes<W, F>,
    last_shift: Fp<W, F>,
    block: W,
    stages: u32,
) -> Vec<Fp<W, F>> {
    let [low, high] = table_offsets::<W, F>(block << stages.saturating_sub(1));
    let mut twiddles = vec![
        last_shift * Fp::from_word(field, entry(low)) * Fp::from_word(field, entry(high));
        stages as usize
    ];
    for stage in (1..twiddles.len()).rev() {
        twiddles[stage - 1] = twiddles[stage] * twiddles[stage];
    }
    twiddles
}
