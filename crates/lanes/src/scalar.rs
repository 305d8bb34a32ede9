//! One-lane words: the portable implementation, and the definition of every operation.

use std::num::Wrapping;

use crate::operators::{cpu_word_items, forward_operators};
use crate::{Double, Ifma, Lanes, Quads, Transpose, Word, Word32, Word64};

/// A word of one `u32` or `u64` lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Scalar<T>(Wrapping<T>);

impl<T> Scalar<T> {
    /// The word that holds `value`.
    #[inline(always)]
    pub const fn new(value: T) -> Self {
        Self(Wrapping(value))
    }

    /// The value held.
    #[inline(always)]
    pub fn get(self) -> T {
        self.0.0
    }
}

macro_rules! scalar_word {
    ($element:ty) => {
        forward_operators!([] Scalar<$element>, shift by usize);

        impl Scalar<$element> {
            /// The same value, in a general register that the optimiser cannot see through. LLVM otherwise pairs
            /// neighbouring scalars into a vector, or does 32-bit work in 64 bits and masks it. Either can
            /// lengthen a chain of dependent steps by up to a tenth.
            #[inline(always)]
            #[allow(
                unsafe_code,
                unused_mut,
                asm_sub_register,
                reason = "an empty piece of assembly, on the architectures that have it"
            )]
            pub fn unpaired(self) -> Self {
                let mut value = self.get();
                #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
                // SAFETY: there is no instruction.
                unsafe {
                    std::arch::asm!("/* {} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags));
                }
                Self::new(value)
            }
        }

        impl Word for Scalar<$element> {
            cpu_word_items!($element);

            #[inline(always)]
            fn splat(value: $element) -> Self {
                Self::new(value)
            }
        }

        impl Lanes for Scalar<$element> {
            const COUNT: usize = 1;

            #[inline(always)]
            fn load(from: &[$element]) -> Self {
                Self::new(from[0])
            }

            #[inline(always)]
            fn store(self, to: &mut [$element]) {
                to[0] = self.get();
            }
        }
    };
}

scalar_word!(u32);
scalar_word!(u64);
forward_operators!(@binary [] Scalar<u32>, Mul mul);
forward_operators!(@binary [] Scalar<u32>, Div div);
forward_operators!(@binary [] Scalar<u32>, Rem rem);
forward_operators!(@binary [] Scalar<u64>, Div div);

impl Word32 for Scalar<u32> {
    type Wide = Scalar<u64>;

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    #[inline(always)]
    fn pack(low: Self, high: Self) -> Scalar<u64> {
        Scalar::new(u64::from(high.get()) << 32 | u64::from(low.get()))
    }

    #[inline(always)]
    fn low(wide: Scalar<u64>) -> Self {
        Self::new(wide.get() as u32)
    }

    #[inline(always)]
    fn high(wide: Scalar<u64>) -> Self {
        Self::low(wide >> 32)
    }
}

impl Word64 for Scalar<u64> {
    #[inline(always)]
    fn mul_wide(self, other: Self) -> [Self; 2] {
        let (low, high) = self.get().carrying_mul(other.get(), 0);
        [Self::new(low), Self::new(high)]
    }

    #[inline(always)]
    fn mask_less(self, other: Self) -> Self {
        Self::new(u64::from(self.get() < other.get()).wrapping_neg())
    }

    #[inline(always)]
    fn mul_low(self, other: Self) -> Self {
        Self::new(u64::from(self.get() as u32) * u64::from(other.get() as u32))
    }

    #[inline(always)]
    fn mul_low_signed(self, other: Self) -> Self {
        Self::new((i64::from(self.get() as i32) * i64::from(other.get() as i32)) as u64)
    }
}

impl Ifma for Scalar<u64> {
    #[inline(always)]
    fn add_low_product(self, a: Self, b: Self) -> Self {
        self + Self::new(a.get().wrapping_mul(b.get()) % (1 << 52))
    }

    #[inline(always)]
    fn add_high_product(self, a: Self, b: Self) -> Self {
        let [a, b] = [a, b].map(|factor| u128::from(factor.get() % (1 << 52)));
        self + Self::new(((a * b) >> 52) as u64)
    }
}

impl Double for Scalar<u64> {
    #[inline(always)]
    fn low_to_double(self) -> Self {
        Self::double(f64::from(self.get() as u32))
    }

    #[inline(always)]
    fn float_add(self, other: Self) -> Self {
        Self::double(f64::from_bits(self.get()) + f64::from_bits(other.get()))
    }

    #[inline(always)]
    fn float_sub(self, other: Self) -> Self {
        Self::double(f64::from_bits(self.get()) - f64::from_bits(other.get()))
    }

    #[inline(always)]
    fn float_mul(self, other: Self) -> Self {
        Self::double(f64::from_bits(self.get()) * f64::from_bits(other.get()))
    }

    #[inline(always)]
    fn float_mul_add(self, factor: Self, addend: Self) -> Self {
        let [a, b, c] = [self, factor, addend].map(|word| f64::from_bits(word.get()));
        Self::double(a.mul_add(b, c))
    }
}

impl Transpose for Scalar<u64> {
    #[inline(always)]
    fn transpose(_: &mut [Self; 8]) {}

    #[inline(always)]
    fn rearrange(self, _: &[u64; 8]) -> Self {
        self
    }
}

impl Quads for Scalar<u32> {
    #[inline(always)]
    fn load_quads(from: &[u32], _: usize) -> [Self; 4] {
        std::array::from_fn(|i| Self::new(from[i]))
    }

    #[inline(always)]
    fn store_quads(words: [Self; 4], to: &mut [u32], _: usize) {
        to[..4].copy_from_slice(&words.map(Self::get));
    }
}
