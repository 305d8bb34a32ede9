//! Prime fields just below 2^31, in Montgomery form.

use bytemuck::{Pod, Zeroable};
use hashmill_lanes::{Word32, Word64, unrolled};

use crate::modulus::Modulus;
use crate::prime::{Encoding, PrimeField, RootsOfUnity};

/// The integers modulo a prime `p`, with 2^32 / 3 < p <= 2^31 - 2^23.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    modulus: u32,
    /// 2^-32 in the field.
    radix_inverse: u32,
    /// 1 / p modulo 2^32, for Montgomery's reduction.
    modulus_inverse: u32,
    /// 2^32 in the field.
    radix: Multiplier,
}

/// A constant, prepared for Shoup's multiplication: one high product and two low ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Multiplier {
    /// The constant, canonical.
    pub value: u32,
    /// `value * 2^32 / p`, rounded down.
    pub quotient: u32,
}

/// 1 / `odd` modulo 2^64.
const fn inverse_of_odd(odd: u64) -> u64 {
    // Each of Newton's steps doubles the correct bits, and an odd number is its own inverse modulo 8.
    let mut inverse = odd;
    while odd.wrapping_mul(inverse) != 1 {
        inverse = inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse)));
    }
    inverse
}

impl Field {
    /// p = 15 * 2^27 + 1.
    pub const BABY_BEAR: Self = Self::new(0x7800_0001);
    /// p = 127 * 2^24 + 1.
    pub const KOALA_BEAR: Self = Self::new(0x7f00_0001);

    const fn new(modulus: u32) -> Self {
        assert!(u32::MAX / 3 < modulus && modulus <= (1 << 31) - (1 << 23));
        let modulus_inverse = inverse_of_odd(modulus as u64) as u32;
        let field =
            Self { modulus, radix_inverse: 0, modulus_inverse, radix: Multiplier { value: 0, quotient: 0 } };
        let radix = field.to_montgomery(1);
        Self { radix_inverse: field.inverse(radix), radix: field.multiplier(radix), ..field }
    }

    /// 1 / p modulo 2^64, for Montgomery's reduction in a wider radix.
    pub const fn wide_modulus_inverse(self) -> u64 {
        inverse_of_odd(self.modulus as u64)
    }

    /// The prime `p`.
    #[inline(always)]
    pub const fn modulus(self) -> u32 {
        self.modulus
    }

    /// The constants of its arithmetic in each lane of `W`.
    #[inline(always)]
    pub fn splat<W: Word32>(self) -> Modulus<W> {
        Modulus::new(self.modulus, self.modulus_inverse)
    }

    /// The Montgomery word of a canonical value.
    pub const fn to_montgomery(self, value: u32) -> u32 {
        (((value as u64) << 32) % self.modulus as u64) as u32
    }

    /// The canonical value of a Montgomery word.
    pub const fn to_canonical(self, word: u32) -> u32 {
        self.mul(word, self.radix_inverse)
    }

    /// `value`, which is below p, prepared for multiplying many words by it.
    pub const fn multiplier(self, value: u32) -> Multiplier {
        Multiplier { value, quotient: (((value as u64) << 32) / self.modulus as u64) as u32 }
    }

    /// `a + b`.
    pub const fn add(self, a: u32, b: u32) -> u32 {
        ((a as u64 + b as u64) % self.modulus as u64) as u32
    }

    /// `a - b`.
    pub const fn sub(self, a: u32, b: u32) -> u32 {
        self.add(a, self.modulus - b % self.modulus)
    }

    /// `a * b`.
    pub const fn mul(self, a: u32, b: u32) -> u32 {
        (a as u64 * b as u64 % self.modulus as u64) as u32
    }

    /// `base` to the power of `exponent`.
    pub const fn pow(self, mut base: u32, mut exponent: u32) -> u32 {
        let mut power = 1;
        while exponent > 0 {
            if exponent & 1 == 1 {
                power = self.mul(power, base);
            }
            (base, exponent) = (self.mul(base, base), exponent >> 1);
        }
        power
    }

    /// `1 / value`, or zero for zero.
    pub const fn inverse(self, value: u32) -> u32 {
        self.pow(value, self.modulus - 2)
    }
}

impl PrimeField for Field {
    type Word = u32;
    type Roots = Roots;

    const ENCODING: Encoding = Encoding::Montgomery;

    #[inline(always)]
    fn modulus(self) -> u32 {
        self.modulus
    }

    fn default_roots(self) -> Roots {
        if self == Self::KOALA_BEAR { Roots::KoalaBear } else { Roots::BabyBear }
    }

    #[inline]
    fn encode(self, value: u32) -> u32 {
        self.to_montgomery(value)
    }

    #[inline]
    fn decode(self, word: u32) -> u32 {
        self.to_canonical(word)
    }

    #[inline]
    fn mul(self, a: u32, b: u32) -> u32 {
        Self::mul(self, a, b)
    }

    #[inline]
    fn prepare_constant(self, value: u32) -> [u32; 2] {
        let Multiplier { value, quotient } = self.multiplier(value);
        [value, quotient]
    }

    #[inline(always)]
    fn reduce_lanes<W: Word32>(self, word: W) -> W {
        self.splat().reduce(word)
    }

    #[inline(always)]
    fn encode_lanes<W: Word32>(self, value: W) -> W {
        self.scale_lanes(value, [W::splat(self.radix.value), W::splat(self.radix.quotient)])
    }

    #[inline(always)]
    fn decode_lanes<W: Word32>(self, word: W) -> W {
        self.splat::<W>().shrink_sum(word.widen())
    }

    #[inline(always)]
    fn add_lanes<W: Word32>(self, a: W, b: W) -> W {
        self.splat().add(a, b)
    }

    #[inline(always)]
    fn sub_lanes<W: Word32>(self, a: W, b: W) -> W {
        self.splat().sub(a, b)
    }

    #[inline(always)]
    fn mul_lanes<W: Word32>(self, a: W, b: W) -> W {
        let modulus = self.splat::<W>();
        modulus.unsigned(modulus.shrink(a.factor().mul_low(b.factor())))
    }

    /// Four products of reduced words fit 64 bits, so they share one reduction.
    #[inline(always)]
    fn sum_products<W: Word32>(self, pairs: &[[W; 2]; 4], count: usize) -> W {
        if count == 1 {
            return self.mul_lanes(pairs[0][0], pairs[0][1]);
        }
        let mut sum = pairs[0][0].factor().mul_low(pairs[0][1].factor());
        unrolled!(index in [1, 2, 3] {
            if index < count {
                sum = sum + pairs[index][0].factor().mul_low(pairs[index][1].factor());
            }
        });
        self.splat::<W>().shrink_sum(sum)
    }

    /// The two parts of a [`Multiplier`], without a division. With the Montgomery word `m`,
    /// `value * 2^32 = quotient * p + m`. Modulo 2^32 that gives the quotient, and the high half of the right
    /// side is then the value.
    #[inline(always)]
    fn prepare_lanes<W: Word32>(self, word: W) -> [W; 2] {
        let quotient = word * W::splat(self.modulus_inverse.wrapping_neg());
        [quotient.mul_high(W::splat(self.modulus)) + W::splat(1), quotient]
    }

    #[inline(always)]
    fn scale_lanes<W: Word32>(self, word: W, [value, quotient]: [W; 2]) -> W {
        self.splat().scale(word, value, quotient)
    }

    /// Both results are below 2p. A kernel takes the offsets as arguments, so each result is one addition of
    /// three terms, which a GPU's compiler can neither split nor assign to the multiplier, its busiest unit.
    #[inline(always)]
    fn add_and_sub_unreduced<W: Word32>(self, [a, b]: [W; 2], [zero, p]: [W; 2]) -> [W; 2] {
        [a + b + zero, a - b + p]
    }

    #[inline(always)]
    fn finish_reduction<W: Word32>(self, word: W) -> W {
        self.splat().below_p(word)
    }
}

/// A 31-bit field, and its choice of a root of unity for each order that is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Roots {
    /// RISC Zero's, in BabyBear: the powers of 137, whose order is 2^27.
    Risc0,
    /// Plonky3's in BabyBear: the powers of 0x1a427a41, whose order is 2^27.
    BabyBear,
    /// Plonky3's in KoalaBear: the powers of 0x6ac49f88, whose order is 2^24.
    KoalaBear,
}

impl Roots {
    /// Every choice.
    pub const ALL: [Self; 3] = [Self::Risc0, Self::BabyBear, Self::KoalaBear];

    /// The field.
    #[inline]
    pub const fn field(self) -> Field {
        match self {
            Self::Risc0 | Self::BabyBear => Field::BABY_BEAR,
            Self::KoalaBear => Field::KOALA_BEAR,
        }
    }

    /// The logarithm of the largest order, which is that of the most rows in a transform.
    pub const fn two_adicity(self) -> u32 {
        (self.field().modulus() - 1).trailing_zeros()
    }

    /// The canonical root of order `2^log_order`.
    ///
    /// # Panics
    ///
    /// If `log_order` is above the [`two_adicity`](Self::two_adicity).
    pub const fn root(self, log_order: u32) -> u32 {
        assert!(log_order <= self.two_adicity(), "the field has no root of unity of that order");
        let of_largest_order = match self {
            Self::Risc0 => 137,
            Self::BabyBear => 0x1a42_7a41,
            Self::KoalaBear => 0x6ac4_9f88,
        };
        self.field().pow(of_largest_order, 1 << (self.two_adicity() - log_order))
    }

    /// The canonical shift of the coset to which these provers extend a trace.
    pub const fn usual_shift(self) -> u32 {
        match self {
            Self::Risc0 | Self::KoalaBear => 3,
            Self::BabyBear => 31,
        }
    }
}

impl RootsOfUnity for Roots {
    type Field = Field;

    #[inline]
    fn field(self) -> Field {
        Self::field(self)
    }

    fn root(self, log_order: u32) -> u32 {
        Self::root(self, log_order)
    }

    fn usual_shift(self) -> u32 {
        Self::usual_shift(self)
    }
}
