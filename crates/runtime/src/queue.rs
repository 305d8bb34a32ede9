//! One queue of work, from which several devices pull.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use hashmill_device::sync::Mutex;

use crate::{Gpu, Worker};

#[derive(Default)]
struct State {
    waiting: VecDeque<Range<u64>>,
    /// What each device has finished, if those results can still be discarded.
    revocable: Option<Vec<(Arc<Gpu>, Range<u64>)>>,
}

/// The indices of a job's items that no device has yet.
pub struct Queue(Mutex<State>);

/// Items that one worker is working on. Unless [`finish`](Self::finish)ed, they go back in the
/// queue, so an error loses nothing.
pub struct Lease<'a> {
    queue: &'a Queue,
    worker: &'a Worker,
    items: Range<u64>,
}

impl Queue {
    /// For a job whose results stay with it until it ends. If a device turns out to give wrong results,
    /// all that it has finished goes back in the queue.
    pub fn new(items: Range<u64>) -> Self {
        let queue = Self::irrevocable(items);
        queue.0.lock().revocable = Some(Vec::new());
        queue
    }

    /// For a job that hands each result to its caller at once.
    pub fn irrevocable(items: Range<u64>) -> Self {
        let waiting = [items].into_iter().filter(|items| !items.is_empty()).collect();
        Self(Mutex::new(State { waiting, revocable: None }))
    }

    /// How many items are waiting.
    pub fn remaining(&self) -> u64 {
        self.0.lock().waiting.iter().map(|items| items.end - items.start).sum()
    }

    /// Between one and `max_count` consecutive items.
    pub fn take<'a>(&'a self, worker: &'a Worker, max_count: u64) -> Option<Lease<'a>> {
        let waiting = &mut self.0.lock().waiting;
        let first = waiting.pop_front()?;
        let end = first.end.min(first.start.saturating_add(max_count.max(1)));
        if end < first.end {
            waiting.push_front(end..first.end);
        }
        Some(Lease { queue: self, worker, items: first.start..end })
    }

    /// Puts back what has been finished by devices that have since given a wrong result.
    pub fn revoke_wrong_results(&self) {
        let State { waiting, revocable: Some(finished) } = &mut *self.0.lock() else { return };

        waiting.extend(finished.extract_if(.., |(gpu, _)| gpu.has_wrong_result()).map(|(_, items)| items));
    }
}

impl Lease<'_> {
    /// Their indices.
    pub fn items(&self) -> Range<u64> {
        self.items.clone()
    }

    /// Marks their results as delivered.
    pub fn finish(mut self) {
        let items = std::mem::take(&mut self.items);
        if let Some(gpu) = self.worker.gpu()
            && let Some(finished) = &mut self.queue.0.lock().revocable
        {
            finished.push((gpu.clone(), items));
        }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if !self.items.is_empty() {
            self.queue.0.lock().waiting.push_front(self.items());
        }
    }
}
