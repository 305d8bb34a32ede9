//! How large a batch should be, and what memory it takes.

use hashmill_device::Device;
use hashmill_error::Result;
use hashmill_runtime::{Speed, Work, Worker, host_memory};

use super::context::Jobs;
use super::families::family;
use crate::Algorithm;
use crate::batch::gpu;

const SMALLEST_BATCH: f64 = 16.0;
const LARGEST_BATCH: f64 = (1 << 19) as f64;
/// More quick items than this only delay the overlap of reading, hashing and printing. With fewer,
/// `auto` would give the CPU a first batch that is worth starting a GPU for.
const PLENTY: f64 = (1 << 17) as f64;
/// Bytes of the host's memory to allow for each item of a batch. That covers the caller's own copies,
/// and a few batches in flight.
const HOST_BYTES_PER_ITEM: u64 = 4096;

/// Items that keep one CPU thread busy for two seconds, and at least enough for it to interleave.
fn batch_for_a_thread(each: &Work) -> f64 {
    const SECONDS: f64 = 2.0;
    const INTERLEAVED: f64 = 8.0;
    (SECONDS / each.cpu_seconds).max(INTERLEAVED)
}

/// A GPU is partly idle for about one item's latency at each end of a batch. So a batch should last many
/// latencies, unless that keeps the answers waiting for too long.
fn batch_for_a_gpu(each: &Work, speed: Speed) -> f64 {
    const WANTED_LATENCIES: f64 = 64.0;
    const FEWEST_LATENCIES: f64 = 16.0;
    const LONGEST_WAIT: f64 = 4.0;
    let seconds_each = speed.seconds_when_full(each);
    let wanted = (WANTED_LATENCIES * each.gpu_latency).max(PLENTY * seconds_each);
    wanted.min(LONGEST_WAIT).max(FEWEST_LATENCIES * each.gpu_latency) / seconds_each
}

impl Jobs<'_> {
    /// How many items of `algorithm` to pass at once when streaming.
    pub fn preferred_batch(self, algorithm: Algorithm) -> usize {
        let Ok(each) = family(algorithm, None).map(|family| family.work()) else {
            return SMALLEST_BATCH as usize;
        };
        let on_gpus =
            self.runtime.running_gpus().map(|gpu| batch_for_a_gpu(&each, Speed::of(gpu.properties())));
        let on_cpu = (self.runtime.threads().count() as f64 * batch_for_a_thread(&each)).min(PLENTY);
        let affordable = (host_memory::available() / HOST_BYTES_PER_ITEM) as f64;
        on_gpus.reduce(|a, b| a + b).unwrap_or(on_cpu).min(affordable).clamp(SMALLEST_BATCH, LARGEST_BATCH)
            as usize
    }

    /// The estimate for one item on one CPU thread.
    pub fn cpu_seconds(self, algorithm: Algorithm) -> f64 {
        family(algorithm, None).map_or(0.0, |family| family.work().cpu_seconds)
    }

    /// Says that about `count` items of `algorithm` will follow.
    pub fn expect_items(self, algorithm: Algorithm, count: u64) {
        family(algorithm, None)
            .iter()
            .for_each(|family| self.runtime.anticipate(&family.work().times(count as f64)));
    }

    /// Bytes of `device`'s memory that hashing `count` items of `algorithm` would take now.
    pub fn batch_memory(self, device: &Device, algorithm: Algorithm, count: u64) -> Result<u64> {
        let (family, gpu) = (family(algorithm, None)?, self.runtime.gpu_of(device));
        let settings = self.runtime.settings(&Worker::Gpu(gpu.clone()), &family.name());
        let demand = family.gpu_demand(device.properties(), &settings, false);
        Ok(gpu::plan(self.runtime, &gpu, gpu.usable_memory()?, &demand, count, &settings)?.memory())
    }
}
