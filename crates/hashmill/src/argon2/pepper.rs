//! The secret key that is hashed with each password.

use std::fmt;

use crate::{ItemError, Result};

/// Argon2's secret key. It is never empty, since Argon2 treats an empty key as no key: an unset variable or
/// a truncated file would otherwise give unpeppered hashes without an error.
#[derive(Clone, Copy)]
pub struct Pepper<'a>(&'a [u8]);

impl<'a> Pepper<'a> {
    /// Fails with [`ItemError::EmptyPepper`] if `bytes` is empty.
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        if bytes.is_empty() { Err(ItemError::EmptyPepper.into()) } else { Ok(Self(bytes)) }
    }

    /// The value of [`Item::secret`](crate::Item::secret) for `pepper`.
    pub(super) fn to_secret(pepper: Option<Self>) -> &'a [u8] {
        pepper.map_or(&[], |pepper| pepper.0)
    }
}

/// Omits the key.
impl fmt::Debug for Pepper<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pepper").finish_non_exhaustive()
    }
}
