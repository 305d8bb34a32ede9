//! The workers of one job, and failover between them.

use std::sync::Arc;

use hashmill_device::sync::Mutex;

use crate::error::is_runtime_error;
use crate::{Cancellation, Error, Gpu, JobError, Queue, Result, Worker, run_parallel};

/// The workers of one job. One that fails leaves the worker set, and its work goes to the others.
#[derive(Clone)]
pub struct WorkerSet {
    workers: Vec<Worker>,
    /// Replaces the last worker if that fails. A device that the user has named is never replaced.
    fallback: Option<Worker>,
    cancellation: Cancellation,
}

impl WorkerSet {
    pub(crate) fn new(workers: Vec<Worker>, fallback: Option<Worker>, cancellation: Cancellation) -> Self {
        Self { workers, fallback, cancellation }
    }

    /// The remaining workers: always at least one.
    pub fn workers(&self) -> &[Worker] {
        &self.workers
    }

    /// Removes the worker at `index` from this job. Returns `error` if it is not specific to that worker, or
    /// if no worker would be left.
    fn remove_worker<E: JobError>(&mut self, index: usize, error: E) -> Result<(), E> {
        self.workers[index].gpu().inspect(|gpu| gpu.record_failure(&error));
        if !is_runtime_error(&error, Error::allows_failover) {
            return Err(error);
        }
        if self.workers.len() == 1 {
            self.workers.push(self.fallback.take().ok_or_else(|| error.clone())?);
        }
        let removed = self.workers.remove(index);
        tracing::warn!("going on without {}: {error}", removed.name());
        Ok(())
    }

    /// Runs `work` on one worker after another, until one succeeds. A failure must leave no partial output.
    pub fn on_one<T, E: JobError>(&mut self, mut work: impl FnMut(&Worker) -> Result<T, E>) -> Result<T, E> {
        loop {
            self.cancellation.check()?;
            match work(&self.workers[0]) {
                Ok(result) => return Ok(result),
                Err(error) => self.remove_worker(0, error)?,
            }
        }
    }

    /// Runs `work` if the worker set is one device, for a job that is faster when all of it stays there.
    /// `None` means that the job is still to be run in chunks: the set is not one device, or the device
    /// lacked the memory, or it failed and has been replaced.
    pub fn on_only_gpu<T, E: JobError>(
        &mut self,
        work: impl FnOnce(&Arc<Gpu>) -> Result<T, E>,
    ) -> Result<Option<T>, E> {
        let [Worker::Gpu(gpu)] = &self.workers[..] else { return Ok(None) };
        match work(gpu) {
            Ok(result) => return Ok(Some(result)),
            Err(error) if is_runtime_error(&error, Error::is_out_of_memory) => {
                tracing::debug!("continuing in chunks: {error}")
            }
            Err(error) => self.remove_worker(0, error)?,
        }
        Ok(None)
    }

    /// Runs `steps`, each of which builds on the results of the one before. If a device gives a wrong
    /// result in one of them, they all start again without it.
    pub fn as_one_job<T, E: JobError>(
        &mut self,
        mut steps: impl FnMut(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        loop {
            let gpus: Vec<Arc<Gpu>> = self.workers.iter().filter_map(Worker::gpu).cloned().collect();
            let result = steps(self)?;
            if !gpus.iter().any(|gpu| gpu.has_wrong_result()) {
                return Ok(result);
            }
            // Another job may have detected the wrong result.
            let failure = |worker: &Worker| worker.gpu()?.failure().cloned();
            while let Some((index, error)) =
                self.workers.iter().enumerate().find_map(|(i, each)| Some((i, failure(each)?)))
            {
                self.remove_worker(index, error)?;
            }
        }
    }

    /// Has every worker pull from `queue` until it is empty. `work` returns when it finds nothing
    /// to take; what a failed worker had taken goes to the others.
    pub fn drain<E: JobError>(
        &mut self,
        queue: &Queue,
        work: impl Fn(&Worker) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let work = |worker: &Worker| match worker.gpu() {
            // Another job may have found it faulty. A failure is recorded at once, since the other workers
            // may search on for hours.
            Some(gpu) => gpu
                .failure()
                .cloned()
                .map_or_else(|| work(worker), |failure| Err(failure.into()))
                .inspect_err(|error| gpu.record_failure(error)),
            None => work(worker),
        };
        loop {
            queue.revoke_wrong_results();
            if queue.remaining() == 0 {
                return Ok(());
            }
            self.cancellation.check()?;
            let outcomes = run_parallel(self.workers.len(), |index| work(&self.workers[index]));
            // From the back, so that the indices of the others stay as they are.
            for (index, outcome) in outcomes.into_iter().enumerate().rev() {
                outcome.or_else(|error| self.remove_worker(index, error))?;
            }
        }
    }

    /// Fills `outputs` in chunks of `chunk_len` items. `work` also gets the index of the first item of its chunk.
    pub fn fill<T: Send, E: JobError>(
        &mut self,
        outputs: &mut [T],
        chunk_len: usize,
        work: impl Fn(&Worker, usize, &mut [T]) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let chunks: Vec<Mutex<&mut [T]>> = outputs.chunks_mut(chunk_len).map(Mutex::new).collect();
        let (queue, cancellation) = (Queue::new(0..chunks.len() as u64), self.cancellation.clone());
        self.drain(&queue, |worker| {
            while let Some(lease) = queue.take(worker, 1) {
                cancellation.check()?;
                let index = lease.items().start as usize;
                work(worker, index * chunk_len, &mut chunks[index].lock())?;
                lease.finish();
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use hashmill_lanes::Level;

    use super::*;

    #[test]
    fn a_worker_that_lacks_host_memory_fails_a_job_only_if_it_is_the_last() {
        let shortage = Error::HostMemory { needed: 1 };
        for (workers, expected) in [(2, Ok(())), (1, Err(shortage.clone()))] {
            let mut worker_set =
                WorkerSet::new(vec![Worker::Cpu(Level::SCALAR); workers], None, Cancellation::default());
            let (mut outputs, failures) = ([0; 4], Mutex::new(vec![shortage.clone()]));
            let outcome = worker_set.fill(&mut outputs, 1, |_, index, output| {
                failures.lock().pop().map_or(Ok(()), Err).map(|()| output[0] = index + 1)
            });
            assert_eq!((outputs == [1, 2, 3, 4], outcome), (expected.is_ok(), expected));
        }
    }
}
