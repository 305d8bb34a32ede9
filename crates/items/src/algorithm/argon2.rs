//! Argon2's parameters, checked once.

use hashmill_error::{Error, ItemError, Result, require};

/// Segments in each lane.
pub(crate) const SLICES: u32 = 4;
/// Bytes of a proof of work's input that are also its salt.
pub(crate) const POW_SALT: usize = 16;

/// How reference blocks are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// By the data.
    D = 0,
    /// Regardless of the data.
    I = 1,
    /// Regardless of the data for the first half of the first pass, and then by it.
    Id = 2,
}

impl Kind {
    /// All three.
    pub const ALL: [Self; 3] = [Self::D, Self::I, Self::Id];

    /// `argon2d`, `argon2i` or `argon2id`.
    pub fn name(self) -> &'static str {
        ["argon2d", "argon2i", "argon2id"][self as usize]
    }

    /// The kind with that [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

/// The version of the algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Version {
    /// 0x10, whose later passes overwrite blocks.
    V16 = 16,
    /// 0x13, that of RFC 9106.
    V19 = 19,
}

impl TryFrom<u32> for Version {
    type Error = Error;

    fn try_from(number: u32) -> Result<Self> {
        match number {
            16 => Ok(Self::V16),
            19 => Ok(Self::V19),
            _ => Err(ItemError::Version { found: number }.into()),
        }
    }
}

/// A valid setting of Argon2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Params {
    kind: Kind,
    version: Version,
    memory_kib: u32,
    passes: u32,
    lanes: u32,
    tag_len: u32,
}

impl Default for Params {
    /// RFC 9106's second recommended setting: Argon2id, 64 MiB, 3 passes, 4 lanes.
    fn default() -> Self {
        Self::argon2id(64 << 10, 3, 4)
    }
}

impl Params {
    const fn argon2id(memory_kib: u32, passes: u32, lanes: u32) -> Self {
        Self { kind: Kind::Id, version: Version::V19, memory_kib, passes, lanes, tag_len: 32 }
    }

    /// Version 19 with a 32-byte tag. The arguments after `kind` are the RFC's m, t and p.
    pub fn new(kind: Kind, memory_kib: u32, passes: u32, lanes: u32) -> Result<Self> {
        require((1..1 << 24).contains(&lanes), ItemError::Lanes { found: lanes })?;
        require(passes > 0, ItemError::NoPasses)?;
        require(memory_kib >= 8 * lanes, ItemError::Memory { least: 8 * lanes, found: memory_kib })?;
        Ok(Self::argon2id(memory_kib, passes, lanes).with_kind(kind))
    }

    /// The same with another kind.
    #[must_use]
    pub fn with_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// The same with another version.
    #[must_use]
    pub fn with_version(self, version: Version) -> Self {
        Self { version, ..self }
    }

    /// The same with a tag of `len` bytes, at least 4.
    pub fn with_tag_len(self, len: usize) -> Result<Self> {
        let tag_len = u32::try_from(len).ok().filter(|&len| len >= 4);
        Ok(Self { tag_len: tag_len.ok_or(ItemError::TagLength { found: len })?, ..self })
    }

    /// The kind.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// m, as given.
    pub fn memory_kib(&self) -> u32 {
        self.memory_kib
    }

    /// t.
    pub fn passes(&self) -> u32 {
        self.passes
    }

    /// p.
    pub fn lanes(&self) -> u32 {
        self.lanes
    }

    /// Bytes in a tag.
    pub fn tag_len(&self) -> usize {
        self.tag_len as usize
    }

    /// Blocks in a segment. Memory is rounded down to whole segments.
    pub(crate) fn segment_len(&self) -> u32 {
        self.memory_kib / (SLICES * self.lanes)
    }

    pub(crate) fn lane_len(&self) -> u32 {
        SLICES * self.segment_len()
    }

    pub(crate) fn blocks(&self) -> u32 {
        self.lanes * self.lane_len()
    }

    /// Blocks that each lane computes over all passes, counting its first two.
    pub(crate) fn steps(&self) -> u64 {
        u64::from(self.passes) * u64::from(self.lane_len())
    }

    /// How many of those steps choose their reference regardless of the data.
    pub(crate) fn independent_steps(&self) -> u64 {
        [0, self.steps(), (self.lane_len() / 2).into()][self.kind as usize]
    }

    pub(crate) fn memory(&self) -> u64 {
        u64::from(self.blocks()) << 10
    }
}

/// The largest Argon2 item that an engine accepts, so that one untrusted string cannot exhaust it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes of memory, m. 4 GiB by default.
    pub memory: u64,
    /// Bytes of memory times passes, m x t. 64 GiB by default.
    pub work: u64,
    /// Bytes in a tag. 1 MiB by default.
    pub tag: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 4 << 30, work: 64 << 30, tag: 1 << 20 }
    }
}

/// A setting that coins use as a proof of work: Argon2id, one lane and a 32-byte tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Profile {
    /// 512 KiB, 3 passes.
    Chukwa,
    /// 1024 KiB, 4 passes.
    ChukwaV2,
    /// 256 KiB, 4 passes.
    Ninja,
}

impl Profile {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::Chukwa, Self::ChukwaV2, Self::Ninja];

    /// The parameters.
    pub fn params(self) -> Params {
        let (memory_kib, passes) = [(512, 3), (1024, 4), (256, 4)][self as usize];
        Params::argon2id(memory_kib, passes, 1)
    }

    /// Its usual name, then the other names that XMRig and NinjaRig know.
    pub(crate) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Chukwa => &["argon2/chukwa", "chukwa", "argon2/trtl", "trtl-chukwa"],
            Self::ChukwaV2 => &["argon2/chukwav2", "chukwav2"],
            Self::Ninja => &["argon2/ninja", "argon2/wrkz", "chukwa/wrkz", "wrkz-chukwa"],
        }
    }
}
