//! The butterfly, for any word.

use hashmill_field::{Factor, PrimeField, Unreduced};
use hashmill_lanes::Word32;

/// `(a + twiddle * b, a - twiddle * b)`. Neither result is reduced until its next use, and a product
/// needs no reduced input at all.
#[inline(always)]
fn butterfly<W: Word32, F: PrimeField>(
    a: Unreduced<W, F>,
    b: Unreduced<W, F>,
    twiddle: Factor<W, F>,
    offsets: [W; 2],
) -> (Unreduced<W, F>, Unreduced<W, F>) {
    let (a, product) = (a.reduce(), b * twiddle);
    a.add_and_sub_unreduced(product, offsets)
}

/// One stage on values in registers. They are `blocks` blocks, and `twiddle` gives each one's.
/// See [`Fp::add_and_sub_unreduced`](hashmill_field::Fp::add_and_sub_unreduced) for the `offsets`.
#[inline(always)]
pub(super) fn stage<W: Word32, F: PrimeField>(
    values: &mut [Unreduced<W, F>],
    blocks: usize,
    offsets: [W; 2],
    mut twiddle: impl FnMut(usize) -> Factor<W, F>,
) {
    let half = values.len() / blocks / 2;
    for block in 0..blocks {
        let twiddle = twiddle(block);
        for i in 2 * block * half..(2 * block + 1) * half {
            (values[i], values[i + half]) = butterfly(values[i], values[i + half], twiddle, offsets);
        }
    }
}
