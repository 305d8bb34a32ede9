//! Argon2 as a run sees it: its costs, and what it needs of the CPU and of a GPU.

use std::sync::Arc;

use hashmill_device::DeviceProperties;
use hashmill_error::Result;
use hashmill_lanes::Level;
use hashmill_runtime::{Cancellation, Gpu, Setting, Settings, Work};
use hashmill_trace::Program;

use super::blocks::Blocks;
use super::cpu::Hashes;
use super::gpu::{Loaded, RECORD_LEN, RESIDENT_LANES, count_warps};
use super::setup::Setup;
use crate::Item;
use crate::algorithm::argon2::{Kind, Params, Profile, SLICES};
use crate::batch::{CpuDemand, Demand, Family, Kernels};

/// Hashes of up to this many blocks are small: they gain from keeping some in shared memory.
const SMALL_BLOCKS: u32 = 2048;
/// Such a hash is one launch, so it must not have more steps than this.
const MOST_STEPS_ON_CHIP: u64 = 1 << 13;

/// How many times as many small hashes are in flight as the device runs at once.
const SMALL_WAVES: u32 = 12;

pub(crate) struct Argon2(Setup);

/// The kernels that fill small and large hashes on a device with these `properties`.
pub(crate) fn plan_programs(properties: &DeviceProperties) -> Vec<Program> {
    let plan = |(memory, lanes)| {
        let params = Params::new(Kind::Id, memory, 3, lanes).expect("the parameters are valid");
        let on_chip = Argon2::new(params, None).on_chip(properties, &Settings::default());
        super::kernels::fill(on_chip, lanes == 1, count_warps(properties)).program()
    };
    [(512, 1), (64 << 10, 4)].map(plan).into()
}

impl Argon2 {
    pub fn new(params: Params, profile: Option<Profile>) -> Self {
        Self(Setup::new(params, profile))
    }

    /// Blocks of each hash that stay in shared memory. They save their share of the traffic, which
    /// is only worth having for a small hash.
    fn on_chip(&self, properties: &DeviceProperties, settings: &Settings) -> u32 {
        let blocks = self.0.params.blocks();
        // A lane also has one block for exchanges, and the driver takes as much again.
        let unit_kib = properties.unit.shared_memory >> 10;
        let usual = if blocks <= SMALL_BLOCKS && properties.is_gpu {
            (unit_kib / RESIDENT_LANES).saturating_sub(2)
        } else {
            0
        };
        let preferred = settings
            .get(Setting::OnChip)
            .unwrap_or(usual)
            .min(((properties.shared_memory >> 10) / count_warps(properties)).saturating_sub(2));
        if self.0.params.lanes() == 1 && blocks > preferred + 2 && self.0.params.steps() <= MOST_STEPS_ON_CHIP
        {
            preferred
        } else {
            0
        }
    }
}

impl Family for Argon2 {
    fn name(&self) -> String {
        let params = &self.0.params;
        format!(
            "{} m={} t={} p={}",
            params.kind().name(),
            params.memory_kib(),
            params.passes(),
            params.lanes()
        )
    }

    fn hash_len(&self) -> usize {
        self.0.params.tag_len()
    }

    fn is_secret(&self) -> bool {
        self.0.profile.is_none()
    }

    fn work(&self) -> Work {
        /// The BLAKE2b hashes at both ends of a lane cost about as much as this many blocks.
        const ENDS: f64 = 30.0;
        /// Seconds for a block on the CPU, when the hash stays in a cache and when it does not.
        const CPU_BLOCK: [f64; 2] = [150e-9, 250e-9];
        const CACHED_BYTES: u64 = 4 << 20;
        /// A block reads two others and is written itself.
        const TRAFFIC: f64 = 3.0 * 1024.0;
        const OPERATIONS: f64 = 8000.0;
        /// Seconds on a GPU for one block of one lane, for a launch, and for the copies and both ends.
        const GPU_BLOCK: f64 = 0.7e-6;
        const GPU_LAUNCH: f64 = 4e-6;
        const GPU_ENDS: f64 = 3e-4;
        let params = &self.0.params;
        let (steps, lanes) = (params.steps() as f64, f64::from(params.lanes()));
        let launches = if lanes > 1.0 { f64::from(SLICES) * f64::from(params.passes()) } else { 1.0 };
        let (blocks, gpu_latency) =
            ((steps + ENDS) * lanes, GPU_ENDS + steps * GPU_BLOCK + launches * GPU_LAUNCH);
        let cpu_seconds = blocks * CPU_BLOCK[usize::from(params.memory() > CACHED_BYTES)];
        Work {
            kind: "argon2",
            cpu_seconds,
            cpu_latency: cpu_seconds,
            operations: blocks * OPERATIONS,
            traffic: blocks * TRAFFIC,
            byte_seconds: gpu_latency * params.memory() as f64,
            gpu_latency,
            ..Work::default()
        }
    }

    fn choices(&self, gpu: Option<&DeviceProperties>) -> Vec<(Setting, Vec<u32>)> {
        match gpu {
            None => vec![(Setting::Width, vec![1, 2, 3, 4])],
            Some(_) if self.0.params.blocks() <= SMALL_BLOCKS => {
                vec![(Setting::OnChip, vec![0, 8, 10, 12, 14, 17])]
            }
            Some(_) => Vec::new(),
        }
    }

    fn cpu_demand(&self, _: usize, settings: &Settings) -> CpuDemand {
        let (usual, rivals): (_, &[_]) = if self.0.params.lanes() > 1 { (1, &[]) } else { (2, &[4]) };
        CpuDemand {
            width: settings.get(Setting::Width).unwrap_or(usual) as usize,
            rivals,
            scratch_per_item: self.0.params.memory() as usize,
        }
    }

    fn hash_on_cpu(
        &self,
        level: Level,
        items: &[Item<'_>],
        scratch: &mut [u8],
        tags: &mut [u8],
        cancellation: &Cancellation,
    ) -> Result<()> {
        self.hash_on_threads(level, 1, items, scratch, tags, cancellation)
    }

    fn hash_on_threads(
        &self,
        level: Level,
        threads: usize,
        items: &[Item<'_>],
        scratch: &mut [u8],
        tags: &mut [u8],
        cancellation: &Cancellation,
    ) -> Result<()> {
        let seeds: Vec<_> = items.iter().map(|item| self.0.seed(item)).collect();
        let (memory, references) = (Blocks::new(bytemuck::cast_slice_mut(scratch)), self.0.references()?);
        Hashes { params: &self.0.params, references, seeds: &seeds, memory, tags, cancellation }
            .run(level, threads);
        Ok(cancellation.check()?)
    }

    fn gpu_demand(&self, properties: &DeviceProperties, settings: &Settings, _: bool) -> Demand {
        let lanes = u64::from(self.0.params.lanes());
        // Shared memory holds back the groups of a small hash, so that more can wait their turn.
        // A large one has all its lanes running at once, since a partial second wave is slow.
        let (lanes_per_unit, streams) = match self.on_chip(properties, settings) {
            0 => (RESIDENT_LANES + RESIDENT_LANES / 4, 4),
            _ => (RESIDENT_LANES * SMALL_WAVES, 3),
        };
        Demand {
            input: RECORD_LEN,
            output: RECORD_LEN,
            scratch: self.0.params.memory(),
            fixed: size_of::<u32>() as u64 * (self.0.params.independent_steps() + 1) * lanes,
            saturating: (u64::from(properties.compute_units) * u64::from(lanes_per_unit)).div_ceil(lanes),
            streams,
            granule: 1,
            searches_on_device: false,
        }
    }

    fn load<'a>(&'a self, gpu: &Arc<Gpu>, settings: &Settings) -> Result<Box<dyn Kernels + 'a>> {
        Ok(Box::new(Loaded::new(&self.0, gpu, self.on_chip(gpu.properties(), settings))?))
    }
}

#[cfg(test)]
mod tests {
    use super::super::block::Block;
    use super::*;
    use crate::Algorithm;
    use crate::algorithm::argon2::Kind;

    #[test]
    fn the_number_of_threads_changes_no_tag() {
        for (kind, lanes) in Kind::ALL.into_iter().zip([2, 5, 4]) {
            let params = Params::new(kind, 4100 * lanes, 2, lanes).unwrap();
            let item = |input| Item { salt: b"saltsalt", ..Item::new(Algorithm::Argon2(params), input) };
            let mut blocks: Vec<Block> = bytemuck::zeroed_vec(2 * params.blocks() as usize);
            let tags = [1, 2, 3, 16].map(|threads| {
                let (family, items, mut tags) =
                    (Argon2::new(params, None), [item(b"a"), item(b"b")], [0; 64]);
                let (scratch, never) = (bytemuck::cast_slice_mut(&mut blocks), Cancellation::never());
                scratch.fill(0);
                family.hash_on_threads(Level::best(), threads, &items, scratch, &mut tags, never).unwrap();
                tags
            });
            assert_eq!(tags, [tags[0]; 4], "{kind:?}");
        }
    }
}
