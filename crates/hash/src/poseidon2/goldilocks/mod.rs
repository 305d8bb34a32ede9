//! Plonky3's Poseidon2 over Goldilocks, at widths 8 and 12.

mod rounds;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use hashmill_device::sync::Mutex;
use hashmill_error::{Result, ShapeError, require};
use hashmill_field::{Encoding, Goldilocks};
use hashmill_matrix::{Layout, ensure_words_in_field};
use hashmill_trace::Program;

use self::rounds::{MAX_WIDTH, Tables};
use super::grain::generate_round_constants;
use super::permutation::count_partial_rounds;
use crate::blocks::{
    BlockHash, BlockPowChallenge, BlockShape, BlockSource, BlockWord, Compression, Position, Units,
};
use crate::digest::Digest;
use crate::hasher::{BlockCost, MerkleHasher, delegate_merkle_hasher};

/// Elements in a digest, and in a sponge's capacity.
const DIGEST_ELEMENTS: usize = 4;
const DEFAULT_PARTIAL_ROUNDS: usize = 22;

/// No two are alike, so they are compared by their addresses.
struct Definition {
    width: usize,
    /// The round constants in order of use, and their tables. Those of a default permutation are generated on first use.
    constants: OnceLock<(Vec<u64>, Tables)>,
}

static DEFAULTS: [Definition; 2] = [
    Definition { width: 8, constants: OnceLock::new() },
    Definition { width: MAX_WIDTH, constants: OnceLock::new() },
];

/// A Poseidon2 permutation over Goldilocks with Plonky3's matrices: eight full rounds, and the seventh power.
#[derive(Clone, Copy)]
pub struct GoldilocksPermutation(&'static Definition);

impl GoldilocksPermutation {
    /// Plonky3's default at width 8.
    pub const WIDTH_8: Self = Self(&DEFAULTS[0]);
    /// Plonky3's default at width 12.
    pub const WIDTH_12: Self = Self(&DEFAULTS[1]);

    /// The same with other round `constants`, which are canonical and in order of use: four full rounds, one constant
    /// for each of 3 to 64 partial rounds, and four more full rounds.
    ///
    /// Each distinct list takes a few kilobytes until the process ends.
    pub fn with_round_constants(self, constants: &[u64]) -> Result<Self> {
        static KEPT: Mutex<Vec<GoldilocksPermutation>> = Mutex::new(Vec::new());
        let (width, mut kept) = (self.width(), KEPT.lock());
        count_partial_rounds(Goldilocks, width, constants)?;
        let is_same = |known: &Self| known.width() == width && known.round_constants() == constants;
        Ok([Self::WIDTH_8, Self::WIDTH_12].iter().chain(&*kept).copied().find(is_same).unwrap_or_else(|| {
            let constants = (constants.to_vec(), Tables::new(width, constants)).into();
            *kept.push_mut(Self(Box::leak(Box::new(Definition { width, constants }))))
        }))
    }

    /// Elements in its state.
    pub fn width(self) -> usize {
        self.0.width
    }

    /// Its round constants, as [`with_round_constants`](Self::with_round_constants) takes them.
    pub fn round_constants(self) -> &'static [u64] {
        &self.load_constants().0
    }

    fn load_constants(self) -> &'static (Vec<u64>, Tables) {
        self.0.constants.get_or_init(|| {
            let constants = generate_round_constants(Goldilocks, self.width(), DEFAULT_PARTIAL_ROUNDS);
            let tables = Tables::new(self.width(), &constants);
            (constants, tables)
        })
    }

    fn create_sponge(self, rate: usize) -> BlockHash {
        BlockHash::Poseidon2(Sponge { permutation: self, rate })
    }

    /// The proof of work of Plonky3's `DuplexChallenger`. A witness passes if, at `witness_index` of the canonical
    /// `state`, it makes the last of the first `rate` elements of the permuted state a multiple of `2^bits`.
    pub fn create_pow_challenge(
        self,
        state: &[u64],
        witness_index: usize,
        rate: usize,
        bits: usize,
    ) -> Result<BlockPowChallenge<Goldilocks>> {
        ShapeError::ensure_equal("the number of a state's elements", self.width(), state.len())?;
        ShapeError::ensure_within("the rate of a sponge", 1, self.width(), rate)?;
        require(
            witness_index < rate,
            ShapeError::NoSuch { what: "element", index: witness_index, whole: "block", count: rate },
        )?;
        let message = state.iter().flat_map(|&element| [element as u32, (element >> 32) as u32]).collect();
        let hash = (self.create_sponge(self.width()), Goldilocks);
        Ok(BlockPowChallenge::new(
            hash,
            (message, 2 * witness_index),
            ([2 * rate - 2, 2 * rate - 1], u32::to_le),
            bits,
        ))
    }
}

impl PartialEq for GoldilocksPermutation {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for GoldilocksPermutation {}

impl Hash for GoldilocksPermutation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl fmt::Debug for GoldilocksPermutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_default = [Self::WIDTH_8, Self::WIDTH_12].contains(self);
        write!(f, "{}Goldilocks{}", if is_default { "" } else { "Custom" }, self.width())
    }
}

/// A sponge whose blocks of `rate` elements overwrite the start of the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sponge {
    permutation: GoldilocksPermutation,
    rate: usize,
}

impl Compression for Sponge {
    #[inline(always)]
    fn get_shape(self) -> BlockShape {
        let width = self.permutation.width();
        BlockShape {
            block_words: 2 * self.rate,
            state_words: 2 * width,
            initial_state: &[],
            padding_words: 0,
            min_blocks: 0,
            cost: BlockCost {
                kind: "poseidon2_goldilocks",
                cpu_seconds: 1e-6 * width as f64,
                gpu_operations: 800.0 * width as f64,
            },
        }
    }

    #[inline(always)]
    fn pad<W: BlockWord>(self, index: usize, state: &[W], _: Position<W>) -> W {
        state[index]
    }

    #[inline(always)]
    fn absorb<W: BlockWord>(self, units: impl Units<W>, state: &mut [W], block: &mut [W], _: Position<W>) {
        state[..2 * self.rate].copy_from_slice(&block[..2 * self.rate]);
        let tables = &self.permutation.load_constants().1;
        match self.permutation.width() {
            MAX_WIDTH => rounds::permute::<W, MAX_WIDTH>(tables, units, state),
            _ => rounds::permute::<W, 8>(tables, units, state),
        }
    }
}

/// Poseidon2 trees over Goldilocks. A digest is four canonical elements, and a row of no columns hashes to zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GoldilocksInstance {
    /// That of Plonky3's `PaddingFreeSponge` with a capacity of four elements. A short last block keeps the elements
    /// that it does not cover.
    pub rows: GoldilocksPermutation,
    /// That of Plonky3's `TruncatedPermutation`. Its input is both children, and then zeros.
    pub nodes: GoldilocksPermutation,
}

impl GoldilocksInstance {
    /// `goldilocks8`: Plonky3's default permutation of width 8 for rows and for nodes.
    pub const WIDTH_8: Self =
        Self { rows: GoldilocksPermutation::WIDTH_8, nodes: GoldilocksPermutation::WIDTH_8 };
    /// `goldilocks12`: the same at width 12.
    pub const WIDTH_12: Self =
        Self { rows: GoldilocksPermutation::WIDTH_12, nodes: GoldilocksPermutation::WIDTH_12 };

    fn create_source(&self) -> BlockSource<Goldilocks> {
        let rows = self.rows.create_sponge(self.rows.width() - DIGEST_ELEMENTS);
        BlockSource::new(rows, self.nodes.create_sponge(2 * DIGEST_ELEMENTS), Goldilocks)
    }
}

impl MerkleHasher for GoldilocksInstance {
    type Field = Goldilocks;

    delegate_merkle_hasher!(Goldilocks, self => self.create_source());

    fn ensure_digests(&self, digests: &[Digest]) -> Result<()> {
        let values: Vec<u64> = digests.iter().flat_map(|digest| digest.to_u64s()).collect();
        ensure_words_in_field(Goldilocks, &values, DIGEST_ELEMENTS)
    }
}

pub(super) fn programs() -> Vec<Program> {
    let forms = [(true, Layout::RowMajor), (false, Layout::ColumnMajor)];
    let list_programs = |instance: GoldilocksInstance| {
        forms.map(|(uses_fp64, layout)| {
            instance.create_source().list_programs(uses_fp64, layout, Encoding::Canonical)
        })
    };
    [GoldilocksInstance::WIDTH_8, GoldilocksInstance::WIDTH_12]
        .into_iter()
        .flat_map(list_programs)
        .flatten()
        .collect()
}
