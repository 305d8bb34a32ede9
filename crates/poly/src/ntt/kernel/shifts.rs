//! The rounds of Goldilocks: one product for each value, and then a [transform of shifts](crate::ntt::limbs).
//!
//! All stages of a block are its plain transform, after value `i` is multiplied by `t^i`. That `t` is the twiddle of the
//! block's first descendant in the last of those stages. A tile's list in shared memory has three parts, and so has
//! that of each coset of a bridge:
//!
//! | Part | Entry | Written |
//! |---|---|---|
//! | First | `t^i` for the first round | Before the first barrier |
//! | Bases | `t^i` for the first block of the second round | Before the first barrier |
//! | Second | `t^i` for every block of that round: a base, times a constant from the direction's table | Before the exchange |

use hashmill_field::{Fp, LaneWord, PrimeField};
use hashmill_lanes::Word32;
use hashmill_trace::{Shared, U32, U64, barrier, for_range, thread, when};

use super::{Holding, Position, Results, Tile, Traced, Values, Way};
use crate::ntt::limbs::{self, Limbs, MAX_LOG_LEN};
use crate::ntt::twiddles::{get_block_powers_offset, table_offsets};

/// Words after each thread's entries of the second part, which put neighbouring threads in different banks.
const PADDING: u32 = 2;

/// The words of a first part and its bases.
fn count_power_words(first_round: u32) -> u32 {
    2 << first_round
}

/// The words of a group's lists, for rounds of so many stages. Each of its cosets has its own first part and bases.
pub(super) fn count_list_words([first, second]: [u32; 2], has_second_part: bool, coset_count: u32) -> u32 {
    (1 + coset_count) * count_power_words(first)
        + if has_second_part { ((1 << first) + PADDING) << second } else { 0 }
}

fn widen<F: PrimeField>(word: Traced<F>) -> U64 {
    U32::pack(F::Word::get_limb(word, 0), F::Word::get_limb(word, 1))
}

/// `base^exponent`, from `powers` of `base` that are known so far. It computes each power at most once.
fn compute_power<F: PrimeField>(powers: &mut [Option<Fp<U32, F>>], exponent: usize) -> Fp<U32, F> {
    powers[exponent].unwrap_or_else(|| {
        let part = 1 << (exponent - 1).ilog2();
        let product = compute_power(powers, part) * compute_power(powers, exponent - part);
        *powers[exponent].insert(product)
    })
}

impl<F: PrimeField> Tile<F> {
    /// The first part of list `number`, which its bases follow. List 0 is the tile's own, and the others are its cosets'.
    fn locate_powers(&self, number: U32) -> Shared<Traced<F>> {
        self.twiddles.at(number * count_power_words(self.shape.rounds()[0]))
    }

    /// The second part, which all lists share.
    fn locate_second_part(&self) -> Shared<Traced<F>> {
        self.locate_powers((1 + self.shape.count_coset_lists()).into())
    }

    fn has_second_part(&self, network: usize) -> bool {
        network == 1 || !(self.shape.spans_tiles || self.shape.has_short_list)
    }

    /// The factors of the twiddle of block `index` in a stage of `network` whose shift has the part `shift`.
    fn fetch_factors(&self, network: usize, index: U32, shift: U64) -> [Fp<U32, F>; 3] {
        let [low, high] = table_offsets::<U32, F>(index).map(|offset| self.table_entry(network, offset));
        [Fp::from_word(self.shape.field, F::Word::truncate_lanes::<U32>(shift)), high, low]
    }

    /// The factors of the `t` of entry `index` of the first part and the bases of `tile`.
    pub(super) fn fetch_base(&self, network: usize, tile: U32, index: U32) -> [Fp<U32, F>; 3] {
        let ([first, second], shifts) = (self.shape.rounds(), self.given.shifts[network]);
        let ([first_stage, last_stage], is_base) =
            ([first, first + second].map(|end| end.saturating_sub(1)), index.ge(1u32 << first));
        let shift = is_base.select(shifts[last_stage as usize], shifts[first_stage as usize]);
        self.fetch_factors(network, tile << is_base.select(U32::from(last_stage), first_stage.into()), shift)
    }

    /// Writes that entry of `list`.
    fn list_power(&self, network: usize, list: U32, [shift, high, low]: [Fp<U32, F>; 3], index: U32) {
        let (first, field, mut square) = (self.shape.rounds()[0], self.shape.field, shift * high * low);
        let (is_base, exponent) = (index.ge(1u32 << first), index & ((1u32 << first) - 1));
        // The bases carry a first pass's factor.
        let one = Fp::<U32, F>::constant(field, 1.into()).word();
        let factor = if self.shape.is_first && network == 0 {
            F::Word::truncate_lanes::<U32>(self.given.entry[0])
        } else {
            one
        };
        let mut power = Fp::from_word(field, is_base.select(factor, one));
        for bit in 0..first {
            power = power * Fp::from_word(field, (exponent >> bit & 1).eq(1).select(square.word(), one));
            square = square * square;
        }
        self.locate_powers(list).at(index).store(power.word());
    }

    /// Writes the first part and the bases of every list. The first threads take the tile's, and the last its cosets'.
    pub(super) fn list_powers(&self, fetched: Option<[Fp<U32, F>; 3]>, first_coset: U32) {
        let (len, threads) = (count_power_words(self.shape.rounds()[0]), self.shape.group_size());
        if let Some(factors) = fetched {
            when(thread().lt(len), || self.list_power(0, 0.into(), factors, thread()));
        }
        if self.shape.way == Way::Cosets {
            for_range(U32::from(threads - 1) - thread(), self.given.cosets * len, threads, |index| {
                let (coset, index) = (index / len, index % len);
                self.list_power(1, coset + 1, self.fetch_base(1, first_coset + coset, index), index);
            });
        }
    }

    /// Writes the second part from the bases.
    fn list_second_part(&self, network: usize, list: U32) {
        let ([first, second], threads, len) =
            (self.shape.rounds(), self.shape.group_size(), 1u32 << self.shape.stages);
        let exponent = thread() & ((1u32 << second) - 1);
        let base =
            Fp::from_word(self.shape.field, self.locate_powers(list).at(exponent + (1u32 << first)).load());
        for index in (0..len).step_by(threads as usize).map(|start| thread() + start) {
            when(index.lt(len) | (threads <= len), || {
                let offset = (index >> second << MAX_LOG_LEN) + (exponent << (MAX_LOG_LEN - second));
                let twiddle = base * self.table_entry(network, offset + get_block_powers_offset::<F>());
                self.locate_second_part().at(index + (index >> first) * PADDING).store(twiddle.word());
            });
        }
    }

    /// Transforms each block of `2^stages` of `values`, after multiplying value `i` by any factor that `get_factor` gives.
    fn transform_blocks(
        &self,
        network: usize,
        values: &Values<F>,
        stages: u32,
        mut get_factor: impl FnMut(usize) -> Option<Traced<F>>,
    ) -> Results<F> {
        let (len, is_inverse, field) = (1 << stages, self.shape.is_inverse && network == 0, self.shape.field);
        let start_block = |first: usize| {
            limbs::transform::<U32>(len, is_inverse, &mut |index| {
                let word = widen::<F>(values[first + index].word());
                get_factor(first + index).map_or_else(
                    || Limbs::from_word(word),
                    |factor| Limbs::from_product(word, widen::<F>(factor)),
                )
            })
        };
        let blocks: Vec<_> = (0..values.len()).step_by(len).map(start_block).collect();
        Box::new(
            blocks
                .into_iter()
                .flatten()
                .map(move |word| Fp::from_word(field, F::Word::truncate_lanes::<U32>(word)).into()),
        )
    }

    /// A round whose factors are listed from `list` on. The first of each block is 1 unless `scales_all`.
    fn run_listed_blocks(
        &self,
        network: usize,
        values: &Values<F>,
        stages: u32,
        list: Shared<Traced<F>>,
        scales_all: bool,
    ) -> Results<F> {
        let mut pairs = vec![None; values.len().div_ceil(2)];
        self.transform_blocks(network, values, stages, |index| {
            let load_pair = || list.at((index / 2 * 2) as u32).load_vector::<2>();
            (scales_all || index % (1 << stages) > 0)
                .then(|| pairs[index / 2].get_or_insert_with(load_pair)[index % 2])
        })
    }

    /// A round that ends before stage `end`, in which the thread computes its own factors for the descendants of `block`.
    fn run_derived_blocks(&self, values: &Values<F>, stages: u32, block: U32, end: u32) -> Results<F> {
        let shift = self.given.shifts[0][end.saturating_sub(1) as usize];
        let [shift, high, low] =
            self.fetch_factors(0, block << self.shape.rounds()[0].saturating_sub(1), shift);
        let first = shift * high * low;
        let mut powers = vec![None; values.len() + 1];
        for (block, powers) in (0..).zip(powers.chunks_exact_mut(1 << stages)).filter(|_| stages > 0) {
            powers[1] = Some(if block == 0 {
                first
            } else {
                first * self.table_entry(0, U32::from(block << (stages - 1)))
            });
        }
        self.transform_blocks(0, values, stages, |index| {
            let exponent = index % (1 << stages);
            (exponent > 0).then(|| compute_power(&mut powers[index - exponent..], exponent).word())
        })
    }

    /// The first round, after the barrier that follows [`list_powers`](Self::list_powers).
    pub(super) fn run_first_shifts(
        &self,
        network: usize,
        values: &Values<F>,
        tile: U32,
        list: U32,
    ) -> Results<F> {
        let first = self.shape.rounds()[0];
        if self.has_second_part(network) {
            self.list_second_part(network, list);
        }
        match network {
            0 if self.shape.spans_tiles => self.run_derived_blocks(values, first, tile, first),
            0 if self.shape.is_unshifted => self.transform_blocks(network, values, first, |_| None),
            _ => self.run_listed_blocks(network, values, first, self.locate_powers(list), false),
        }
    }

    /// The second round, on run `part` of `tile`.
    pub(super) fn run_second_shifts(
        &self,
        network: usize,
        values: &Values<F>,
        tile: U32,
        part: U32,
    ) -> Results<F> {
        let [first, second] = self.shape.rounds();
        if !self.has_second_part(network) {
            return self.run_derived_blocks(values, second, tile << second | part, self.shape.stages);
        }
        let list = self.locate_second_part().at(part * ((1u32 << first) + PADDING));
        self.run_listed_blocks(network, values, second, list, self.shape.is_first && network == 0)
    }

    /// Takes the `coefficients` through the first stages of `coset`, which is number `iteration` of this group's.
    pub(super) fn extend_by_shifts(
        &self,
        coefficients: &Values<F>,
        at: Position,
        coset: U32,
        iteration: U32,
    ) -> Results<F> {
        // After this barrier every thread is done with the elements and the second part of the last iteration.
        barrier();
        let results = self.run_first_shifts(1, coefficients, coset, iteration + 1);
        let values =
            self.exchange(results, (at, Holding::Spread), (at, Holding::Run), self.shape.rounds()[0]);
        self.run_second_shifts(1, &values, coset, at.part)
    }
}
