//! The threads that parse and format.

use std::sync::OnceLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Fewer records than this are not worth another thread.
const FEW_RECORDS: usize = 256;

/// A pool that starts when there is first enough work. If the system refuses its threads, the caller's
/// thread does the work.
pub struct Pool {
    pub threads: usize,
    pool: OnceLock<Option<ThreadPool>>,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        Self { threads, pool: OnceLock::new() }
    }

    /// The pool, if work on this many records is worth it.
    pub fn for_records(&self, count: usize) -> Option<&ThreadPool> {
        let start = || ThreadPoolBuilder::new().num_threads(self.threads).build().ok();
        (self.threads > 1 && count >= FEW_RECORDS).then(|| self.pool.get_or_init(start))?.as_ref()
    }

    /// `work` on each of `parts`, which hold `records` records in all.
    pub fn map<T: Send, U: Send>(
        &self,
        parts: Vec<T>,
        records: usize,
        work: impl Fn(T) -> U + Sync,
    ) -> Vec<U> {
        match self.for_records(records) {
            Some(pool) => pool.install(|| parts.into_par_iter().map(&work).collect()),
            None => parts.into_iter().map(work).collect(),
        }
    }
}
