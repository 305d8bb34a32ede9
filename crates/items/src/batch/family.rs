//! What a run asks of a family.

use std::ops::Range;
use std::sync::Arc;

use hashmill_device::DeviceProperties;
use hashmill_error::{ItemError, Result};
use hashmill_lanes::Level;
use hashmill_runtime::{Cancellation, Gpu, Setting, Settings, Work};

use super::launches::Batch;
use super::plan::Demand;
use crate::{Item, Job};

/// What one CPU thread needs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CpuDemand {
    /// How many items to hand it at once. It must cope with fewer.
    pub width: usize,
    /// Widths that are faster on some machines, which a long run tries as well.
    pub rivals: &'static [usize],
    pub scratch_per_item: usize,
}

/// One algorithm with its parameters fixed. Items have passed [`Item::check`].
pub(crate) trait Family: Sync {
    /// The name under which tuned settings are kept.
    fn name(&self) -> String;

    fn hash_len(&self) -> usize;

    /// Whether scratch memory is wiped after use.
    fn is_secret(&self) -> bool {
        false
    }

    /// What one item costs.
    fn work(&self) -> Work;

    /// The values that `tune` tries, on a GPU with these properties or else on the CPU. It adds
    /// [`Setting::Batch`] and [`Setting::Streams`] itself.
    fn choices(&self, gpu: Option<&DeviceProperties>) -> Vec<(Setting, Vec<u32>)>;

    /// `cache` is one thread's share of the last-level cache, in bytes.
    fn cpu_demand(&self, cache: usize, settings: &Settings) -> CpuDemand;

    /// Hashes `items` on this thread. `scratch` is page-aligned and holds old data. A family
    /// whose hashes can take long looks at `cancellation` as it goes.
    fn hash_on_cpu(
        &self,
        level: Level,
        items: &[Item<'_>],
        scratch: &mut [u8],
        hashes: &mut [u8],
        cancellation: &Cancellation,
    ) -> Result<()>;

    /// The same when there are `threads` for these items, this one included, for a family that can use more.
    fn hash_on_threads(
        &self,
        level: Level,
        _threads: usize,
        items: &[Item<'_>],
        scratch: &mut [u8],
        hashes: &mut [u8],
        cancellation: &Cancellation,
    ) -> Result<()> {
        self.hash_on_cpu(level, items, scratch, hashes, cancellation)
    }

    /// The nonces that meet the job's target, for a family that can do better than hashing each
    /// blob. There are only as many to try as its [`CpuDemand`] asks for, with scratch for each.
    fn search_on_cpu(&self, _: Level, _: &Job, _nonces: Range<u64>, _scratch: &mut [u8]) -> Option<Vec<u32>> {
        None
    }

    /// A pure function, like the planner that it feeds. `searching` is true for a search.
    fn gpu_demand(&self, properties: &DeviceProperties, settings: &Settings, searching: bool) -> Demand;

    /// The kernels, compiled once for each device.
    fn load<'a>(&'a self, gpu: &Arc<Gpu>, settings: &Settings) -> Result<Box<dyn Kernels + 'a>>;
}

/// A family's work on one device. Records are as long as its [`Demand`] says.
///
/// One item of every batch of hashes is recomputed on the CPU, and so is every hit of a search. No
/// result of a batch is used before that has passed.
pub(crate) trait Kernels: Sync {
    /// Writes the record that is uploaded for `item`.
    fn encode(&self, item: &Item<'_>, record: &mut [u8]);

    /// Queues the work that turns the batch's input records into its output records.
    fn hash(&self, batch: &mut Batch<'_>) -> Result<()>;

    /// Turns a downloaded record into a hash.
    fn decode(&self, record: &[u8], hash: &mut [u8]) {
        hash.copy_from_slice(&record[..hash.len()]);
    }

    /// Only called if the demand has [`searches_on_device`](Demand::searches_on_device). Queues a
    /// search of the batch's count of nonces from `first_nonce`, which sets bit `i % 32` of word
    /// `i / 32` of the cleared output if nonce `first_nonce + i` is a hit. The input is unused.
    fn search(&self, _: &mut Batch<'_>, job: &Job, _first_nonce: u32) -> Result<()> {
        Err(ItemError::NotAProofOfWork { algorithm: job.algorithm.name() }.into())
    }
}
