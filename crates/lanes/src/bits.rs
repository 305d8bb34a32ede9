//! Operations on the bits and bytes within a lane, and look-ups in small tables.

use crate::{AesUnit, Interleaved, Lanes, Scalar, Word32, Word64};

/// 32-bit lanes with counts that differ from lane to lane. Counts are taken modulo 32.
pub trait Bits: Word32 {
    /// Shifts each lane toward its high end.
    fn shift_left_by(self, counts: Self) -> Self;

    /// Shifts each lane toward its low end.
    fn shift_right_by(self, counts: Self) -> Self;

    /// Rotates each lane toward its low end.
    #[inline(always)]
    fn rotate_right_by(self, counts: Self) -> Self {
        self.shift_right_by(counts) | self.shift_left_by(Self::splat(0) - counts)
    }

    /// The XOR of all bits of each lane, and that of its even bits, as masks: 0 or all ones.
    #[inline(always)]
    fn parities(self) -> [Self; 2] {
        let halves = self ^ (self >> 16);
        let bytes = halves ^ (halves >> 8);
        let nibbles = bytes ^ (bytes >> 4);
        let pairs = nibbles ^ (nibbles >> 2);
        let (zero, one) = (Self::splat(0), Self::splat(1));
        [zero - ((pairs ^ (pairs >> 1)) & one), zero - (pairs & one)]
    }

    /// A word whose lowest byte is the one of `self` that two masks number, from the low end, as the
    /// digits of a binary number. The other bytes are unspecified.
    #[inline(always)]
    fn lower_byte(self, twos: Self, ones: Self) -> Self {
        self.shift_right_by((twos & Self::splat(16)) | (ones & Self::splat(8)))
    }

    /// `function` of `inputs`, which must treat all bits alike. A GPU does it in one instruction,
    /// whereas its compiler may regroup plain operators into more.
    #[inline(always)]
    fn gate(inputs: [Self; 3], function: impl Fn([Self; 3]) -> Self) -> Self {
        function(inputs)
    }

    /// `self & mask`, where `mask` is 0 or all ones in each lane.
    #[inline(always)]
    fn keep_if(self, mask: Self) -> Self {
        self & mask
    }

    /// Each byte times x in GF(2^8), modulo x^8 + `polynomial`.
    #[inline(always)]
    fn double_bytes(self, polynomial: u8) -> Self {
        let tops = self & Self::splat(0x8080_8080);
        ((self - tops) << 1) ^ ((tops >> 7) * Self::splat(polynomial.into()))
    }
}

/// 64-bit lanes on a CPU, read as bytes.
pub trait Bytes: Word64 {
    /// Each byte times x in GF(2^8), modulo x^8 + `polynomial`.
    fn double_bytes(self, polynomial: u8) -> Self;

    /// `table[byte]` for each byte, which must be below 16.
    fn look_up_nibbles(self, table: &[u8; 16]) -> Self;
}

/// 32-bit lanes on a CPU, with the instructions that stand in for large tables.
pub trait Tables: Bits + Lanes {
    /// `table[lane % 8]` for each lane.
    fn look_up(self, table: &[u32; 8]) -> Self;

    /// AES's SubBytes on each lane, and then MixColumns if `MIX`. A lane is a little-endian column.
    /// Gives `None` if `unit` cannot do that for this kind of word.
    #[inline(always)]
    fn aes_columns<const MIX: bool>(_columns: [Self; 4], _unit: AesUnit) -> Option<[Self; 4]> {
        None
    }
}

impl Bits for Scalar<u32> {
    #[inline(always)]
    fn shift_left_by(self, counts: Self) -> Self {
        self << counts.get()
    }

    #[inline(always)]
    fn shift_right_by(self, counts: Self) -> Self {
        self >> counts.get()
    }
}

impl Tables for Scalar<u32> {
    #[inline(always)]
    fn look_up(self, table: &[u32; 8]) -> Self {
        Self::new(table[self.get() as usize % 8])
    }
}

impl Bytes for Scalar<u64> {
    #[inline(always)]
    fn double_bytes(self, polynomial: u8) -> Self {
        let tops = self.get() & 0x8080_8080_8080_8080;
        Self::new(((self.get() ^ tops) << 1) ^ ((tops >> 7) * u64::from(polynomial)))
    }

    #[inline(always)]
    fn look_up_nibbles(self, table: &[u8; 16]) -> Self {
        Self::new(u64::from_le_bytes(self.get().to_le_bytes().map(|byte| table[usize::from(byte % 16)])))
    }
}

/// `$word` with each `$part` replaced.
macro_rules! replace {
    ($word:ident, $i:ident, $part:ident => $new:expr) => {{
        let mut parts = $word.0;
        for ($i, $part) in parts.iter_mut().enumerate() {
            *$part = $new;
        }
        Interleaved(parts)
    }};
}

impl<W: Bits<Index = usize>, const N: usize> Bits for Interleaved<W, N> {
    #[inline(always)]
    fn shift_left_by(self, counts: Self) -> Self {
        replace!(self, i, part => part.shift_left_by(counts.0[i]))
    }

    #[inline(always)]
    fn shift_right_by(self, counts: Self) -> Self {
        replace!(self, i, part => part.shift_right_by(counts.0[i]))
    }

    #[inline(always)]
    fn rotate_right_by(self, counts: Self) -> Self {
        replace!(self, i, part => part.rotate_right_by(counts.0[i]))
    }

    #[inline(always)]
    fn parities(self) -> [Self; 2] {
        let (mut all, mut even) = (self, self);
        for i in 0..N {
            [all.0[i], even.0[i]] = self.0[i].parities();
        }
        [all, even]
    }
}

impl<W: Bytes<Index = usize>, const N: usize> Bytes for Interleaved<W, N> {
    #[inline(always)]
    fn double_bytes(self, polynomial: u8) -> Self {
        replace!(self, _i, part => part.double_bytes(polynomial))
    }

    #[inline(always)]
    fn look_up_nibbles(self, table: &[u8; 16]) -> Self {
        replace!(self, _i, part => part.look_up_nibbles(table))
    }
}
