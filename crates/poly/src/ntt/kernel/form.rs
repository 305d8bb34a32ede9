//! What a pass's kernel depends on, its shared memory, and its parameters.

use hashmill_device::{Buffer, Code, signature};
use hashmill_field::{Goldilocks, LaneWord, PrimeField};
use hashmill_trace::WARP;

use super::{Tile, shifts};
use crate::ntt::lanes::MAX_COSETS;

/// Whether the rounds of `field` are [`shifts`], and not butterflies.
pub(in crate::ntt) fn uses_shifts(field: impl PrimeField) -> bool {
    field.modulus().into() == Goldilocks.modulus()
}

/// The most stages in a pass. With more, a thread's values would not fit its registers.
pub(in crate::ntt) const MAX_STAGES: usize = 12;

/// A pass's `Exit`, without its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ntt) enum Way {
    InOrder,
    Reversed,
    Cosets,
}

/// All that a kernel depends on. Sizes, strides, roots and shifts are arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ntt) struct Shape<F> {
    pub field: F,
    pub stages: u32,
    /// Lanes in a group, a power of two.
    pub lanes: u32,
    /// How many neighbouring lanes are side by side in the input and in the output, at most.
    pub runs: [u32; 2],
    pub spans_tiles: bool,
    pub is_first: bool,
    /// Whether it ends its network, so that a row has no low bits.
    pub is_last: bool,
    pub is_final: bool,
    pub unshifts: bool,
    pub way: Way,
    /// Whether a bridge has space to list one coset's twiddles while it uses another's.
    pub has_second_list: bool,
    /// Whether there is space to list only the first round's twiddles.
    pub has_short_list: bool,
    /// For shifts: whether its own stages are those of an inverse, and whether all their first round's factors are 1.
    pub is_inverse: bool,
    pub is_unshifted: bool,

    pub resident_groups: u32,
}

impl<F: PrimeField> Shape<F> {
    /// Words in one cache line, and in one access to all banks of shared memory.
    pub const LINE: u32 = WARP / F::Word::LIMBS as u32;

    /// The stages of the two rounds.
    pub fn rounds(self) -> [u32; 2] {
        [self.stages.div_ceil(2), self.stages / 2]
    }

    pub fn group_size(self) -> u32 {
        self.lanes << self.rounds()[1]
    }

    /// Lanes that alternate word by word in shared memory, and the words that each such set takes. The
    /// padding puts the threads of a warp in different banks, in either order of threads.
    pub(super) fn strips(self) -> (u32, u32) {
        let run = self.runs[0].min(self.runs[1]);
        let rows = (1 << self.stages) + (1 << self.rounds()[1]);
        let padding = (Self::LINE / self.lanes).max(1) * run % Self::LINE;
        (run, (rows * run).next_multiple_of(Self::LINE) + padding)
    }

    /// Lists of twiddles in shared memory.
    pub(super) fn lists(self) -> u32 {
        if self.way == Way::Cosets { 1 + u32::from(self.has_second_list) } else { (!self.spans_tiles).into() }
    }

    /// The twiddles of so many stages are in a list. Threads work out the others for themselves.
    pub(super) fn listed_stages(self) -> u32 {
        if self.has_short_list { self.rounds()[0] } else { self.stages }
    }

    /// For shifts: the most cosets that a group has lists for.
    pub(super) fn count_coset_lists(self) -> u32 {
        if self.way == Way::Cosets { MAX_COSETS as u32 } else { 0 }
    }

    pub(super) fn list_words(self) -> u32 {
        if uses_shifts(self.field) {
            shifts::count_list_words(self.rounds(), !self.has_short_list, self.count_coset_lists())
        } else {
            2 << self.listed_stages()
        }
    }

    pub fn shared_bytes(self) -> u32 {
        let (run, words) = self.strips();
        size_of::<F::Word>() as u32 * (self.lanes / run * words + WARP + self.lists() * self.list_words())
    }

    pub fn code(self) -> Code<Tiles> {
        Code::trace("ntt_pass", self.group_size(), |given| Tile::new(self, given).pass())
            .with_resident_groups(self.resident_groups)
    }
}

signature! {
    /// One pass. Groups are numbered through the `chunks` of one set of lanes, then through the sets, and
    /// then through the batches of a bridge's cosets.
    pub(in crate::ntt) struct Tiles => TilesParameters {
        from: Buffer<u32>,
        from_strides: [u32; 2],
        to: Buffer<u32>,
        to_strides: [u32; 2],
        columns: u32,
        span: u32,
        index_bits: u32,
        chunks: u32,
        /// The logarithm of the number of sets.
        set_bits: u32,
        depth: u32,
        low: u32,
        /// A direction's table and the shift's part in each stage's twiddles, for the pass's own stages and
        /// for those of a bridge's cosets.
        tables: [Buffer<u32>; 2],
        shifts: [[u64; MAX_STAGES]; 2],
        cosets: u32,
        /// A first pass multiplies by this prepared factor. Its first stage's shift includes it.
        entry: [u64; 2],
        /// A first pass sets it to 1 if a word is not below p.
        outside: Buffer<u32>,
        /// The word whose powers undo an inverse's shift.
        unshift: u64,
        /// A group prefetches the input of the one that is this many later.
        lead: u32,
        /// Zero and the modulus, which the compiler must not know.
        offsets: [u32; 2],
    }
}
