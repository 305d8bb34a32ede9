//! Merkle commitments with any hash.
//!
//! The methods of [`Engine`] that build trees take a [`MerkleHasher`], which selects both the field and the hash: a
//! Poseidon2 [`Instance`](crate::poseidon2::Instance), a
//! [`GoldilocksInstance`](crate::poseidon2::GoldilocksInstance), or a [`ByteHash`] over any field. A [`TreeInstance`] is any
//! of them, chosen by name.
//!
//! ```
//! use hashmill::merkle::ByteHash;
//! use hashmill::{Engine, Goldilocks, Layout, Matrix};
//!
//! let (hasher, values) = (ByteHash::Blake3.over(Goldilocks), Vec::from_iter(0..32 * 5u64));
//! let matrix = Matrix::new(&values, 32, 5, Layout::RowMajor)?;
//! let tree = Engine::auto()?.commit(hasher, &matrix)?;
//! tree.open(17)?.verify(hasher, tree.root(), 32, 5, &matrix.row(17)?)?;
//! # Ok::<(), hashmill::Error>(())
//! ```

use hashmill_device::Device;
#[cfg(feature = "bytes")]
pub use hashmill_hash::bytes::{ByteHash, ByteHasher};
pub use hashmill_hash::{Digest, MerkleHasher, SharedHasher};
#[cfg(feature = "transforms")]
pub use hashmill_merkle::ExtendedTree;
pub use hashmill_merkle::{DeviceHasher, Opening, Tree, list_sibling_slots};

#[cfg(feature = "poseidon2")]
pub use crate::tree_instance::{AnyHasher, DigestFormat, TreeInstance};
use crate::{Engine, Matrix, PrimeField, Result};

impl Engine {
    /// The Merkle tree over the rows of `matrix`. For RISC Zero's instance their number must be a power of two.
    ///
    /// A host matrix streams through the device, so it may be larger than the device's memory. The
    /// tree stays on the device if one device does the job and has the memory for it. A matrix that is
    /// already on a device is hashed there, and all work that writes it must have ended.
    pub fn commit<H: MerkleHasher<Field = F>, F: PrimeField>(
        &self,
        instance: H,
        matrix: &Matrix<'_, F::Word>,
    ) -> Result<Tree<H>> {
        self.commit_mixed(instance, std::slice::from_ref(matrix))
    }

    /// One tree over matrices of different heights, tallest first, as Plonky3 builds it.
    ///
    /// Each later matrix must be as tall as one of the tree's levels: the first one's height,
    /// halved some times and rounded up. Each node of that level is replaced by the hash of itself
    /// and its row's digest. Matrices of one height must be joined beforehand, which a
    /// [`Source`](crate::Source) can do without a copy.
    pub fn commit_mixed<H: MerkleHasher<Field = F>, F: PrimeField>(
        &self,
        instance: H,
        matrices: &[Matrix<'_, F::Word>],
    ) -> Result<Tree<H>> {
        Ok(hashmill_merkle::commit(&self.runtime, &instance, matrices)?.with_instance(instance))
    }

    /// Extends each column of `matrix` to `blowup` times its height, and commits to that LDE in
    /// bit-reversed order, as Plonky3's PCS does. `shift` is the coset's, and `None` gives the
    /// [usual one](crate::poly::RootsOfUnity::usual_shift).
    ///
    /// If one device does the job and has the memory, the LDE is computed there while the matrix is still
    /// arriving, and never comes to the host.
    #[cfg(feature = "transforms")]
    pub fn commit_extension<H: MerkleHasher<Field = F> + Clone, F: crate::poly::PolyField>(
        &self,
        instance: H,
        matrix: &Matrix<'_, F::Word>,
        blowup: usize,
        shift: Option<F::Word>,
    ) -> Result<ExtendedTree<H>> {
        let shift = shift.unwrap_or(crate::poly::RootsOfUnity::usual_shift(instance.roots()));
        hashmill_merkle::commit_lde(&self.runtime, instance, matrix, blowup, shift)
    }

    /// Bytes of device memory that [`commit`](Self::commit) takes to keep the tree on the device
    /// and stream at full speed. With less it keeps the tree on the host, in 64 bytes a row.
    pub fn commit_memory(&self, instance: impl MerkleHasher, rows: usize, columns: usize) -> Result<u64> {
        hashmill_merkle::estimate_commit_memory(&instance, rows, columns)
    }

    /// The Merkle tree over `leaves`. For RISC Zero's instance their number must be a power of two.
    pub fn tree<H: MerkleHasher>(&self, instance: H, leaves: &[Digest]) -> Result<Tree<H>> {
        Ok(hashmill_merkle::build_tree(&self.runtime, &instance, leaves)?.with_instance(instance))
    }

    /// The hash of each row of `matrix`.
    pub fn hash_rows<F: PrimeField>(
        &self,
        instance: impl MerkleHasher<Field = F>,
        matrix: &Matrix<'_, F::Word>,
    ) -> Result<Vec<Digest>> {
        hashmill_merkle::hash_rows(&self.runtime, &instance, matrix)
    }

    /// A hasher with this engine's kernels on `device`, for work on the caller's buffers and streams.
    pub fn hasher_on<H: MerkleHasher>(&self, device: &Device, instance: H) -> Result<DeviceHasher<H>> {
        hashmill_merkle::bind_hasher(&self.runtime, &self.runtime.gpu_of(device), instance)
    }

    /// The Merkle compression of each consecutive pair of `children`.
    pub fn fold(&self, instance: impl MerkleHasher, children: &[Digest]) -> Result<Vec<Digest>> {
        hashmill_merkle::compress(&self.runtime, &instance, children)
    }
}
