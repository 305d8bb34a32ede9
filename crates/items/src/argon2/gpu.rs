//! The order of a batch's launches.
#![allow(unsafe_code, reason = "launching kernels")]

use std::ops::Range;
use std::sync::Arc;

use hashmill_device::{Buffer, DeviceProperties, Kernel, Stream};
use hashmill_error::Result;
use hashmill_lanes::Scalar;
use hashmill_runtime::{Gpu, KernelSpec, KernelStore};
use hashmill_trace::WARP;

use super::blake2b::long_hash_tail;
use super::kernels::{self, Fill, FirstBlocks, TagHeads};
use super::setup::Setup;
use crate::Item;
use crate::algorithm::argon2::Version;
use crate::batch::{Batch, Kernels};

/// Bytes in a seed on its way up, and in the head of a tag on its way down.
pub(super) const RECORD_LEN: usize = 64;
/// Lanes on each compute unit that keep the memory system busy.
pub(super) const RESIDENT_LANES: u32 = 16;
/// Seconds for a step, unless there are more lanes than the device runs at once.
const STEP_SECONDS: f64 = 2e-6;
/// The most steps in one launch, so that the kernel can count them in 32 bits.
const MOST_STEPS: u64 = 1 << 30;

/// The lanes in one group of the fill kernel, so that it fills a subgroup.
pub(super) fn count_warps(properties: &DeviceProperties) -> u32 {
    properties.subgroup_size / WARP
}

/// All that the kernels depend on. An item's parameters are arguments, so no input makes new kernels.
#[derive(Clone, PartialEq)]
struct Shape {
    on_chip: u32,
    one_lane: bool,
}

struct Stages {
    first_blocks: Kernel<FirstBlocks>,
    fill: Kernel<Fill>,
    tag_heads: Kernel<TagHeads>,
}

impl KernelSpec for Shape {
    type Kernels = Stages;
    type Error = hashmill_error::Error;

    fn name(&self) -> String {
        "argon2".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Stages> {
        let warp_count = count_warps(store.device().properties());
        Ok(Stages {
            first_blocks: kernels::first_blocks().load(store.device())?,
            fill: kernels::fill(self.on_chip, self.one_lane, warp_count).load(store.device())?,
            tag_heads: kernels::tag_heads().load(store.device())?,
        })
    }

    /// The check is the item that is recomputed with every batch, before any of its results is used.
    fn run_self_test(&self, _: &Stages, _: &Stream) -> Result<bool> {
        Ok(true)
    }
}

pub(super) struct Loaded<'a> {
    setup: &'a Setup,
    stages: Arc<Stages>,
    is_on_chip: bool,
}

impl<'a> Loaded<'a> {
    pub fn new(setup: &'a Setup, gpu: &Gpu, on_chip: u32) -> Result<Self> {
        let stages = gpu.kernels(&Shape { on_chip, one_lane: setup.params.lanes() == 1 })?;
        Ok(Self { setup, stages, is_on_chip: on_chip > 0 })
    }

    /// Queues `steps` of every lane. Several lanes meet at the end of each segment, which takes a
    /// new launch.
    fn fill(&self, batch: &Batch<'_>, references: &Buffer<u32>, mut steps: Range<u64>) -> Result<()> {
        let params = &self.setup.params;
        let (lanes, segment_len) = (params.lanes(), params.segment_len());
        let longest = if lanes > 1 { u64::from(segment_len) } else { MOST_STEPS };
        while !steps.is_empty() {
            let (at, known) = (params.cursor(0, steps.start), steps.start.min(params.independent_steps()));
            let len = (steps.end - steps.start).min(longest - steps.start % longest);
            let arguments = Fill {
                memory: batch.scratch.clone(),
                references: references.view(known as usize * lanes as usize..)?,
                independent: (params.independent_steps() - known).min(len) as u32,
                steps: len as u32,
                lanes,
                segment_len,
                index: at.index.get(),
                segment_start: at.segment_start.get(),
                later_pass: at.later_pass.get(),
                xors: (params.version() == Version::V19).into(),
                all_lanes: batch.count as u32 * lanes,
            };
            // SAFETY: there is a warp for each lane, and every reference lies inside its hash.
            unsafe {
                self.stages.fill.launch(batch.stream, batch.count * (WARP * lanes) as usize, &arguments)
            }?;
            steps.start += len;
        }
        Ok(())
    }
}

impl Kernels for Loaded<'_> {
    fn encode(&self, item: &Item<'_>, record: &mut [u8]) {
        record.copy_from_slice(bytemuck::bytes_of(&*self.setup.seed(item)));
    }

    fn hash(&self, batch: &mut Batch<'_>) -> Result<()> {
        let (params, stream, memory, count) =
            (&self.setup.params, batch.stream, batch.scratch.clone(), batch.count);
        let (lanes, lane_len, all_lanes) =
            (params.lanes(), params.lane_len(), count * params.lanes() as usize);
        let references: Buffer<u32> = memory.view(count * params.memory() as usize..)?.cast()?;
        if batch.is_fresh {
            stream
                .upload(self.setup.references()?, &references.view(..references.len() - lanes as usize)?)?;
        }
        let arguments =
            FirstBlocks { seeds: batch.input.clone(), memory: memory.clone(), all_lanes, lanes, lane_len };
        // SAFETY: the batch has a seed and all blocks for each item.
        unsafe { self.stages.first_blocks.launch(stream, 2 * all_lanes, &arguments) }?;

        let resident = f64::from(RESIDENT_LANES * stream.device().properties().compute_units.max(1));
        let guess = STEP_SECONDS * ((batch.in_flight * lanes as usize) as f64 / resident).max(1.0);
        let fill = |steps| self.fill(batch, &references, steps);
        if self.is_on_chip {
            fill(2..params.steps())?;
        } else if !batch.in_launches(2..params.steps(), guess, fill)? {
            return Ok(());
        }
        let (heads, tag_len) = (batch.output.clone(), params.tag_len() as u32);
        // SAFETY: the batch has all blocks and an output record for each item.
        Ok(unsafe {
            self.stages.tag_heads.launch(
                stream,
                count,
                &TagHeads { memory, heads, count, lanes, lane_len, tag_len },
            )
        }?)
    }

    fn decode(&self, record: &[u8], tag: &mut [u8]) {
        let head = std::array::from_fn(|i| Scalar::new(u64::from_le_bytes(record.as_chunks().0[i])));
        long_hash_tail(tag.len(), head, |piece, i, word: Scalar<u64>| {
            let bytes = tag.iter_mut().skip(8 * (4 * piece + i));
            bytes.zip(word.get().to_le_bytes()).for_each(|(to, byte)| *to = byte);
        });
    }
}
