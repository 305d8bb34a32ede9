//! The names of a record's fields.

use std::fmt;

macro_rules! define_keys {
    ($($key:ident $name:literal: $doc:literal,)*) => {
        /// A field of a record, which is a key in JSON and a column in a table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Key {
            $(#[doc = $doc] $key,)*
        }

        const NAMES: &[(Key, &str)] = &[$((Key::$key, $name),)*];
    };
}

define_keys! {
    Algo "algo": "The algorithm's name.",
    Input "input": "The bytes to hash, in hex.",
    Hash "hash": "The claimed hash.",
    Difficulty "difficulty": "The difficulty that a share must reach.",
    Target "target": "The same as a pool's target.",
    Height "height": "The block's height.",
    Id "id": "The caller's own name for the record.",
    Phc "phc": "A stored password hash.",
    Password "password": "A password as text.",
    Salt "salt": "Argon2's salt.",
    Secret "secret": "Argon2's secret, or pepper.",
    Ad "ad": "Argon2's associated data.",
    M "m": "Argon2's memory in KiB.",
    T "t": "Argon2's passes.",
    P "p": "Argon2's lanes.",
    Version "version": "Argon2's version.",
    Length "length": "Bytes in Argon2's tag.",
    SecretData "secret_data": "Keycloak's salt and tag.",
    CredentialData "credential_data": "Keycloak's parameters.",
}

/// Keycloak's database has the names above, and its JSON export has these.
const ALIASES: [(Key, &str); 2] = [(Key::SecretData, "secretData"), (Key::CredentialData, "credentialData")];

impl Key {
    pub(crate) const COUNT: usize = NAMES.len();
    /// An object with none of these is not a record.
    pub(crate) const SOURCES: &[Self] =
        &[Self::Password, Self::Input, Self::Phc, Self::Hash, Self::SecretData];

    /// Its name, in lower case.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// The key with this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().chain(&ALIASES).find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|&(key, _)| key)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.name())
    }
}
