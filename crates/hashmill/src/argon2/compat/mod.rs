//! The interface of RustCrypto's `argon2` crate, version 0.6. An application changes its import and
//! nothing else.
//!
//! ```
//! use hashmill::argon2::compat::{Algorithm, Argon2, Params, PasswordHasher, PasswordVerifier, Version};
//!
//! let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, Params::new(256, 2, 1, None)?);
//! let hash = argon2.hash_password(b"correct horse")?;
//! assert!(Argon2::default().verify_password(b"correct horse", &hash).is_ok());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It differs on purpose in these ways:
//!
//! - A PHC string without `v=` is version 16, as in the reference implementation. The `argon2` crate
//!   takes it for 19, and so rejects the right password.
//! - The engine's [`Limits`](super::Limits) apply, so that one stored string cannot exhaust a server.
//! - An empty secret is [`Error::SecretTooShort`]. The `argon2` crate hashes without a pepper.
//! - The engine maps and wipes the working memory. There is no `Block`, and no method that takes some.

mod algorithm;
mod error;
mod hasher;
mod params;
mod params_text;

pub use algorithm::{ARGON2D_IDENT, ARGON2I_IDENT, ARGON2ID_IDENT, Algorithm, Version};
pub use error::{Error, Result};
pub use hasher::{Argon2, MAX_PWD_LEN, MAX_SALT_LEN, MAX_SECRET_LEN, MIN_SALT_LEN, RECOMMENDED_SALT_LEN};
pub use params::{AssociatedData, KeyId, Params, ParamsBuilder};
pub use password_hash::phc::PasswordHash;
pub use password_hash::{self, CustomizedPasswordHasher, PasswordHasher, PasswordVerifier};
