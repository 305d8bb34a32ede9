//! Copying rows from one matrix on a device to another, in any layouts.

use std::marker::PhantomData;

use hashmill_device::{Buffer, Code, Kernel, Stream, signature};
use hashmill_error::{Error, Result, ShapeError, require};
use hashmill_field::{StorageWord, TracedWord};
use hashmill_runtime::{Gpu, KernelSpec, KernelStore};
use hashmill_trace::{Integer, Program, U32, U64, Variable, global_thread, when};

use crate::device_matrix::MatrixArgument;
use crate::storage::Cells;
use crate::view::{Layout, Matrix};

const GROUP_SIZE: u32 = 128;

signature! {
    /// Writes the `len` elements of `to`, with a thread for each.
    struct GatherRows => GatherRowsParameters {
        from: MatrixArgument,
        to: MatrixArgument,
        columns: usize,
        len: usize,
        /// If `has_indices` is not zero, the row of `from` for each row of `to`.
        indices: Buffer<u64>,
        has_indices: u32,
        /// A row that `from` lacks is read as its first.
        from_rows: usize,
        /// Subtracted from each word that is at least as large. Zero leaves all words as they are.
        modulus: u64,
    }
}

fn trace_kernel<T: StorageWord>() -> Code<GatherRows> {
    Code::trace("gather_rows", GROUP_SIZE, |parameters| {
        let GatherRowsParameters { from, to, columns, len, indices, has_indices, from_rows, modulus } =
            parameters;
        when(global_thread().lt(len), || {
            let (row, column) = (global_thread() / columns, global_thread() % columns);
            let source = Variable::new(row);
            when(has_indices.ne(0), || source.set(indices.cast::<U64>().at(row).load()));
            let source = source.get().lt(from_rows).select(source.get(), 0.into());
            let [from, to] =
                [(from, source), (to, row)].map(|((elements, [row_stride, column_stride]), row)| {
                    elements.cast::<TracedWord<T>>().at(row * row_stride + column * column_stride)
                });
            let (word, modulus) = (from.load(), T::truncate_lanes::<U32>(modulus));
            to.store(word.less(modulus).select(word, word - modulus));
        });
    })
}

/// The kernel for each word type, for tools that inspect it.
pub fn programs() -> Vec<Program> {
    vec![trace_kernel::<u32>().program(), trace_kernel::<u64>().program()]
}

#[allow(unsafe_code, reason = "launching a kernel")]
fn launch<T: StorageWord>(
    stream: &Stream,
    kernel: &Kernel<GatherRows>,
    [from, to]: [&Matrix<'_, T>; 2],
    indices: Option<&Buffer<u64>>,
    modulus: T,
) -> Result<()> {
    let (Cells::Device(source), Cells::Device(target)) = (from.cells(), to.cells()) else {
        return Err(ShapeError::NotOnDevice.into());
    };
    ShapeError::ensure_equal("the number of columns copied", from.columns(), to.columns())?;
    ShapeError::ensure_within("the number of rows to copy from", to.rows().min(1), usize::MAX, from.rows())?;
    let arguments = GatherRows {
        from: (source.cast()?, from.strides()),
        to: (target.cast()?, to.strides()),
        columns: to.columns(),
        len: to.rows() * to.columns(),
        indices: indices.map_or_else(|| stream.allocate(1), |indices| indices.view(..to.rows()))?,
        has_indices: indices.is_some().into(),
        from_rows: from.rows(),
        modulus: modulus.into(),
    };
    // SAFETY: a matrix lies inside its buffer, the widths are equal, each row of `to` has an index, and the
    // kernel reads only rows that `from` has.
    Ok(unsafe { kernel.launch(stream, arguments.len, &arguments) }?)
}

#[derive(Clone, PartialEq)]
struct GatherRowsSpec<T>(PhantomData<T>);

impl<T: StorageWord> KernelSpec for GatherRowsSpec<T> {
    type Kernels = Kernel<GatherRows>;
    type Error = Error;

    fn name(&self) -> String {
        "a row gather".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(trace_kernel::<T>().load(store.device())?)
    }

    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let (input, output) =
            (stream.to_device(&[10, 11, 12, 20, 21, 22].map(T::from))?, stream.allocate(4)?);
        let (from, to) =
            (Matrix::new(&input, 3, 2, Layout::ColumnMajor)?, Matrix::new(&output, 2, 2, Layout::RowMajor)?);
        let copy = |indices, modulus: u32| {
            launch(stream, kernel, [&from, &to], indices, modulus.into())?;
            Result::Ok(stream.to_host(&output)?)
        };
        let indices = stream.to_device(&[2, 0])?;
        Ok(copy(None, 0)? == [10, 20, 11, 21].map(T::from)
            && copy(Some(&indices), 20)? == [12, 2, 10, 0].map(T::from))
    }
}

/// Queues filling `to` with the first rows of `from`. Words below twice the `modulus` are reduced on the way.
pub fn copy_rows<T: StorageWord>(
    gpu: &Gpu,
    stream: &Stream,
    from: &Matrix<'_, T>,
    to: &Matrix<'_, T>,
    modulus: T,
) -> Result<()> {
    launch(stream, &*gpu.kernels(&GatherRowsSpec::<T>(PhantomData))?, [from, to], None, modulus)
}

/// For each matrix on `gpu`, the elements of its requested rows, one row after another. All requests share one
/// copy in each direction. Waits for `stream`.
pub fn gather_rows<T: StorageWord>(
    gpu: &Gpu,
    stream: &Stream,
    requests: &[(Matrix<'_, T>, &[usize])],
) -> Result<Vec<Vec<T>>> {
    let mut indices = Vec::new();
    for (count, &index) in
        requests.iter().flat_map(|(matrix, rows)| rows.iter().map(|row| (matrix.rows(), row)))
    {
        require(index < count, ShapeError::NoSuch { what: "row", index, whole: "matrix", count })?;
        indices.push(index as u64);
    }
    let lens: Vec<usize> =
        requests.iter().map(|(matrix, rows)| rows.len().saturating_mul(matrix.columns())).collect();
    let kernel = gpu.kernels(&GatherRowsSpec::<T>(PhantomData))?;
    let output = stream.allocate(lens.iter().copied().fold(0, usize::saturating_add))?;
    let (mut indices, mut unused) = (stream.to_device(&indices)?, output.clone());
    for ((matrix, rows), &len) in requests.iter().zip(&lens) {
        let elements = unused.view(..len)?;
        let to = Matrix::new(&elements, rows.len(), matrix.columns(), Layout::RowMajor)?;
        launch(stream, &kernel, [matrix, &to], Some(&indices), T::default())?;
        (indices, unused) = (indices.view(rows.len()..)?, unused.view(len..)?);
    }
    // Pooled pinned memory saves the page faults of a second vector. Rounding its size lets the next call reuse it.
    let mut words = stream.device().pin_scratch(output.len().next_power_of_two())?;
    stream.download_pinned(&output, &mut words)?;
    let mut rest = words.get()?;
    Ok(lens.iter().map(|&len| rest.split_off(..len).unwrap_or_default().to_vec()).collect())
}
