//! What transforms, scans, constraints and FRI need of a prime field.

use std::fmt::Debug;
use std::hash::Hash;

use hashmill_lanes::Word32;

use crate::word::{LaneWord, StorageWord};

/// How a field element is written as an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// The element `x` is `x`.
    Canonical,
    /// The element `x` is `x * 2^32 mod p`, as RISC Zero and Plonky3 keep a 31-bit element in memory.
    Montgomery,
}

/// One word of the field `F` in each lane of `W`.
pub type FieldLanes<W, F> = <<F as PrimeField>::Word as LaneWord>::Lanes<W>;

/// A prime field with a large subgroup whose order is a power of two.
///
/// A *word* is an element in the field's own [`ENCODING`](Self::ENCODING). It is *reduced* if it is below `p`.
/// The methods on lanes take and return reduced words unless they say otherwise. Call them through
/// [`Fp`](crate::Fp), which has operators.
pub trait PrimeField: Copy + Debug + Eq + Hash + Send + Sync + 'static {
    /// The integer that stores one element.
    type Word: StorageWord;
    /// The choices of roots of unity.
    type Roots: RootsOfUnity<Field = Self>;

    /// The encoding that the arithmetic works in.
    const ENCODING: Encoding;

    /// The prime `p`.
    fn modulus(self) -> Self::Word;

    /// Plonky3's roots of unity.
    fn default_roots(self) -> Self::Roots;

    /// The word of a canonical value.
    fn encode(self, value: Self::Word) -> Self::Word;

    /// The canonical value of a word.
    fn decode(self, word: Self::Word) -> Self::Word;

    /// The product of two canonical values. This and the next two methods are for computing constants.
    fn mul(self, a: Self::Word, b: Self::Word) -> Self::Word;

    /// The canonical `base` to the power of `exponent`.
    fn pow(self, base: Self::Word, exponent: u64) -> Self::Word {
        (0..u64::BITS - exponent.leading_zeros()).rev().fold(1.into(), |power, bit| {
            let square = self.mul(power, power);
            if exponent >> bit & 1 == 1 { self.mul(square, base) } else { square }
        })
    }

    /// `1 / value` for a canonical value, or zero for zero.
    fn inverse(self, value: Self::Word) -> Self::Word {
        self.pow(value, self.modulus().into() - 2)
    }

    /// The two words of the [`Factor`](crate::Factor) for a canonical value. The first is that value.
    fn prepare_constant(self, value: Self::Word) -> [Self::Word; 2];

    /// Any word, modulo `p`.
    fn reduce_lanes<W: Word32>(self, word: FieldLanes<W, Self>) -> FieldLanes<W, Self>;

    /// The words of any canonical values, modulo `p`.
    fn encode_lanes<W: Word32>(self, value: FieldLanes<W, Self>) -> FieldLanes<W, Self>;

    /// The canonical values of words.
    fn decode_lanes<W: Word32>(self, word: FieldLanes<W, Self>) -> FieldLanes<W, Self>;

    /// `a + b`.
    fn add_lanes<W: Word32>(self, a: FieldLanes<W, Self>, b: FieldLanes<W, Self>) -> FieldLanes<W, Self>;

    /// `a - b`.
    fn sub_lanes<W: Word32>(self, a: FieldLanes<W, Self>, b: FieldLanes<W, Self>) -> FieldLanes<W, Self>;

    /// `a * b`.
    fn mul_lanes<W: Word32>(self, a: FieldLanes<W, Self>, b: FieldLanes<W, Self>) -> FieldLanes<W, Self>;

    /// The sum of the products of the first `count` pairs, where `count` is from 1 to 4. A field may share one
    /// reduction among them.
    #[inline(always)]
    fn sum_products<W: Word32>(
        self,
        pairs: &[[FieldLanes<W, Self>; 2]; 4],
        count: usize,
    ) -> FieldLanes<W, Self> {
        let mut sum = self.mul_lanes::<W>(pairs[0][0], pairs[0][1]);
        for &[a, b] in &pairs[1..count] {
            sum = self.add_lanes::<W>(sum, self.mul_lanes::<W>(a, b));
        }
        sum
    }

    /// The two words of the [`Factor`](crate::Factor) for each word, which must not be zero.
    fn prepare_lanes<W: Word32>(self, word: FieldLanes<W, Self>) -> [FieldLanes<W, Self>; 2];

    /// Any word times a [`Factor`](crate::Factor).
    fn scale_lanes<W: Word32>(
        self,
        word: FieldLanes<W, Self>,
        factor: [FieldLanes<W, Self>; 2],
    ) -> FieldLanes<W, Self>;

    /// `[a + b, a - b]` as [`Unreduced`](crate::Unreduced) words. `offsets` are the low 32 bits of zero and `p`.
    #[inline(always)]
    fn add_and_sub_unreduced<W: Word32>(
        self,
        [a, b]: [FieldLanes<W, Self>; 2],
        _offsets: [W; 2],
    ) -> [FieldLanes<W, Self>; 2] {
        [self.add_lanes::<W>(a, b), self.sub_lanes::<W>(a, b)]
    }

    /// Reduces a result of [`add_and_sub_unreduced`](Self::add_and_sub_unreduced).
    #[inline(always)]
    fn finish_reduction<W: Word32>(self, word: FieldLanes<W, Self>) -> FieldLanes<W, Self> {
        word
    }
}

/// A field, and its choice of a root of unity for each order that is a power of two.
pub trait RootsOfUnity: Copy + Debug + Eq + Hash + Send + Sync + 'static {
    /// The type of the field.
    type Field: PrimeField<Roots = Self>;

    /// The field.
    fn field(self) -> Self::Field;

    /// The canonical root of order `2^log_order`. Panics if the field has none.
    fn root(self, log_order: u32) -> <Self::Field as PrimeField>::Word;

    /// The canonical shift of the coset to which provers extend a trace.
    fn usual_shift(self) -> <Self::Field as PrimeField>::Word;

    /// The logarithm of the most rows in a transform: the field's two-adicity, within a 31-bit row index.
    fn max_log_rows(self) -> u32 {
        (self.field().modulus().into() - 1).trailing_zeros().min(31)
    }
}
