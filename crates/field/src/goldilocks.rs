//! The Goldilocks field, of order p = 2^64 - 2^32 + 1. Its words are canonical values.
//!
//! Modulo p, 2^64 = 2^32 - 1 and 2^96 = -1, so a 128-bit product is reduced without a multiplication.

use hashmill_lanes::{Scalar, Word, Word32, Word64};

use crate::prime::{Encoding, PrimeField, RootsOfUnity};

const MODULUS: u64 = 0xffff_ffff_0000_0001;
/// 2^64 modulo p: what a carry is worth.
const CARRY: u64 = MODULUS.wrapping_neg();
const TWO_ADICITY: u32 = 32;
/// Plonky3's root of order 2^32.
const ROOT: u64 = 0x1856_29dc_da58_878c;

/// The integers modulo 2^64 - 2^32 + 1, with Plonky3's roots of unity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Goldilocks;

/// Any word modulo p. No word reaches 2p.
#[inline(always)]
fn reduce<W: Word64>(word: W) -> W {
    word + (W::splat(MODULUS - 1).mask_less(word) & W::splat(CARRY))
}

/// The reduced product of any two words.
#[inline(always)]
fn multiply<W: Word64>(a: W, b: W) -> W {
    let [low, high] = a.mul_wide(b);
    // Bits 64 to 95 count 2^32 - 1 each. Subtracting the negative of that, which is from 2^32 to p, leaves any word below p.
    let negated_middle = (!high).mul_low(W::splat(CARRY)) + W::splat(1 << 32);
    low.sub_goldilocks(high >> 32).sub_goldilocks(negated_middle)
}

impl Goldilocks {
    /// A word for `a * b / 2^64`, from any two words. It need not be below p, and costs less than a reduced product.
    #[inline(always)]
    pub fn mul_montgomery<W: Word64>(a: W, b: W) -> W {
        let [low, high] = a.mul_wide(b);
        // With the halves (l, h) of `low`, the quotient is (l, l + h), and this has l + h with its carry added back.
        let folded = low + low.rotate_right(32);
        high.sub_goldilocks(((low & W::splat(CARRY)) | (folded << 32)) - (folded >> 32))
    }
}

impl PrimeField for Goldilocks {
    type Word = u64;
    type Roots = Self;

    const ENCODING: Encoding = Encoding::Canonical;

    #[inline(always)]
    fn modulus(self) -> u64 {
        MODULUS
    }

    fn default_roots(self) -> Self {
        self
    }

    #[inline]
    fn encode(self, value: u64) -> u64 {
        reduce(Scalar::new(value)).get()
    }

    #[inline]
    fn decode(self, word: u64) -> u64 {
        self.encode(word)
    }

    #[inline]
    fn mul(self, a: u64, b: u64) -> u64 {
        multiply(Scalar::new(a), Scalar::new(b)).get()
    }

    /// A factor needs no preparation, so its second word is unused.
    #[inline]
    fn prepare_constant(self, value: u64) -> [u64; 2] {
        [value, 0]
    }

    #[inline(always)]
    fn reduce_lanes<W: Word32>(self, word: W::Wide) -> W::Wide {
        reduce(word)
    }

    #[inline(always)]
    fn encode_lanes<W: Word32>(self, value: W::Wide) -> W::Wide {
        reduce(value)
    }

    #[inline(always)]
    fn decode_lanes<W: Word32>(self, word: W::Wide) -> W::Wide {
        word
    }

    #[inline(always)]
    fn add_lanes<W: Word32>(self, a: W::Wide, b: W::Wide) -> W::Wide {
        a.sub_goldilocks(W::Wide::splat(MODULUS) - b)
    }

    #[inline(always)]
    fn sub_lanes<W: Word32>(self, a: W::Wide, b: W::Wide) -> W::Wide {
        a.sub_goldilocks(b)
    }

    #[inline(always)]
    fn mul_lanes<W: Word32>(self, a: W::Wide, b: W::Wide) -> W::Wide {
        multiply(a, b)
    }

    #[inline(always)]
    fn prepare_lanes<W: Word32>(self, word: W::Wide) -> [W::Wide; 2] {
        [word, W::Wide::splat(0)]
    }

    #[inline(always)]
    fn scale_lanes<W: Word32>(self, word: W::Wide, [value, _]: [W::Wide; 2]) -> W::Wide {
        multiply(word, value)
    }
}

impl RootsOfUnity for Goldilocks {
    type Field = Self;

    #[inline]
    fn field(self) -> Self {
        self
    }

    fn root(self, log_order: u32) -> u64 {
        assert!(log_order <= TWO_ADICITY, "Goldilocks has no root of unity of order 2^{log_order}");
        self.pow(ROOT, 1 << (TWO_ADICITY - log_order))
    }

    fn usual_shift(self) -> u64 {
        7
    }
}
