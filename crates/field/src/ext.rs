//! An element of an extension field, over any kind of coefficient.
//!
//! The degree is a run-time value. Every loop over it is unrolled to [`MAX_DEGREE`] guarded steps, so that where
//! the compiler knows the degree, a SIMD element stays in registers.

use std::fmt;
use std::ops::{Add, Mul, Sub};

use hashmill_lanes::{Scalar, Word32, unrolled};

use crate::coefficient::Coefficient;
use crate::extension::{Element, ExtensionField, MAX_DEGREE};
use crate::fp::{Fp, HostFp};
use crate::prime::PrimeField;
use crate::word::LaneWord;

/// An element of an [`ExtensionField`], which it carries. Both operands of an operator must be of one field.
#[derive(Clone, Copy)]
pub struct Ext<C: Coefficient> {
    /// Those past the degree have no meaning.
    coefficients: [C; MAX_DEGREE],
    field: ExtensionField<C::Field>,
}

/// One element of an extension of `F` on the host.
pub type HostExt<F> = Ext<HostFp<F>>;

impl<F: PrimeField> ExtensionField<F> {
    /// The element whose coefficient `index` is `coefficient(index)`.
    #[inline(always)]
    pub fn build<C: Coefficient<Field = F>>(self, mut coefficient: impl FnMut(usize) -> C) -> Ext<C> {
        let mut coefficients = [coefficient(0); MAX_DEGREE];
        unrolled!(index in [1, 2, 3, 4] {
            if index < self.degree {
                coefficients[index] = coefficient(index);
            }
        });
        Ext { coefficients, field: self }
    }

    /// `constant` as an element.
    #[inline(always)]
    pub fn lift<C: Coefficient<Field = F>>(self, constant: C) -> Ext<C> {
        let mut coefficients = [constant.zero(); MAX_DEGREE];
        coefficients[0] = constant;
        Ext { coefficients, field: self }
    }

    /// The element with these reduced words, constant term first. Missing words are zero.
    #[inline]
    pub fn read_words(self, words: &[F::Word]) -> HostExt<F> {
        self.build(|index| Fp::splat(self.base, words.get(index).copied().unwrap_or_default()))
    }

    /// x^0, x^1 and so on, without end.
    pub fn basis(self) -> impl Iterator<Item = HostExt<F>> {
        std::iter::successors(Some(self.lift(Fp::constant(self.base, 1.into()))), |power| Some(power.mul_x()))
    }

    /// The elements of the [packed](Self::to_packed) extension whose 32-bit limbs are those of an [`Element`].
    #[inline(always)]
    pub fn unpack<W: Word32>(self, limbs: [W; 4]) -> Ext<Fp<W, F>> {
        self.to_packed().build(
            #[inline(always)]
            |index| Fp::from_word(self.base, F::Word::join_limbs(&limbs[index * F::Word::LIMBS..])),
        )
    }

    /// `element` of the [packed](Self::to_packed) extension in every lane.
    #[inline(always)]
    pub fn splat<W: Word32>(self, Element([a, b, c, d]): Element) -> Ext<Fp<W, F>> {
        self.unpack([W::splat(a), W::splat(b), W::splat(c), W::splat(d)])
    }
}

impl<C: Coefficient> Ext<C> {
    /// Its field.
    #[inline(always)]
    pub fn field(&self) -> ExtensionField<C::Field> {
        self.field
    }

    /// The coefficients, constant term first.
    #[inline(always)]
    pub fn coefficients(&self) -> &[C] {
        &self.coefficients[..self.field.degree]
    }

    /// The sum of each of `values` times its weight. There is at least one value, and a weight for each.
    pub fn sum_weighted(weights: &[Self], values: &[C]) -> Self {
        let mut sum = Self::sum_first_four(weights, values);
        for first in (4..values.len()).step_by(4) {
            sum = sum + Self::sum_first_four(&weights[first..], &values[first..]);
        }
        sum
    }

    #[inline(always)]
    fn sum_first_four(weights: &[Self], values: &[C]) -> Self {
        weights[0].field.build(
            #[inline(always)]
            |index| {
                let mut pairs = [[weights[0].coefficients[index], values[0]]; 4];
                unrolled!(term in [1, 2, 3] {
                    if term < values.len() {
                        pairs[term] = [weights[term].coefficients[index], values[term]];
                    }
                });
                C::sum_products(&pairs, values.len().min(4))
            },
        )
    }

    /// This times an element of the base field.
    #[inline(always)]
    pub fn scale(self, factor: C) -> Self {
        self.field.build(
            #[inline(always)]
            |index| self.coefficients[index] * factor,
        )
    }

    /// The product, for a SIMD loop: it is always inlined, and so gets the loop's instruction set and degree.
    ///
    /// It is the sum of `other * x^i`, each times coefficient `i` of `self`. Only `other` is multiplied by the
    /// field's constant, so in a chain of products the running one should be `self`.
    #[inline(always)]
    pub fn mul_inline(self, other: Self) -> Self {
        let mut shifted = [other; MAX_DEGREE];
        unrolled!(index in [1, 2, 3, 4] {
            if index < self.field.degree {
                shifted[index] = shifted[index - 1].mul_x();
            }
        });
        let sum = Self::sum_first_four(&shifted, &self.coefficients[..self.field.degree.min(4)]);
        if self.field.degree == MAX_DEGREE { sum + shifted[4].scale(self.coefficients[4]) } else { sum }
    }

    /// This times x: each coefficient moves up by one, and the highest wraps around.
    #[inline(always)]
    fn mul_x(self) -> Self {
        let (Self { coefficients: [a, b, c, d, _], field }, highest) =
            (self, self.coefficients[self.field.degree - 1]);
        let coefficients = match field.is_trinomial {
            true => [highest, a, b - highest, c, d],
            false => [highest.mul_constant(field.constant), a, b, c, d],
        };
        Self { coefficients, field }
    }

    /// `1 / self`, or zero for zero.
    ///
    /// The conjugates of an element are its powers p, p^2 and so on. Its product with them all is its norm,
    /// which lies in the base field. So the inverse is their product over the norm.
    pub fn inverse(self) -> Self {
        // Raising to the power p is a linear map, which takes x^i to the i-th of these images.
        let (field, base) = (self.field, self.field.base);
        let x_to_the_p = field.lift(HostFp::constant(base, 1.into())).mul_x().pow(base.modulus().into());
        let images: Vec<HostExt<C::Field>> = x_to_the_p.powers().take(field.degree).collect();
        let conjugate = |element: Self| {
            field.build(|index| {
                let terms = element.coefficients().iter().zip(&images).filter_map(|(&coefficient, image)| {
                    let constant = image.coefficients[index].get_canonical();
                    match constant.into() {
                        0 => None,
                        1 => Some(coefficient),
                        _ => Some(coefficient.mul_constant(base.prepare_constant(constant))),
                    }
                });
                terms.reduce(Add::add).unwrap_or(self.coefficients[0].zero())
            })
        };
        let others = (2..field.degree).fold(conjugate(self), |product, _| conjugate(product * self));
        others.scale((others * self).coefficients[0].inverse())
    }
}

impl<W: Word32, F: PrimeField> Ext<Fp<W, F>> {
    /// The inverse of [`ExtensionField::unpack`].
    #[inline(always)]
    pub fn pack(self) -> [W; 4] {
        let mut limbs = [W::splat(0); 4];
        unrolled!(limb in [0, 1, 2, 3] {
            let word = self.coefficients[limb / F::Word::LIMBS].word();
            limbs[limb] = F::Word::get_limb::<W>(word, limb % F::Word::LIMBS);
        });
        limbs
    }
}

impl<F: PrimeField> HostExt<F> {
    /// The words of the coefficients, constant term first.
    #[inline]
    pub fn words(self) -> impl Iterator<Item = F::Word> {
        self.coefficients.into_iter().take(self.field.degree).map(Fp::get_word)
    }

    /// Whether every coefficient is zero.
    pub fn is_zero(self) -> bool {
        self.words().all(|word| word == 0.into())
    }

    /// The powers of this, from 1 on and without end.
    pub fn powers(self) -> impl Iterator<Item = Self> {
        let one = self.field.lift(Fp::constant(self.field.base, 1.into()));
        std::iter::successors(Some(one), move |&power| Some(power * self))
    }

    /// This to the power of `exponent`, by squaring and multiplying from its highest bit down.
    pub fn pow(self, exponent: u64) -> Self {
        let one = self.field.lift(Fp::constant(self.field.base, 1.into()));
        (0..u64::BITS - exponent.leading_zeros()).rev().fold(one, |power, bit| {
            let square = power * power;
            if exponent >> bit & 1 == 1 { square * self } else { square }
        })
    }
}

impl<F: PrimeField> From<HostExt<F>> for Element {
    #[inline(always)]
    fn from(element: HostExt<F>) -> Self {
        Self(element.pack().map(Scalar::get))
    }
}

impl<F: PrimeField> PartialEq for HostExt<F> {
    fn eq(&self, other: &Self) -> bool {
        self.coefficients() == other.coefficients()
    }
}

impl<F: PrimeField> fmt::Debug for HostExt<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.coefficients().fmt(f)
    }
}

impl<C: Coefficient> Add for Ext<C> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.field.build(
            #[inline(always)]
            |index| self.coefficients[index] + other.coefficients[index],
        )
    }
}

impl<C: Coefficient> Sub for Ext<C> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.field.build(
            #[inline(always)]
            |index| self.coefficients[index] - other.coefficients[index],
        )
    }
}

/// It is not forced inline, since a degree that is unknown makes it large. See [`Ext::mul_inline`].
impl<C: Coefficient> Mul for Ext<C> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.mul_inline(other)
    }
}
