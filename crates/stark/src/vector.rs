//! Elements of the extension in device memory.

use std::ops::Range;

use hashmill_device::{Buffer, Stream};
use hashmill_error::Result;
use hashmill_field::{ExtensionField, HostExt, PrimeField};
use hashmill_matrix::{DeviceMatrix, Layout};

/// Elements of the extension on a device, end to end and each with its constant term first. It begins on an element
/// of a buffer of its own, so it is aligned as kernels need.
#[derive(Clone, Debug)]
pub struct DeviceVector<F: PrimeField> {
    words: Buffer<F::Word>,
    extension: ExtensionField<F>,
}

impl<F: PrimeField> DeviceVector<F> {
    /// An uninitialised one.
    pub(crate) fn allocate(stream: &Stream, extension: ExtensionField<F>, len: usize) -> Result<Self> {
        Ok(Self { words: stream.allocate(len.saturating_mul(extension.degree()))?, extension })
    }

    /// Queues making one of zeros.
    pub(crate) fn allocate_zeroed(stream: &Stream, extension: ExtensionField<F>, len: usize) -> Result<Self> {
        let vector = Self::allocate(stream, extension, len)?;
        Ok(stream.clear(&vector.words).map(|()| vector)?)
    }

    /// A copy of the elements that have these `words`.
    pub(crate) fn upload(stream: &Stream, extension: ExtensionField<F>, words: &[F::Word]) -> Result<Self> {
        Ok(Self { words: stream.to_device(words)?, extension })
    }

    /// Its words. Waits for the stream.
    pub(crate) fn download_words(&self, stream: &Stream) -> Result<Vec<F::Word>> {
        Ok(stream.to_host(&self.words)?)
    }

    /// Its elements. Waits for the stream.
    pub(crate) fn download(&self, stream: &Stream) -> Result<Vec<HostExt<F>>> {
        Ok(self
            .download_words(stream)?
            .chunks(self.extension.degree())
            .map(|words| self.extension.read_words(words))
            .collect())
    }

    pub(crate) fn extension(&self) -> ExtensionField<F> {
        self.extension
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.words.len() / self.extension.degree()
    }

    /// Whether it has no element.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Only the elements in `range`.
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        let [start, end] =
            [range.start, range.end].map(|index| index.saturating_mul(self.extension.degree()));
        Ok(Self { words: self.words.view(start..end)?, extension: self.extension })
    }

    /// The first `len` elements as a kernel's argument, if there are as many.
    pub(crate) fn to_argument(&self, len: usize) -> Result<Buffer<u32>> {
        Ok(self.slice(0..len)?.words.cast()?)
    }

    /// The row-major matrix that has `row_len` elements in each row, and a column for each of their coefficients.
    pub(crate) fn to_matrix(&self, row_len: usize) -> Result<DeviceMatrix<F::Word>> {
        let columns = row_len * self.extension.degree();
        Ok(DeviceMatrix::new(self.words.clone(), self.len() / row_len, columns, Layout::RowMajor)?
            .encoded(F::ENCODING))
    }
}
