//! Argon2, as in RFC 9106.
//!
//! Tables of passwords go through an [`Engine`](crate::Engine) in batches:
//!
//! ```
//! use hashmill::argon2::{Kind, Params, Phc};
//! use hashmill::{Engine, Error};
//!
//! let (engine, params) = (Engine::auto()?, Params::new(Kind::Id, 256, 2, 1)?);
//! let stored = engine.hash_passwords(params, &["correct horse"], None).remove(0)?.to_string();
//!
//! let phc: Phc = stored.parse()?;
//! let results = engine.verify(&[phc.claim(b"correct horse", None), phc.claim(b"battery", None)]);
//! assert_eq!(results, [Ok(()), Err(Error::Mismatch)]);
//! assert!(phc.needs_rehash(&Params::default()));
//! # Ok::<(), hashmill::Error>(())
//! ```
//!
//! An application that uses RustCrypto's `argon2` crate changes its import to [`compat`].

pub mod compat;
pub mod credential;
mod pepper;
mod phc;
mod strength;

pub use compat::{Argon2, CustomizedPasswordHasher, PasswordHash, PasswordHasher, PasswordVerifier};
pub use hashmill_items::algorithm::argon2::{Kind, Limits, Params, Profile, Version};
pub use password_hash;
pub use pepper::Pepper;
pub use phc::Phc;
pub use strength::{SALT_LEN, needs_rehash};
