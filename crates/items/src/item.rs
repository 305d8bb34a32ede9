//! What is asked for and what is answered, with the checks that come before any work.

use std::fmt;
use std::ops::Range;

use hashmill_error::{Error, ItemError, Result, require};
use subtle::ConstantTimeEq;

use crate::algorithm::BASTION_HEADER_LEN;
use crate::algorithm::argon2::{Limits, POW_SALT, Params};
use crate::algorithm::cryptonight::TWEAK_BYTES;
use crate::{Algorithm, Target};

/// The shortest salt that Argon2 allows.
const SHORTEST_SALT: usize = 8;
/// The longest blob that a search takes. Pools send at most 407 bytes.
const LONGEST_BLOB: usize = 1024;

/// One thing to hash. Write `Item { height: Some(7), ..Item::new(algorithm, input) }` to add to it.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    /// The hash function.
    pub algorithm: Algorithm,
    /// The blob, header or password.
    pub input: &'a [u8],
    /// The block's height, which cn/r needs and the rest ignore.
    pub height: Option<u64>,
    /// Argon2's salt, of at least 8 bytes.
    pub salt: &'a [u8],
    /// Argon2's secret key, or pepper.
    pub secret: &'a [u8],
    /// Argon2's associated data.
    pub associated_data: &'a [u8],
}

impl<'a> Item<'a> {
    /// An item with nothing but its input.
    pub fn new(algorithm: Algorithm, input: &'a [u8]) -> Self {
        Self { algorithm, input, height: None, salt: &[], secret: &[], associated_data: &[] }
    }

    /// Fails unless it can be hashed. Nothing is allocated for it before this has passed.
    pub(crate) fn check(&self, limits: &Limits) -> Result<()> {
        let (algorithm, found) = (self.algorithm.name(), self.input.len());
        let is_plain = self.salt.is_empty() && self.secret.is_empty() && self.associated_data.is_empty();
        let at_least = |least| require(found >= least, ItemError::ShortInput { algorithm, least, found });
        match self.algorithm {
            Algorithm::Argon2(params) => self.check_argon2(&params, limits),
            _ if !is_plain => Err(ItemError::UnexpectedSalt { algorithm }.into()),
            Algorithm::Argon2Pow(_) => at_least(POW_SALT).and(self.check_lengths_fit_32_bits()),
            Algorithm::CryptoNight(variant) => {
                require(
                    !variant.uses_height() || self.height.is_some(),
                    ItemError::MissingHeight { algorithm },
                )?;
                at_least(if variant.rules().tweaks_stores() { TWEAK_BYTES.end } else { 0 })
            }
            Algorithm::Bastion => {
                let expected = BASTION_HEADER_LEN;
                require(found == expected, ItemError::HeaderLength { algorithm, expected, found })
            }
        }
    }

    fn check_argon2(&self, params: &Params, limits: &Limits) -> Result<()> {
        let (memory, found) = (u64::from(params.memory_kib()) << 10, self.salt.len());
        let sizes = [
            ("memory", memory, limits.memory),
            ("work", memory.saturating_mul(params.passes().into()), limits.work),
            ("tag", params.tag_len() as u64, limits.tag),
        ];
        if let Some((what, asked, limit)) = sizes.into_iter().find(|(_, asked, limit)| asked > limit) {
            return Err(Error::Limit { what, asked, limit });
        }
        require(found >= SHORTEST_SALT, ItemError::ShortSalt { least: SHORTEST_SALT, found })?;
        self.check_lengths_fit_32_bits()
    }

    /// Argon2 hashes each input's length as a 32-bit number.
    fn check_lengths_fit_32_bits(&self) -> Result<()> {
        let parts = [self.input, self.salt, self.secret, self.associated_data];
        require(parts.iter().all(|part| u32::try_from(part.len()).is_ok()), ItemError::LongInput)
    }
}

/// Leaves out everything that may be secret.
impl fmt::Debug for Item<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Item")
            .field("algorithm", &self.algorithm)
            .field("height", &self.height)
            .finish_non_exhaustive()
    }
}

/// An item, and what is said of it.
#[derive(Clone, Copy, Debug)]
pub struct Claim<'a> {
    /// What was hashed.
    pub item: Item<'a>,
    /// Its supposed hash.
    pub hash: &'a [u8],
    /// A target that the hash must meet as well.
    pub target: Option<Target>,
}

impl Claim<'_> {
    /// Verifies the claim against the `actual` hash of its item, for a caller that needs that hash too.
    ///
    /// A false claim is [`Error::Mismatch`] or [`Error::LowDifficulty`].
    pub fn verify(&self, actual: &[u8]) -> Result<()> {
        self.check().and_then(|()| self.compare(actual))
    }

    /// The same for a claim that has passed its check. The hashes are compared in constant time.
    pub(crate) fn compare(&self, actual: &[u8]) -> Result<()> {
        match (bool::from(actual.ct_eq(self.hash)), self.target, actual.try_into()) {
            (false, ..) => Err(Error::Mismatch),
            (true, Some(target), Ok(hash)) if !target.is_met_by(hash) => Err(Error::LowDifficulty),
            _ => Ok(()),
        }
    }

    /// Fails unless its hash and target suit its algorithm.
    pub(crate) fn check(&self) -> Result<()> {
        let (algorithm, expected, found) =
            (self.item.algorithm.name(), self.item.algorithm.hash_len(), self.hash.len());
        require(found == expected, ItemError::HashLength { algorithm, expected, found })?;
        require(self.target.is_none() || found == 32, ItemError::TargetWithoutHash)
    }
}

/// What to search for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// A proof of work.
    pub algorithm: Algorithm,
    /// The input, whose bytes at the algorithm's [`nonce_offset`](Algorithm::nonce_offset) are replaced.
    pub blob: Vec<u8>,
    /// The block's height, which cn/r needs and the rest ignore.
    pub height: Option<u64>,
    /// What a hit must meet.
    pub target: Target,
}

/// A nonce whose hash meets the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    /// The nonce.
    pub nonce: u32,
    /// Its hash, as the CPU computed it.
    pub hash: [u8; 32],
}

/// The outcome of a search.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found {
    /// Every hit among the nonces tried, ascending.
    pub hits: Vec<Hit>,
    /// How many nonces were tried. Only a cancelled search tries fewer than it was given.
    pub hashes: u64,
}

/// A range of nonces that one device has just finished.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The device's name.
    pub device: String,
    /// The nonces. No nonce is in two reports.
    pub nonces: Range<u64>,
    /// Every hit among them, ascending.
    pub hits: Vec<Hit>,
}

impl Job {
    /// Fails unless it can be searched.
    pub(crate) fn check(&self, limits: &Limits) -> Result<()> {
        let (algorithm, found, most) = (self.algorithm.name(), self.blob.len(), LONGEST_BLOB);
        let least =
            self.algorithm.nonce_offset().ok_or(ItemError::NotAProofOfWork { algorithm })? + size_of::<u32>();
        require((least..=most).contains(&found), ItemError::BlobLength { algorithm, least, most, found })?;
        let is_bitcoin_s = matches!(self.target, Target::Bitcoin(_));
        require(self.algorithm.has_bitcoin_targets() == is_bitcoin_s, ItemError::TargetKind { algorithm })?;
        Item { height: self.height, ..Item::new(self.algorithm, &self.blob) }.check(limits)
    }

    /// An item for each nonce, whose blobs are written to `blobs`. The job has been checked.
    pub(crate) fn items<'a>(
        &self,
        nonces: impl Iterator<Item = u32>,
        blobs: &'a mut Vec<u8>,
    ) -> Vec<Item<'a>> {
        let offset = self.algorithm.nonce_offset().unwrap_or(0);
        blobs.clear();
        for nonce in nonces {
            let start = blobs.len() + offset;
            blobs.extend_from_slice(&self.blob);
            blobs[start..start + 4].copy_from_slice(&nonce.to_le_bytes());
        }
        let item = |blob| Item { height: self.height, ..Item::new(self.algorithm, blob) };
        blobs.chunks(self.blob.len()).map(item).collect()
    }
}
