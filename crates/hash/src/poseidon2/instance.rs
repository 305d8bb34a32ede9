//! The named instances.

use std::fmt;
use std::str::FromStr;

use hashmill_error::{Error, Result, SettingError};
use hashmill_field::{Extension, Field, Roots};

use super::parameters::Parameters;
use super::permutation::{NAMED, Permutation};

/// One of the functions that go by the name Poseidon2, with its sponge and its node hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Instance {
    /// RISC Zero's: BabyBear, width 24, rate 16. A short last block is filled with zeros, so rows
    /// of different lengths can collide; a row of no columns is one block of zeros.
    Risc0,
    /// Plonky3's default over BabyBear at width 16, with rate 8. In all of Plonky3's instances a
    /// short last block keeps the elements that it does not cover, and a row of no columns hashes to
    /// zeros.
    BabyBear16,
    /// Plonky3's default over BabyBear at width 24, with rate 16. Its nodes are hashed at width 16.
    BabyBear24,
    /// Plonky3's default over KoalaBear at width 16, with rate 8.
    KoalaBear16,
    /// Plonky3's default over KoalaBear at width 24, with rate 16. Its nodes are hashed at width 16.
    KoalaBear24,
    /// One of those [with other round constants](Self::with_round_constants).
    Custom(Custom),
}

/// The permutations of an [`Instance`] that has other round constants than the named ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Custom {
    rows: &'static Permutation,
    nodes: &'static Permutation,
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", Instance::Custom(*self).named())
    }
}

impl Instance {
    /// Every named instance.
    pub const ALL: [Self; 5] =
        [Self::Risc0, Self::BabyBear16, Self::BabyBear24, Self::KoalaBear16, Self::KoalaBear24];

    /// The same with other round constants, for the permutation that hashes rows and for the one that hashes
    /// nodes. Each list is canonical and in order of use: four full rounds, one constant for each of 3 to 64
    /// partial rounds, and four more full rounds.
    ///
    /// Each distinct list takes a few kilobytes until the process ends.
    pub fn with_round_constants(self, rows: &[u32], nodes: &[u32]) -> Result<Self> {
        let rows = self.permutation().with_round_constants(rows)?;
        Ok(Self::of(rows, self.for_nodes().permutation().with_round_constants(nodes)?))
    }

    /// The round constants of the permutation that hashes rows, as that method takes them.
    pub fn round_constants(self) -> Vec<u32> {
        self.parameters().round_constants()
    }

    fn of(rows: &'static Permutation, nodes: &'static Permutation) -> Self {
        let named = Self::ALL[rows.like];
        let is_named = (rows, nodes) == (named.permutation(), named.for_nodes().permutation());
        if is_named { named } else { Self::Custom(Custom { rows, nodes }) }
    }

    /// The named instance from which this differs at most in its round constants.
    pub fn named(self) -> Self {
        Self::ALL[self.permutation().like]
    }

    /// The name that the command line uses. An instance with other round constants is `custom`, which
    /// cannot be parsed.
    pub fn name(self) -> &'static str {
        match self {
            Self::Risc0 => "risc0",
            Self::BabyBear16 => "babybear16",
            Self::BabyBear24 => "babybear24",
            Self::KoalaBear16 => "koalabear16",
            Self::KoalaBear24 => "koalabear24",
            Self::Custom(_) => "custom",
        }
    }

    /// The field it works in.
    pub fn field(self) -> Field {
        self.parameters().field
    }

    /// The quartic extension that its provers use.
    pub fn extension(self) -> Extension {
        match self {
            Self::Risc0 => Extension::Risc0,
            Self::BabyBear16 | Self::BabyBear24 => Extension::BabyBear,
            Self::KoalaBear16 | Self::KoalaBear24 => Extension::KoalaBear,
            Self::Custom(_) => self.named().extension(),
        }
    }

    /// The roots of unity that its provers use.
    pub fn roots(self) -> Roots {
        match self {
            Self::Risc0 => Roots::Risc0,
            Self::BabyBear16 | Self::BabyBear24 => Roots::BabyBear,
            Self::KoalaBear16 | Self::KoalaBear24 => Roots::KoalaBear,
            Self::Custom(_) => self.named().roots(),
        }
    }

    /// The instance whose permutation hashes two digests into their parent.
    pub fn for_nodes(self) -> Self {
        match self {
            Self::BabyBear24 => Self::BabyBear16,
            Self::KoalaBear24 => Self::KoalaBear16,
            Self::Custom(Custom { nodes, .. }) => Self::of(nodes, nodes),
            same => same,
        }
    }

    /// Elements in the permutation's state.
    pub fn width(self) -> usize {
        self.parameters().width
    }

    /// Columns absorbed by each permutation.
    pub fn rate(self) -> usize {
        self.parameters().rate()
    }

    pub(crate) fn parameters(self) -> &'static Parameters {
        &self.permutation().parameters
    }

    /// The one that hashes rows.
    pub(crate) fn permutation(self) -> &'static Permutation {
        match self {
            Self::Risc0 => &NAMED[0],
            Self::BabyBear16 => &NAMED[1],
            Self::BabyBear24 => &NAMED[2],
            Self::KoalaBear16 => &NAMED[3],
            Self::KoalaBear24 => &NAMED[4],
            Self::Custom(Custom { rows, .. }) => rows,
        }
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Instance {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let choices = || Self::ALL.map(Self::name).into();
        let found = Self::ALL.into_iter().find(|instance| instance.name().eq_ignore_ascii_case(name));
        Ok(found.ok_or_else(|| SettingError::UnknownName {
            what: "instance",
            name: name.into(),
            choices: choices(),
        })?)
    }
}

/// How a GPU computes in the field. Both give the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArithmeticKind {
    /// On the integer units alone.
    Integer,
    /// With quotients and sums from the FP64 unit, which is faster on data-centre GPUs.
    Fp64,
}
