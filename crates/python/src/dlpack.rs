//! Arrays on a GPU, taken from other libraries and given to them through DLPack.
//!
//! On the way in, the consumer names a stream, and the producer makes that stream wait for its own current
//! one. On the way out nothing is left to order, since every call has waited for its work when it returns.
#![allow(unsafe_code, reason = "DLPack hands over raw pointers and streams")]

use std::ffi::c_void;

use dlpark::ffi::{DLDataType, DLDevice, DLDeviceType};
use dlpark::metadata::Dynamic;
use dlpark::python::consumer::stream;
use dlpark::python::{DlpackStream, ImportRequest, StreamArg};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use hashmill::IntegerType;
use hashmill::device::{Backend, DeviceId, Stream};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;

use crate::device_view::{DeviceView, DeviceWords};
use crate::error::{Failure, Result, bad_shape, bad_type};
use crate::shape::Shape;

/// The stream on which an imported array will be used.
struct Consumer<'a>(&'a Stream);

// SAFETY: the stream is live while it is borrowed, and `import` has checked that it is the array's GPU's.
unsafe impl DlpackStream for Consumer<'_> {
    fn as_python_arg(&self, _: Python<'_>, _: DLDevice) -> PyResult<StreamArg> {
        Ok(stream::cuda(self.0.raw() as *mut c_void))
    }

    unsafe fn wait_for_producer(&self, _: DLDevice, producer: *mut c_void) -> PyResult<bool> {
        // SAFETY: it is the producer's current stream on this GPU, and is not kept beyond this call.
        let producer = unsafe { self.0.device().adopt_stream(producer as usize) };
        producer.record().and_then(|written| self.0.wait(&written)).map_err(Failure::from)?;
        Ok(true)
    }
}

fn gpu(DLDevice { device_type, device_id }: DLDevice) -> Result<DeviceId> {
    let is_cuda = matches!(device_type, DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED);
    let index = usize::try_from(device_id).ok().filter(|_| is_cuda).ok_or_else(|| {
        bad_type(format!(
            "this array is on a device of DLPack's type {}; only CUDA's are shared",
            device_type.0
        ))
    })?;
    Ok(DeviceId { backend: Backend::Cuda, index })
}

/// The GPU that another library's array is on.
pub fn gpu_of(object: &Bound<'_, PyAny>) -> Result<DeviceId> {
    gpu(ImportRequest::new(object.as_borrowed())?.device()?)
}

fn malformed(error: impl ToString) -> PyErr {
    PyBufferError::new_err(error.to_string())
}

/// Borrows another library's array, and has `stream` wait for the work that is queued on it.
pub fn import(object: &Bound<'_, PyAny>, stream: &Stream) -> Result<(Shape, DeviceView)> {
    let request = ImportRequest::new(object.as_borrowed())?;
    let (there, here) = (gpu(request.device()?)?, stream.device().properties().id);
    if there != here {
        return Err(bad_shape(format!("one array is on {here}, and the other on {there}")));
    }
    let imported = request.import(Some(&Consumer(stream)), None)?;
    let tensor = imported.validate().map_err(malformed)?;
    let types = [
        (DLDataType::U32, 4, false),
        (DLDataType::I32, 4, true),
        (DLDataType::U64, 8, false),
        (DLDataType::I64, 8, true),
    ];
    let Some((_, size, signed)) = types.into_iter().find(|known| known.0 == tensor.dtype()) else {
        return Err(bad_type("an array on a device must hold int32 or uint32, or uint64 for Goldilocks"));
    };
    let lengths: Vec<usize> = tensor.shape().iter().map(|&len| len as usize).collect();
    let strides = tensor.strides_or_compact().map_err(malformed)?;
    let shape = Shape::new(&lengths, &strides.iter().map(|&stride| stride as isize).collect::<Vec<_>>(), 1)?;
    if tensor.data_ptr().is_null() && shape.span() > 0 {
        return Err(bad_shape(format!("an array of shape {lengths:?} has no storage")));
    }
    let start = tensor.data_ptr() as usize + tensor.byte_offset() as usize;
    if !start.is_multiple_of(size) {
        return Err(bad_type(format!("an array on a device must be aligned to its {size}-byte integers")));
    }
    let is_writable = !imported.flags().contains(DlpackFlags::READ_ONLY);
    // SAFETY: CUDA's array libraries allocate in the GPU's primary context, which is ours too. The tensor
    // spans these cells, and they live until its deleter is called.
    let bytes =
        unsafe { stream.device().adopt_owned_buffer(start, shape.span() * size, imported.into_deleter()) }?;
    let words = DeviceWords::new(&bytes, IntegerType { size, signed, ..IntegerType::U32 })?;
    Ok((shape, DeviceView { words, stream: stream.clone(), is_writable }))
}

/// DLPack's name for the device `id`.
pub fn device_of(id: DeviceId) -> DLDevice {
    let device_type = if id.backend == Backend::Cuda { DLDeviceType::CUDA } else { DLDeviceType::OPENCL };
    DLDevice { device_type, device_id: id.index as i32 }
}

/// A tensor of `words` on a CUDA device, which retains `owner` until its consumer releases it.
pub fn export<M: ManagedTensorBase>(
    words: &DeviceWords,
    shape: Shape,
    owner: impl Send + 'static,
) -> PyResult<Managed<M>> {
    let lengths = shape.lengths();
    let strides = shape.strides[..lengths.len()].to_vec();
    let mut tensor = Dynamic::new(lengths, strides).initialize_as::<M>(Box::new(owner)).map_err(malformed)?;
    let (address, offset) = words.cast::<u8>()?.raw();
    tensor
        .set_data((address + offset) as *mut c_void)
        .set_device(device_of(words.get_device().properties().id))
        .set_dtype(match words {
            DeviceWords::Uint32(_) => DLDataType::U32,
            DeviceWords::Int32(_) => DLDataType::I32,
            DeviceWords::Uint64(_) => DLDataType::U64,
        });
    // SAFETY: the shape lies inside the cells, which are writable, and the owner keeps them.
    Ok(unsafe { tensor.finish() })
}
