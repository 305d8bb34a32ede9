//! The CUDA driver interface.

mod discovery;
mod library;

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use cudarc::driver::sys::{self, CUjit_option, CUresult};
use hashmill_trace::Program;

pub(crate) use self::discovery::discover;
pub(crate) use self::library::status_named;
use self::library::{Status, call, outcome, status};
use crate::driver::{Driver, Handle, Launch, Place, RawArgument, Resource, Runs};
use crate::{DeviceProperties, Error, Result};

/// The longest stride that a 2D copy takes, on every GPU so far.
const LONGEST_PITCH: usize = i32::MAX as usize;

pub(crate) struct Cuda {
    device: sys::CUdevice,
    ordinal: i32,
    context: Handle,
}

/// Makes our context current, and gives the thread its own back afterwards.
struct Entered;

impl Drop for Entered {
    fn drop(&mut self) {
        let _ = call!(cuCtxPopCurrent_v2(&mut null_mut()));
    }
}

impl Cuda {
    pub fn open(properties: &DeviceProperties) -> Result<Self> {
        let (mut device, mut context) = (0, null_mut());
        call!(cuDeviceGet(&mut device, properties.id.index as _))?;
        call!(cuDevicePrimaryCtxRetain(&mut context, device))?;
        Ok(Self { device, ordinal: properties.id.index as _, context: context as Handle })
    }

    fn enter(&self) -> Result<Entered> {
        call!(cuCtxPushCurrent_v2(self.context as _)).map(|()| Entered)
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        let _ = call!(cuDevicePrimaryCtxRelease_v2(self.device));
    }
}

fn address(place: Place) -> sys::CUdeviceptr {
    (place.memory + place.offset) as _
}

impl Driver for Cuda {
    fn context(&self) -> Handle {
        self.context
    }

    fn free_memory(&self) -> Result<Option<u64>> {
        let (_entered, mut free) = (self.enter()?, 0);
        call!(cuMemGetInfo_v2(&mut free, &mut 0))?;
        Ok(Some(free as u64))
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let (_entered, mut memory) = (self.enter()?, 0);
        call!(cuMemAlloc_v2(&mut memory, bytes))?;
        Ok(memory as Handle)
    }

    fn pin(&self, bytes: usize) -> Result<(Handle, *mut u8)> {
        let (_entered, mut start) = (self.enter()?, null_mut());
        // No flags: write-combined memory is very slow for the host to read.
        call!(cuMemHostAlloc(&mut start, bytes, 0))?;
        Ok((start as Handle, start.cast()))
    }

    fn create_stream(&self) -> Result<Handle> {
        let (_entered, mut stream) = (self.enter()?, null_mut());
        call!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as _))?;
        Ok(stream as Handle)
    }

    fn synchronize_context(&self) -> Result<()> {
        let _entered = self.enter()?;
        call!(cuCtxSynchronize())
    }

    unsafe fn release(&self, resource: Resource, handle: Handle) -> Result<()> {
        let _entered = self.enter()?;
        match resource {
            Resource::Memory => call!(cuMemFree_v2(handle as _)),
            Resource::Module => call!(cuModuleUnload(handle as _)),
            Resource::Pinned(start) => call!(cuMemFreeHost(start.cast())),
            Resource::Stream => call!(cuStreamDestroy_v2(handle as _)),
            Resource::Event => call!(cuEventDestroy_v2(handle as _)),
        }
    }

    unsafe fn extent(&self, memory: Handle) -> Result<Option<usize>> {
        use sys::CUpointer_attribute::*;
        let _entered = self.enter()?;
        let mut wanted = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        // The driver answers for an address that it does not know with zeros, and with success.
        let (mut kind, mut ordinal, mut start, mut len) = (0u32, 0i32, 0usize, 0usize);
        let mut places: [*mut c_void; _] = [
            (&raw mut kind).cast(),
            (&raw mut ordinal).cast(),
            (&raw mut start).cast(),
            (&raw mut len).cast(),
        ];
        call!(cuPointerGetAttributes(
            wanted.len() as _,
            wanted.as_mut_ptr(),
            places.as_mut_ptr(),
            memory as _
        ))?;
        let is_here = kind == sys::CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 && ordinal == self.ordinal;
        Ok(is_here.then(|| (start + len).saturating_sub(memory)))
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        let _entered = self.enter()?;
        call!(cuStreamSynchronize(stream as _))
    }

    unsafe fn record(&self, stream: Handle) -> Result<Handle> {
        let (_entered, mut event) = (self.enter()?, null_mut());
        // A thread that waits for this event sleeps, which leaves its core free for hashing.
        call!(cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC as _))?;
        call!(cuEventRecord(event, stream as _)).inspect_err(|_| drop(call!(cuEventDestroy_v2(event))))?;
        Ok(event as Handle)
    }

    unsafe fn wait(&self, stream: Handle, event: Handle) -> Result<()> {
        let _entered = self.enter()?;
        call!(cuStreamWaitEvent(stream as _, event as _, 0))
    }

    unsafe fn synchronize_event(&self, event: Handle) -> Result<()> {
        let _entered = self.enter()?;
        call!(cuEventSynchronize(event as _))
    }

    unsafe fn has_happened(&self, event: Handle) -> Result<bool> {
        let _entered = self.enter()?;
        match status!(cuEventQuery(event as _)) {
            Some(status) if status == CUresult::CUDA_ERROR_NOT_READY as Status => Ok(false),
            status => outcome("cuEventQuery", status).map(|()| true),
        }
    }

    unsafe fn elapsed(&self, start: Handle, end: Handle) -> Result<Duration> {
        let (_entered, mut milliseconds) = (self.enter()?, 0.0);
        call!(cuEventElapsedTime(&mut milliseconds, start as _, end as _))?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }

    unsafe fn upload(&self, stream: Handle, from: Runs, to: Place) -> Result<()> {
        let _entered = self.enter()?;
        if from.count == 1 || from.stride > LONGEST_PITCH {
            return (0..from.count).try_for_each(|run| {
                let source = from.start.wrapping_add(run * from.stride).cast();
                call!(cuMemcpyHtoDAsync_v2(
                    address(to) + (run * from.len) as u64,
                    source,
                    from.len,
                    stream as _
                ))
            });
        }
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_HOST,
            srcHost: from.start.cast(),
            srcDevice: 0,
            srcArray: null_mut(),
            srcPitch: from.stride,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_DEVICE,
            dstHost: null_mut(),
            dstDevice: address(to),
            dstArray: null_mut(),
            dstPitch: from.len,
            WidthInBytes: from.len,
            Height: from.count,
        };
        call!(cuMemcpy2DAsync_v2(&copy, stream as _))
    }

    unsafe fn download(&self, stream: Handle, from: Place, to: *mut u8, bytes: usize) -> Result<()> {
        let _entered = self.enter()?;
        call!(cuMemcpyDtoHAsync_v2(to.cast(), address(from), bytes, stream as _))
    }

    unsafe fn copy(&self, stream: Handle, from: Place, to: Place, bytes: usize) -> Result<()> {
        let _entered = self.enter()?;
        call!(cuMemcpyDtoDAsync_v2(address(to), address(from), bytes, stream as _))
    }

    unsafe fn clear(&self, stream: Handle, at: Place, bytes: usize) -> Result<()> {
        let _entered = self.enter()?;
        call!(cuMemsetD8Async(address(at), 0, bytes, stream as _))
    }

    fn source(&self, program: &Program) -> String {
        program.ptx()
    }

    fn options(&self, _: &Program) -> String {
        String::new()
    }

    fn compile(&self, source: &str, _: &str) -> Result<Vec<u8>> {
        let (_entered, mut link) = (self.enter()?, null_mut());
        let mut source = [source.as_bytes(), &[0]].concat();
        let mut log = vec![0u8; 4096];
        let mut options =
            [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), log.len() as *mut c_void];
        call!(cuLinkCreate_v2(2, options.as_mut_ptr(), values.as_mut_ptr(), &mut link))?;
        let (kind, text) = (sys::CUjitInputType::CU_JIT_INPUT_PTX, source.as_mut_ptr().cast());
        let (mut start, mut len) = (null_mut(), 0);
        let binary = call!(cuLinkAddData_v2(
            link,
            kind,
            text,
            source.len(),
            c"kernel".as_ptr(),
            0,
            null_mut(),
            null_mut()
        ))
        .and_then(|()| call!(cuLinkComplete(link, &mut start, &mut len)))
        // SAFETY: the linker owns these bytes until it is destroyed.
        .map(|()| unsafe { std::slice::from_raw_parts(start.cast::<u8>(), len) }.to_vec());
        call!(cuLinkDestroy(link))?;
        binary.map_err(|error| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            Error::Compile { log: format!("{error}. {log}") }
        })
    }

    unsafe fn load(&self, binary: &[u8], program: &Program) -> Result<(Handle, Handle)> {
        let (_entered, mut module, mut function) = (self.enter()?, null_mut(), null_mut());
        let name = CString::new(program.name()).unwrap_or_default();
        let shared = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        call!(cuModuleLoadData(&mut module, binary.as_ptr().cast()))?;
        call!(cuModuleGetFunction(&mut function, module, name.as_ptr()))
            .and_then(|()| call!(cuFuncSetAttribute(function, shared, program.shared_bytes() as _)))
            .inspect_err(|_| drop(call!(cuModuleUnload(module))))?;
        Ok((module as Handle, function as Handle))
    }

    unsafe fn launch(&self, stream: Handle, launch: Launch<'_>) -> Result<()> {
        let _entered = self.enter()?;
        // Little-endian, so a 32-bit parameter is the start of its 64-bit slot.
        let mut values: Vec<u64> = (launch.arguments.iter())
            .map(|&argument| match argument {
                RawArgument::Buffer(place) => address(place),
                RawArgument::U32(value) => value.into(),
                RawArgument::U64(value) => value,
            })
            .collect();
        let mut pointers: Vec<*mut c_void> =
            values.iter_mut().map(|value| (&raw mut *value).cast()).collect();
        let Launch { function, groups, group_size, shared_bytes, .. } = launch;
        let (function, stream, pointers) = (function as _, stream as _, pointers.as_mut_ptr());
        call!(cuLaunchKernel(
            function,
            groups,
            1,
            1,
            group_size,
            1,
            1,
            shared_bytes,
            stream,
            pointers,
            null_mut()
        ))
    }
}
