//! The order of the rounds, for any arithmetic.

use std::ops::Range;

use hashmill_field::Encoding;
use hashmill_lanes::Word;

use super::arithmetic::{Arithmetic, State};
use super::external::external;
use super::internal::partial_rounds;
use super::parameters::{HALF_ROUNDS, WIDEST};

/// Puts word `index` of the input into `state`.
#[inline(always)]
pub(crate) fn enter<A: Arithmetic>(
    arithmetic: &A,
    state: &mut State<A>,
    index: usize,
    word: A::Word,
    encoding: Encoding,
) {
    state[index] = arithmetic.enter(word, encoding, A::Word::splat(arithmetic.constants().entry[index]));
}

/// Permutes a state whose elements have all been through [`enter`]. [`Arithmetic::leave`] turns those
/// that are required back into words.
#[inline(always)]
pub(crate) fn permute<A: Arithmetic>(arithmetic: &A, state: &mut State<A>, scratch: &mut State<A>) {
    let constants = arithmetic.constants();
    let (width, block) = (constants.parameters.width.min(WIDEST), constants.parameters.block);
    // As a loop, the CPU's code for the two halves is compiled once.
    let (mut elements, mut mixed) = (state, scratch);
    for rounds in [0..HALF_ROUNDS, HALF_ROUNDS + 1..2 * HALF_ROUNDS] {
        let is_first_half = rounds.start == 0;
        full_rounds(arithmetic, rounds, elements, mixed);
        external(arithmetic, block, &elements[..width], mixed, false);
        (elements, mixed) = (mixed, elements);
        if is_first_half {
            partial_rounds(arithmetic, mixed[0], elements, mixed);
            for input in &mut mixed[..width] {
                *input = arithmetic.before_sbox(*input);
            }
            let addends = &constants.full[HALF_ROUNDS];
            arithmetic.sboxes(
                &mut elements[..width],
                mixed,
                #[inline(always)]
                |i| A::Word::splat(addends[i]),
            );
        }
    }
}

/// Each round here is the external layer that ends the round before, then its own S-boxes.
#[inline(always)]
fn full_rounds<A: Arithmetic>(
    arithmetic: &A,
    rounds: Range<usize>,
    state: &mut State<A>,
    scratch: &mut State<A>,
) {
    let constants = arithmetic.constants();
    let width = constants.parameters.width.min(WIDEST);
    let in_one_loop = if arithmetic.unrolls_full_rounds() { 1 } else { rounds.len() };
    for first in rounds.step_by(in_one_loop) {
        A::Element::repeat(
            first..first + in_one_loop,
            state,
            #[inline(always)]
            |round, state| {
                external(arithmetic, constants.parameters.block, &state[..width], scratch, true);
                arithmetic.apply_full_sboxes(&mut state[..width], scratch, round);
            },
        );
    }
}
