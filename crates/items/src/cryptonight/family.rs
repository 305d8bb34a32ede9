//! One variant as a run sees it: its costs, and what it needs of the CPU and of a GPU.

use std::sync::Arc;

use hashmill_device::{Backend, Code, DeviceProperties};
use hashmill_error::Result;
use hashmill_lanes::{AesTask, Level};
use hashmill_runtime::{Cancellation, Gpu, Setting, Settings, Work};
use hashmill_trace::Program;

use super::aes::SoftBlock;
use super::cpu::Hashes;
use super::gpu::Loaded;
use super::jit::Programs;
use super::kernels;
use super::kernels::Shape;
use super::record::Record;
use super::setup::Setup;
use crate::Item;
use crate::algorithm::cryptonight::Variant;
use crate::batch::{CpuDemand, Demand, Family, Kernels};

/// Hashes for each compute unit. Half as many saturate a large GPU's memory; the rest are in a
/// sweep or with the host at any time.
const IN_FLIGHT: u64 = 256;

/// With all cores busy, only pads of up to this many bytes stay in a near cache.
const SMALL_PAD: u32 = 1 << 18;

pub(crate) struct CryptoNight(Setup);

impl CryptoNight {
    pub fn new(variant: Variant, height: Option<u64>) -> Self {
        Self(Setup::new(variant, height))
    }
}

fn shape(setup: &Setup, properties: &DeviceProperties, settings: &Settings) -> Shape {
    // One group for each compute unit leaves the most room for its L1 cache. Under OpenCL,
    // groups that large run a third slower. So do threads that interpret their programs, which are bound
    // by arithmetic.
    let usual =
        if properties.id.backend == Backend::Cuda && !setup.mixes_heights() { IN_FLIGHT as u32 } else { 128 };
    // If the memory holds fewer pads than that, smaller groups still reach every compute unit.
    let pads_per_unit =
        properties.memory / u64::from(setup.variant.reach()) / u64::from(properties.compute_units.max(1));
    let usual = usual.min(1 << pads_per_unit.clamp(properties.subgroup_size.into(), IN_FLIGHT).ilog2());
    let group =
        settings.get(Setting::Group).unwrap_or(usual).min(1 << properties.largest_group.max(32).ilog2());
    Shape {
        group,
        table_copies: Shape::table_copies(properties.shared_memory, group),
        chunk: settings.get(Setting::Chunk).unwrap_or(0),
        unroll: settings.get(Setting::Unroll).unwrap_or(1),
    }
}

/// The kernels of the first variant on a device with these `properties`.
pub(crate) fn plan_programs(properties: &DeviceProperties) -> Vec<Program> {
    let plan = |variant: Variant| {
        let shape = shape(&Setup::new(variant, None), properties, &Settings::default());
        let sweeps = variant.sweeps().concat().into_iter().map(move |(kind, _)| kernels::sweep(kind, shape));
        sweeps.chain([kernels::main_loop(variant.rules(), None, shape)]).map(Code::program)
    };
    Variant::all().take(1).flat_map(plan).collect()
}

/// Never inlined, so that its stack frame, which is large in an unoptimised build, is not added to the usual path's.
#[inline(never)]
fn run_with_tables(work: impl AesTask) {
    work.run::<SoftBlock, SoftBlock>();
}

impl Family for CryptoNight {
    fn name(&self) -> String {
        self.0.variant.name().into()
    }

    fn hash_len(&self) -> usize {
        32
    }

    fn work(&self) -> Work {
        /// Seconds on the CPU to wait for an access, in a small pad and in a large one.
        const CPU_WAIT: [f64; 2] = [2e-9, 10e-9];
        /// Seconds of arithmetic after it, without the shuffles and with them.
        const CPU_ARITHMETIC: [f64; 2] = [1e-9, 3e-9];
        /// Seconds for each byte of the pad in the sweeps, on the CPU and in one hash on a GPU.
        const SWEEPS: [f64; 2] = [0.3e-9, 8e-9];
        /// A random access takes a GPU's memory as long as this many bytes in order.
        const ACCESS_BYTES: f64 = 240.0;
        /// A GPU's operations and seconds for an access, with a known program and with one to interpret.
        const GPU_ACCESS: [(f64, f64); 2] = [(100.0, 0.8e-6), (3200.0, 6e-6)];
        let (variant, rules, pad) = (self.0.variant, self.0.variant.rules(), f64::from(self.0.variant.pad()));
        let accesses = f64::from(variant.iterations()) * if rules.is_heavy() { 3.0 } else { 2.0 };
        let cpu_access =
            CPU_WAIT[usize::from(variant.pad() > SMALL_PAD)] + CPU_ARITHMETIC[usize::from(rules.shuffles())];
        let (operations, latency) = GPU_ACCESS[usize::from(self.0.mixes_heights())];
        let (cpu_seconds, gpu_latency) =
            (accesses * cpu_access + pad * SWEEPS[0], accesses * latency + pad * SWEEPS[1]);
        Work {
            kind: "cryptonight",
            cpu_seconds,
            cpu_latency: cpu_seconds,
            operations: accesses * operations,
            traffic: accesses * ACCESS_BYTES + 3.0 * pad,
            byte_seconds: gpu_latency * f64::from(variant.reach()),
            gpu_latency,
            ..Work::default()
        }
    }

    fn choices(&self, gpu: Option<&DeviceProperties>) -> Vec<(Setting, Vec<u32>)> {
        match gpu {
            None => vec![(Setting::Width, vec![1, 2, 3, 4, 6, 8, 12, 16])],
            Some(_) => vec![
                (Setting::Group, vec![64, 128, 256]),
                (Setting::Chunk, vec![64, 256, 4096]),
                (Setting::Unroll, vec![4]),
            ],
        }
    }

    fn cpu_demand(&self, cache: usize, settings: &Settings) -> CpuDemand {
        let (reach, is_small) = (self.0.variant.reach() as usize, self.0.variant.reach() <= SMALL_PAD);
        // Pads that stay in the last cache beat more that do not; but where none fits, many hashes
        // are needed to cover the latency of memory. Other programs use that cache too.
        let usual = match cache / reach {
            0 => 16,
            fitting => fitting.min((fitting / 4).clamp(2, if is_small { 6 } else { 16 })),
        };
        CpuDemand {
            width: settings.get(Setting::Width).map_or(usual, |width| width as usize),
            rivals: if is_small { &[12] } else { &[1, 2, 3, 4, 6, 8, 16] },
            scratch_per_item: reach,
        }
    }

    fn hash_on_cpu(
        &self,
        level: Level,
        items: &[Item<'_>],
        pads: &mut [u8],
        hashes: &mut [u8],
        _: &Cancellation,
    ) -> Result<()> {
        let mut records: Vec<Record> = items.iter().map(|item| self.0.record(item)).collect();
        let heights = items.iter().filter_map(|item| item.height).filter(|_| self.0.variant.uses_height());
        let programs = Programs::new(&heights.collect::<Vec<_>>(), level);
        let work = Hashes {
            variant: self.0.variant,
            records: &mut records,
            programs,
            pads: bytemuck::cast_slice_mut(pads),
        };
        if let Some(work) = level.run_with_aes(work) {
            run_with_tables(work);
        }
        hashes.chunks_mut(32).zip(&records).for_each(|(hash, record)| hash.copy_from_slice(&record.finish()));
        Ok(())
    }

    fn gpu_demand(&self, properties: &DeviceProperties, settings: &Settings, _: bool) -> Demand {
        Demand {
            input: self.0.record_bytes(),
            output: self.0.record_bytes(),
            scratch: self.0.variant.reach().into(),
            fixed: 0,
            saturating: u64::from(properties.compute_units) * IN_FLIGHT,
            streams: 8,
            granule: shape(&self.0, properties, settings).group,
            searches_on_device: false,
        }
    }

    fn load<'a>(&'a self, gpu: &Arc<Gpu>, settings: &Settings) -> Result<Box<dyn Kernels + 'a>> {
        Ok(Box::new(Loaded::new(&self.0, gpu, shape(&self.0, gpu.properties(), settings))?))
    }
}

#[cfg(test)]
mod tests {
    use hashmill_device::testing::{large_gpu, list_published_gpus};

    use super::*;

    #[test]
    fn groups_reach_every_compute_unit() {
        let setup =
            Setup::new(Variant::all().find(|variant| variant.name() == "cn/0").expect("it exists"), None);
        let select_group =
            |properties: &DeviceProperties| shape(&setup, properties, &Settings::default()).group;
        assert_eq!(
            [80, 24].map(|size| select_group(&DeviceProperties { memory: size << 30, ..large_gpu() })),
            [256, 64]
        );
        for gpu in list_published_gpus() {
            let pad_count = gpu.memory / u64::from(setup.variant.reach());
            assert!(pad_count >= u64::from(select_group(&gpu) * gpu.compute_units), "{}", gpu.name);
        }
    }
}
