//! Base 2's integer square root, `Z = floor(2 sqrt(2^64 + x)) - 2^33`, which is below 2^32.

use hashmill_lanes::{Scalar, Single, Word, Word32, Word64};

/// `x` less the least `x` whose root is `z`, which is `ceil(z^2 / 4) + z * 2^32`. It is signed, and
/// right whenever `z` is within 2^30 of the root.
#[inline(always)]
fn excess<W: Word32>(x: W::Wide, z: W) -> W::Wide {
    x - ((z.factor().mul_low(z.factor()) + W::Wide::splat(3)) >> 2) - W::pack(W::splat(0), z)
}

/// The root, given a guess that is the root or one more.
#[inline(always)]
fn settle<W: Word32>(x: W::Wide, guess: W) -> W {
    guess - (W::high(excess(x, guess)) >> 31)
}

/// By a double's square root, which is within one unit of 2^-19 of Z before rounding.
#[inline(always)]
pub(super) fn by_double(x: u64) -> u32 {
    const FRACTION: u64 = (1 << 19) - 1;
    let root = f64::from_bits(x >> 12 | 1f64.to_bits()).sqrt().to_bits();
    if (root + 2) & FRACTION > 4 {
        // The exponent's low bit falls just outside these 32.
        return (root >> 19) as u32;
    }
    settle(Scalar::new(x), Scalar::new(((root + FRACTION / 2) >> 19) as u32)).get()
}

/// By singles and one Newton step, since not every GPU has doubles. `inverse_root` may be wrong by
/// 3 units in the last place. The first estimate is then 2^13 to 2^15 too high, so never negative,
/// and the step leaves less than 1/8.
pub(super) fn by_singles<W: Single>(x: W::Wide, inverse_root: impl Fn(W) -> W) -> W {
    let single = |value: f32| W::splat(value.to_bits());
    let square = W::high(x) >> 9 | single(1.0);
    let inverse = inverse_root(square);
    let fraction = square.single_mul(inverse).single_add(single(-1.0 + 1.0 / (1 << 19) as f32));
    let estimate = fraction.single_mul(single(2f32.powi(31))).single_to_signed() << 2;
    let step = W::low(excess(x, estimate) >> 18).signed_to_single().single_mul(inverse);
    // Lifted so that truncation rounds to nearest.
    let step = step.single_mul(single(2f32.powi(-14))).single_add(single(65536.5)).single_to_signed();
    settle(x, estimate + step - W::splat(65536))
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn exact(x: u64) -> u32 {
        ((4 * ((1 << 64) + u128::from(x))).isqrt() - (1 << 33)) as u32
    }

    /// Both ends of the range, and both sides of many places where the root steps.
    pub fn edges(count: usize) -> Vec<u64> {
        let mut random = fastrand::Rng::with_seed(1);
        let roots = (1..9)
            .chain([exact(u64::MAX)])
            .chain(std::iter::repeat_with(move || exact(random.u64(..) >> random.u32(..3)).max(1)));
        let first = |z: u32| u64::from(z).pow(2).div_ceil(4) + (u64::from(z) << 32);
        [0, 1, u64::MAX]
            .into_iter()
            .chain(roots.flat_map(|z| [first(z) - 1, first(z), first(z) + (1 << 31)]))
            .take(count)
            .collect()
    }

    #[test]
    fn both_roots_are_exact_where_the_root_steps() {
        for x in edges(300_000) {
            assert_eq!(by_double(x), exact(x), "{x}");
            for error in [-3, 0, 3] {
                let inverse_root = |n: Scalar<u32>| {
                    Scalar::new(
                        (f64::from(f32::from_bits(n.get())).powf(-0.5) as f32)
                            .to_bits()
                            .wrapping_add_signed(error),
                    )
                };
                assert_eq!(by_singles(Scalar::new(x), inverse_root).get(), exact(x), "{x}");
            }
        }
    }
}
