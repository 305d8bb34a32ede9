//! The `argon2` crate's names for Argon2's kinds and versions.

use std::fmt;
use std::str::FromStr;

use hashmill_items::algorithm::argon2::{self, Kind};
use password_hash::phc::Ident;

use super::error::{Error, Result};

/// Argon2d's name in a PHC string.
pub const ARGON2D_IDENT: Ident = Ident::new_unwrap("argon2d");
/// Argon2i's name in a PHC string.
pub const ARGON2I_IDENT: Ident = Ident::new_unwrap("argon2i");
/// Argon2id's name in a PHC string.
pub const ARGON2ID_IDENT: Ident = Ident::new_unwrap("argon2id");

/// The same as [`Kind`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Algorithm {
    /// [`Kind::D`]
    Argon2d = 0,
    /// [`Kind::I`]
    Argon2i = 1,
    /// [`Kind::Id`]
    #[default]
    Argon2id = 2,
}

impl Algorithm {
    const ALL: [Self; 3] = [Self::Argon2d, Self::Argon2i, Self::Argon2id];

    /// The algorithm with this name.
    pub fn new(name: impl AsRef<str>) -> Result<Self> {
        Self::ALL.into_iter().find(|each| each.as_str() == name.as_ref()).ok_or(Error::AlgorithmInvalid)
    }

    /// Its name.
    pub fn as_str(&self) -> &'static str {
        Kind::from(*self).name()
    }

    /// Its name in a PHC string.
    pub const fn ident(&self) -> Ident {
        [ARGON2D_IDENT, ARGON2I_IDENT, ARGON2ID_IDENT][*self as usize]
    }
}

impl From<Algorithm> for Kind {
    fn from(algorithm: Algorithm) -> Self {
        Self::ALL[algorithm as usize]
    }
}

impl From<Kind> for Algorithm {
    fn from(kind: Kind) -> Self {
        Self::ALL[kind as usize]
    }
}

impl From<Algorithm> for Ident {
    fn from(algorithm: Algorithm) -> Self {
        algorithm.ident()
    }
}

impl AsRef<str> for Algorithm {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::new(name)
    }
}

impl TryFrom<&str> for Algorithm {
    type Error = password_hash::Error;

    fn try_from(name: &str) -> password_hash::Result<Self> {
        Ok(Self::new(name)?)
    }
}

/// The same as [`argon2::Version`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub enum Version {
    /// 16.
    V0x10 = 16,
    /// 19, that of RFC 9106.
    #[default]
    V0x13 = 19,
}

impl From<Version> for argon2::Version {
    fn from(version: Version) -> Self {
        if version == Version::V0x10 { Self::V16 } else { Self::V19 }
    }
}

impl From<argon2::Version> for Version {
    fn from(version: argon2::Version) -> Self {
        if version == argon2::Version::V16 { Self::V0x10 } else { Self::V0x13 }
    }
}

impl From<Version> for u32 {
    fn from(version: Version) -> Self {
        version as Self
    }
}

impl TryFrom<u32> for Version {
    type Error = Error;

    fn try_from(number: u32) -> Result<Self> {
        argon2::Version::try_from(number).map(Self::from).map_err(|_| Error::VersionInvalid)
    }
}
