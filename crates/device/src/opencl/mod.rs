//! OpenCL 1.2, through opencl3.

mod discovery;
mod pocl;

use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};
use std::time::Duration;

use hashmill_trace::Program;
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, CL_SUCCESS, ClError,
    DLOPEN_FUNCTION_NOT_AVAILABLE,
};
use opencl3::event::{CL_COMPLETE, Event};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::CL_NON_BLOCKING;

pub(crate) use self::discovery::discover;
use crate::driver::{Driver, Handle, Launch, Place, RawArgument, Resource, Runs};
use crate::{DeviceProperties, Error, Result};

/// How far into a buffer the driver's own fill is used.
const FILL_REACH: usize = 1 << 30;
/// Bytes of zeros that are copied to clear beyond that. They stay in a large GPU's cache.
const MAX_ZEROS: usize = 16 << 20;

fn status(call: &'static str) -> impl Fn(ClError) -> Error {
    move |error| match error.0 {
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => Error::Exhausted { call },
        // A call that queues work has queued none. From a wait, the same status means that queued work was lost.
        CL_OUT_OF_RESOURCES if call.starts_with("clEnqueue") || call.starts_with("clCreate") => {
            Error::Exhausted { call }
        }
        _ => Error::Driver { call, status: error.to_string() },
    }
}

/// Calls one of opencl3's unsafe methods, and names the OpenCL function if it fails.
macro_rules! call {
    ($name:literal, $call:expr) => {
        // SAFETY: handles are live and ranges valid by `Driver`'s contract, and other pointers are
        // to locals that outlive the call.
        unsafe { $call }.map_err(status($name))
    };
}

// opencl3's wrappers release their handles when dropped, so those of borrowed handles never are.

fn queue(handle: Handle) -> ManuallyDrop<CommandQueue> {
    ManuallyDrop::new(CommandQueue::new(handle as _, 1))
}

fn memory(handle: Handle) -> ManuallyDrop<Buffer<u8>> {
    ManuallyDrop::new(Buffer::new(handle as _))
}

fn event(handle: Handle) -> ManuallyDrop<Event> {
    ManuallyDrop::new(Event::new(handle as _))
}

/// OpenCL may hold queued work back until it is flushed; CUDA's streams start at once.
fn flush(stream: Handle) -> Result<()> {
    queue(stream).flush().map_err(status("clFlush"))
}

pub(crate) struct OpenCl {
    context: Context,
    is_nvidia: bool,
    is_pocl: bool,
}

impl OpenCl {
    pub fn open(properties: &DeviceProperties) -> Result<Self> {
        let devices = discovery::devices()?;
        let missing = Error::NoSuchDevice { device: properties.id, count: devices.len() };
        let device = devices.get(properties.id.index).ok_or(missing)?;
        let context = Context::from_device(device);
        Ok(Self {
            context: context.map_err(status("clCreateContext"))?,
            is_nvidia: properties.capability.is_some(),
            is_pocl: device.version().is_ok_and(|version| version.to_lowercase().contains("pocl")),
        })
    }

    fn new_queue(&self) -> Result<CommandQueue> {
        #[allow(deprecated, reason = "its successor needs OpenCL 2.0")]
        CommandQueue::create_default(&self.context, CL_QUEUE_PROFILING_ENABLE)
            .map_err(status("clCreateCommandQueue"))
    }
}

impl Driver for OpenCl {
    fn context(&self) -> Handle {
        self.context.get() as Handle
    }

    fn free_memory(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let buffer = call!(
            "clCreateBuffer",
            Buffer::<u8>::create(&self.context, CL_MEM_READ_WRITE, bytes, null_mut())
        )?;
        Ok(ManuallyDrop::new(buffer).get() as Handle)
    }

    /// OpenCL's pinned memory is a buffer that the driver puts on the host, mapped for good.
    fn pin(&self, bytes: usize) -> Result<(Handle, *mut u8)> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
        let buffer = call!("clCreateBuffer", Buffer::<u8>::create(&self.context, flags, bytes, null_mut()))?;
        let (queue, access, mut start) = (self.new_queue()?, CL_MAP_READ | CL_MAP_WRITE, null_mut());
        call!("clEnqueueMapBuffer", queue.enqueue_map_buffer(&buffer, 1, access, 0, bytes, &mut start, &[]))?;
        Ok((ManuallyDrop::new(buffer).get() as Handle, start.cast()))
    }

    fn create_stream(&self) -> Result<Handle> {
        Ok(ManuallyDrop::new(self.new_queue()?).get() as Handle)
    }

    /// OpenCL itself keeps a released object until the work that uses it has ended.
    fn synchronize_context(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn release(&self, resource: Resource, handle: Handle) -> Result<()> {
        match resource {
            Resource::Memory => drop(ManuallyDrop::into_inner(memory(handle))),
            Resource::Stream => drop(ManuallyDrop::into_inner(queue(handle))),
            Resource::Event => drop(ManuallyDrop::into_inner(event(handle))),
            Resource::Module => drop(Kernel::new(handle as _)),
            Resource::Pinned(start) => {
                let (buffer, queue) = (ManuallyDrop::into_inner(memory(handle)), self.new_queue()?);
                call!(
                    "clEnqueueUnmapMemObject",
                    queue.enqueue_unmap_mem_object(buffer.get(), start.cast(), &[])
                )?;
                queue.finish().map_err(status("clFinish"))?;
            }
        }
        Ok(())
    }

    unsafe fn extent(&self, handle: Handle) -> Result<Option<usize>> {
        let (buffer, status) = (memory(handle), status("clGetMemObjectInfo"));
        let is_here = buffer.context().map_err(&status)? == self.context.get();
        is_here.then(|| buffer.size().map_err(&status)).transpose()
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        queue(stream).finish().map_err(status("clFinish"))
    }

    unsafe fn record(&self, stream: Handle) -> Result<Handle> {
        let marker = call!("clEnqueueMarkerWithWaitList", queue(stream).enqueue_marker_with_wait_list(&[]))?;
        flush(stream)?;
        Ok(ManuallyDrop::new(marker).get() as Handle)
    }

    unsafe fn wait(&self, stream: Handle, event: Handle) -> Result<()> {
        call!("clEnqueueBarrierWithWaitList", queue(stream).enqueue_barrier_with_wait_list(&[event as _]))
            .map(drop)
    }

    unsafe fn synchronize_event(&self, handle: Handle) -> Result<()> {
        event(handle).wait().map_err(status("clWaitForEvents"))
    }

    unsafe fn has_happened(&self, handle: Handle) -> Result<bool> {
        match event(handle).command_execution_status().map_err(status("clGetEventInfo"))?.0 {
            failure @ ..0 => Err(status("a queued command")(ClError(failure))),
            state => Ok(state == CL_COMPLETE),
        }
    }

    unsafe fn elapsed(&self, start: Handle, end: Handle) -> Result<Duration> {
        let time = |handle| event(handle).profiling_command_end().map_err(status("clGetEventProfilingInfo"));
        Ok(Duration::from_nanos(time(end)?.saturating_sub(time(start)?)))
    }

    unsafe fn upload(&self, stream: Handle, from: Runs, to: Place) -> Result<()> {
        let (queue, mut buffer) = (queue(stream), memory(to.memory));
        if from.count == 1 {
            call!("clEnqueueWriteBuffer", {
                let bytes = std::slice::from_raw_parts(from.start, from.len);
                queue.enqueue_write_buffer(&mut buffer, CL_NON_BLOCKING, to.offset, bytes, &[])
            })?;
        } else {
            let (origin, region) = ([to.offset, 0, 0], [from.len, from.count, 1]);
            call!(
                "clEnqueueWriteBufferRect",
                queue.enqueue_write_buffer_rect(
                    &mut buffer,
                    CL_NON_BLOCKING,
                    origin.as_ptr(),
                    [0; 3].as_ptr(),
                    region.as_ptr(),
                    from.len,
                    0,
                    from.stride,
                    0,
                    from.start as _,
                    &[],
                )
            )?;
        }
        Ok(())
    }

    unsafe fn download(&self, stream: Handle, from: Place, to: *mut u8, bytes: usize) -> Result<()> {
        call!("clEnqueueReadBuffer", {
            let to = std::slice::from_raw_parts_mut(to, bytes);
            queue(stream).enqueue_read_buffer(&memory(from.memory), CL_NON_BLOCKING, from.offset, to, &[])
        })
        .map(drop)
    }

    unsafe fn copy(&self, stream: Handle, from: Place, to: Place, bytes: usize) -> Result<()> {
        let (source, mut target) = (memory(from.memory), memory(to.memory));
        call!(
            "clEnqueueCopyBuffer",
            queue(stream).enqueue_copy_buffer(&source, &mut target, from.offset, to.offset, bytes, &[])
        )?;
        flush(stream)
    }

    unsafe fn clear(&self, stream: Handle, at: Place, bytes: usize) -> Result<()> {
        // NVIDIA's driver takes a fill's offset and size as signed 32-bit numbers: past those it hangs
        // or writes elsewhere. Its copies are right at any offset.
        if at.offset + bytes > FILL_REACH {
            let piece = bytes.min(MAX_ZEROS);
            let zeros = Place { memory: self.allocate(piece)?, offset: 0 };
            // SAFETY: every piece lies inside both the zeros and the caller's range, and OpenCL keeps
            // a released buffer until its queued work is done.
            return unsafe {
                let copy = |done| {
                    self.copy(
                        stream,
                        zeros,
                        Place { offset: at.offset + done, ..at },
                        piece.min(bytes - done),
                    )
                };
                let outcome = self
                    .clear(stream, zeros, piece)
                    .and_then(|()| (0..bytes).step_by(piece).try_for_each(copy));
                outcome.and(self.release(Resource::Memory, zeros.memory))
            };
        }
        // The longest pattern that divides the range is the fastest.
        let pattern = vec![0u8; 1 << (at.offset | bytes | 16).trailing_zeros()];
        call!(
            "clEnqueueFillBuffer",
            queue(stream).enqueue_fill_buffer(&mut memory(at.memory), &pattern, at.offset, bytes, &[])
        )?;
        flush(stream)
    }

    fn source(&self, program: &Program) -> String {
        program.opencl()
    }

    fn options(&self, program: &Program) -> String {
        match (self.is_nvidia, program.raised_register_limit()) {
            (true, Some(limit)) => format!("-w -DNVIDIA -cl-nv-maxrregcount={limit}"),
            (true, None) => "-w -DNVIDIA".into(),
            (false, _) => "-w".into(),
        }
    }

    fn compile(&self, source: &str, options: &str) -> Result<Vec<u8>> {
        let program = opencl3::program::Program::create_and_build_from_source(&self.context, source, options)
            .map_err(|log| Error::Compile { log })?;
        Ok(program.get_binaries().map_err(status("clGetProgramInfo"))?.concat())
    }

    unsafe fn load(&self, binary: &[u8], program: &Program) -> Result<(Handle, Handle)> {
        let built = opencl3::program::Program::create_and_build_from_binary(
            &self.context,
            &[binary],
            &self.options(program),
        )
        .map_err(status("clCreateProgramWithBinary"))?;
        // A kernel keeps its program alive.
        let kernel = Kernel::create(&built, program.name()).map_err(status("clCreateKernel"))?;
        let handle = ManuallyDrop::new(kernel).get() as Handle;
        Ok((handle, handle))
    }

    unsafe fn launch(&self, stream: Handle, launch: Launch<'_>) -> Result<()> {
        let kernel = ManuallyDrop::new(Kernel::new(launch.function as _));
        let mut index = 0;
        for &argument in launch.arguments {
            match argument {
                RawArgument::Buffer(place) => {
                    call!("clSetKernelArg", kernel.set_arg(index, &place.memory))?;
                    index += 1;
                    call!("clSetKernelArg", kernel.set_arg(index, &(place.offset as u64)))
                }
                RawArgument::U32(value) => call!("clSetKernelArg", kernel.set_arg(index, &value)),
                RawArgument::U64(value) => call!("clSetKernelArg", kernel.set_arg(index, &value)),
            }?;
            index += 1;
        }
        let group = launch.group_size as usize;
        let threads = launch.groups as usize * group;
        // opencl3 always asks for an event, whose time stamps add 5 us to a launch on NVIDIA's GPUs.
        let (queue, function) = (stream as _, kernel.get());
        let enqueue = || {
            let code = cl3::load_library().as_ref().ok().and_then(|library| {
                library.clEnqueueNDRangeKernel(
                    queue,
                    function,
                    1,
                    null(),
                    &threads,
                    &group,
                    0,
                    null(),
                    null_mut(),
                )
            });
            match code.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
                CL_SUCCESS => flush(stream),
                code => Err(status("clEnqueueNDRangeKernel")(ClError(code))),
            }
        };
        if !self.is_pocl {
            return enqueue();
        }
        let kernel = kernel.function_name().map_err(status("clGetKernelInfo"))?;
        pocl::keep_grids_apart(pocl::Grid { kernel, threads, stream }, || {
            enqueue()?;
            // SAFETY: the stream is live, by this method's contract.
            Ok(Event::new(unsafe { self.record(stream) }? as _))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lack_of_resources_is_a_shortage_unless_work_was_lost() {
        let calls = ["clEnqueueNDRangeKernel", "clCreateBuffer", "clFinish", "clWaitForEvents"];
        let are_shortages = calls.map(|call| status(call)(ClError(CL_OUT_OF_RESOURCES)).is_out_of_memory());
        assert_eq!(are_shortages, [true, true, false, false]);
    }
}
