//! Choosing a device's arithmetic by measurement.

use std::sync::Arc;
use std::time::Duration;

use hashmill_device::Doubles;
use hashmill_error::Result;
use hashmill_runtime::tuning::{self, Tuned};
use hashmill_runtime::{Gpu, Runtime, Setting, Settings, Share, Worker};

use super::device::{Poseidon2Kernels, TUNING_NAME};
use super::instance::Instance;
use crate::hasher::{ChildPairs, DeviceMerkleHasher};
use crate::signatures::GROUP_SIZE;

/// Permutations a second in a short compression: the best of a few runs.
fn measure_compression(runtime: &Runtime, hasher: &dyn DeviceMerkleHasher<u32>) -> Result<f64> {
    /// Groups for each compute unit, enough that the start and the end of a launch hardly count.
    const GROUPS_PER_UNIT: usize = 24;
    const RUNS: usize = 4;
    let (stream, count) = (
        hasher.gpu().stream()?,
        hasher.gpu().properties().compute_units as usize * GROUP_SIZE * GROUPS_PER_UNIT,
    );
    hasher.gpu().fit(Share::of(1.0), runtime.cancellation(), |_, _permit| {
        let (children, parents) = (stream.allocate(2 * count)?, stream.allocate(count)?);
        stream.clear(&children)?;
        let best = (0..RUNS).try_fold(Duration::MAX, |best, _| {
            let start = stream.record()?;
            hasher.compress(&stream, ChildPairs::Adjacent(&children), &parents, 0..count, 1)?;
            Result::Ok(best.min(stream.record()?.since(&start)?))
        })?;
        Ok(count as f64 / best.as_secs_f64())
    })
}

/// Times both arithmetics on each device, and remembers the faster.
pub fn tune(runtime: &Runtime) -> Result<Vec<Tuned>> {
    let tune = |worker: &Worker, gpu: &Arc<Gpu>| {
        // The one that the device's properties do not suggest.
        let other = match gpu.properties().doubles {
            Doubles::Missing => vec![],
            Doubles::Slow => vec![1],
            Doubles::Fast => vec![0],
        };
        let rate = |settings: &Settings| {
            measure_compression(runtime, &Poseidon2Kernels::from_settings(gpu, Instance::Risc0, settings)?.0)
        };
        tuning::tune(runtime, worker, TUNING_NAME, &[Setting::Fp64], |_, _| Ok(other.clone()), rate)
    };
    runtime.workers().iter().filter_map(|worker| Some(tune(worker, worker.gpu()?))).collect()
}
