//! The planner: a pure function from a device's properties and a job to its batches and allocations.

use hashmill_device::{self as device, Carver, DeviceProperties};
use hashmill_runtime::{Setting, Settings, Share};

/// More streams than this gain nothing, and each costs a host thread.
const MOST_STREAMS: u64 = 16;
/// The most pinned host memory for one stream's records.
const MOST_PINNED: u64 = 64 << 20;
/// The most memory to have in flight on a CPU behind OpenCL, which gains nothing from more.
const MOST_ON_A_CPU: u64 = 1 << 30;

/// What a family needs of a device.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Demand {
    /// Bytes for each item: its uploaded record, its downloaded one, and its scratch.
    pub input: usize,
    pub output: usize,
    pub scratch: u64,
    /// More scratch for each batch, whatever its size.
    pub fixed: u64,
    /// Items in flight, over all streams, that keep the device as busy as it gets.
    pub saturating: u64,
    pub streams: u32,
    /// Batches are multiples of this where memory allows.
    pub granule: u32,
    /// Whether `Kernels::search` is used. `output` is then at least 1.
    pub searches_on_device: bool,
}

/// Each stream has one allocation, so scratch is split into as many chunks as there are streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    pub streams: usize,
    pub batch: usize,
    /// Bytes in each allocation.
    pub bytes: u64,
}

impl Demand {
    /// How much of a device with these properties `count` items would use.
    pub fn share(&self, properties: &DeviceProperties, count: u64) -> Share {
        let held_at_once = self.saturating.min(properties.memory / self.per_item().max(1));
        Share::of(count as f64 / held_at_once.max(1) as f64)
    }

    pub fn per_item(&self) -> u64 {
        self.scratch + (self.input + self.output) as u64
    }

    /// What a stream needs besides its items, with room to align its three parts.
    pub fn overhead(&self) -> u64 {
        self.fixed + 4 * Carver::ALIGNMENT as u64
    }
}

impl Plan {
    /// Bytes in all of its allocations.
    pub fn memory(self) -> u64 {
        self.bytes * self.streams as u64
    }

    /// The plan for `count` items with `usable` bytes to spend, at `intensity` percent.
    pub fn new(
        properties: &DeviceProperties,
        usable: u64,
        demand: &Demand,
        count: u64,
        intensity: u8,
        settings: &Settings,
    ) -> Result<Self, device::Error> {
        let (per_item, overhead, count) = (demand.per_item().max(1), demand.overhead(), count.max(1));
        let items_in = |bytes: u64| bytes.saturating_sub(overhead) / per_item;
        let largest_allocation = properties.largest_allocation.min(usable);
        if items_in(largest_allocation) == 0 {
            let needed = per_item + overhead;
            return Err(device::Error::OutOfMemory {
                device: properties.id,
                needed,
                free: largest_allocation,
            });
        }
        let most_records = MOST_PINNED / (demand.input + demand.output).max(1) as u64;
        let largest_batch = items_in(largest_allocation).min(most_records.max(1));

        // A CPU behind OpenCL has no copies to hide.
        let (usual_streams, saturating) = match properties.is_gpu {
            true => (demand.streams.max(1), demand.saturating.max(1)),
            false => (1, demand.saturating.min(MOST_ON_A_CPU / per_item).max(1)),
        };
        let wanted_streams = u64::from(settings.get(Setting::Streams).unwrap_or(usual_streams));
        let wanted =
            settings.get(Setting::Batch).map_or(saturating, |batch| u64::from(batch) * wanted_streams);
        let in_flight =
            (wanted.min(usable / per_item).saturating_mul(intensity.into()) / 100).clamp(1, count);

        // There are enough streams for each batch to fit one allocation, but no stream without a granule
        // of work, nor without the memory for one item.
        let granule = u64::from(demand.granule.max(1));
        let needed_streams = in_flight.div_ceil(largest_batch);
        let useful_streams = wanted_streams.min(in_flight.div_ceil(granule));
        let streams =
            needed_streams.max(useful_streams).min(MOST_STREAMS).min(usable / (per_item + overhead));

        let mut batch = in_flight.div_ceil(streams).min(largest_batch).min(items_in(usable / streams));
        if batch > granule && batch * streams < count {
            batch -= batch % granule;
        }
        // Equal rounds, so that the last does not leave most of the device idle.
        let rounds = count.div_ceil(batch * streams);
        batch = batch.min(count.div_ceil(rounds * streams).next_multiple_of(granule));
        Ok(Self { streams: streams as usize, batch: batch as usize, bytes: batch * per_item + overhead })
    }
}
