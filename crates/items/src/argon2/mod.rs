//! Argon2, as in RFC 9106.

mod blake2b;
mod block;
mod blocks;
mod cpu;
mod family;
mod gpu;
mod indexing;
mod kernels;
mod mixing;
mod setup;
mod squares;

pub(crate) use family::Argon2;
pub(crate) use family::plan_programs;
pub(crate) use kernels::programs;
