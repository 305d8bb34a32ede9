//! The partial rounds, and the saving in them where a diagonal holds both `d` and `-d`.
//!
//! Two such elements `a` and `b` reach the S-box only through the sum `s`, and so only through their
//! mean `m`. A round takes the mean to `s + d (a - b) / 2`, and that half difference to `d m`. So
//! `m[r + 1] = s[r] + d^2 m[r - 1]`: one product and one term of the sum serve both elements. From the
//! first partial round to the last, a pair's elements hold its latest mean and the one before. Each new
//! mean replaces the older of the two, so the elements swap their roles in every round.

use hashmill_lanes::Word;

use super::arithmetic::{Arithmetic, State};
use super::diagonal::{Pair, Schedule, Terms};

/// Takes `state` from the external layer through all partial rounds, and writes the inputs of the
/// next S-boxes to `results`. `spent` is as for [`Arithmetic::sbox`], and so are the elements left in
/// `state`.
#[inline(always)]
pub(super) fn partial_rounds<A: Arithmetic>(
    arithmetic: &A,
    spent: A::Element,
    state: &mut State<A>,
    results: &mut State<A>,
) {
    let constants = arithmetic.constants();
    let (internal, zero) = (&constants.internal, A::Word::splat(constants.zero));
    let total = single_elements(
        arithmetic,
        A::Word::splat(constants.partial.first),
        Some(spent),
        &internal.all_elements,
        state,
    );
    for &Pair { elements: [a, b], half_d, .. } in &internal.pairs {
        let [sum, difference] = arithmetic.butterfly(state[a], state[b]);
        state[a] = arithmetic.diagonal(half_d, difference, total, true);
        state[b] = arithmetic.diagonal(internal.half, sum, zero, true);
    }

    let Schedule { iterations, rounds_per_iteration, last, .. } = &constants.partial;
    A::Element::repeat(
        0..iterations.len(),
        state,
        #[inline(always)]
        |iteration, state| {
            for round in 0..*rounds_per_iteration {
                later_round(arithmetic, A::Word::entry(iterations, iteration, round), round, state);
            }
        },
    );
    if let Some(addend) = *last {
        later_round(arithmetic, A::Word::splat(addend), 0, state);
    }

    for &(element, _) in &internal.singles {
        results[element] = state[element];
    }
    let latest = usize::from(last.is_some());
    for &Pair { elements, d, .. } in &internal.pairs {
        let half_difference = arithmetic.diagonal(d, state[elements[1 - latest]], zero, false);
        [results[elements[0]], results[elements[1]]] =
            arithmetic.butterfly(state[elements[latest]], half_difference);
    }
}

/// `latest` says which element of each pair has its latest mean.
#[inline(always)]
fn later_round<A: Arithmetic>(arithmetic: &A, addend: A::Word, latest: usize, state: &mut State<A>) {
    let internal = &arithmetic.constants().internal;
    let total = single_elements(arithmetic, addend, None, &internal.with_means[latest], state);
    for &Pair { elements, d_squared, .. } in &internal.pairs {
        let older = elements[1 - latest];
        state[older] = arithmetic.diagonal(d_squared, state[older], total, false);
    }
}

/// A round for all elements but the pairs, for which it returns the sum. The first round follows the
/// external layer, and gets an element from before that.
#[inline(always)]
fn single_elements<A: Arithmetic>(
    arithmetic: &A,
    addend: A::Word,
    before_mixing: Option<A::Element>,
    terms: &Terms,
    state: &mut State<A>,
) -> A::Word {
    let internal = &arithmetic.constants().internal;
    let (spent, mixed) = (before_mixing.unwrap_or(state[0]), before_mixing.is_some());
    state[0] = arithmetic.sbox(spent, arithmetic.before_sbox(state[0]), addend);
    let total = arithmetic.total(state, terms, mixed);
    for &(element, by) in &internal.singles {
        state[element] = arithmetic.diagonal(by, state[element], total, mixed);
    }
    total
}
