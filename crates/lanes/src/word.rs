//! The operations that arithmetic may use. All integer arithmetic wraps.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Range, Shl, Shr, Sub};

/// One or more unsigned integers of the same width, operated on together.
///
/// Shift and rotation counts must be less than the width.
pub trait Word:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// The integer in each lane.
    type Element: Copy + Default;
    /// A loop counter, the same in every lane.
    type Index: Copy;

    /// `value` in every lane.
    fn splat(value: Self::Element) -> Self;

    /// Rotates each lane toward its low end.
    fn rotate_right(self, bits: u32) -> Self;

    /// Rotates each lane toward its high end.
    #[inline(always)]
    fn rotate_left(self, bits: u32) -> Self {
        let width = 8 * size_of::<Self::Element>() as u32;
        self.rotate_right((width - bits) % width)
    }

    /// A loop counter with a fixed value.
    fn index(value: usize) -> Self::Index;

    /// `table[row][column]` in every lane.
    fn entry<const N: usize>(table: &[[Self::Element; N]], row: Self::Index, column: usize) -> Self;

    /// Runs `body` once for each of `rounds`. In a kernel this stays a loop, whereas Rust's own
    /// loops are unrolled by tracing; only `state` passes from one round to the next.
    fn repeat<const N: usize>(
        rounds: Range<usize>,
        state: &mut [Self; N],
        body: impl FnMut(Self::Index, &mut [Self; N]),
    );

    /// Runs `body` if bit `round` of `rounds` is set. In a kernel this stays a branch.
    fn run_in_rounds<const N: usize>(
        rounds: u64,
        round: Self::Index,
        state: &mut [Self; N],
        body: impl FnOnce(&mut [Self; N]),
    );
}

/// 32-bit lanes.
pub trait Word32: Word<Element = u32> + Mul<Output = Self> {
    /// As many lanes, of 64 bits.
    type Wide: Word64<Index = Self::Index>;

    /// Whether a 64-bit addend joins a product in the same instruction, as on a GPU.
    const HAS_WIDE_MULTIPLY_ADD: bool = false;

    /// The smaller of each pair of lanes.
    fn min(self, other: Self) -> Self;

    /// The lanes `high * 2^32 + low`.
    fn pack(low: Self, high: Self) -> Self::Wide;

    /// The low half of each lane.
    fn low(wide: Self::Wide) -> Self;

    /// The high half of each lane.
    fn high(wide: Self::Wide) -> Self;

    /// Extends each lane with zeros.
    #[inline(always)]
    fn widen(self) -> Self::Wide {
        Self::pack(self, Self::splat(0))
    }

    /// [`entry`](Word::entry), extended with zeros.
    #[inline(always)]
    fn wide_entry<const N: usize>(table: &[[u32; N]], row: Self::Index, column: usize) -> Self::Wide {
        Self::entry(table, row, column).widen()
    }

    /// These lanes as low halves under unspecified high halves: the cheapest way to an operand of
    /// [`Word64::mul_low`].
    #[inline(always)]
    fn factor(self) -> Self::Wide {
        self.widen()
    }

    /// Shifts each lane toward its low end, and fills it with copies of its sign bit.
    #[inline(always)]
    fn shift_right_signed(self, bits: u32) -> Self {
        ((self ^ Self::splat(1 << 31)) >> bits) - Self::splat(1 << 31 >> bits)
    }

    /// Reverses the four bytes of each lane.
    #[inline(always)]
    fn swap_bytes(self) -> Self {
        (self.rotate_right(8) & Self::splat(0xff00_ff00)) | (self.rotate_left(8) & Self::splat(0x00ff_00ff))
    }

    /// The high half of each unsigned product.
    #[inline(always)]
    fn mul_high(self, other: Self) -> Self {
        Self::high(self.factor().mul_low(other.factor()))
    }

    /// `high(a) - high(b)` as a [factor](Self::factor), which ends a Montgomery reduction.
    #[inline(always)]
    fn high_difference(a: Self::Wide, b: Self::Wide) -> Self::Wide {
        (Self::high(a) - Self::high(b)).factor()
    }
}

/// 64-bit lanes.
pub trait Word64: Word<Element = u64> {
    /// The full product of the unsigned low halves.
    fn mul_low(self, other: Self) -> Self;

    /// The full product of the signed low halves.
    fn mul_low_signed(self, other: Self) -> Self;

    /// The low and the high half of each unsigned 128-bit product.
    #[inline(always)]
    fn mul_wide(self, other: Self) -> [Self; 2] {
        let (mask, high, other_high) = (Self::splat(u32::MAX.into()), self >> 32, other >> 32);
        // Neither sum of a partial product and a 32-bit carry can overflow.
        let low_product = self.mul_low(other);
        let first_middle = high.mul_low(other) + (low_product >> 32);
        let second_middle = self.mul_low(other_high) + (first_middle & mask);
        let high_product = high.mul_low(other_high) + (first_middle >> 32) + (second_middle >> 32);
        [(second_middle << 32) | (low_product & mask), high_product]
    }

    /// All ones in each lane where `self < other`, unsigned, and zero in the others.
    fn mask_less(self, other: Self) -> Self;

    /// `self - other`, plus the Goldilocks prime 2^64 - 2^32 + 1 where that borrows. A GPU does it in one carry chain.
    #[inline(always)]
    fn sub_goldilocks(self, other: Self) -> Self {
        self - other - (self.mask_less(other) & Self::splat(u32::MAX.into()))
    }

    /// `self + 2^32 * high - 2^64` for the low half of `high`, plus that prime where it is negative. If `self` is from
    /// 2^32 - 1 to the prime, the result is below the prime.
    #[inline(always)]
    fn add_high_goldilocks(self, high: Self) -> Self {
        let sum = self + (high << 32);
        sum - (!sum.mask_less(self) & Self::splat(u32::MAX.into()))
    }

    /// `self ^ second ^ third`. A GPU does it in one instruction for each half.
    #[inline(always)]
    fn xor_both(self, second: Self, third: Self) -> Self {
        self ^ (second ^ third)
    }

    /// The same value. On AVX-512 it is computed after those that were pinned earlier, and keeps its place among
    /// prefetches. LLVM otherwise finishes one chain of dependent steps before it begins the next, which only
    /// a long look ahead in the CPU makes up for. AVX2 gains nothing from it.
    #[inline(always)]
    fn pinned(self) -> Self {
        self
    }
}

/// 64-bit lanes read as IEEE 754 doubles. Results round to nearest, ties to even, and subnormals
/// are kept, though many CPUs take a slow path on them.
pub trait Double: Word64 {
    /// `value` in every lane.
    #[inline(always)]
    fn double(value: f64) -> Self {
        Self::splat(value.to_bits())
    }

    /// The unsigned low half of each lane, converted to a double.
    fn low_to_double(self) -> Self;

    /// The rounded sum.
    fn float_add(self, other: Self) -> Self;

    /// The rounded difference.
    fn float_sub(self, other: Self) -> Self;

    /// The rounded product.
    fn float_mul(self, other: Self) -> Self;

    /// `self * factor + addend`, rounded once.
    fn float_mul_add(self, factor: Self, addend: Self) -> Self;
}

/// 64-bit lanes whose low 52 bits are multiplied. The other bits of a factor are ignored.
pub trait Ifma: Word64 {
    /// This plus the low 52 bits of `a * b`.
    fn add_low_product(self, a: Self, b: Self) -> Self;

    /// This plus the high 52 bits of `a * b`.
    fn add_high_product(self, a: Self, b: Self) -> Self;
}

/// A word that lives on the CPU, and so can be moved to and from slices.
pub trait Lanes: Word<Index = usize> {
    /// How many lanes the word has.
    const COUNT: usize;

    /// Reads the first [`COUNT`](Self::COUNT) elements. Panics if there are fewer.
    fn load(from: &[Self::Element]) -> Self;

    /// Writes the first [`COUNT`](Self::COUNT) elements. Panics if there are fewer.
    fn store(self, to: &mut [Self::Element]);

    /// The word whose lane `i` is `value(i)`. Panics if it has more than `MOST` lanes.
    #[inline(always)]
    fn gather<const MOST: usize>(value: impl Fn(usize) -> Self::Element) -> Self {
        let mut values = [Default::default(); MOST];
        for (lane, slot) in values[..Self::COUNT].iter_mut().enumerate() {
            *slot = value(lane);
        }
        Self::load(&values)
    }

    /// Its lanes, and then zeros. Panics if it has more than `MOST` lanes.
    #[inline(always)]
    fn scatter<const MOST: usize>(self) -> [Self::Element; MOST] {
        let mut values = [Default::default(); MOST];
        self.store(&mut values);
        values
    }
}

/// A CPU word whose lanes can trade places with those of others.
pub trait Transpose: Lanes {
    /// Swaps lane `j` of word `i` with lane `i` of word `j`, in the first
    /// [`COUNT`](Lanes::COUNT) words.
    fn transpose(square: &mut [Self; 8]);

    /// The word whose lane `i` is this one's lane `from[i] % COUNT`.
    fn rearrange(self, from: &[u64; 8]) -> Self;
}

/// A word whose lanes can each take a record of four integers, spread over four words.
pub trait Quads: Lanes<Element = u32> {
    /// Lane `i` of the four words gets the record that starts at `from[i * stride]`. Panics if
    /// `from` is too short.
    fn load_quads(from: &[u32], stride: usize) -> [Self; 4];

    /// The inverse of [`load_quads`](Self::load_quads).
    fn store_quads(words: [Self; 4], to: &mut [u32], stride: usize);
}
