//! Poseidon2 Merkle commitments.
//!
//! [`Engine::commit`](crate::Engine::commit) builds a [`Tree`] over a matrix's rows, and
//! [`Opening::verify`] checks a row against its root.
//! [`commit_mixed`](crate::Engine::commit_mixed) takes several heights. The steps are there too:
//! [`permute`](crate::Engine::permute), [`hash_rows`](crate::Engine::hash_rows),
//! [`fold`](crate::Engine::fold) and [`tree`](crate::Engine::tree). A prover that keeps its data
//! on a GPU uses a [`DeviceHasher`].
//!
//! ```
//! use hashmill::poseidon2::Instance;
//! use hashmill::{Engine, Layout, Matrix};
//!
//! let (engine, instance) = (Engine::auto()?, Instance::Risc0);
//! let cells: Vec<u32> = (0..64 * 37).collect();
//! let matrix = Matrix::new(&cells[..], 64, 37, Layout::ColumnMajor)?;
//! let leaves = engine.hash_rows(instance, &matrix)?;
//! assert_eq!(engine.tree(instance, &leaves)?.root(), engine.commit(instance, &matrix)?.root());
//! # Ok::<(), hashmill::Error>(())
//! ```

use std::sync::Arc;

use hashmill_device::Device;
pub use hashmill_hash::Digest;
pub use hashmill_hash::poseidon2::{ArithmeticKind, Custom, DuplexPowChallenge, Instance};
#[cfg(feature = "goldilocks")]
pub use hashmill_hash::poseidon2::{GoldilocksInstance, GoldilocksPermutation};
pub use hashmill_merkle::Opening;
pub use hashmill_merkle::poseidon2::DeviceHasher;

use crate::{Engine, Result, Tuned};

/// A Merkle tree of Poseidon2 digests.
pub type Tree = hashmill_merkle::Tree<Instance>;

/// An LDE, and the tree of Poseidon2 digests over its rows.
#[cfg(feature = "transforms")]
pub type ExtendedTree = hashmill_merkle::ExtendedTree<Instance>;

impl Engine {
    /// The permutation of each run of [`width`](Instance::width) Montgomery words.
    pub fn permute(&self, instance: Instance, states: &[u32]) -> Result<Vec<u32>> {
        hashmill_merkle::poseidon2::permute(&self.runtime, instance, states)
    }

    /// A hasher with this engine's kernels on `device`, for work on the caller's buffers and streams.
    pub fn poseidon2_on(&self, device: &Device, instance: Instance) -> Result<Arc<DeviceHasher>> {
        hashmill_merkle::poseidon2::bind_hasher(&self.runtime, &self.runtime.gpu_of(device), instance)
            .map(Arc::new)
    }

    /// Times both of Poseidon2's arithmetics on each GPU, and remembers the faster. The rates are
    /// permutations a second. The CPU has nothing to choose.
    pub fn tune_poseidon2(&self) -> Result<Vec<Tuned>> {
        hashmill_hash::poseidon2::tune(&self.runtime)
    }
}
