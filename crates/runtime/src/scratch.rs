//! The CPU's scratch memory: reused, on huge pages where the system gives them, and within a budget.

use std::thread::ThreadId;

use hashmill_device::sync::Mutex;
use memmap2::MmapMut;

use crate::fair::Fair;
use crate::host_memory::{self, HUGE_PAGE};
use crate::{Cancellation, Error, Result, run_parallel};

/// Up to this size the available memory is not queried, which would take longer than a small job.
const MAX_UNCHECKED_BYTES: usize = 4 << 20;

struct Region {
    map: MmapMut,
    start: usize,
    len: usize,
    /// Whose caches are likeliest to hold it.
    last_user: ThreadId,
}

impl Region {
    fn new(len: usize) -> Option<Self> {
        // A small region is not worth clearing a whole huge page for.
        let alignment = if len >= HUGE_PAGE / 16 { HUGE_PAGE } else { 1 };
        let map = MmapMut::map_anon(len.checked_next_multiple_of(alignment)?.checked_add(alignment)?).ok()?;
        #[cfg(target_os = "linux")]
        for advice in [memmap2::Advice::HugePage, memmap2::Advice::DontDump] {
            let _ = map.advise(advice);
        }
        Some(Self {
            start: map.as_ptr().align_offset(alignment),
            len,
            map,
            last_user: std::thread::current().id(),
        })
    }
}

#[derive(Default)]
struct State {
    idle: Vec<Region>,
    /// Bytes in regions that are in use.
    used_bytes: usize,
    /// Bytes that the process could use as scratch, at the last query.
    obtainable: Option<u64>,
}

impl State {
    fn count_held_bytes(&self) -> usize {
        self.used_bytes + self.idle.iter().map(|region| region.len).sum::<usize>()
    }

    /// The system counts a region only once it is written, so it is queried again only while none is in use.
    fn query_obtainable_bytes(&mut self) -> u64 {
        let held = self.count_held_bytes() as u64;
        self.obtainable.take_if(|_| self.used_bytes == 0);
        *self.obtainable.get_or_insert_with(|| host_memory::available().saturating_add(held))
    }
}

/// A pool of scratch memory. Threads block in FIFO order while its budget is exhausted.
pub struct ScratchPool {
    limit: Option<u64>,
    state: Fair<State>,
}

/// Memory that goes back to its pool when dropped. Its contents are left from earlier work.
pub struct Scratch<'a> {
    pool: &'a ScratchPool,
    region: Option<Region>,
    /// Bytes to wipe at the end, since they have held secrets.
    secret_len: usize,
}

impl ScratchPool {
    pub(crate) fn new(limit: Option<u64>) -> Self {
        Self { limit, state: Fair::default() }
    }

    /// As much of `requested` as all threads together may have. Without a limit from the user, a quarter
    /// of what the process can get is left for the rest of it; a thread that `is_alone` leaves only a
    /// sixteenth, since it cannot run any narrower.
    fn compute_budget(&self, state: &mut State, requested: usize, is_alone: bool) -> usize {
        let allowed = self.limit.map_or(requested, |limit| limit.min(requested as u64) as usize);
        if allowed <= state.count_held_bytes().max(MAX_UNCHECKED_BYTES) {
            return allowed;
        }
        let obtainable = state.query_obtainable_bytes();
        let reserve = obtainable / if is_alone || self.limit.is_some() { 16 } else { 4 };
        (obtainable - reserve).min(allowed as u64) as usize
    }

    /// As much of `requested` as all threads together may have.
    pub fn allowance(&self, requested: usize) -> usize {
        self.state.update(|state| self.compute_budget(state, requested, false))
    }

    /// At least `len` bytes, aligned to a page. Waits while other threads hold the budget, so the
    /// caller must hold no other scratch.
    pub fn take(&self, len: usize, cancellation: &Cancellation) -> Result<Scratch<'_>> {
        let this_thread = std::thread::current().id();
        let region = self.state.wait_for(cancellation, |state| {
            let large_enough = (0..state.idle.len()).filter(|&index| state.idle[index].len >= len);
            let region = match large_enough.max_by_key(|&index| state.idle[index].last_user == this_thread) {
                Some(index) => Some(state.idle.swap_remove(index)),
                None => {
                    // Each idle region is too small, and would only be kept beside a larger one.
                    state.idle.clear();
                    let total = state.used_bytes.saturating_add(len);
                    (self.compute_budget(state, total, state.used_bytes == 0) == total)
                        .then(|| Region::new(len))
                        .flatten()
                }
            };
            if region.is_none() && state.used_bytes == 0 {
                return Err(Error::HostMemory { needed: len as u64 });
            }
            state.used_bytes += region.as_ref().map_or(0, |region| region.len);
            Ok(region)
        })?;
        Ok(Scratch { pool: self, region: Some(Region { last_user: this_thread, ..region }), secret_len: 0 })
    }

    pub(crate) fn release_idle(&self) {
        self.state.update(|state| state.idle.clear());
    }
}

impl Scratch<'_> {
    /// Its size in bytes.
    pub fn capacity(&self) -> usize {
        self.region.as_ref().map_or(0, |region| region.len)
    }

    /// Whether another thread is waiting for scratch. A long job then drops its own, and takes a new one.
    pub fn has_waiters(&self) -> bool {
        self.pool.state.has_waiters()
    }

    /// The first `len` bytes. If they are to hold a `secret`, they are wiped when this is dropped.
    pub fn bytes(&mut self, len: usize, secret: bool) -> &mut [u8] {
        if secret {
            self.secret_len = self.secret_len.max(len);
        }
        self.region.as_mut().map_or(&mut [], |region| &mut region.map[region.start..][..len])
    }

    /// Wipes what has held secrets now, on up to `threads` threads. One alone would take about as long as
    /// several took to fill it.
    pub fn wipe(&mut self, threads: usize) {
        const MIN_BYTES_PER_THREAD: usize = 8 << 20;
        let len = std::mem::take(&mut self.secret_len);
        let (secrets, each) = (self.bytes(len, false), len.div_ceil(threads).max(MIN_BYTES_PER_THREAD));
        // The region outlives this, so the compiler cannot leave the writes out.
        if len <= each {
            return secrets.fill(0);
        }
        let parts: Vec<_> = secrets.chunks_mut(each).map(Mutex::new).collect();
        run_parallel(parts.len(), |part| parts[part].lock().fill(0));
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        self.wipe(1);
        self.pool.state.update(|state| {
            state.used_bytes -= self.capacity();
            state.idle.extend(self.region.take());
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scratch_is_reused_and_secrets_are_wiped() {
        let pool = ScratchPool::new(Some(1 << 20));
        let take = |len| pool.take(len, Cancellation::never());
        for secret in [false, true] {
            take(300_000).unwrap().bytes(300_000, secret).fill(7);
            let expected = if secret { 0 } else { 7 };
            assert!(take(1000).unwrap().bytes(300_000, false).iter().all(|&byte| byte == expected));
        }
        assert!(matches!(take(2 << 20), Err(Error::HostMemory { needed: 0x20_0000 })));
    }

    #[test]
    fn several_threads_wipe_all_of_a_secret() {
        let (pool, len) = (ScratchPool::new(None), (20 << 20) + 1);
        let mut scratch = pool.take(len, Cancellation::never()).unwrap();
        scratch.bytes(len, true).fill(7);
        scratch.wipe(3);
        assert!(scratch.bytes(len, false).iter().all(|&byte| byte == 0));
    }

    #[test]
    fn concurrent_threads_stay_within_the_budget() {
        let pool = ScratchPool::new(Some(1000));
        crate::run_parallel(4, |_| {
            let _held = pool.take(600, Cancellation::never()).unwrap();
            assert_eq!(pool.state.update(|state| state.used_bytes), 600);
        });
    }
}
