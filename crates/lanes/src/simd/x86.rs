//! AVX2 and AVX-512.
#![allow(unsafe_code, reason = "instruction-set tokens and single instructions in assembly")]

use std::arch::asm;
use std::arch::x86_64::*;

use fearless_simd::{Avx2, Avx512, SimdInto};

use super::{Isa, Vector64};

/// One instruction that LLVM must leave alone. It rewrites the multiply intrinsics, for one, into
/// slower 64-bit multiplies when only part of a product is used.
macro_rules! assembly {
    ($instruction:literal, $class:ident, $a:ident, $b:ident $(, $immediate:literal)?) => {{
        let result;
        // SAFETY: the instruction reads two registers and writes one, and `kernel!` has enabled
        // its instruction set.
        unsafe {
            asm!(
                concat!($instruction, " {}, {}, {}" $(, $immediate)?),
                lateout($class) result, in($class) $a, in($class) $b,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        result
    }};
}

impl Isa for Avx2 {
    #[inline(always)]
    fn assumed() -> Self {
        // SAFETY: see the parent module.
        unsafe { Self::assume_supported() }
    }

    method!(Avx2 mul_low(a, b): u64s as __m256i = assembly!("vpmuludq", ymm_reg, a, b));
    method!(Avx2 mul_low_signed(a, b): u64s as __m256i = assembly!("vpmuldq", ymm_reg, a, b));
    // Unlike an integer shuffle, this one is free when its operand comes from memory.
    method!(Avx2 duplicate_odd(a): u32s as __m256i = _mm256_castps_si256(_mm256_movehdup_ps(_mm256_castsi256_ps(a))));
    method!(Avx2 duplicate_even(a): u32s as __m256i = _mm256_shuffle_epi32::<0xa0>(a));
    method!(Avx2 zip_low(a, b): u32s as __m256i = _mm256_unpacklo_epi32(a, b));
    method!(Avx2 zip_high(a, b): u32s as __m256i = _mm256_unpackhi_epi32(a, b));
    method!(Avx2 blend(even, odd): u32s as __m256i = _mm256_blend_epi32::<0xaa>(even, odd));

    /// AVX2 has no one-instruction shuffle across its halves, so this goes by halves.
    #[inline(always)]
    fn transpose(square: &mut [Vector64<Self>; 8]) {
        fearless_simd::kernel!(
            #[inline(always)]
            fn lowered(_isa: Avx2, a: __m256i, b: __m256i, c: __m256i, d: __m256i) -> [__m256i; 4] {
                let (even_ab, odd_ab) = (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b));
                let (even_cd, odd_cd) = (_mm256_unpacklo_epi64(c, d), _mm256_unpackhi_epi64(c, d));
                [
                    _mm256_permute2x128_si256::<0x20>(even_ab, even_cd),
                    _mm256_permute2x128_si256::<0x20>(odd_ab, odd_cd),
                    _mm256_permute2x128_si256::<0x31>(even_ab, even_cd),
                    _mm256_permute2x128_si256::<0x31>(odd_ab, odd_cd),
                ]
            }
        );
        let [a, b, c, d, ..] = *square;
        let columns = lowered(Self::assumed(), a.0.into(), b.0.into(), c.0.into(), d.0.into());
        for i in 0..4 {
            square[i].0 = columns[i].simd_into(Self::assumed());
        }
    }
}

impl Isa for Avx512 {
    const HAS_IFMA: bool = true;

    #[inline(always)]
    fn assumed() -> Self {
        // SAFETY: see the parent module.
        unsafe { Self::assume_supported() }
    }

    method!(Avx512 mul_low(a, b): u64s as __m512i = assembly!("vpmuludq", zmm_reg, a, b));
    method!(Avx512 mul_low_signed(a, b): u64s as __m512i = assembly!("vpmuldq", zmm_reg, a, b));
    // Assembly that is not `pure` may have effects, for all that LLVM knows, and so is not moved past other such.
    method!(Avx512 pinned(a): u64s as __m512i = {
        let result;
        // SAFETY: there is no instruction.
        unsafe { asm!("/* {} */", inout(zmm_reg) a => result, options(nomem, nostack, preserves_flags)) };
        result
    });
    method!(Avx512 add_low_product(sum, a, b): u64s as __m512i = _mm512_madd52lo_epu64(sum, a, b));
    method!(Avx512 add_high_product(sum, a, b): u64s as __m512i = _mm512_madd52hi_epu64(sum, a, b));
    method!(Avx512 duplicate_odd(a): u32s as __m512i = _mm512_castps_si512(_mm512_movehdup_ps(_mm512_castsi512_ps(a))));
    method!(Avx512 duplicate_even(a): u32s as __m512i = _mm512_shuffle_epi32::<0xa0>(a));
    method!(Avx512 zip_low(a, b): u32s as __m512i = _mm512_unpacklo_epi32(a, b));
    method!(Avx512 zip_high(a, b): u32s as __m512i = _mm512_unpackhi_epi32(a, b));
    method!(Avx512 blend(even, odd): u32s as __m512i = _mm512_mask_blend_epi32(0xaaaa, even, odd));
    // LLVM would merge the intrinsic with a neighbouring rotation into a slower permutation of bytes.
    method!(Avx512 rearrange(from, lanes): u64s as __m512i = assembly!("vpermq", zmm_reg, from, lanes));
}
