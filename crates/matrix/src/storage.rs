//! Where a matrix's cells are, and how they are written.

use std::fmt;
use std::ops::Range;

use hashmill_device::{Buffer, Pinned};
use hashmill_field::StorageWord;

/// How integers are laid out in bytes, as in a NumPy array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntegerType {
    /// Bytes in each: 1, 2, 4 or 8.
    pub size: usize,
    /// Whether they are two's complement.
    pub signed: bool,
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
}

impl IntegerType {
    /// This machine's `u32`.
    pub const U32: Self = Self { size: 4, signed: false, big_endian: cfg!(target_endian = "big") };

    /// This machine's unsigned integer of the size of `T`.
    pub const fn of<T: StorageWord>() -> Self {
        Self { size: size_of::<T>(), ..Self::U32 }
    }

    /// The integer at the start of `bytes`.
    pub(crate) fn value(self, bytes: &[u8]) -> i128 {
        let byte = |index: usize| bytes[if self.big_endian { index } else { self.size - 1 - index }];
        let sign = if self.signed && byte(0) >= 0x80 { -1 } else { 0 };
        (0..self.size).fold(sign, |value, index| value << 8 | i128::from(byte(index)))
    }

    /// Decodes `bytes` into `words`. An integer that is negative or does not fit becomes a word that is outside
    /// every field with words of that type.
    #[inline]
    pub(crate) fn decode<T: StorageWord>(self, bytes: &[u8], words: &mut [T]) {
        match T::LIMBS {
            1 => self.decode_narrow(bytes, bytemuck::cast_slice_mut(words)),
            _ => self.decode_wide(bytes, bytemuck::cast_slice_mut(words)),
        }
    }

    fn decode_wide(self, bytes: &[u8], words: &mut [u64]) {
        let saturate = |value: i64| (value | value >> 63) as u64;
        match (self.size, self.signed, self.big_endian) {
            (8, false, false) => decode_with(bytes, words, u64::from_le_bytes),
            (8, false, true) => decode_with(bytes, words, u64::from_be_bytes),
            (8, true, false) => decode_with(bytes, words, |bytes| saturate(i64::from_le_bytes(bytes))),
            (8, true, true) => decode_with(bytes, words, |bytes| saturate(i64::from_be_bytes(bytes))),
            _ => {
                for (bytes, word) in bytes.chunks_exact(self.size).zip(words) {
                    *word = self.value(bytes).try_into().unwrap_or(u64::MAX);
                }
            }
        }
    }

    fn decode_narrow(self, bytes: &[u8], words: &mut [u32]) {
        macro_rules! each {
            ($integer:ty, $narrow:expr) => {
                match self.big_endian {
                    true => decode_with(bytes, words, |bytes| $narrow(<$integer>::from_be_bytes(bytes))),
                    false => decode_with(bytes, words, |bytes| $narrow(<$integer>::from_le_bytes(bytes))),
                }
            };
        }
        match (self.size, self.signed) {
            (1, false) => each!(u8, u32::from),
            (1, true) => each!(i8, |value| value as u32),
            (2, false) => each!(u16, u32::from),
            (2, true) => each!(i16, |value| value as u32),
            (4, _) => each!(u32, u32::from),
            _ => each!(u64, |value: u64| value as u32 | u32::from((value >> 32) as u32 != 0) << 31),
        }
    }
}

#[inline(always)]
fn decode_with<T, const N: usize>(bytes: &[u8], words: &mut [T], decode: impl Fn([u8; N]) -> T) {
    bytes.as_chunks().0.iter().zip(words).for_each(|(&bytes, word)| *word = decode(bytes));
}

/// A matrix that is not one array in memory, such as a view or several matrices side by side.
/// See [`Matrix::from_source`](super::Matrix::from_source).
pub trait Source<T = u32>: Sync {
    /// Its rows and its columns.
    fn shape(&self) -> (usize, usize);

    /// Fills `words` with these columns of these rows, one row after another. Neither range is
    /// empty, and several threads may call this at once. It runs in the middle of a job that holds a permit on
    /// its device, so it must not start another job on the same engine.
    fn read(&self, rows: Range<usize>, columns: Range<usize>, words: &mut [T]);
}

impl<T> fmt::Debug for dyn Source<T> + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Source{:?}", self.shape())
    }
}

/// The storage behind a [`Matrix`](super::Matrix). A `&[T]`, `&Pinned<T>` or `&Buffer<T>` converts into it.
/// The word type `T` is `u32` for a 31-bit field, and `u64` for Goldilocks.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Cells<'a, T: StorageWord = u32> {
    /// Integers in ordinary host memory, at any alignment. They are converted chunk by chunk.
    Host(&'a [u8], IntegerType),
    /// Words in pinned host memory, which go to their device without a copy on the host.
    Pinned(&'a Pinned<T>),
    /// Words already on a device.
    Device(&'a Buffer<T>),
    /// Words that the caller's code hands over chunk by chunk, in row-major order.
    Source(&'a dyn Source<T>),
}

impl<T: StorageWord> Cells<'_, T> {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Host(bytes, _) => bytes.len(),
            Self::Pinned(words) => words.len() * size_of::<T>(),
            Self::Device(words) => words.bytes(),
            Self::Source(source) => {
                source.shape().0.saturating_mul(source.shape().1).saturating_mul(size_of::<T>())
            }
        }
    }

    pub(crate) fn integer_type(self) -> IntegerType {
        if let Self::Host(_, integer) = self { integer } else { IntegerType::of::<T>() }
    }
}

impl<'a, T: StorageWord> From<&'a [T]> for Cells<'a, T> {
    fn from(words: &'a [T]) -> Self {
        Self::Host(bytemuck::cast_slice(words), IntegerType::of::<T>())
    }
}

impl<'a, T: StorageWord> From<&'a Vec<T>> for Cells<'a, T> {
    fn from(words: &'a Vec<T>) -> Self {
        words[..].into()
    }
}

impl<'a, T: StorageWord> From<&'a Pinned<T>> for Cells<'a, T> {
    fn from(words: &'a Pinned<T>) -> Self {
        Self::Pinned(words)
    }
}

impl<'a, T: StorageWord> From<&'a Buffer<T>> for Cells<'a, T> {
    fn from(words: &'a Buffer<T>) -> Self {
        Self::Device(words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_integers_decode_to_their_values_or_saturate() {
        let values = [0, 1, 0x0102_0304_0506_0708, u64::MAX >> 1, 1 << 63, u64::MAX - 4];
        for (signed, big_endian) in [(false, false), (false, true), (true, false), (true, true)] {
            let bytes = values.map(if big_endian { u64::to_be_bytes } else { u64::to_le_bytes });
            let mut words = [0u64; 6];
            IntegerType { size: 8, signed, big_endian }.decode(bytes.as_flattened(), &mut words);
            assert_eq!(words, values.map(|value| if signed && value >> 63 == 1 { u64::MAX } else { value }));
        }
    }
}
