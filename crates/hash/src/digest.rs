//! The digest of every hash.

use bytemuck::{Pod, Zeroable};
use hashmill_field::Field;

/// The number of 32-bit words in a [`Digest`].
pub const DIGEST_WORDS: usize = 8;

/// 32 bytes, as little-endian words. Only the hash gives them a meaning: those of Poseidon2 over a 31-bit field are
/// eight Montgomery words, as RISC Zero and Plonky3 keep a digest in memory, and those over Goldilocks are
/// [four canonical values](Self::to_u64s).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Digest(pub [u32; DIGEST_WORDS]);

impl Digest {
    /// The Poseidon2 digest with these canonical values.
    pub fn from_canonical(values: [u32; DIGEST_WORDS], field: Field) -> Self {
        Self(values.map(|value| field.to_montgomery(value)))
    }

    /// The canonical values of a Poseidon2 digest.
    pub fn to_canonical(self, field: Field) -> [u32; DIGEST_WORDS] {
        self.0.map(|word| field.to_canonical(word))
    }

    /// The digest whose bytes are those of these little-endian integers.
    pub fn from_u64s(values: [u64; 4]) -> Self {
        Self(std::array::from_fn(|index| (values[index / 2] >> (32 * (index % 2))) as u32))
    }

    /// The digest with these bytes.
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index])))
    }

    /// Its bytes.
    pub fn to_bytes(self) -> [u8; 32] {
        bytemuck::cast(self.0.map(u32::to_le_bytes))
    }

    /// Its bytes as little-endian integers.
    pub fn to_u64s(self) -> [u64; 4] {
        std::array::from_fn(|index| u64::from(self.0[2 * index]) | u64::from(self.0[2 * index + 1]) << 32)
    }
}
