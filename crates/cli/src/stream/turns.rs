//! The order in which batches are hashed and printed. Each has a ticket, counted from 0 as they are read.

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
struct State {
    /// The ticket that may start hashing next.
    hashing: u64,
    /// The ticket that may print.
    printing: u64,
    /// CPU threads that the batches being hashed can keep busy.
    busy_threads: usize,
    /// How many batches those are.
    busy_batches: usize,
    is_stopped: bool,
}

pub struct Turns {
    threads: usize,
    state: Mutex<State>,
    changed: Condvar,
}

/// A batch's right to hash, which it gives back when this is dropped.
pub struct Hashing<'a> {
    turns: &'a Turns,
    threads: usize,
}

impl Turns {
    pub fn new(threads: usize) -> Self {
        Self { threads, state: Mutex::default(), changed: Condvar::new() }
    }

    /// Waits until the batch may start on `threads` CPU threads. A large batch has the CPU to itself, and
    /// single shares run side by side. `None` if the run has been stopped.
    pub fn start_hashing(&self, ticket: u64, threads: usize) -> Option<Hashing<'_>> {
        let threads = threads.min(self.threads);
        let is_free = |state: &State| state.hashing == ticket && state.busy_threads + threads <= self.threads;
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| !state.is_stopped && !is_free(state));
        if state.is_stopped {
            return None;
        }
        state.hashing += 1;
        state.busy_threads += threads;
        state.busy_batches += 1;
        self.changed.notify_all();
        Some(Hashing { turns: self, threads })
    }

    /// Waits until all earlier batches have been printed. False if the run has been stopped.
    pub fn start_printing(&self, ticket: u64) -> bool {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| !state.is_stopped && state.printing != ticket);
        !state.is_stopped
    }

    pub fn end_printing(&self) {
        self.state.lock().printing += 1;
        self.changed.notify_all();
    }

    /// Lets no more batches start, and waits for those that are being hashed. A driver may crash if the
    /// process ends under a running kernel.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.is_stopped = true;
        self.changed.notify_all();
        self.changed.wait_while(&mut state, |state| state.busy_batches > 0);
    }
}

impl Drop for Hashing<'_> {
    fn drop(&mut self) {
        let mut state = self.turns.state.lock();
        state.busy_threads -= self.threads;
        state.busy_batches -= 1;
        self.turns.changed.notify_all();
    }
}
