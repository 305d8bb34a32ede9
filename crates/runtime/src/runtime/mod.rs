//! The state that an engine's jobs share, and the handle to it.

mod calibration;
mod scheduling;
mod storage;
#[cfg(test)]
mod tests;
mod workers;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use hashmill_device::Device;
use hashmill_device::sync::Mutex;

use crate::error::require;
use crate::reservations::Reservations;
use crate::selection::{Choice, Name, Selection};
use crate::store::Store;
use crate::{Cancel, Cancellation, Gpu, Options, Result, ScratchPool, SettingError, Threads, Worker};

struct Shared {
    options: Options,
    threads: Threads,
    scratch: ScratchPool,
    store: Store,
    /// Initialised by the constructor if devices were named, and lazily under `auto` and `all`.
    workers: OnceLock<Vec<Worker>>,
    /// Devices that the caller opened, and that own the buffers it has passed.
    external_gpus: Mutex<Vec<Arc<Gpu>>>,
    /// Seconds that a GPU would have saved so far, had its driver been started.
    missed_savings: Mutex<f64>,
    started_job_count: AtomicU64,
    finished_job_count: AtomicU64,
    reservations: Reservations,
}

/// When the CPU is used, in addition to the device selection.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CpuRole {
    AsSelected,
    Fallback,
    /// As `Fallback`, for a selection that names both devices and the CPU.
    NamedFallback,
    Only,
}

/// Devices, threads, kernels and memory, shared by all clones.
#[derive(Clone)]
pub struct Runtime {
    shared: Arc<Shared>,
    cancellation: Cancellation,
    cpu_role: CpuRole,
}

impl Runtime {
    /// Opens the devices that `options` names. Under `auto` and `all` no driver is started yet.
    pub fn new(options: Options) -> Result<Self> {
        let percent = options.intensity.unwrap_or(100);
        require((1..=100).contains(&percent), SettingError::Intensity { percent })?;
        let runtime = Self::without_workers(options);
        if let Choice::Named(names) = &runtime.options().devices.0 {
            let workers = names.iter().map(|&name| runtime.open_named(name)).collect::<Result<_>>()?;
            runtime.shared.workers.get_or_init(|| workers);
        }
        Ok(runtime)
    }

    /// A runtime with default options whose only worker is `device`.
    pub fn from_device(device: Device) -> Self {
        let devices = Selection(Choice::Named(vec![Name::Device(device.properties().id)]));
        let runtime = Self::without_workers(Options { devices, ..Options::default() });
        runtime.shared.workers.get_or_init(|| vec![Worker::Gpu(Gpu::new(device))]);
        runtime
    }

    /// A runtime with default options that uses only the CPU.
    pub fn cpu_only() -> Self {
        Self::without_workers(Options::default()).on_cpu()
    }

    fn without_workers(options: Options) -> Self {
        let shared = Shared {
            threads: Threads::new(options.threads),
            reservations: Reservations::default(),
            scratch: ScratchPool::new(options.max_memory),
            store: Store::new(options.cache.clone()),
            options,
            workers: OnceLock::new(),
            external_gpus: Mutex::default(),
            missed_savings: Mutex::default(),
            started_job_count: 0.into(),
            finished_job_count: 0.into(),
        };
        Self {
            shared: Arc::new(shared),
            cancellation: Cancellation::default(),
            cpu_role: CpuRole::AsSelected,
        }
    }

    /// A handle to the same runtime, whose jobs are also cancelled by `flag`.
    #[must_use]
    pub fn with_cancel(&self, flag: &Cancel) -> Self {
        Self { cancellation: self.cancellation.and(flag), ..self.clone() }
    }

    /// A handle to the same runtime, whose jobs fall back to the CPU even from devices that were named.
    #[must_use]
    pub fn with_cpu_in_reserve(&self) -> Self {
        let cpu_role = if self.cpu_role == CpuRole::AsSelected { CpuRole::Fallback } else { self.cpu_role };
        Self { cpu_role, ..self.clone() }
    }

    /// A handle to the same runtime whose jobs all go to the devices that the selection names, and to a named CPU only
    /// if those fail. `None` if it names no device, or if this handle already has another role for the CPU.
    pub fn prefer_named_devices(&self) -> Option<Self> {
        self.named_device().filter(|_| self.cpu_role == CpuRole::AsSelected)?;
        let cpu_role = self.get_required_device().map_or(CpuRole::NamedFallback, |_| CpuRole::AsSelected);
        Some(Self { cpu_role, ..self.clone() })
    }

    /// A handle to the same threads and scratch memory, which uses no other device.
    #[must_use]
    pub fn on_cpu(&self) -> Self {
        Self { cpu_role: CpuRole::Only, ..self.clone() }
    }

    /// The options that it was created with.
    pub fn options(&self) -> &Options {
        &self.shared.options
    }

    /// The thread pool for short tasks on the host.
    pub fn threads(&self) -> &Threads {
        &self.shared.threads
    }

    /// The CPU's scratch memory.
    pub fn scratch(&self) -> &ScratchPool {
        &self.shared.scratch
    }

    /// The flags that cancel this handle's jobs.
    pub fn cancellation(&self) -> &Cancellation {
        &self.cancellation
    }

    /// Frees the idle pooled memory on the host and the devices.
    pub fn release_memory(&self) {
        self.scratch().release_idle();
        let external_gpus = self.shared.external_gpus.lock().clone();
        self.started_gpus().chain(&external_gpus).for_each(|gpu| gpu.device().trim());
    }
}
