//! A matrix that owns its device memory.

use std::ops::Range;

use hashmill_device::{Buffer, Stream};
use hashmill_error::{Result, ShapeError};
use hashmill_field::{Encoding, StorageWord, TracedWord};
use hashmill_lanes::Word32;
use hashmill_trace::{Global, U32, U64};

use crate::view::{Layout, Matrix};

/// A matrix as a kernel's argument: its memory, and its strides in elements between rows and between columns.
pub type MatrixArgument = (Buffer<u32>, [usize; 2]);

/// The address of an element of a [`MatrixArgument`] with words of type `T`, in a kernel.
pub fn locate_element<T: StorageWord>(
    (elements, [row_stride, column_stride]): (Global<U32>, [U64; 2]),
    row: U32,
    column: U32,
) -> Global<TracedWord<T>> {
    elements.cast::<TracedWord<T>>().at(row.widen() * row_stride).at(column.widen() * column_stride)
}

/// Field elements in device memory, which clones and slices share. It has at least one row, and its row and
/// column counts fit 32 and 31 bits.
#[derive(Clone, Debug)]
pub struct DeviceMatrix<T: StorageWord = u32> {
    buffer: Buffer<T>,
    rows: usize,
    columns: usize,
    strides: [usize; 2],
    encoding: Encoding,
}

impl<T: StorageWord> DeviceMatrix<T> {
    /// The matrix of canonical values that fills `buffer`.
    pub fn new(buffer: Buffer<T>, rows: usize, columns: usize, layout: Layout) -> Result<Self> {
        ShapeError::ensure_within("a device matrix's row count", 1, 1 << 31, rows)?;
        ShapeError::ensure_within("a device matrix's column count", 0, i32::MAX as usize, columns)?;
        let strides = Matrix::new(&buffer, rows, columns, layout)?.strides();
        Ok(Self { buffer, rows, columns, strides, encoding: Encoding::Canonical })
    }

    /// An uninitialised column-major matrix, in which a kernel with a thread for each row reads whole cache lines.
    pub fn allocate(stream: &Stream, rows: usize, columns: usize, encoding: Encoding) -> Result<Self> {
        Ok(Self::new(stream.allocate(rows.saturating_mul(columns))?, rows, columns, Layout::ColumnMajor)?
            .encoded(encoding))
    }

    /// The same elements, read in another encoding.
    #[must_use]
    pub fn encoded(self, encoding: Encoding) -> Self {
        Self { encoding, ..self }
    }

    /// Its height.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Its width.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The bytes of its elements.
    pub fn bytes(&self) -> u64 {
        (self.rows * self.columns * size_of::<T>()) as u64
    }

    /// The same elements, borrowed.
    pub fn as_matrix(&self) -> Result<Matrix<'_, T>> {
        Ok(Matrix::strided(&self.buffer, self.rows, self.columns, self.strides)?.encoded(self.encoding))
    }

    /// Only these `rows`, of which there is at least one.
    pub fn slice_rows(&self, rows: Range<usize>) -> Result<Self> {
        ShapeError::ensure_within("the end of a row range", rows.start + 1, self.rows, rows.end)?;
        Self { rows: rows.len(), ..self.clone() }.advance(rows.start * self.strides[0])
    }

    /// Only these `columns`.
    pub fn slice_columns(&self, columns: Range<usize>) -> Result<Self> {
        ShapeError::ensure_within("the end of a column range", columns.start, self.columns, columns.end)?;
        Self { columns: columns.len(), ..self.clone() }.advance(columns.start * self.strides[1])
    }

    /// Only rows `first`, `first + step` and so on.
    pub fn step_rows(&self, first: usize, step: usize) -> Result<Self> {
        ShapeError::ensure_within("the step between rows", first + 1, usize::MAX, step)?;
        let rows = ShapeError::ensure_multiple("the number of interleaved rows", step, self.rows)?;
        let [row_stride, column_stride] = self.strides;
        Self { rows, strides: [step * row_stride, column_stride], ..self.clone() }.advance(first * row_stride)
    }

    /// The elements of a row-major matrix without gaps, in the same order, as `rows` rows.
    pub fn reshape(&self, rows: usize) -> Result<Self> {
        let len = self.rows * self.columns;
        ShapeError::ensure_equal("the stride between rows to reshape", self.columns, self.strides[0])?;
        ShapeError::ensure_equal("the stride between columns to reshape", 1, self.strides[1])?;
        let columns = ShapeError::ensure_multiple("the number of elements to reshape", rows.max(1), len)?;
        Ok(Self::new(self.buffer.view(..len)?, rows, columns, Layout::RowMajor)?.encoded(self.encoding))
    }

    /// Cuts the buffer to the elements of this shape that begin at `offset`.
    fn advance(self, offset: usize) -> Result<Self> {
        let (start, span) = (offset.min(self.buffer.len()), self.as_matrix()?.span());
        Ok(Self { buffer: self.buffer.view(start..start + span)?, ..self })
    }

    /// This matrix as a kernel's argument.
    pub fn to_argument(&self) -> Result<MatrixArgument> {
        Ok((self.buffer.cast()?, self.strides))
    }
}
