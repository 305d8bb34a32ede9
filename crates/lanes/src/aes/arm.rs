//! ARM's AES instructions.
#![allow(unsafe_code, reason = "instructions that are detected at run time")]

use std::arch::aarch64::*;

use fearless_simd::SimdInto;

use super::block::{Block, baseline};
use super::task::AesTask;
use crate::aes_unit::{AesUnit, AesWidth};

#[inline(always)]
pub(super) fn round(state: Block, key: Block) -> Block {
    // SAFETY: see the parent module. ARM's round adds its key first, so it is given none.
    let mixed = unsafe {
        vreinterpretq_u64_u8(vaesmcq_u8(vaeseq_u8(vreinterpretq_u8_u64(state.0.into()), vdupq_n_u8(0))))
    };
    Block(mixed.simd_into(baseline())) ^ key
}

#[target_feature(enable = "aes")]
fn with_aes(task: impl AesTask) {
    task.run::<Block, Block>();
}

pub(super) fn run<T: AesTask>(unit: AesUnit, task: T) -> Option<T> {
    if unit.0 == AesWidth::Missing {
        return Some(task);
    }
    // SAFETY: a unit is only made once its feature is detected.
    unsafe { with_aes(task) };
    None
}
