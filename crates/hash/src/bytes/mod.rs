//! Merkle trees over Keccak, BLAKE3 and SHA-256, in each form that Plonky3's examples use.
//!
//! A row is serialised as Plonky3's `SerializingHasher` does it: as the little-endian bytes of each element's
//! Montgomery word in a 31-bit field, and of its canonical value in Goldilocks.

#[cfg(feature = "blake3")]
pub(crate) mod blake3;
#[cfg(feature = "keccak")]
pub(crate) mod keccak;
#[cfg(feature = "sha256")]
pub(crate) mod sha256;

use hashmill_field::{Encoding, Field, Goldilocks, LaneWord, PrimeField};
use hashmill_matrix::Layout;
use hashmill_trace::Program;

use crate::blocks::{BlockHash, BlockPowChallenge, BlockSource};
use crate::digest::{DIGEST_WORDS, Digest};
use crate::hasher::delegate_merkle_hasher;

/// The initial state of both SHA-256 and BLAKE3.
#[cfg(any(feature = "blake3", feature = "sha256"))]
const SQUARE_ROOTS: [u32; 8] = hashmill_lanes::compute_prime_roots(2);

/// The hash of a tree's rows and nodes. Unless a variant says otherwise, a node is the hash of its children's 64 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ByteHash {
    /// Plonky3's `PaddingFreeSponge<KeccakF, 25, 17, 4>`. Each block of 136 bytes overwrites the start of the state,
    /// without padding, and a short last block keeps the 64-bit lanes that it does not reach.
    #[cfg(feature = "keccak")]
    Keccak,
    /// Keccak-256, as Ethereum has it: with the original padding, and not that of SHA-3.
    #[cfg(feature = "keccak")]
    Keccak256,
    /// BLAKE3, with 32 bytes of output.
    #[cfg(feature = "blake3")]
    Blake3,
    /// SHA-256.
    #[cfg(feature = "sha256")]
    Sha256,
    /// SHA-256 for rows, and Plonky3's `Sha256Compress` for nodes: one compression, without padding.
    #[cfg(feature = "sha256")]
    Sha256Compress,
}

impl ByteHash {
    /// Every hash of this build.
    pub const ALL: &[Self] = &[
        #[cfg(feature = "keccak")]
        Self::Keccak,
        #[cfg(feature = "keccak")]
        Self::Keccak256,
        #[cfg(feature = "blake3")]
        Self::Blake3,
        #[cfg(feature = "sha256")]
        Self::Sha256,
        #[cfg(feature = "sha256")]
        Self::Sha256Compress,
    ];

    /// Its name, its hash for rows and its hash for nodes.
    fn describe(self) -> (&'static str, [BlockHash; 2]) {
        match self {
            #[cfg(feature = "keccak")]
            Self::Keccak => ("keccak", [BlockHash::Keccak(keccak::Keccak { is_padded: false }); 2]),
            #[cfg(feature = "keccak")]
            Self::Keccak256 => ("keccak256", [BlockHash::Keccak(keccak::Keccak { is_padded: true }); 2]),
            #[cfg(feature = "blake3")]
            Self::Blake3 => ("blake3", [BlockHash::Blake3(blake3::Blake3 { is_parent: false }); 2]),
            #[cfg(feature = "sha256")]
            Self::Sha256 => ("sha256", [BlockHash::Sha256(sha256::Sha256 { is_padded: true }); 2]),
            #[cfg(feature = "sha256")]
            Self::Sha256Compress => (
                "sha256-compress",
                [true, false].map(|is_padded| BlockHash::Sha256(sha256::Sha256 { is_padded })),
            ),
        }
    }

    /// The part of an instance's name that follows the field's.
    pub fn name(self) -> &'static str {
        self.describe().0
    }

    /// Its trees over rows of `field`.
    pub const fn over<F>(self, field: F) -> ByteHasher<F> {
        ByteHasher { hash: self, field }
    }
}

/// Trees of a byte hash over the rows of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ByteHasher<F> {
    /// The hash.
    pub hash: ByteHash,
    /// The field.
    pub field: F,
}

impl<F: PrimeField> ByteHasher<F> {
    fn create_source(&self) -> BlockSource<F> {
        let [rows, nodes] = self.hash.describe().1;
        BlockSource::new(rows, nodes, self.field)
    }

    /// The proof of work of Plonky3's `SerializingChallenger32` or `64` over this hash, whose latest digest is
    /// `transcript`. A witness passes if the hash of that digest and the witness, read as a big-endian integer, is a
    /// multiple of `2^bits`.
    pub fn create_pow_challenge(self, transcript: Digest, bits: usize) -> BlockPowChallenge<F> {
        let message = [&transcript.0[..], &[0; 2][..F::Word::LIMBS]].concat();
        let tested_words = [DIGEST_WORDS - 1, DIGEST_WORDS - 2];
        let hash = self.create_source().rows.hash;
        BlockPowChallenge::new(
            (hash, self.field),
            (message, DIGEST_WORDS),
            (tested_words, u32::swap_bytes),
            bits,
        )
    }
}

impl<F: PrimeField> crate::MerkleHasher for ByteHasher<F> {
    type Field = F;

    delegate_merkle_hasher!(F, self => self.create_source());
}

pub(crate) fn programs() -> Vec<Program> {
    let list_programs = |hash: &ByteHash| {
        let narrow = hash.over(Field::BABY_BEAR).create_source().list_programs(
            false,
            Layout::ColumnMajor,
            Encoding::Canonical,
        );
        let wide =
            hash.over(Goldilocks).create_source().list_programs(false, Layout::RowMajor, Encoding::Canonical);
        narrow.into_iter().take(1).chain(wide)
    };
    ByteHash::ALL.iter().flat_map(list_programs).collect()
}
