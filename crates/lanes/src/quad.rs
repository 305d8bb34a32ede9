//! 128-bit blocks of one hash, and single-precision floats.

use std::ops::{BitAnd, BitOr, BitXor};

use crate::{Scalar, Word32};

/// 32-bit lanes read as IEEE 754 singles. Results round to nearest, ties to even, and are never
/// fused. Subnormals may be flushed.
pub trait Single: Word32 {
    /// The nearest float to each signed lane.
    fn signed_to_single(self) -> Self;

    /// Each float, which must be within 2^31 of zero, rounded toward zero to a signed integer.
    fn single_to_signed(self) -> Self;

    /// The rounded sum.
    fn single_add(self, other: Self) -> Self;

    /// The rounded product.
    fn single_mul(self, other: Self) -> Self;
}

impl Single for Scalar<u32> {
    #[inline(always)]
    fn signed_to_single(self) -> Self {
        Self::new((self.get() as i32 as f32).to_bits())
    }

    #[inline(always)]
    fn single_to_signed(self) -> Self {
        Self::new(f32::from_bits(self.get()) as i32 as u32)
    }

    #[inline(always)]
    fn single_add(self, other: Self) -> Self {
        Self::new((f32::from_bits(self.get()) + f32::from_bits(other.get())).to_bits())
    }

    #[inline(always)]
    fn single_mul(self, other: Self) -> Self {
        Self::new((f32::from_bits(self.get()) * f32::from_bits(other.get())).to_bits())
    }
}

/// Sixteen bytes, seen as two little-endian 64-bit halves or as four 32-bit words.
pub trait Quad: Copy + BitXor<Output = Self> + BitAnd<Output = Self> + BitOr<Output = Self> {
    /// One of its words.
    type Word: Word32;

    /// The block with these halves, low first.
    fn from_halves(halves: [<Self::Word as Word32>::Wide; 2]) -> Self;

    /// Its halves, low first.
    fn halves(self) -> [<Self::Word as Word32>::Wide; 2];

    /// The sum, half by half.
    fn add_halves(self, other: Self) -> Self;

    /// [`Single::signed_to_single`] on each word.
    fn signed_to_singles(self) -> Self;

    /// [`Single::single_to_signed`] on each word.
    fn singles_to_signed(self) -> Self;

    /// [`Single::single_add`] on each word.
    fn singles_add(self, other: Self) -> Self;

    /// [`Single::single_mul`] on each word.
    fn singles_mul(self, other: Self) -> Self;
}

/// A [`Quad`] made of four words.
#[derive(Clone, Copy, Debug)]
pub struct Words<W>(pub [W; 4]);

macro_rules! wordwise {
    ($($name:ident => $method:ident($($other:ident)?))+) => {$(
        #[inline(always)]
        fn $name(self $(, $other: Self)?) -> Self {
            let [a, b, c, d] = self.0;
            Self([a.$method($($other.0[0])?), b.$method($($other.0[1])?), c.$method($($other.0[2])?), d.$method($($other.0[3])?)])
        }
    )+};
}

impl<W: Word32> BitXor for Words<W> {
    type Output = Self;
    wordwise!(bitxor => bitxor(other));
}

impl<W: Word32> BitAnd for Words<W> {
    type Output = Self;
    wordwise!(bitand => bitand(other));
}

impl<W: Word32> BitOr for Words<W> {
    type Output = Self;
    wordwise!(bitor => bitor(other));
}

impl<W: Single> Quad for Words<W> {
    type Word = W;

    #[inline(always)]
    fn from_halves([low, high]: [W::Wide; 2]) -> Self {
        Self([W::low(low), W::high(low), W::low(high), W::high(high)])
    }

    #[inline(always)]
    fn halves(self) -> [W::Wide; 2] {
        [W::pack(self.0[0], self.0[1]), W::pack(self.0[2], self.0[3])]
    }

    #[inline(always)]
    fn add_halves(self, other: Self) -> Self {
        let ([a, b], [c, d]) = (self.halves(), other.halves());
        Self::from_halves([a + c, b + d])
    }

    wordwise! {
        signed_to_singles => signed_to_single()
        singles_to_signed => single_to_signed()
        singles_add => single_add(other)
        singles_mul => single_mul(other)
    }
}
