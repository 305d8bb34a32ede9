//! An open device: its kernels, its streams, and its jobs' permits and memory budgets.

use std::cell::Cell;
use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use hashmill_device::sync::Mutex;
use hashmill_device::{self as device, Backend, Device, DeviceId, DeviceProperties, Stream};

use crate::error::is_runtime_error;
use crate::permits::Permits;
use crate::{Cancellation, Error, JobError, KernelSpec, KernelStore, Permit, Result, Share, host_memory};

/// No more than this fraction of a device's free memory is held in reserve.
const RESERVE_DIVISOR: u64 = 8;
/// A device that shares the host's memory gets at most this fraction of what the host has available.
const SHARED_DIVISOR: u64 = 4;
/// The fraction of the bus that one large upload takes. Two at a time fill each other's gaps.
const UPLOAD_FRACTION: f64 = 0.5;

/// A device, with what a runtime keeps on it between jobs.
pub struct Gpu {
    kernels: KernelStore,
    permits: Permits,
    upload_permits: Permits,
    idle_streams: Mutex<Vec<Stream>>,
    /// Why the runtime no longer uses it.
    failure: OnceLock<Error>,
}

/// A stream that no other job uses until this is dropped.
pub struct PooledStream<'a>(Stream, &'a Gpu);

/// The device memory that one attempt at a job may take.
pub struct MemoryBudget {
    device: DeviceId,
    bytes: u64,
    claimed: Cell<u64>,
}

/// How much of `free` bytes jobs may take. The rest is left for the driver, a display and other
/// programs. OpenCL does not report what they have taken already, so there it is more.
fn compute_usable_bytes(
    properties: &DeviceProperties,
    free: u64,
    host_available: impl FnOnce() -> u64,
) -> u64 {
    let free = if properties.shares_host_memory { free.min(host_available() / SHARED_DIVISOR) } else { free };
    let driver_reserve = if properties.id.backend == Backend::Cuda { 256 << 20 } else { 1 << 30 };
    let display_reserve = if properties.has_watchdog { 1 << 30 } else { 0 };
    free - (free / RESERVE_DIVISOR).min(driver_reserve + display_reserve)
}

/// Free bytes with which a device lets a job take `bytes`.
pub fn memory_with_reserve(bytes: u64) -> u64 {
    bytes + bytes.div_ceil(RESERVE_DIVISOR - 1).min(2 << 30)
}

impl Gpu {
    /// Wraps `device`, with no kernel loaded.
    pub fn new(device: Device) -> Arc<Self> {
        let kernels = KernelStore::new(device);
        Arc::new(Self {
            kernels,
            permits: Permits::default(),
            upload_permits: Permits::default(),
            idle_streams: Mutex::default(),
            failure: OnceLock::new(),
        })
    }

    /// The device.
    pub fn device(&self) -> &Device {
        self.kernels.device()
    }

    /// What its driver reports.
    pub fn properties(&self) -> &DeviceProperties {
        self.device().properties()
    }

    /// Its identifier.
    pub fn id(&self) -> DeviceId {
        self.properties().id
    }

    /// The kernels for `spec`, compiled and self-tested on first use.
    pub fn kernels<R: KernelSpec>(&self, spec: &R) -> Result<Arc<R::Kernels>, R::Error> {
        self.kernels.get(spec)
    }

    pub(crate) fn kernel_loads(&self) -> u64 {
        self.kernels.loads()
    }

    /// Why it has been retired, if it has.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.get()
    }

    /// Whether it has been retired for a wrong result, which invalidates its earlier ones.
    pub(crate) fn has_wrong_result(&self) -> bool {
        matches!(self.failure(), Some(Error::WrongResult { .. }))
    }

    /// Excludes it from later jobs, if `error` shows that it cannot be trusted with them.
    pub fn record_failure(&self, error: &impl JobError) {
        if let Some(error) = error.to_runtime_error().filter(Error::retires_device) {
            self.failure.get_or_init(|| error);
        }
    }

    /// A stream from an earlier job, or a new one.
    pub fn stream(&self) -> Result<PooledStream<'_>> {
        let idle = self.idle_streams.lock().pop();
        Ok(PooledStream(idle.map_or_else(|| self.device().stream(), Ok)?, self))
    }

    /// Waits for a permit to make a large upload. Jobs that shared the bus equally would all finish their uploads
    /// together, whereas in a queue the kernels of one overlap the upload of the next. The holder must not wait for
    /// another permit.
    pub fn acquire_upload_permit(&self, cancellation: &Cancellation) -> Result<Permit> {
        self.upload_permits.acquire(Share::of(UPLOAD_FRACTION), cancellation)
    }

    /// Bytes that a job could take now.
    pub fn usable_memory(&self) -> Result<u64> {
        Ok(compute_usable_bytes(self.properties(), self.device().free_memory()?, host_memory::available))
    }

    /// Acquires a permit for `share`, and calls `attempt` with it and the available memory. The attempt
    /// makes a plan for that memory and [claims](MemoryBudget::claim) what the plan needs.
    ///
    /// If an allocation fails anyway, the next attempt has exclusive use of the device, since other jobs may
    /// have held the memory. After that each budget is smaller than the previous claim, until an attempt
    /// succeeds or cannot claim its minimum. The caller must hold no other permit.
    pub fn fit<T, E: JobError>(
        &self,
        mut share: Share,
        cancellation: &Cancellation,
        mut attempt: impl FnMut(&MemoryBudget, Permit) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut max_bytes = u64::MAX;
        loop {
            cancellation.check()?;
            let permit = self.permits.acquire(share, cancellation)?;
            let budget = MemoryBudget {
                device: self.id(),
                bytes: self.usable_memory()?.min(max_bytes),
                claimed: Cell::new(0),
            };
            match attempt(&budget, permit) {
                Err(error) if is_runtime_error(&error, Error::is_out_of_memory) && share != Share::ALL => {
                    share = Share::ALL
                }
                Err(error)
                    if is_runtime_error(&error, Error::is_out_of_memory) && budget.claimed.get() > 0 =>
                {
                    tracing::debug!("retrying with less memory: {error}");
                    max_bytes = budget.claimed.get() / 4 * 3;
                }
                outcome => return outcome,
            }
        }
    }

    /// Calls `work` on consecutive ranges that cover `count` items, each as long as half of the
    /// device's memory allows at `bytes_each`. The other half is left for `work` to claim.
    pub fn fit_in_chunks<E: JobError>(
        &self,
        cancellation: &Cancellation,
        count: usize,
        bytes_each: usize,
        mut work: impl FnMut(Range<usize>, &MemoryBudget) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut done = 0;
        while done < count {
            done = self.fit(Share::LIGHT, cancellation, |budget, _permit| {
                let len =
                    (budget.remaining() / 2 / bytes_each as u64).clamp(1, (count - done) as u64) as usize;
                budget.claim((len * bytes_each) as u64)?;
                work(done..done + len, budget).map(|()| done + len)
            })?;
        }
        Ok(())
    }
}

impl MemoryBudget {
    /// Bytes that have not been claimed.
    pub fn remaining(&self) -> u64 {
        self.bytes - self.claimed.get()
    }

    /// Reserves `bytes` that the attempt is about to allocate, and fails if they exceed the budget.
    pub fn claim(&self, bytes: u64) -> Result<()> {
        let needed = self.claimed.get().saturating_add(bytes);
        // An attempt whose own plan does not fit would not do better with less.
        self.claimed.set(if needed <= self.bytes { needed } else { 0 });
        let shortage = device::Error::OutOfMemory { device: self.device, needed, free: self.bytes };
        crate::error::require(needed <= self.bytes, shortage)
    }
}

impl Deref for PooledStream<'_> {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        &self.0
    }
}

impl Drop for PooledStream<'_> {
    fn drop(&mut self) {
        self.1.idle_streams.lock().push(self.0.clone());
    }
}

#[cfg(test)]
mod tests {
    use hashmill_device::testing::large_gpu;

    use super::*;

    #[test]
    fn an_integrated_gpu_leaves_the_host_most_of_its_memory() {
        let integrated = DeviceProperties { shares_host_memory: true, memory: 14 << 30, ..large_gpu() };
        assert!(compute_usable_bytes(&integrated, 14 << 30, || 10 << 30) <= (10 << 30) / 4);
        assert_eq!(compute_usable_bytes(&large_gpu(), 14 << 30, || 0), (14 << 30) - (256 << 20));
    }

    #[test]
    fn memory_with_reserve_covers_the_largest_reserve() {
        let display =
            DeviceProperties { has_watchdog: true, id: DeviceId::parse("opencl:0").unwrap(), ..large_gpu() };
        for bytes in [0, 1, 7, 1000, 1 << 30, 60 << 30] {
            assert!(compute_usable_bytes(&display, memory_with_reserve(bytes), || 0) >= bytes, "{bytes}");
        }
    }
}
