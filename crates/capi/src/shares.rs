//! Targets, and verdicts on claimed hashes.

use std::ffi::{c_char, c_int};

use hashmill::{Algorithm, Difficulty, Error, Item, ItemError, Target};
use hashmill_records::Entry;

use crate::batch::{ensure_claims, guard_each, with_hashes};
use crate::engine::{engine_of, hashmill_engine};
use crate::hashes::{HASH_LEN, hashmill_bytes, hashmill_item};
use crate::pointers::{Output, array, named, optional};
use crate::status::{Failure, Result, guard};

/// What a hash must meet, as pools write it. CryptoNight and Argon2 have 4 or 8 little-endian bytes, and
/// Bastion has 32 with the most significant first. One of all zeros is an error, never a pass.
#[repr(C)]
#[derive(Default)]
pub struct hashmill_target {
    pub bytes: [u8; 32],
    pub length: usize,
}

/// An item, and what is said of it. It needs a hash, a target or both.
#[repr(C)]
pub struct hashmill_claim {
    pub item: hashmill_item,
    /// The claimed hash. With a target it may be all zeros (NULL), as in Bitcoin's Stratum.
    pub hash: hashmill_bytes,
    /// NULL if the hash need meet none.
    pub target: *const hashmill_target,
}

/// What a share really is, by which a pool spots a block.
#[repr(C)]
#[derive(Default)]
pub struct hashmill_share {
    pub hash: [u8; 32],
    /// The highest difficulty that the hash meets, rounded down.
    pub difficulty: f64,
}

impl hashmill_target {
    pub(crate) fn get(&self, algorithm: Algorithm) -> Result<Target> {
        let too_long = || Failure::argument(format!("a target has at most 32 bytes, not {}", self.length));
        Ok(algorithm.target_from_bytes(self.bytes.get(..self.length).ok_or_else(too_long)?)?)
    }

    fn of(target: Target) -> Self {
        let bytes: Vec<u8> = match target {
            Target::CryptoNote(limit) => limit.to_le_bytes().into(),
            Target::Bitcoin(limit) => limit.into_iter().rev().collect(),
        };
        Self {
            bytes: std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)),
            length: bytes.len(),
        }
    }
}

impl hashmill_share {
    /// All zeros unless the item is a proof of work, so that no password's hash is handed out by the way.
    fn of(item: &Item<'_>, hash: &[u8]) -> Self {
        let difficulty = match item.algorithm.difficulty_of(hash) {
            None => return Self::default(),
            Some(Difficulty::Bitcoin(fraction)) => fraction,
            Some(Difficulty::CryptoNote(whole)) => {
                let nearest = whole as f64;
                if nearest as u128 > whole.into() { nearest.next_down() } else { nearest }
            }
        };
        Self { hash: hash.try_into().unwrap_or([0; HASH_LEN]), difficulty }
    }
}

unsafe fn read<'a>(claim: &hashmill_claim) -> Result<Entry<'a>> {
    // SAFETY: the caller answers for every pointer in it.
    let (item, hash, target) =
        unsafe { (claim.item.get()?, claim.hash.get("hash")?, optional(claim.target, "target")?) };
    let target = target.map(|target| target.get(item.algorithm)).transpose()?;
    if target.is_some() && item.algorithm.nonce_offset().is_none() {
        return Err(Error::from(ItemError::NotAProofOfWork { algorithm: item.algorithm.name() }).into());
    }
    // Without a target the hash is always compared, so a claim of nothing is an error and not a pass.
    let has_hash = !claim.hash.data.is_null() || target.is_none();
    Ok(Entry { item, hash: has_hash.then_some(hash), target })
}

/// The target for a difficulty, by the rule of the pools of `algo`. The difficulty is positive, and whole
/// except for Bastion. After a failure `target` is all zeros.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_target_from_difficulty(
    algo: *const c_char,
    difficulty: f64,
    target: *mut hashmill_target,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let target = unsafe { Output::one(target, "target") }?;
        target.set(hashmill_target::default());
        // SAFETY: the header's rules.
        let algorithm: Algorithm = unsafe { named(algo, "algo") }?;
        // Only a stated precision prints every digit of a number above 2^53.
        let text =
            if difficulty.fract() == 0.0 { format!("{difficulty:.0}") } else { difficulty.to_string() };
        target.set(hashmill_target::of(algorithm.target_from_difficulty(&text)?));
        Ok(())
    })
}

/// Hashes `count` claims' items and judges each: HASHMILL_OK, HASHMILL_MISMATCH, HASHMILL_LOW_DIFFICULTY or
/// an error. Hashes are compared in constant time. `results` is as in `hashmill_hash_items`. A `count` of 0 is
/// an error.
///
/// `shares` is NULL, or has room for `count`. Each is all zeros if its item is no proof of work, or got an
/// error.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_verify(
    engine: *mut hashmill_engine,
    claims: *const hashmill_claim,
    count: usize,
    shares: *mut hashmill_share,
    results: *mut c_int,
) -> c_int {
    let work = || {
        ensure_claims(count)?;
        // SAFETY: the header's rules.
        let (engine, claims, shares) = unsafe {
            let shares = Output::array(shares, if shares.is_null() { 0 } else { count }, "shares")?;
            let claims = array(claims, count, "claims")?.iter().map(|claim| read(claim));
            (engine_of(engine)?, claims.collect::<Vec<_>>(), shares)
        };
        let judge = |hashed: Result<(&Entry<'_>, &[u8])>| match hashed {
            Ok((entry, actual)) => {
                let result = entry.verify(actual);
                let is_checked = matches!(result, Ok(()) | Err(Error::Mismatch | Error::LowDifficulty));
                let share = is_checked.then(|| hashmill_share::of(&entry.item, actual));
                (share.unwrap_or_default(), result.map_err(Failure::from))
            }
            Err(failure) => (hashmill_share::default(), Err(failure)),
        };
        let (found, outcomes): (Vec<_>, _) =
            with_hashes(engine, &claims, |entry| entry.item, |hashed| hashed.into_iter().map(judge).unzip());
        shares.fill(found);
        Ok(outcomes)
    };
    // SAFETY: the header's rules.
    unsafe { guard_each(results, count, work) }
}
