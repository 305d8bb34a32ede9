//! Choosing a field and a tree hash together, by one name.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use crate::merkle::SharedHasher;
#[cfg(feature = "bytes")]
use crate::merkle::{ByteHash, ByteHasher};
#[cfg(feature = "goldilocks")]
use crate::poseidon2::GoldilocksInstance;
use crate::poseidon2::Instance;
use crate::{Error, Field, Goldilocks, Result, SettingError};

/// A field and the hash of its trees. Names such as `koalabear16`, `goldilocks8` and `babybear-blake3` parse to it.
///
/// ```
/// use hashmill::merkle::{AnyHasher, TreeInstance};
/// use hashmill::{Engine, Layout, Matrix};
///
/// let AnyHasher::Goldilocks(hasher) = "goldilocks-sha256".parse::<TreeInstance>()?.hasher() else { panic!() };
/// let tree = Engine::auto()?.commit(hasher, &Matrix::new(&[7u64; 12][..], 4, 3, Layout::RowMajor)?)?;
/// assert_eq!(tree.depth(), 2);
/// # Ok::<(), hashmill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TreeInstance {
    /// Poseidon2 over a 31-bit field.
    Poseidon2(Instance),
    /// Poseidon2 over Goldilocks.
    #[cfg(feature = "goldilocks")]
    Goldilocks(GoldilocksInstance),
    /// A byte hash over a 31-bit field.
    #[cfg(feature = "bytes")]
    Bytes(ByteHasher<Field>),
    /// A byte hash over Goldilocks.
    #[cfg(all(feature = "bytes", feature = "goldilocks"))]
    GoldilocksBytes(ByteHasher<Goldilocks>),
}

/// A hasher, by the type of its field.
#[derive(Clone, Debug)]
pub enum AnyHasher {
    /// Over BabyBear or KoalaBear.
    Monty31(SharedHasher<Field>),
    /// Over Goldilocks.
    Goldilocks(SharedHasher<Goldilocks>),
}

/// What the 32 bytes of a [`Digest`](crate::merkle::Digest) are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DigestFormat {
    /// Eight Montgomery words of this field.
    Monty31(Field),
    /// Four canonical Goldilocks values.
    Goldilocks,
    /// Any bytes.
    Bytes,
}

/// Each instance that has a name, with that name.
static NAMED: LazyLock<Vec<(String, TreeInstance)>> = LazyLock::new(|| {
    let named = Instance::ALL.into_iter().map(|instance| (instance.name().into(), instance.into()));
    #[cfg(feature = "goldilocks")]
    let named = named.chain(
        [GoldilocksInstance::WIDTH_8, GoldilocksInstance::WIDTH_12]
            .map(|instance| (format!("goldilocks{}", instance.rows.width()), instance.into())),
    );
    #[cfg(feature = "bytes")]
    let named = named.chain(ByteHash::ALL.iter().flat_map(|hash| {
        let fields = [
            ("babybear", hash.over(Field::BABY_BEAR).into()),
            ("koalabear", hash.over(Field::KOALA_BEAR).into()),
            #[cfg(feature = "goldilocks")]
            ("goldilocks", hash.over(Goldilocks).into()),
        ];
        fields.map(|(field, instance)| (format!("{field}-{}", hash.name()), instance))
    }));
    named.collect()
});

impl TreeInstance {
    /// Every instance that has a name. Those of [`Instance::ALL`] come first.
    pub fn list_named() -> Vec<Self> {
        NAMED.iter().map(|&(_, instance)| instance).collect()
    }

    /// The name that the command line uses. An instance with other round constants, or with Goldilocks permutations
    /// of two widths, is `custom`, which cannot be parsed.
    pub fn name(self) -> &'static str {
        NAMED.iter().find(|(_, instance)| *instance == self).map_or("custom", |(name, _)| name)
    }

    /// What builds its trees.
    #[inline(never)]
    pub fn hasher(self) -> AnyHasher {
        match self {
            Self::Poseidon2(instance) => AnyHasher::Monty31(Arc::new(instance)),
            #[cfg(feature = "goldilocks")]
            Self::Goldilocks(instance) => AnyHasher::Goldilocks(Arc::new(instance)),
            #[cfg(feature = "bytes")]
            Self::Bytes(hasher) => AnyHasher::Monty31(Arc::new(hasher)),
            #[cfg(all(feature = "bytes", feature = "goldilocks"))]
            Self::GoldilocksBytes(hasher) => AnyHasher::Goldilocks(Arc::new(hasher)),
        }
    }

    /// The meaning of its digests.
    pub fn digest_format(self) -> DigestFormat {
        match self {
            Self::Poseidon2(instance) => DigestFormat::Monty31(instance.field()),
            #[cfg(feature = "goldilocks")]
            Self::Goldilocks(_) => DigestFormat::Goldilocks,
            #[cfg(feature = "bytes")]
            _ => DigestFormat::Bytes,
        }
    }
}

impl fmt::Display for TreeInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for TreeInstance {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let choices = || NAMED.iter().map(|(name, _)| name.as_str()).collect();
        let found = NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        Ok(found
            .ok_or_else(|| SettingError::UnknownName {
                what: "instance",
                name: name.into(),
                choices: choices(),
            })?
            .1)
    }
}

macro_rules! implement_from {
    ($variant:ident($inner:ty)) => {
        impl From<$inner> for TreeInstance {
            fn from(inner: $inner) -> Self {
                Self::$variant(inner)
            }
        }
    };
}

implement_from!(Poseidon2(Instance));
#[cfg(feature = "goldilocks")]
implement_from!(Goldilocks(GoldilocksInstance));
#[cfg(feature = "bytes")]
implement_from!(Bytes(ByteHasher<Field>));
#[cfg(all(feature = "bytes", feature = "goldilocks"))]
implement_from!(GoldilocksBytes(ByteHasher<Goldilocks>));
