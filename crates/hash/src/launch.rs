//! The launch of each shared kernel, with the checks that keep it inside its buffers.
#![allow(unsafe_code, reason = "launching kernels")]

use std::ops::Range;

use hashmill_device::{Buffer, Kernel, Stream};
use hashmill_error::{Result, ShapeError, require};
use hashmill_field::{LaneWord, PrimeField};
use hashmill_matrix::{Cells, Matrix};

use crate::digest::Digest;
use crate::hasher::{ChildPairs, RowStates};
use crate::kernel_specs::{KernelSource, RowNeeds};
use crate::signatures::{ALIGNED, Compress, Lift, RESUME, Rows, SUSPEND};

/// Digests and aligned rows are moved this many bytes at a time.
const VECTOR_BYTES: usize = 16;

/// Queues `kernel`, which is the row kernel of `source`, on the columns from `first_column` on. It must be a
/// column-major one unless the matrix's column stride is 1.
pub(crate) fn launch_rows<S: KernelSource<Field = F>, F: PrimeField>(
    (kernel, source): (&Kernel<Rows>, S),
    stream: &Stream,
    matrix: &Matrix<'_, F::Word>,
    range: (usize, bool),
    rows: &RowStates,
) -> Result<()> {
    let arguments = create_row_arguments(source, stream, matrix, range, 0, rows)?;
    // SAFETY: a matrix lies inside its buffer, and each row has an aligned digest and any state that is accessed.
    Ok(unsafe { kernel.launch(stream, matrix.rows(), &arguments) }?)
}

/// The checked arguments for rows whose messages begin with `prefix_columns` elements from elsewhere.
fn create_row_arguments<S: KernelSource<Field = F>, F: PrimeField>(
    source: S,
    stream: &Stream,
    matrix: &Matrix<'_, F::Word>,
    (first_column, is_last): (usize, bool),
    prefix_columns: usize,
    RowStates { digests, states, outside }: &RowStates,
) -> Result<Rows> {
    let Cells::Device(elements) = matrix.cells() else { return Err(ShapeError::NotOnDevice.into()) };
    let (hasher, end) = (source.hasher(), (first_column + prefix_columns).saturating_add(matrix.columns()));
    ShapeError::ensure_equal("the number of digests", matrix.rows(), digests.len())?;
    for boundary in [first_column, if is_last { 0 } else { end }] {
        ShapeError::ensure_multiple("the boundary of a column range", hasher.block_columns(), boundary)?;
    }
    require(!elements.overlaps(digests), ShapeError::Overlap { first: "the output", second: "the input" })?;
    digests.require_alignment(VECTOR_BYTES)?;
    let RowNeeds { has_stack, length_schedule } = source.describe_rows(end)?;
    let state_len = matrix.rows() * hasher.state_bytes(end) / size_of::<u32>();
    let states = match (first_column, is_last) {
        (0, true) if has_stack => stream.allocate(state_len)?,
        (0, true) => states.view(..0)?,
        _ => states.view(..state_len)?,
    };
    let is_aligned = elements.require_alignment(VECTOR_BYTES).is_ok()
        && matrix.strides()[0].is_multiple_of(VECTOR_BYTES / size_of::<F::Word>());
    let flags = [(RESUME, first_column > 0), (SUSPEND, !is_last), (ALIGNED, is_aligned)];
    Ok(Rows {
        elements: elements.cast()?,
        rows: matrix.rows(),
        columns: matrix.columns(),
        strides: matrix.strides(),
        digests: digests.clone(),
        flags: flags.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).sum(),
        outside: outside.view(..1)?,
        states,
        first_column,
        one: 1,
        length_schedule,
    })
}

/// The kernel that absorbs one matrix of a lifted tree.
pub(crate) struct LiftedKernel {
    pub kernel: Kernel<(Rows, Lift)>,
    /// The words that a leaf keeps between two matrices.
    pub state_words: usize,
    /// The words of that state that precede a row in its message.
    pub prefix_words: usize,
}

impl LiftedKernel {
    /// As [`DeviceMerkleHasher::absorb_lifted`](crate::DeviceMerkleHasher::absorb_lifted).
    pub fn launch<S: KernelSource<Field = F>, F: PrimeField>(
        &self,
        source: S,
        stream: &Stream,
        matrix: &Matrix<'_, F::Word>,
        previous: Option<&Buffer<u32>>,
        rows: &RowStates,
        is_last: bool,
    ) -> Result<Buffer<u32>> {
        let (what, row_count) = ("the number of rows in a lifted tree", matrix.rows());
        let previous_rows = previous.map_or(1, |states| states.len() / self.state_words);
        ShapeError::ensure_within(what, previous_rows, 1 << 31, row_count)?;
        let log_rows = ShapeError::ensure_power_of_two(what, row_count)?;
        let log_lift = log_rows - ShapeError::ensure_power_of_two(what, previous_rows)?;
        require(matrix.encoding() == F::ENCODING, ShapeError::NotMontgomery)?;
        let next = stream.allocate(if is_last { 0 } else { row_count * self.state_words })?;
        let lift = Lift {
            previous: previous.unwrap_or(&next).clone(),
            has_previous: previous.is_some().into(),
            log_lift,
            next: next.clone(),
            is_last: is_last.into(),
            log_rows,
        };
        let prefix_columns = self.prefix_words / F::Word::LIMBS;
        let arguments =
            (create_row_arguments(source, stream, matrix, (0, true), prefix_columns, rows)?, lift);
        // SAFETY: as in `launch_rows`. A reversed row is a row, `previous` has a state for each shifted row, and `next`
        // has one for each row if it is written.
        unsafe { self.kernel.launch(stream, row_count, &arguments) }?;
        Ok(next)
    }
}

/// A compression kernel, and the number of threads that it takes for each parent.
pub(crate) struct CompressKernel {
    pub kernel: Kernel<Compress>,
    pub threads_per_node: usize,
}

impl CompressKernel {
    pub fn launch(
        &self,
        stream: &Stream,
        pairs: ChildPairs<'_>,
        nodes: &Buffer<Digest>,
        parents: Range<usize>,
        levels: u32,
    ) -> Result<()> {
        let count = parents.len();
        let (left, right, step) = match pairs {
            ChildPairs::Adjacent(both) => (both.clone(), both.view(count.min(1)..2 * count)?, 2),
            ChildPairs::Separate(left, right) => (left.view(..count)?, right.view(..count)?, 1),
        };
        for digests in [&left, &right, &nodes.view(parents.clone())?] {
            digests.require_alignment(VECTOR_BYTES)?;
        }
        let arguments =
            Compress { left, right, step, nodes: nodes.clone(), first: parents.start, count, levels, one: 1 };
        // SAFETY: the first level's slots were just checked, and higher levels use lower slots.
        Ok(unsafe { self.kernel.launch(stream, count * self.threads_per_node, &arguments) }?)
    }
}
