//! The GPU schedule: one thread for each message.

use std::array::from_fn;

use hashmill_device::Code;
use hashmill_field::{Encoding, Fp, LaneWord, PrimeField, TracedWord};
use hashmill_lanes::{Word, Word32};
use hashmill_matrix::Layout;
use hashmill_trace::{
    Bool, Global, Integer, U32, U64, Variable, branch, do_while, for_range, global_thread, when,
};

use super::source::{BlockSource, Form};
use super::units::GpuUnits;
use super::{BlockHash, BlockShape, CHUNK_BLOCKS, Compression, Position, with_compression};
use crate::digest::DIGEST_WORDS;
use crate::signatures::{
    ALIGNED, Compress, CompressParameters, GROUP_SIZE, Parent, RESUME, Rows, RowsParameters, SUSPEND,
    for_each_level,
};

/// Leaves a thread 168 registers. With 128, the widest states spill on sm_120.
pub(super) const RESIDENT_GROUPS: u32 = 3;

/// One hash inside a kernel.
#[derive(Clone, Copy)]
pub(super) struct TracedHash {
    hash: BlockHash,
    units: GpuUnits,
}

impl TracedHash {
    /// `one` is a parameter with that value.
    pub fn new(Form { hash, uses_fp64, adds_on_multiplier }: Form, one: U32) -> Self {
        Self { hash, units: GpuUnits { one: if adds_on_multiplier { one } else { 1.into() }, uses_fp64 } }
    }

    fn create_state(self) -> Vec<U32> {
        let shape = self.hash.get_shape();
        (0..shape.state_words).map(|index| shape.get_initial_word(index).into()).collect()
    }

    #[inline(never)]
    fn pad(self, index: usize, state: &[U32], position: Position<U32>) -> U32 {
        with_compression!(self.hash, compression => compression.pad(index, state, position))
    }

    #[inline(never)]
    fn absorb(self, mut state: Vec<U32>, mut block: Vec<U32>, position: Position<U32>) -> Vec<U32> {
        with_compression!(self.hash, compression => compression.absorb(self.units, &mut state, &mut block, position));
        state
    }

    #[inline(never)]
    fn convert_output(self, word: U32) -> U32 {
        with_compression!(self.hash, compression => compression.convert_output(word))
    }

    /// Absorbs a block that starts with `words`, and is padded after them.
    fn absorb_padded(self, state: Vec<U32>, words: &[U32], position: Position<U32>) -> Vec<U32> {
        let get_word = |index| words.get(index).copied().unwrap_or_else(|| self.pad(index, &state, position));
        let block = (0..self.hash.get_shape().block_words).map(get_word).collect();
        self.absorb(state, block, position)
    }

    /// The output of each word of the state, after a `message` of one chunk.
    pub fn hash_message(self, message: &[U32]) -> Vec<U32> {
        let (shape, end) = (self.hash.get_shape(), message.len() as u32);
        let block_count = shape.count_blocks(hashmill_lanes::Scalar::new(end)).get();
        let state = (0..block_count).fold(self.create_state(), |state, index| {
            let position =
                Position::new(shape.block_words, index.into(), end.into(), (block_count - 1).into());
            self.absorb_padded(
                state,
                message.get(index as usize * shape.block_words..).unwrap_or_default(),
                position,
            )
        });
        state.into_iter().map(|word| self.convert_output(word)).collect()
    }
}

pub(super) fn read_all(variables: &[Variable<U32>]) -> Vec<U32> {
    variables.iter().map(|variable| variable.get()).collect()
}

pub(super) fn write_all(variables: &[Variable<U32>], words: impl IntoIterator<Item = U32>) {
    variables.iter().zip(words).for_each(|(variable, word)| variable.set(word));
}

/// One thread of a row kernel.
pub(super) struct RowThread<F: PrimeField> {
    hash: TracedHash,
    shape: BlockShape,
    field: F,
    layout: Layout,
    encoding: Encoding,
    given: RowsParameters,
    row: U64,
    pub state: Vec<Variable<U32>>,
}

impl<F: PrimeField> RowThread<F> {
    const LIMBS: usize = F::Word::LIMBS;

    /// This thread's row, before its first block.
    pub fn new(source: &BlockSource<F>, layout: Layout, encoding: Encoding, given: RowsParameters) -> Self {
        let (hash, shape) = (TracedHash::new(source.rows, given.one), source.rows.hash.get_shape());
        let state = hash.create_state().into_iter().map(Variable::new).collect();
        Self { hash, shape, field: source.field, layout, encoding, given, row: global_thread(), state }
    }

    /// The words of a suspended state: of the current one in slot 0, and of a pending subtree of `level` in slot
    /// `level + 1`. Each word of all rows is contiguous, so that a warp accesses whole cache lines.
    fn locate_state(&self, slot: U32) -> impl Iterator<Item = Global<U32>> {
        let RowsParameters { states, rows, .. } = self.given;
        let first = states.at((slot * self.shape.state_words as u32).widen() * rows + self.row);
        std::iter::successors(Some(first), move |word| Some(word.at(rows))).take(self.shape.state_words)
    }

    fn load_state(&self, slot: U32) -> Vec<U32> {
        self.locate_state(slot).map(Global::load).collect()
    }

    fn store_state(&self, slot: U32) {
        self.locate_state(slot).zip(&self.state).for_each(|(to, word)| to.store(word.get()));
    }

    /// The words of the block at `position`, from the element at `start` on. Those past the message are zero.
    fn load_block(
        &self,
        start: Global<TracedWord<F::Word>>,
        step: U64,
        position: Position<U32>,
    ) -> Vec<Variable<U32>> {
        let block: Vec<_> = (0..self.shape.block_words).map(|_| Variable::new(U32::from(0))).collect();
        let load_element = |(index, limbs): (usize, &[Variable<U32>])| {
            let element = start.at(step * index as u64).load();
            write_all(limbs, (0..Self::LIMBS).map(|limb| F::Word::get_limb(element, limb)));
        };
        let elements = || block.chunks(Self::LIMBS).enumerate();
        let load_partial = || {
            for element in elements() {
                when(U32::from((element.0 * Self::LIMBS) as u32).lt(position.len), || load_element(element));
            }
        };
        // A thread that follows a row fetches a cache line of its own with each load, however little it takes of it.
        let is_whole = position.len.eq(self.shape.block_words as u32);
        if self.layout == Layout::RowMajor && self.shape.block_words.is_multiple_of(4) {
            let vectors = (0..block.len())
                .step_by(4)
                .flat_map(|first| start.cast::<U32>().at(first).load_vector::<4>());
            branch(
                is_whole & (self.given.flags & ALIGNED).ne(0),
                || write_all(&block, vectors),
                load_partial,
            );
        } else {
            branch(is_whole, || elements().for_each(load_element), load_partial);
        }
        block
    }

    /// Reports an element outside the field, and brings each to its reduced word.
    pub fn encode_block(&self, block: &[Variable<U32>]) {
        let convert = |to_element: fn(F, TracedWord<F::Word>) -> Fp<U32, F>| {
            for limbs in block.chunks(Self::LIMBS) {
                let word = to_element(self.field, F::Word::join_limbs(&read_all(limbs))).word();
                write_all(limbs, (0..Self::LIMBS).map(|limb| F::Word::get_limb(word, limb)));
            }
        };
        // The highest limbs alone show that nearly every block is in range.
        let highest_limbs = block.chunks(Self::LIMBS).map(|limbs| limbs[Self::LIMBS - 1].get());
        let limit = (self.field.modulus().into() >> (32 * (Self::LIMBS - 1))) as u32;
        when(highest_limbs.fold(U32::from(0), Integer::maximum).ge(limit), || {
            let words = block.chunks(Self::LIMBS).map(|limbs| F::Word::join_limbs(&read_all(limbs)));
            let largest = words.fold(Word::splat(0.into()), Integer::maximum);
            when(!largest.less(Word::splat(self.field.modulus())), || self.given.outside.store(1.into()));
            convert(Fp::from_any_word);
        });
        if self.encoding != F::ENCODING {
            convert(Fp::from_canonical);
        }
    }

    /// Merges a finished chunk with earlier subtrees, and keeps the result unless it is the root.
    fn finish_chunk(&self, parent_hash: BlockHash, position: Position<U32>) {
        let (parent_hash, block_words) =
            (TracedHash { hash: parent_hash, ..self.hash }, self.shape.block_words);
        let [levels, slot] = [position.select_merged_levels(block_words), 1.into()].map(Variable::new);
        when(levels.get().ne(0), || {
            do_while(|| {
                when((levels.get() & 1).eq(1), || {
                    let last_index = !position.is_last | levels.get() >> 1;
                    let position =
                        Position::new(block_words, 0.into(), (block_words as u32).into(), last_index);
                    let children = [self.load_state(slot.get()), read_all(&self.state)].concat();
                    write_all(
                        &self.state,
                        parent_hash.absorb(parent_hash.create_state(), children, position),
                    );
                });
                levels.set(levels.get() >> 1);
                slot.set(slot.get() + 1);
                levels.get().ne(0)
            });
        });
        when(position.is_last.eq(0), || {
            self.store_state(slot.get());
            write_all(&self.state, self.hash.create_state());
        });
    }

    /// Pads the `block` at `position`, if the message ends in it.
    pub fn pad_block(&self, block: &[Variable<U32>], position: Position<U32>) {
        let state = read_all(&self.state);
        when(position.len.lt(self.shape.block_words as u32), || {
            for (offset, word) in block.iter().enumerate() {
                let exists = U32::from((offset / Self::LIMBS * Self::LIMBS) as u32).lt(position.len);
                word.set(exists.select(word.get(), self.hash.pad(offset, &state, position)));
            }
        });
    }

    /// Absorbs a message of `end` words from block `first_index` on. If it `is_suspended`, more words follow later.
    /// `read_block` gets the index and the position of a block, and returns it with its padding.
    pub fn absorb_blocks(
        &self,
        first_index: U32,
        end: U32,
        is_suspended: Bool,
        read_block: impl FnOnce(U32, Position<U32>) -> Vec<Variable<U32>>,
    ) {
        let (shape, block_words) = (self.shape, self.shape.block_words as u32);
        let block_count = is_suspended.select(end / block_words, shape.count_blocks(end));
        let last_index = is_suspended.select(u32::MAX.into(), block_count - 1);
        let has_length = self.hash.hash.has_length_block();
        let loop_end = if has_length { (end + (block_words - 1)) / block_words } else { block_count };
        for_range(first_index, loop_end, 1, |index| {
            let position = Position::new(shape.block_words, index, end, last_index);
            let block = read_block(index, position);
            write_all(&self.state, self.hash.absorb(read_all(&self.state), read_all(&block), position));
            if let Some(parent_hash) = self.hash.hash.for_chunk_parents() {
                let ends_chunk = ((index + 1) % CHUNK_BLOCKS).eq(0) | position.is_last.ne(0);
                when(ends_chunk, || self.finish_chunk(parent_hash, position));
            }
        });
        #[cfg(feature = "sha256")]
        if has_length {
            when(loop_end.lt(block_count), || {
                let mut state = read_all(&self.state);
                crate::bytes::sha256::absorb_schedule(
                    self.hash.units,
                    &mut state,
                    &self.given.length_schedule,
                );
                write_all(&self.state, state);
            });
        }
    }

    pub fn get_digest(&self) -> [U32; DIGEST_WORDS] {
        from_fn(|index| self.hash.convert_output(self.state[index].get()))
    }

    fn hash_row(&self) {
        let RowsParameters { elements, columns, strides, flags, first_column, digests, .. } = self.given;
        let block_columns = (self.shape.block_words / Self::LIMBS) as u32;
        let (end, is_suspended) =
            ((first_column + columns).low() * Self::LIMBS as u32, (flags & SUSPEND).ne(0));
        let (step, first_index) = (
            if self.layout == Layout::RowMajor { 1.into() } else { strides[1] },
            first_column.low() / block_columns,
        );
        let first_element = elements.cast::<TracedWord<F::Word>>().read_only().at(self.row * strides[0]);
        when((flags & RESUME).ne(0), || write_all(&self.state, self.load_state(0.into())));
        self.absorb_blocks(first_index, end, is_suspended, |index, position| {
            let start = first_element.at(((index - first_index) * block_columns).widen() * step);
            let block = self.load_block(start, step, position);
            self.encode_block(&block);
            self.pad_block(&block, position);
            block
        });
        let store_digest = || digests.at(self.row * DIGEST_WORDS as u64).store_vector(self.get_digest());
        branch(is_suspended, || self.store_state(0.into()), store_digest);
    }
}

pub(super) fn trace_rows<F: PrimeField>(
    source: &BlockSource<F>,
    layout: Layout,
    encoding: Encoding,
) -> Code<Rows> {
    let name = format!("{}_rows", source.rows.hash.get_shape().cost.kind);
    Code::trace(&name, GROUP_SIZE as u32, |given: RowsParameters| {
        when(global_thread().lt(given.rows), || RowThread::new(source, layout, encoding, given).hash_row());
    })
    .with_resident_groups(RESIDENT_GROUPS)
}

pub(super) fn trace_compress(form: Form) -> Code<Compress> {
    let name = format!("{}_compress", form.hash.get_shape().cost.kind);
    Code::trace(&name, GROUP_SIZE as u32, |parameters: CompressParameters| {
        for_each_level(parameters, 1, |Parent { exists, children, digest }| {
            when(exists, || {
                let pair = children.map(|child| child.load_vector::<DIGEST_WORDS>());
                let output = TracedHash::new(form, parameters.one).hash_message(pair.as_flattened());
                digest.store_vector::<DIGEST_WORDS>(from_fn(|index| output[index]));
            });
        });
    })
}
