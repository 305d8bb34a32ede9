//! The rounds over Goldilocks, for any word.
//!
//! Between S-boxes an element is `low + 2^32 * high`, with two signed halves that have bits to spare. So the linear
//! layers need no reductions, and a GPU can run them on its FP64 unit while the integer units multiply.
//!
//! # Bounds
//!
//! | The halves | Are below, in magnitude |
//! |---|---|
//! | After an S-box | 2^33 |
//! | After the external layer, which sums up to 28 | 56 * 2^32 |
//! | After a carry | 2^32 + 2^20 |
//! | After a partial round, if they were below `m` | 15 m + 2^34 |
//! | After three such rounds from the external layer, or four from a carry | 2^49.6 |

use hashmill_field::{Goldilocks, PrimeField};
use hashmill_lanes::{Word, Word64, unrolled};

use crate::blocks::{BlockWord, Units};
use crate::poseidon2::external::{Linear, external};
use crate::poseidon2::parameters::{BlockMatrix, HALF_ROUNDS};

pub(super) const MAX_WIDTH: usize = 12;
/// Partial rounds from one carry to the next.
const GROUP_ROUNDS: usize = 4;
/// Added to each half before a reduction, to make it positive.
const BIAS: u64 = 1 << 50;
const TWO_TO_32: i64 = 1 << 32;

/// The internal layer is `x[i] <- sum(x) + diagonal[i] * x[i]`. Each entry is `(n, k)` for `n / 2^k`.
const DIAGONAL_8: [(i64, u32); 8] = [(-2, 0), (1, 0), (2, 0), (1, 1), (3, 0), (-1, 1), (-3, 0), (-4, 0)];
const DIAGONAL_12: [(i64, u32); 12] =
    [(-2, 0), (1, 0), (2, 0), (1, 1), (3, 0), (4, 0), (-1, 1), (-3, 0), (-4, 0), (1, 2), (-1, 2), (1, 3)];

/// The round constants, each as the two halves that a reduction adds.
pub(super) struct Tables {
    full: [[u64; 2 * MAX_WIDTH]; 2 * HALF_ROUNDS],
    partial: Vec<[u64; 2]>,
    /// Bit `r` is set if a carry comes before partial round `r`.
    carry_rounds: u64,
    zero: [u64; 2],
}

/// Halves that are each at least the bias, and whose value is `constant` plus the 2^64 that a reduction subtracts.
fn split_constant(constant: u64) -> [u64; 2] {
    let modulus = u128::from(Goldilocks.modulus());
    let excess = (u128::from(BIAS) + (u128::from(BIAS) << 32) - (1 << 64)) % modulus;
    let rest = ((u128::from(constant) + modulus - excess) % modulus) as u64;
    [BIAS + (rest & u64::from(u32::MAX)), BIAS + (rest >> 32)]
}

impl Tables {
    /// From canonical `constants` in order of use.
    pub fn new(width: usize, constants: &[u64]) -> Self {
        let halves: Vec<[u64; 2]> = constants.iter().copied().map(split_constant).collect();
        let (initial, rest) = halves.split_at(HALF_ROUNDS * width);
        let (partial, terminal) = rest.split_at(rest.len() - HALF_ROUNDS * width);
        let mut full = [[0; 2 * MAX_WIDTH]; 2 * HALF_ROUNDS];
        for (row, round) in full.iter_mut().zip(initial.chunks(width).chain(terminal.chunks(width))) {
            row[..2 * width].copy_from_slice(round.as_flattened());
        }
        let carry_rounds =
            (GROUP_ROUNDS - 1..partial.len()).step_by(GROUP_ROUNDS).map(|round| 1 << round).sum();
        Self { full, partial: partial.to_vec(), carry_rounds, zero: split_constant(0) }
    }
}

/// The low and the high half.
type Halves<W> = [<W as hashmill_lanes::Word32>::Wide; 2];

/// The steps of the rounds, on some units.
struct Rounds<W, U>(U, std::marker::PhantomData<W>);

impl<W: BlockWord, U: Units<W>> Linear for Rounds<W, U> {
    type Element = Halves<W>;

    #[inline(always)]
    fn add(&self, a: Halves<W>, b: Halves<W>) -> Halves<W> {
        self.mul_add(1, a, b)
    }

    #[inline(always)]
    fn shifted_add(&self, a: Halves<W>, doublings: u32, b: Halves<W>) -> Halves<W> {
        self.mul_add(1 << doublings, a, b)
    }
}

#[inline(always)]
fn split_word<W: Word64>(word: W) -> [W; 2] {
    [word & W::splat(u32::MAX.into()), word >> 32]
}

impl<W: BlockWord, U: Units<W>> Rounds<W, U> {
    #[inline(always)]
    fn mul_add(&self, factor: i64, a: Halves<W>, b: Halves<W>) -> Halves<W> {
        [self.0.mul_add(factor, a[0], b[0]), self.0.mul_add(factor, a[1], b[1])]
    }

    /// The canonical value of `x` plus a round constant.
    #[inline(always)]
    fn reduce(&self, x: Halves<W>, constant: Halves<W>) -> W::Wide {
        let [low, high] = self.add(x, constant);
        (low + (high >> 32).mul_low(W::Wide::splat(u32::MAX.into()))).add_high_goldilocks(high)
    }

    /// `(x + constant)^7`. Its four Montgomery products divide it by 2^384 in all, which is 1.
    #[inline(always)]
    fn apply_sbox(&self, x: Halves<W>, constant: Halves<W>) -> Halves<W> {
        let x = self.reduce(x, constant);
        let square = Goldilocks::mul_montgomery(x, x);
        let [low, high] =
            Goldilocks::mul_montgomery(square, x).mul_wide(Goldilocks::mul_montgomery(square, square));
        // Over 2^64, the product's four limbs count -2^32, 1 - 2^32, 1 and 2^32.
        let ([first, second], [third, fourth]) = (split_word(low), split_word(high));
        [self.0.mul_add(1, second, third), self.0.mul_add(-1, second, self.0.mul_add(-1, first, fourth))]
    }

    /// The same element, with what exceeds 32 bits in each half moved on. 2^64 is 2^32 - 1.
    #[inline(always)]
    fn carry(&self, [low, high]: Halves<W>) -> Halves<W> {
        let (units, low_carry, high_carry) = (self.0, self.0.divide(low, 32), self.0.divide(high, 32));
        [
            units.mul_add(-1, high_carry, units.mul_add(-TWO_TO_32, low_carry, low)),
            units.mul_add(1, low_carry, units.mul_add(1 - TWO_TO_32, high_carry, high)),
        ]
    }

    /// `x / 2^bits`. The remainder of the low half counts 2^-bits, which is 2^(32 - bits) * (1 - 2^32).
    #[inline(always)]
    fn divide(&self, x: Halves<W>, bits: u32) -> Halves<W> {
        let (units, unit) = (self.0, TWO_TO_32 >> bits);
        let quotients = [units.divide(x[0], bits), units.divide(x[1], bits)];
        let [low, high] = self.mul_add(-1 << bits, quotients, x);
        [
            units.mul_add(unit, units.mul_add(1, low, high), quotients[0]),
            units.mul_add(-unit, low, quotients[1]),
        ]
    }

    #[inline(always)]
    fn apply_partial_round<const WIDTH: usize>(&self, state: &mut [Halves<W>], constant: Halves<W>) {
        // The sum of the others does not wait for the S-box.
        let mut sum = state[1];
        for &element in &state[2..WIDTH] {
            sum = self.add(sum, element);
        }
        state[0] = self.apply_sbox(state[0], constant);
        sum = self.add(sum, state[0]);
        unrolled!(index in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11] {
            if index < WIDTH {
                let (numerator, bits) = if WIDTH == 8 { DIAGONAL_8[index % 8] } else { DIAGONAL_12[index] };
                state[index] = self.mul_add(numerator, if bits == 0 { state[index] } else { self.divide(state[index], bits) }, sum);
            }
        });
    }

    #[inline(always)]
    fn apply_partial_rounds<const WIDTH: usize>(
        &self,
        tables: &Tables,
        state: &mut [W::Wide; 2 * MAX_WIDTH],
    ) {
        W::Wide::repeat(
            0..tables.partial.len(),
            state,
            #[inline(always)]
            |round, state| {
                W::Wide::run_in_rounds(
                    tables.carry_rounds,
                    round,
                    state,
                    #[inline(always)]
                    |state| {
                        for element in &mut state.as_chunks_mut().0[..WIDTH] {
                            *element = self.carry(*element);
                        }
                    },
                );
                self.apply_partial_round::<WIDTH>(
                    state.as_chunks_mut().0,
                    load_constant::<W, _>(&tables.partial, round, 0),
                );
            },
        );
    }
}

#[inline(always)]
fn load_constant<W: BlockWord, const N: usize>(table: &[[u64; N]], row: W::Index, index: usize) -> Halves<W> {
    [Word::entry(table, row, 2 * index), Word::entry(table, row, 2 * index + 1)]
}

/// Permutes `WIDTH` elements, each as its low and its high word. The input may be any words, and the output is canonical.
#[inline(always)]
pub(super) fn permute<W: BlockWord, const WIDTH: usize>(
    tables: &Tables,
    units: impl Units<W>,
    words: &mut [W],
) {
    let (rounds, words) =
        (Rounds(units, std::marker::PhantomData), words[..2 * WIDTH].as_chunks_mut::<2>().0);
    let (mut inputs, mut state) = ([[W::Wide::splat(0); 2]; WIDTH], [W::Wide::splat(0); 2 * MAX_WIDTH]);
    for (input, &[low, high]) in inputs.iter_mut().zip(&*words) {
        *input = [low.widen(), high.widen()];
    }
    external(&rounds, BlockMatrix::Circulant, &inputs, state.as_chunks_mut().0, false);
    // With one copy of each kind of round, a kernel fits the instruction cache.
    W::Wide::repeat(
        0..2 * HALF_ROUNDS,
        &mut state,
        #[inline(always)]
        |round, state| {
            W::Wide::run_in_rounds(
                1 << HALF_ROUNDS,
                round,
                state,
                #[inline(always)]
                |state| rounds.apply_partial_rounds::<WIDTH>(tables, state),
            );
            let state = state.as_chunks_mut().0;
            for (index, input) in inputs.iter_mut().enumerate() {
                *input = rounds.apply_sbox(state[index], load_constant::<W, _>(&tables.full, round, index));
            }
            external(&rounds, BlockMatrix::Circulant, &inputs, state, false);
        },
    );
    for (pair, &element) in words.iter_mut().zip(state.as_chunks().0) {
        let value = rounds.reduce(element, [Word::splat(tables.zero[0]), Word::splat(tables.zero[1])]);
        *pair = [W::low(value), W::high(value)];
    }
}

#[cfg(test)]
mod tests {
    use hashmill_lanes::Scalar;

    use super::*;
    use crate::blocks::units::{Fp64Units, IntegerUnits};

    const P: u128 = 0xffff_ffff_0000_0001;
    const EDGES: [u64; 9] =
        [0, 1, (1 << 32) - 1, 1 << 32, 1 << 63, P as u64 - 2, P as u64 - 1, P as u64, u64::MAX];

    /// The rounds as the paper gives them.
    fn permute_plainly(diagonal: &[(i64, u32)], constants: &[u64], state: &mut [u128]) {
        let (width, mut constants) = (state.len(), constants.iter().copied().map(u128::from));
        let rounds = 2 * HALF_ROUNDS + constants.len() - 2 * HALF_ROUNDS * width;
        let mix = |state: &mut [u128]| {
            let weight = |row: usize, column: usize| {
                [2, 3, 1, 1][(column + 12 - row) % 4] << u32::from(row / 4 == column / 4)
            };
            let mixed: Vec<u128> = (0..width)
                .map(|row| (0..width).map(|column| weight(row, column) * state[column]).sum::<u128>() % P)
                .collect();
            state.copy_from_slice(&mixed);
        };
        mix(state);
        for round in 0..rounds {
            let is_full = !(HALF_ROUNDS..rounds - HALF_ROUNDS).contains(&round);
            for element in &mut state[..if is_full { width } else { 1 }] {
                let base = (*element + constants.next().unwrap()) % P;
                *element = (1..7).fold(base, |power, _| power * base % P);
            }
            if is_full {
                mix(state);
                continue;
            }
            let sum: u128 = state.iter().sum();
            for (element, &(numerator, bits)) in state.iter_mut().zip(diagonal) {
                let factor = (0..bits).fold(P.wrapping_add_signed(numerator.into()) % P, |factor, _| {
                    factor * P.div_ceil(2) % P
                });
                *element = (*element * factor % P + sum) % P;
            }
        }
    }

    fn check_width<const WIDTH: usize>(diagonal: &[(i64, u32)]) {
        let mut random = fastrand::Rng::with_seed(WIDTH as u64);
        for case in 0..400 {
            let mut draw = || EDGES.get(random.usize(..12)).copied().unwrap_or(random.u64(..));
            let constants: Vec<u64> =
                (0..8 * WIDTH + [3, 20, 21, 22, 63][case % 5]).map(|_| draw() % P as u64).collect();
            let (input, tables): ([u64; WIDTH], _) =
                (std::array::from_fn(|_| draw()), Tables::new(WIDTH, &constants));
            let mut expected = input.map(u128::from);
            permute_plainly(diagonal, &constants, &mut expected);
            let split = |values: [u64; WIDTH]| {
                values.map(|value| [value as u32, (value >> 32) as u32].map(Scalar::new))
            };
            let [mut on_integers, mut on_doubles] = [split(input); 2];
            permute::<_, WIDTH>(&tables, IntegerUnits, on_integers.as_flattened_mut());
            permute::<_, WIDTH>(&tables, Fp64Units, on_doubles.as_flattened_mut());
            assert_eq!(
                [on_integers, on_doubles],
                [split(expected.map(|value| value as u64)); 2],
                "{input:x?}"
            );
        }
    }

    #[test]
    fn both_units_equal_plain_rounds() {
        check_width::<8>(&DIAGONAL_8);
        check_width::<12>(&DIAGONAL_12);
    }

    /// Each step on halves at the ends of their range, with either sign.
    fn check_extremes(units: impl Units<Scalar<u32>>) {
        let (rounds, zero) = (Rounds(units, std::marker::PhantomData), Scalar::new(0));
        let magnitudes = [0, 1, 7, (1 << 32) - 1, 1 << 32, (1 << 49) + (1 << 48) + (1 << 45) - 1];
        let signed = || magnitudes.into_iter().flat_map(|magnitude: u64| [(1, magnitude), (-1, magnitude)]);
        for halves in signed().flat_map(|low| signed().map(move |high| [low, high])) {
            let x = halves.map(|(sign, magnitude)| units.mul_add(sign, Scalar::new(magnitude), zero));
            let [low, high] = halves.map(|(sign, magnitude)| i128::from(sign) * i128::from(magnitude));
            let expected = (low + (high << 32)).rem_euclid(P as i128) as u128;
            let reduce =
                |x, constant| u128::from(rounds.reduce(x, split_constant(constant).map(Scalar::new)).get());
            EDGES[..7]
                .iter()
                .for_each(|&constant| assert_eq!(reduce(x, constant), (expected + u128::from(constant)) % P));
            assert_eq!(reduce(rounds.carry(x), 0), expected);
            (1..=3).for_each(|bits| assert_eq!((reduce(rounds.divide(x, bits), 0) << bits) % P, expected));
        }
    }

    #[test]
    fn linear_steps_are_exact_at_their_bounds() {
        check_extremes(IntegerUnits);
        check_extremes(Fp64Units);
    }
}
