//! The session itself, and its transfers. Each stage's module adds its methods.

use std::sync::Arc;

use hashmill_device::{DeviceId, Stream};
use hashmill_error::{Result, SettingError, ShapeError, require};
use hashmill_field::{Encoding, ExtensionField, PrimeField};
use hashmill_matrix::{DeviceMatrix, Layout, Matrix, copy_rows, download};
use hashmill_runtime::host_memory::zeroed;
use hashmill_runtime::{Gpu, Runtime};

use crate::config::FieldConfig;

/// The stages of a proof on one device, with a stream that no other job uses meanwhile.
///
/// Every matrix holds words in the field's own [encoding](PrimeField::ENCODING). A method queues its work and
/// returns, unless it says that it waits. What it returns stays on the device, and outlives the session.
#[derive(Clone, Copy)]
pub struct ProverSession<'a, F: PrimeField> {
    pub(crate) runtime: &'a Runtime,
    pub(crate) gpu: &'a Arc<Gpu>,
    pub(crate) stream: &'a Stream,
    pub(crate) config: FieldConfig<F>,
}

impl<F: PrimeField> ProverSession<'_, F> {
    /// The proof's fields.
    pub fn config(self) -> FieldConfig<F> {
        self.config
    }

    /// The device that does the work.
    pub fn device_id(self) -> DeviceId {
        self.gpu.id()
    }

    /// An uninitialised column-major matrix.
    pub fn allocate(self, rows: usize, columns: usize) -> Result<DeviceMatrix<F::Word>> {
        DeviceMatrix::allocate(self.stream, rows, columns, F::ENCODING)
    }

    /// A row-major matrix of zeros.
    pub fn allocate_zeroed(self, rows: usize, columns: usize) -> Result<DeviceMatrix<F::Word>> {
        let buffer = self.stream.allocate(rows.saturating_mul(columns))?;
        self.stream.clear(&buffer)?;
        Ok(DeviceMatrix::new(buffer, rows, columns, Layout::RowMajor)?.encoded(F::ENCODING))
    }

    /// The words of `matrix`, which is on this device, row by row. Waits for the stream.
    pub fn download(self, matrix: &Matrix<'_, F::Word>) -> Result<Vec<F::Word>> {
        let (rows, columns) = (matrix.rows(), matrix.columns());
        let (buffer, mut words) = (self.stream.allocate(rows * columns)?, zeroed(rows * columns)?);
        self.copy(matrix, &Matrix::new(&buffer, rows, columns, Layout::RowMajor)?)?;
        download(self.stream, self.runtime.threads(), &buffer, &mut words, columns, columns).map(|()| words)
    }

    pub(crate) fn copy(self, from: &Matrix<'_, F::Word>, to: &Matrix<'_, F::Word>) -> Result<()> {
        copy_rows(self.gpu, self.stream, from, to, self.config.field().modulus())
    }

    /// Kernels index memory by the session's degree, so every element that they get must be of its extension.
    pub(crate) fn ensure_extension(self, extension: ExtensionField<F>) -> Result<()> {
        require(
            extension == self.config.extension(),
            SettingError::FieldMismatch { what: "an element or a vector" },
        )
    }

    pub(crate) fn ensure_encoding(matrix: &Matrix<'_, F::Word>) -> Result<()> {
        let is_canonical = F::ENCODING == Encoding::Canonical;
        require(
            matrix.encoding() == F::ENCODING,
            if is_canonical { ShapeError::NotCanonical } else { ShapeError::NotMontgomery },
        )
    }
}
