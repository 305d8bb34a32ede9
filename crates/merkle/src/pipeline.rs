//! Building a tree on one device: rows are hashed as they arrive, and each height enters at its level.

use std::ops::Range;
use std::sync::Arc;

use hashmill_device::{Buffer, Stream};
use hashmill_error::{Result, ShapeError};
use hashmill_field::{PrimeField, RootsOfUnity, StorageWord};
use hashmill_hash::{DeviceMerkleHasher, Digest, MerkleHasher, RowStates};
use hashmill_matrix::{Cells, DeviceMatrix, Matrix, Tile, TileStream};
use hashmill_runtime::{Gpu, MemoryBudget, Runtime};

use crate::heap::Heap;
use crate::shape::{count_leaf_slots, ensure_cap_binds, get_depth};
use crate::tiling::Tiling;
use crate::tree::Tree;

/// Levels compressed above each row range while the next is still being copied: 7/8 of the tree.
const OVERLAPPED_LEVELS: u32 = 3;

pub(crate) type MatricesAndTree<T> = (Vec<DeviceMatrix<T>>, Tree<()>);

/// One hash on one stream of one device. The caller holds a permit for that device.
pub struct CommitPipeline<'a, F: PrimeField> {
    pub(crate) runtime: &'a Runtime,
    pub(crate) stream: &'a Stream,
    pub(crate) hasher: &'a dyn MerkleHasher<Field = F>,
    pub(crate) kernels: Box<dyn DeviceMerkleHasher<F::Word>>,
    /// Kernels set it to 1 when they read a word outside the field.
    pub(crate) outside: Buffer<u32>,
}

/// Calls `work` with these `columns` of a `matrix` on the device.
pub(crate) fn with_columns<T: StorageWord>(
    matrix: &Matrix<'_, T>,
    columns: Range<usize>,
    work: impl FnOnce(&Matrix<'_, T>) -> Result<()>,
) -> Result<()> {
    let Cells::Device(buffer) = matrix.cells() else { return Err(ShapeError::NotOnDevice.into()) };
    let elements = buffer.view(columns.start * matrix.strides()[1]..)?;
    work(
        &Matrix::strided(&elements, matrix.rows(), columns.len(), matrix.strides())?
            .encoded(matrix.encoding()),
    )
}

impl<'a, F: PrimeField> CommitPipeline<'a, F> {
    /// A pipeline that queues its work on `stream`, which belongs to `gpu`.
    pub fn new(
        runtime: &'a Runtime,
        gpu: &Arc<Gpu>,
        stream: &'a Stream,
        hasher: &'a dyn MerkleHasher<Field = F>,
    ) -> Result<Self> {
        Ok(Self {
            runtime,
            stream,
            hasher,
            kernels: hasher.bind(runtime, gpu)?,
            outside: stream.allocate(1)?,
        })
    }

    /// The tree over a `matrix` that is on the device, up to the cap. Words are taken modulo p. Waits for the stream.
    pub fn commit_in_place(&self, matrix: &Matrix<'_, F::Word>, cap_height: usize) -> Result<Tree<()>> {
        self.build_tree(&[matrix.rows()], cap_height, |_, digests, _| {
            self.absorb(matrix, 0, matrix.columns(), &mut self.start_rows(digests)?).map(|()| 0)
        })
    }

    /// Builds the tree with a matrix of each of `heights`, tallest first, up to the cap. Waits for the stream.
    ///
    /// `hash_level` gets the index of a height, and queues the digests of its rows. For the leaves it may also
    /// compress some levels of the heap, and returns their number.
    pub(crate) fn build_tree(
        &self,
        heights: &[usize],
        cap_height: usize,
        mut hash_level: impl FnMut(usize, Buffer<Digest>, Heap<'_, F::Word>) -> Result<u32>,
    ) -> Result<Tree<()>> {
        let (&rows, stream) = (heights.first().ok_or(ShapeError::NoMatrix)?, self.stream);
        ensure_cap_binds(heights.iter().copied(), cap_height)?;
        let leaves = count_leaf_slots(self.hasher, rows)?;
        let (nodes, cap_height) = (stream.allocate(2 * leaves)?, cap_height.min(leaves.ilog2() as usize));
        if rows < leaves || cap_height == 0 {
            stream.clear(&nodes.view(..if rows == leaves { 1 } else { 2 * leaves })?)?;
        }
        let heap = Heap { kernels: &*self.kernels, stream, nodes: &nodes };
        let mut len = rows >> hash_level(0, heap.view_level(rows)?, heap)?;
        for (index, &height) in heights.iter().enumerate().skip(1) {
            heap.compress_levels(len, get_depth(len) - get_depth(height))?;
            let digests = stream.allocate(height)?;
            hash_level(index, digests.clone(), heap)?;
            heap.inject(&digests)?;
            len = height;
        }
        heap.compress_levels(len, get_depth(len).saturating_sub(cap_height as u32))?;
        Tree::download_cap((), self.kernels.gpu(), stream, nodes, rows, cap_height)
    }

    /// The state of rows of which no column has been absorbed, and whose hashes go to `digests`.
    pub(crate) fn start_rows(&self, digests: Buffer<Digest>) -> Result<RowStates> {
        Ok(RowStates { states: digests.view(..0)?.cast()?, digests, outside: self.outside.clone() })
    }

    /// Absorbs `matrix`, which is the columns from `first_column` on of rows that have `column_count` in all.
    pub(crate) fn absorb(
        &self,
        matrix: &Matrix<'_, F::Word>,
        first_column: usize,
        column_count: usize,
        rows: &mut RowStates,
    ) -> Result<()> {
        let block = self.hasher.block_columns();
        let (columns, width) = (matrix.columns(), self.count_launch_columns(matrix.rows()));
        let mut start = 0;
        loop {
            // The last range must have a whole block.
            let end = if columns - start < width.saturating_add(block) { columns } else { start + width };
            with_columns(matrix, start..end, |range| {
                self.launch_absorption(range, first_column + start, column_count, rows)
            })?;
            if end == columns {
                return Ok(());
            }
            start = end;
        }
    }

    /// The most columns of so many `rows` that one launch may absorb under the launch limit, in whole blocks.
    pub(crate) fn count_launch_columns(&self, rows: usize) -> usize {
        let properties = self.kernels.gpu().properties();
        self.runtime.options().get_launch_limit(properties).map_or(usize::MAX, |limit| {
            let block_seconds =
                rows as f64 * self.hasher.block_cost().gpu_operations / properties.operation_rate as f64;
            ((limit.as_secs_f64() / block_seconds) as usize)
                .max(1)
                .saturating_mul(self.hasher.block_columns())
        })
    }

    fn launch_absorption(
        &self,
        matrix: &Matrix<'_, F::Word>,
        first_column: usize,
        column_count: usize,
        rows: &mut RowStates,
    ) -> Result<()> {
        if first_column + matrix.columns() == column_count {
            return self.kernels.finalize(self.stream, matrix, first_column, rows);
        }
        let state_bytes = self.hasher.state_bytes(column_count);
        if first_column == 0 && state_bytes > 0 {
            rows.states = self.stream.allocate(matrix.rows() * state_bytes / size_of::<u32>())?;
        }
        self.kernels.absorb(self.stream, matrix, first_column, rows)
    }

    /// Runs `work` on `matrix`, waits for it, and fails if its kernels have read a word outside the field.
    pub(crate) fn run_range_checked<T>(
        &self,
        matrix: &Matrix<'_, F::Word>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.stream.clear(&self.outside)?;
        let result = work()?;
        matrix
            .ensure_in_field_if_reported(self.hasher.roots().field(), self.stream, &self.outside)
            .map(|()| result)
    }

    /// Claims memory for the tiles of `matrices`, and returns the limit that they are cut for. That is half of the
    /// remaining `budget`; the other half is for the self-tests of kernels, and for other jobs.
    pub(crate) fn claim_tiles(&self, budget: &MemoryBudget, matrices: &[Matrix<'_, F::Word>]) -> Result<u64> {
        let limit = budget.remaining() / 2;
        let on_host = matrices.iter().filter(|matrix| !matches!(matrix.cells(), Cells::Device(_)));
        let sizes = on_host
            .map(|matrix| Tiling::for_hasher(self.hasher, matrix.rows(), matrix.columns(), limit).bytes());
        budget.claim(sizes.max().unwrap_or(0))?;
        Ok(limit)
    }

    /// The tree over `matrices`, tallest first, none of which is kept. A word outside the field is an error.
    pub(crate) fn commit_tiles(
        &self,
        budget: &MemoryBudget,
        matrices: &[Matrix<'_, F::Word>],
    ) -> Result<Tree<()>> {
        let heights: Vec<usize> = matrices.iter().map(Matrix::rows).collect();
        let (rows, next_height) = (heights[0], heights.get(1).copied());
        budget.claim(
            ((2 * rows.next_power_of_two() + next_height.unwrap_or(0)) * size_of::<Digest>()) as u64,
        )?;
        let tile_limit = self.claim_tiles(budget, matrices)?;
        self.build_tree(&heights, 0, |index, digests, heap| {
            // A row range is the base of a subtree only in a full tree, and only up to the next matrix.
            let unmixed_levels = get_depth(rows) - get_depth(next_height.unwrap_or(1));
            let mut levels =
                if index == 0 && rows.is_power_of_two() { OVERLAPPED_LEVELS.min(unmixed_levels) } else { 0 };
            self.hash_tiles(&matrices[index], 0, &digests, tile_limit, |range| {
                levels = levels.min(range.len().ilog2());
                heap.compress_subtree(rows + range.start..rows + range.end, levels)
            })?;
            Ok(levels)
        })
    }

    /// Hashes as many rows of `matrix` as there are `digests`, from `first_row` on, and waits for that.
    /// `after_rows` may queue work on the digests of each row range as it is completed.
    pub(crate) fn hash_tiles(
        &self,
        matrix: &Matrix<'_, F::Word>,
        first_row: usize,
        digests: &Buffer<Digest>,
        tile_limit: u64,
        mut after_rows: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let tiling = match matrix.cells() {
            Cells::Device(_) => Tiling::whole(digests.len(), matrix.columns()),
            _ => Tiling::for_hasher(self.hasher, digests.len(), matrix.columns(), tile_limit),
        };
        let mut tiles =
            TileStream::new(self.runtime, self.kernels.gpu(), self.stream, tiling.max_tile_len())?;
        self.run_range_checked(matrix, || {
            for rows in tiling.split_rows(first_row..first_row + digests.len()) {
                let mut states =
                    self.start_rows(digests.view(rows.start - first_row..rows.end - first_row)?)?;
                for columns in tiling.split_columns() {
                    let first_column = columns.start;
                    tiles.process(matrix, &Tile { rows: rows.clone(), columns }, |tile| {
                        self.absorb(tile, first_column, matrix.columns(), &mut states)
                    })?;
                }
                after_rows(rows)?;
            }
            Ok(())
        })
    }
}
