//! Sums whose reduction is deferred, and the prepared factors that a transform multiplies them by.

use std::ops::Mul;

use hashmill_lanes::{Word, Word32};

use crate::coefficient::Coefficient;
use crate::fp::Fp;
use crate::prime::{FieldLanes, PrimeField};

/// An element in each lane, whose word may not be reduced yet. In a 31-bit field it is below 2p.
#[derive(Clone, Copy)]
pub struct Unreduced<W: Word32, F: PrimeField> {
    word: FieldLanes<W, F>,
    field: F,
}

/// An element in each lane, as two words that make many products with it cheap.
#[derive(Clone, Copy)]
pub struct Factor<W: Word32, F: PrimeField>(pub [FieldLanes<W, F>; 2]);

impl<W: Word32, F: PrimeField> Factor<W, F> {
    /// The result of [`PrimeField::prepare_constant`] in every lane.
    #[inline(always)]
    pub fn splat([first, second]: [F::Word; 2]) -> Self {
        Self([Word::splat(first), Word::splat(second)])
    }
}

impl<W: Word32, F: PrimeField> Unreduced<W, F> {
    /// The elements with these words. A product with a [`Factor`] is correct for any word, and
    /// [`reduce`](Self::reduce) only for a reduced word or the word of an earlier `Unreduced`.
    #[inline(always)]
    pub fn from_word(field: F, word: FieldLanes<W, F>) -> Self {
        Self { word, field }
    }

    /// The words.
    #[inline(always)]
    pub fn word(self) -> FieldLanes<W, F> {
        self.word
    }

    /// The same elements, below p.
    #[inline(always)]
    pub fn reduce(self) -> Fp<W, F> {
        Fp::from_word(self.field, self.field.finish_reduction::<W>(self.word))
    }
}

impl<W: Word32, F: PrimeField> From<Fp<W, F>> for Unreduced<W, F> {
    #[inline(always)]
    fn from(element: Fp<W, F>) -> Self {
        Self::from_word(element.field(), element.word())
    }
}

impl<W: Word32, F: PrimeField> Mul<Factor<W, F>> for Unreduced<W, F> {
    type Output = Fp<W, F>;

    #[inline(always)]
    fn mul(self, factor: Factor<W, F>) -> Fp<W, F> {
        Fp::from_word(self.field, self.field.scale_lanes::<W>(self.word, factor.0))
    }
}

impl<W: Word32, F: PrimeField> Fp<W, F> {
    /// `self + other` and `self - other`. See [`PrimeField::add_and_sub_unreduced`] for the `offsets`.
    #[inline(always)]
    pub fn add_and_sub_unreduced(self, other: Self, offsets: [W; 2]) -> (Unreduced<W, F>, Unreduced<W, F>) {
        let field = self.field();
        let [sum, difference] = field.add_and_sub_unreduced::<W>([self.word(), other.word()], offsets);
        (Unreduced::from_word(field, sum), Unreduced::from_word(field, difference))
    }

    /// These elements as factors. None may be zero.
    #[inline(always)]
    pub fn prepare_factor(self) -> Factor<W, F> {
        Factor(self.field().prepare_lanes::<W>(self.word()))
    }
}
