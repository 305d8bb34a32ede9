//! NEON.

use std::arch::aarch64::*;

use fearless_simd::{Neon, SimdInto};

use super::Isa;

impl Isa for Neon {
    #[inline(always)]
    #[allow(unsafe_code, unused_unsafe, reason = "safe only on targets that enable NEON statically")]
    fn assumed() -> Self {
        // SAFETY: see the parent module.
        unsafe { Self::assume_supported() }
    }

    method!(Neon mul_low(a, b): u64s as uint64x2_t = vmull_u32(vmovn_u64(a), vmovn_u64(b)));
    method!(Neon mul_low_signed(a, b): u64s as uint64x2_t = vreinterpretq_u64_s64(vmull_s32(
        vreinterpret_s32_u32(vmovn_u64(a)),
        vreinterpret_s32_u32(vmovn_u64(b)),
    )));
    method!(Neon duplicate_odd(a): u32s as uint32x4_t = vtrn2q_u32(a, a));
    method!(Neon duplicate_even(a): u32s as uint32x4_t = vtrn1q_u32(a, a));
    method!(Neon zip_low(a, b): u32s as uint32x4_t = vzip1q_u32(a, b));
    method!(Neon zip_high(a, b): u32s as uint32x4_t = vzip2q_u32(a, b));
    method!(Neon blend(even, odd): u32s as uint32x4_t = vtrn1q_u32(even, vtrn2q_u32(odd, odd)));
}
