//! Hashes that absorb a message in blocks of 32-bit words: the byte hashes, and Poseidon2 over Goldilocks.
//!
//! Each supplies a [`Compression`], which is written once over any word. They share the schedule of the CPU, the
//! kernels, and the proof of work. A row's message is the words of its elements, low halves first.

mod cpu;
mod grind;
mod kernels;
mod lifted;
mod source;
pub(crate) mod units;

use std::ops::Div;

use hashmill_lanes::{Bits, Double};

pub use self::grind::BlockPowChallenge;
pub(crate) use self::source::BlockSource;
pub(crate) use self::units::Units;
use crate::hasher::BlockCost;

/// The most words in a state or in a block.
const MAX_WORDS: usize = 50;
/// The most words in a message, so that offsets into it and into its padding fit 32 bits.
const MAX_MESSAGE_WORDS: usize = 1 << 31;
/// Blocks in one chunk of a hash that has a [tree of chunks](BlockHash::for_chunk_parents).
pub(crate) const CHUNK_BLOCKS: u32 = 16;

/// A word that every [`Compression`] can compute on.
pub(crate) trait BlockWord: Bits<Wide: Double> {}

impl<W: Bits<Wide: Double>> BlockWord for W {}

/// The sizes and the constants of a [`Compression`].
#[derive(Clone, Copy)]
pub(crate) struct BlockShape {
    pub block_words: usize,
    pub state_words: usize,
    /// The first words of the state before the first block. The others are zero.
    pub initial_state: &'static [u32],
    /// The fewest words that padding adds to a message.
    pub padding_words: u32,
    /// The number of blocks of an empty message without padding.
    pub min_blocks: u32,
    pub cost: BlockCost,
}

impl BlockShape {
    /// The number of blocks of a message of `len` words, with its padding.
    pub fn count_blocks<W: Bits + Div<Output = W>>(&self, len: W) -> W {
        let count = (len + W::splat(self.padding_words + self.block_words as u32 - 1))
            / W::splat(self.block_words as u32);
        !(!count).min(W::splat(!self.min_blocks))
    }

    pub fn get_initial_word(&self, index: usize) -> u32 {
        self.initial_state.get(index).copied().unwrap_or(0)
    }
}

/// Where a block is in its message. Each value is the same in all lanes, and counts words.
#[derive(Clone, Copy)]
pub(crate) struct Position<W> {
    /// The offset of the block.
    pub start: W,
    /// How many of its words are the message's.
    pub len: W,
    /// The length of the message, or else of a part of it that includes this block.
    pub end: W,
    /// All ones in the last block, and zero in the others.
    pub is_last: W,
}

impl<W: Bits> Position<W> {
    /// Block `index` of a message of `end` words, whose last block is `last_index`.
    #[inline(always)]
    fn new(block_words: usize, index: W, end: W, last_index: W) -> Self {
        let (block_words, is_last) = (W::splat(block_words as u32), mask_equal(index, last_index));
        let start = index * block_words;
        Self { start, len: block_words.min(end - start.min(end)), end, is_last }
    }

    /// For a block that ends a chunk: bit `level` is set if the subtree of `2^level` chunks before it is merged with it
    /// now. The chunks so far are whole subtrees, one for each set bit of their number.
    fn select_merged_levels(self, block_words: usize) -> W {
        let chunk = self.start >> (CHUNK_BLOCKS * block_words as u32).ilog2();
        chunk & (self.is_last | !(chunk + W::splat(1)))
    }
}

/// All ones where `a` equals `b`, and zero elsewhere.
#[inline(always)]
pub(crate) fn mask_equal<W: Bits>(a: W, b: W) -> W {
    (a ^ b).min(W::splat(1)) - W::splat(1)
}

/// One step of a hash, over any word. Implementations are `#[inline(always)]`.
pub(crate) trait Compression: Copy {
    fn get_shape(self) -> BlockShape;

    /// Word `index` of a block, where the message has ended before it.
    fn pad<W: BlockWord>(self, index: usize, state: &[W], position: Position<W>) -> W;

    /// Absorbs one block, which it may overwrite.
    fn absorb<W: BlockWord>(
        self,
        units: impl Units<W>,
        state: &mut [W],
        block: &mut [W],
        position: Position<W>,
    );

    /// A word of the digest, from the word of the state with the same index.
    #[inline(always)]
    fn convert_output<W: BlockWord>(self, word: W) -> W {
        word
    }
}

/// Every [`Compression`] of this build, so that code for it is compiled in this crate alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockHash {
    #[cfg(feature = "keccak")]
    Keccak(crate::bytes::keccak::Keccak),
    #[cfg(feature = "blake3")]
    Blake3(crate::bytes::blake3::Blake3),
    #[cfg(feature = "sha256")]
    Sha256(crate::bytes::sha256::Sha256),
    #[cfg(all(feature = "poseidon2", feature = "goldilocks"))]
    Poseidon2(crate::poseidon2::goldilocks::Sponge),
}

/// Evaluates `$body` with `$compression` as the variant of `$hash`.
macro_rules! with_compression {
    ($hash:expr, $compression:ident => $body:expr) => {
        match $hash {
            #[cfg(feature = "keccak")]
            BlockHash::Keccak($compression) => $body,
            #[cfg(feature = "blake3")]
            BlockHash::Blake3($compression) => $body,
            #[cfg(feature = "sha256")]
            BlockHash::Sha256($compression) => $body,
            #[cfg(all(feature = "poseidon2", feature = "goldilocks"))]
            BlockHash::Poseidon2($compression) => $body,
        }
    };
}
use with_compression;

impl BlockHash {
    pub fn get_shape(self) -> BlockShape {
        with_compression!(self, compression => compression.get_shape())
    }

    /// If a message is a binary tree of chunks, the hash of two of its nodes. That is one block, which is the
    /// [last](Position::is_last) if it is the root.
    fn for_chunk_parents(self) -> Option<Self> {
        #[cfg(feature = "blake3")]
        #[allow(irrefutable_let_patterns, reason = "it may be the only hash of a build")]
        if let Self::Blake3(_) = self {
            return Some(Self::Blake3(crate::bytes::blake3::Blake3 { is_parent: true }));
        }
        None
    }

    /// Whether it is a sponge without padding, whose blocks overwrite its state.
    fn is_overwriting_sponge(self) -> bool {
        let shape = self.get_shape();
        (shape.padding_words, shape.min_blocks) == (0, 0) && shape.state_words > shape.block_words
    }

    /// Whether a message may end in a block of nothing but its length, which is the same for all rows.
    fn has_length_block(self) -> bool {
        self.get_shape().padding_words > 1
    }

    /// The message schedule of that block, for a message of `len` words.
    fn schedule_length_block(self, len: u32) -> [u32; 64] {
        #[cfg(feature = "sha256")]
        if self.has_length_block() {
            return crate::bytes::sha256::schedule_length_block(len);
        }
        let _ = len;
        [0; 64]
    }

    /// The number of subtrees of chunks that a message of `len` words may have to keep.
    fn count_stack_levels(self, len: usize) -> usize {
        let chunk_count = len / (CHUNK_BLOCKS as usize * self.get_shape().block_words);
        self.for_chunk_parents().map_or(0, |_| chunk_count.bit_width() as usize)
    }

    /// The bytes that keep the state of a message of `len` words between its parts.
    pub fn count_state_bytes(self, len: usize) -> usize {
        size_of::<u32>() * self.get_shape().state_words * (1 + self.count_stack_levels(len))
    }
}
