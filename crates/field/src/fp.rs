//! An element of a prime field in each lane of a word.

use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};

use hashmill_lanes::{Scalar, Word, Word32, unrolled};

use crate::coefficient::Coefficient;
use crate::monty31::Field;
use crate::prime::{FieldLanes, PrimeField};
use crate::word::LaneWord;

/// An element of the prime field `F` in each lane of `W`, as a reduced word.
///
/// It carries its field, so that operators need nothing else. Once they are inlined, the compiler keeps
/// one copy of the field's constants for all values. Both operands of an operator must be of one field.
#[derive(Clone, Copy)]
pub struct Fp<W: Word32, F: PrimeField = Field> {
    word: FieldLanes<W, F>,
    field: F,
}

/// One element of `F` on the host.
pub type HostFp<F> = Fp<Scalar<u32>, F>;

impl<W: Word32, F: PrimeField> Fp<W, F> {
    /// The elements with these words, which must be reduced.
    #[inline(always)]
    pub fn from_word(field: F, word: FieldLanes<W, F>) -> Self {
        Self { word, field }
    }

    /// Like [`from_word`](Self::from_word), but takes any word modulo p.
    #[inline(always)]
    pub fn from_any_word(field: F, word: FieldLanes<W, F>) -> Self {
        Self { word: field.reduce_lanes::<W>(word), field }
    }

    /// The elements with these canonical values, taken modulo p.
    #[inline(always)]
    pub fn from_canonical(field: F, values: FieldLanes<W, F>) -> Self {
        Self { word: field.encode_lanes::<W>(values), field }
    }

    /// The reduced `word` in every lane.
    #[inline(always)]
    pub fn splat(field: F, word: F::Word) -> Self {
        Self { word: Word::splat(word), field }
    }

    /// The canonical `value` in every lane.
    #[inline(always)]
    pub fn constant(field: F, value: F::Word) -> Self {
        Self::splat(field, field.encode(value))
    }

    /// The words.
    #[inline(always)]
    pub fn word(self) -> FieldLanes<W, F> {
        self.word
    }

    /// The canonical values.
    #[inline(always)]
    pub fn canonical(self) -> FieldLanes<W, F> {
        self.field.decode_lanes::<W>(self.word)
    }

    #[inline(always)]
    fn with_word(self, word: FieldLanes<W, F>) -> Self {
        Self { word, field: self.field }
    }
}

impl<F: PrimeField> HostFp<F> {
    /// The word of the only lane.
    #[inline(always)]
    pub fn get_word(self) -> F::Word {
        F::Word::from_scalar(self.word)
    }

    /// The canonical value of the only lane.
    #[inline(always)]
    pub fn get_canonical(self) -> F::Word {
        F::Word::from_scalar(self.canonical())
    }
}

impl<F: PrimeField> PartialEq for HostFp<F> {
    fn eq(&self, other: &Self) -> bool {
        (self.field, self.get_word()) == (other.field, other.get_word())
    }
}

impl<F: PrimeField> fmt::Debug for HostFp<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get_canonical().fmt(f)
    }
}

impl<W: Word32, F: PrimeField> Add for Fp<W, F> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.with_word(self.field.add_lanes::<W>(self.word, other.word))
    }
}

impl<W: Word32, F: PrimeField> Sub for Fp<W, F> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.with_word(self.field.sub_lanes::<W>(self.word, other.word))
    }
}

impl<W: Word32, F: PrimeField> Neg for Fp<W, F> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.zero() - self
    }
}

impl<W: Word32, F: PrimeField> Mul for Fp<W, F> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.with_word(self.field.mul_lanes::<W>(self.word, other.word))
    }
}

impl<W: Word32, F: PrimeField> Coefficient for Fp<W, F> {
    type Field = F;

    #[inline(always)]
    fn field(self) -> F {
        self.field
    }

    #[inline(always)]
    fn zero(self) -> Self {
        Self::splat(self.field, 0.into())
    }

    #[inline(always)]
    fn mul_constant(self, [value, quotient]: [F::Word; 2]) -> Self {
        self.with_word(self.field.scale_lanes::<W>(self.word, [Word::splat(value), Word::splat(quotient)]))
    }

    #[inline(always)]
    fn sum_products(pairs: &[[Self; 2]; 4], count: usize) -> Self {
        let mut words = [[pairs[0][0].word; 2]; 4];
        unrolled!(index in [0, 1, 2, 3] {
            words[index] = [pairs[index][0].word, pairs[index][1].word];
        });
        pairs[0][0].with_word(pairs[0][0].field.sum_products::<W>(&words, count))
    }
}
