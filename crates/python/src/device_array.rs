//! An array in the engine's own memory on a GPU.

use std::sync::Arc;

use dlpark::python::ExportRequest;
use dlpark::{DlpackFlags, ManagedTensorBase};
use hashmill::Layout;
use hashmill::device::{Backend, Buffer, Stream};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::call::briefly;
use crate::device_view::{DeviceView, DeviceWords};
use crate::dlpack;
use crate::engine::Core;
use crate::error::{Result, bad_setting, bad_type};
use crate::host_array::{Host, to_numpy};
use crate::local::Local;
use crate::shape::Shape;

/// 32-bit or 64-bit integers on a GPU, from `Engine.to_device` or from a job on such an array.
///
/// `numpy.asarray` copies it to the host. On CUDA, any library's `from_dlpack` takes it without a copy.
#[pyclass(frozen, module = "hashmill")]
pub struct DeviceArray {
    words: Arc<Local<DeviceWords>>,
    /// It has no gaps.
    shape: Shape,
}

impl DeviceArray {
    /// One of this `shape` on the GPU of `like`, and with its type. Its cells are still to be written.
    pub fn like(like: &DeviceView, shape: Shape) -> Result<Self> {
        let integer = like.words.get_integer_type();
        let words =
            DeviceWords::new(&like.stream.allocate(shape.cells().saturating_mul(integer.size))?, integer)?;
        Ok(Self::new(words, shape))
    }

    fn new(words: DeviceWords, shape: Shape) -> Self {
        Self { words: Arc::new(Local::new(words)), shape }
    }

    pub fn get_words(&self) -> Result<&DeviceWords> {
        self.words.get()
    }

    /// For a job on `stream`.
    pub fn lend(&self, stream: &Stream) -> Result<(Shape, DeviceView)> {
        let (words, stream) = (self.get_words()?.clone(), stream.clone());
        Ok((self.shape, DeviceView { words, stream, is_writable: true }))
    }

    fn export<M: ManagedTensorBase>(&self) -> PyResult<dlpark::Managed<M>> {
        dlpack::export(self.get_words()?, self.shape, self.words.clone())
    }
}

#[pymethods]
impl DeviceArray {
    /// Its lengths.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.shape.lengths())
    }

    /// NumPy's `uint32`, `int32` or `uint64`.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Result<Bound<'py, numpy::PyArrayDescr>> {
        Ok(match self.get_words()? {
            DeviceWords::Uint32(_) => numpy::dtype::<u32>(py),
            DeviceWords::Int32(_) => numpy::dtype::<i32>(py),
            DeviceWords::Uint64(_) => numpy::dtype::<u64>(py),
        })
    }

    /// The name of its GPU, such as `cuda:0`.
    #[getter]
    fn device(&self) -> Result<String> {
        Ok(self.get_words()?.get_device().properties().id.to_string())
    }

    /// The first `rows` rows of a row-major array, in the same memory.
    fn _head(&self, rows: usize) -> Result<Self> {
        if self.shape.dense_layout() != Some(Layout::RowMajor) {
            return Err(bad_type("this needs a row-major array"));
        }
        let shape = self.shape.dense(rows, Layout::RowMajor);
        let (words, integer) = (self.get_words()?, self.get_words()?.get_integer_type());
        let bytes = words.cast::<u8>()?.view(..shape.cells().saturating_mul(integer.size))?;
        Ok(Self::new(DeviceWords::new(&bytes, integer)?, shape))
    }

    fn __len__(&self) -> usize {
        self.shape.rows
    }

    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        Ok(format!(
            "DeviceArray(shape={}, dtype={}, device={})",
            self.shape(py)?,
            self.dtype(py)?,
            self.device()?
        ))
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        if copy == Some(false) {
            return Err(bad_setting("an array on a GPU cannot come to the host without a copy"));
        }
        let array = match self.get_words()? {
            DeviceWords::Uint32(words) => download(py, words, self.shape)?,
            DeviceWords::Int32(words) => download(py, &words.cast::<i32>()?, self.shape)?,
            DeviceWords::Uint64(words) => download(py, words, self.shape)?,
        };
        Ok(dtype.map_or(Ok(array.clone()), |dtype| array.call_method1("astype", (dtype,)))?)
    }

    fn __dlpack_device__(&self) -> Result<(u32, i32)> {
        Ok(dlpack::device_of(self.get_words()?.get_device().properties().id).into())
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        let id = self.get_words()?.get_device().properties().id;
        if id.backend != Backend::Cuda {
            return Err(PyBufferError::new_err("OpenCL's memory cannot be shared; numpy.asarray copies it"));
        }
        let (request, flags) =
            (ExportRequest::parse(stream, max_version, dl_device, copy)?, DlpackFlags::empty());
        request.export_zero_copy(py, dlpack::device_of(id), flags, || self.export(), || self.export())
    }
}

fn download<'py, T: numpy::Element + bytemuck::Pod>(
    py: Python<'py>,
    words: &Buffer<T>,
    shape: Shape,
) -> Result<Bound<'py, PyAny>> {
    let copy = briefly(py, || Ok(words.device().stream()?.to_host(words)?))?;
    to_numpy(py, copy, &shape.lengths(), shape.dense_layout().unwrap_or(Layout::RowMajor))
}

/// Copies a NumPy array of native words without gaps to the engine's first device.
#[pyfunction]
pub fn to_device(py: Python<'_>, core: &Core, array: &Bound<'_, PyAny>) -> Result<DeviceArray> {
    let (state, (shape, host)) = (core.state(py)?, Host::new(array)?);
    if shape.dense_layout().is_none() {
        return Err(bad_type("this needs an array without gaps"));
    }
    let bytes = briefly(py, || {
        let device = state.engine.devices().into_iter().next();
        let device = device.ok_or_else(|| bad_setting("this engine has no device but the CPU"))?;
        Ok(device.stream()?.to_device(host.bytes())?)
    })?;
    Ok(DeviceArray::new(DeviceWords::new(&bytes, host.integer)?, shape))
}
