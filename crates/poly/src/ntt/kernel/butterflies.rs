//! The rounds of a 31-bit field: a butterfly for each pair of values in each stage.
//!
//! A list in shared memory has the two words of every twiddle, as a heap: block `j` of stage `s` is at `2^s + j`.

use hashmill_field::{Factor, Fp, LaneWord, PrimeField};
use hashmill_lanes::Word32;
use hashmill_trace::{Shared, U32, barrier, thread, when};

use super::{Holding, Position, Results, Tile, Traced, Values};
use crate::ntt::butterflies::stage;
use crate::ntt::twiddles::{leading_twiddles, table_offsets};

impl<F: PrimeField> Tile<F> {
    /// The three factors of each twiddle of `tile` that this thread lists. Loading them is apart from
    /// using them, so that other work can go between.
    pub(super) fn fetch_twiddles(&self, network: usize, tile: U32) -> Vec<[Fp<U32, F>; 3]> {
        let (len, threads, shifts) = (
            1u32 << self.shape.listed_stages(),
            self.shape.group_size(),
            self.given.shifts[network].map(F::Word::truncate_lanes::<U32>),
        );
        let factors = |first: u32| {
            let node = (thread() + first).max(1).min((len - 1).into());
            // Beyond the first iteration, all threads are in one stage.
            let (stage, shift) = if first == 0 {
                let (stage, last) = (node.ilog2(), threads.min(len).ilog2());
                (
                    stage,
                    (1..last)
                        .fold(shifts[0], |shift, each| stage.eq(each).select(shifts[each as usize], shift)),
                )
            } else {
                (first.ilog2().into(), shifts[first.ilog2() as usize])
            };
            // A tile's blocks never carry into the second table's bits.
            let [_, high] = table_offsets::<U32, F>(tile << stage);
            let [low, _] = table_offsets::<U32, F>(((tile - 1) << stage) + node);
            [
                Fp::from_word(self.shape.field, shift),
                self.table_entry(network, high),
                self.table_entry(network, low),
            ]
        };
        (0..len).step_by(threads as usize).filter(|_| len > 1).map(factors).collect()
    }

    pub(super) fn list(&self, number: U32) -> Shared<Traced<F>> {
        self.twiddles.at(number * self.shape.list_words())
    }

    /// Writes what was fetched to `list`, which can be used after the next barrier.
    pub(super) fn list_twiddles(&self, list: Shared<Traced<F>>, fetched: Vec<[Fp<U32, F>; 3]>) {
        let (len, threads) = (1u32 << self.shape.listed_stages(), self.shape.group_size());
        for (iteration, [shift, high, low]) in (0..).zip(fetched) {
            let (node, twiddle) = (thread() + iteration * threads, (shift * high * low).prepare_factor());
            let store = || list.at(node * 2).store_vector(twiddle.0);
            if threads > len { when(node.lt(len), store) } else { store() }
        }
    }

    /// A round with listed twiddles. `node` is the heap's number for the block that the thread holds.
    pub(super) fn listed_round(
        &self,
        list: Shared<Traced<F>>,
        values: &mut Values<F>,
        node: U32,
        first_stage: u32,
    ) {
        for level in first_stage..self.shape.rounds()[0] {
            let start = list.at(node << (level + 1));
            let words: Vec<Traced<F>> = match level {
                0 => start.load_vector::<2>().into(),
                _ => {
                    (0..1u32 << (level - 1)).flat_map(|pair| start.at(4 * pair).load_vector::<4>()).collect()
                }
            };
            stage(values, 1 << level, self.given.offsets, |block| {
                Factor([words[2 * block], words[2 * block + 1]])
            });
        }
    }

    /// A round that ends before stage `end`, in which the thread works out its own twiddles, for the
    /// descendants of `block`.
    pub(super) fn derived_round(&self, values: &mut Values<F>, block: U32, first_stage: u32, end: u32) {
        let (field, entry) = (self.shape.field, |position| self.table_entry(0, position).word());
        let shift = Fp::from_word(
            field,
            F::Word::truncate_lanes::<U32>(self.given.shifts[0][end.saturating_sub(1) as usize]),
        );
        let leading = leading_twiddles(field, entry, shift, block, self.shape.rounds()[0]);
        for (level, &first) in leading.iter().enumerate().skip(first_stage as usize) {
            let twiddle = |block: usize| {
                if block == 0 { first } else { first * self.table_entry(0, (block as u32).into()) }
            };
            stage(values, 1 << level, self.given.offsets, |block| twiddle(block).prepare_factor());
        }
    }

    /// Takes `values` through the first stages of `coset`, which is number `iteration` of this group's.
    pub(super) fn extend_by_butterflies(
        &self,
        mut values: Values<F>,
        at: Position,
        coset: U32,
        iteration: U32,
    ) -> Results<F> {
        let [first, second] = self.shape.rounds();
        let list = if self.shape.has_second_list { self.list((iteration + 1) & 1) } else { self.twiddles };
        // After either first barrier, every thread is done with the elements and the twiddles of the last iteration.
        if self.shape.has_second_list {
            self.listed_round(list, &mut values, 1.into(), 0);
            barrier();
            let list_next =
                || self.list_twiddles(self.list(iteration & 1), self.fetch_twiddles(1, coset + 1));
            when((iteration + 1).lt(self.given.cosets), list_next);
        } else {
            let fetched = self.fetch_twiddles(1, coset);
            barrier();
            self.list_twiddles(list, fetched);
            barrier();
            self.listed_round(list, &mut values, 1.into(), 0);
        }
        let mut values = self.exchange(values, (at, Holding::Spread), (at, Holding::Run), first);
        self.listed_round(list, &mut values, at.part + (1 << second), first - second);
        Box::new(values.into_iter())
    }
}
