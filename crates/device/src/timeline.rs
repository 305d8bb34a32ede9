//! Knowing which queued work still uses a piece of memory, without asking the driver.
//!
//! Each stream counts the calls queued on it, and remembers how many are known to have ended. Memory
//! remembers its last call on each stream. So memory that is dropped and taken again on the same
//! stream, or after a wait for that stream, costs no event and no wait at all.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Result;
use crate::driver::{Driver, Handle, Held, Resource};
use crate::sync::Mutex;

/// The progress of one stream. It outlives the stream.
#[derive(Debug)]
pub(crate) struct Timeline {
    queued: AtomicU64,
    ended: AtomicU64,
    source: Mutex<Source>,
}

/// Where an event that follows all work so far comes from.
#[derive(Debug)]
enum Source {
    Stream(Held),
    /// The stream is gone. This event followed its last work, unless that had already ended.
    Last(Option<Arc<Held>>),
}

/// A point in a stream: just after its first `calls` calls.
#[derive(Clone, Debug)]
pub(crate) struct Mark {
    timeline: Arc<Timeline>,
    calls: u64,
}

/// A new event after everything queued on `stream`.
pub(crate) fn record(stream: &Held) -> Result<Held> {
    // SAFETY: the stream is live.
    let event = unsafe { stream.driver.record(stream.handle) }?;
    Ok(Held::own(&stream.driver, Resource::Event, event))
}

impl Timeline {
    /// [`close`](Self::close) must be called before `stream` is destroyed.
    pub fn new(driver: &Arc<dyn Driver>, stream: Handle) -> Arc<Self> {
        let source = Mutex::new(Source::Stream(Held::borrow(driver, stream)));
        Arc::new(Self { queued: 0.into(), ended: 0.into(), source })
    }

    /// The point after all calls that have returned so far.
    pub fn now(self: &Arc<Self>) -> Mark {
        Mark { timeline: self.clone(), calls: self.queued.load(Ordering::SeqCst) }
    }

    /// Counts a call. That comes after queuing it, so that no wait can claim to cover it too early.
    pub fn advance(self: &Arc<Self>) -> Mark {
        Mark { timeline: self.clone(), calls: self.queued.fetch_add(1, Ordering::SeqCst) + 1 }
    }

    /// Has `call` queue work on the stream after all of `earlier`, and submits it. Returns the point after that work, or
    /// `None` if the stream is gone.
    pub fn queue_after(
        self: &Arc<Self>,
        earlier: &[Mark],
        call: impl FnOnce(Handle) -> Result<()>,
    ) -> Result<Option<Mark>> {
        // The events come first, since each takes the lock of its own timeline.
        let events =
            earlier.iter().filter(|mark| !mark.is_on(self)).map(Mark::event).collect::<Result<Vec<_>>>()?;
        let Source::Stream(stream) = &*self.source.lock() else { return Ok(None) };
        for event in events.iter().flatten() {
            // SAFETY: both are live, and the memory that they share is of one context.
            unsafe { stream.driver.wait(stream.handle, event.handle) }?;
        }
        let (outcome, mark) = (call(stream.handle), self.advance());
        // OpenCL may hold work back until an event is recorded.
        outcome.and_then(|()| record(stream)).map(|_| Some(mark))
    }

    /// Lets go of the stream.
    pub fn close(self: &Arc<Self>) {
        // A driver that cannot record an event has lost the device, and the work with it.
        let last = self.now().event().unwrap_or(None);
        *self.source.lock() = Source::Last(last);
    }
}

impl Mark {
    pub fn timeline(&self) -> &Arc<Timeline> {
        &self.timeline
    }

    pub fn is_on(&self, timeline: &Arc<Timeline>) -> bool {
        Arc::ptr_eq(&self.timeline, timeline)
    }

    /// Whether someone has waited for this point.
    pub fn is_known_to_be_past(&self) -> bool {
        self.timeline.ended.load(Ordering::SeqCst) >= self.calls
    }

    /// Notes that the stream has reached this point.
    pub fn set_past(&self) {
        self.timeline.ended.fetch_max(self.calls, Ordering::SeqCst);
    }

    /// An event at this point or after it, unless the point is known to be past.
    pub fn event(&self) -> Result<Option<Arc<Held>>> {
        if self.is_known_to_be_past() {
            return Ok(None);
        }
        match &*self.timeline.source.lock() {
            Source::Stream(stream) => Ok(Some(Arc::new(record(stream)?))),
            Source::Last(event) => Ok(event.clone()),
        }
    }

    /// Waits on the host for this one stream.
    pub fn wait(&self) -> Result<()> {
        if let Some(event) = self.event()? {
            // SAFETY: the event is live.
            unsafe { event.driver.synchronize_event(event.handle) }?;
        }
        self.set_past();
        Ok(())
    }
}

/// The queued work that uses one allocation or one kernel.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    /// The last uses by the memory's previous owner, which all new work must follow.
    inherited: Vec<Mark>,
    /// The last use on each stream.
    latest: Mutex<Vec<Mark>>,
}

impl Usage {
    pub fn after(inherited: Vec<Mark>) -> Self {
        Self { inherited, latest: Mutex::default() }
    }

    /// The previous owner's uses that work on this stream is not yet ordered after.
    pub fn to_follow(&self, timeline: &Arc<Timeline>) -> &[Mark] {
        let has_followed = || self.latest.lock().iter().any(|mark| mark.is_on(timeline));
        if self.inherited.is_empty() || has_followed() { &[] } else { &self.inherited }
    }

    /// Waits on the host for the previous owner's work.
    pub fn wait_for_inherited(&self) -> Result<()> {
        self.inherited.iter().try_for_each(Mark::wait)
    }

    pub fn note(&self, new: &Mark) {
        let mut latest = self.latest.lock();
        latest.retain(|mark| !mark.is_known_to_be_past());
        match latest.iter_mut().find(|mark| mark.is_on(&new.timeline)) {
            Some(mark) => mark.calls = mark.calls.max(new.calls),
            None => latest.push(new.clone()),
        }
    }

    /// The points after which nothing uses it any more.
    pub fn finish(&mut self) -> Vec<Mark> {
        // Every use has followed the inherited ones, so those only count if there was none.
        let latest = self.latest.get_mut();
        std::mem::take(if latest.is_empty() { &mut self.inherited } else { latest })
    }
}
