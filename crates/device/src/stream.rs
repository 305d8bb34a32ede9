//! Queues of work, and points in them.

use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;

use crate::driver::{Driver, Held, Resource, Runs};
use crate::error::require;
use crate::fault::{Fault, spoil};
use crate::timeline::{Mark, Timeline, Usage, record};
use crate::{ArgumentError, Buffer, Device, Result};

#[derive(Debug)]
struct Queue {
    held: Held,
    timeline: Arc<Timeline>,
    device: Device,
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.timeline.close();
    }
}

/// A queue whose work runs in order. Different streams may run side by side. Clones refer to the
/// same queue.
#[derive(Clone, Debug)]
pub struct Stream(Arc<Queue>);

/// A point in a stream.
#[derive(Clone, Debug)]
pub struct Event {
    held: Arc<Held>,
    mark: Mark,
    device: Device,
}

impl Device {
    /// A new stream.
    pub fn stream(&self) -> Result<Stream> {
        Ok(self.wrap_stream(Held::own(&self.0.driver, Resource::Stream, self.driver().create_stream()?)))
    }

    /// Wraps the caller's own stream, which is never destroyed from here.
    ///
    /// # Safety
    ///
    /// `raw` is a `CUstream` or an in-order `cl_command_queue` in
    /// [this context](Self::raw_context), and outlives the result and its clones.
    pub unsafe fn adopt_stream(&self, raw: usize) -> Stream {
        self.wrap_stream(Held::borrow(&self.0.driver, raw))
    }

    fn wrap_stream(&self, held: Held) -> Stream {
        let timeline = Timeline::new(&held.driver, held.handle);
        Stream(Arc::new(Queue { held, timeline, device: self.clone() }))
    }

    /// Notes that a wait has seen a stream reach `mark`.
    fn has_reached(&self, mark: &Mark) -> Result<()> {
        mark.set_past();
        self.drop_unused_owners();
        self.0.faults.after_wait()
    }
}

fn require_equal(from: usize, to: usize) -> Result<()> {
    require(from == to, ArgumentError::UnequalLengths { from, to })
}

impl Stream {
    /// The device it runs on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The `CUstream` or `cl_command_queue`.
    pub fn raw(&self) -> usize {
        self.0.held.handle
    }

    pub(crate) fn timeline(&self) -> &Arc<Timeline> {
        &self.0.timeline
    }

    /// Like [`Device::allocate`], for a buffer that this stream will use first. It can have the memory
    /// of a dropped buffer on which this stream still has work queued.
    pub fn allocate<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.device().allocate_for(Some(&self.0.timeline), len)
    }

    /// Waits for everything queued so far.
    pub fn synchronize(&self) -> Result<()> {
        let mark = self.0.timeline.now();
        // SAFETY: the stream is live.
        unsafe { self.device().driver().synchronize(self.raw()) }?;
        self.device().has_reached(&mark)
    }

    /// The point after everything queued so far.
    pub fn record(&self) -> Result<Event> {
        let mark = self.0.timeline.now();
        Ok(Event { held: Arc::new(record(&self.0.held)?), mark, device: self.device().clone() })
    }

    /// Holds back work queued from now on until `event`. The host does not wait.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.device().require_same(&event.device, "event")?;
        // SAFETY: both are live and of one context.
        unsafe { self.device().driver().wait(self.raw(), event.held.handle) }
    }

    /// Copies `from` to the device, and waits until that is done.
    pub fn upload<T: Pod>(&self, from: &[T], to: &Buffer<T>) -> Result<()> {
        require_equal(from.len(), to.len())?;
        let runs = Runs::one(from.as_ptr().cast(), to.bytes());
        // SAFETY: the lengths are equal, and `from` is borrowed until the wait is over.
        self.queue_on(&[to], |driver| unsafe { driver.upload(self.raw(), runs, to.place()) })
            .and(self.synchronize())
    }

    /// Copies `from` to the host, and waits until that is done.
    pub fn download<T: Pod>(&self, from: &Buffer<T>, to: &mut [T]) -> Result<()> {
        require_equal(from.len(), to.len())?;
        let start = to.as_mut_ptr().cast();
        // SAFETY: the lengths are equal, and `to` is borrowed until the wait is over.
        self.queue_on(&[from], |driver| unsafe {
            driver.download(self.raw(), from.place(), start, from.bytes())
        })
        .and(self.synchronize())?;
        if self.device().0.faults.strikes(Fault::WrongResults) {
            spoil(bytemuck::cast_slice_mut(to));
        }
        Ok(())
    }

    /// A new buffer that holds `values`. Waits for the copy.
    pub fn to_device<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.allocate(values.len())?;
        self.upload(values, &buffer)?;
        Ok(buffer)
    }

    /// The elements of `buffer`. Waits for the copy.
    pub fn to_host<T: Pod>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        let no_room = |()| crate::Error::Exhausted { call: "a copy to the host" };
        let mut values = bytemuck::try_zeroed_vec(buffer.len()).map_err(no_room)?;
        self.download(buffer, &mut values)?;
        Ok(values)
    }

    /// Queues a copy between two buffers of equal length that do not overlap.
    pub fn copy<T: Pod>(&self, from: &Buffer<T>, to: &Buffer<T>) -> Result<()> {
        require_equal(from.len(), to.len())?;
        require(!from.overlaps(to), ArgumentError::OverlappingCopy)?;
        // SAFETY: the lengths are equal.
        self.queue_on(&[from, to], |driver| unsafe {
            driver.copy(self.raw(), from.place(), to.place(), to.bytes())
        })
    }

    /// Queues setting every byte of `buffer` to zero.
    pub fn clear<T: Pod>(&self, buffer: &Buffer<T>) -> Result<()> {
        // SAFETY: a buffer lies inside its allocation.
        self.queue_on(&[buffer], |driver| unsafe { driver.clear(self.raw(), buffer.place(), buffer.bytes()) })
    }

    /// Has `call` queue work on `buffers`, unless they are empty: the drivers refuse empty work.
    pub(crate) fn queue_on<T>(
        &self,
        buffers: &[&Buffer<T>],
        call: impl FnOnce(&dyn Driver) -> Result<()>,
    ) -> Result<()> {
        buffers.iter().try_for_each(|buffer| self.device().require_same(buffer.device(), "buffer"))?;
        if buffers.iter().any(|buffer| buffer.bytes() == 0) {
            return Ok(());
        }
        self.queue(buffers.iter().map(|buffer| buffer.usage()), call)
    }

    /// Has `call` queue work after that of the memory's previous owners, and notes the new use.
    pub(crate) fn queue<'a>(
        &self,
        usages: impl Iterator<Item = &'a Usage> + Clone,
        call: impl FnOnce(&dyn Driver) -> Result<()>,
    ) -> Result<()> {
        let (timeline, driver) = (&self.0.timeline, self.device().driver());
        let earlier = usages.clone().flat_map(|usage| usage.to_follow(timeline));
        for mark in earlier.filter(|mark| !mark.is_on(timeline)) {
            if let Some(event) = mark.event()? {
                // SAFETY: both are live, and the memory that they share is of one context.
                unsafe { driver.wait(self.raw(), event.handle) }?;
            }
        }
        // A call that fails may have queued a part of its work.
        let (outcome, mark) = (call(driver), timeline.advance());
        usages.for_each(|usage| usage.note(&mark));
        outcome
    }
}

impl Event {
    /// Waits until the stream has reached this point.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { self.device.driver().synchronize_event(self.held.handle) }?;
        self.device.has_reached(&self.mark)
    }

    /// Whether the stream has reached this point.
    pub fn has_happened(&self) -> Result<bool> {
        // SAFETY: the event is live.
        unsafe { self.device.driver().has_happened(self.held.handle) }
    }

    /// The device's time from `start` to this point. Waits for both.
    pub fn since(&self, start: &Event) -> Result<Duration> {
        self.device.require_same(&start.device, "event")?;
        start.synchronize()?;
        self.synchronize()?;
        // SAFETY: both are live and of one context.
        unsafe { self.device.driver().elapsed(start.held.handle, self.held.handle) }
    }
}
