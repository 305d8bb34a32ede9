//! Opening the selected devices, and listing those that are open.

use std::sync::Arc;

use hashmill_device::{Device, DeviceId, DeviceOptions};
use hashmill_lanes::Level;

use super::{CpuRole, Runtime};
use crate::selection::{Choice, Name};
use crate::{Error, Gpu, Result, Worker, discovery};

impl Runtime {
    fn open_device(&self, id: DeviceId) -> Result<Worker> {
        let options =
            DeviceOptions { cache: self.options().cache.clone(), max_memory: self.options().max_memory };
        Ok(Worker::Gpu(Gpu::new(Device::open(id, options)?)))
    }

    /// Opens each of `ids`. One that fails is skipped with a warning.
    pub(super) fn open_usable(&self, ids: Vec<DeviceId>) -> Vec<Worker> {
        let open = |id| {
            self.open_device(id).inspect_err(|error| tracing::warn!("going on without {id}: {error}")).ok()
        };
        ids.into_iter().filter_map(open).collect()
    }

    pub(super) fn open_named(&self, name: Name) -> Result<Worker> {
        match name {
            Name::Cpu(level) => Ok(Worker::Cpu(level)),
            Name::Device(id) => self.open_device(id),
            Name::Pci(address) => self.open_device(discovery::find_gpu_at(address)?),
        }
    }

    /// The selected workers. Under `auto` and `all`, the first call starts the GPU drivers.
    pub(super) fn start_selected(&self) -> &[Worker] {
        let start = || match self.options().devices.0 {
            Choice::All => {
                [self.open_usable(discovery::find_all_gpus()), vec![Worker::Cpu(Level::best())]].concat()
            }
            _ => self.open_usable(discovery::find_preferred_gpus()),
        };
        match self.cpu_role {
            CpuRole::Only => &[],
            _ => self.shared.workers.get_or_init(start),
        }
    }

    /// The CPU, at the SIMD level that the selection names, or else at its best.
    pub(super) fn cpu_worker(&self) -> Worker {
        let named = self.shared.workers.get().into_iter().flatten().find(|worker| worker.gpu().is_none());
        named.cloned().unwrap_or(Worker::Cpu(Level::best()))
    }

    /// The workers that a large job could run on. Under `auto` and `all` this starts the driver.
    pub fn workers(&self) -> Vec<Worker> {
        match self.start_selected() {
            [] => vec![self.cpu_worker()],
            workers => workers.to_vec(),
        }
    }

    /// The CUDA and OpenCL devices that are open. This starts no driver.
    pub fn started_gpus(&self) -> impl Iterator<Item = &Arc<Gpu>> {
        self.shared.workers.get().into_iter().flat_map(|_| self.start_selected()).filter_map(Worker::gpu)
    }

    /// Whether every job is known to run on the CPU. This starts no driver, so under `auto` and `all` it is false
    /// until a job has searched for GPUs.
    pub fn is_cpu_only(&self) -> bool {
        (self.cpu_role == CpuRole::Only || self.shared.workers.get().is_some())
            && self.started_gpus().next().is_none()
    }

    /// The first device other than the CPU that the selection names.
    pub fn named_device(&self) -> Option<DeviceId> {
        let is_named = !self.options().devices.is_open();
        self.started_gpus().next().filter(|_| is_named).map(|gpu| gpu.id())
    }

    /// The device that has to do a job or give an error: the first that the selection names, if the
    /// selection leaves out the CPU and the CPU is not in reserve.
    pub fn get_required_device(&self) -> Option<DeviceId> {
        let device = self.named_device().filter(|_| self.cpu_role == CpuRole::AsSelected)?;
        self.start_selected().iter().all(|worker| worker.gpu().is_some()).then_some(device)
    }

    /// The open devices that are GPUs and have not failed.
    pub fn running_gpus(&self) -> impl Iterator<Item = &Arc<Gpu>> {
        self.started_gpus().filter(|gpu| gpu.properties().is_gpu && gpu.failure().is_none())
    }

    /// The devices that have failed, each with its error.
    pub fn failures(&self) -> Vec<(DeviceId, Error)> {
        self.started_gpus().filter_map(|gpu| Some((gpu.id(), gpu.failure()?.clone()))).collect()
    }

    /// This runtime's state for `device`, which may be one that the caller opened.
    pub fn gpu_of(&self, device: &Device) -> Arc<Gpu> {
        let mut external_gpus = self.shared.external_gpus.lock();
        let has_same_context = |gpu: &&Arc<Gpu>| gpu.device().raw_context() == device.raw_context();
        let known = self.started_gpus().chain(external_gpus.iter()).find(has_same_context).cloned();
        known.unwrap_or_else(|| external_gpus.push_mut(Gpu::new(device.clone())).clone())
    }
}
