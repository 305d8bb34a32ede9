//! Passwords and their stored hashes. No password is copied here.

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

use hashmill::argon2::{Kind, Params, Pepper, Phc};
use hashmill_records::parse_stored_hash;

use crate::batch::{answer, ensure_claims, guard_each};
use crate::engine::{engine_of, hashmill_engine};
use crate::hashes::{hashmill_argon2_params, hashmill_bytes};
use crate::pointers::{Output, array, optional, terminated, text};
use crate::status::{Failure, HASHMILL_REHASH, Result, guard};

/// Room for the PHC string and its NUL under any setting whose tag has at most 32 bytes.
#[allow(dead_code, reason = "it is for the header")]
pub const HASHMILL_PHC_CAPACITY: usize = 128;

/// A password, which need not be text, and its pepper if there is one. The caller wipes both.
#[repr(C)]
pub struct hashmill_password {
    pub password: hashmill_bytes,
    /// NULL for none. A pepper of no bytes is an error, so that a key that failed to load is noticed.
    pub pepper: *const hashmill_bytes,
}

impl hashmill_password {
    fn without_pepper(data: *const c_char, length: usize) -> Self {
        Self { password: hashmill_bytes { data: data.cast(), length }, pepper: std::ptr::null() }
    }

    unsafe fn get<'a>(&self) -> Result<(&'a [u8], Option<Pepper<'a>>)> {
        // SAFETY: the caller answers for both.
        let (password, pepper) = unsafe {
            let pepper = optional(self.pepper, "pepper")?.map(|bytes| bytes.get("pepper"));
            (self.password.get("password")?, pepper.transpose()?)
        };
        Ok((password, pepper.map(Pepper::new).transpose()?))
    }
}

unsafe fn setting(params: *const hashmill_argon2_params) -> Result<Params> {
    // SAFETY: the caller answers for it.
    let given = unsafe { optional(params, "params") }?;
    Ok(given.map_or(Ok(Params::default()), |given| given.get(Kind::Id))?)
}

unsafe fn stored_hash(stored: *const c_char) -> Result<Phc> {
    // SAFETY: the caller answers for it.
    Ok(parse_stored_hash(unsafe { text(stored, "stored") }?)?)
}

/// Writes the PHC string of Argon2id under a fresh salt, or "" if that fails. With NULL `params` the setting
/// is 64 MiB, 3 passes and 4 lanes.
///
/// An empty password, a null that was exported as text, a disabled account's marker and a stored hash are
/// errors, since anyone who reads or guesses such a value could log in with it.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_hash_password(
    engine: *mut hashmill_engine,
    params: *const hashmill_argon2_params,
    password: *const c_char,
    length: usize,
    phc: *mut c_char,
    capacity: usize,
) -> c_int {
    let password = hashmill_password::without_pepper(password, length);
    // SAFETY: the header's rules.
    unsafe { hashmill_hash_passwords(engine, params, &password, 1, phc, capacity, null_mut()) }
}

/// The same for `count` passwords. String `i` starts at byte `i * capacity` of `phcs`. `results` is as in
/// `hashmill_hash_items`.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_hash_passwords(
    engine: *mut hashmill_engine,
    params: *const hashmill_argon2_params,
    passwords: *const hashmill_password,
    count: usize,
    phcs: *mut c_char,
    capacity: usize,
    results: *mut c_int,
) -> c_int {
    let work = || {
        // SAFETY: the header's rules.
        let output = unsafe { Output::array(phcs, count.saturating_mul(capacity), "phc") }?;
        let hash_all = || {
            // SAFETY: the header's rules.
            let (engine, params, passwords) = unsafe {
                let passwords = array(passwords, count, "passwords")?.iter().map(|each| each.get());
                (engine_of(engine)?, setting(params)?, passwords.collect::<Vec<_>>())
            };
            Result::Ok(answer(&passwords, |pairs| engine.hash_passwords_with_secrets(params, pairs)))
        };
        let text = |phc: Result<Phc>| Ok(terminated(&phc?.to_string(), capacity)?.collect::<Vec<_>>());
        let phcs = hash_all().inspect_err(|_| output.fill(std::iter::repeat(0)))?;
        let texts: Vec<Result<_>> = phcs.into_iter().map(text).collect();
        output.fill_slots(capacity, texts.iter().map(|text| text.iter().flatten().copied()));
        Ok(texts.into_iter().map(|text| text.map(drop)).collect())
    };
    // SAFETY: the header's rules.
    unsafe { guard_each(results, count, work) }
}

/// HASHMILL_OK if the password is that of the `stored` hash, else HASHMILL_MISMATCH or an error. That is a
/// PHC string of Argon2, bare or as Django, Spring Security, Dovecot or OpenLDAP keeps it.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_verify_password(
    engine: *mut hashmill_engine,
    stored: *const c_char,
    password: *const c_char,
    length: usize,
) -> c_int {
    let password = hashmill_password::without_pepper(password, length);
    // SAFETY: the header's rules.
    unsafe { hashmill_verify_passwords(engine, &stored, &password, 1, null_mut()) }
}

/// The same for `count` pairs, of which there must be at least one. `results` is as in
/// `hashmill_hash_items`.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_verify_passwords(
    engine: *mut hashmill_engine,
    stored: *const *const c_char,
    passwords: *const hashmill_password,
    count: usize,
    results: *mut c_int,
) -> c_int {
    let work = || {
        ensure_claims(count)?;
        // SAFETY: the header's rules.
        let (engine, pairs) = unsafe {
            let pairs = array(stored, count, "stored")?.iter().zip(array(passwords, count, "passwords")?);
            let pairs = pairs.map(|(&stored, password)| Ok((stored_hash(stored)?, password.get()?)));
            (engine_of(engine)?, pairs.collect::<Vec<Result<_>>>())
        };
        let claims = pairs.iter().map(|pair| match pair {
            Ok((phc, (password, pepper))) => Ok(phc.claim(password, *pepper)),
            Err(failure) => Err(failure.clone()),
        });
        Ok(answer(&claims.collect::<Vec<_>>(), |claims| engine.verify(claims)))
    };
    // SAFETY: the header's rules.
    unsafe { guard_each(results, count, work) }
}

/// HASHMILL_REHASH if a hash under `params`, which may be NULL, would be stronger than the `stored` one in
/// some respect and weaker in none; else HASHMILL_OK or an error. It hashes nothing.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_audit_password(
    stored: *const c_char,
    params: *const hashmill_argon2_params,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| match unsafe { stored_hash(stored)?.needs_rehash(&setting(params)?) } {
        true => Err(Failure::new(HASHMILL_REHASH, "the stored hash is weaker than the wanted setting")),
        false => Ok(()),
    })
}
