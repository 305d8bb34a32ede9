//! What a Merkle tree needs of a hash.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use hashmill_device::{Buffer, Stream};
use hashmill_error::Result;
use hashmill_field::{PrimeField, StorageWord};
use hashmill_lanes::Level;
use hashmill_matrix::Matrix;
use hashmill_runtime::{Cancellation, Gpu, Runtime, Threads};

use crate::digest::Digest;

/// A hash of rows of field elements, and a compression of two digests into one.
///
/// A row is absorbed in blocks of [`block_columns`](Self::block_columns). It may be absorbed one column range at a
/// time, if each range starts at a block boundary and the last range has at least one whole block.
pub trait MerkleHasher: Debug + Send + Sync {
    /// The type of the field of its rows.
    type Field: PrimeField;

    /// The field of its rows, with the roots of unity that its provers use.
    fn roots(&self) -> <Self::Field as PrimeField>::Roots;

    /// The number of columns in one block.
    fn block_columns(&self) -> usize;

    /// The bytes that keep the state of a row of `columns` between its column ranges. Zero means that the row's digest
    /// slot does.
    fn state_bytes(&self, columns: usize) -> usize;

    /// In a lifted tree, each row is padded with zeros to a multiple of this many columns.
    fn lifted_alignment(&self) -> usize {
        1
    }

    /// What one block costs, for choosing a device.
    fn block_cost(&self) -> BlockCost;

    /// Fails if its trees cannot have `leaf_count` leaves.
    fn ensure_leaf_count(&self, _leaf_count: usize) -> Result<()> {
        Ok(())
    }

    /// Fails if one of `digests` is no possible result of this hash.
    fn ensure_digests(&self, _digests: &[Digest]) -> Result<()> {
        Ok(())
    }

    /// Hashes as many rows of a host `matrix` as there are `digests`, from `first_row` on. A value outside the
    /// field is an error.
    fn hash_rows(
        &self,
        cpu: CpuContext<'_>,
        matrix: &Matrix<'_, <Self::Field as PrimeField>::Word>,
        first_row: usize,
        digests: &mut [Digest],
    ) -> Result<()>;

    /// Compresses each pair of `children`, of which there are twice as many as `parents`.
    fn compress(&self, cpu: CpuContext<'_>, children: &[Digest], parents: &mut [Digest]);

    /// Its kernels on `gpu`, in the form that the settings of `runtime` select. Each is compiled on first use.
    fn bind(
        &self,
        runtime: &Runtime,
        gpu: &Arc<Gpu>,
    ) -> Result<Box<dyn DeviceMerkleHasher<<Self::Field as PrimeField>::Word>>>;
}

/// A [`MerkleHasher`] on one device, for rows with words of type `T`. Its methods queue work and do not wait.
pub trait DeviceMerkleHasher<T: StorageWord>: Send + Sync {
    /// The device.
    fn gpu(&self) -> &Arc<Gpu>;

    /// Compiles and tests the kernels that a proof uses.
    fn prepare(&self) -> Result<()>;

    /// Compiles and tests the kernels of a lifted tree.
    fn prepare_lifted(&self) -> Result<()>;

    /// Absorbs `matrix`, which is the columns from `first_column` on of longer rows, and keeps their state in `rows`.
    fn absorb(
        &self,
        stream: &Stream,
        matrix: &Matrix<'_, T>,
        first_column: usize,
        rows: &RowStates,
    ) -> Result<()>;

    /// Absorbs the last column range, and writes each row's digest.
    fn finalize(
        &self,
        stream: &Stream,
        matrix: &Matrix<'_, T>,
        first_column: usize,
        rows: &RowStates,
    ) -> Result<()>;

    /// Absorbs the rows of `matrix` into the leaves of a lifted tree, and returns their states for the next matrix.
    ///
    /// `previous` is the result for a matrix that is no taller, whose states are each repeated for consecutive rows.
    /// Heights are powers of two. If `is_last`, row `r` gives the digest at the bit-reversed index of `r`, and the
    /// result is empty.
    ///
    /// A sponge that overwrites its state pads each row with zeros to whole blocks. Any other hash is chained: the
    /// state is a digest, which starts as zeros and becomes the hash of itself followed by the row.
    fn absorb_lifted(
        &self,
        stream: &Stream,
        matrix: &Matrix<'_, T>,
        previous: Option<&Buffer<u32>>,
        rows: &RowStates,
        is_last: bool,
    ) -> Result<Buffer<u32>>;

    /// Compresses `pairs` into the slots `parents` of `nodes`, and returns the number of levels that it computes.
    ///
    /// That is at least 1 and at most `max_levels`. For more than one, `nodes` must be a heap in which `parents` are
    /// the base of whole subtrees of that height.
    fn compress(
        &self,
        stream: &Stream,
        pairs: ChildPairs<'_>,
        nodes: &Buffer<Digest>,
        parents: Range<usize>,
        max_levels: u32,
    ) -> Result<u32>;
}

/// The device memory of rows that are being hashed.
pub struct RowStates {
    /// One for each row.
    pub digests: Buffer<Digest>,
    /// [`MerkleHasher::state_bytes`] for each row. It may be empty if the rows are one column range.
    pub states: Buffer<u32>,
    /// Its first word is set to 1 if an element is not below the modulus. Such an element is taken modulo it.
    pub outside: Buffer<u32>,
}

/// Where the two digests under each parent are.
#[derive(Clone, Copy)]
pub enum ChildPairs<'a> {
    /// Side by side in one buffer.
    Adjacent(&'a Buffer<Digest>),
    /// At the same index of two buffers.
    Separate(&'a Buffer<Digest>, &'a Buffer<Digest>),
}

/// The cost of absorbing one block or of compressing one pair.
#[derive(Clone, Copy, Debug)]
pub struct BlockCost {
    /// The name under which measured corrections are cached.
    pub kind: &'static str,
    /// Seconds for one SIMD word of blocks on one CPU thread.
    pub cpu_seconds: f64,
    /// 32-bit operations on a GPU.
    pub gpu_operations: f64,
}

/// An instruction set, and the threads that run it.
#[derive(Clone, Copy)]
pub struct CpuContext<'a> {
    /// The instruction set.
    pub level: Level,
    /// The threads.
    pub threads: &'a Threads,
    /// Polled between tiles.
    pub cancellation: &'a Cancellation,
}

impl CpuContext<'static> {
    /// Scalar code on the caller's thread, against which devices are tested.
    pub fn reference() -> Self {
        Self { level: Level::SCALAR, threads: Threads::one(), cancellation: Cancellation::never() }
    }
}

/// The methods of [`MerkleHasher`] for a hash over `$field`, each of which calls that of `$inner`.
macro_rules! delegate_merkle_hasher {
    ($field:ty, $this:ident => $inner:expr) => {
        fn roots(&$this) -> <$field as hashmill_field::PrimeField>::Roots {
            $inner.roots()
        }

        fn block_columns(&$this) -> usize {
            $inner.block_columns()
        }

        fn state_bytes(&$this, columns: usize) -> usize {
            $inner.state_bytes(columns)
        }

        fn lifted_alignment(&$this) -> usize {
            $inner.lifted_alignment()
        }

        fn block_cost(&$this) -> $crate::BlockCost {
            $inner.block_cost()
        }

        fn hash_rows(
            &$this,
            cpu: $crate::CpuContext<'_>,
            matrix: &hashmill_matrix::Matrix<'_, <$field as hashmill_field::PrimeField>::Word>,
            first_row: usize,
            digests: &mut [$crate::Digest],
        ) -> hashmill_error::Result<()> {
            $inner.hash_rows(cpu, matrix, first_row, digests)
        }

        fn compress(&$this, cpu: $crate::CpuContext<'_>, children: &[$crate::Digest], parents: &mut [$crate::Digest]) {
            $inner.compress(cpu, children, parents);
        }

        fn bind(
            &$this,
            runtime: &hashmill_runtime::Runtime,
            gpu: &std::sync::Arc<hashmill_runtime::Gpu>,
        ) -> hashmill_error::Result<Box<dyn $crate::DeviceMerkleHasher<<$field as hashmill_field::PrimeField>::Word>>> {
            $inner.bind(runtime, gpu)
        }
    };
}
#[allow(unused_imports, reason = "a build may have no hash that uses it")]
pub(crate) use delegate_merkle_hasher;

/// A hash over `F` that is chosen at run time.
pub type SharedHasher<F> = Arc<dyn MerkleHasher<Field = F>>;

impl<F: PrimeField> MerkleHasher for SharedHasher<F> {
    type Field = F;

    delegate_merkle_hasher!(F, self => (**self));

    fn ensure_leaf_count(&self, leaf_count: usize) -> Result<()> {
        (**self).ensure_leaf_count(leaf_count)
    }

    fn ensure_digests(&self, digests: &[Digest]) -> Result<()> {
        (**self).ensure_digests(digests)
    }
}
