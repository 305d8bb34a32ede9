//! The library's rule for what may become a credential, with the errors of a record.

use hashmill::argon2::credential;
pub(crate) use hashmill::argon2::credential::{is_disabled_marker, is_stored_hash};

use crate::error::PasswordFault;

/// Fails unless `password` may be hashed into a new credential; see [`credential::check_password`].
pub fn check_password(password: &[u8]) -> Result<(), PasswordFault> {
    Ok(credential::check_password(password)?)
}
