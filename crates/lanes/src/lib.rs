//! Words: the types over which hashmill's arithmetic is written once.
//!
//! A function generic over [`Word32`] or [`Word64`] computes one hash when given a [`Scalar`], a
//! hash in each lane when given a SIMD word through [`Level::run`], and records a GPU kernel when
//! given the words of `hashmill-trace`.
//!
//! Every function and closure between [`Task::run`] and a word's operations must be
//! `#[inline(always)]`. One that is not is compiled without the instruction set, and each
//! operation in it becomes a call.

mod aes;
mod aes_unit;
mod bits;
mod constants;
mod dispatch;
mod interleaved;
mod machine;
mod operators;
mod prefetch;
mod quad;
mod reversal;
mod scalar;
mod simd;
mod unrolled;
mod word;

pub use aes::{Aes, AesTask};
pub use aes_unit::AesUnit;
pub use bits::{Bits, Bytes, Tables};
pub use constants::compute_prime_roots;
pub use dispatch::{IS_OPTIMISED, Level};
pub use interleaved::Interleaved;
pub use machine::{Machine, Task};
pub use prefetch::{copy_past_cache, prefetch};
pub use quad::{Quad, Single, Words};
pub use reversal::{reverse_bits, reverse_index};
pub use scalar::Scalar;
pub use word::{Double, Ifma, Lanes, Quads, Transpose, Word, Word32, Word64};
