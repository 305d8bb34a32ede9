//! The arithmetic for CPUs and for GPUs with slow doubles: Montgomery words on the integer units.
//!
//! Elements lie in [0, p), except that an S-box takes a signed value in [-p, p), and that the
//! diagonal and the external layer leave [0, 2p). Since p < 2^31, all of these fit a word.

use hashmill_field::{Encoding, Field, Fp, Modulus, Multiplier};
use hashmill_lanes::{Word32, Word64};

use super::arithmetic::Arithmetic;
use super::constants::Constants;
use super::diagonal::Terms;
use super::external::Linear;
use super::parameters::{Parameters, Power};

/// Up to 32 words can be summed in one word after each has lost this many bits.
const COARSE_BITS: u32 = 5;

/// A constant, in the form that is cheapest to multiply by.
#[derive(Clone, Copy)]
pub(crate) enum Factor {
    One,
    Two,
    MinusTwo,
    /// `2^-bits` or its negative, where `2^bits` divides p - 1 and `step` is the quotient.
    Halving {
        bits: u32,
        step: u32,
        negative: bool,
    },
    General(Multiplier),
}

impl Factor {
    fn new(field: Field, value: u32) -> Self {
        let even = field.modulus() - 1;
        let halving = |bits| {
            let step = even >> bits;
            (value == step || value == field.sub(0, step)).then_some(Self::Halving {
                bits,
                step,
                negative: value == step,
            })
        };
        match value {
            1 => Self::One,
            2 => Self::Two,
            _ if value == even - 1 => Self::MinusTwo,
            _ => (1..=even.trailing_zeros())
                .find_map(halving)
                .unwrap_or(Self::General(field.multiplier(value))),
        }
    }
}

pub(crate) struct Tables {
    field: Field,
    constants: Constants<Factor>,
    /// 2^(32 + COARSE_BITS) / p, rounded down.
    coarse_reciprocal: u32,
}

impl Tables {
    pub fn new(parameters: &'static Parameters) -> Self {
        let field = parameters.field;
        let word = |value| field.to_montgomery(value);
        // An addend joins a product, which is divided by 2^32 once more.
        let addend = |value| word(word(value));
        Self {
            field,
            constants: Constants::new(parameters, word, addend, |value| Factor::new(field, value)),
            coarse_reciprocal: ((1 << (32 + COARSE_BITS)) / u64::from(field.modulus())) as u32,
        }
    }
}

pub(crate) struct Integer<'a, W: Word32> {
    tables: &'a Tables,
    modulus: Modulus<W>,
}

impl<'a, W: Word32> Integer<'a, W> {
    #[inline(always)]
    pub fn new(tables: &'a Tables) -> Self {
        Self { tables, modulus: tables.field.splat() }
    }

    /// The product of signed values in [-p, p], in (-p, p).
    #[inline(always)]
    fn mul(&self, a: W, b: W) -> W {
        self.modulus.shrink_fused(a.factor().mul_low_signed(b.factor()))
    }

    /// One product at a time for all elements: a whole S-box is too long a chain for a CPU to look
    /// past it to the next.
    #[inline(always)]
    fn compute_sboxes(&self, elements: &mut [W], inputs: &mut [W], addend: impl Fn(usize) -> W::Wide) {
        for (square, &x) in elements.iter_mut().zip(&*inputs) {
            *square = self.mul(x, x);
        }
        if self.tables.constants.parameters.power == Power::Seventh {
            for (&square, x) in elements.iter().zip(&mut *inputs) {
                *x = self.mul(*x, square);
            }
            for square in &mut *elements {
                *square = self.mul(*square, *square);
            }
        }
        for (i, (even, &odd)) in elements.iter_mut().zip(&*inputs).enumerate() {
            let product = even.factor().mul_low_signed(odd.factor());
            *even = self.modulus.unsigned(self.modulus.shrink_fused(product + addend(i)));
        }
    }
}

impl<W: Word32> Linear for Integer<'_, W> {
    type Element = W;

    #[inline(always)]
    fn add(&self, a: W, b: W) -> W {
        self.modulus.add(a, b)
    }

    #[inline(always)]
    fn add_loosely(&self, a: W, b: W) -> W {
        a + b
    }

    #[inline(always)]
    fn before_sbox(&self, element: W) -> W {
        element - W::splat(self.tables.field.modulus())
    }
}

impl<W: Word32> Arithmetic for Integer<'_, W> {
    type Word = W;
    type Multiplier = Factor;

    #[inline(always)]
    fn constants(&self) -> &Constants<Factor> {
        &self.tables.constants
    }

    #[inline(always)]
    fn enter(&self, word: W, encoding: Encoding, constant: W) -> W {
        let word = if encoding == Encoding::Canonical {
            Fp::from_canonical(self.tables.field, word).word()
        } else {
            self.modulus.reduce(word)
        };
        self.modulus.add(word, constant)
    }

    #[inline(always)]
    fn leave(&self, element: W) -> W {
        self.modulus.below_p(element)
    }

    #[inline(always)]
    fn sbox(&self, _: W, x: W, addend: W) -> W {
        let mut elements = [x];
        self.sboxes(
            &mut elements,
            &mut [x],
            #[inline(always)]
            |_| addend,
        );
        elements[0]
    }

    #[inline(always)]
    fn sboxes(&self, elements: &mut [W], inputs: &mut [W], addend: impl Fn(usize) -> W) {
        self.compute_sboxes(
            elements,
            inputs,
            #[inline(always)]
            |i| addend(i).widen(),
        );
    }

    #[inline(always)]
    fn apply_full_sboxes(&self, elements: &mut [W], inputs: &mut [W], round: W::Index) {
        self.compute_sboxes(
            elements,
            inputs,
            #[inline(always)]
            |i| W::wide_entry(&self.tables.constants.full, round, i),
        );
    }

    /// The sum is known modulo 2^32, and roughly from its terms' top bits. With at most 23 terms
    /// the rough quotient is short by under 23/32 + 1, so the remainder is below 2p.
    #[inline(always)]
    fn total(&self, elements: &[W], terms: &Terms, _: bool) -> W {
        let [wrapped, coarse] = terms.sum(
            [W::splat(0); 2],
            #[inline(always)]
            |[wrapped, coarse], element| {
                [wrapped + elements[element], coarse + (elements[element] >> COARSE_BITS)]
            },
            #[inline(always)]
            |[wrapped, coarse]| [wrapped + wrapped, coarse + coarse],
        );
        let quotient = coarse.mul_high(W::splat(self.tables.coarse_reciprocal));
        self.modulus.add(self.modulus.below_p(self.modulus.less_multiple(wrapped, quotient)), elements[0])
    }

    #[inline(always)]
    fn diagonal(&self, by: Factor, x: W, total: W, _: bool) -> W {
        let modulus = self.modulus;
        let product = match by {
            Factor::One => modulus.below_p(x),
            Factor::Two => modulus.double(x),
            Factor::MinusTwo => W::splat(self.tables.field.modulus()) - modulus.double(x),
            Factor::Halving { bits, step, negative } => {
                // The bits that are shifted out count in units of 2^-bits, which is -step.
                let (high, low) = (x >> bits, (x & W::splat((1 << bits) - 1)) * W::splat(step));
                if negative { modulus.sub(low, high) } else { modulus.sub(high, low) }
            }
            Factor::General(by) => modulus.scale(x, W::splat(by.value), W::splat(by.quotient)),
        };
        product + total
    }

    #[inline(always)]
    fn butterfly(&self, a: W, b: W) -> [W; 2] {
        let (a, b) = (self.modulus.below_p(a), self.modulus.below_p(b));
        [self.modulus.add(a, b), self.modulus.sub(a, b)]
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
            let (integer, p) =
                (Integer::<Scalar<u32>>::new(instance.permutation().integer_tables()), field.modulus());
            let (multipliers, internal) = (multipliers(parameters), &integer.constants().internal);
            for (x, small) in
                extremes(0, 2 * u64::from(p) - 1).map(|x| x as u32).zip([0, p - 1].into_iter().cycle())
            {
                let (element, by) = (Scalar::new(x), multipliers[x as usize % multipliers.len()]);
                let power = field.to_montgomery(field.pow(field.to_canonical(x), parameters.power as u32));
                let found = integer.sbox(element, integer.before_sbox(element), Scalar::new(small)).get();
                assert_eq!(found, field.add(power, field.to_canonical(small)));
                let found =
                    integer.diagonal(Factor::new(field, by), element, Scalar::new(small), false).get();
                assert!(found < 2 * p && found % p == field.add(field.mul(x, by), small));
                let mut elements = [element; 24];
                elements[0] = Scalar::new(small);
                for terms in [&internal.all_elements, &internal.with_means[1]] {
                    let expected = field.add(field.mul(x, parameters.width as u32 - 1), small);
                    assert_eq!(integer.total(&elements, terms, false).get(), expected);
                }
                let found = integer.butterfly(elements[0], element).map(Scalar::get);
                assert_eq!(found, [field.add(small, x), field.sub(small, x)]);
            }
        }
    }
}
