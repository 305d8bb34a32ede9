//! One permutation on several threads of a warp, each with one block of four elements.
//!
//! That takes three times the instructions, but each thread has fewer of them to wait for. So it serves the
//! top of a tree, where a level cannot start before the last has ended and most of a GPU is idle.
//!
//! The arithmetic and the moved round constants are those of one thread's rounds. Only two steps
//! reach across blocks: the external layer's sums of each position, and a partial round's sum of all elements.

use std::array::from_fn;

use hashmill_field::Encoding;
use hashmill_lanes::{Word, Word32};
use hashmill_trace::{Integer, U32, U64, WARP, thread};

use super::arithmetic::Arithmetic;
use super::diagonal::Terms;
use super::external::{Linear, multiply_blocks};
use super::fp64::{Factor, Fp64};
use super::integer;
use super::parameters::{HALF_ROUNDS, Parameters};

/// Elements in a block of the external layer.
pub(crate) const BLOCK: usize = 4;

/// Neighbouring threads that share a permutation. Those beyond its last block are idle.
pub(crate) fn threads_each(parameters: &Parameters) -> u32 {
    (parameters.width / BLOCK).next_power_of_two() as u32
}

/// What threads that share a permutation need of an arithmetic, beside one thread's steps.
pub(crate) trait SpreadArithmetic: Arithmetic<Word = U32, Element: Integer> {
    /// The `element` of the thread `lane`. `is_word` says that it comes from an S-box or from the entry.
    fn shuffle(element: Self::Element, lane: U32, is_word: bool) -> Self::Element;

    /// The precomputed part of a product with the constant `by`.
    fn precompute_quotient(&self, by: u32) -> Self::Element;

    /// `by * x + total`, for a constant that differs between threads. The result can be added.
    fn multiply_add(&self, x: Self::Element, by: (U32, Self::Element), total: U32) -> Self::Element;

    /// [`Arithmetic::total`], from the S-box's result and the sum of the `others`.
    fn finish_total(&self, powered: Self::Element, others: Self::Element) -> U32;
}

impl SpreadArithmetic for Fp64<U32> {
    fn shuffle(element: U64, lane: U32, is_word: bool) -> U64 {
        let low = U32::low(element).shuffle(lane);
        if is_word { low.widen() } else { U32::pack(low, U32::high(element).shuffle(lane)) }
    }

    fn precompute_quotient(&self, by: u32) -> U64 {
        self.constant(by).over_p
    }

    fn multiply_add(&self, x: U64, (word, over_p): (U32, U64), total: U32) -> U64 {
        U32::low(self.mul_add(x, Factor { word, over_p }, total)).widen()
    }

    fn finish_total(&self, powered: U64, others: U64) -> U32 {
        self.total(&[powered, others], &Terms { once: vec![1], twice: Vec::new() }, true)
    }
}

impl SpreadArithmetic for integer::Integer<'_, U32> {
    fn shuffle(element: U32, lane: U32, _: bool) -> U32 {
        element.shuffle(lane)
    }

    fn precompute_quotient(&self, by: u32) -> U32 {
        self.constants().parameters.field.multiplier(by).quotient.into()
    }

    fn multiply_add(&self, x: U32, (by, quotient): (U32, U32), total: U32) -> U32 {
        self.add(self.constants().parameters.field.splat().scale(x, by, quotient), total)
    }

    fn finish_total(&self, powered: U32, others: U32) -> U32 {
        self.add(powered, others)
    }
}

/// This thread's part of a permutation. Every thread of the group must do the same with it.
pub(crate) struct Spread<'a, A: SpreadArithmetic> {
    arithmetic: &'a A,
    /// The lane of the permutation's first thread, and how far this one is from it.
    first_lane: U32,
    pub block: U32,
    /// Its elements' constants: at the entry, in each full round, and in the diagonal.
    entry: [U32; BLOCK],
    full: [[U32; BLOCK]; 2 * HALF_ROUNDS],
    diagonal: [(U32, A::Element); BLOCK],
}

/// The four of `block`, out of one value for each of `width` elements.
fn select_block<V: Integer>(block: U32, width: usize, value: impl Fn(usize) -> V) -> [V; BLOCK] {
    let pick =
        |i: usize, rest: V, other: usize| block.eq(other as u32).select(value(other * BLOCK + i), rest);
    from_fn(|i| (1..width / BLOCK).fold(value(i), |rest, other| pick(i, rest, other)))
}

impl<'a, A: SpreadArithmetic> Spread<'a, A> {
    pub fn new(arithmetic: &'a A) -> Self {
        let constants = arithmetic.constants();
        let (threads, width) = (threads_each(constants.parameters), constants.parameters.width);
        let (block, diagonal) = (thread() & (threads - 1), constants.parameters.diagonal());
        let words = |all: &[u32]| select_block(block, width, |element| U32::from(all[element]));
        let (by, quotients) = (
            words(&diagonal),
            select_block(block, width, |element| arithmetic.precompute_quotient(diagonal[element])),
        );
        Self {
            first_lane: thread() & (WARP - threads),
            entry: words(&constants.entry),
            full: constants.full.map(|round| words(&round)),
            diagonal: from_fn(|i| (by[i], quotients[i])),
            arithmetic,
            block,
        }
    }

    /// The permutation of Montgomery words, of which this thread has one block.
    pub fn permute(&self, words: [U32; BLOCK]) -> [U32; BLOCK] {
        let (arithmetic, mix) = (self.arithmetic, |elements| self.external(elements));
        let mut elements = from_fn(|i| arithmetic.enter(words[i], Encoding::Montgomery, self.entry[i]));
        for (round, addends) in self.full.iter().enumerate() {
            let inputs =
                if round == HALF_ROUNDS { self.partial_rounds(mix(elements)) } else { mix(elements) };
            elements =
                from_fn(|i| arithmetic.sbox(elements[i], arithmetic.before_sbox(inputs[i]), addends[i]));
        }
        mix(elements).map(|element| arithmetic.leave(element))
    }

    /// `start` plus what each block of the permutation has `at` its lane. The terms are added as a tree, which is
    /// sooner done than a chain.
    fn sum_of_blocks(&self, start: Option<A::Element>, at: impl Fn(U32) -> A::Element) -> A::Element {
        let blocks = (self.arithmetic.constants().parameters.width / BLOCK) as u32;
        let mut terms: Vec<_> =
            start.into_iter().chain((0..blocks).map(|block| at(self.first_lane + block))).collect();
        while terms.len() > 1 {
            terms = terms
                .chunks(2)
                .map(|pair| pair[1..].iter().fold(pair[0], |a, &b| self.arithmetic.add(a, b)))
                .collect();
        }
        terms[0]
    }

    /// The layer is linear, so the sums over the blocks can come first, while each element is still one word.
    fn external(&self, elements: [A::Element; BLOCK]) -> [A::Element; BLOCK] {
        let sums =
            elements.map(|element| self.sum_of_blocks(Some(element), |lane| A::shuffle(element, lane, true)));
        let mut mixed = [sums];
        multiply_blocks(self.arithmetic, self.arithmetic.constants().parameters.block, &[sums], &mut mixed);
        mixed[0]
    }

    /// Every thread keeps its own copy of the first element. So no exchange waits for its S-box, and the sum of
    /// the other elements is made meanwhile.
    fn partial_rounds(&self, [a, b, c, d]: [A::Element; BLOCK]) -> [A::Element; BLOCK] {
        let (arithmetic, has_first, zero) =
            (self.arithmetic, self.block.eq(0), A::Element::splat(Default::default()));
        let addends: Vec<_> = arithmetic.constants().partial.addends().map(|addend| [addend]).collect();
        let (_, first_multiplier) = arithmetic.constants().internal.singles[0];
        let mut state = [A::shuffle(a, self.first_lane, false), a, b, c, d];
        A::Element::repeat(0..addends.len(), &mut state, |round, [first, elements @ ..]| {
            let [a, b, c, d] = *elements;
            let own = arithmetic.add(arithmetic.add(has_first.select(zero, a), b), arithmetic.add(c, d));
            let others = self.sum_of_blocks(None, |lane| A::shuffle(own, lane, false));
            let powered =
                arithmetic.sbox(zero, arithmetic.before_sbox(*first), U32::entry(&addends, round, 0));
            let total = arithmetic.finish_total(powered, others);
            *first = arithmetic.diagonal(first_multiplier, powered, total, false);
            *elements = from_fn(|i| arithmetic.multiply_add(elements[i], self.diagonal[i], total));
        });
        let [first, a, b, c, d] = state;
        [has_first.select(first, a), b, c, d]
    }
}
