//! Which device gets a proof, and what happens when that device fails.

use std::sync::Arc;

use hashmill_device::Device;
use hashmill_error::{Error, Result};
use hashmill_field::PrimeField;
use hashmill_runtime::{Candidate, Gpu, Runtime, Work, Worker};

use crate::commitment::TreeConfig;
use crate::config::FieldConfig;
use crate::device::ProverDevice;
use crate::workload::{Workload, count_claimed_bytes};

/// Runs proofs over one pair of fields on an engine's devices.
///
/// The stages run on devices only. So each method returns `Ok(None)` when the caller's own CPU prover should take over:
/// the engine permits the CPU, and no device would be faster or every device failed. If the engine names only
/// devices, their failure is an error.
#[derive(Clone)]
pub struct Prover<F: PrimeField> {
    runtime: Runtime,
    config: FieldConfig<F>,
    kind: &'static str,
}

/// The devices that may run one workload.
///
/// A job goes to the least busy of them that has room, and waits while none has. It holds that room until it returns, so
/// it must not wait for a rayon pool or start another job on the same engine.
pub struct DeviceSet<'a, F: PrimeField> {
    prover: &'a Prover<F>,
    candidates: Vec<Candidate>,
    work: Work,
    bytes: u64,
}

impl<F: PrimeField> Prover<F> {
    /// A prover on the devices of `runtime`. Applications call `Engine::prover`.
    pub fn new(runtime: &Runtime, config: FieldConfig<F>) -> Self {
        Self { runtime: runtime.clone(), config, kind: "proof" }
    }

    /// The same, whose measured times are kept under the name `kind`, apart from those of other protocols.
    #[must_use]
    pub fn with_kind(self, kind: &'static str) -> Self {
        Self { kind, ..self }
    }

    /// The proof's fields.
    pub fn config(&self) -> FieldConfig<F> {
        self.config
    }

    /// The device that holds the caller's buffers.
    pub fn adopt_device(&self, device: &Device) -> ProverDevice<F> {
        self.wrap_gpu(&self.runtime.gpu_of(device))
    }

    fn wrap_gpu(&self, gpu: &Arc<Gpu>) -> ProverDevice<F> {
        ProverDevice { runtime: self.runtime.clone(), gpu: gpu.clone(), config: self.config }
    }

    /// The devices for `workload`: `required` if that holds data which the job needs, or else the named ones, or else
    /// those that are faster than the CPU.
    pub fn select_devices(
        &self,
        workload: &Workload,
        trees: &TreeConfig<F>,
        required: Option<&ProverDevice<F>>,
    ) -> Result<DeviceSet<'_, F>> {
        let work = workload.estimate_work::<F>(self.kind);
        let candidates = match required {
            Some(device) => vec![Candidate { gpu: device.gpu.clone(), seconds: 1.0 }],
            None => self.runtime.select_gpus(&work)?,
        };
        let bytes = count_claimed_bytes(workload.estimate_session_memory(self.config, trees));
        Ok(DeviceSet { prover: self, candidates, work, bytes })
    }

    /// Runs `job` on a device that is [selected](Self::select_devices) for `workload`, and on another if that fails.
    pub fn run<T>(
        &self,
        workload: &Workload,
        trees: &TreeConfig<F>,
        job: impl FnMut(&ProverDevice<F>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.select_devices(workload, trees, None)?.run(job)
    }

    /// Runs a small `job` on `device`, which holds data that it needs.
    pub fn run_on<T>(
        &self,
        device: &ProverDevice<F>,
        mut job: impl FnMut(&ProverDevice<F>) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut workers = self.runtime.create_worker_set(vec![Worker::Gpu(device.gpu.clone())]);
        self.allow_fallback(workers.on_one(|_| job(device)))
    }

    /// Runs the caller's own CPU prover. If that succeeds, its time for `workload` informs later selections.
    pub fn measure_cpu_proof<T, E>(
        &self,
        workload: &Workload,
        prove: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        self.runtime.measure_on_cpu(&workload.estimate_work::<F>(self.kind), prove)
    }

    fn allow_fallback<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error != Error::Cancelled && self.runtime.get_required_device().is_none() => {
                tracing::warn!("CPU fallback: {error}");
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}

impl<F: PrimeField> DeviceSet<'_, F> {
    /// Whether the workload is left to the CPU.
    pub fn is_empty(&self) -> bool {
        self.candidates.is_empty()
    }

    /// The same devices, for a job that turns out to need a session of so many `bytes`.
    #[must_use]
    pub fn with_memory(self, bytes: u64) -> Self {
        Self { bytes: count_claimed_bytes(bytes), ..self }
    }

    /// Runs `job` on one device, and on another if that fails.
    pub fn run<T>(self, mut job: impl FnMut(&ProverDevice<F>) -> Result<T>) -> Result<Option<T>> {
        let Self { prover, candidates, bytes, .. } = self;
        if candidates.is_empty() {
            tracing::debug!("CPU fallback: no healthy GPU was selected");
            return Ok(None);
        }
        prover
            .allow_fallback(prover.runtime.run_reserved(candidates, bytes, |gpu| job(&prover.wrap_gpu(gpu))))
    }

    /// [`run`](Self::run) for a job that is the whole proof, whose time then informs later selections.
    pub fn run_proof<T>(self, mut job: impl FnMut(&ProverDevice<F>) -> Result<T>) -> Result<Option<T>> {
        let (runtime, work) = (&self.prover.runtime, self.work);
        self.run(|device| {
            let mut workers = runtime.create_worker_set(vec![Worker::Gpu(device.gpu.clone())]);
            runtime.measured(&work, &mut workers, |_| job(device))
        })
    }
}
