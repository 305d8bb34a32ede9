//! Merkle trees over matrices, for any [`MerkleHasher`](hashmill_hash::MerkleHasher).
//!
//! There is one [`Tree`], and one [`CommitPipeline`] that builds it on a device. Rows reach the pipeline in tiles
//! that are hashed and dropped, or in column ranges that are extended and kept.
//!
//! This crate is a part of `hashmill`, whose `Engine` is the interface for applications.

mod commit;
mod device_hasher;
#[cfg(feature = "lde")]
mod extended_tree;
mod heap;
mod jobs;
#[cfg(feature = "lde")]
mod lde;
mod lifted;
mod opening;
mod pipeline;
#[cfg(feature = "poseidon2")]
pub mod poseidon2;
mod shape;
mod tiling;
mod tree;

pub use commit::{build_tree, commit, estimate_commit_memory};
pub use device_hasher::{DeviceHasher, bind_hasher};
#[cfg(feature = "lde")]
pub use extended_tree::{ExtendedTree, commit_lde};
pub use jobs::{compress, hash_rows};
#[cfg(feature = "lde")]
pub use lde::{CommitInput, estimate_upload_memory, extend};
pub use opening::Opening;
pub use pipeline::CommitPipeline;
pub use shape::{ensure_cap_binds, list_sibling_slots};
pub use tree::Tree;
