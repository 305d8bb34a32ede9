//! The host's threads.

use std::panic::resume_unwind;
use std::sync::OnceLock;
use std::thread::{Builder, ScopedJoinHandle};

use hashmill_device::sync::Mutex;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// A pool for short tasks, which starts when a job first has work for more than one thread.
pub struct Threads {
    count: usize,
    pool: OnceLock<Option<ThreadPool>>,
}

/// The smallest number of steps, of some nanoseconds each, that justifies another thread.
const MIN_STEPS_PER_THREAD: usize = 4096;

fn indices(len: usize) -> impl IndexedParallelIterator<Item = usize> {
    (0..len).into_par_iter().with_min_len(MIN_STEPS_PER_THREAD)
}

fn join<R>(thread: ScopedJoinHandle<'_, R>) -> R {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

/// Runs `work` for each index below `count`, each on a thread of its own; index 0 has the caller's.
/// Those whose thread cannot be spawned run on the caller's afterwards.
///
/// These are not the pool's threads, which must stay free for short work while a search goes on.
pub fn run_parallel<R: Send>(count: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let work = &work;
        let spawn = |index| Builder::new().spawn_scoped(scope, move || work(index)).map_err(|_| index);
        let others: Vec<_> = (1..count).map(spawn).collect();
        let own = (count > 0).then(|| work(0));
        own.into_iter().chain(others.into_iter().map(|thread| thread.map_or_else(work, join))).collect()
    })
}

/// Runs `own` on the caller's thread and `other` concurrently, or afterwards if no thread can be spawned.
pub fn both<A, B: Send>(own: impl FnOnce() -> A, other: impl FnOnce() -> B + Send) -> (A, B) {
    // A failed spawn drops its closure, so that only borrows the work.
    let other = Mutex::new(Some(other));
    let run_other = || other.lock().take().map(|other| other()).expect("only one thread gets to run it");
    std::thread::scope(|scope| {
        let thread = Builder::new().spawn_scoped(scope, run_other);
        (own(), thread.map_or_else(|_| run_other(), join))
    })
}

impl Threads {
    pub(crate) fn new(limit: Option<usize>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { count: limit.map_or(cores, |limit| limit.clamp(1, cores)), pool: OnceLock::new() }
    }

    /// Only the caller's thread.
    pub fn one() -> &'static Self {
        static ONE: Threads = Threads { count: 1, pool: OnceLock::new() };
        &ONE
    }

    /// The number of threads.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Calls `work` with each chunk of `len` items and the index of its first, and returns the
    /// largest result.
    pub fn each_chunk<T: Send, R: Ord + Send>(
        &self,
        items: &mut [T],
        len: usize,
        work: impl Fn(usize, &mut [T]) -> R + Sync,
    ) -> Option<R> {
        let work = |(index, chunk): (usize, &mut [T])| work(index * len, chunk);
        let in_pool =
            self.install_if(items.len() > len, || items.par_chunks_mut(len).enumerate().map(&work).max());
        in_pool.unwrap_or_else(|| items.chunks_mut(len).enumerate().map(work).max())
    }

    /// `value` of each index below `len`, where one takes some nanoseconds.
    pub fn map<T: Send>(&self, len: usize, value: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let in_pool = self.install_if(len >= 2 * MIN_STEPS_PER_THREAD, || indices(len).map(&value).collect());
        in_pool.unwrap_or_else(|| (0..len).map(value).collect())
    }

    /// The sum of such values, or `usize::MAX` if it is larger.
    pub fn sum(&self, len: usize, value: impl Fn(usize) -> usize + Sync) -> usize {
        let in_pool = self.install_if(len >= 2 * MIN_STEPS_PER_THREAD, || {
            indices(len).map(&value).reduce(|| 0, usize::saturating_add)
        });
        in_pool.unwrap_or_else(|| (0..len).map(value).fold(0, usize::saturating_add))
    }

    /// Runs `work` in the pool, if `is_parallel` is set and the threads can be spawned.
    ///
    /// A worker of another rayon pool that waits for this one would meanwhile steal its own pool's jobs.
    /// Such a job may wait for a permit or for memory that the interrupted one holds, and neither would
    /// ever end. So a plain thread does the waiting on its behalf.
    fn install_if<R: Send>(&self, is_parallel: bool, work: impl FnOnce() -> R + Send) -> Option<R> {
        let start = || ThreadPoolBuilder::new().num_threads(self.count).build().ok();
        let pool = (self.count > 1 && is_parallel).then(|| self.pool.get_or_init(start))?.as_ref()?;
        if rayon::current_thread_index().is_none() || pool.current_thread_index().is_some() {
            return Some(pool.install(work));
        }
        std::thread::scope(|scope| Builder::new().spawn_scoped(scope, || pool.install(work)).ok().map(join))
    }
}

/// Bytes of the last-level cache for each of `threads` threads. Only Linux reports it; elsewhere a
/// common 2 MiB is assumed.
pub fn cache_share(threads: usize) -> usize {
    static CACHE: OnceLock<Option<(usize, usize)>> = OnceLock::new();
    let size_and_sharers = || {
        let read =
            |name| std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index3/{name}")).ok();
        let kib: usize = read("size")?.trim().strip_suffix('K')?.parse().ok()?;
        let sharers: u32 =
            read("shared_cpu_map")?.chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum();
        Some((kib << 10, sharers as usize))
    };
    CACHE.get_or_init(size_and_sharers).map_or(2 << 20, |(size, sharers)| size / threads.min(sharers).max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rayon_worker_that_waits_for_the_pool_runs_nothing_else() {
        thread_local!(static IS_WAITING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
        let threads = Threads { count: 2, pool: OnceLock::new() };
        (0..200).into_par_iter().for_each(|_| {
            assert!(!IS_WAITING.replace(true), "a job was started inside another");
            threads
                .each_chunk(&mut [(); 2], 1, |_, _| std::thread::sleep(std::time::Duration::from_micros(50)));
            IS_WAITING.set(false);
        });
    }
}
