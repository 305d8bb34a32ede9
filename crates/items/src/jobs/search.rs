//! Trying a range of nonces.

use std::ops::Range;

use hashmill_device::sync::Mutex;
use hashmill_error::{Error, ItemError, Result, require};
use hashmill_runtime::Cancel;

use super::context::Jobs;
use super::families::family;
use crate::batch::{Report, Run};
use crate::{Found, Job, Progress};

/// One past the last nonce.
pub(super) const NONCES: u64 = 1 << 32;

/// A search that `own` has stopped has ended well; one that another flag has stopped has not.
pub(super) fn unless_stopped_by(own: &Cancel, outcome: Result<()>) -> Result<()> {
    if outcome == Err(Error::Cancelled) && own.is_cancelled() { Ok(()) } else { outcome }
}

impl Jobs<'_> {
    /// Fails unless `job` can be searched.
    pub fn check_job(self, job: &Job) -> Result<()> {
        job.check(self.limits)
    }

    /// Tries each of `nonces` until done or cancelled.
    pub fn search(self, job: &Job, nonces: Range<u64>, cancel: &Cancel) -> Result<Found> {
        let found = Mutex::new(Found::default());
        self.search_with(job, nonces, cancel, &|progress| {
            let mut found = found.lock();
            found.hashes += progress.nonces.end - progress.nonces.start;
            found.hits.extend(progress.hits);
        })?;
        let mut found = found.into_inner();
        found.hits.sort_unstable();
        Ok(found)
    }

    /// Like [`search`](Self::search), but calls `report` as each range is finished.
    pub fn search_with(
        self,
        job: &Job,
        nonces: Range<u64>,
        cancel: &Cancel,
        report: &(dyn Fn(Progress) + Sync),
    ) -> Result<()> {
        self.check_job(job)?;
        require(nonces.end <= NONCES, ItemError::Nonces { start: nonces.start, end: nonces.end })?;
        let (runtime, family) = (self.runtime.with_cancel(cancel), family(job.algorithm, job.height)?);
        let report = |made: Report| report(made.progress);
        let run = Run::searching(&runtime, &*family, job, nonces, &report);
        // Its time is not measured, since that includes the callback's.
        let mut worker_set = runtime.select_workers(&family.work().times(run.queue.remaining() as f64))?;
        unless_stopped_by(cancel, run.complete(&mut worker_set))
    }
}
