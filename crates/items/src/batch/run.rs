//! One group of items, or one search, on its way through the devices.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut, Range};
use std::time::Instant;

use hashmill_device::sync::Mutex;
use hashmill_error::Result;
use hashmill_runtime::host_memory::zeroed;
use hashmill_runtime::{Queue, Runtime, Settings, Worker};
use zeroize::Zeroize;

use super::family::Family;
use crate::{Hit, Item, Job, Progress};

/// Room for hashes, which is wiped when dropped if they are secret.
pub(crate) struct Hashes {
    bytes: Vec<u8>,
    is_secret: bool,
}

impl Hashes {
    pub fn new(family: &dyn Family, count: usize) -> Result<Self> {
        Ok(Self { bytes: zeroed(count.saturating_mul(family.hash_len()))?, is_secret: family.is_secret() })
    }
}

impl Deref for Hashes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl DerefMut for Hashes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

impl Drop for Hashes {
    fn drop(&mut self) {
        if self.is_secret {
            self.bytes.zeroize();
        }
    }
}

/// One of the CPU's threads, or one of a device's streams.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub number: usize,
    /// How many of them the worker has at present.
    pub of: usize,
}

/// A search's progress, with where and when it was made. It may be delivered later, by another thread.
pub(crate) struct Report {
    pub progress: Progress,
    pub origin: Origin,
    pub time: Instant,
}

impl Report {
    pub(super) fn new(worker: &Worker, origin: Origin, nonces: Range<u64>, hits: Vec<Hit>) -> Self {
        let progress = Progress { device: worker.name(), nonces, hits };
        Self { progress, origin, time: Instant::now() }
    }
}

enum Task<'a> {
    /// The queue holds indices into `items`.
    Hash { items: &'a [Item<'a>], hashes: Mutex<&'a mut [u8]> },
    /// The queue holds nonces.
    Search { job: &'a Job, report: &'a (dyn Fn(Report) + Sync) },
}

pub(crate) struct Run<'a> {
    pub runtime: &'a Runtime,
    pub family: &'a dyn Family,
    pub queue: Queue,
    /// Replaces all other settings, while tuning.
    trial: Option<&'a Settings>,
    task: Task<'a>,
}

impl<'a> Run<'a> {
    /// Writes the hashes of `items` to `hashes`, one after another.
    pub fn hashing(
        runtime: &'a Runtime,
        family: &'a dyn Family,
        items: &'a [Item<'a>],
        hashes: &'a mut [u8],
    ) -> Self {
        let task = Task::Hash { items, hashes: Mutex::new(hashes) };
        Self { runtime, family, queue: Queue::new(0..items.len() as u64), trial: None, task }
    }

    pub fn searching(
        runtime: &'a Runtime,
        family: &'a dyn Family,
        job: &'a Job,
        nonces: Range<u64>,
        report: &'a (dyn Fn(Report) + Sync),
    ) -> Self {
        Self {
            runtime,
            family,
            queue: Queue::irrevocable(nonces),
            trial: None,
            task: Task::Search { job, report },
        }
    }

    #[must_use]
    pub fn with_trial(self, trial: Option<&'a Settings>) -> Self {
        Self { trial, ..self }
    }

    pub fn is_trial(&self) -> bool {
        self.trial.is_some()
    }

    pub fn settings(&self, worker: &Worker) -> Settings {
        self.trial.cloned().unwrap_or_else(|| self.runtime.settings(worker, &self.family.name()))
    }

    pub(super) fn job(&self) -> Option<&'a Job> {
        if let Task::Search { job, .. } = self.task { Some(job) } else { None }
    }

    /// The items with these numbers. A search's blobs are written to `blobs`.
    pub(super) fn items<'b>(&'b self, numbers: Range<u64>, blobs: &'b mut Vec<u8>) -> Cow<'b, [Item<'b>]> {
        match self.task {
            Task::Hash { items, .. } => Cow::Borrowed(&items[numbers.start as usize..numbers.end as usize]),
            Task::Search { job, .. } => Cow::Owned(job.items(numbers.map(|nonce| nonce as u32), blobs)),
        }
    }

    /// Takes the hashes of the items with these numbers. For a search, returns the hits among them.
    pub(super) fn accept(&self, numbers: Range<u64>, found: &[u8]) -> Option<Vec<Hit>> {
        match &self.task {
            Task::Hash { hashes, .. } => {
                hashes.lock()[numbers.start as usize * self.family.hash_len()..][..found.len()]
                    .copy_from_slice(found);
                None
            }
            Task::Search { job, .. } => {
                let all =
                    numbers.zip(found.as_chunks().0).map(|(nonce, &hash)| Hit { nonce: nonce as u32, hash });
                Some(all.filter(|hit| job.target.is_met_by(&hit.hash)).collect())
            }
        }
    }

    /// Calls the search's callback. That may start other jobs or block, so the calling thread must hold
    /// no scratch, and no turn may be waiting for it.
    pub(super) fn report(&self, report: Report) {
        if let Task::Search { report: callback, .. } = self.task {
            callback(report);
        }
    }
}
