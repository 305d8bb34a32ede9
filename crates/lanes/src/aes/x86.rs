//! AES-NI and VAES.
#![allow(unsafe_code, reason = "instructions that are detected at run time")]

use std::arch::x86_64::*;
use std::ops::BitXor;

use fearless_simd::SimdInto;

use super::block::{Block, baseline};
use super::task::{Aes, AesTask};
use crate::aes_unit::{AesUnit, AesWidth};

#[inline(always)]
pub(super) fn round(state: Block, key: Block) -> Block {
    // SAFETY: see the parent module.
    Block(unsafe { _mm_aesenc_si128(state.0.into(), key.0.into()) }.simd_into(baseline()))
}

#[derive(Clone, Copy)]
struct Pair(__m256i);

impl BitXor for Pair {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        // SAFETY: see the parent module.
        Self(unsafe { _mm256_xor_si256(self.0, other.0) })
    }
}

impl Aes for Pair {
    const COUNT: usize = 2;

    #[inline(always)]
    fn load([low, high]: [[u64; 2]; 2]) -> Self {
        // SAFETY: see the parent module.
        Self(unsafe { _mm256_set_m128i(Block::new(high).0.into(), Block::new(low).0.into()) })
    }

    #[inline(always)]
    fn store(self) -> [[u64; 2]; 2] {
        // SAFETY: both types are 32 bytes of plain integers.
        unsafe { std::mem::transmute(self.0) }
    }

    #[inline(always)]
    fn round(self, key: Self) -> Self {
        // SAFETY: see the parent module.
        Self(unsafe { _mm256_aesenc_epi128(self.0, key.0) })
    }
}

#[target_feature(enable = "aes,sse4.1")]
fn with_aes(task: impl AesTask) {
    task.run::<Block, Block>();
}

#[target_feature(enable = "aes,vaes,avx2,bmi1,bmi2")]
fn with_vaes(task: impl AesTask) {
    task.run::<Block, Pair>();
}

pub(super) fn run<T: AesTask>(unit: AesUnit, task: T) -> Option<T> {
    match unit.0 {
        AesWidth::Missing => return Some(task),
        // SAFETY: a unit is only made once its features are detected.
        AesWidth::Block => unsafe { with_aes(task) },
        // SAFETY: as above; the AVX2 level includes BMI1 and BMI2.
        AesWidth::Register => unsafe { with_vaes(task) },
    }
    None
}
