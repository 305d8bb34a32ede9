//! The driver's functions, looked up when first needed.
//!
//! cudarc gives the types, but not the calls. Its calls return an enum, which is undefined behaviour
//! when a newer driver answers with a status that the enum lacks, and it prefers `libcuda.so`, which
//! may be a toolkit's stub, to the driver's own `libcuda.so.1`.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use cudarc::driver::sys::{self, *};
use libloading::Library;

use crate::{Error, Result};

/// A `CUresult`, as a plain number.
pub(crate) type Status = c_uint;

pub(super) const SUCCESS: Status = CUresult::CUDA_SUCCESS as Status;

/// The names under which the driver's library is installed, the real one first.
const NAMES: &[&str] = if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };

/// Declares each function once. The compiler checks its parameters against cudarc's bindings.
macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)+) => {
        /// A function that the library does not export is `None`.
        #[allow(non_snake_case, reason = "the driver's own names")]
        pub(super) struct Functions {
            $(pub $name: Option<unsafe extern "system" fn($($parameter),*) -> Status>,)+
            _library: Library,
        }

        $(const _: unsafe fn($($parameter),*) -> CUresult = sys::$name;)+

        fn look_up(library: Library) -> Functions {
            // SAFETY: each symbol has the type that the driver's header gives it, and the library is
            // kept beside the pointers.
            unsafe {
                Functions { $($name: library.get(stringify!($name)).ok().map(|symbol| *symbol),)+ _library: library }
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(CUresult, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuCtxSynchronize();
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemFreeHost(*mut c_void);
    cuPointerGetAttributes(c_uint, *mut CUpointer_attribute, *mut *mut c_void, CUdeviceptr);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, CUstream);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuStreamCreate(*mut CUstream, c_uint);
    cuStreamDestroy_v2(CUstream);
    cuStreamSynchronize(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, c_uint);
    cuEventCreate(*mut CUevent, c_uint);
    cuEventDestroy_v2(CUevent);
    cuEventRecord(CUevent, CUstream);
    cuEventQuery(CUevent);
    cuEventSynchronize(CUevent);
    cuEventElapsedTime(*mut f32, CUevent, CUevent);
    cuLinkCreate_v2(c_uint, *mut CUjit_option, *mut *mut c_void, *mut CUlinkState);
    cuLinkAddData_v2(
        CUlinkState, CUjitInputType, *mut c_void, usize, *const c_char, c_uint, *mut CUjit_option, *mut *mut c_void
    );
    cuLinkComplete(CUlinkState, *mut *mut c_void, *mut usize);
    cuLinkDestroy(CUlinkState);
    cuModuleLoadData(*mut CUmodule, *const c_void);
    cuModuleUnload(CUmodule);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
    cuLaunchKernel(
        CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream, *mut *mut c_void, *mut *mut c_void
    );
}

/// `None` if there is no library of the driver's name.
pub(super) fn functions() -> Option<&'static Functions> {
    static FUNCTIONS: OnceLock<Option<Functions>> = OnceLock::new();
    // SAFETY: opening the driver's library runs its initialisers, which any user of CUDA does.
    let open = |name: &&str| unsafe { Library::new(*name) }.ok();
    FUNCTIONS.get_or_init(|| NAMES.iter().find_map(open).map(look_up)).as_ref()
}

/// The driver's name for `status`.
fn name_of(status: Status) -> Option<String> {
    type ByNumber = unsafe extern "system" fn(Status, *mut *const c_char) -> Status;
    let (function, mut name) = (functions()?.cuGetErrorName?, std::ptr::null());
    // SAFETY: the enum is passed as this number, and on success the name is a static string.
    unsafe {
        let function: ByNumber = std::mem::transmute(function as *const ());
        (function(status, &mut name) == SUCCESS).then(|| CStr::from_ptr(name).to_string_lossy().into())
    }
}

/// The status that the driver gives this `name`. All of them are below 1000.
pub(crate) fn status_named(name: &str) -> Option<Status> {
    (1..1000).find(|&status| name_of(status).is_some_and(|found| found == name))
}

/// What it means that `call` gave `status`, or was not found.
pub(super) fn outcome(call: &'static str, status: Option<Status>) -> Result<()> {
    let status = match status {
        Some(SUCCESS) => return Ok(()),
        Some(status) if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY as Status => {
            return Err(Error::Exhausted { call });
        }
        Some(status) => name_of(status).unwrap_or_else(|| format!("status {status}")),
        None => "a driver that lacks that function".into(),
    };
    Err(Error::Driver { call, status })
}

/// Calls the driver and gives its status, or `None` if it lacks the function.
macro_rules! status {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::library::functions().and_then(|functions| functions.$function).map(|function| {
            // SAFETY: handles are live by `Driver`'s contract, and other pointers are to locals that
            // outlive the call.
            unsafe { function($($argument),*) }
        })
    };
}

/// Calls the driver, and turns its status into a result.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::library::outcome(stringify!($function), $crate::cuda::library::status!($function($($argument),*)))
    };
}

pub(super) use {call, status};
