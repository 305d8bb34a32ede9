//! Selecting the workers of each job, and deciding when to start a GPU driver.

use std::sync::Arc;

use super::calibration::{MAX_CORRECTION, MIN_MEASURED_SECONDS};
use super::{CpuRole, Runtime};
use crate::cost::{Estimate, select_fastest};
use crate::error::is_runtime_error;
use crate::selection::Choice;
use crate::{Candidate, Error, Gpu, JobError, Result, Speed, Work, Worker, WorkerSet};

/// The time that starting a driver, loading kernels and shutting down add to a process.
pub(super) const DRIVER_STARTUP_SECONDS: f64 = 0.4;

impl Runtime {
    /// A set of exactly these `workers`, with no fallback.
    pub fn create_worker_set(&self, workers: Vec<Worker>) -> WorkerSet {
        WorkerSet::new(workers, None, self.cancellation.clone())
    }

    /// The workers for `work`: all healthy named devices, or under `auto` and `all` those that shorten the job.
    pub fn select_workers(&self, work: &Work) -> Result<WorkerSet> {
        let healthy = || self.start_selected().iter().filter(|worker| worker.is_healthy()).cloned();
        let estimated = |worker: Worker| (worker.clone(), self.estimate_time(&worker, work));
        let choice = &self.options().devices.0;
        let workers = match choice {
            Choice::Named(_) if self.cpu_role == CpuRole::NamedFallback => {
                healthy().filter(|worker| worker.gpu().is_some()).collect()
            }
            Choice::Named(_) => healthy().collect(),
            _ if !self.should_use_driver(work) => Vec::new(),
            Choice::All => select_fastest(healthy().map(estimated).collect(), work.sharing).0,
            // `auto` leaves the CPU free for the application whenever the GPUs alone are faster.
            Choice::Auto => {
                let (gpus, seconds) = select_fastest(healthy().map(estimated).collect(), work.sharing);
                if seconds < self.estimate_time(&self.cpu_worker(), work).seconds() {
                    gpus
                } else {
                    Vec::new()
                }
            }
        };
        let may_use_cpu = !matches!(choice, Choice::Named(_)) || self.cpu_role != CpuRole::AsSelected;
        if workers.is_empty() {
            return match self.failures().pop().filter(|_| !may_use_cpu) {
                Some((_, failure)) => Err(failure),
                None => Ok(self.create_worker_set(vec![self.cpu_worker()])),
            };
        }
        let needs_fallback = may_use_cpu && workers.iter().all(|worker| worker.gpu().is_some());
        Ok(WorkerSet::new(workers, needs_fallback.then(|| self.cpu_worker()), self.cancellation.clone()))
    }

    /// The GPUs for a job that runs on only one: all healthy named ones, or under `auto` and `all` each that is faster
    /// than the CPU. None means that the job is left to the CPU.
    pub fn select_gpus(&self, work: &Work) -> Result<Vec<Candidate>> {
        // If no GPU would shorten the job, as one of several or by itself, this starts no driver.
        if self.select_workers(work)?.workers().iter().all(|worker| worker.gpu().is_none()) {
            return Ok(Vec::new());
        }
        let max_seconds = match self.options().devices.is_open() {
            true => self.estimate_time(&self.cpu_worker(), work).seconds(),
            false => f64::INFINITY,
        };
        let describe = |worker: &Worker| {
            Some(Candidate {
                gpu: worker.gpu()?.clone(),
                seconds: self.estimate_time(worker, work).seconds(),
            })
        };
        let healthy = self.start_selected().iter().filter(|worker| worker.is_healthy());
        Ok(healthy.filter_map(describe).filter(|candidate| candidate.seconds < max_seconds).collect())
    }

    /// Runs `job` on the least busy of `candidates` that has room for `bytes`, and waits while none has. There is at
    /// least one. After a failure, which must leave no partial output, `job` runs on another.
    ///
    /// If memory runs out, the next attempt waits for a device of its own.
    pub fn run_reserved<T, E: JobError>(
        &self,
        mut candidates: Vec<Candidate>,
        bytes: u64,
        mut job: impl FnMut(&Arc<Gpu>) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut is_exclusive = false;
        loop {
            self.cancellation.check()?;
            let (index, _reservation) =
                self.shared.reservations.reserve(&candidates, bytes, is_exclusive, &self.cancellation)?;
            let gpu = &candidates[index].gpu;
            if is_exclusive {
                // The pool could lend a larger block than the job asks for.
                gpu.device().trim();
            }
            let error = match job(gpu) {
                Ok(result) => return Ok(result),
                Err(error) => error,
            };
            gpu.record_failure(&error);
            if is_runtime_error(&error, Error::is_out_of_memory) && !is_exclusive {
                is_exclusive = true;
            } else if is_runtime_error(&error, Error::allows_failover) && candidates.len() > 1 {
                tracing::warn!("going on without {}: {error}", gpu.id());
                candidates.remove(index);
            } else {
                return Err(error);
            }
        }
    }

    /// Selects the workers for `work`, and calls `run` with them through [`measured`](Self::measured).
    pub fn job<T, E: JobError>(
        &self,
        work: &Work,
        run: impl FnOnce(&mut WorkerSet) -> Result<T, E>,
    ) -> Result<T, E> {
        self.cancellation.check()?;
        self.measured(work, &mut self.select_workers(work)?, run)
    }

    /// Starts the GPU drivers now if the time saved on the future `work` exceeds their start-up time.
    pub fn anticipate(&self, work: &Work) {
        if self.estimate_gpu_saving(work) > DRIVER_STARTUP_SECONDS {
            self.start_selected();
        }
    }

    /// Whether `work` would run on the CPU with no driver started, although a CPU that is slower than estimated would
    /// justify starting one. The caller should then pass a small part of it to [`sample_cpu`](Self::sample_cpu).
    pub fn needs_cpu_sample(&self, work: &Work) -> bool {
        let slowest = work.on_cpu(self.threads().count()).scaled(MAX_CORRECTION);
        let is_unstarted = self.cpu_role != CpuRole::Only && self.shared.workers.get().is_none();
        is_unstarted
            && self.compute_gpu_saving(work, slowest) > DRIVER_STARTUP_SECONDS
            && self.estimate_gpu_saving(work) <= DRIVER_STARTUP_SECONDS
    }

    fn estimate_gpu_saving(&self, work: &Work) -> f64 {
        let predicted = work.on_cpu(self.threads().count());
        // Reading a correction from the cache would take longer than a small job.
        let is_small = predicted.seconds() < MIN_MEASURED_SECONDS;
        self.compute_gpu_saving(
            work,
            if is_small { predicted } else { self.estimate_time(&self.cpu_worker(), work) },
        )
    }

    /// Seconds that a fast GPU would save on `work`: instead of the CPU, or under `all` together with it.
    fn compute_gpu_saving(&self, work: &Work, on_cpu: Estimate) -> f64 {
        let mut candidates = vec![((), work.on_gpu(Speed::ASSUMED))];
        candidates.extend(matches!(self.options().devices.0, Choice::All).then_some(((), on_cpu)));
        (on_cpu.seconds() - select_fastest(candidates, work.sharing).1).max(0.0)
    }

    /// Whether a driver is running, or would have saved more than its start-up time on `work` and the earlier jobs.
    pub(super) fn should_use_driver(&self, work: &Work) -> bool {
        let mut missed_savings = self.shared.missed_savings.lock();
        *missed_savings += self.estimate_gpu_saving(work);
        self.started_gpus().next().is_some() || *missed_savings > DRIVER_STARTUP_SECONDS
    }
}
