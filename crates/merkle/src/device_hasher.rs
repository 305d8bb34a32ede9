//! Trees on the caller's device buffers and stream.

use std::sync::Arc;

use hashmill_device::{Buffer, Stream};
use hashmill_error::{Result, ShapeError, require};
use hashmill_field::PrimeField;
use hashmill_hash::{ChildPairs, DeviceMerkleHasher, Digest, MerkleHasher, RowStates};
use hashmill_matrix::{Cells, Matrix};
use hashmill_runtime::{Gpu, Runtime};

use crate::heap::Heap;
use crate::jobs::ensure_encoding;
use crate::shape::count_leaf_slots;
use crate::tree::Tree;

/// The word of the elements that `H` hashes.
pub(crate) type Word<H> = <<H as MerkleHasher>::Field as PrimeField>::Word;

fn ensure_disjoint<A, B>(input: &Buffer<A>, output: &Buffer<B>) -> Result<()> {
    require(!input.overlaps(output), ShapeError::Overlap { first: "the output", second: "the input" })
}

/// One hash on one device. Its methods queue work on the given stream, copy nothing, and
/// return without waiting.
///
/// The first use of each kernel compiles it and checks it against the CPU, which does wait;
/// [`prepare`](Self::prepare) does that ahead of time. Since these methods cannot report on the
/// data, a word that is not below the modulus is taken modulo it. Buffers of digests must be
/// aligned to 16 bytes, and an output must not overlap its input.
#[derive(Clone)]
pub struct DeviceHasher<H: MerkleHasher> {
    instance: H,
    kernels: Arc<dyn DeviceMerkleHasher<Word<H>>>,
}

/// A hasher that shares the kernels of `gpu`, in the form that the settings of `runtime` select.
pub fn bind_hasher<H: MerkleHasher>(
    runtime: &Runtime,
    gpu: &Arc<Gpu>,
    instance: H,
) -> Result<DeviceHasher<H>> {
    Ok(DeviceHasher { kernels: instance.bind(runtime, gpu)?.into(), instance })
}

impl<H: MerkleHasher + Clone> DeviceHasher<H> {
    #[cfg(feature = "poseidon2")]
    pub(crate) fn from_kernels(instance: H, kernels: Arc<dyn DeviceMerkleHasher<Word<H>>>) -> Self {
        Self { instance, kernels }
    }

    /// The hash.
    pub fn instance(&self) -> H {
        self.instance.clone()
    }

    /// Compiles and checks every kernel that hashes words in the field's own encoding.
    pub fn prepare(&self) -> Result<()> {
        self.kernels.prepare()
    }

    /// Writes the hash of each row of `matrix`, which is on this device, to `digests`.
    pub fn hash_rows(
        &self,
        stream: &Stream,
        matrix: &Matrix<'_, Word<H>>,
        digests: &Buffer<Digest>,
    ) -> Result<()> {
        ensure_encoding::<H::Field>(matrix)?;
        // One column range needs no state, and nobody reads the report of a word outside the field.
        let unused: Buffer<u32> = stream.allocate(1)?;
        let rows = RowStates { digests: digests.clone(), outside: unused.clone(), states: unused };
        self.kernels.finalize(stream, matrix, 0, &rows)
    }

    /// Writes the compression of each consecutive pair of `children` to `parents`.
    pub fn fold(&self, stream: &Stream, children: &Buffer<Digest>, parents: &Buffer<Digest>) -> Result<()> {
        ShapeError::ensure_equal("the number of children", 2 * parents.len(), children.len())?;
        ensure_disjoint(children, parents)?;
        self.kernels.compress(stream, ChildPairs::Adjacent(children), parents, 0..parents.len(), 1).map(drop)
    }

    /// Completes a tree whose leaves are the second half of `nodes`. The root goes to slot 1, and
    /// the children of slot `i` are at `2i` and `2i + 1`; slot 0 is left alone.
    pub fn build_tree(&self, stream: &Stream, nodes: &Buffer<Digest>) -> Result<()> {
        let leaves = ShapeError::ensure_multiple("the number of a tree's slots", 2, nodes.len())?;
        let depth = ShapeError::ensure_power_of_two("the number of a heap's leaves", leaves)?;
        Heap { kernels: &*self.kernels, stream, nodes }.compress_levels(leaves, depth)
    }

    /// Hashes the rows of `matrix` into the second half of `nodes`, then builds the tree. `nodes`
    /// has two slots for each row, after the rows are rounded up to a power of two.
    pub fn commit(
        &self,
        stream: &Stream,
        matrix: &Matrix<'_, Word<H>>,
        nodes: &Buffer<Digest>,
    ) -> Result<()> {
        let (rows, heap) = (matrix.rows(), Heap { kernels: &*self.kernels, stream, nodes });
        let leaves = self.count_leaf_slots(nodes, rows)?;
        if let Cells::Device(elements) = matrix.cells() {
            ensure_disjoint(elements, nodes)?;
        }
        if rows < leaves {
            stream.clear(&nodes.view(1..)?)?;
        }
        self.hash_rows(stream, matrix, &heap.view_level(rows)?)?;
        heap.compress_levels(rows, leaves.ilog2())
    }

    /// The tree of `rows` rows that [`commit`](Self::commit) or [`build_tree`](Self::build_tree) is building in
    /// `nodes`, from which rows can be opened. It waits for `stream`, and copies only the root.
    pub fn tree(&self, stream: &Stream, nodes: &Buffer<Digest>, rows: usize) -> Result<Tree<H>> {
        self.count_leaf_slots(nodes, rows)?;
        Tree::download_cap(self.instance(), self.kernels.gpu(), stream, nodes.clone(), rows, 0)
    }

    /// The number of leaf slots of a tree of `rows` rows, if `nodes` has the size of its heap.
    fn count_leaf_slots(&self, nodes: &Buffer<Digest>, rows: usize) -> Result<usize> {
        let leaves = count_leaf_slots(&self.instance, rows)?;
        ShapeError::ensure_equal("the number of this tree's slots", 2 * leaves, nodes.len())?;
        Ok(leaves)
    }
}
