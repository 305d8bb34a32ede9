//! The proof of work of a duplex sponge over Poseidon2.
//!
//! One kernel writes a state for each candidate, the hasher permutes them all, and a second kernel marks
//! those that pass.
#![allow(unsafe_code, reason = "launching kernels")]

use std::ops::Range;
use std::sync::Arc;

use hashmill_device::{Buffer, Code, Kernel, Stream, signature};
use hashmill_error::{Result, ShapeError};
use hashmill_field::{Field, Fp};
use hashmill_runtime::{Gpu, KernelSpec, KernelStore, Runtime};
use hashmill_trace::{Program, global_thread, when};

use super::device::Poseidon2Kernels;
use super::instance::Instance;
use crate::grinder::{PowGrinder, ensure_difficulty, find_first_mark, mark_candidate};
use crate::kernel_specs::generate_words;
use crate::signatures::GROUP_SIZE;

/// A witness passes if, at `witness_index` of `state`, it makes the last element of the permutation's rate a
/// multiple of `2^bits`. That is the proof of work of Plonky3's `DuplexChallenger`.
#[derive(Clone, Debug)]
pub struct DuplexPowChallenge {
    /// The permutation.
    pub instance: Instance,
    /// Its input, as Montgomery words.
    pub state: Vec<u32>,
    /// The index of the element that the witness replaces.
    pub witness_index: usize,
    /// The difficulty.
    pub bits: usize,
}

signature! {
    /// Writes the `len` words of `states`: copies of `state` with ascending candidates at `witness_index`.
    struct Propose => ProposeParameters {
        states: Buffer<u32>,
        len: usize,
        state: Buffer<u32>,
        width: u32,
        witness_index: u32,
        first: u32,
    }

    /// Sets the bit of `marks` for each of `count` states whose `tested` element has no bit of `mask`.
    struct Mark => MarkParameters {
        states: Buffer<u32>,
        count: usize,
        width: u32,
        tested: u32,
        mask: u32,
        marks: Buffer<u32>,
    }
}

fn propose(
    field: Field,
    ProposeParameters { states, len, state, width, witness_index, first }: ProposeParameters,
) {
    when(global_thread().lt(len), || {
        let index = global_thread().low();
        let candidate = Fp::from_canonical(field, first + index / width).word();
        states
            .at(index)
            .store((index % width).eq(witness_index).select(candidate, state.at(index % width).load()));
    });
}

fn mark(field: Field, MarkParameters { states, count, width, tested, mask, marks }: MarkParameters) {
    when(global_thread().lt(count), || {
        let index = global_thread().low();
        let value = Fp::from_word(field, states.at(index * width + tested).load()).canonical();
        mark_candidate(marks, (value & mask).eq(0));
    });
}

fn trace_kernels(field: Field) -> (Code<Propose>, Code<Mark>) {
    (
        Code::trace("grind_propose", GROUP_SIZE as u32, |parameters| propose(field, parameters)),
        Code::trace("grind_mark", GROUP_SIZE as u32, |parameters| mark(field, parameters)),
    )
}

struct GrindKernels {
    propose: Kernel<Propose>,
    mark: Kernel<Mark>,
}

impl GrindKernels {
    /// The first of `candidates` that passes `challenge` under `permute`.
    fn find_first(
        &self,
        stream: &Stream,
        challenge: &DuplexPowChallenge,
        candidates: Range<u32>,
        permute: impl FnOnce(&Buffer<u32>) -> Result<()>,
    ) -> Result<Option<u32>> {
        let (count, width) = (candidates.len(), challenge.instance.width());
        ShapeError::ensure_equal("the number of a state's elements", width, challenge.state.len())?;
        ShapeError::ensure_within(
            "the number of words in a batch of states",
            0,
            u32::MAX as usize,
            count * width,
        )?;
        let (states, state) = (stream.allocate(count * width)?, stream.to_device(&challenge.state)?);
        let (len, width, witness_index, first) =
            (states.len(), width as u32, challenge.witness_index as u32, candidates.start);
        // SAFETY: each thread below `len` writes one word, and reads one of the `width` words of `state`.
        unsafe {
            self.propose.launch(
                stream,
                len,
                &Propose { states: states.clone(), len, state, width, witness_index, first },
            )
        }?;
        permute(&states)?;

        let (tested, mask) = (challenge.instance.rate() as u32 - 1, (1 << challenge.bits) - 1);
        let found = find_first_mark(stream, count, |marks| {
            let arguments = Mark { states, count, width, tested, mask, marks: marks.clone() };
            // SAFETY: the rate is below the width, and there is a bit for each state.
            Ok(unsafe { self.mark.launch(stream, count, &arguments) }?)
        })?;
        Ok(found.map(|index| first + index))
    }
}

#[derive(Clone, PartialEq)]
struct GrinderSpec(Field);

impl KernelSpec for GrinderSpec {
    type Kernels = GrindKernels;
    type Error = hashmill_error::Error;

    fn name(&self) -> String {
        "a proof of work".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<GrindKernels> {
        let (propose, mark) = trace_kernels(self.0);
        Ok(GrindKernels { propose: propose.load(store.device())?, mark: mark.load(store.device())? })
    }

    /// With no permutation and the candidate in the tested element, the answer is the first multiple.
    fn run_self_test(&self, grinder: &GrindKernels, stream: &Stream) -> Result<bool> {
        let instance = Instance::BabyBear16;
        let (state, witness_index) = (generate_words(self.0, instance.width()), instance.rate() - 1);
        let (challenge, mut is_copied) =
            (DuplexPowChallenge { instance, state, witness_index, bits: 7 }, false);
        let found = grinder.find_first(stream, &challenge, 5..300, |states| {
            is_copied = stream.to_host(states)?.chunks(instance.width()).all(|copy| {
                copy[..witness_index] == challenge.state[..witness_index]
                    && copy[witness_index + 1..] == challenge.state[witness_index + 1..]
            });
            Ok(())
        })?;
        Ok(is_copied && found == Some(1 << challenge.bits))
    }
}

impl PowGrinder for DuplexPowChallenge {
    fn bits(&self) -> usize {
        self.bits
    }

    fn find_witness(
        &self,
        runtime: &Runtime,
        gpu: &Arc<Gpu>,
        stream: &Stream,
        candidates: Range<u64>,
    ) -> Result<Option<u64>> {
        let field = self.instance.field();
        ensure_difficulty(field, self.bits)?;
        let [start, end] =
            [candidates.start, candidates.end].map(|value| value.min(field.modulus().into()) as u32);
        let (kernels, hasher) =
            (gpu.kernels(&GrinderSpec(field))?, Poseidon2Kernels::from_runtime(runtime, gpu, self.instance)?);
        Ok(kernels
            .find_first(stream, self, start..end, |states| hasher.permute(stream, states))?
            .map(u64::from))
    }
}

pub(super) fn programs() -> [Program; 2] {
    let (propose, mark) = trace_kernels(Field::BABY_BEAR);
    [propose.program(), mark.program()]
}
