//! SIMD words, written once over the few operations that differ between instruction sets.
//!
//! The types here are private to the crate, and [`Level::run`](crate::Level::run) hands them to a
//! task only after it has detected their instruction set. Code that holds one may therefore
//! assume that set.

/// One method of [`Isa`], whose body sees its arguments as raw registers.
macro_rules! method {
    ($isa:ident $name:ident($($argument:ident),+): $vector:ident as $register:ty = $body:expr) => {
        #[inline(always)]
        fn $name($($argument: Self::$vector),+) -> Self::$vector {
            fearless_simd::kernel!(
                #[inline(always)]
                fn lowered(_isa: $isa, $($argument: $register),+) -> $register { $body }
            );
            lowered(Self::assumed(), $($argument.into()),+).simd_into(Self::assumed())
        }
    };
}

mod bits;
#[cfg(target_arch = "aarch64")]
mod neon;
mod quads;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::marker::PhantomData;

use fearless_simd::{Bytes, Select, Simd, SimdBase, SimdFloat};

use crate::operators::{cpu_word_items, forward_operators};
use crate::{Double, Ifma, Interleaved, Lanes, Machine, Scalar, Transpose, Word, Word32, Word64};

/// What `fearless_simd` has no portable operation for.
pub(crate) trait Isa: Simd {
    const HAS_IFMA: bool = false;

    /// The proof that this instruction set is present.
    fn assumed() -> Self;
    fn mul_low(a: Self::u64s, b: Self::u64s) -> Self::u64s;
    fn mul_low_signed(a: Self::u64s, b: Self::u64s) -> Self::u64s;
    /// Copies each odd lane over the even lane before it.
    fn duplicate_odd(a: Self::u32s) -> Self::u32s;
    /// Copies each even lane over the odd lane after it.
    fn duplicate_even(a: Self::u32s) -> Self::u32s;
    /// Within each four lanes, alternates the first two of `a` with those of `b`.
    fn zip_low(a: Self::u32s, b: Self::u32s) -> Self::u32s;
    /// The same for the last two.
    fn zip_high(a: Self::u32s, b: Self::u32s) -> Self::u32s;
    /// Even lanes from `even` and odd lanes from `odd`.
    fn blend(even: Self::u32s, odd: Self::u32s) -> Self::u32s;

    /// See [`Word64::pinned`].
    #[inline(always)]
    fn pinned(a: Self::u64s) -> Self::u64s {
        a
    }

    #[inline(always)]
    fn add_low_product(sum: Self::u64s, a: Self::u64s, b: Self::u64s) -> Self::u64s {
        lane_by_lane::<Self>([sum, a, b], Ifma::add_low_product)
    }

    #[inline(always)]
    fn add_high_product(sum: Self::u64s, a: Self::u64s, b: Self::u64s) -> Self::u64s {
        lane_by_lane::<Self>([sum, a, b], Ifma::add_high_product)
    }

    /// Lane `i` is lane `from[i]` of `lanes`, modulo their number.
    #[inline(always)]
    fn rearrange(from: Self::u64s, lanes: Self::u64s) -> Self::u64s {
        Self::u64s::from_fn(Self::assumed(), |lane| lanes[from[lane] as usize % Self::u64s::LEN])
    }

    /// A perfect shuffle, as often as the number of lanes has bits, is a transposition.
    #[inline(always)]
    fn transpose(square: &mut [Vector64<Self>; 8]) {
        let half = Self::u64s::LEN / 2;
        for _ in 0..Self::u64s::LEN.ilog2() {
            let before = *square;
            for i in 0..half {
                (square[2 * i].0, square[2 * i + 1].0) = before[i].0.interleave(before[half + i].0);
            }
        }
    }
}

#[inline(always)]
fn lane_by_lane<I: Isa>(
    operands: [I::u64s; 3],
    operation: impl Fn(Scalar<u64>, Scalar<u64>, Scalar<u64>) -> Scalar<u64>,
) -> I::u64s {
    I::u64s::from_fn(I::assumed(), |lane| {
        let [a, b, c] = operands.map(|operand| Scalar::new(operand[lane]));
        operation(a, b, c).get()
    })
}

pub(crate) struct Vectors<I>(PhantomData<I>);

impl<I: Isa> Machine for Vectors<I> {
    const HAS_IFMA: bool = I::HAS_IFMA;

    type Word32 = Vector32<I>;
    type Word64 = Vector64<I>;
}

macro_rules! vector_word {
    ($name:ident, $vector:ident, $element:ty) => {
        #[derive(Clone, Copy)]
        pub(crate) struct $name<I: Isa>(I::$vector);

        forward_operators!([I: Isa] $name<I>, shift by u32);

        impl<I: Isa> Word for $name<I> {
            cpu_word_items!($element);

            #[inline(always)]
            fn splat(value: $element) -> Self {
                Self(I::$vector::splat(I::assumed(), value))
            }
        }

        impl<I: Isa> Lanes for $name<I> {
            const COUNT: usize = I::$vector::LEN;

            #[inline(always)]
            fn load(from: &[$element]) -> Self {
                Self(I::$vector::from_slice(I::assumed(), &from[..Self::COUNT]))
            }

            #[inline(always)]
            fn store(self, to: &mut [$element]) {
                self.0.store_slice(&mut to[..Self::COUNT]);
            }
        }
    };
}

vector_word!(Vector32, u32s, u32);
vector_word!(Vector64, u64s, u64);
forward_operators!(@binary [I: Isa] Vector32<I>, Mul mul);

impl<I: Isa> Vector64<I> {
    #[inline(always)]
    fn from_halves(halves: I::u32s) -> Self {
        Self(halves.bitcast())
    }

    #[inline(always)]
    fn doubles(self) -> I::f64s {
        self.0.bitcast()
    }

    #[inline(always)]
    fn halves(self) -> I::u32s {
        self.0.bitcast()
    }
}

impl<I: Isa> Word64 for Vector64<I> {
    #[inline(always)]
    fn mul_low(self, other: Self) -> Self {
        Self(I::mul_low(self.0, other.0))
    }

    #[inline(always)]
    fn mul_low_signed(self, other: Self) -> Self {
        Self(I::mul_low_signed(self.0, other.0))
    }

    #[inline(always)]
    fn mask_less(self, other: Self) -> Self {
        Self(self.0.simd_lt(other.0).select(Self::splat(u64::MAX).0, Self::splat(0).0))
    }

    #[inline(always)]
    fn pinned(self) -> Self {
        Self(I::pinned(self.0))
    }
}

impl<I: Isa> Ifma for Vector64<I> {
    #[inline(always)]
    fn add_low_product(self, a: Self, b: Self) -> Self {
        Self(I::add_low_product(self.0, a.0, b.0))
    }

    #[inline(always)]
    fn add_high_product(self, a: Self, b: Self) -> Self {
        Self(I::add_high_product(self.0, a.0, b.0))
    }
}

impl<I: Isa> Transpose for Vector64<I> {
    #[inline(always)]
    fn transpose(square: &mut [Self; 8]) {
        I::transpose(square);
    }

    #[inline(always)]
    fn rearrange(self, from: &[u64; 8]) -> Self {
        Self(I::rearrange(Self::load(from).0, self.0))
    }
}

impl<I: Isa> Double for Vector64<I> {
    #[inline(always)]
    fn low_to_double(self) -> Self {
        // The low half of 2^52 counts in ones.
        let unit = Self::double((1u64 << 52) as f64);
        Self::from_halves(I::blend(self.halves(), unit.halves())).float_sub(unit)
    }

    #[inline(always)]
    fn float_add(self, other: Self) -> Self {
        Self((self.doubles() + other.doubles()).bitcast())
    }

    #[inline(always)]
    fn float_sub(self, other: Self) -> Self {
        Self((self.doubles() - other.doubles()).bitcast())
    }

    #[inline(always)]
    fn float_mul(self, other: Self) -> Self {
        Self((self.doubles() * other.doubles()).bitcast())
    }

    #[inline(always)]
    fn float_mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.doubles().mul_add_precise(factor.doubles(), addend.doubles()).bitcast())
    }
}

/// The even and the odd lanes of a [`Vector32`], widened where they stand.
type Pair<I> = Interleaved<Vector64<I>, 2>;

#[inline(always)]
fn pair<I: Isa>(even: I::u32s, odd: I::u32s) -> Pair<I> {
    Interleaved([Vector64::from_halves(even), Vector64::from_halves(odd)])
}

impl<I: Isa> Word32 for Vector32<I> {
    type Wide = Pair<I>;

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    #[inline(always)]
    fn pack(low: Self, high: Self) -> Pair<I> {
        pair(I::blend(low.0, I::duplicate_even(high.0)), I::blend(I::duplicate_odd(low.0), high.0))
    }

    #[inline(always)]
    fn low(Interleaved([even, odd]): Pair<I>) -> Self {
        Self(I::blend(even.halves(), I::duplicate_even(odd.halves())))
    }

    #[inline(always)]
    fn high(Interleaved([even, odd]): Pair<I>) -> Self {
        Self(I::blend(I::duplicate_odd(even.halves()), odd.halves()))
    }

    #[inline(always)]
    fn factor(self) -> Pair<I> {
        pair(self.0, I::duplicate_odd(self.0))
    }

    #[inline(always)]
    fn high_difference(a: Pair<I>, b: Pair<I>) -> Pair<I> {
        pair(
            I::duplicate_odd(a.0[0].halves() - b.0[0].halves()),
            I::duplicate_odd(a.0[1].halves() - b.0[1].halves()),
        )
    }
}
