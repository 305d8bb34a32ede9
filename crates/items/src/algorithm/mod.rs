//! The table of algorithms that work on items.

pub mod argon2;
pub mod cryptonight;

use std::fmt;
use std::str::FromStr;

use hashmill_error::{Error, ItemError, Result};

use self::argon2::{Kind, Params, Profile};
use self::cryptonight::Variant;
use crate::{Difficulty, Target};

/// Bytes in a Bastion header.
pub const BASTION_HEADER_LEN: usize = 80;
/// Where a Bastion header has its nonce.
const BASTION_NONCE_OFFSET: usize = 76;
/// Bytes in the state that passes along Bastion's chain.
const BASTION_STATE_LEN: u64 = 64;
/// Where a CryptoNote block has its nonce.
const CRYPTONOTE_NONCE_OFFSET: usize = 39;

/// A hash function with all its parameters. Names and aliases parse in any letter case; the
/// general Argon2 names give [`Params::default`] of their kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// Argon2 as in RFC 9106.
    Argon2(Params),
    /// Argon2id as a proof of work, salted with the input's first 16 bytes.
    Argon2Pow(Profile),
    /// A member of the CryptoNight family.
    CryptoNight(Variant),
    /// Joincoin's branching chain of hashes, on an 80-byte header.
    Bastion,
}

impl Algorithm {
    /// Every named algorithm.
    pub fn all() -> Vec<Self> {
        let mut all = Vec::from(Kind::ALL.map(|kind| Self::Argon2(Params::default().with_kind(kind))));
        all.extend(Profile::ALL.map(Self::Argon2Pow));
        all.extend(Variant::all().map(Self::CryptoNight));
        all.push(Self::Bastion);
        all
    }

    /// Its usual name.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Argon2(params) => params.kind().name(),
            Self::Argon2Pow(profile) => profile.names()[0],
            Self::CryptoNight(variant) => variant.name(),
            Self::Bastion => "bastion",
        }
    }

    /// Its other names.
    pub fn aliases(&self) -> Vec<String> {
        match self {
            Self::Argon2Pow(profile) => profile.names()[1..].iter().map(|&name| name.into()).collect(),
            Self::CryptoNight(variant) => variant.aliases(),
            _ => Vec::new(),
        }
    }

    /// Bytes of scratch memory for one hash.
    pub fn memory(&self) -> u64 {
        match self {
            Self::Argon2(params) => params.memory(),
            Self::Argon2Pow(profile) => profile.params().memory(),
            Self::CryptoNight(variant) => variant.pad().into(),
            Self::Bastion => BASTION_STATE_LEN,
        }
    }

    /// Bytes in a hash.
    pub fn hash_len(&self) -> usize {
        if let Self::Argon2(params) = self { params.tag_len() } else { 32 }
    }

    /// Where a search puts its little-endian 32-bit nonce, if this is a proof of work.
    pub fn nonce_offset(&self) -> Option<usize> {
        match self {
            Self::Argon2(_) => None,
            Self::Argon2Pow(_) | Self::CryptoNight(_) => Some(CRYPTONOTE_NONCE_OFFSET),
            Self::Bastion => Some(BASTION_NONCE_OFFSET),
        }
    }

    /// Whether its pools follow Bitcoin's rules for targets, and not CryptoNote's.
    pub fn has_bitcoin_targets(&self) -> bool {
        *self == Self::Bastion
    }

    /// The target for a difficulty, by the rule of this algorithm's pools. The text is a whole
    /// number, except that Bitcoin's rule allows fractions.
    pub fn target_from_difficulty(&self, difficulty: &str) -> Result<Target> {
        let malformed = |is_whole| ItemError::MalformedDifficulty { algorithm: self.name(), is_whole };
        let number = difficulty.parse::<f64>().map_err(|_| malformed(false))?;
        if self.has_bitcoin_targets() {
            return Target::bitcoin_difficulty(number);
        }
        // `1e4` and `10000.0` are whole too, as long as a double holds them exactly.
        let exact =
            (number.fract() == 0.0 && (0.0..2f64.powi(53)).contains(&number)).then_some(number as u64);
        Target::cryptonote_difficulty(difficulty.parse().ok().or(exact).ok_or(malformed(true))?)
    }

    /// The highest difficulty that `hash` meets, if this is a proof of work.
    pub fn difficulty_of(&self, hash: &[u8]) -> Option<Difficulty> {
        let hash = self.nonce_offset().and(hash.try_into().ok())?;
        Some(if self.has_bitcoin_targets() {
            Difficulty::bitcoin(hash)
        } else {
            Difficulty::cryptonote(hash)
        })
    }

    /// The target for these bytes, as this algorithm's pools write it.
    pub fn target_from_bytes(&self, bytes: &[u8]) -> Result<Target> {
        if self.has_bitcoin_targets() {
            Target::bitcoin_bytes(bytes)
        } else {
            Target::cryptonote_bytes(bytes)
        }
    }

    /// Whether the hash depends on [`Item::height`](crate::Item::height).
    pub fn uses_height(&self) -> bool {
        matches!(self, Self::CryptoNight(variant) if variant.uses_height())
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        static NAMES: std::sync::LazyLock<std::collections::HashMap<String, Algorithm>> =
            std::sync::LazyLock::new(|| {
                let names =
                    |algorithm: Algorithm| [algorithm.name().into()].into_iter().chain(algorithm.aliases());
                Algorithm::all()
                    .into_iter()
                    .flat_map(|each| names(each).map(move |name| (name, each)))
                    .collect()
            });
        let shown = || name.chars().take(40).collect::<String>();
        let found = NAMES.get(&name.to_ascii_lowercase()).copied();
        found.ok_or_else(|| ItemError::UnknownAlgorithm { name: shown() }.into())
    }
}
