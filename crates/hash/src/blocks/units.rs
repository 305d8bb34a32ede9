//! Which of a processor's units do the additions of a hash.

use hashmill_lanes::{Double, Word};
use hashmill_trace::{U32, U64};

use super::BlockWord;

/// Additions of words, and exact arithmetic on signed integers of less than 2^52 in magnitude. A non-negative integer
/// has its usual bits; how a negative one is stored is up to the implementation.
pub(crate) trait Units<W: BlockWord>: Copy {
    /// `a + b`, in a hash whose other operations keep the logic unit busy.
    #[inline(always)]
    fn add_words(self, a: W, b: W) -> W {
        a + b
    }

    /// `factor * a + b`. The magnitude of `factor` is a power of two, or one less.
    fn mul_add(self, factor: i64, a: W::Wide, b: W::Wide) -> W::Wide;

    /// `a / 2^bits`, rounded either way.
    fn divide(self, a: W::Wide, bits: u32) -> W::Wide;
}

/// Two's complement, on the integer units.
#[derive(Clone, Copy)]
pub(crate) struct IntegerUnits;

impl<W: BlockWord> Units<W> for IntegerUnits {
    #[inline(always)]
    fn mul_add(self, factor: i64, a: W::Wide, b: W::Wide) -> W::Wide {
        let magnitude = factor.unsigned_abs();
        let product = if magnitude.is_power_of_two() {
            a << magnitude.ilog2()
        } else {
            (a << magnitude.bit_width()) - a
        };
        if factor < 0 { b - product } else { b + product }
    }

    #[inline(always)]
    fn divide(self, a: W::Wide, bits: u32) -> W::Wide {
        const BIAS: u64 = 1 << 62;
        ((a + W::Wide::splat(BIAS)) >> bits) - W::Wide::splat(BIAS >> bits)
    }
}

/// Subnormal doubles, which count in ones and so need no conversion.
#[derive(Clone, Copy)]
pub(crate) struct Fp64Units;

impl<W: BlockWord> Units<W> for Fp64Units {
    fn mul_add(self, factor: i64, a: W::Wide, b: W::Wide) -> W::Wide {
        match factor {
            1 => b.float_add(a),
            -1 => b.float_sub(a),
            _ => a.float_mul_add(W::Wide::double(factor as f64), b),
        }
    }

    fn divide(self, a: W::Wide, bits: u32) -> W::Wide {
        a.float_mul(W::Wide::double(1.0 / (1u64 << bits) as f64))
    }
}

/// Those of a GPU.
#[derive(Clone, Copy)]
pub(crate) struct GpuUnits {
    /// The constant 1, or else a parameter with that value. The compiler must then add on the multiplier.
    pub one: U32,
    pub uses_fp64: bool,
}

impl Units<U32> for GpuUnits {
    fn add_words(self, a: U32, b: U32) -> U32 {
        if a.is_constant() || b.is_constant() { a + b } else { a * self.one + b }
    }

    fn mul_add(self, factor: i64, a: U64, b: U64) -> U64 {
        match self.uses_fp64 {
            true => Units::<U32>::mul_add(Fp64Units, factor, a, b),
            false => Units::<U32>::mul_add(IntegerUnits, factor, a, b),
        }
    }

    fn divide(self, a: U64, bits: u32) -> U64 {
        match self.uses_fp64 {
            true => Units::<U32>::divide(Fp64Units, a, bits),
            false => Units::<U32>::divide(IntegerUnits, a, bits),
        }
    }
}
