//! What a record's fields mean for each task.

use hashmill::argon2::credential::CredentialError;
use hashmill::argon2::{Params, Phc, Version};
use hashmill::{Algorithm, Target};

use crate::binary::{parse_base64, parse_hex};
use crate::credential::{check_password, is_disabled_marker, is_stored_hash};
use crate::error::{PasswordFault, RecordError};
use crate::fields::Fields;
use crate::key::Key;
use crate::options::{Options, Task};
use crate::records::{Arena, Packed, Span};
use crate::stored::parse_stored_hash;
use crate::{keycloak, password};

type Result<T> = std::result::Result<T, RecordError>;

/// The keys that only Argon2 has a use for.
const ARGON2_KEYS: [Key; 9] =
    [Key::Salt, Key::Secret, Key::Ad, Key::M, Key::T, Key::P, Key::Version, Key::Length, Key::Password];
const THRESHOLDS: [Key; 2] = [Key::Difficulty, Key::Target];

/// A record that is a single value: a password, a stored hash or hex, as the task has it.
pub(crate) fn from_value(text: &str, options: &Options, arena: &mut Arena) -> Result<Packed> {
    Fields::default().check_keys(&options.columns)?;
    match options.task {
        Task::Password(params) => {
            check_password(text.as_bytes())?;
            password::check_text(text)?;
            arena.has_secrets = true;
            Ok(Packed::new(Algorithm::Argon2(params), arena.push(text.as_bytes())))
        }
        // A column that is saved as CSV has quotes, for the commas in each hash.
        Task::Audit => Ok(Packed::stored(&parse_stored_hash(text.trim_matches('"'))?, arena)),
        Task::Hash | Task::Verify => {
            let input = arena.push_hex(text).map_err(RecordError::BareNotHex)?;
            match options.algorithm {
                _ if options.task == Task::Verify => Err(RecordError::NothingToVerify),
                Some(Algorithm::Argon2(_)) => Err(RecordError::Missing(Key::Salt)),
                algorithm => Ok(Packed::new(algorithm.ok_or(RecordError::Missing(Key::Algo))?, input)),
            }
        }
    }
}

/// A record with named fields.
pub(crate) fn from_fields(fields: &Fields<'_>, options: &Options, arena: &mut Arena) -> Result<Packed> {
    fields.check_keys(&options.columns)?;
    let mut builder = Builder { fields, options, arena };
    match options.task {
        Task::Password(params) => builder.new_password(params),
        Task::Audit => builder.audited(),
        Task::Hash | Task::Verify => builder.item(),
    }
}

struct Builder<'r, 'a> {
    fields: &'r Fields<'a>,
    options: &'r Options,
    arena: &'r mut Arena,
}

impl Builder<'_, '_> {
    /// The password alone. The record's old hash and its setting are what is being replaced.
    fn new_password(&mut self, params: Params) -> Result<Packed> {
        self.arena.has_secrets = true;
        // A table of users may have a column `algo` of its own, so only a name of ours counts.
        if let Ok(algorithm) = self.algorithm()
            && algorithm.nonce_offset().is_some()
        {
            return Err(RecordError::ProofOfWork(algorithm));
        }
        // Only an explicit `0x` in `input` gives the empty password.
        match (self.fields.text(Key::Password)?, self.fields.text(Key::Input)) {
            (Some(password), _) => check_password(password.as_bytes())?,
            (None, Ok(Some(hex))) if hex.trim().is_empty() => {
                return Err(PasswordFault::Credential(CredentialError::Empty).into());
            }
            (None, Ok(None)) if self.fields.names(Key::Password) => {
                return Err(PasswordFault::Credential(CredentialError::Empty).into());
            }
            _ => {}
        }
        let packed = Packed::new(Algorithm::Argon2(params), self.input()?);
        Ok(Packed { secret: self.secret(true)?, ..packed })
    }

    /// The stored hash alone. Django keeps it in a column `password`.
    fn audited(&mut self) -> Result<Packed> {
        if let Some(phc) = self.stored_hash(&[Key::Hash, Key::Password])? {
            return Ok(Packed::stored(&phc, self.arena));
        }
        if !self.fields.has(Key::Hash) {
            let is_unset =
                self.fields.text(Key::Password)?.is_none_or(|text| check_password(text.as_bytes()).is_err());
            let is_disabled = is_unset && self.fields.names_any(Task::Audit.required_keys());
            return Err(if is_disabled { RecordError::Disabled } else { RecordError::NoStoredHash });
        }
        match self.algorithm()? {
            Algorithm::Argon2(general) => self.argon2_parts(general),
            other => Err(RecordError::ProofOfWork(other)),
        }
    }

    fn item(&mut self) -> Result<Packed> {
        let stored = self.stored_hash(&[Key::Hash])?;
        let is_password = stored.is_some()
            || self.fields.has(Key::Password)
            || self.fields.names(Key::Password) && !self.fields.has(Key::Input);
        let mut packed = match stored {
            Some(_) if self.fields.has(Key::Ad) => return Err(RecordError::Both(Key::Phc, Key::Ad)),
            Some(phc) => Packed::stored(&phc, self.arena),
            None if is_password && !self.fields.has(Key::Salt) => return Err(RecordError::Missing(Key::Phc)),
            // A misspelt `difficulty` or `secret` must not pass unseen.
            None => match self.fields.unknown {
                Some(unknown) if !is_password => return Err(RecordError::Unknown(unknown)),
                _ => self.parts()?,
            },
        };
        if let Algorithm::Argon2(_) = packed.algorithm {
            self.arena.has_secrets = true;
            packed.secret = self.secret(is_password)?;
        }
        packed.input = self.input()?;
        packed.target = self.target(packed.algorithm)?;
        if self.options.task == Task::Verify {
            self.require_claim(&packed, is_password)?;
        }
        Ok(packed)
    }

    /// A hash that is kept in one piece: under `phc`, under one of `other_keys`, or in Keycloak's way.
    fn stored_hash(&self, other_keys: &[Key]) -> Result<Option<Phc>> {
        if let Some(text) = self.fields.text(Key::Phc)? {
            return parse_stored_hash(&text).map(Some);
        }
        for &key in other_keys {
            let is_stored = |bytes: &[u8]| is_stored_hash(bytes) || is_disabled_marker(bytes);
            if let Some(text) = self.fields.text(key)?.filter(|text| is_stored(text.trim().as_bytes())) {
                return parse_stored_hash(&text).map(Some);
            }
        }
        let Some(secret_data) = self.fields.literal(Key::SecretData)? else { return Ok(None) };
        let credential_data = self.fields.literal(Key::CredentialData)?;
        keycloak::parse(&secret_data, &credential_data.ok_or(RecordError::Missing(Key::CredentialData))?)
            .map(Some)
    }

    fn algorithm(&self) -> Result<Algorithm> {
        match self.fields.text(Key::Algo)? {
            Some(name) => name.trim().parse().map_err(|_| RecordError::UnknownAlgorithm),
            None => self.options.algorithm.ok_or(RecordError::Missing(Key::Algo)),
        }
    }

    /// An item whose algorithm and hash are in separate fields, without its input.
    fn parts(&mut self) -> Result<Packed> {
        let algorithm = self.algorithm()?;
        if let Algorithm::Argon2(general) = algorithm {
            return self.argon2_parts(general);
        }
        if let Some(key) = ARGON2_KEYS.into_iter().find(|&key| self.fields.has(key)) {
            return Err(RecordError::Unused(key, algorithm));
        }
        let height = if algorithm.uses_height() { self.fields.number(Key::Height)? } else { None };
        Ok(Packed { height, hash: self.hex(Key::Hash)?, ..Packed::new(algorithm, Span::default()) })
    }

    fn argon2_parts(&mut self, general: Params) -> Result<Packed> {
        let (salt, hash) = self.salt_and_hash()?;
        let fields = self.fields;
        let cost = |key| fields.number(key)?.ok_or(RecordError::Missing(key));
        let version = Version::try_from(fields.number::<u32>(Key::Version)?.unwrap_or(19))?;
        let tag_len = fields.number(Key::Length)?.or(hash.map(|hash| hash.range().len())).unwrap_or(32);
        let params = Params::new(general.kind(), cost(Key::M)?, cost(Key::T)?, cost(Key::P)?)?;
        let algorithm = Algorithm::Argon2(params.with_version(version).with_tag_len(tag_len)?);
        let associated_data = self.hex(Key::Ad)?.unwrap_or_default();
        Ok(Packed { salt, associated_data, hash, ..Packed::new(algorithm, Span::default()) })
    }

    /// Both in hex or both in Base64. Hex with one wrong digit is still Base64, so if either is hex, the
    /// other must be too. Real Base64 of a salt is all hex digits less than once in 10^5 times.
    fn salt_and_hash(&mut self) -> Result<(Span, Option<Span>)> {
        let salt = self.fields.text(Key::Salt)?.ok_or(RecordError::Missing(Key::Salt))?;
        match self.fields.text(Key::Hash)? {
            Some(hash) if parse_hex(&salt).is_err() && parse_hex(&hash).is_err() => {
                let mut base64 = |key, text| {
                    Ok::<_, RecordError>(
                        self.arena.push(&parse_base64(text).ok_or(RecordError::NotBase64(key))?),
                    )
                };
                Ok((base64(Key::Salt, &salt)?, Some(base64(Key::Hash, &hash)?)))
            }
            _ => Ok((self.hex(Key::Salt)?.unwrap_or_default(), self.hex(Key::Hash)?)),
        }
    }

    fn hex(&mut self, key: Key) -> Result<Option<Span>> {
        if let Some(bytes) = self.fields.bytes(key) {
            return Ok(Some(self.arena.push(bytes)));
        }
        let span = |text: &str| self.arena.push_hex(text).map_err(|cause| RecordError::NotHex(key, cause));
        self.fields.text(key)?.as_deref().map(span).transpose()
    }

    /// The bytes to hash, from `password` or `input`.
    fn input(&mut self) -> Result<Span> {
        let fields = self.fields;
        match (fields.password()?, self.hex(Key::Input)?) {
            (Some(_), Some(_)) => Err(RecordError::Both(Key::Password, Key::Input)),
            (Some(password), None) => Ok(self.arena.push(password.as_bytes())),
            (None, Some(input)) => Ok(input),
            (None, None)
                if self.options.makes_passwords() || fields.names_any(&[Key::Phc, Key::Password]) =>
            {
                Err(RecordError::Missing(Key::Password))
            }
            (None, None) => Err(RecordError::Missing(Key::Input)),
        }
    }

    fn secret(&mut self, is_password: bool) -> Result<Span> {
        // In a table of users, `secret` is as likely to be a TOTP key as a pepper.
        let is_pepper = !is_password
            || self.options.columns.is_renamed(Key::Secret)
            || self.fields.is_in_memory(Key::Secret);
        if !self.fields.names(Key::Secret) || !is_pepper && self.options.task != Task::Hash {
            return Ok(Span::default());
        }
        match self.hex(Key::Secret)?.filter(|secret| !secret.range().is_empty()) {
            _ if !is_pepper => Err(RecordError::UnmappedSecret),
            Some(_) if !self.options.pepper.is_empty() => Err(RecordError::TwoPeppers),
            secret => secret.ok_or(RecordError::EmptySecret),
        }
    }

    fn target(&self, algorithm: Algorithm) -> Result<Option<Target>> {
        match (self.fields.digits(Key::Difficulty)?, self.fields.text(Key::Target)?) {
            (None, None) => Ok(None),
            (Some(_), Some(_)) => Err(RecordError::Both(Key::Difficulty, Key::Target)),
            (difficulty, _) if self.options.task == Task::Hash => {
                Err(RecordError::Unchecked(difficulty.map_or(Key::Target, |_| Key::Difficulty)))
            }
            (Some(difficulty), None) => Ok(Some(algorithm.target_from_difficulty(difficulty.trim())?)),
            (None, Some(target)) => {
                let bytes = parse_hex(&target).map_err(|cause| RecordError::NotHex(Key::Target, cause))?;
                Ok(Some(algorithm.target_from_bytes(&bytes)?))
            }
        }
    }

    /// Fails unless all that the record sets out to claim can be checked. A threshold that is null beside
    /// a password is only the gap in a table that also has shares.
    fn require_claim(&self, packed: &Packed, is_password: bool) -> Result<()> {
        let null_threshold = THRESHOLDS.into_iter().find(|&key| self.fields.names(key));
        match (packed.hash, packed.target, null_threshold) {
            (_, None, Some(key)) if !is_password => Err(RecordError::Null(key)),
            (Some(_), ..) => Ok(()),
            (None, ..) if self.fields.names(Key::Hash) => Err(RecordError::Null(Key::Hash)),
            (None, Some(_), _) if !is_password => Ok(()),
            (None, ..) => Err(RecordError::NothingToVerify),
        }
    }
}
