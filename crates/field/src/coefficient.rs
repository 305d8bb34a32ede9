//! The values that an element of an extension field can be made of.

use std::ops::{Add, Mul, Sub};

use crate::prime::PrimeField;

/// A value of a prime field: a scalar, SIMD lanes, a kernel's register, or a node of a constraint graph.
pub trait Coefficient: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    /// The type of its field.
    type Field: PrimeField;

    /// Its field.
    fn field(self) -> Self::Field;

    /// The zero of its field.
    fn zero(self) -> Self;

    /// This times a constant from [`PrimeField::prepare_constant`].
    fn mul_constant(self, constant: [<Self::Field as PrimeField>::Word; 2]) -> Self;

    /// The sum of the products of the first `count` pairs, where `count` is from 1 to 4.
    fn sum_products(pairs: &[[Self; 2]; 4], count: usize) -> Self {
        pairs[1..count].iter().fold(pairs[0][0] * pairs[0][1], |sum, &[a, b]| sum + a * b)
    }

    /// `1 / self`, or zero for zero: the power p - 2.
    #[inline(always)]
    fn inverse(self) -> Self {
        let (exponent, mut power) = (self.field().modulus().into() - 2, self);
        for bit in (0..exponent.ilog2()).rev() {
            power = power * power;
            if exponent >> bit & 1 == 1 {
                power = power * self;
            }
        }
        power
    }
}
