//! The arithmetic for GPUs with fast doubles: canonical values, reduced by Barrett's method with
//! the quotient from the FP64 unit.
//!
//! An element is an integer below 2^52. Read as a double it is a subnormal, so the FP64 unit adds elements
//! exactly in one instruction, and `element * (b / p)` rounds to the integer nearest `element * b / p`
//! with no conversion either way. The integer unit then finds `element * b - quotient * p` modulo
//! 2^32, which is exact because the true value fits.
//!
//! Speed is bound by reads of the register file, not by either unit: low halves all sit in the same
//! one of its two banks. So an operation is worth more if it reads one register than two.
//!
//! # Bounds
//!
//! Products are below 2^32 and the external layer sums at most 112 of them, so an element is below
//! 2^38.81; a butterfly gives at most 100 such products' worth.
//! A quotient is wrong by its rounding, plus an error `e` from the doubles before it:
//!
//! | Product          | Quotient below | `e` below | Addend          | Result within      |
//! |------------------|----------------|-----------|-----------------|--------------------|
//! | element by itself   | 2^46.8         | 0.33, low | none            | [0, 1.33 p]        |
//! | element by a square | 2^39.3         | 2^-12     | p               | p +- 0.501 p       |
//! | that by a square | 2 p            | 2^-20     | 2^31 +- (p/2+1) | 2^31 +- (p + 2^12) |
//! | a finished cube  | 2^39.3         | 2^-12     | 2^31 +- (p/2+1) | 2^31 +- (p + 2^20) |
//! | element by constant | 2^38.9         | 2^-14     | 2^31 +- (p/2+1) | 2^31 +- (p + 2^18) |
//! | total by 1       | 2^13           | 2^-40     | 2^31            | 2^31 +- (p/2+1)    |
//!
//! Every result lies in [0, 2^32) because p <= 2^31 - 2^23, and the last four are above 2^22.

use std::array::from_fn;

use hashmill_field::{Encoding, Field, Modulus};
use hashmill_lanes::{Double, Word, Word32};

use super::arithmetic::Arithmetic;
use super::constants::Constants;
use super::diagonal::Terms;
use super::external::Linear;
use super::parameters::{Parameters, Power, WIDEST};

/// The middle of a word's range, around which signed remainders are kept.
const CENTRE: u32 = 1 << 31;
const TWO_TO_52: f64 = (1u64 << 52) as f64;

fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// A multiplier, and the same over p as a normal double.
#[derive(Clone, Copy)]
pub(super) struct Factor<W: Word32> {
    pub word: W,
    pub over_p: W::Wide,
}

pub(crate) struct Fp64<W: Word32> {
    field: Field,
    modulus: Modulus<W>,
    constants: Constants<u32>,
}

impl<W: Word32<Wide: Double>> Fp64<W> {
    pub fn new(parameters: &'static Parameters) -> Self {
        let field = parameters.field;
        let lowest = CENTRE - field.modulus() / 2;
        let centred = |value| lowest + field.sub(value, lowest);
        let constants = Constants::new(parameters, centred, centred, |value| value);
        Self { field, modulus: field.splat(), constants }
    }

    fn p(&self) -> f64 {
        self.field.modulus().into()
    }

    pub(super) fn constant(&self, value: u32) -> Factor<W> {
        Factor { word: W::splat(value), over_p: W::Wide::double(f64::from(value) / self.p()) }
    }

    /// `a * b + addend`, less the multiple of p nearest to `a * b`. It replaces the low half of
    /// the quotient, so when that is below 2^32 it is an element, with no register to clear.
    pub(super) fn mul_add(&self, a: W::Wide, b: Factor<W>, addend: W) -> W::Wide {
        let quotient = a.float_mul(b.over_p);
        W::pack(self.modulus.less_multiple(W::low(a) * b.word + addend, W::low(quotient)), W::high(quotient))
    }

    /// An addend that is zero in the field and lifts a remainder into the unsigned range.
    fn lift(&self) -> W {
        W::splat(self.field.modulus())
    }

    /// The square of an element of at least 2^16.
    fn square(&self, x: W::Wide) -> Factor<W> {
        // No double is large enough to undo the subnormal's 2^-1074, so 2^-74 of it stays on each
        // factor. The quotient is rounded down, by adding 2^52 - 1/2 at that scale, and the factor
        // errs low by more than all the roundings can err high.
        let root = x.float_mul(W::Wide::double(two_to(1000) / self.p().sqrt() * (1.0 - two_to(-50))));
        let quotient = root.float_mul_add(root, W::Wide::double((TWO_TO_52 - 0.5) * two_to(-148)));
        let square = self.modulus.less_multiple(W::low(x) * W::low(x), W::low(quotient));
        Factor {
            word: square,
            over_p: square.widen().low_to_double().float_mul(W::Wide::double(1.0 / self.p())),
        }
    }
}

impl<W: Word32<Wide: Double>> Linear for Fp64<W> {
    type Element = W::Wide;

    fn add(&self, a: W::Wide, b: W::Wide) -> W::Wide {
        a.float_add(b)
    }

    /// These elements are single words, which the integer adder sums with fewer reads. A cube has no zero for its high
    /// half, so it stays a single word for one more addition.
    fn with_position_sums(&self, elements: &[W::Wide]) -> Option<[W::Wide; WIDEST]> {
        let narrow = |&element: &W::Wide| W::low(element).widen();
        let sum = |position: usize| {
            elements[position..].iter().step_by(4).map(narrow).reduce(|sum, element| sum + element)
        };
        let sums = [sum(0)?, sum(1)?, sum(2)?, sum(3)?];
        Some(from_fn(|i| match (elements.get(i), self.constants.parameters.power) {
            (None, _) => W::Wide::splat(0),
            (Some(element), Power::Cube) => narrow(element) + sums[i % 4],
            (Some(element), Power::Seventh) => element.float_add(sums[i % 4]),
        }))
    }

    fn shifted_add(&self, a: W::Wide, doublings: u32, b: W::Wide) -> W::Wide {
        a.float_mul_add(W::Wide::double(f64::from(1 << doublings)), b)
    }
}

impl<W: Word32<Wide: Double>> Arithmetic for Fp64<W> {
    type Word = W;
    type Multiplier = u32;

    fn constants(&self) -> &Constants<u32> {
        &self.constants
    }

    /// That saves the moves between rounds, but crowds the instruction cache. It pays only for the longest rounds,
    /// whose registers let the fewest warps share that cache.
    fn unrolls_full_rounds(&self) -> bool {
        let Parameters { width, power, .. } = *self.constants.parameters;
        (width, power) == (WIDEST, Power::Seventh)
    }

    fn enter(&self, word: W, encoding: Encoding, constant: W) -> W::Wide {
        let by = if encoding == Encoding::Canonical { 1 } else { self.field.to_canonical(1) };
        self.mul_add(word.widen(), self.constant(by), constant)
    }

    fn leave(&self, element: W::Wide) -> W {
        self.modulus.below_p(W::low(self.mul_add(
            element,
            self.constant(self.field.to_montgomery(1)),
            self.lift(),
        )))
    }

    fn sbox(&self, spent: W::Wide, x: W::Wide, addend: W) -> W::Wide {
        let square = self.square(x);
        // This quotient is too large to lend its high half.
        let cube = |addend| W::low(self.mul_add(x, square, addend));
        match self.constants.parameters.power {
            // If this took the spent element's zero, that half would never change from round to round,
            // and NVIDIA's assembler then uses its register for something else.
            Power::Cube => cube(addend).widen(),
            Power::Seventh => self.mul_add(
                self.mul_add(W::pack(cube(self.lift()), W::high(spent)), square, self.lift()),
                square,
                addend,
            ),
        }
    }

    fn total(&self, elements: &[W::Wide], terms: &Terms, mixed: bool) -> W {
        // Cells of 32 bits are summed on the integer adder, which is otherwise idle.
        let add = |sum: W::Wide, element: usize| match mixed {
            true => sum.float_add(elements[element]),
            false => sum + W::low(elements[element]).widen(),
        };
        let zero = W::Wide::splat(0);
        let rest =
            terms.sum(zero, add, |half| half + half + W::Wide::splat(self.field.sub(0, CENTRE).into()));
        W::low(self.mul_add(rest.float_add(elements[0]), self.constant(1), W::splat(CENTRE)))
    }

    fn diagonal(&self, by: u32, x: W::Wide, total: W, mixed: bool) -> W::Wide {
        let product = self.mul_add(x, self.constant(by), total);
        if mixed { W::low(product).widen() } else { product }
    }

    fn butterfly(&self, a: W::Wide, b: W::Wide) -> [W::Wide; 2] {
        // A multiple of p above any `b`, since a negative double is not the integer's bits.
        let lift = W::Wide::splat((50u64 << 32).next_multiple_of(self.field.modulus().into()));
        [a.float_add(b), a.float_add(lift).float_sub(b)]
    }
}

#[cfg(test)]
mod tests {
    use hashmill_lanes::Scalar;

    use super::*;
    use crate::poseidon2::Instance;
    use crate::poseidon2::arithmetic::tests::{extremes, multipliers};

    #[test]
    fn every_step_is_exact_at_the_ends_of_its_range() {
        for parameters in Instance::ALL.map(Instance::parameters) {
            let (field, fp64) = (parameters.field, Fp64::<Scalar<u32>>::new(parameters));
            let p = u64::from(field.modulus());
            let check = |found: Scalar<u64>, expected: u64| {
                assert!((1 << 22..1 << 32).contains(&found.get()) && found.get() % p == expected % p);
            };
            let (multipliers, internal) = (multipliers(parameters), &fp64.constants.internal);
            let addends = [u64::from(CENTRE) - p / 2 - 1, u64::from(CENTRE) + p / 2 + 1];
            for (x, addend) in extremes(1 << 22, 112 << 32).zip(addends.into_iter().cycle()) {
                let (element, word, value) = (Scalar::new(x), Scalar::new(addend as u32), (x % p) as u32);
                assert!(u64::from(fp64.square(element).word.get()) * 100 <= 133 * p);
                check(
                    fp64.sbox(Scalar::new(0), element, word),
                    u64::from(field.pow(value, parameters.power as u32)) + addend,
                );
                assert_eq!(fp64.leave(element).get(), field.to_montgomery(value));
                let (by, narrow) = (multipliers[x as usize % multipliers.len()], x as u32);
                let product = |value| u64::from(field.mul(value, by)) + addend;
                check(fp64.diagonal(by, element, word, true), product(value));
                check(fp64.diagonal(by, Scalar::new(narrow.into()), word, false), product(narrow));
                check(
                    fp64.enter(Scalar::new(!narrow), Encoding::Canonical, word),
                    u64::from(!narrow) + addend,
                );
                for (x, terms, mixed) in
                    [(x, &internal.all_elements, true), ((!narrow).into(), &internal.with_means[1], false)]
                {
                    let total = u64::from(fp64.total(&[Scalar::new(x); 24], terms, mixed).get());
                    assert!((addends[0]..=addends[1]).contains(&total));
                    assert_eq!(total % p, parameters.width as u64 * x % p);
                }
                let (a, b) = (x * 49 / 112, (49 << 32) - x * 49 / 112);
                let [sum, difference] = fp64.butterfly(Scalar::new(a), Scalar::new(b)).map(Scalar::get);
                assert!(
                    sum == a + b
                        && (difference + b) % p == a % p
                        && (1 << 22..100 << 32).contains(&difference)
                );
            }
        }
    }
}
