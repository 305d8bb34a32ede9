//! Taking a group of like items, or a search, through the devices. It is written once for all families.
//!
//! A [`Run`] has a queue, from which CPU threads and GPU streams lease ranges. They call a [`Family`]
//! for all that is particular to it.

pub(crate) mod cpu;
mod family;
pub(crate) mod gpu;
mod launches;
mod plan;
mod run;

use hashmill_error::Result;
use hashmill_runtime::{Worker, WorkerSet};

pub(crate) use self::family::{CpuDemand, Family, Kernels};
pub(crate) use self::launches::Batch;
pub(crate) use self::plan::{Demand, Plan};
pub(crate) use self::run::{Hashes, Report, Run};

impl Run<'_> {
    /// Has `worker_set` do all that is in the queue.
    pub fn complete(&self, worker_set: &mut WorkerSet) -> Result<()> {
        worker_set.drain(&self.queue, |worker| match worker {
            Worker::Gpu(device) => gpu::work(self, device),
            Worker::Cpu(level) => cpu::work(self.runtime, *level, &[self]).remove(0),
        })
    }
}
