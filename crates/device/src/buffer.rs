//! Typed device memory.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Pod;

use crate::device::Parked;
use crate::driver::{Handle, Held, Place, Resource};
use crate::error::require;
use crate::fault::Fault;
use crate::pool::Block;
use crate::timeline::{Timeline, Usage};
use crate::{ArgumentError, Backend, Device, Error, Result, SecretScope};

/// Who gets the memory when its last buffer is dropped.
#[derive(Debug)]
enum Origin {
    Pool(Block),
    Owner(Box<dyn Any + Send + Sync>),
    /// The caller keeps it alive by other means.
    Caller,
}

#[derive(Debug)]
struct Allocation {
    handle: Handle,
    origin: Origin,
    usage: Usage,
    is_exposed: AtomicBool,
    /// Whether it was allocated in a [`SecretScope`].
    is_secret: bool,
    device: Device,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let last_uses = self.usage.finish();
        match std::mem::replace(&mut self.origin, Origin::Caller) {
            Origin::Pool(mut block) => {
                (block.last_uses, block.is_exposed) = (last_uses, *self.is_exposed.get_mut());
                if self.is_secret {
                    block.wipe(&self.device);
                }
                self.device.0.memory.give_back(block);
            }
            Origin::Owner(_owner) => {
                let events = last_uses.iter().filter_map(|mark| mark.event().ok()?).collect();
                self.device.0.parked.lock().push(Parked { events, _owner });
                self.device.drop_unused_owners();
            }
            Origin::Caller => {}
        }
    }
}

/// Elements in device memory: a whole allocation or a view into one.
///
/// Clones and views share the memory, which goes back to the device's pool with the last of them.
/// That never waits: whoever gets the memory next is ordered after the work that is still queued on
/// it. As in CUDA and OpenCL, ordering writes between streams is up to the caller.
#[derive(Debug)]
pub struct Buffer<T> {
    allocation: Arc<Allocation>,
    offset: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        self.with(self.offset, self.len)
    }
}

impl Device {
    /// Allocates `len` elements, whose values are unspecified.
    pub fn allocate<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.allocate_for(None, len)
    }

    pub(crate) fn allocate_for<T>(&self, stream: Option<&Arc<Timeline>>, len: usize) -> Result<Buffer<T>> {
        // Neither driver allocates zero bytes.
        let (needed, largest) =
            (len.saturating_mul(size_of::<T>()).max(1), self.properties().largest_allocation);
        let create = || Ok(Held::own(&self.0.driver, Resource::Memory, self.driver().allocate(needed)?));
        let needed = needed as u64;
        self.drop_unused_owners();
        let is_possible = needed <= largest && !self.0.faults.strikes(Fault::AllocationOutOfMemory);
        let block = if is_possible { self.0.memory.take(needed, stream, create)? } else { None };
        let Some(mut block) = block else {
            let free = self.free_memory()?.min(largest);
            return Err(Error::OutOfMemory { device: self.properties().id, needed, free });
        };
        let usage = Usage::after(std::mem::take(&mut block.last_uses));
        Ok(Buffer::whole(self, block.held.handle, Origin::Pool(block), usage, len))
    }

    /// Wraps the caller's own memory, which is never freed from here.
    ///
    /// # Safety
    ///
    /// `raw` is a `CUdeviceptr` or `cl_mem` in [this context](Self::raw_context), with room for
    /// `len` elements, that outlives the buffer, its views and all work queued on them.
    pub unsafe fn adopt_buffer<T: Pod>(&self, raw: usize, len: usize) -> Result<Buffer<T>> {
        self.adopt(raw, len, Origin::Caller)
    }

    /// Wraps memory that `owner` keeps alive, such as another library's array. The owner is dropped
    /// after the buffer, its views and the work queued on them: at once if that work has ended, and
    /// else in a later allocation, wait or [`trim`](Self::trim) on this device.
    ///
    /// # Safety
    ///
    /// `raw` is a `CUdeviceptr` or `cl_mem` in [this context](Self::raw_context), with room for
    /// `len` elements, that lives as long as `owner`.
    pub unsafe fn adopt_owned_buffer<T: Pod>(
        &self,
        raw: usize,
        len: usize,
        owner: impl Any + Send + Sync,
    ) -> Result<Buffer<T>> {
        self.adopt(raw, len, Origin::Owner(Box::new(owner)))
    }

    /// Like [`adopt_buffer`](Self::adopt_buffer), but first asks the driver whether `raw` is this device's
    /// memory and has the room. The driver knows only whole allocations, not how a caller divides them.
    /// With no elements, `raw` is not looked at.
    ///
    /// # Safety
    ///
    /// `raw` is any CUDA address, or a live `cl_mem`. If it is accepted, its `len` elements are the caller's
    /// to use, and outlive the buffer, its views and all work queued on them.
    pub unsafe fn adopt_checked_buffer<T: Pod>(&self, raw: usize, len: usize) -> Result<Buffer<T>> {
        if len == 0 {
            return self.allocate(0);
        }
        // SAFETY: a `cl_mem` is live, and null is kept from the driver.
        let extent = if raw == 0 { None } else { unsafe { self.driver().extent(raw) }? };
        let room = extent.ok_or(ArgumentError::NotDeviceMemory { device: self.properties().id })?;
        let needed = len as u128 * size_of::<T>() as u128;
        require(needed <= room as u128, ArgumentError::ShortAllocation { needed, room })?;
        self.adopt(raw, len, Origin::Caller)
    }

    fn adopt<T>(&self, raw: Handle, len: usize, origin: Origin) -> Result<Buffer<T>> {
        let buffer = Buffer::whole(self, raw, origin, Usage::default(), len);
        buffer.require_alignment(align_of::<T>()).map(|()| buffer)
    }
}

/// Resolves `range` against `len` elements.
pub(crate) fn within(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    require(start <= end && end <= len, ArgumentError::OutsideBuffer { start, end, len })?;
    Ok(start..end)
}

impl<T> Buffer<T> {
    fn whole(device: &Device, handle: Handle, origin: Origin, usage: Usage, len: usize) -> Self {
        let allocation = Allocation {
            handle,
            origin,
            usage,
            is_exposed: false.into(),
            is_secret: SecretScope::is_active(),
            device: device.clone(),
        };
        Self { allocation: Arc::new(allocation), offset: 0, len, element: PhantomData }
    }

    fn with<U>(&self, offset: usize, len: usize) -> Buffer<U> {
        Buffer { allocation: self.allocation.clone(), offset, len, element: PhantomData }
    }

    /// How many elements it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Its size in bytes.
    pub fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// The device it is on.
    pub fn device(&self) -> &Device {
        &self.allocation.device
    }

    /// The allocation's `CUdeviceptr` or `cl_mem`, and this view's offset into it in bytes.
    ///
    /// The pool cannot see the work that you queue through this handle. So it never hands the memory
    /// out again, and waits for the whole context when it at last gives it back to the driver.
    pub fn raw(&self) -> (usize, usize) {
        self.allocation.is_exposed.store(true, Ordering::Relaxed);
        // If the device is gone, the caller's own next call says so.
        let _ = self.allocation.usage.wait_for_inherited();
        (self.allocation.handle, self.offset)
    }

    /// A view of some of the elements.
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = within(range, self.len)?;
        Ok(self.with(self.offset + range.start * size_of::<T>(), range.len()))
    }

    /// The same bytes as another type, which they must fill exactly and be aligned for.
    pub fn cast<U: Pod>(&self) -> Result<Buffer<U>> {
        let (bytes, size) = (self.bytes(), size_of::<U>());
        require(size > 0 && bytes.is_multiple_of(size), ArgumentError::PartialElement { bytes, size })?;
        self.require_alignment(align_of::<U>())?;
        Ok(self.with(self.offset, bytes / size))
    }

    /// Fails unless the first element's address is a multiple of `bytes`, which is at most 128.
    pub fn require_alignment(&self, bytes: usize) -> Result<()> {
        require(self.start().is_multiple_of(bytes), ArgumentError::Misaligned { bytes })
    }

    /// Whether the two have a byte in common.
    pub fn overlaps<U>(&self, other: &Buffer<U>) -> bool {
        let comparable = self.backend() == Backend::Cuda || self.allocation.handle == other.allocation.handle;
        let end = (self.start() + self.bytes()).min(other.start() + other.bytes());
        comparable && self.start().max(other.start()) < end
    }

    /// Whether the two are the very same elements.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.overlaps(other) && (self.start(), self.len) == (other.start(), other.len)
    }

    fn backend(&self) -> Backend {
        self.device().properties().id.backend
    }

    /// The address on CUDA. OpenCL hides it, but aligns each memory object to at least 128 bytes.
    fn start(&self) -> usize {
        self.offset + if self.backend() == Backend::Cuda { self.allocation.handle } else { 0 }
    }

    pub(crate) fn usage(&self) -> &Usage {
        &self.allocation.usage
    }

    pub(crate) fn place(&self) -> Place {
        Place { memory: self.allocation.handle, offset: self.offset }
    }
}

/// Cuts aligned, typed views out of one allocation.
#[derive(Debug)]
pub struct Carver(Buffer<u8>);

impl Carver {
    /// Each view starts at a multiple of this many bytes from the start.
    pub const ALIGNMENT: usize = 256;

    /// Starts at the beginning of `memory`.
    pub fn new(memory: Buffer<u8>) -> Self {
        Self(memory)
    }

    /// The room that a view of `len` elements takes.
    pub fn room<T>(len: usize) -> usize {
        len.saturating_mul(size_of::<T>()).checked_next_multiple_of(Self::ALIGNMENT).unwrap_or(usize::MAX)
    }

    /// The next `len` elements.
    pub fn take<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        let view = self.0.view(..len.saturating_mul(size_of::<T>()))?.cast()?;
        self.0 = self.0.view(Self::room::<T>(len).min(self.0.len())..)?;
        Ok(view)
    }
}
