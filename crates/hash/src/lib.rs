//! The hashes of Merkle trees and of proofs of work, on the CPU and on a GPU.
//!
//! [`MerkleHasher`] is what trees are generic over, and [`PowGrinder`] is what a prover grinds with. A hash
//! supplies its CPU code and its two kernels; their launches and self-tests are shared.
//!
//! This crate is a part of `hashmill`, whose `Engine` is the interface for applications.
#![cfg_attr(
    not(all(
        feature = "poseidon2",
        feature = "goldilocks",
        feature = "keccak",
        feature = "blake3",
        feature = "sha256"
    )),
    allow(dead_code, unused_imports)
)]

mod batch;
#[cfg(any(feature = "bytes", all(feature = "poseidon2", feature = "goldilocks")))]
mod blocks;
#[cfg(feature = "bytes")]
pub mod bytes;
mod digest;
mod grinder;
mod hasher;

mod kernel_specs;
mod launch;
#[cfg(feature = "poseidon2")]
pub mod poseidon2;
mod signatures;

#[cfg(any(feature = "bytes", all(feature = "poseidon2", feature = "goldilocks")))]
pub use blocks::BlockPowChallenge;
pub use digest::{DIGEST_WORDS, Digest};
pub use grinder::PowGrinder;
pub use hasher::{
    BlockCost, ChildPairs, CpuContext, DeviceMerkleHasher, MerkleHasher, RowStates, SharedHasher,
};

/// Every kernel, in each of its forms, for tools that inspect them.
pub fn programs() -> Vec<hashmill_trace::Program> {
    let hashes: &[fn() -> Vec<hashmill_trace::Program>] = &[
        #[cfg(feature = "poseidon2")]
        poseidon2::programs,
        #[cfg(feature = "bytes")]
        bytes::programs,
    ];
    hashes.iter().flat_map(|programs| programs()).collect()
}
