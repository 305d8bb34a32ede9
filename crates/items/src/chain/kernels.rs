//! The GPU schedule: a thread hashes one state at a time.
//!
//! States never move. A split lists the indices of each side, and a side's kernel works in place
//! through that list, so its warps are full and there is nothing to merge. The list is the two
//! sides' counts, then the set side from the front and the clear side from the back.

use hashmill_device::{Buffer, Code, signature};
use hashmill_lanes::Word32;
use hashmill_trace::{
    Global, Program, Shared, U32, Variable, barrier, for_range, group, groups, thread, when,
};

use super::state::{Side, State, WORDS};
use super::steps::{Primitive, Step, primitives};

/// Enough threads to share the cost of filling a table, and no more than every device allows.
pub(crate) const GROUP: u32 = 256;

/// Words in the list before the indices.
pub(super) const COUNTS: usize = 2;

signature! {
    /// Lists `count` states by side. The list's counts must be zero.
    pub(super) struct Sort => SortParameters {
        states: Buffer<State>,
        count: u32,
        list: Buffer<u32>,
        mask: u32,
    }

    /// Applies a primitive to one side of `count` states, or to all.
    pub(super) struct Apply => ApplyParameters {
        states: Buffer<State>,
        count: u32,
        /// Read only for a side.
        list: Buffer<u32>,
        /// A [`side_code`].
        side: u32,
        /// The primitive's [`padded_table`].
        image: Buffer<u32>,
    }
}

/// The value of a primitive's `side` parameter. For a side, it is also the place of its count.
pub(super) fn side_code(side: Option<Side>) -> u32 {
    match side {
        Some(Side::Set) => 0,
        Some(Side::Clear) => 1,
        None => 2,
    }
}

/// Where the list keeps the index of the `rank`th state of `side`.
fn slot(list: Global<U32>, count: U32, side: U32, rank: U32) -> Global<U32> {
    list.at(COUNTS).at(side.eq(side_code(Some(Side::Set))).select(rank, count - 1 - rank))
}

fn state_at(states: Global<U32>, index: U32) -> Global<U32> {
    states.at(index.widen() * WORDS as u64)
}

pub(super) fn split() -> Code<Sort> {
    Code::trace("chain_split", GROUP, |SortParameters { states, count, list, mask }| {
        let (index, tallies) = (group() * GROUP + thread(), Shared::<U32>::new(COUNTS as u32));
        let (side, rank) = (Variable::new(U32::from(0)), Variable::new(U32::from(0)));
        let keeps_tally = thread().lt(COUNTS as u32);
        when(keeps_tally, || tallies.at(thread()).store(0.into()));
        barrier();
        when(index.lt(count), || {
            let [set, clear] = [Side::Set, Side::Clear].map(|side| U32::from(side_code(Some(side))));
            side.set((state_at(states, index).load() & mask).eq(0).select(clear, set));
            rank.set(tallies.at(side.get()).fetch_add(1));
        });
        barrier();
        // The group claims one run of each side, and its tallies become the starts of those runs.
        when(keeps_tally, || {
            let tally = tallies.at(thread());
            tally.store(list.at(thread()).fetch_add(tally.load()));
        });
        barrier();
        when(index.lt(count), || {
            slot(list, count, side.get(), (tallies.at(side.get()).load() + rank.get()).min(count - 1))
                .store(index);
        });
    })
}

/// Words that a group copies to shared memory at once. A table is padded to a multiple of this.
const TABLE_STRIDE: usize = 4 * GROUP as usize;

pub(super) fn padded_table(primitive: impl Primitive) -> Vec<u32> {
    let mut table = primitive.table();
    table.resize(table.len().next_multiple_of(TABLE_STRIDE), 0);
    table
}

/// The host never learns a side's size, so the threads of any launch stride over it.
pub(super) fn apply(primitive: impl Primitive) -> Code<Apply> {
    let table_len = padded_table(primitive).len();
    Code::trace(
        &format!("chain_{}", primitive.name()),
        GROUP,
        |ApplyParameters { states, count, list, side, image }| {
            let (first, is_side, len) = (group() * GROUP, side.ne(side_code(None)), Variable::new(count));
            // The caller owns the list's memory, so nothing read from it is trusted as a bound.
            when(is_side, || len.set(list.at(side).load().min(count)));
            let table = Shared::new(table_len as u32);
            if table_len > 0 {
                when(first.lt(len.get()), || {
                    let (from, to) = (image.read_only().at(thread() * 4), table.at(thread() * 4));
                    for start in (0..table_len).step_by(TABLE_STRIDE) {
                        to.at(start as u32).store_vector(from.at(start).load_vector::<4>());
                    }
                });
                barrier();
            }
            for_range(first + thread(), len.get(), groups() * GROUP, |rank| {
                let index = Variable::new(rank);
                when(is_side, || index.set(slot(list, count, side, rank).load().min(count - 1)));
                let state = state_at(states, index.get());
                state.store_vector(primitive.trace(&state.load_vector(), table));
            });
        },
    )
    .with_resident_groups(2)
}

/// Every kernel that `steps` needs.
pub(crate) fn programs<P: Primitive>(steps: &[Step<P>]) -> Vec<Program> {
    primitives(steps)
        .into_iter()
        .map(|primitive| apply(primitive).program())
        .chain([split().program()])
        .collect()
}
