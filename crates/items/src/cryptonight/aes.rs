//! AES by table, for GPUs and for CPUs without the instructions, and the key schedule.

use hashmill_lanes::{Aes, Quad, Scalar, Word, Word32, Words};

use crate::aes_tables::{ROUND_TABLE, SBOX};

/// Rounds in CryptoNight's cipher.
pub(super) const ROUNDS: usize = 10;

/// One round, given `look_up(word, n)`, the round table's entry for byte `n` of a word.
#[inline(always)]
pub(super) fn table_round<W: Word32>(
    Words(state): Words<W>,
    mut key: Words<W>,
    look_up: impl Fn(W, u32) -> W,
) -> Words<W> {
    for (column, word) in key.0.iter_mut().enumerate() {
        for row in 0..4 {
            *word =
                *word ^ look_up(state[(column + row as usize) % 4], row).rotate_right((32 - 8 * row) % 32);
        }
    }
    key
}

/// A block whose rounds go through the table. Their timing depends on the data, which in a proof of
/// work is public.
#[derive(Clone, Copy)]
pub(super) struct SoftBlock(Words<Scalar<u32>>);

macro_rules! delegate {
    ($($method:ident($($other:ident)?))+) => {$(
        #[inline(always)]
        fn $method(self $(, $other: Self)?) -> Self {
            Self(self.0.$method($($other.0)?))
        }
    )+};
    ($($trait:ident $method:ident)+) => {$(
        impl std::ops::$trait for SoftBlock {
            type Output = Self;
            delegate!($method(other));
        }
    )+};
}

delegate!(BitXor bitxor BitAnd bitand BitOr bitor);

impl Quad for SoftBlock {
    type Word = Scalar<u32>;

    #[inline(always)]
    fn from_halves(halves: [Scalar<u64>; 2]) -> Self {
        Self(Words::from_halves(halves))
    }

    #[inline(always)]
    fn halves(self) -> [Scalar<u64>; 2] {
        self.0.halves()
    }

    delegate!(add_halves(other) signed_to_singles() singles_to_signed() singles_add(other) singles_mul(other));
}

impl Aes for SoftBlock {
    const COUNT: usize = 1;

    #[inline(always)]
    fn load([halves, _]: [[u64; 2]; 2]) -> Self {
        Self::from_halves(halves.map(Scalar::new))
    }

    #[inline(always)]
    fn store(self) -> [[u64; 2]; 2] {
        [self.halves().map(Scalar::get); 2]
    }

    // Not inlined: the fallback is not worth the code of dozens of copies.
    fn round(self, key: Self) -> Self {
        Self(table_round(self.0, key.0, |word, byte| {
            Scalar::splat(ROUND_TABLE[(word.get() >> (8 * byte)) as usize % 256])
        }))
    }
}

/// The first ten round keys of AES-256 (FIPS 197, section 5.2).
pub(super) fn expand_key(key: &[u64]) -> [[u64; 2]; ROUNDS] {
    let substitute = |word: u32| u32::from_le_bytes(word.to_le_bytes().map(|byte| SBOX[usize::from(byte)]));
    let mut words = [0u32; 4 * ROUNDS];
    for index in 0..words.len() {
        words[index] = match index {
            0..8 => (key[index / 2] >> (index % 2 * 32)) as u32,
            _ if index % 8 == 0 => {
                words[index - 8] ^ substitute(words[index - 1].rotate_right(8)) ^ 1 << (index / 8 - 1)
            }
            _ if index % 8 == 4 => words[index - 8] ^ substitute(words[index - 1]),
            _ => words[index - 8] ^ words[index - 1],
        };
    }
    std::array::from_fn(|round| {
        [0, 2].map(|at| u64::from(words[4 * round + at + 1]) << 32 | u64::from(words[4 * round + at]))
    })
}
