//! The proof of work of a transcript over a block hash: one thread hashes one short message for each candidate.

#![allow(unsafe_code, reason = "launching a kernel")]

use std::ops::Range;
use std::sync::Arc;

use hashmill_device::{Buffer, Code, Kernel, Stream, signature};
use hashmill_error::{Error, Result, ShapeError};
use hashmill_field::{Fp, LaneWord, PrimeField};
use hashmill_matrix::{Layout, Matrix};
use hashmill_runtime::{Gpu, KernelSpec, KernelStore, Runtime};
use hashmill_trace::{U32, global_thread, when};

use super::kernels::TracedHash;
use super::source::Form;
use super::{BlockHash, cpu};
use crate::digest::Digest;
use crate::grinder::{PowGrinder, ensure_difficulty, find_first_mark, mark_candidate};
use crate::hasher::CpuContext;
use crate::kernel_specs::{SELF_TEST_COUNT, generate_words};
use crate::signatures::GROUP_SIZE;

/// The most words in a message, and in the part of the output that can be tested.
const MAX_WORDS: usize = 24;

/// A witness passes if, as one element of a message, it leaves some bits of the hash's output zero. A
/// [`ByteHasher`](crate::bytes::ByteHasher) and a Goldilocks permutation each create theirs.
#[derive(Clone, Debug)]
pub struct BlockPowChallenge<F> {
    hash: BlockHash,
    field: F,
    message: Vec<u32>,
    /// The offset of the witness's first word in the message.
    witness_offset: usize,
    /// The bits of each word of the output that must be zero.
    masks: [u32; MAX_WORDS],
    bits: usize,
}

impl<F: PrimeField> BlockPowChallenge<F> {
    /// `tested_words` are the offsets in the output of the low and the high half of an integer, whose low `bits` must be
    /// zero. `convert` takes each half to the output's byte order.
    pub(crate) fn new(
        (hash, field): (BlockHash, F),
        (message, witness_offset): (Vec<u32>, usize),
        (tested_words, convert): ([usize; 2], fn(u32) -> u32),
        bits: usize,
    ) -> Self {
        let (mut masks, mask) = ([0; MAX_WORDS], !u64::MAX.unbounded_shl(bits.min(64) as u32));
        [masks[tested_words[0]], masks[tested_words[1]]] = [mask as u32, (mask >> 32) as u32].map(convert);
        Self { hash, field, message, witness_offset, masks, bits }
    }

    fn find_first(
        &self,
        stream: &Stream,
        kernel: &Kernel<Grind>,
        candidates: Range<u64>,
    ) -> Result<Option<u64>> {
        let count = usize::try_from(candidates.end.saturating_sub(candidates.start)).unwrap_or(usize::MAX);
        ShapeError::ensure_within("the number of candidates in a batch", 0, u32::MAX as usize, count)?;
        let found = find_first_mark(stream, count, |marks| {
            let arguments = Grind {
                message: std::array::from_fn(|index| self.message.get(index).copied().unwrap_or(0)),
                witness_offset: self.witness_offset as u32,
                masks: self.masks,
                first: candidates.start,
                count,
                marks: marks.clone(),
                one: 1,
            };
            // SAFETY: `marks` has a bit for each of `count` threads, and the kernel accesses nothing else.
            Ok(unsafe { kernel.launch(stream, count, &arguments) }?)
        })?;
        Ok(found.map(|index| candidates.start + u64::from(index)))
    }
}

impl<F: PrimeField> PowGrinder for BlockPowChallenge<F> {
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
        ensure_difficulty(self.field, self.bits)?;
        let (form, field) = (Form::select(self.hash, runtime, gpu)?, self.field);
        let kernel = gpu.kernels(&GrindSpec { form, field, message_len: self.message.len() })?;
        self.find_first(stream, &kernel, candidates.start..candidates.end.min(field.modulus().into()))
    }
}

signature! {
    /// Sets the bit of `marks` for each of the `count` candidates from `first` on that passes.
    pub(super) struct Grind => GrindParameters {
        message: [u32; MAX_WORDS],
        witness_offset: u32,
        masks: [u32; MAX_WORDS],
        first: u64,
        count: usize,
        marks: Buffer<u32>,
        one: u32,
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct GrindSpec<F> {
    pub form: Form,
    pub field: F,
    pub message_len: usize,
}

impl<F: PrimeField> GrindSpec<F> {
    pub fn trace(&self) -> Code<Grind> {
        let name = format!("{}_grind", self.form.hash.get_shape().cost.kind);
        Code::trace(&name, GROUP_SIZE as u32, |given: GrindParameters| {
            when(global_thread().lt(given.count), || {
                let candidate = F::Word::truncate_lanes::<U32>(given.first + global_thread());
                let witness = Fp::<U32, F>::from_canonical(self.field, candidate).word();
                let get_word = |offset: usize| {
                    let limb = offset % F::Word::LIMBS;
                    let is_witness = given.witness_offset.eq((offset - limb) as u32);
                    is_witness.select(F::Word::get_limb(witness, limb), given.message[offset])
                };
                let message: Vec<U32> = (0..self.message_len).map(get_word).collect();
                let output = TracedHash::new(self.form, given.one).hash_message(&message);
                let tested =
                    output.iter().zip(given.masks).fold(U32::from(0), |all, (&word, mask)| all | word & mask);
                mark_candidate(given.marks, tested.eq(0));
            });
        })
    }
}

impl<F: PrimeField> KernelSpec for GrindSpec<F> {
    type Kernels = Kernel<Grind>;
    type Error = Error;

    fn name(&self) -> String {
        format!("a proof of work over {:?}", self.form.hash)
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(self.trace().load(store.device())?)
    }

    /// The messages are the rows of a matrix, whose second column is the candidate.
    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        const BITS: usize = 4;
        let (field, limbs, count) = (self.field, F::Word::LIMBS, 4 * SELF_TEST_COUNT);
        let template = generate_words(field, self.message_len / limbs);
        let mut words = template.repeat(count);
        for (candidate, row) in (0u32..).zip(words.chunks_mut(template.len())) {
            row[1] = field.encode(candidate.into());
        }
        let (matrix, mut digests) =
            (Matrix::new(&words, count, template.len(), Layout::RowMajor)?, vec![Digest::default(); count]);
        cpu::hash_rows(
            (self.form.hash, field),
            CpuContext::reference(),
            &matrix.encoded(F::ENCODING),
            0,
            &mut digests,
        )?;
        let message = (bytemuck::pod_collect_to_vec(&template), limbs);
        let challenge = BlockPowChallenge::new((self.form.hash, field), message, ([6, 7], u32::to_le), BITS);
        [0, count / 2].into_iter().try_fold(true, |is_correct, first| {
            let expected =
                (first..count).find(|&index| digests[index].0[6].trailing_zeros() as usize >= BITS);
            let found = challenge.find_first(stream, kernel, first as u64..count as u64)?;
            Ok(is_correct && found == expected.map(|index| index as u64))
        })
    }
}
