//! The PHC string format, in which password hashes are stored.

use std::fmt;
use std::str::FromStr;

use base64ct::{Base64Unpadded, Encoding};
use hashmill_items::algorithm::argon2::{Kind, Params, Version};
use hashmill_items::fill_random;

use super::credential::check_password;
use super::pepper::Pepper;
use super::strength::{SALT_LEN, needs_rehash};
use crate::{Algorithm, Claim, Engine, Error, Item, ItemError, Result};

/// The most bytes in a `keyid`, by the PHC specification.
const LONGEST_KEY_ID: usize = 8;

/// A stored password hash, such as `$argon2id$v=19$m=65536,t=3,p=4$SALT$TAG`.
///
/// Parameters are read in any order and written as m, t, p. A missing `v=` means version 16, as in
/// the reference implementation. `data=` is associated data; `keyid=` is checked and dropped.
#[derive(Clone, Debug)]
pub struct Phc {
    params: Params,
    salt: Vec<u8>,
    associated_data: Vec<u8>,
    tag: Vec<u8>,
}

impl Phc {
    /// A hash whose parts were stored separately. The tag's length replaces that of `params`.
    pub fn new(params: Params, salt: &[u8], tag: &[u8]) -> Result<Self> {
        let params = params.with_tag_len(tag.len())?;
        Ok(Self { params, salt: salt.into(), associated_data: Vec::new(), tag: tag.into() })
    }

    /// Its parameters.
    pub fn params(&self) -> Params {
        self.params
    }

    /// The claim that `password`, with `pepper` if there is one, gives this hash.
    #[must_use = "a claim is checked only by `Engine::verify`"]
    pub fn claim<'a>(&'a self, password: &'a [u8], pepper: Option<Pepper<'a>>) -> Claim<'a> {
        let secret = Pepper::to_secret(pepper);
        let item = Item::new(Algorithm::Argon2(self.params), password);
        let item = Item { salt: &self.salt, secret, associated_data: &self.associated_data, ..item };
        Claim { item, hash: &self.tag, target: None }
    }

    /// Whether it should be replaced at the next login by a hash with the `wanted` setting. This never
    /// advises a downgrade; see [`needs_rehash`].
    #[must_use]
    pub fn needs_rehash(&self, wanted: &Params) -> bool {
        needs_rehash(&self.params, self.salt.len(), wanted)
    }
}

impl Engine {
    /// Hashes each password under a fresh random salt. A value that [`check_password`] rejects, such as an
    /// empty one or a stored hash, gets that error and no hash.
    #[must_use = "each password has its own result, which may be an error"]
    pub fn hash_passwords(
        &self,
        params: Params,
        passwords: &[impl AsRef<[u8]>],
        pepper: Option<Pepper<'_>>,
    ) -> Vec<Result<Phc>> {
        let pairs: Vec<_> = passwords.iter().map(|password| (password.as_ref(), pepper)).collect();
        self.hash_passwords_with_secrets(params, &pairs)
    }

    /// The same for pairs of a password and its own pepper.
    #[must_use = "each password has its own result, which may be an error"]
    pub fn hash_passwords_with_secrets(
        &self,
        params: Params,
        passwords: &[(&[u8], Option<Pepper<'_>>)],
    ) -> Vec<Result<Phc>> {
        let checks: Vec<_> = passwords.iter().map(|(password, _)| check_password(password)).collect();
        let accepted: Vec<_> = passwords
            .iter()
            .zip(&checks)
            .filter_map(|(pair, check)| check.is_ok().then_some(*pair))
            .collect();
        let mut hashes = self.hash_with_fresh_salts(params, SALT_LEN, &accepted).into_iter();
        let take_hash = |check: std::result::Result<(), _>| {
            check.map_err(ItemError::Credential)?;
            hashes.next().expect("each accepted password has a result")
        };
        checks.into_iter().map(take_hash).collect()
    }

    /// Hashes each input and its pepper under a fresh salt of `salt_len` bytes. Any bytes are accepted, so a
    /// caller that makes credentials applies [`check_password`] first.
    #[must_use = "each password has its own result, which may be an error"]
    pub fn hash_with_fresh_salts(
        &self,
        params: Params,
        salt_len: usize,
        passwords: &[(&[u8], Option<Pepper<'_>>)],
    ) -> Vec<Result<Phc>> {
        let mut salts = vec![vec![0; salt_len]; passwords.len()];
        if let Err(error) = salts.iter_mut().try_for_each(|salt| fill_random(salt)) {
            return vec![Err(error); passwords.len()];
        }
        let algorithm = Algorithm::Argon2(params);
        let items: Vec<Item<'_>> = (passwords.iter().zip(&salts))
            .map(|(&(password, pepper), salt)| Item {
                salt,
                secret: Pepper::to_secret(pepper),
                ..Item::new(algorithm, password)
            })
            .collect();
        let phc = |tag, salt: &[u8]| Phc { params, salt: salt.into(), associated_data: Vec::new(), tag };
        self.hash(&items).into_iter().zip(&salts).map(|(tag, salt)| Ok(phc(tag?, salt))).collect()
    }
}

/// Errors never quote the text, in case a password was given in its place.
fn malformed(cause: &str) -> Error {
    ItemError::MalformedPhc { cause: cause.into() }.into()
}

fn base64(text: &str, name: &str) -> Result<Vec<u8>> {
    Base64Unpadded::decode_vec(text.trim_end_matches('='))
        .map_err(|_| malformed(&format!("its {name} is not Base64")))
}

fn decimal(text: Option<&str>, name: &str) -> Result<u32> {
    let text = text.ok_or_else(|| malformed(&format!("it has no {name}")))?;
    let number = text.parse().ok().filter(|number: &u32| number.to_string() == text);
    number.ok_or_else(|| malformed(&format!("its {name} is not a plain decimal number below 2^32")))
}

impl FromStr for Phc {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (kind, version, pairs, salt, tag) = match text.trim().splitn(7, '$').collect::<Vec<_>>()[..] {
            ["", kind, version, pairs, salt, tag] => {
                (kind, decimal(version.strip_prefix("v="), "v")?, pairs, salt, tag)
            }
            ["", kind, pairs, salt, tag] if !pairs.starts_with("v=") => (kind, 16, pairs, salt, tag),
            _ => return Err(malformed("it is not $argon2id$v=19$m=..,t=..,p=..$salt$tag")),
        };
        let kind = Kind::named(kind).ok_or_else(|| malformed("it is not of argon2d, argon2i or argon2id"))?;
        const NAMES: [&str; 5] = ["m", "t", "p", "data", "keyid"];
        let mut values = [None; NAMES.len()];
        for pair in pairs.split(',') {
            let known = pair
                .split_once('=')
                .and_then(|(name, value)| Some((NAMES.iter().position(|&each| each == name)?, value)));
            let (index, value) =
                known.ok_or_else(|| malformed("a parameter is not one of m, t, p, data and keyid"))?;
            if values[index].replace(value).is_some() {
                return Err(malformed(&format!("{} is repeated", NAMES[index])));
            }
        }
        let [m, t, p, data, key_id] = values;
        if base64(key_id.unwrap_or(""), "keyid")?.len() > LONGEST_KEY_ID {
            return Err(malformed("its keyid has more than 8 bytes"));
        }
        let (salt, tag, associated_data) =
            (base64(salt, "salt")?, base64(tag, "tag")?, base64(data.unwrap_or(""), "data")?);
        let params = Params::new(kind, decimal(m, "m")?, decimal(t, "t")?, decimal(p, "p")?)?;
        let params = params.with_version(Version::try_from(version)?).with_tag_len(tag.len())?;
        Ok(Self { params, salt, associated_data, tag })
    }
}

impl fmt::Display for Phc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (params, encode) = (&self.params, Base64Unpadded::encode_string);
        write!(f, "${}$v={}", params.kind().name(), params.version() as u32)?;
        write!(f, "$m={},t={},p={}", params.memory_kib(), params.passes(), params.lanes())?;
        if !self.associated_data.is_empty() {
            write!(f, ",data={}", encode(&self.associated_data))?;
        }
        write!(f, "${}${}", encode(&self.salt), encode(&self.tag))
    }
}
