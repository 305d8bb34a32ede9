//! Timing jobs, and correcting the cost model with those times.

use std::sync::atomic::Ordering;
use std::time::Instant;

use super::scheduling::DRIVER_STARTUP_SECONDS;
use super::{Runtime, Shared};
use crate::cost::Estimate;
use crate::{JobError, Result, Speed, Work, Worker, WorkerSet};

/// The time of a job with a shorter estimate is dominated by noise.
pub(super) const MIN_MEASURED_SECONDS: f64 = 5e-3;
/// The maximum factor by which one measurement lengthens an estimate.
pub(super) const MAX_CORRECTION: f64 = 2.0;
/// A correction is stored only if it differs from the previous one by more than this factor.
const MIN_STORED_CHANGE: f64 = 1.25;

impl Runtime {
    /// Calls `run` with `worker_set`, and records its duration as that of `work` if the measurement is valid: there
    /// was one worker, it loaded no kernel, and no other job overlapped.
    pub fn measured<T, E>(
        &self,
        work: &Work,
        worker_set: &mut WorkerSet,
        run: impl FnOnce(&mut WorkerSet) -> Result<T, E>,
    ) -> Result<T, E> {
        let Shared { started_job_count, finished_job_count, .. } = &*self.shared;
        let take_snapshot = |worker_set: &WorkerSet| match worker_set.workers() {
            [only] => Some((
                only.gpu().map(|gpu| (gpu.id(), gpu.kernel_loads())),
                started_job_count.load(Ordering::SeqCst),
            )),
            _ => None,
        };
        let is_alone =
            started_job_count.fetch_add(1, Ordering::SeqCst) == finished_job_count.load(Ordering::SeqCst);
        let (before, start) = (take_snapshot(worker_set), Instant::now());
        let outcome = run(worker_set);
        if outcome.is_ok() && is_alone && before.is_some() && before == take_snapshot(worker_set) {
            self.record_time(&worker_set.workers()[0], work, start.elapsed().as_secs_f64());
        }
        finished_job_count.fetch_add(1, Ordering::SeqCst);
        outcome
    }

    /// [`measured`](Self::measured) for work that the caller does on the CPU itself.
    pub fn measure_on_cpu<T, E>(&self, work: &Work, run: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        self.measured(work, &mut self.create_worker_set(vec![self.cpu_worker()]), |_| run())
    }

    /// The number of calls of [`measured`](Self::measured) in progress.
    pub fn running_jobs(&self) -> usize {
        let finished = self.shared.finished_job_count.load(Ordering::SeqCst);
        (self.shared.started_job_count.load(Ordering::SeqCst) - finished) as usize
    }

    /// Calls `run` with the CPU as the only worker, and records its duration as that of `work`.
    pub fn sample_cpu<E: JobError>(
        &self,
        work: &Work,
        run: impl FnOnce(&mut WorkerSet) -> Result<(), E>,
    ) -> Result<(), E> {
        let start = Instant::now();
        run(&mut self.create_worker_set(vec![self.cpu_worker()]))?;
        self.update_correction(&self.cpu_worker(), work, start.elapsed().as_secs_f64());
        Ok(())
    }

    /// The uncorrected estimate, and the category of the stored correction that applies to it. Latency-bound and
    /// throughput-bound jobs do not predict each other, so each has its own category.
    fn predict_time(&self, worker: &Worker, work: &Work) -> (Estimate, &'static str) {
        let estimate = match worker {
            Worker::Cpu(_) => work.on_cpu(self.threads().count()),
            Worker::Gpu(gpu) => work.on_gpu(Speed::of(gpu.properties())),
        };
        (estimate, if estimate.latency > estimate.busy { "latency" } else { "throughput" })
    }

    /// The ratio of measured to predicted time for this kind of `work` on `worker`, or 1 if none is stored.
    fn load_correction(&self, category: &str, worker: &Worker, work: &Work) -> f64 {
        self.load_value(category, worker, work.kind).filter(|factor: &f64| factor.is_normal()).unwrap_or(1.0)
    }

    pub(super) fn estimate_time(&self, worker: &Worker, work: &Work) -> Estimate {
        let (predicted, category) = self.predict_time(worker, work);
        predicted.scaled(self.load_correction(category, worker, work))
    }

    pub(super) fn record_time(&self, worker: &Worker, work: &Work, seconds: f64) {
        // A short process should write no file, so with no GPU open only a job that could justify one is recorded.
        if seconds > DRIVER_STARTUP_SECONDS || self.started_gpus().next().is_some() {
            self.update_correction(worker, work, seconds);
        }
    }

    /// Contention can only slow a job down. So a fast measurement counts in full, and a slow one is capped: one
    /// outlier must not exclude a fast GPU permanently.
    fn update_correction(&self, worker: &Worker, work: &Work, seconds: f64) {
        let (predicted, category) = self.predict_time(worker, work);
        if predicted.seconds() < MIN_MEASURED_SECONDS {
            return;
        }
        let old = self.load_correction(category, worker, work);
        let new = (seconds / predicted.seconds()).min(MAX_CORRECTION * old);
        if (new / old).max(old / new) > MIN_STORED_CHANGE {
            self.store_value(category, worker, work.kind, new);
        }
    }
}
