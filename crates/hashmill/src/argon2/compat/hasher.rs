//! The hasher, with RustCrypto's `password-hash` traits.

use std::fmt;
use std::sync::Arc;

use hashmill_items::algorithm::argon2;
use password_hash::phc::{Output, PasswordHash, Salt};
use password_hash::{CustomizedPasswordHasher, PasswordHasher, PasswordVerifier};
use zeroize::Zeroizing;

use super::algorithm::{Algorithm, Version};
use super::error::{Error, Result};
use super::params::{Params, ParamsBuilder};
use crate::argon2::pepper::Pepper;
use crate::argon2::phc::Phc;
use crate::argon2::strength::SALT_LEN;
use crate::{Engine, Item};

/// The most bytes in a password.
pub const MAX_PWD_LEN: usize = u32::MAX as usize;
/// The most bytes in a salt.
pub const MAX_SALT_LEN: usize = u32::MAX as usize;
/// The most bytes in a secret.
pub const MAX_SECRET_LEN: usize = u32::MAX as usize;
/// The fewest bytes in a salt.
pub const MIN_SALT_LEN: usize = 8;
/// Bytes in a fresh salt.
pub const RECOMMENDED_SALT_LEN: usize = SALT_LEN;

/// A stand-in for the `argon2` crate's type of the same name. `'key` is the life of its secret.
///
/// It hashes one password at a time, on the CPU. Keeping one saves mapping its memory anew. It also
/// verifies against a `str`, which unlike `PasswordHash` can hold any length of salt and tag.
#[derive(Clone)]
pub struct Argon2<'key> {
    algorithm: Algorithm,
    version: Version,
    params: Params,
    pepper: Option<Pepper<'key>>,
    engine: Arc<Engine>,
}

impl<'key> Argon2<'key> {
    /// A hasher whose new hashes have this setting.
    pub fn new(algorithm: Algorithm, version: Version, params: Params) -> Self {
        Self { algorithm, version, params, pepper: None, engine: Arc::new(Engine::cpu_only()) }
    }

    /// The same with a pepper, which must not be empty.
    pub fn new_with_secret(
        secret: &'key [u8],
        algorithm: Algorithm,
        version: Version,
        params: Params,
    ) -> Result<Self> {
        require(secret.len() <= MAX_SECRET_LEN, Error::SecretTooLong)?;
        let pepper = Pepper::new(secret).or(Err(Error::SecretTooShort))?;
        Ok(Self { pepper: Some(pepper), ..Self::new(algorithm, version, params) })
    }

    /// The same on another engine, whose limits then apply.
    #[must_use]
    pub fn with_engine(self, engine: Arc<Engine>) -> Self {
        Self { engine, ..self }
    }

    /// The parameters of its new hashes.
    pub const fn params(&self) -> &Params {
        &self.params
    }

    /// Fills `output` with the raw hash, as for deriving a key.
    pub fn hash_password_into(&self, password: &[u8], salt: &[u8], output: &mut [u8]) -> Result<()> {
        let (params, fixed_len) = (&self.params, self.params.output_len());
        require(output.len() >= fixed_len.unwrap_or(Params::MIN_OUTPUT_LEN), Error::OutputTooShort)?;
        require(output.len() <= fixed_len.unwrap_or(Params::MAX_OUTPUT_LEN), Error::OutputTooLong)?;
        require(password.len() <= MAX_PWD_LEN, Error::PwdTooLong)?;
        require(salt.len() >= MIN_SALT_LEN, Error::SaltTooShort)?;
        require(salt.len() <= MAX_SALT_LEN, Error::SaltTooLong)?;
        let setting =
            argon2::Params::new(self.algorithm.into(), params.m_cost(), params.t_cost(), params.p_cost())
                .and_then(|setting| setting.with_version(self.version.into()).with_tag_len(output.len()));
        let item = Item::new(crate::Algorithm::Argon2(setting.map_err(Error::of_engine)?), password);
        let item =
            Item { salt, secret: Pepper::to_secret(self.pepper), associated_data: params.data(), ..item };
        self.engine.hash_into(&[item], output).map_err(Error::of_engine)
    }
}

fn require(condition: bool, otherwise: Error) -> Result<()> {
    if condition { Ok(()) } else { Err(otherwise) }
}

impl ParamsBuilder {
    /// A hasher with these parameters.
    pub fn context(&self, algorithm: Algorithm, version: Version) -> Result<Argon2<'_>> {
        self.build().map(|params| Argon2::new(algorithm, version, params))
    }
}

impl Default for Argon2<'_> {
    /// Argon2id, version 19, with [`Params::DEFAULT`].
    fn default() -> Self {
        Params::DEFAULT.into()
    }
}

impl From<Params> for Argon2<'_> {
    fn from(params: Params) -> Self {
        Self::new(Algorithm::Argon2id, Version::V0x13, params)
    }
}

impl From<&Params> for Argon2<'_> {
    fn from(params: &Params) -> Self {
        params.clone().into()
    }
}

impl From<argon2::Params> for Argon2<'_> {
    fn from(setting: argon2::Params) -> Self {
        let params =
            Params::new(setting.memory_kib(), setting.passes(), setting.lanes(), Some(setting.tag_len()));
        Self::new(
            setting.kind().into(),
            setting.version().into(),
            params.expect("both have the RFC's bounds"),
        )
    }
}

/// Leaves out the secret.
impl fmt::Debug for Argon2<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Argon2({}, v={}, {})", self.algorithm, self.version as u32, self.params)
    }
}

impl PasswordHasher<PasswordHash> for Argon2<'_> {
    fn hash_password_with_salt(&self, password: &[u8], salt: &[u8]) -> password_hash::Result<PasswordHash> {
        let (stored_salt, len) =
            (Salt::new(salt)?, self.params.output_len().unwrap_or(Params::DEFAULT_OUTPUT_LEN));
        require(len <= Output::MAX_LENGTH, Error::OutputTooLong)?;
        let mut tag = Zeroizing::new(vec![0; len]);
        self.hash_password_into(password, salt, &mut tag)?;
        Ok(PasswordHash {
            algorithm: self.algorithm.into(),
            version: Some(self.version.into()),
            params: self.params().try_into()?,
            salt: Some(stored_salt),
            hash: Some(Output::new(&tag)?),
        })
    }
}

impl CustomizedPasswordHasher<PasswordHash> for Argon2<'_> {
    type Params = Params;

    /// An algorithm or version that is not given is the default one, not this hasher's.
    fn hash_password_customized(
        &self,
        password: &[u8],
        salt: &[u8],
        algorithm: Option<&str>,
        version: Option<u32>,
        params: Params,
    ) -> password_hash::Result<PasswordHash> {
        // Verifying always names the algorithm, and `hash_password_with_params` never does.
        let is_old = algorithm.is_some() && params.is_from_unversioned_hash;
        let algorithm = algorithm.map_or(Ok(Algorithm::Argon2id), Algorithm::new)?;
        let version =
            version.map_or(Ok(if is_old { Version::V0x10 } else { Version::V0x13 }), Version::try_from)?;
        Self { algorithm, version, params, ..self.clone() }.hash_password_with_salt(password, salt)
    }
}

impl PasswordVerifier<str> for Argon2<'_> {
    fn verify_password(&self, password: &[u8], hash: &str) -> password_hash::Result<()> {
        // What `PasswordHash` can hold gets the `argon2` crate's very errors.
        let unreadable = match PasswordHash::new(hash) {
            Ok(hash) => return self.verify_password(password, &hash),
            Err(error) => error,
        };
        let phc: Phc = hash.parse().or(Err(unreadable))?;
        let claim = phc.claim(password, self.pepper);
        require(claim.item.salt.len() >= MIN_SALT_LEN, Error::SaltTooShort)?;
        self.engine.verify(&[claim]).remove(0).map_err(|error| match error {
            crate::Error::Mismatch => password_hash::Error::PasswordInvalid,
            error => Error::of_engine(error).into(),
        })
    }
}
