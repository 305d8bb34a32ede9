//! Memory that is kept for the next allocation instead of going back to the driver.
//!
//! Giving memory back makes NVIDIA's driver wait for all work in the context, the host application's
//! included. So dropping a buffer only puts its block on a list. Blocks go back to the driver when an
//! allocation needs their room, when too many lie idle, or when the caller asks.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::driver::{Held, Place};
use crate::sync::Mutex;
use crate::timeline::{Mark, Timeline};
use crate::{Device, Result};

/// A pool may always hold this much, however little has been in use.
const ALWAYS_KEPT: u64 = 256 << 20;
/// Beyond that, it holds at most this many times the most that was in use at once. Jobs that need
/// different sizes in turn then still find theirs.
const KEPT_PER_PEAK: u64 = 2;
/// An idle block serves a request if it is at most this fraction larger.
const SLACK_DIVISOR: u64 = 4;

/// One of the driver's allocations.
#[derive(Debug)]
pub(crate) struct Block {
    pub held: Held,
    pub bytes: u64,
    /// The points after which queued work no longer uses it.
    pub last_uses: Vec<Mark>,
    /// Whether the caller has had its raw handle, and may have queued work on it that we cannot see.
    pub is_exposed: bool,
}

impl Block {
    pub fn new(held: Held, bytes: u64) -> Self {
        Self { held, bytes, last_uses: Vec::new(), is_exposed: false }
    }

    /// Queues setting this block of device memory to zero, after its last uses. If that fails, it is never lent again.
    pub fn wipe(&mut self, device: &Device) {
        let (place, bytes) = (Place { memory: self.held.handle, offset: 0 }, self.bytes as usize);
        let queue_clear = |timeline: &Arc<Timeline>| {
            // SAFETY: the stream is live during the call, and the block has these bytes until its last uses have ended.
            timeline
                .queue_after(&self.last_uses, |stream| unsafe { device.driver().clear(stream, place, bytes) })
        };
        let queue = || {
            if self.is_exposed {
                device.synchronize_context()?;
            }
            // On the stream of a last use, the next allocation there needs no wait.
            let queued = self.last_uses.first().map(|mark| queue_clear(mark.timeline())).transpose()?;
            queued.flatten().map_or_else(|| queue_clear(device.stream()?.timeline()), |mark| Ok(Some(mark)))
        };
        match queue() {
            Ok(Some(mark)) => self.last_uses = vec![mark],
            _ => self.is_exposed = true,
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // A failed wait means that the device is gone, and its work with it.
        let _ = match self.is_exposed {
            true => self.held.driver.synchronize_context(),
            false => self.last_uses.iter().try_for_each(Mark::wait),
        };
    }
}

#[derive(Default)]
struct State {
    /// Oldest first.
    idle: VecDeque<Block>,
    idle_bytes: u64,
    lent_bytes: u64,
    max_lent: u64,
    /// The same since it was last taken.
    recent_max_lent: u64,
}

impl State {
    fn lend(&mut self, bytes: u64) {
        self.lent_bytes += bytes;
        self.max_lent = self.max_lent.max(self.lent_bytes);
        self.recent_max_lent = self.recent_max_lent.max(self.lent_bytes);
    }

    /// The smallest idle block of a suitable size that `accepts` accepts, and of equals the newest.
    fn reuse(&mut self, bytes: u64, accepts: impl Fn(&Block) -> bool) -> Option<Block> {
        let sizes = bytes..=bytes.saturating_add(bytes / SLACK_DIVISOR);
        let suits = |(_, block): &(usize, &Block)| {
            sizes.contains(&block.bytes) && !block.is_exposed && accepts(block)
        };
        let (index, _) = self.idle.iter().enumerate().rev().filter(suits).min_by_key(|each| each.1.bytes)?;
        let block = self.idle.remove(index)?;
        self.idle_bytes -= block.bytes;
        self.lend(block.bytes);
        Some(block)
    }

    /// Takes the oldest blocks off the list until at most `kept` bytes are idle. The caller drops
    /// them, which may wait, after letting go of the lock.
    fn evict_down_to(&mut self, kept: u64) -> Vec<Block> {
        let mut evicted = Vec::new();
        while let Some(block) = self.idle.pop_front_if(|_| self.idle_bytes > kept) {
            self.idle_bytes -= block.bytes;
            evicted.push(block);
        }
        evicted
    }
}

/// The blocks of one kind of memory on one device.
pub(crate) struct Pool {
    /// The most bytes to hold, lent and idle together.
    limit: u64,
    state: Mutex<State>,
}

impl Pool {
    pub fn new(limit: u64) -> Self {
        Self { limit, state: Mutex::default() }
    }

    /// Bytes that could still be lent, given what the driver says is free.
    pub fn room(&self, driver_free: Option<u64>) -> u64 {
        let state = self.state.lock();
        let unspent = self.limit.saturating_sub(state.lent_bytes);
        driver_free.map_or(unspent, |free| unspent.min(free + state.idle_bytes))
    }

    /// A block of at least `bytes`, or `None` if there is no room. `create` asks the driver for one.
    ///
    /// A block that other streams may still be using is the last choice, since work on `stream` would
    /// have to wait for theirs.
    pub fn take(
        &self,
        bytes: u64,
        stream: Option<&Arc<Timeline>>,
        create: impl Fn() -> Result<Held>,
    ) -> Result<Option<Block>> {
        let is_no_hindrance =
            |mark: &Mark| mark.is_known_to_be_past() || stream.is_some_and(|stream| mark.is_on(stream));
        let mut state = self.state.lock();
        if let Some(block) = state.reuse(bytes, |block| block.last_uses.iter().all(is_no_hindrance)) {
            return Ok(Some(block));
        }
        let lent = state.lent_bytes.saturating_add(bytes);
        let max_held = state.max_lent.max(lent).saturating_mul(KEPT_PER_PEAK).max(ALWAYS_KEPT);
        let Some(may_idle) = max_held.min(self.limit).checked_sub(lent) else { return Ok(None) };
        if state.idle_bytes > may_idle
            && let Some(block) = state.reuse(bytes, |_| true)
        {
            return Ok(Some(block));
        }
        let evicted = state.evict_down_to(may_idle);
        // Counted already, so that two threads cannot both take the last of the room.
        state.lent_bytes = lent;
        drop((state, evicted));

        let created = create().or_else(|error| match error.is_out_of_memory() && self.trim() {
            true => create(),
            false => Err(error),
        });
        let mut state = self.state.lock();
        state.lent_bytes -= bytes;
        match created {
            Ok(held) => {
                state.lend(bytes);
                Ok(Some(Block::new(held, bytes)))
            }
            Err(error) if error.is_out_of_memory() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Never waits, and never calls the driver.
    pub fn give_back(&self, block: Block) {
        let mut state = self.state.lock();
        state.lent_bytes -= block.bytes;
        state.idle_bytes += block.bytes;
        state.idle.push_back(block);
    }

    /// Returns all idle blocks to the driver, and says whether there were any.
    pub fn trim(&self) -> bool {
        let evicted = self.state.lock().evict_down_to(0);
        !evicted.is_empty()
    }

    /// The most bytes that were lent at once since the last call.
    pub fn take_peak(&self) -> u64 {
        let mut state = self.state.lock();
        let lent = state.lent_bytes;
        std::mem::replace(&mut state.recent_max_lent, lent)
    }

    /// Calls `visit` with each idle block.
    #[cfg(feature = "testing")]
    pub fn each_idle(&self, visit: impl FnMut(&Block)) {
        self.state.lock().idle.iter().for_each(visit);
    }
}
