//! The bit, byte and table operations of SIMD words.
//!
//! Which instruction set `I` is, is known at compile time, so each test of it here folds away.

use fearless_simd::{Bytes as _, Select, SimdBase};

use super::{Isa, Vector32, Vector64};
use crate::{AesUnit, Bits, Bytes, Tables, Word};

/// Runs `$kernel` on `$vector` if `I` is the instruction set that `$is` asks for.
macro_rules! natively {
    ($is:ident, $native:ident, $kernel:ident($vector:expr $(, $argument:expr)*)) => {
        I::assumed().level().$is().map(
            #[inline(always)]
            |isa| {
                let register = fearless_simd::$native::from_slice(isa, $vector.as_slice());
                let result: fearless_simd::$native<_> =
                    fearless_simd::SimdInto::simd_into(native::$kernel(isa, register.into() $(, $argument)*), isa);
                SimdBase::from_slice(I::assumed(), result.as_slice())
            },
        )
    };
}

#[inline(always)]
fn double_bytes<I: Isa>(bytes: I::u8s, polynomial: u8) -> I::u8s {
    #[cfg(target_arch = "x86_64")]
    if let Some(doubled) = natively!(as_avx512, u8x64, double_bytes(bytes, polynomial)) {
        return doubled;
    }
    let carries = bytes.bitcast::<I::i8s>().simd_lt(I::i8s::splat(I::assumed(), 0));
    (bytes + bytes) ^ carries.select(I::u8s::splat(I::assumed(), polynomial), I::u8s::splat(I::assumed(), 0))
}

#[inline(always)]
fn in_each_block<I: Isa>(table: &[u8; 16]) -> I::u8s {
    I::u8s::block_splat(fearless_simd::u8x16::from_slice(I::assumed(), table))
}

/// For each nibble, the XOR of those of its bits that are in `among`, as a mask.
const fn parity_masks(among: usize) -> [u8; 16] {
    let (mut masks, mut nibble) = ([0; 16], 0);
    while nibble < 16 {
        masks[nibble] = (nibble & among).count_ones() as u8 % 2 * 0xff;
        nibble += 1;
    }
    masks
}

impl<I: Isa> Bits for Vector32<I> {
    #[inline(always)]
    fn shift_left_by(self, counts: Self) -> Self {
        Self(self.0 << (counts.0 & 31))
    }

    #[inline(always)]
    fn shift_right_by(self, counts: Self) -> Self {
        Self(self.0 >> (counts.0 & 31))
    }

    #[inline(always)]
    fn rotate_right_by(self, counts: Self) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(rotated) = natively!(as_avx512, u32x16, rotate(self.0, counts.0.as_slice())) {
            return Self(rotated);
        }
        // On AVX2 and NEON a shift by 32 gives zero.
        let counts = counts & Self::splat(31);
        Self((self.0 >> counts.0) | (self.0 << (Self::splat(32) - counts).0))
    }

    #[inline(always)]
    fn parities(self) -> [Self; 2] {
        #[cfg(target_arch = "x86_64")]
        if I::assumed().level().as_avx512().is_some() {
            use fearless_simd::SimdInt;
            let (all, even) = (Self(self.0.count_ones()), Self((self.0 & 0x5555_5555).count_ones()));
            let (zero, one) = (Self::splat(0), Self::splat(1));
            return [zero - (all & one), zero - (even & one)];
        }
        // Rotations leave the fold in every byte, so one look-up gives a whole mask.
        let halves = self ^ self.rotate_right(16);
        let bytes = halves ^ halves.rotate_right(8);
        let nibbles = ((bytes ^ (bytes >> 4)) & Self::splat(0x0f0f_0f0f)).0.to_bytes();
        let (all, even) =
            (in_each_block::<I>(&const { parity_masks(15) }), in_each_block::<I>(&const { parity_masks(5) }));
        [
            Self(all.swizzle_dyn_within_blocks(nibbles).bitcast()),
            Self(even.swizzle_dyn_within_blocks(nibbles).bitcast()),
        ]
    }

    #[inline(always)]
    fn double_bytes(self, polynomial: u8) -> Self {
        Self(double_bytes::<I>(self.0.to_bytes(), polynomial).bitcast())
    }
}

impl<I: Isa> Bytes for Vector64<I> {
    #[inline(always)]
    fn double_bytes(self, polynomial: u8) -> Self {
        Self(double_bytes::<I>(self.0.to_bytes(), polynomial).bitcast())
    }

    #[inline(always)]
    fn look_up_nibbles(self, table: &[u8; 16]) -> Self {
        Self(in_each_block::<I>(table).swizzle_dyn_within_blocks(self.0.to_bytes()).bitcast())
    }
}

/// The instructions include ShiftRows, which would mix lanes, so this undoes it beforehand.
const UNSHIFT_ROWS: [u8; 16] = [0, 13, 10, 7, 4, 1, 14, 11, 8, 5, 2, 15, 12, 9, 6, 3];

#[inline(always)]
fn aes_round<I: Isa>(blocks: I::u8s, mix: bool, unit: AesUnit) -> Option<I::u8s> {
    #[cfg(target_arch = "x86_64")]
    return match natively!(as_avx512, u8x64, aes_avx512(blocks, mix)) {
        None => natively!(as_avx2, u8x32, aes_avx2(blocks, mix, unit)),
        done => done,
    };
    #[cfg(target_arch = "aarch64")]
    return natively!(as_neon, u8x16, aes(blocks, mix, unit));
}

impl<I: Isa> Tables for Vector32<I> {
    #[inline(always)]
    fn look_up(self, table: &[u32; 8]) -> Self {
        #[cfg(target_arch = "x86_64")]
        let found = match natively!(as_avx512, u32x16, look_up_avx512(self.0, table)) {
            None => natively!(as_avx2, u32x8, look_up_avx2(self.0, table)),
            done => done,
        };
        #[cfg(target_arch = "aarch64")]
        let found = natively!(as_neon, u32x4, look_up(self.0, table));
        Self(found.expect("every instruction set is listed"))
    }

    #[inline(always)]
    fn aes_columns<const MIX: bool>(mut columns: [Self; 4], unit: AesUnit) -> Option<[Self; 4]> {
        if unit.0 == crate::aes_unit::AesWidth::Missing {
            return None;
        }
        for column in &mut columns {
            let blocks = column.0.to_bytes().swizzle_dyn_within_blocks(in_each_block::<I>(&UNSHIFT_ROWS));
            column.0 = aes_round::<I>(blocks, MIX, unit)?.bitcast();
        }
        Some(columns)
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code, reason = "AES instructions, which the AVX2 level does not enable")]
mod native {
    use std::arch::asm;
    use std::arch::x86_64::*;

    use fearless_simd::{SimdBase, kernel, u32x8, u32x16};

    use crate::AesUnit;
    use crate::aes_unit::AesWidth;

    /// An intrinsic could not be inlined into a function that lacks its feature.
    macro_rules! round {
        ($class:ident, $blocks:expr, $key:expr, $mix:ident) => {
            if $mix { round!("vaesenc", $class, $blocks, $key) } else { round!("vaesenclast", $class, $blocks, $key) }
        };
        ($instruction:literal, $class:ident, $blocks:expr, $key:expr) => {{
            let result;
            // SAFETY: the instruction touches only registers, and an `AesUnit` vouches for it. The
            // block is not `pure`, so that it cannot be moved ahead of that test.
            unsafe {
                asm!(
                    concat!($instruction, " {}, {}, {}"),
                    lateout($class) result, in($class) $blocks, in($class) $key,
                    options(nomem, nostack, preserves_flags),
                );
            }
            result
        }};
    }

    kernel!(
        #[inline(always)]
        pub(super) fn aes_avx2(_isa: Avx2, blocks: __m256i, mix: bool, unit: AesUnit) -> __m256i {
            if unit.0 == AesWidth::Register {
                return round!(ymm_reg, blocks, _mm256_setzero_si256(), mix);
            }
            let (low, high) = (_mm256_castsi256_si128(blocks), _mm256_extracti128_si256::<1>(blocks));
            let key = _mm_setzero_si128();
            _mm256_set_m128i(round!(xmm_reg, high, key, mix), round!(xmm_reg, low, key, mix))
        }
    );

    kernel!(
        #[inline(always)]
        pub(super) fn aes_avx512(_isa: Avx512, blocks: __m512i, mix: bool) -> __m512i {
            let key = _mm512_setzero_si512();
            if mix { _mm512_aesenc_epi128(blocks, key) } else { _mm512_aesenclast_epi128(blocks, key) }
        }
    );

    kernel!(
        #[inline(always)]
        pub(super) fn look_up_avx2(isa: Avx2, indices: __m256i, table: &[u32; 8]) -> __m256i {
            _mm256_permutevar8x32_epi32(u32x8::from_slice(isa, table).into(), indices)
        }
    );

    kernel!(
        #[inline(always)]
        pub(super) fn look_up_avx512(isa: Avx512, indices: __m512i, table: &[u32; 8]) -> __m512i {
            _mm512_permutexvar_epi32(indices, _mm512_broadcast_i32x8(u32x8::from_slice(isa, table).into()))
        }
    );

    kernel!(
        #[inline(always)]
        pub(super) fn rotate(isa: Avx512, words: __m512i, counts: &[u32]) -> __m512i {
            _mm512_rorv_epi32(words, u32x16::from_slice(isa, counts).into())
        }
    );

    kernel!(
        #[inline(always)]
        pub(super) fn double_bytes(_isa: Avx512, bytes: __m512i, polynomial: u8) -> __m512i {
            // Byte 7 - i of the matrix names the bits that sum to bit i: bit i - 1, and maybe bit 7.
            let mut matrix = 0x0001_0204_0810_2040u64;
            for bit in 0..8 {
                matrix |= u64::from(polynomial >> bit & 1) << (63 - 8 * bit);
            }
            _mm512_gf2p8affine_epi64_epi8::<0>(bytes, _mm512_set1_epi64(matrix as i64))
        }
    );
}

#[cfg(target_arch = "aarch64")]
#[allow(unsafe_code, reason = "AES instructions, which the NEON level does not enable")]
mod native {
    use std::arch::aarch64::*;
    use std::arch::asm;

    use fearless_simd::{SimdBase, kernel, u32x4};

    use crate::AesUnit;

    /// An intrinsic could not be inlined into a function that lacks its feature.
    macro_rules! round {
        ($block:ident, $($instruction:literal),+) => {
            // SAFETY: the instructions touch only registers, and an `AesUnit` vouches for them. The
            // block is not `pure`, so that it cannot be moved ahead of that test.
            unsafe {
                asm!(
                    ".arch_extension aes", $($instruction),+,
                    inout(vreg) $block, in(vreg) vdupq_n_u8(0),
                    options(nomem, nostack, preserves_flags),
                )
            }
        };
    }

    kernel!(
        #[inline(always)]
        pub(super) fn aes(_isa: Neon, block: uint8x16_t, mix: bool, _unit: AesUnit) -> uint8x16_t {
            let mut block = block;
            match mix {
                true => round!(block, "aese {0:v}.16b, {1:v}.16b", "aesmc {0:v}.16b, {0:v}.16b"),
                false => round!(block, "aese {0:v}.16b, {1:v}.16b"),
            }
            block
        }
    );

    kernel!(
        #[inline(always)]
        pub(super) fn look_up(isa: Neon, indices: uint32x4_t, table: &[u32; 8]) -> uint32x4_t {
            let low = vreinterpretq_u8_u32(u32x4::from_slice(isa, &table[..4]).into());
            let high = vreinterpretq_u8_u32(u32x4::from_slice(isa, &table[4..]).into());
            let bytes =
                vmlaq_n_u32(vdupq_n_u32(0x0302_0100), vandq_u32(indices, vdupq_n_u32(7)), 0x0404_0404);
            vreinterpretq_u32_u8(vqtbl2q_u8(uint8x16x2_t(low, high), vreinterpretq_u8_u32(bytes)))
        }
    );
}
