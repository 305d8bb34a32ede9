//! The raw calls that each back end provides.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use hashmill_trace::Program;

use crate::Result;

/// One of a driver's own pointers or handles.
pub(crate) type Handle = usize;

/// A place in device memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub memory: Handle,
    pub offset: usize,
}

/// Runs of bytes in host memory, which are copied end to end.
#[derive(Clone, Copy)]
pub(crate) struct Runs {
    pub start: *const u8,
    pub len: usize,
    pub count: usize,
    pub stride: usize,
}

impl Runs {
    pub fn one(start: *const u8, len: usize) -> Self {
        Self { start, len, count: 1, stride: len }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum RawArgument {
    Buffer(Place),
    U32(u32),
    U64(u64),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Resource {
    Memory,
    Pinned(*mut u8),
    Stream,
    Event,
    Module,
}

// SAFETY: the pointer is only handed back to the driver that made it.
unsafe impl Send for Resource {}
// SAFETY: as above.
unsafe impl Sync for Resource {}

pub(crate) struct Launch<'a> {
    pub function: Handle,
    pub groups: u32,
    pub group_size: u32,
    pub shared_bytes: u32,
    pub arguments: &'a [RawArgument],
}

/// # Safety
///
/// Each `unsafe` method needs live handles of the right kinds from this same driver, ranges that
/// are not empty and lie inside their allocations, and host memory that outlives the queued work.
pub(crate) trait Driver: Send + Sync {
    fn context(&self) -> Handle;
    /// `None` if the driver cannot tell.
    fn free_memory(&self) -> Result<Option<u64>>;
    fn allocate(&self, bytes: usize) -> Result<Handle>;
    fn pin(&self, bytes: usize) -> Result<(Handle, *mut u8)>;
    fn create_stream(&self) -> Result<Handle>;
    /// Waits for all work in the context, the host application's included.
    fn synchronize_context(&self) -> Result<()>;
    /// No queued work may still use memory or code that is released. A stream's work still completes.
    unsafe fn release(&self, resource: Resource, handle: Handle) -> Result<()>;

    /// Bytes from `memory` to the end of its allocation, or `None` if it is not this device's memory. On
    /// CUDA it may be any number.
    unsafe fn extent(&self, memory: Handle) -> Result<Option<usize>>;

    unsafe fn synchronize(&self, stream: Handle) -> Result<()>;
    unsafe fn record(&self, stream: Handle) -> Result<Handle>;
    unsafe fn wait(&self, stream: Handle, event: Handle) -> Result<()>;
    unsafe fn synchronize_event(&self, event: Handle) -> Result<()>;
    unsafe fn has_happened(&self, event: Handle) -> Result<bool>;
    unsafe fn elapsed(&self, start: Handle, end: Handle) -> Result<Duration>;

    unsafe fn upload(&self, stream: Handle, from: Runs, to: Place) -> Result<()>;
    unsafe fn download(&self, stream: Handle, from: Place, to: *mut u8, bytes: usize) -> Result<()>;
    unsafe fn copy(&self, stream: Handle, from: Place, to: Place, bytes: usize) -> Result<()>;
    unsafe fn clear(&self, stream: Handle, at: Place, bytes: usize) -> Result<()>;

    /// The program in this driver's language.
    fn source(&self, program: &Program) -> String;
    fn options(&self, program: &Program) -> String;
    fn compile(&self, source: &str, options: &str) -> Result<Vec<u8>>;
    /// Returns the module, which owns the code, and the function. Drivers trust `binary`, so it
    /// must be exactly what [`compile`](Self::compile) returned.
    unsafe fn load(&self, binary: &[u8], program: &Program) -> Result<(Handle, Handle)>;
    /// Calls for one function must not overlap.
    unsafe fn launch(&self, stream: Handle, launch: Launch<'_>) -> Result<()>;
}

/// A driver's handle, released on drop unless it is the caller's.
pub(crate) struct Held {
    pub driver: Arc<dyn Driver>,
    pub handle: Handle,
    pub owned: Option<Resource>,
}

impl Held {
    pub fn own(driver: &Arc<dyn Driver>, resource: Resource, handle: Handle) -> Self {
        Self { driver: driver.clone(), handle, owned: Some(resource) }
    }

    pub fn borrow(driver: &Arc<dyn Driver>, handle: Handle) -> Self {
        Self { driver: driver.clone(), handle, owned: None }
    }
}

impl fmt::Debug for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.handle)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let Some(resource) = self.owned else { return };
        // SAFETY: this is the only owner of the handle, which came from this driver. Whatever holds
        // memory or code has waited for the work that uses it.
        if let Err(error) = unsafe { self.driver.release(resource, self.handle) } {
            tracing::debug!("could not release a {resource:?}: {error}");
        }
    }
}
