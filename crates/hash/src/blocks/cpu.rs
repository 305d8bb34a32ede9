//! The CPU schedule: a batch of messages of one length, with one of them in each SIMD lane.

use hashmill_error::{Result, ShapeError};
use hashmill_field::{Fp, LaneWord, PrimeField};
use hashmill_lanes::{Lanes, Level, Machine, Scalar, Task, Word};
use hashmill_matrix::{Layout, Matrix, Tile};

use super::units::IntegerUnits;
use super::{
    BlockHash, BlockShape, CHUNK_BLOCKS, Compression, MAX_MESSAGE_WORDS, MAX_WORDS, Position,
    with_compression,
};
use crate::batch::{BATCH_LEN, BatchRow, read_tile, transpose};
use crate::digest::{DIGEST_WORDS, Digest};
use crate::hasher::CpuContext;

/// Rows in a batch of a row-major matrix. The hardware prefetches about this many streams.
const ROW_MAJOR_BATCH_LEN: usize = 32;
/// Blocks of a row that are decoded at a time, if the matrix is not made of plain words.
const TILE_BLOCKS: usize = 16;
/// A thread takes at least about this many seconds of blocks at a time.
const MIN_THREAD_SECONDS: f64 = 1e-4;

/// Pads and absorbs one block of each of the first `count` messages of a batch.
struct AbsorbBatch<'a> {
    state: &'a mut [BatchRow],
    block: &'a [BatchRow],
    position: Position<Scalar<u32>>,
    count: usize,
}

/// That, compiled for one compression.
struct Specialized<'a, C>(C, AbsorbBatch<'a>);

impl<C: Compression> Task for Specialized<'_, C> {
    type Output = ();

    #[inline(always)]
    fn run<M: Machine>(self) {
        let Self(compression, AbsorbBatch { state: states, block: blocks, position, count }) = self;
        let (BlockShape { block_words, state_words, .. }, len) =
            (compression.get_shape(), position.len.get() as usize);
        let position = Position {
            start: M::Word32::splat(position.start.get()),
            len: Word::splat(position.len.get()),
            end: Word::splat(position.end.get()),
            is_last: Word::splat(position.is_last.get()),
        };
        let (mut state, mut block) = ([position.start; MAX_WORDS], [position.start; MAX_WORDS]);
        for first in (0..count).step_by(M::Word32::COUNT) {
            for (word, row) in state.iter_mut().zip(&states[..state_words]) {
                *word = Lanes::load(&row.0[first..]);
            }
            for (word, row) in block.iter_mut().zip(&blocks[..len]) {
                *word = Lanes::load(&row.0[first..]);
            }
            for (index, word) in block[..block_words].iter_mut().enumerate().skip(len) {
                *word = compression.pad(index, &state, position);
            }
            compression.absorb(IntegerUnits, &mut state, &mut block, position);
            for (word, row) in state.iter().zip(&mut states[..state_words]) {
                word.store(&mut row.0[first..]);
            }
        }
    }
}

/// Brings the elements of a block to the field's own encoding if `needs_encoding`, and returns whether all are below p.
struct PrepareBlock<'a, F> {
    field: F,
    block: &'a mut [BatchRow],
    count: usize,
    needs_encoding: bool,
}

impl<F: PrimeField> Task for PrepareBlock<'_, F> {
    type Output = bool;

    /// Plain loops, which the compiler vectorises.
    #[inline(always)]
    fn run<M: Machine>(self) -> bool {
        let (Self { field, block, count, needs_encoding }, mut is_outside) = (self, false);
        for limbs in block.chunks_exact_mut(F::Word::LIMBS) {
            for (&low, &high) in limbs[0].0[..count].iter().zip(&limbs[F::Word::LIMBS - 1].0) {
                is_outside |= F::Word::truncate(u64::from(high) << 32 | u64::from(low)) >= field.modulus();
            }
            // Only a field of one limb has a second encoding.
            if F::Word::LIMBS == 1 && needs_encoding {
                for word in &mut limbs[0].0[..count] {
                    let element = Fp::from_canonical(field, F::Word::join_limbs(&[Scalar::new(*word); 2]));
                    *word = element.get_word().into() as u32;
                }
            }
        }
        !is_outside
    }
}

/// One thread's messages.
struct Batch {
    hash: BlockHash,
    shape: BlockShape,
    level: Level,
    state: Vec<BatchRow>,
    block: Vec<BatchRow>,
    /// The root of each pending subtree of chunks, level after level.
    stack: Vec<BatchRow>,
    count: usize,
}

impl Batch {
    /// For messages of `len` words.
    fn new(hash: BlockHash, level: Level, len: usize) -> Self {
        let shape = hash.get_shape();
        let [state, block, stack] =
            [shape.state_words, shape.block_words, shape.state_words * hash.count_stack_levels(len)]
                .map(|rows| vec![BatchRow::ZERO; rows]);
        Self { hash, shape, level, state, block, stack, count: 0 }
    }

    fn reset_state(&mut self) {
        for (index, row) in self.state.iter_mut().enumerate() {
            row.0[..self.count].fill(self.shape.get_initial_word(index));
        }
    }

    #[inline(never)]
    fn absorb_block(&mut self, hash: BlockHash, position: Position<Scalar<u32>>) {
        let task = AbsorbBatch { state: &mut self.state, block: &self.block, position, count: self.count };
        with_compression!(hash, compression => self.level.run(Specialized(compression, task)));
    }

    /// Merges a finished chunk with earlier subtrees, and keeps the result unless it is the root.
    fn finish_chunk(&mut self, parent_hash: BlockHash, position: Position<Scalar<u32>>) {
        let (BlockShape { block_words, state_words, .. }, count) = (self.shape, self.count);
        let (levels, is_last) =
            (position.select_merged_levels(block_words).get(), position.is_last.get() != 0);
        let copy = |from: &[BatchRow], to: &mut [BatchRow]| {
            from[..state_words]
                .iter()
                .zip(to)
                .for_each(|(from, to)| to.0[..count].copy_from_slice(&from.0[..count]));
        };
        for level in (0..levels.bit_width()).filter(|level| levels >> level & 1 == 1) {
            copy(&self.stack[level as usize * state_words..], &mut self.block);
            copy(&self.state, &mut self.block[state_words..]);
            self.reset_state();
            let [index, end, last_index] =
                [0, block_words as u32, u32::from(!is_last || levels >> level > 1)].map(Scalar::new);
            self.absorb_block(parent_hash, Position::new(block_words, index, end, last_index));
        }
        if !is_last {
            copy(&self.state, &mut self.stack[levels.bit_width() as usize * state_words..]);
            self.reset_state();
        }
    }

    /// Hashes a message of `len` words for each of `digests`. `read_block` gets the offset of a block and a row for each
    /// of the message's words in it, and returns false to stop early.
    fn hash_messages(
        &mut self,
        len: usize,
        digests: &mut [Digest],
        read_block: &mut dyn FnMut(usize, &mut [BatchRow]) -> bool,
    ) {
        let end = Scalar::new(len as u32);
        let block_count = self.shape.count_blocks(end).get();
        self.count = digests.len();
        self.reset_state();
        for index in 0..block_count {
            let position =
                Position::new(self.shape.block_words, Scalar::new(index), end, Scalar::new(block_count - 1));
            if position.len.get() > 0
                && !read_block(position.start.get() as usize, &mut self.block[..position.len.get() as usize])
            {
                return;
            }
            self.absorb_block(self.hash, position);
            if let Some(parent_hash) = self.hash.for_chunk_parents()
                && ((index + 1).is_multiple_of(CHUNK_BLOCKS) || index + 1 == block_count)
            {
                self.finish_chunk(parent_hash, position);
            }
        }
        with_compression!(self.hash, compression => {
            for (index, row) in self.state[..DIGEST_WORDS].iter().enumerate() {
                for (digest, &word) in digests.iter_mut().zip(&row.0) {
                    digest.0[index] = compression.convert_output(Scalar::new(word)).get();
                }
            }
        });
    }
}

/// The number of messages of `len` words that a thread takes at a time, which is a multiple of `batch_len`.
fn get_chunk_len(hash: BlockHash, level: Level, len: usize, batch_len: usize) -> usize {
    let shape = hash.get_shape();
    let seconds =
        shape.cost.cpu_seconds * len.div_ceil(shape.block_words).max(1) as f64 / level.lanes() as f64;
    ((MIN_THREAD_SECONDS / seconds) as usize).max(1).next_multiple_of(batch_len)
}

/// Hashes each pair of `children` as one message.
pub(super) fn compress(hash: BlockHash, cpu: CpuContext<'_>, children: &[Digest], parents: &mut [Digest]) {
    const LEN: usize = 2 * DIGEST_WORDS;
    cpu.threads.each_chunk(
        parents,
        get_chunk_len(hash, cpu.level, LEN, ROW_MAJOR_BATCH_LEN),
        |first, parents| {
            let mut batch = Batch::new(hash, cpu.level, LEN);
            for (parents, children) in
                parents.chunks_mut(BATCH_LEN).zip(children[2 * first..].chunks(2 * BATCH_LEN))
            {
                let (words, count): (&[u32], _) = (bytemuck::cast_slice(children), parents.len());
                batch.hash_messages(LEN, parents, &mut |start, block| {
                    transpose(cpu.level, block, &words[start..], count, LEN);
                    true
                });
            }
        },
    );
}

/// The hash of one message, with scalar code.
pub(super) fn hash_message(hash: BlockHash, message: &[u32]) -> Digest {
    let mut digests = [Digest::default()];
    Batch::new(hash, Level::SCALAR, message.len()).hash_messages(
        message.len(),
        &mut digests,
        &mut |start, block| {
            block.iter_mut().zip(&message[start..]).for_each(|(row, &word)| row.0[0] = word);
            true
        },
    );
    digests[0]
}

/// Fails if rows of `columns` elements are longer than a message can be.
pub(super) fn ensure_row_len<T: LaneWord>(columns: usize) -> Result<()> {
    Ok(ShapeError::ensure_within(
        "the number of columns of a row for this hash",
        0,
        MAX_MESSAGE_WORDS / T::LIMBS,
        columns,
    )?)
}

/// As [`MerkleHasher::hash_rows`](crate::MerkleHasher::hash_rows).
pub(super) fn hash_rows<F: PrimeField>(
    (hash, field): (BlockHash, F),
    cpu: CpuContext<'_>,
    matrix: &Matrix<'_, F::Word>,
    first_row: usize,
    digests: &mut [Digest],
) -> Result<()> {
    let (reader, columns, limbs) = (matrix.reader()?, matrix.columns(), F::Word::LIMBS);
    ensure_row_len::<F::Word>(columns)?;
    let (len, tile_columns) = (columns * limbs, TILE_BLOCKS * hash.get_shape().block_words / limbs);
    let batch_len = if matrix.layout() == Layout::RowMajor { ROW_MAJOR_BATCH_LEN } else { BATCH_LEN };
    let needs_encoding = matrix.encoding() != F::ENCODING;
    let has_outside =
        cpu.threads.each_chunk(digests, get_chunk_len(hash, cpu.level, len, batch_len), |first, digests| {
            let (mut batch, mut scratch, mut is_inside) =
                (Batch::new(hash, cpu.level, len), Vec::new(), true);
            for (first_row, digests) in
                (first_row + first..).step_by(batch_len).zip(digests.chunks_mut(batch_len))
            {
                let count = digests.len();
                batch.hash_messages(len, digests, &mut |start, block| {
                    let (column, offset) = (start / limbs, start / limbs % tile_columns);
                    let tile = Tile {
                        rows: first_row..first_row + count,
                        columns: column - offset..columns.min(column - offset + tile_columns),
                    };
                    // Only the first block of a tile decodes it.
                    let runs = matrix.runs(&tile);
                    let is_decoded = offset > 0 && !scratch.is_empty();
                    let words =
                        if is_decoded { (&scratch[..], runs.len) } else { reader.view(runs, &mut scratch) };
                    read_tile(cpu.level, block, words, matrix.layout(), count, offset);
                    is_inside &= cpu.level.run(PrepareBlock { field, block, count, needs_encoding });
                    !cpu.cancellation.is_requested()
                });
            }
            !is_inside
        });
    cpu.cancellation.check()?;
    if has_outside == Some(true) { matrix.ensure_in_field(field) } else { Ok(()) }
}
