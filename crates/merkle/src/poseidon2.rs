//! What only Poseidon2 has: bare permutations, and a hasher for the caller's device buffers and stream.

use std::ops::Deref;
use std::sync::Arc;

use hashmill_device::{Buffer, Device, Stream};
use hashmill_error::{Result, ShapeError};
use hashmill_hash::poseidon2::{ArithmeticKind, Instance, Poseidon2Kernels, permute_on_cpu};

use hashmill_matrix::ensure_words_in_field;
use hashmill_runtime::host_memory::zeroed;
use hashmill_runtime::{Gpu, Runtime, Worker};

use crate::jobs::{CHUNK_LEN, Jobs};

/// The permutation of each run of [`width`](Instance::width) Montgomery words.
pub fn permute(runtime: &Runtime, instance: Instance, states: &[u32]) -> Result<Vec<u32>> {
    let width = instance.width();
    let count = ShapeError::ensure_multiple("the number of words in whole states", width, states.len())?;
    ensure_words_in_field(instance.field(), states, width)?;
    let (jobs, mut results) = (Jobs { runtime, hasher: &instance }, zeroed(states.len())?);
    runtime.job(&jobs.estimate(count, 1, 2 * size_of_val(states)), |workers| {
        workers.fill(&mut results, CHUNK_LEN * width, |worker, first, results| {
            results.copy_from_slice(&states[first..][..results.len()]);
            match worker {
                Worker::Cpu(level) => permute_on_cpu(instance, jobs.get_cpu(*level), results),
                Worker::Gpu(gpu) => permute_on_gpu(runtime, gpu, instance, results)?,
            }
            Result::Ok(())
        })
    })?;
    Ok(results)
}

fn permute_on_gpu(runtime: &Runtime, gpu: &Arc<Gpu>, instance: Instance, states: &mut [u32]) -> Result<()> {
    let (kernels, stream, width) =
        (Poseidon2Kernels::from_runtime(runtime, gpu, instance)?, gpu.stream()?, instance.width());
    gpu.fit_in_chunks(runtime.cancellation(), states.len() / width, width * size_of::<u32>(), |chunk, _| {
        let words = &mut states[chunk.start * width..chunk.end * width];
        let buffer = stream.to_device(words)?;
        kernels.permute(&stream, &buffer)?;
        Ok(stream.download(&buffer, words)?)
    })
}

/// One instance on one device: a [`DeviceHasher`](crate::DeviceHasher), to which it dereferences, and the bare permutation.
#[derive(Clone)]
pub struct DeviceHasher {
    trees: crate::DeviceHasher<Instance>,
    kernels: Poseidon2Kernels,
}

/// A hasher that shares the kernels of `gpu`, with the arithmetic that the settings of `runtime` select.
pub fn bind_hasher(runtime: &Runtime, gpu: &Arc<Gpu>, instance: Instance) -> Result<DeviceHasher> {
    Poseidon2Kernels::from_runtime(runtime, gpu, instance).map(DeviceHasher::from_kernels)
}

impl DeviceHasher {
    /// A hasher with the given arithmetic, or else the one that suits the device.
    pub fn new(device: &Device, instance: Instance, arithmetic: Option<ArithmeticKind>) -> Result<Self> {
        Poseidon2Kernels::new(Gpu::new(device.clone()), instance, arithmetic).map(Self::from_kernels)
    }

    fn from_kernels(kernels: Poseidon2Kernels) -> Self {
        Self {
            trees: crate::DeviceHasher::from_kernels(kernels.instance(), kernels.to_merkle_hasher()),
            kernels,
        }
    }

    /// The arithmetic in use.
    pub fn arithmetic(&self) -> ArithmeticKind {
        self.kernels.arithmetic()
    }

    /// Compiles and checks every kernel that hashes or permutes Montgomery words.
    pub fn prepare(&self) -> Result<()> {
        self.trees.prepare().and_then(|()| self.kernels.prepare_permutation())
    }

    /// Permutes each run of [`width`](Instance::width) Montgomery words in place.
    pub fn permute(&self, stream: &Stream, states: &Buffer<u32>) -> Result<()> {
        self.kernels.permute(stream, states)
    }
}

impl Deref for DeviceHasher {
    type Target = crate::DeviceHasher<Instance>;

    fn deref(&self) -> &Self::Target {
        &self.trees
    }
}
