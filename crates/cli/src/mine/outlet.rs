//! Writing lines without ever waiting for their reader.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};

/// Bytes that may await a reader. Beyond that the oldest lines go, so the summary is always kept.
const MOST_UNREAD: usize = 1 << 20;

#[derive(Default)]
struct Queue {
    lines: VecDeque<String>,
    bytes: usize,
    /// Lines that were dropped just before the first of `lines`.
    dropped: u64,
    is_writing: bool,
    /// Nothing is written after one.
    failure: Option<Arc<io::Error>>,
}

impl Queue {
    fn pop(&mut self) -> Option<String> {
        self.lines.pop_front().inspect(|line| self.bytes -= line.len())
    }
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

/// A queue of lines, and a thread that writes them out for as long as the process lasts.
#[derive(Clone)]
pub struct Outlet(Arc<Shared>);

impl Outlet {
    /// `gap` gives the line that stands for so many dropped ones.
    pub fn start(
        sink: impl Write + Send + 'static,
        gap: impl Fn(u64) -> String + Send + 'static,
    ) -> io::Result<Self> {
        let outlet = Self(Arc::default());
        let writer = outlet.clone();
        std::thread::Builder::new().name("output".into()).spawn(move || writer.write_to(sink, gap))?;
        Ok(outlet)
    }

    /// `line` is without its end.
    pub fn push(&self, line: &str) {
        let mut queue = self.0.queue.lock();
        queue.bytes += line.len();
        queue.lines.push_back(line.into());
        while queue.bytes > MOST_UNREAD {
            queue.pop();
            queue.dropped += 1;
        }
        self.0.changed.notify_all();
    }

    pub fn failure(&self) -> Option<Arc<io::Error>> {
        self.0.queue.lock().failure.clone()
    }

    /// Waits until all is written, but not beyond `deadline`.
    pub fn drain(&self, deadline: Instant) {
        let is_busy =
            |queue: &mut Queue| queue.failure.is_none() && (queue.is_writing || !queue.lines.is_empty());
        self.0.changed.wait_while_until(&mut self.0.queue.lock(), is_busy, deadline);
    }

    fn write_to(&self, mut sink: impl Write, gap: impl Fn(u64) -> String) {
        let mut queue = self.0.queue.lock();
        while queue.failure.is_none() {
            let line = match std::mem::take(&mut queue.dropped) {
                0 => queue.pop(),
                dropped => Some(gap(dropped)),
            };
            let Some(line) = line else {
                self.0.changed.wait(&mut queue);
                continue;
            };
            queue.is_writing = true;
            // One write for each line, so that two outlets on one pipe or terminal do not mix theirs.
            let outcome = MutexGuard::unlocked(&mut queue, || sink.write_all((line + "\n").as_bytes()));
            (queue.is_writing, queue.failure) = (false, outcome.err().map(Arc::new));
            self.0.changed.notify_all();
        }
    }
}
