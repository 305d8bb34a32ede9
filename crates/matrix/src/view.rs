//! Borrowed matrices of field elements.

use std::ops::Range;

use hashmill_device::{Buffer, Stream};
use hashmill_error::{Error, Result, ShapeError, ensure_correct_result, require};
use hashmill_field::{Encoding, PrimeField, StorageWord};
use hashmill_runtime::host_memory::zeroed;

use crate::reader::{Reader, Runs};
use crate::storage::{Cells, IntegerType, Source};

/// The order of a matrix's cells in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Cell (row, column) is at `row * columns + column`, as in C and Plonky3.
    RowMajor,
    /// Cell (row, column) is at `column * rows + row`, as in Fortran and RISC Zero.
    ColumnMajor,
}

impl Layout {
    /// The strides of a matrix without gaps: from row to row, and from column to column.
    pub fn strides(self, rows: usize, columns: usize) -> [usize; 2] {
        match self {
            Self::RowMajor => [columns, 1],
            Self::ColumnMajor => [1, rows],
        }
    }
}

/// A rectangle of a matrix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tile {
    /// Its rows.
    pub rows: Range<usize>,
    /// Its columns.
    pub columns: Range<usize>,
}

/// A matrix of field elements in the caller's memory, on the host or on a device. The word type `T` is
/// `u32` for a 31-bit field, and `u64` for Goldilocks.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T: StorageWord = u32> {
    cells: Cells<'a, T>,
    rows: usize,
    columns: usize,
    /// Elements from one row to the next, and from one column to the next.
    strides: [usize; 2],
    layout: Layout,
    encoding: Encoding,
}

impl<'a, T: StorageWord> Matrix<'a, T> {
    /// A matrix of canonical values, which must fill `cells` exactly.
    pub fn new(cells: impl Into<Cells<'a, T>>, rows: usize, columns: usize, layout: Layout) -> Result<Self> {
        let strides = layout.strides(rows, columns);
        let matrix =
            Self { cells: cells.into(), rows, columns, strides, layout, encoding: Encoding::Canonical };
        matrix.checked(rows as u128 * columns as u128, |needed, bytes| needed == bytes)
    }

    /// A matrix of canonical values whose element (row, column) is number `row * strides[0] + column *
    /// strides[1]` of `cells`, such as some columns of a wider matrix. The strides count cells, not bytes.
    /// Other cells are never read. It is fastest if one of the strides is 1.
    pub fn strided(
        cells: impl Into<Cells<'a, T>>,
        rows: usize,
        columns: usize,
        strides: [usize; 2],
    ) -> Result<Self> {
        let [down, across] = strides;
        let layout =
            if across == 1 || (down != 1 && across <= down) { Layout::RowMajor } else { Layout::ColumnMajor };
        let reach = |len: usize, stride: usize| (len as u128 - 1) * stride as u128;
        let span = match rows.min(columns) {
            0 => 0,
            _ => reach(rows, down).saturating_add(reach(columns, across)).saturating_add(1),
        };
        // With strides of zero, few cells can stand for any number.
        ShapeError::ensure_within("a matrix's rows", 0, isize::MAX as usize / 8 / columns.max(1), rows)?;
        let matrix =
            Self { cells: cells.into(), rows, columns, strides, layout, encoding: Encoding::Canonical };
        matrix.checked(span, |needed, bytes| needed <= bytes)
    }

    /// Fails unless the storage `suits` a matrix that spans `span` cells.
    fn checked(self, span: u128, suits: fn(u128, u128) -> bool) -> Result<Self> {
        let (Self { rows, columns, .. }, size, bytes) =
            (self, self.cells.integer_type().size, self.cells.bytes());
        require([1, 2, 4, 8].contains(&size), ShapeError::IntegerSize { bytes: size })?;
        let needed = span.saturating_mul(size as u128);
        require(suits(needed, bytes as u128), ShapeError::Cells { rows, columns, needed, bytes })?;
        if let Cells::Source(source) = self.cells {
            let is_as_it_is = (source.shape(), self.strides, self.layout)
                == ((rows, columns), [columns, 1], Layout::RowMajor);
            require(
                is_as_it_is,
                ShapeError::SourceShape { rows: source.shape().0, columns: source.shape().1 },
            )?;
        }
        Ok(self)
    }

    /// A matrix of the canonical values that `source` gives. It is never copied as a whole.
    pub fn from_source(source: &'a dyn Source<T>) -> Result<Self> {
        let (rows, columns) = source.shape();
        Self::new(Cells::Source(source), rows, columns, Layout::RowMajor)
    }

    /// The same cells, read in another encoding.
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

    /// Elements from one row to the next, and from one column to the next.
    pub fn strides(&self) -> [usize; 2] {
        self.strides
    }

    /// The order of its cells. With strides of its own, that is the order nearest to theirs.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// How its cells are written.
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// Its storage.
    pub fn cells(&self) -> Cells<'a, T> {
        self.cells
    }

    /// One row as a matrix of its own would hold it: in this matrix's encoding. An integer that does
    /// not fit a word comes back as a word outside the field.
    pub fn row(&self, row: usize) -> Result<Vec<T>> {
        require(
            row < self.rows,
            ShapeError::NoSuch { what: "row", index: row, whole: "matrix", count: self.rows },
        )?;
        let mut words = zeroed(self.columns)?;
        self.read(self.runs(&Tile { rows: row..row + 1, columns: 0..self.columns }), &mut words)?;
        Ok(words)
    }

    /// All cells, row after row and in the encoding `to`. A value outside `field` is an error. This is for
    /// small matrices, such as a path of digests.
    pub fn words(&self, field: impl PrimeField<Word = T>, to: Encoding) -> Result<Vec<T>> {
        self.ensure_in_field(field)?;
        let mut words = zeroed(self.rows.saturating_mul(self.columns))?;
        self.read(Self { layout: Layout::RowMajor, ..*self }.runs(&self.whole()), &mut words)?;
        let recode = |word| if to == Encoding::Canonical { field.decode(word) } else { field.encode(word) };
        if to != self.encoding {
            words.iter_mut().for_each(|word| *word = recode(*word));
        }
        Ok(words)
    }

    /// The tile that is all of it.
    pub fn whole(&self) -> Tile {
        Tile { rows: 0..self.rows, columns: 0..self.columns }
    }

    /// Its cells from the first to the last, those in the gaps included.
    pub fn span(&self) -> usize {
        self.runs(&self.whole()).span()
    }

    /// Fails unless each run of cells ends before the next begins, so that all can be written.
    pub fn ensure_distinct_elements(&self) -> Result<()> {
        let runs = self.runs(&self.whole());
        let (within, between) = (
            runs.len <= 1 || runs.step > 0,
            runs.count <= 1 || Runs { count: 1, ..runs }.span() <= runs.stride,
        );
        require(runs.element_count() == 0 || (within && between), ShapeError::OverlappingCells(self.strides))
    }

    /// Where a tile's cells lie.
    pub fn runs(&self, tile: &Tile) -> Runs {
        let [down, across] = self.strides;
        let start = tile.rows.start * down + tile.columns.start * across;
        let (rows, columns) = (tile.rows.len(), tile.columns.len());
        match self.layout {
            Layout::RowMajor => Runs { start, len: columns, count: rows, stride: down, step: across },
            Layout::ColumnMajor => Runs { start, len: rows, count: columns, stride: across, step: down },
        }
    }

    /// A reader, or an error if the matrix is on a device.
    pub fn reader(&self) -> Result<Reader<'a, T>> {
        match self.cells {
            Cells::Host(bytes, integer) => Ok(Reader::Bytes(bytes, integer)),
            Cells::Pinned(words) => {
                Ok(Reader::Bytes(bytemuck::cast_slice(words.get()?), IntegerType::of::<T>()))
            }
            Cells::Source(source) => Ok(Reader::Source(source)),
            Cells::Device(_) => Err(ShapeError::NotOnHost.into()),
        }
    }

    /// Fills `words` with the cells of `runs`, from the host or from a device.
    fn read(&self, runs: Runs, words: &mut [T]) -> Result<()> {
        /// Gaps of up to this many cells in all are downloaded along with the runs.
        const CHEAP_GAPS: usize = 1 << 16;
        let Cells::Device(buffer) = self.cells else {
            return self.reader().map(|reader| reader.read(runs, 0, words));
        };
        if runs.span() > runs.element_count() + CHEAP_GAPS {
            let Runs { start, len, count, stride, step } = runs;
            let (first, second) = match count {
                1 => (
                    Runs { len: len / 2, ..runs },
                    Runs { start: start + len / 2 * step, len: len - len / 2, ..runs },
                ),
                _ => (
                    Runs { count: count / 2, ..runs },
                    Runs { start: start + count / 2 * stride, count: count - count / 2, ..runs },
                ),
            };
            let (early, late) = words.split_at_mut(first.element_count());
            return self.read(first, early).and_then(|()| self.read(second, late));
        }
        if !words.is_empty() {
            let span =
                buffer.device().stream()?.to_host(&buffer.view(runs.start..runs.start + runs.span())?)?;
            Reader::Bytes(bytemuck::cast_slice(&span), IntegerType::of::<T>()).read(
                Runs { start: 0, ..runs },
                0,
                words,
            );
        }
        Ok(())
    }

    /// Waits for `stream`, and fails if a kernel has reported a word outside `field` in `outside`.
    pub fn ensure_in_field_if_reported(
        &self,
        field: impl PrimeField<Word = T>,
        stream: &Stream,
        outside: &Buffer<u32>,
    ) -> Result<()> {
        let is_inside = stream.to_host(outside)? == [0];
        if !is_inside {
            self.ensure_in_field(field)?;
        }
        ensure_correct_result(stream.device().properties().id, "a range check", is_inside)
    }

    /// Fails with the first element in memory that is outside `field`. A job notices such an element in
    /// passing, and only then is this slower search made.
    pub fn ensure_in_field(&self, field: impl PrimeField<Word = T>) -> Result<()> {
        const CHUNK_LEN: usize = 1 << 18;
        let (all, modulus) = (self.runs(&self.whole()), field.modulus());
        let (runs_at_once, mut words) = ((CHUNK_LEN / all.len.max(1)).max(1), Vec::new());
        let chunks = (0..if all.len == 0 { 0 } else { all.count }).step_by(runs_at_once);
        for (run, offset) in
            chunks.flat_map(|run| (0..all.len).step_by(CHUNK_LEN).map(move |offset| (run, offset)))
        {
            let (len, count) = (CHUNK_LEN.min(all.len - offset), runs_at_once.min(all.count - run));
            words.resize(len * count, T::default());
            self.read(Runs { start: run * all.stride + offset * all.step, len, count, ..all }, &mut words)?;
            let Some(index) = words.iter().position(|&word| word >= modulus) else { continue };
            let (run, offset) = (run + index / len, offset + index % len);
            let value = match self.cells {
                Cells::Host(bytes, integer) => {
                    integer.value(&bytes[(run * all.stride + offset * all.step) * integer.size..])
                }
                _ => i128::from(Into::<u64>::into(words[index])),
            };
            let (row, column) = if self.layout == Layout::RowMajor { (run, offset) } else { (offset, run) };
            return Err(Error::OutsideField { row, column, value, modulus: modulus.into() });
        }
        Ok(())
    }
}

/// Fails on a word outside `field`, naming it as an element of rows of `columns`.
pub fn ensure_words_in_field<T: StorageWord>(
    field: impl PrimeField<Word = T>,
    words: &[T],
    columns: usize,
) -> Result<()> {
    Matrix::new(words, words.len() / columns, columns, Layout::RowMajor)?.ensure_in_field(field)
}
