//! A transform of up to 32 Goldilocks values without a product, for any word.
//!
//! Modulo p, 2^96 = -1, so every root of unity of order up to 64 is a power of two. A value is four signed limbs of 24
//! bits, modulo 2^96 + 1. Sums then have no carries, and the eighth roots of unity only rename limbs. A transform of 16
//! or 32 values is one of four and then one of four or eight, with real shifts only between the two.
//!
//! # Bounds
//!
//! A limb starts below 2^24 in magnitude, and a shift leaves it below 2^25. So the outputs' limbs are below 2^29,
//! apart from the bias.

use hashmill_lanes::{Word32, Word64, reverse_index};

/// The logarithm of the most values in one transform.
pub(super) const MAX_LOG_LEN: u32 = 5;
const LIMB_BITS: u32 = 24;
/// The order of 2.
const ORDER: u32 = 8 * LIMB_BITS;
/// Plonky3's root of unity of order 64 is 2 to this power.
const ROOT_EXPONENT: u32 = 39;
/// Limbs whose value is the 2^64 that a reduction subtracts, and of which the low two outweigh any others.
/// Added to input 0, they reach every output.
const BIAS: [i32; 4] = [(1 << 30) - 1, (1 << 30) + 192, -64, 0];

#[derive(Clone, Copy)]
pub(super) struct Limbs<W>([W; 4]);

impl<W: Word32> Limbs<W> {
    /// `low + 2^32 * high`, for a signed `high` of less than 2^40 in magnitude. Its last limb is zero, which leaves the
    /// registers enough for 32 values.
    fn from_parts(low: W, high: W::Wide) -> Self {
        let mask = W::splat((1 << LIMB_BITS) - 1);
        Self([
            low & mask,
            W::low(W::pack(low, W::low(high)) >> LIMB_BITS) & mask,
            W::low(high >> 16),
            W::splat(0),
        ])
    }

    /// The value of any word.
    pub fn from_word(word: W::Wide) -> Self {
        Self::from_parts(W::low(word), W::high(word).widen())
    }

    /// The product of any two words. Its four 32-bit words count 1, 2^32, 2^32 - 1 and -1.
    pub fn from_product(a: W::Wide, b: W::Wide) -> Self {
        let [[first, second], [third, fourth]] =
            a.mul_wide(b).map(|half| [W::low(half), W::high(half)].map(W::widen));
        let low = first - third - fourth;
        let borrow = W::pack(W::high(low), W::high(low).shift_right_signed(31));
        Self::from_parts(W::low(low), second + third + borrow)
    }

    /// The canonical value of an output of [`transform`].
    pub fn to_canonical(self) -> W::Wide {
        let Self([first, second, third, fourth]) = self;
        let scale = |limb: W, factor: i32| limb.factor().mul_low_signed(W::splat(factor as u32).factor());
        // The value is `low + 2^32 * high`, since 2^72 = 2^40 - 2^8. The top half of `high` counts 2^64 = 2^32 - 1.
        let high = scale(third, 1 << 16) + scale(fourth, 1 << 8);
        let top = W::high(high);
        let low = W::pack(first - top, top) + scale(second, 1 << 24) + scale(fourth, -1 << 8);
        low.add_high_goldilocks(high)
    }

    fn combine(self, other: Self, operation: fn(W, W) -> W) -> Self {
        Self(std::array::from_fn(|index| operation(self.0[index], other.0[index])))
    }

    /// This times 2^24, `count` times.
    fn rotate(self, count: u32) -> Self {
        Self(std::array::from_fn(|index| match (index + 8 - count as usize % 8) % 8 {
            source @ ..4 => self.0[source],
            source => W::splat(0) - self.0[source - 4],
        }))
    }

    /// This times `2^exponent`.
    fn shift(self, exponent: u32) -> Self {
        let (bits, kept_bits) = (exponent % LIMB_BITS, LIMB_BITS - exponent % LIMB_BITS);
        let kept = Self(self.0.map(|limb| (limb & W::splat((1 << kept_bits) - 1)) * W::splat(1 << bits)));
        let carries = Self(self.0.map(|limb| limb.shift_right_signed(kept_bits)));
        if bits == 0 { self } else { kept.combine(carries.rotate(1), W::add) }.rotate(exponent / LIMB_BITS)
    }
}

/// The exponent of 2 that gives the root of unity of order `len`, or its inverse, to this `power`.
fn get_exponent(len: usize, power: usize, is_inverse: bool) -> u32 {
    let root = if is_inverse { ORDER - ROOT_EXPONENT } else { ROOT_EXPONENT };
    root * (64 / len * power) as u32 % ORDER
}

/// Decimation in frequency, for at most eight values.
fn transform_short<W: Word32>(values: &mut [Limbs<W>], is_inverse: bool) {
    let len = values.len();
    if len > 1 {
        let (sums, differences) = values.split_at_mut(len / 2);
        for (index, (a, b)) in sums.iter_mut().zip(&mut *differences).enumerate() {
            (*a, *b) = (
                a.combine(*b, W::add),
                a.combine(*b, W::sub).rotate(get_exponent(len, index, is_inverse) / LIMB_BITS),
            );
        }
        transform_short(sums, is_inverse);
        transform_short(differences, is_inverse);
    }
}

/// The canonical transform of `len` values, in bit-reversed order. `get_input` is called for each index just before its
/// value is used, so that few values are in their wide form at a time. The outputs are computed as they are
/// taken, so that a kernel stores the first while it computes the later ones.
pub(super) fn transform<W: Word32>(
    len: usize,
    is_inverse: bool,
    mut get_input: &mut dyn FnMut(usize) -> Limbs<W>,
) -> impl Iterator<Item = W::Wide> + use<W> {
    let outer_len = if len > 8 { 4 } else { 1 };
    let (inner_len, mut rows) = (len / outer_len, vec![Vec::new(); outer_len]);
    for offset in 0..inner_len {
        let mut column: Vec<_> = (offset..len).step_by(inner_len).map(&mut get_input).collect();
        if offset == 0 {
            column[0] = column[0].combine(Limbs(BIAS.map(|limb| W::splat(limb as u32))), W::add);
        }
        transform_short(&mut column, is_inverse);
        rows.iter_mut().zip(column).for_each(|(row, value)| row.push(value));
    }
    let finish_row = move |(index, mut row): (usize, Vec<Limbs<W>>)| {
        let frequency = reverse_index(index, outer_len.ilog2());
        for (offset, value) in row.iter_mut().enumerate() {
            *value = value.shift(get_exponent(len, offset * frequency, is_inverse));
        }
        transform_short(&mut row, is_inverse);
        row.into_iter().map(Limbs::to_canonical)
    };
    rows.into_iter().enumerate().flat_map(finish_row)
}

#[cfg(test)]
mod tests {
    use hashmill_field::{Goldilocks, RootsOfUnity};
    use hashmill_lanes::Scalar;

    use super::*;

    #[test]
    fn transform_equals_its_definition_at_boundary_values() {
        const P: u128 = 0xffff_ffff_0000_0001;
        let edges = [
            0,
            1,
            0xff_ffff,
            1 << 24,
            u32::MAX.into(),
            1 << 32,
            (1 << 48) - 1,
            P as u64 - 1,
            P as u64,
            u64::MAX,
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for case in 0..3000 {
            let (log_len, is_inverse) = (case % (MAX_LOG_LEN + 1), case / 6 % 2 == 1);
            // Few distinct values make the limbs' sums reach their bounds.
            let pool: Vec<u64> = (0..=case % 5)
                .map(|_| edges.get(random.usize(..12)).copied().unwrap_or(random.u64(..)))
                .collect();
            let pairs: Vec<[u64; 2]> =
                (0..1 << log_len).map(|_| [(); 2].map(|()| pool[random.usize(..pool.len())])).collect();
            let actual = transform::<Scalar<u32>>(pairs.len(), is_inverse, &mut |index| match pairs[index]
                .map(Scalar::new)
            {
                [a, b] if b.get() == 1 => Limbs::from_word(a),
                [a, b] => Limbs::from_product(a, b),
            });
            let root = u128::from(Goldilocks.root(log_len));
            let powers: Vec<u128> =
                std::iter::successors(Some(1), |power| Some(power * root % P)).take(pairs.len()).collect();
            for (row, word) in actual.enumerate() {
                let frequency = if is_inverse {
                    pairs.len() - reverse_index(row, log_len)
                } else {
                    reverse_index(row, log_len)
                };
                let terms = pairs.iter().enumerate().map(|(index, &[a, b])| {
                    u128::from(a) * u128::from(b) % P * powers[index * frequency % pairs.len()] % P
                });
                assert_eq!(u128::from(word.get()), terms.sum::<u128>() % P, "{pairs:x?}");
            }
        }
    }
}
