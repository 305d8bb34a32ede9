//! The pipeline's input for a prover: matrices that are extended as they arrive, and kept on the device.
//!
//! A hash absorbs columns in order. So a matrix travels in column ranges, and one range is extended and absorbed
//! while the next is being copied. Matrices of one height are hashed as one long row, and so they lie side by
//! side in one column-major matrix, or in several if the device limits the size of a buffer.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use hashmill_device::{Buffer, Stream};
use hashmill_error::{Result, ShapeError, require};
use hashmill_field::{PrimeField, RootsOfUnity};
use hashmill_hash::Digest;
use hashmill_matrix::{Cells, DeviceMatrix, Layout, Matrix, STAGED_ELEMENTS, Tile, TileStream, copy_rows};
use hashmill_poly::ntt::{NttField, Transform, transformer_on};
use hashmill_runtime::{Gpu, Runtime};

use crate::pipeline::{CommitPipeline, MatricesAndTree, with_columns};

/// Column ranges are multiples of this width, which is two cache lines of a 31-bit row.
const CHUNK_UNIT: usize = 32;
/// A matrix is cut into about this many column ranges. Only the last one's kernels have no copy to overlap, but
/// the host reads the short rows of narrower ranges more slowly.
const CHUNK_COUNT: usize = 6;
/// A larger matrix is cut into more, each of at most this many elements if it has the columns for that.
const MAX_CHUNK_ELEMENTS: usize = 3 << 23;

/// The columns in each range of a matrix of this shape.
fn get_chunk_width(rows: usize, columns: usize) -> usize {
    let rows = rows.max(1);
    let width = (columns / CHUNK_COUNT).min(MAX_CHUNK_ELEMENTS / rows).max(STAGED_ELEMENTS / rows);
    width.next_multiple_of(CHUNK_UNIT).max(CHUNK_UNIT).min(columns).max(1)
}

/// The most columns of so many `rows` that are transformed at a time. A host matrix also takes memory for its ranges in
/// transit, and the more frequent launches are hidden by their copies.
fn get_transform_width(rows: usize, is_on_host: bool) -> usize {
    let max_elements = if is_on_host { MAX_CHUNK_ELEMENTS / 4 } else { MAX_CHUNK_ELEMENTS };
    (max_elements / rows.max(1)).max(1).next_multiple_of(CHUNK_UNIT)
}

/// The most device memory that the LDE of a matrix of this shape takes beside its result: any two column ranges in
/// transit, and the transform's scratch before and after the blow-up.
pub fn estimate_upload_memory<F: PrimeField>((rows, columns): (usize, usize), log_blowup: usize) -> u64 {
    let width = get_chunk_width(rows, columns);
    let [on_host, on_device] = [true, false]
        .map(|is_on_host| width.min(get_transform_width(rows, is_on_host)) * (1 + (1 << log_blowup)));
    (on_device.max(on_host + columns.div_ceil(width).min(2) * width) * rows * size_of::<F::Word>()) as u64
}

/// A matrix to commit to, on the host or on the device. Its words are taken modulo p.
#[derive(Clone, Copy)]
pub struct CommitInput<'a, F: PrimeField> {
    matrix: Matrix<'a, F::Word>,
    transform: Option<Transform<F>>,
    copy: Option<&'a DeviceMatrix<F::Word>>,
    masked: Option<&'a DeviceMatrix<F::Word>>,
    is_salt: bool,
}

impl<'a, F: PrimeField> CommitInput<'a, F> {
    /// Commits to the `transform` of `matrix`, which is usually its LDE.
    pub fn transformed(matrix: Matrix<'a, F::Word>, transform: Transform<F>) -> Self {
        Self { transform: Some(transform), ..Self::unchanged(matrix) }
    }

    /// Commits to `matrix` as it is.
    pub fn unchanged(matrix: Matrix<'a, F::Word>) -> Self {
        Self { matrix, transform: None, copy: None, masked: None, is_salt: false }
    }

    /// Salt columns for the input before this one, whose committed height they have. They follow its row in a leaf, and
    /// are opened with it, but are none of the commitment's matrices.
    pub fn salt(matrix: Matrix<'a, F::Word>) -> Self {
        Self { is_salt: true, ..Self::unchanged(matrix) }
    }

    /// Whether it is a [`salt`](Self::salt).
    pub fn is_salt(&self) -> bool {
        self.is_salt
    }

    /// Commits to `masked` in place of the matrix, whose rows are written to the start of its even rows as they arrive.
    /// It has twice the rows and at least the columns, and its other elements hold the masks.
    #[must_use]
    pub fn with_masks(self, masked: Option<&'a DeviceMatrix<F::Word>>) -> Self {
        Self { masked, ..self }
    }

    /// Also writes the matrix itself to `copy`, which has its shape, as it arrives.
    #[must_use]
    pub fn with_copy(self, copy: Option<&'a DeviceMatrix<F::Word>>) -> Self {
        Self { copy, ..self }
    }

    /// The matrix before any transform.
    pub fn matrix(&self) -> &Matrix<'a, F::Word> {
        &self.matrix
    }

    /// The height of the matrix after any transform.
    pub fn count_output_rows(&self) -> Result<usize> {
        let rows = self.masked.map_or(self.matrix.rows(), DeviceMatrix::rows);
        self.transform.map_or(Ok(rows), |transform| transform.output_rows(rows))
    }

    fn count_output_columns(&self) -> usize {
        self.masked.map_or(self.matrix.columns(), DeviceMatrix::columns)
    }

    fn get_chunk_width(&self) -> usize {
        get_chunk_width(self.matrix.rows(), self.matrix.columns())
    }

    fn is_on_host(&self) -> bool {
        !matches!(self.matrix.cells(), Cells::Device(_))
    }

    /// The bytes of device memory that hold its column ranges and the transform's scratch.
    pub(crate) fn estimate_scratch_memory(&self, gpu: &Arc<Gpu>) -> Result<u64> {
        let (Self { matrix, transform, .. }, width) = (self, self.get_chunk_width());
        let buffer_count = if self.is_on_host() { matrix.columns().div_ceil(width).min(2) } else { 0 };
        let transform_width = width.min(get_transform_width(matrix.rows(), self.is_on_host()));
        let layouts = [matrix.layout(), Layout::ColumnMajor];
        let scratch = transform.map(|transform| {
            transformer_on(gpu).scratch_memory(&transform, matrix.rows(), transform_width, layouts)
        });
        Ok(scratch.transpose()?.unwrap_or(0)
            + (buffer_count * matrix.rows() * width * size_of::<F::Word>()) as u64)
    }
}

/// Where the kernels of an LDE run, and where they report a word outside the field.
struct Extender<'a, F> {
    runtime: &'a Runtime,
    gpu: &'a Arc<Gpu>,
    stream: &'a Stream,
    field: F,
    outside: &'a Buffer<u32>,
}

impl<F: NttField> Extender<'_, F> {
    /// Queues filling `output` from `input`. After each column range, `after_chunk` gets the end of that range.
    fn fill(
        &self,
        input: &CommitInput<'_, F>,
        output: &DeviceMatrix<F::Word>,
        mut after_chunk: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let (&Self { runtime, gpu, stream, field, outside }, matrix) = (self, &input.matrix);
        let (rows, columns, width) = (matrix.rows(), matrix.columns(), input.get_chunk_width());
        let mut tiles = TileStream::new(runtime, gpu, stream, rows * width)?;
        let copy = |from: &Matrix<'_, F::Word>, to: DeviceMatrix<F::Word>| {
            ShapeError::ensure_equal("the number of rows of a copy", from.rows(), to.rows())?;
            copy_rows(gpu, stream, from, &to.as_matrix()?, field.modulus())
        };
        let write_output = |from: &Matrix<'_, F::Word>, range: Range<usize>| {
            let to = output.slice_columns(range)?;
            let Some(transform) = &input.transform else { return copy(from, to) };
            let (transformer, width) =
                (transformer_on(gpu), get_transform_width(from.rows(), input.is_on_host()));
            (0..to.columns()).step_by(width).try_for_each(|first| {
                let columns = first..to.columns().min(first + width);
                let to = to.slice_columns(columns.clone())?;
                with_columns(from, columns, |from| {
                    F::queue_transform(&transformer, stream, transform, from, &to.as_matrix()?, outside)
                })
            })
        };
        // A matrix on the device goes in column ranges too, which bounds the transform's scratch.
        for range in (0..columns).step_by(width).map(|first| first..columns.min(first + width)) {
            // The last range takes the columns that hold only masks.
            let end = if range.end == columns { output.columns() } else { range.end };
            tiles.process(matrix, &Tile { rows: 0..rows, columns: range.clone() }, |tile| {
                input.copy.into_iter().try_for_each(|to| copy(tile, to.slice_columns(range.clone())?))?;
                let Some(masked) = input.masked else { return write_output(tile, range.clone()) };
                copy(tile, masked.step_rows(0, 2)?.slice_columns(range.clone())?)?;
                write_output(&masked.slice_columns(range.start..end)?.as_matrix()?, range.start..end)
            })?;
            after_chunk(end)?;
        }
        Ok(())
    }
}

/// Queues the matrix that has those of `inputs` side by side, without a tree. Their heights are equal.
pub fn extend<F: NttField>(
    runtime: &Runtime,
    gpu: &Arc<Gpu>,
    stream: &Stream,
    field: F,
    inputs: &[CommitInput<'_, F>],
) -> Result<DeviceMatrix<F::Word>> {
    let first_input = inputs.first().ok_or(ShapeError::NoMatrix)?;
    let (rows, columns) =
        (first_input.count_output_rows()?, inputs.iter().map(|input| input.count_output_columns()).sum());
    let output = DeviceMatrix::allocate(stream, rows, columns, first_input.matrix.encoding())?;
    let (extender, mut start) = (Extender { runtime, gpu, stream, field, outside: &stream.allocate(1)? }, 0);
    for input in inputs {
        ShapeError::ensure_equal("the number of rows of a joined matrix", rows, input.count_output_rows()?)?;
        let end = start + input.count_output_columns();
        extender.fill(input, &output.slice_columns(start..end)?, |_| Ok(()))?;
        start = end;
    }
    Ok(output)
}

impl<F: NttField> CommitPipeline<'_, F> {
    /// The matrices that `inputs` describe, in their order, and one tree over them up to the cap. Their heights are
    /// powers of two, and a shorter one enters at the level of its height. Waits for the stream.
    pub fn commit_and_keep(
        &self,
        inputs: &[CommitInput<'_, F>],
        cap_height: usize,
    ) -> Result<MatricesAndTree<F::Word>> {
        let rows = inputs.iter().map(CommitInput::count_output_rows).collect::<Result<Vec<_>>>()?;
        for (input, &rows) in inputs.iter().zip(&rows) {
            ShapeError::ensure_power_of_two("the number of rows of a committed matrix", rows)?;
            require(input.matrix.encoding() == inputs[0].matrix.encoding(), ShapeError::NotMontgomery)?;
        }
        let mut order: Vec<usize> = (0..inputs.len()).collect();
        order.sort_by_key(|&index| Reverse(rows[index]));
        let levels: Vec<&[usize]> = order.chunk_by(|&a, &b| rows[a] == rows[b]).collect();
        let (heights, mut outputs): (Vec<usize>, _) =
            (levels.iter().map(|level| rows[level[0]]).collect(), Vec::new());
        let tree = self.build_tree(&heights, cap_height, |level, digests, _| {
            let group: Vec<_> = levels[level].iter().map(|&index| &inputs[index]).collect();
            outputs.extend(levels[level].iter().zip(self.extend_and_hash(&group, digests)?));
            Ok(0)
        })?;
        outputs.sort_by_key(|&(index, _)| index);
        Ok((outputs.into_iter().map(|(_, matrix)| matrix).collect(), tree))
    }

    /// Extends `inputs` of one height, and hashes their joined rows into `digests`. Returns each one's output.
    fn extend_and_hash(
        &self,
        inputs: &[&CommitInput<'_, F>],
        digests: Buffer<Digest>,
    ) -> Result<Vec<DeviceMatrix<F::Word>>> {
        let (&Self { runtime, stream, hasher, .. }, block) = (self, self.hasher.block_columns());
        let column_count: usize = inputs.iter().map(|input| input.count_output_columns()).sum();
        let (gpu, rows, field) = (self.kernels.gpu(), digests.len(), hasher.roots().field());
        let extender = Extender { runtime, gpu, stream, field, outside: &self.outside };
        let max_width = (gpu.properties().largest_allocation / (rows * size_of::<F::Word>()) as u64) as usize;
        let (mut states, mut outputs) = (self.start_rows(digests)?, Vec::new());
        // The columns so far that have been filled and absorbed, and those in between.
        let (mut filled, mut absorbed, mut pending) = (0, 0, None::<DeviceMatrix<F::Word>>);
        while outputs.len() < inputs.len() {
            // A buffer begins with a copy of the pending columns, and takes as many inputs as fit, at least one.
            let (first_column, rest) = (absorbed, &inputs[outputs.len()..]);
            let ends = rest.iter().scan(filled - first_column, |end, input| {
                *end += input.count_output_columns();
                Some(*end)
            });
            let ends: Vec<usize> = ends
                .enumerate()
                .take_while(|&(index, end)| index == 0 || end <= max_width)
                .map(|(_, end)| end)
                .collect();
            let joined =
                DeviceMatrix::allocate(stream, rows, ends[ends.len() - 1], rest[0].matrix.encoding())?;
            let slice =
                |start: usize, end: usize| joined.slice_columns(start - first_column..end - first_column);
            if let Some(pending) = &pending {
                copy_rows(
                    gpu,
                    stream,
                    &pending.as_matrix()?,
                    &slice(absorbed, filled)?.as_matrix()?,
                    field.modulus(),
                )?;
            }
            for input in &rest[..ends.len()] {
                let output = slice(filled, filled + input.count_output_columns())?;
                extender.fill(input, &output, |end| {
                    // The last range must have a whole block.
                    let ready = (filled + end).min(column_count.saturating_sub(block)) / block * block;
                    if ready > absorbed && filled + end < column_count {
                        self.absorb(
                            &slice(absorbed, ready)?.as_matrix()?,
                            absorbed,
                            column_count,
                            &mut states,
                        )?;
                        absorbed = ready;
                    }
                    Ok(())
                })?;
                filled += outputs.push_mut(output).columns();
            }
            pending = Some(slice(absorbed, filled)?);
        }
        let last_range = pending.ok_or(ShapeError::NoMatrix)?;
        self.absorb(&last_range.as_matrix()?, absorbed, column_count, &mut states).map(|()| outputs)
    }
}
