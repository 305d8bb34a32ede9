//! Page-locked host memory, which a device can copy at full speed while the host goes on.

use std::ptr::NonNull;

use bytemuck::Pod;

use crate::buffer::within;
use crate::driver::{Held, Resource, Runs};
use crate::error::require;
use crate::fault::{Fault, spoil};
use crate::pool::Block;
use crate::sync::Mutex;
use crate::{ArgumentError, Buffer, Device, Error, Event, Result, SecretScope, Stream};

/// Host memory for copies that do not wait. It knows which copies are still running, and its
/// accessors wait for those they would race with.
#[derive(Debug)]
pub struct Pinned<T> {
    /// Present until it goes back to the pool.
    block: Option<Block>,
    start: NonNull<T>,
    len: usize,
    uploads: Mutex<Vec<Event>>,
    download: Option<Event>,
    /// Whether it was allocated in a [`SecretScope`].
    is_secret: bool,
    device: Device,
}

// SAFETY: it owns its memory as a `Vec` does.
unsafe impl<T: Send> Send for Pinned<T> {}
// SAFETY: shared access only reads that memory.
unsafe impl<T: Sync> Sync for Pinned<T> {}

/// `count` runs of `len` elements, the first at `start` and each `stride` after the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strided {
    /// Where the first run begins.
    pub start: usize,
    /// Elements in each run.
    pub len: usize,
    /// How many runs there are.
    pub count: usize,
    /// From the start of one run to the start of the next; at least `len`.
    pub stride: usize,
}

impl Strided {
    /// The first `len` elements.
    pub fn first(len: usize) -> Self {
        Self { start: 0, len, count: 1, stride: len }
    }

    /// Where the last run ends, or `usize::MAX` if that is past any buffer.
    fn end(self) -> usize {
        self.count
            .saturating_sub(1)
            .saturating_mul(self.stride)
            .saturating_add(self.start)
            .saturating_add(self.len)
    }
}

impl Device {
    /// Allocates `len` zeroed elements of pinned host memory.
    pub fn pin<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        let mut pinned = self.pin_scratch(len)?;
        pinned.wipe();
        Ok(pinned)
    }

    /// Allocates `len` elements of pinned host memory, which may hold what earlier work left there.
    pub fn pin_scratch<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        let bytes = len.saturating_mul(size_of::<T>()).max(1);
        let create = || {
            let (handle, start) = self.driver().pin(bytes)?;
            // SAFETY: the driver has just given us these bytes, which Rust may only read once written.
            unsafe { start.write_bytes(0, bytes) };
            Ok(Held::own(&self.0.driver, Resource::Pinned(start), handle))
        };
        let block = self.0.pinned.take(bytes as u64, None, create)?;
        let start = match block.as_ref().and_then(|block| block.held.owned) {
            Some(Resource::Pinned(start)) => {
                NonNull::new(start.cast::<T>()).filter(|start| start.is_aligned())
            }
            _ => None,
        };
        let start = start.ok_or(Error::Exhausted { call: "pin" })?;
        Ok(Pinned {
            block,
            start,
            len,
            uploads: Mutex::default(),
            download: None,
            is_secret: SecretScope::is_active(),
            device: self.clone(),
        })
    }
}

impl<T> Pinned<T> {
    /// How many elements it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether `stream` can copy to and from this memory.
    pub fn suits(&self, stream: &Stream) -> bool {
        stream.device().raw_context() == self.device.raw_context()
    }

    /// The elements, once any download into them has ended.
    pub fn get(&self) -> Result<&[T]> {
        self.download.iter().try_for_each(Event::synchronize)?;
        // SAFETY: the memory is initialised, and a new download needs `&mut self`.
        Ok(unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) })
    }

    /// The elements, once every copy to or from them has ended.
    pub fn get_mut(&mut self) -> Result<&mut [T]> {
        self.wait_for_copies()?;
        // SAFETY: the memory is initialised, and no copy is running.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) })
    }

    /// Sets every byte to zero. That also happens if the device has been lost, and its copies with it.
    pub fn wipe(&mut self) {
        let _ = self.wait_for_copies();
        // SAFETY: it owns these elements, and no copy is running. The memory outlives this in its pool,
        // so the compiler cannot leave the writes out.
        unsafe { self.start.write_bytes(0, self.len) };
    }

    /// Waits for each copy, even after one has failed.
    fn wait_for_copies(&mut self) -> Result<()> {
        let copies = self.uploads.get_mut().drain(..).chain(self.download.take());
        copies.map(|copy| copy.synchronize()).reduce(Result::and).unwrap_or(Ok(()))
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // A failed wait means that the device is gone, and its copies with it.
        let _ = self.wait_for_copies();
        if self.is_secret {
            self.wipe();
        }
        self.block.take().into_iter().for_each(|block| self.device.0.pinned.give_back(block));
    }
}

impl Stream {
    /// Queues a copy of `runs` of `from`, end to end, to the start of `to`.
    pub fn upload_pinned<T: Pod>(&self, from: &Pinned<T>, runs: Strided, to: &Buffer<T>) -> Result<()> {
        self.device().require_same(&from.device, "pinned buffer")?;
        require(
            runs.len <= runs.stride,
            ArgumentError::OverlappingRuns { len: runs.len, stride: runs.stride },
        )?;
        within(runs.start..runs.end(), from.len)?;
        let to = to.view(..runs.len * runs.count)?;
        from.download.iter().try_for_each(|event| self.wait(event))?;
        let size = size_of::<T>();
        let start = from.start.as_ptr().wrapping_add(runs.start).cast();
        let runs = match runs.count == 1 || runs.len == runs.stride {
            true => Runs::one(start, runs.len * runs.count * size),
            false => Runs { start, len: runs.len * size, count: runs.count, stride: runs.stride * size },
        };
        // SAFETY: both ranges were checked, and `from` waits for the event before it changes or goes.
        let queued = self.queue_on(&[&to], |driver| unsafe { driver.upload(self.raw(), runs, to.place()) });
        let event = self.guard(queued)?;
        let mut uploads = from.uploads.lock();
        uploads.retain(|earlier| earlier.has_happened() != Ok(true));
        uploads.push(event);
        Ok(())
    }

    /// Queues a copy of all of `from` to the start of `to`.
    pub fn download_pinned<T: Pod>(&self, from: &Buffer<T>, to: &mut Pinned<T>) -> Result<()> {
        self.device().require_same(&to.device, "pinned buffer")?;
        within(..from.len(), to.len)?;
        to.uploads.get_mut().iter().chain(&to.download).try_for_each(|event| self.wait(event))?;
        let start = to.start.as_ptr().cast();
        // SAFETY: both ranges were checked, and `to` waits for the event before it is read or goes.
        let queued = self.queue_on(&[from], |driver| unsafe {
            driver.download(self.raw(), from.place(), start, from.bytes())
        });
        to.download = Some(self.guard(queued)?);
        if self.device().0.faults.strikes(Fault::WrongResults) {
            spoil(bytemuck::cast_slice_mut(&mut to.get_mut()?[..from.len()]));
        }
        Ok(())
    }

    /// An event after a copy of host memory. If there is none to be had, part of the copy may be
    /// queued all the same, so it is waited for here.
    fn guard(&self, queued: Result<()>) -> Result<Event> {
        queued.and_then(|()| self.record()).inspect_err(|_| drop(self.synchronize()))
    }
}
