//! A block in a 128-bit register.

#[cfg(target_arch = "aarch64")]
use fearless_simd::Neon as Baseline;
#[cfg(target_arch = "x86_64")]
use fearless_simd::Sse2 as Baseline;
use fearless_simd::{Bytes, SimdBase, SimdFloat, SimdFrom, SimdInt, f32x4, i32x4, u64x2};

use crate::operators::forward_operators;
use crate::{Quad, Scalar};

/// The proof that the architecture's baseline instructions are present.
#[inline(always)]
#[allow(unsafe_code, unused_unsafe, reason = "safe only on targets that enable the baseline statically")]
pub(super) fn baseline() -> Baseline {
    // SAFETY: every x86-64 has SSE2, and every aarch64 has NEON.
    unsafe { Baseline::assume_supported() }
}

/// A 128-bit register, which both architectures always have.
#[derive(Clone, Copy)]
pub(super) struct Block(pub u64x2<Baseline>);

forward_operators!(@binary [] Block, BitXor bitxor);
forward_operators!(@binary [] Block, BitAnd bitand);
forward_operators!(@binary [] Block, BitOr bitor);

impl Block {
    #[inline(always)]
    pub fn new(halves: [u64; 2]) -> Self {
        Self(u64x2::simd_from(baseline(), halves))
    }

    #[inline(always)]
    fn singles(self) -> f32x4<Baseline> {
        self.0.bitcast()
    }
}

impl Quad for Block {
    type Word = Scalar<u32>;

    #[inline(always)]
    fn from_halves([low, high]: [Scalar<u64>; 2]) -> Self {
        Self::new([low.get(), high.get()])
    }

    #[inline(always)]
    fn halves(self) -> [Scalar<u64>; 2] {
        let [low, high] = self.0.to_array();
        [Scalar::new(low), Scalar::new(high)]
    }

    #[inline(always)]
    fn add_halves(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }

    #[inline(always)]
    fn signed_to_singles(self) -> Self {
        Self(self.0.bitcast::<i32x4<Baseline>>().to_float::<f32x4<Baseline>>().bitcast())
    }

    #[inline(always)]
    fn singles_to_signed(self) -> Self {
        Self(self.singles().to_int::<i32x4<Baseline>>().bitcast())
    }

    #[inline(always)]
    fn singles_add(self, other: Self) -> Self {
        Self((self.singles() + other.singles()).bitcast())
    }

    #[inline(always)]
    fn singles_mul(self, other: Self) -> Self {
        Self((self.singles() * other.singles()).bitcast())
    }
}
