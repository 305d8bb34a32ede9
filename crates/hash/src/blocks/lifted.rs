//! The kernel that absorbs one matrix into the leaves of a lifted tree.
//!
//! All leaves that repeat a row of a short matrix have the same state after it. So each matrix is absorbed at its own
//! height, and the next one reads each state as often as it is taller.

use std::iter::successors;

use hashmill_device::{Code, Stream};
use hashmill_error::{Error, Result};
use hashmill_field::{LaneWord, PrimeField, TracedWord};
use hashmill_lanes::{Word32, reverse_bits, reverse_index};
use hashmill_matrix::{Layout, Matrix};
use hashmill_runtime::{KernelSpec, KernelStore};
use hashmill_trace::{Global, U32, U64, Variable, branch, global_thread, when};

use super::kernels::{RESIDENT_GROUPS, RowThread, read_all, write_all};
use super::source::BlockSource;
use super::{BlockHash, Position, cpu};
use crate::digest::{DIGEST_WORDS, Digest};
use crate::hasher::{MerkleHasher, RowStates};
use crate::kernel_specs::{KernelSource, SELF_TEST_COUNT, generate_words};
use crate::launch::LiftedKernel;
use crate::signatures::{GROUP_SIZE, Lift, LiftParameters, Rows, RowsParameters};

/// The words of a leaf's state, and those of them that precede each row in its message.
fn count_state_words(hash: BlockHash) -> (usize, usize) {
    if hash.is_overwriting_sponge() {
        (hash.get_shape().state_words, 0)
    } else {
        (DIGEST_WORDS, DIGEST_WORDS)
    }
}

/// The address of each word of the state of `row`, among `rows` states.
fn locate_state(states: Global<U32>, rows: U64, row: U64) -> impl Iterator<Item = Global<U32>> {
    successors(Some(states.at(row)), move |word| Some(word.at(rows)))
}

/// The block at `position` of a message that is `prefix_words` zeros and then this thread's row.
fn load_block<F: PrimeField>(
    source: &BlockSource<F>,
    RowsParameters { elements, strides, .. }: RowsParameters,
    prefix_words: usize,
    position: Position<U32>,
) -> Vec<Variable<U32>> {
    let row = elements.cast::<TracedWord<F::Word>>().read_only().at(global_thread() * strides[0]);
    let block: Vec<_> =
        (0..source.rows.hash.get_shape().block_words).map(|_| Variable::new(U32::from(0))).collect();
    for (offset, limbs) in (0u32..).step_by(F::Word::LIMBS).zip(block.chunks(F::Word::LIMBS)) {
        let word_index = position.start + offset;
        when(word_index.lt(position.end) & word_index.ge(prefix_words as u32), || {
            let column = (word_index - prefix_words as u32) >> F::Word::LIMBS.ilog2();
            let element = row.at(column.widen() * strides[1]).load();
            write_all(limbs, (0..F::Word::LIMBS).map(|limb| F::Word::get_limb(element, limb)));
        });
    }
    block
}

fn absorb_row<F: PrimeField>(source: &BlockSource<F>, given: RowsParameters, lift: LiftParameters) {
    let LiftParameters { previous, has_previous, log_lift, next, is_last, log_rows } = lift;
    let (thread, row) = (RowThread::new(source, Layout::ColumnMajor, F::ENCODING, given), global_thread());
    let (state_words, prefix_words) = count_state_words(source.rows.hash);
    let prefix: Vec<_> = (0..prefix_words).map(|_| Variable::new(U32::from(0))).collect();
    let is_chained = prefix_words > 0;
    when(has_previous.ne(0), || {
        let words = locate_state(previous, given.rows >> log_lift, row >> log_lift).take(state_words);
        write_all(if is_chained { &prefix } else { &thread.state }, words.map(Global::load));
    });
    let end = given.columns.low() * F::Word::LIMBS as u32 + prefix_words as u32;
    thread.absorb_blocks(0.into(), end, U32::from(0).ne(0), |index, position| {
        let block = load_block(source, given, prefix_words, position);
        thread.encode_block(&block);
        if is_chained {
            // A digest's words need not be elements of the field, so they join the block after its reduction.
            when(index.eq(0), || write_all(&block, read_all(&prefix)));
            thread.pad_block(&block, position);
        }
        block
    });
    let digest = thread.get_digest();
    let store_digest = || {
        given.digests.at(reverse_bits(row.low(), log_rows).widen() * DIGEST_WORDS as u64).store_vector(digest)
    };
    let store_state = || {
        let state = if is_chained { digest.to_vec() } else { read_all(&thread.state) };
        state.into_iter().zip(locate_state(next, given.rows, row)).for_each(|(word, to)| to.store(word));
    };
    branch(is_last.ne(0), store_digest, store_state);
}

pub(super) fn trace_kernel<F: PrimeField>(source: &BlockSource<F>) -> Code<(Rows, Lift)> {
    let name = format!("{}_lifted", source.rows.hash.get_shape().cost.kind);
    Code::trace(&name, GROUP_SIZE as u32, |(given, lift): (RowsParameters, LiftParameters)| {
        when(global_thread().lt(given.rows), || absorb_row(source, given, lift));
    })
    .with_resident_groups(RESIDENT_GROUPS)
}

/// The leaf that absorbs these `rows` of 32-bit words, on the CPU.
fn hash_leaf(hash: BlockHash, rows: [Vec<u32>; 2]) -> Digest {
    if !hash.is_overwriting_sponge() {
        let absorb = |state: Digest, row: &Vec<u32>| cpu::hash_message(hash, &[&state.0[..], row].concat());
        return rows.iter().fold(Digest::default(), absorb);
    }
    let padded = rows.map(|mut row| {
        row.resize(row.len().next_multiple_of(hash.get_shape().block_words), 0);
        row
    });
    cpu::hash_message(hash, &padded.concat())
}

#[derive(Clone, PartialEq)]
pub(super) struct LiftedSpec<F>(pub BlockSource<F>);

impl<F: PrimeField> KernelSpec for LiftedSpec<F> {
    type Kernels = LiftedKernel;
    type Error = Error;

    fn name(&self) -> String {
        format!("the lifted leaves of {:?}", self.0)
    }

    fn compile(&self, store: &KernelStore) -> Result<LiftedKernel> {
        let (state_words, prefix_words) = count_state_words(self.0.rows.hash);
        Ok(LiftedKernel { kernel: trace_kernel(&self.0).load(store.device())?, state_words, prefix_words })
    }

    /// A short and narrow matrix, and then a tall one of whole blocks and a short block.
    fn run_self_test(&self, kernel: &LiftedKernel, stream: &Stream) -> Result<bool> {
        let (source, digests) = (self.0, stream.allocate(SELF_TEST_COUNT)?);
        let shapes = [
            (SELF_TEST_COUNT / 4, 3),
            (SELF_TEST_COUNT, source.count_self_test_blocks() * source.block_columns() + 1),
        ];
        let words = generate_words(source.field, SELF_TEST_COUNT * shapes[1].1);
        let (buffer, mut states) = (stream.to_device(&words)?, None);
        for (rows, columns) in shapes {
            let matrix = Matrix::strided(&buffer, rows, columns, [columns, 1])?.encoded(F::ENCODING);
            let outputs = RowStates {
                digests: digests.view(..rows)?,
                states: stream.allocate(0)?,
                outside: stream.allocate(1)?,
            };
            states =
                Some(kernel.launch(source, stream, &matrix, states.as_ref(), &outputs, states.is_some())?);
        }
        let expected = (0..SELF_TEST_COUNT).map(|leaf| {
            let read_row = |(rows, columns): (usize, usize)| {
                let row = reverse_index(leaf % rows, rows.ilog2());
                bytemuck::pod_collect_to_vec(&words[row * columns..][..columns])
            };
            hash_leaf(source.rows.hash, shapes.map(read_row))
        });
        Ok(expected.eq(stream.to_host(&digests)?))
    }
}
