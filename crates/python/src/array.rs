//! The caller's arrays as the library's matrices, on the host or on a device, without a copy.

use hashmill::device::Stream;
use hashmill::{Cells, Encoding, Error, Matrix, StorageWord};
use numpy::PyUntypedArray;
use pyo3::prelude::*;

use crate::device_array::DeviceArray;
use crate::device_view::DeviceView;
use crate::dlpack;
use crate::engine::State;
use crate::error::{Failure, Result, bad_shape, bad_type};
use crate::exit::call_python;
use crate::host_array::{Host, get_dtype_name};
use crate::local::Local;
use crate::shape::Shape;

pub enum Storage {
    Host(Host),
    Gpu(Local<DeviceView>),
}

pub struct Array {
    pub shape: Shape,
    pub storage: Storage,
}

impl Array {
    pub fn on_host(object: &Bound<'_, PyAny>) -> Result<Self> {
        Host::new(object).map(|(shape, host)| Self { shape, storage: Storage::Host(host) })
    }

    /// Calls `work` with `object`, which is a NumPy array, a `DeviceArray` or any CUDA array with DLPack.
    /// For one on a GPU, a stream of that GPU is lent until `work` returns.
    pub fn with<T>(
        state: &State,
        object: &Bound<'_, PyAny>,
        work: impl FnOnce(Self) -> Result<T>,
    ) -> Result<T> {
        if object.is_instance_of::<PyUntypedArray>() {
            return work(Self::on_host(object)?);
        }
        let gpu = match object.cast::<DeviceArray>() {
            Ok(own) => state.engine.runtime().gpu_of(own.get().get_words()?.get_device()),
            Err(_) => state.gpu(object.py(), call_python(object.py(), || dlpack::gpu_of(object))?)?,
        };
        let stream = gpu.stream()?;
        work(Self::on_gpu(object, &stream)?)
    }

    fn on_gpu(object: &Bound<'_, PyAny>, stream: &Stream) -> Result<Self> {
        let (shape, gpu) = match object.cast::<DeviceArray>() {
            Ok(own) => own.get().lend(stream)?,
            Err(_) => call_python(object.py(), || dlpack::import(object, stream))?,
        };
        Ok(Self { shape, storage: Storage::Gpu(Local::new(gpu)) })
    }

    /// An array for results, which must be where this one is and have `wanted`'s lengths.
    pub fn beside(&self, object: &Bound<'_, PyAny>, wanted: Shape) -> Result<Self> {
        let other = match (self.gpu()?, object.is_instance_of::<PyUntypedArray>()) {
            (None, true) => Self::on_host(object)?,
            (Some(gpu), false) => Self::on_gpu(object, &gpu.stream)?,
            _ => return Err(bad_shape("out must be on the host or on the GPU, as the input is")),
        };
        let (wanted, found) = (wanted.lengths(), other.shape.lengths());
        if wanted != found {
            return Err(bad_shape(format!("out must have the shape {wanted:?}, not {found:?}")));
        }
        Ok(other)
    }

    /// The words of a writable host array.
    pub fn words_mut<W: StorageWord>(&mut self) -> Result<&mut [W]> {
        match &mut self.storage {
            Storage::Host(host) => host.words_mut(),
            Storage::Gpu(_) => Err(hashmill::ShapeError::NotOnHost.into()),
        }
    }

    pub fn is_on_device(&self) -> bool {
        matches!(self.storage, Storage::Gpu(_))
    }

    pub fn gpu(&self) -> Result<Option<&DeviceView>> {
        if let Storage::Gpu(gpu) = &self.storage { gpu.get().map(Some) } else { Ok(None) }
    }

    /// Waits for the work that the caller had queued on it.
    pub fn wait_for_writers(&self) -> Result<()> {
        Ok(self.gpu()?.map_or(Ok(()), |gpu| gpu.stream.synchronize())?)
    }

    /// Fails if the integers are too narrow for Goldilocks, or on a device are not as wide as `W`.
    pub fn matrix<W: StorageWord>(&self, encoding: Encoding) -> Result<Matrix<'_, W>> {
        let needs_64_bits = size_of::<W>() == size_of::<u64>() && self.shape.cells() > 0;
        let cells = match &self.storage {
            // They are most likely another field's, or halves of 64-bit values.
            Storage::Host(host) if needs_64_bits && host.integer.size != size_of::<W>() => {
                let dtype = get_dtype_name(host.integer);
                return Err(bad_type(format!(
                    "Goldilocks needs 64-bit integers, such as uint64, not {dtype}"
                )));
            }
            Storage::Host(host) => Cells::Host(host.bytes(), host.integer),
            Storage::Gpu(gpu) => Cells::Device(gpu.get()?.words.get_words()?),
        };
        Ok(Matrix::strided(cells, self.shape.rows, self.shape.columns, self.shape.strides)?.encoded(encoding))
    }
}

/// Calls `work` with the part of a host `matrix` that starts at `corner`. An error names the cell of the whole.
pub fn with_part<W: StorageWord, T>(
    matrix: &Matrix<'_, W>,
    corner: [usize; 2],
    [rows, columns]: [usize; 2],
    work: impl FnOnce(&Matrix<'_, W>) -> hashmill::Result<T>,
) -> Result<T> {
    let (Cells::Host(bytes, integer), [down, across]) = (matrix.cells(), matrix.strides()) else {
        return Err(hashmill::ShapeError::NotOnHost.into());
    };
    let rest = bytes.get((corner[0] * down + corner[1] * across) * integer.size..).unwrap_or_default();
    let part = Matrix::strided(Cells::Host(rest, integer), rows, columns, matrix.strides())?;
    work(&part.encoded(matrix.encoding())).map_err(|error| match error {
        Error::OutsideField { row, column, value, modulus } => Failure::from(Error::OutsideField {
            row: row + corner[0],
            column: column + corner[1],
            value,
            modulus,
        }),
        error => error.into(),
    })
}
