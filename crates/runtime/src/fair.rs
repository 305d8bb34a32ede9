//! FIFO waiting for a shared resource.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, PoisonError};
use std::time::Duration;

use hashmill_device::sync::Mutex;

use crate::{Cancellation, Result};

/// How often a waiting thread checks whether its job has been cancelled.
const CANCEL_POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Default)]
struct WaitQueue<S> {
    state: S,
    /// The tickets of the waiting threads, the longest wait first.
    waiting: VecDeque<u64>,
    tickets_issued: u64,
}

/// State behind a ticket lock: a thread whose request cannot be met blocks, and so does every later one.
#[derive(Default)]
pub(crate) struct Fair<S> {
    queue: Mutex<WaitQueue<S>>,
    changed: Condvar,
    /// The length of the queue, which holders poll without the lock.
    waiting: AtomicUsize,
}

impl<S> Fair<S> {
    /// Calls `try_acquire` whenever this thread is first in the queue, until it gives a value or an error.
    pub fn wait_for<T>(
        &self,
        cancellation: &Cancellation,
        mut try_acquire: impl FnMut(&mut S) -> Result<Option<T>>,
    ) -> Result<T> {
        let mut queue = self.queue.lock();
        let ticket = queue.tickets_issued;
        queue.tickets_issued += 1;
        queue.waiting.push_back(ticket);
        let outcome = loop {
            let acquired =
                if queue.waiting[0] == ticket { try_acquire(&mut queue.state).transpose() } else { None };
            if let Some(outcome) = acquired.or_else(|| cancellation.check().err().map(Err)) {
                break outcome;
            }
            self.waiting.store(queue.waiting.len(), Ordering::Relaxed);
            (queue, _) = self
                .changed
                .wait_timeout(queue, CANCEL_POLL_INTERVAL)
                .unwrap_or_else(PoisonError::into_inner);
        };
        queue.waiting.retain(|&other| other != ticket);
        self.waiting.store(queue.waiting.len(), Ordering::Relaxed);
        self.wake();
        outcome
    }

    /// Reads or changes the state at once, and wakes the waiting threads.
    pub fn update<T>(&self, change: impl FnOnce(&mut S) -> T) -> T {
        let result = change(&mut self.queue.lock().state);
        self.wake();
        result
    }

    /// Call it after a change under the lock. It saves the system call if nobody waits.
    fn wake(&self) {
        if self.has_waiters() {
            self.changed.notify_all();
        }
    }

    /// Whether any thread is waiting.
    pub fn has_waiters(&self) -> bool {
        self.waiting.load(Ordering::Relaxed) > 0
    }
}
