//! What a hash must be below to count as a share.

use std::fmt;

use hashmill_error::{ItemError, Result, require};

/// A pool's threshold. [`Algorithm::target_from_difficulty`](crate::Algorithm::target_from_difficulty)
/// picks the rule that belongs to an algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Met when bytes 24..32 of the hash, little-endian, are strictly below this.
    CryptoNote(u64),
    /// Met when the whole hash, little-endian, is at most this number, which is little-endian too.
    Bitcoin([u8; 32]),
}

impl Target {
    /// `(2^64 - 1) / difficulty`.
    pub fn cryptonote_difficulty(difficulty: u64) -> Result<Self> {
        u64::MAX.checked_div(difficulty).map(Self::CryptoNote).ok_or(ItemError::ZeroDifficulty.into())
    }

    /// The 4 or 8 little-endian bytes that a CryptoNote pool sends.
    pub fn cryptonote_bytes(bytes: &[u8]) -> Result<Self> {
        require(
            bytes.len() == 4 || bytes.len() == 8,
            ItemError::CryptoNoteTargetLength { found: bytes.len() },
        )?;
        let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        require(value > 0, ItemError::ZeroTarget)?;
        if bytes.len() == 4 {
            Self::cryptonote_difficulty(u64::from(u32::MAX) / value)
        } else {
            Ok(Self::CryptoNote(value))
        }
    }

    /// `0xffff * 2^208 / difficulty`, rounded down and at most 2^256 - 1.
    pub fn bitcoin_difficulty(difficulty: f64) -> Result<Self> {
        require(difficulty.is_normal() && difficulty > 0.0, ItemError::ImpossibleDifficulty)?;
        // Long division by the double's integer mantissa, one bit of the dividend at a time.
        let bits = difficulty.to_bits();
        let (mantissa, lowest) = (bits & ((1 << 52) - 1) | 1 << 52, 208 + 1075 - (bits >> 52) as i32);
        let (mut quotient, mut remainder) = ([0; 32], 0);
        for place in (0..lowest + 16).rev() {
            remainder = remainder << 1 | u64::from(place >= lowest);
            if remainder >= mantissa {
                let Some(byte) = quotient.get_mut(place as usize / 8) else {
                    return Ok(Self::Bitcoin([0xff; 32]));
                };
                *byte |= 1 << (place % 8);
                remainder -= mantissa;
            }
        }
        Ok(Self::Bitcoin(quotient))
    }

    /// A 256-bit number in 32 bytes, most significant first.
    pub fn bitcoin_bytes(bytes: &[u8]) -> Result<Self> {
        let wrong_len = |_| ItemError::BitcoinTargetLength { digits: 2 * bytes.len() };
        let mut number: [u8; 32] = bytes.try_into().map_err(wrong_len)?;
        require(number != [0; 32], ItemError::ZeroTarget)?;
        number.reverse();
        Ok(Self::Bitcoin(number))
    }

    /// Whether `hash` is a share.
    #[must_use]
    pub fn is_met_by(&self, hash: &[u8; 32]) -> bool {
        match self {
            Self::CryptoNote(limit) => u64::from_le_bytes(hash.as_chunks().0[3]) < *limit,
            Self::Bitcoin(limit) => hash.iter().rev().le(limit.iter().rev()),
        }
    }

    /// How many hashes it takes to find one share, on average.
    pub fn expected_hashes(&self) -> f64 {
        match self {
            Self::CryptoNote(limit) => 2f64.powi(64) / *limit as f64,
            Self::Bitcoin(limit) => {
                2f64.powi(256)
                    / limit.iter().rev().fold(0.0, |sum, &byte| sum * 256.0 + f64::from(byte)).max(1.0)
            }
        }
    }
}

/// The highest difficulty that a hash meets, by which a pool tells that a share is also a block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Difficulty {
    /// By the rule of [`Target::cryptonote_difficulty`], exactly.
    CryptoNote(u64),
    /// By the rule of [`Target::bitcoin_difficulty`], rounded down within its last few bits.
    Bitcoin(f64),
}

impl Difficulty {
    /// What `hash` reaches in a CryptoNote pool.
    pub fn cryptonote(hash: &[u8; 32]) -> Self {
        // The target must be at least one more than the hash's top word.
        let least_target = u64::from_le_bytes(hash.as_chunks().0[3]).checked_add(1);
        Self::CryptoNote(least_target.map_or(0, |target| u64::MAX / target))
    }

    /// What `hash` reaches in a pool with Bitcoin's rule.
    pub fn bitcoin(hash: &[u8; 32]) -> Self {
        let [low, high] = [0, 1].map(|half| u128::from_le_bytes(hash.as_chunks().0[half]) as f64);
        // Each step rounds towards a lower difficulty, so that the hash really meets the result.
        let number = (high.next_up() * 2f64.powi(128) + low.next_up()).next_up().max(1.0);
        Self::Bitcoin((f64::from(0xffff) * 2f64.powi(208) / number).next_down())
    }
}

/// A plain decimal number, which `Algorithm::target_from_difficulty` reads back.
impl fmt::Display for Difficulty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CryptoNote(whole) => whole.fmt(f),
            Self::Bitcoin(fraction) => fraction.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_meets_the_difficulty_that_it_reached_and_no_higher_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for zeros in (0..1000).map(|round| round % 24) {
            let hash: [u8; 32] = std::array::from_fn(|i| if i + zeros < 32 { random.u8(1..255) } else { 0 });
            let (Difficulty::CryptoNote(whole), Difficulty::Bitcoin(fraction)) =
                (Difficulty::cryptonote(&hash), Difficulty::bitcoin(&hash))
            else {
                panic!("each rule gives its own kind");
            };
            let meets = |target: Result<Target>| target.unwrap().is_met_by(&hash);
            assert!(
                meets(Target::cryptonote_difficulty(whole)) && meets(Target::bitcoin_difficulty(fraction))
            );
            assert!(whole == u64::MAX || !meets(Target::cryptonote_difficulty(whole + 1)));
            assert!(!meets(Target::bitcoin_difficulty(fraction * (1.0 + 1e-14))));
        }
        assert_eq!(Difficulty::cryptonote(&[0xff; 32]), Difficulty::CryptoNote(0));
        assert!(matches!(Difficulty::bitcoin(&[0; 32]), Difficulty::Bitcoin(most) if most.is_finite()));
    }

    #[test]
    fn cryptonote_targets_widen_and_lose_ties() {
        let target = Target::cryptonote_bytes(&[0xb8, 0x8d, 0x06, 0x00]).unwrap();
        assert_eq!(target, Target::cryptonote_difficulty(10_000).unwrap());
        let limit = u64::MAX / 10_000;
        assert_eq!(target, Target::cryptonote_bytes(&limit.to_le_bytes()).unwrap());
        let met = |top: u64| {
            target.is_met_by(&bytemuck::cast([[0xff; 8], [0xff; 8], [0xff; 8], top.to_le_bytes()]))
        };
        assert_eq!([met(limit - 1), met(limit)], [true, false]);
        for bytes in [&[0; 4][..], &[0; 8], &[1; 5]] {
            assert!(Target::cryptonote_bytes(bytes).is_err());
        }
    }

    #[test]
    fn bitcoin_targets_are_exact_and_win_ties() {
        let number =
            |digits: &str| Target::bitcoin_bytes(&const_hex::decode(format!("{digits:0<64}")).unwrap());
        assert_eq!(Target::bitcoin_difficulty(1.0), number("00000000ffff"));
        assert_eq!(Target::bitcoin_difficulty(0.25), number("00000003fffc"));
        assert_eq!(
            Target::bitcoin_difficulty(7.0),
            number(&format!("000000002492{}", &"249".repeat(18)[..52]))
        );
        assert_eq!(Target::bitcoin_difficulty(1e-30), Ok(Target::Bitcoin([0xff; 32])));
        assert!(
            [0.0, -1.0, f64::NAN, f64::INFINITY].iter().all(|&bad| Target::bitcoin_difficulty(bad).is_err())
        );
        let (mut hash, target) = ([9; 32], Target::Bitcoin([9; 32]));
        assert!(target.is_met_by(&hash));
        hash[0] += 1;
        assert!(!target.is_met_by(&hash));
    }
}
