//! Whether a pool is working. Only an accepted share or a new job shows that: a pool that has banned
//! us, or lost its node, still answers every request.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Work;

/// Refusals in a row that end a login. Two such runs stay below the 30 bad shares at which
/// cryptonote-nodejs-pool's sample settings ban a miner.
pub(super) const MOST_REFUSALS: u64 = 10;
/// How long new jobs must keep coming to vouch for a pool that has not yet been sent a share.
const LONG_SERVICE: Duration = Duration::from_secs(60);

pub(super) struct Health {
    /// When the latest new job or accepted share came, or else the login.
    progress: Instant,
    first_job: Option<Instant>,
    last_accepted: Option<Instant>,
    current: Option<Arc<Work>>,
    /// The current job's number, counted from 1.
    jobs: u64,
    accepted: u64,
    /// Since the last accepted share. A new job does not end the run, since jobs go to banned miners too.
    refusals: u64,
    /// The latest replaced job that has had a share refused.
    late_job: u64,
}

impl Health {
    pub fn new(now: Instant) -> Self {
        Self {
            progress: now,
            first_job: None,
            last_accepted: None,
            current: None,
            jobs: 0,
            accepted: 0,
            refusals: 0,
            late_job: 0,
        }
    }

    pub fn count_job(&mut self, work: &Arc<Work>, now: Instant) {
        if self.current.replace(work.clone()).as_ref() != Some(work) {
            self.jobs += 1;
            self.progress = now;
            self.first_job.get_or_insert(now);
        }
    }

    /// The number of the job of `work`. All that have been replaced count as the last of those.
    pub fn number_of(&self, work: &Work) -> u64 {
        self.jobs.saturating_sub(u64::from(self.current.as_deref() != Some(work)))
    }

    pub fn count_accepted(&mut self, now: Instant) {
        self.accepted += 1;
        self.refusals = 0;
        self.progress = now;
        self.last_accepted = Some(now);
    }

    /// A GPU sends many shares at once, and a healthy pool refuses them all if their job ends on the
    /// way. So the refusals on a job that has been replaced count as one.
    pub fn count_refusal(&mut self, job: u64) {
        if job == self.jobs {
            self.refusals += 1;
        } else if job > self.late_job {
            self.refusals += 1;
            self.late_job = job;
        }
    }

    /// The length of the present run, if it is too long to be chance.
    pub fn run_of_refusals(&self) -> Option<u64> {
        (self.refusals >= MOST_REFUSALS).then_some(self.refusals)
    }

    pub fn has_job(&self) -> bool {
        self.first_job.is_some()
    }

    pub fn idle_for(&self, now: Instant) -> Duration {
        now - self.progress
    }

    /// How long we have been hashing for the pool without an accepted share.
    pub fn unpaid_for(&self, now: Instant) -> Duration {
        self.last_accepted.or(self.first_job).map_or(Duration::ZERO, |since| now - since)
    }

    /// Whether the connection has been of use, so that losing it is no reason to shun the pool. A share
    /// or two before a longer run of refusals is not enough.
    pub fn has_worked(&self) -> bool {
        let has_served = self.first_job.is_some_and(|first| self.progress - first > LONG_SERVICE);
        (self.accepted > 0 || has_served) && self.accepted >= self.refusals
    }
}
