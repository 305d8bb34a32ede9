//! Bastion, a proof of work of Joincoin: HEFTY1 of an 80-byte header, and then a [chain](crate::chain)
//! of seven hash functions with four forks.

mod cpu;
mod definition;
mod device;
mod family;
mod kernels;
mod primitives;
mod profile;
#[cfg(test)]
mod tests;

pub use definition::{CHAIN, HEADER_LEN};
pub(crate) use family::Bastion;
pub(crate) use kernels::programs;
pub use primitives::Function;
pub use profile::{STAGES, stage_times};
