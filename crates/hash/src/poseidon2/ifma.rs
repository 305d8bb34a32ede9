//! The arithmetic for CPUs that multiply 52-bit integers (AVX-512 IFMA).
//!
//! An element is its value times 2^52, in a 64-bit lane. That has half as many lanes as the integer arithmetic, but
//! the linear layers need no reductions, and no product has to be shuffled into place. Only an element's low 52
//! bits count: the multiplier ignores the others, so whatever is carried into them stays there.
//!
//! # Bounds
//!
//! Addends lie in [p, 2p), and a total is below 2p. An S-box leaves less than 2p + 2^22, and a general product
//! with its addend less than 3.01 p. The external layer sums at most 112 of those, which is below 2^39.4. In up
//! to 64 partial rounds an element gains at most as many totals, which leaves it below 2^40. A butterfly gives less
//! than 2^41.1, and that is the largest input of an S-box.

use hashmill_field::{Encoding, Field};
use hashmill_lanes::{Ifma, Word, Word32};

use super::arithmetic::Arithmetic;
use super::constants::Constants;
use super::diagonal::Terms;
use super::external::Linear;
use super::parameters::{Parameters, Power};

const RADIX: u64 = 1 << 52;
/// No element of the partial rounds reaches this.
const ELEMENT_LIMIT: u64 = 1 << 40;

/// A canonical constant, prepared for Shoup's multiplication.
#[derive(Clone, Copy)]
pub(crate) struct Multiplier {
    value: u64,
    /// `value * 2^52 / p`, rounded down.
    quotient: u64,
}

impl Multiplier {
    fn new(field: Field, value: u32) -> Self {
        let quotient = u128::from(value) * u128::from(RADIX) / u128::from(field.modulus());
        Self { value: value.into(), quotient: quotient as u64 }
    }
}

/// A constant, in the form that takes the fewest multiplications.
#[derive(Clone, Copy)]
pub(crate) enum Factor {
    One,
    /// `2^-bits`, where `2^bits` divides p - 1.
    Halving {
        bits: u32,
    },
    General(Multiplier),
}

impl Factor {
    fn new(field: Field, value: u32) -> Self {
        match (0..=(field.modulus() - 1).trailing_zeros()).find(|bits| field.mul(value, 1 << bits) == 1) {
            Some(0) => Self::One,
            Some(bits) => Self::Halving { bits },
            None => Self::General(Multiplier::new(field, value)),
        }
    }
}

pub(crate) struct Tables {
    field: Field,
    constants: Constants<Factor>,
    /// 1 / p modulo 2^64, and so modulo 2^52 too.
    inverse: u64,
    from_canonical: Multiplier,
    from_montgomery: Multiplier,
    to_montgomery: Multiplier,
}

impl Tables {
    pub fn new(parameters: &'static Parameters) -> Self {
        let (field, p) = (parameters.field, u64::from(parameters.field.modulus()));
        let radix = (RADIX % p) as u32;
        let (addend, shift) = (|value| field.mul(value, radix) + field.modulus(), field.to_canonical(radix));
        Self {
            field,
            constants: Constants::new(parameters, addend, addend, |value| Factor::new(field, value)),
            inverse: field.wide_modulus_inverse(),
            from_canonical: Multiplier::new(field, radix),
            from_montgomery: Multiplier::new(field, shift),
            to_montgomery: Multiplier::new(field, field.inverse(shift)),
        }
    }
}

pub(crate) struct Radix52<'a, W: Word32> {
    tables: &'a Tables,
    p: W::Wide,
    minus_p: W::Wide,
    inverse: W::Wide,
    /// 2^52 / p, rounded down.
    reciprocal: W::Wide,
    /// A multiple of p that is above any element of the partial rounds.
    lift: W::Wide,
}

impl<'a, W: Word32<Wide: Ifma>> Radix52<'a, W> {
    #[inline(always)]
    pub fn new(tables: &'a Tables) -> Self {
        let p = u64::from(tables.field.modulus());
        Self {
            tables,
            p: W::Wide::splat(p),
            minus_p: W::Wide::splat(RADIX - p),
            inverse: W::Wide::splat(tables.inverse),
            reciprocal: W::Wide::splat(RADIX / p),
            lift: W::Wide::splat(ELEMENT_LIMIT.next_multiple_of(p)),
        }
    }

    /// A factor for [`mul_add`](Self::mul_add): `x`, and `x / p` modulo 2^52.
    #[inline(always)]
    fn prepared(&self, x: W::Wide) -> [W::Wide; 2] {
        [x, W::Wide::splat(0).add_low_product(x, self.inverse)]
    }

    /// Montgomery's product: `a * b / 2^52 + addend`, less a value below p. So the addend must be at least p.
    #[inline(always)]
    fn mul_add(&self, a: W::Wide, [b, b_over_p]: [W::Wide; 2], addend: W::Wide) -> W::Wide {
        let zero = W::Wide::splat(0);
        addend.add_high_product(a, b) - zero.add_high_product(zero.add_low_product(a, b_over_p), self.p)
    }

    /// `addend` plus a remainder of `x * by`, which is below `p * (1 + x / 2^52)`.
    #[inline(always)]
    fn scale_add(&self, x: W::Wide, by: Multiplier, addend: W::Wide) -> W::Wide {
        let quotient = W::Wide::splat(0).add_high_product(x, W::Wide::splat(by.quotient));
        addend.add_low_product(x, W::Wide::splat(by.value)).add_low_product(quotient, self.minus_p)
    }
}

impl<W: Word32<Wide: Ifma>> Linear for Radix52<'_, W> {
    type Element = W::Wide;

    #[inline(always)]
    fn add(&self, a: W::Wide, b: W::Wide) -> W::Wide {
        a + b
    }
}

impl<W: Word32<Wide: Ifma>> Arithmetic for Radix52<'_, W> {
    type Word = W;
    type Multiplier = Factor;

    #[inline(always)]
    fn constants(&self) -> &Constants<Factor> {
        &self.tables.constants
    }

    #[inline(always)]
    fn enter(&self, word: W, encoding: Encoding, constant: W) -> W::Wide {
        let Tables { from_canonical, from_montgomery, .. } = *self.tables;
        let by = if encoding == Encoding::Canonical { from_canonical } else { from_montgomery };
        self.scale_add(word.widen(), by, constant.widen())
    }

    #[inline(always)]
    fn leave(&self, element: W::Wide) -> W {
        let word = W::low(self.scale_add(element, self.tables.to_montgomery, W::Wide::splat(0)));
        self.tables.field.splat().below_p(word)
    }

    #[inline(always)]
    fn sbox(&self, _: W::Wide, x: W::Wide, addend: W) -> W::Wide {
        let by_x = self.prepared(x);
        let square = self.mul_add(x, by_x, self.p);
        let sixth_or_square = match self.tables.constants.parameters.power {
            Power::Cube => square,
            Power::Seventh => {
                let cube = self.mul_add(square, by_x, self.p);
                self.mul_add(cube, self.prepared(cube), self.p)
            }
        };
        self.mul_add(sixth_or_square, by_x, addend.widen())
    }

    #[inline(always)]
    fn total(&self, elements: &[W::Wide], terms: &Terms, _: bool) -> W {
        let sum = terms.sum(
            W::Wide::splat(0),
            #[inline(always)]
            |sum, element| sum + elements[element],
            #[inline(always)]
            |sum| sum + sum,
        ) + elements[0];
        W::low(sum.add_low_product(W::Wide::splat(0).add_high_product(sum, self.reciprocal), self.minus_p))
    }

    #[inline(always)]
    fn diagonal(&self, by: Factor, x: W::Wide, total: W, _: bool) -> W::Wide {
        match by {
            Factor::One => x + total.widen(),
            Factor::Halving { bits } => {
                // Adding `(missing + 1) * p` makes x divisible by 2^bits, since p is `step * 2^bits + 1`.
                let step = u64::from(self.tables.field.modulus() >> bits);
                let (missing, sum) =
                    (!x & W::Wide::splat((1 << bits) - 1), total.widen() + W::Wide::splat(step + 1));
                sum.add_high_product(x, W::Wide::splat(RADIX >> bits))
                    .add_low_product(missing, W::Wide::splat(step))
            }
            Factor::General(by) => self.scale_add(x, by, total.widen()),
        }
    }

    #[inline(always)]
    fn butterfly(&self, a: W::Wide, b: W::Wide) -> [W::Wide; 2] {
        [a + b, a + self.lift - b]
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
        for instance in Instance::ALL {
            let (parameters, field) = (instance.parameters(), instance.field());
            let (ifma, p) = (
                Radix52::<Scalar<u32>>::new(instance.permutation().ifma_tables()),
                u64::from(field.modulus()),
            );
            let (multipliers, radix_inverse) = (multipliers(parameters), field.inverse((RADIX % p) as u32));
            let value = |element: u64| field.mul((element % RADIX % p) as u32, radix_inverse);
            let check = |found: Scalar<u64>, limit: u64, expected: u32| {
                assert!(found.get() % RADIX < limit && value(found.get()) == expected);
            };
            for (x, addend) in extremes(0, ELEMENT_LIMIT * 43 / 20).zip([p, 2 * p - 1].into_iter().cycle()) {
                let (element, word, added) =
                    (Scalar::new(x | x << 52), Scalar::new(addend as u32), value(addend));
                let power = field.pow(value(x), parameters.power as u32);
                check(ifma.sbox(element, element, word), 2 * p + (1 << 22), field.add(power, added));
                assert_eq!(ifma.leave(element).get(), field.to_montgomery(value(x)));

                let (by, any_word) = (multipliers[x as usize % multipliers.len()], !(x as u32));
                let (factor, general) = (Factor::new(field, by), p * 301 / 100);
                let limit = match factor {
                    Factor::One => x + 2 * p,
                    Factor::Halving { .. } => x / 2 + general,
                    Factor::General(_) => general,
                };
                check(
                    ifma.diagonal(factor, element, word, false),
                    limit,
                    field.add(field.mul(value(x), by), added),
                );
                let entered = ifma.enter(Scalar::new(any_word), Encoding::Canonical, word);
                check(entered, general, field.add(any_word % field.modulus(), added));

                let internal = &ifma.constants().internal;
                for terms in [&internal.all_elements, &internal.with_means[1]] {
                    let total = ifma.total(&[element; 24], terms, false).widen();
                    check(total, 2 * p, field.mul(value(x), parameters.width as u32));
                }
                let (a, b) = (x % ELEMENT_LIMIT, ELEMENT_LIMIT - 1 - x % ELEMENT_LIMIT);
                let [sum, difference] = ifma.butterfly(Scalar::new(a), Scalar::new(b));
                check(sum, ELEMENT_LIMIT, field.add(value(a), value(b)));
                check(difference, ELEMENT_LIMIT * 43 / 20, field.sub(value(a), value(b)));
            }
        }
    }
}
