//! Bastion as a run sees it.

use std::ops::Range;
use std::sync::Arc;

use hashmill_device::DeviceProperties;
use hashmill_error::Result;
use hashmill_lanes::Level;
use hashmill_runtime::{Cancellation, Gpu, Setting, Settings, Work};

use super::cpu;
use super::definition::{HEADER_LEN, Header, Number};
use super::device::{
    FIXED_SCRATCH, HasherSpec, SCRATCH_PER_ITEM, SearcherSpec, Trial, Workspace, saturating,
};
use crate::batch::{Batch, CpuDemand, Demand, Family, Kernels};
use crate::chain::GROUP;
use crate::{Item, Job, Target};

/// Enough for stages that are bound by look-ups, logic and memory to meet on a compute unit.
const STREAMS: u32 = 4;

pub(crate) struct Bastion;

fn words<const N: usize>(bytes: &[u8]) -> [u32; N] {
    std::array::from_fn(|i| u32::from_le_bytes(bytes.as_chunks().0[i]))
}

/// The largest hash that meets `target`. The engine has refused targets of any other kind.
fn largest_hit(target: &Target) -> Option<Number> {
    if let Target::Bitcoin(limit) = target { Some(words(limit)) } else { None }
}

impl Family for Bastion {
    fn name(&self) -> String {
        "bastion".into()
    }

    fn hash_len(&self) -> usize {
        size_of::<Number>()
    }

    fn work(&self) -> Work {
        Work {
            kind: "bastion",
            cpu_seconds: 3e-6,
            cpu_latency: 2e-5,
            operations: 1e5,
            gpu_latency: 5e-4,
            ..Work::default()
        }
    }

    fn choices(&self, _: Option<&DeviceProperties>) -> Vec<(Setting, Vec<u32>)> {
        Vec::new()
    }

    fn cpu_demand(&self, _: usize, _: &Settings) -> CpuDemand {
        CpuDemand { width: cpu::BAND, rivals: &[], scratch_per_item: 0 }
    }

    fn hash_on_cpu(
        &self,
        level: Level,
        items: &[Item<'_>],
        _: &mut [u8],
        hashes: &mut [u8],
        _: &Cancellation,
    ) -> Result<()> {
        let headers: Vec<Header> = items.iter().map(|item| words(item.input)).collect();
        for (bytes, word) in
            hashes.as_chunks_mut().0.iter_mut().zip(cpu::hash(level, &headers).as_flattened())
        {
            *bytes = word.to_le_bytes();
        }
        Ok(())
    }

    fn search_on_cpu(&self, level: Level, job: &Job, nonces: Range<u64>, _: &mut [u8]) -> Option<Vec<u32>> {
        let (first, count) = (nonces.start as u32, nonces.count());
        Some(cpu::search(level, &words(&job.blob), first, count, &largest_hit(&job.target)?, &mut |_| {}))
    }

    fn gpu_demand(&self, properties: &DeviceProperties, _: &Settings, searching: bool) -> Demand {
        Demand {
            input: if searching { 0 } else { HEADER_LEN },
            output: if searching { 1 } else { self.hash_len() },
            scratch: SCRATCH_PER_ITEM as u64,
            fixed: FIXED_SCRATCH as u64,
            saturating: saturating(properties) as u64 * u64::from(STREAMS),
            streams: STREAMS,
            granule: GROUP,
            searches_on_device: searching,
        }
    }

    fn load<'a>(&'a self, gpu: &Arc<Gpu>, _: &Settings) -> Result<Box<dyn Kernels + 'a>> {
        Ok(Box::new(Loaded(gpu.clone())))
    }
}

/// Hashing and searching have different ends, so each is compiled when it is first needed.
struct Loaded(Arc<Gpu>);

impl Kernels for Loaded {
    fn encode(&self, item: &Item<'_>, record: &mut [u8]) {
        record.copy_from_slice(item.input);
    }

    fn hash(&self, batch: &mut Batch<'_>) -> Result<()> {
        let space = Workspace::new(batch.stream, &batch.scratch, batch.count)?;
        self.0.kernels(&HasherSpec)?.hash(&space, &batch.input, &batch.output)
    }

    fn search(&self, batch: &mut Batch<'_>, job: &Job, first_nonce: u32) -> Result<()> {
        let Some(target) = largest_hit(&job.target) else { return Ok(()) };
        let space = Workspace::new(batch.stream, &batch.scratch, batch.count)?;
        let trial = Trial { header: &words(&job.blob), first: first_nonce, target: &target };
        self.0.kernels(&SearcherSpec)?.search(&space, trial, &batch.output, &mut |_| {})
    }
}
