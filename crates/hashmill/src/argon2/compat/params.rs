//! The `argon2` crate's parameters. Unlike the engine's, they leave out the kind and the version, may
//! leave the output's length open, and carry associated data.

use std::str::FromStr;

use base64ct::{Base64Unpadded, Encoding};

use super::error::{Error, Result};

/// Up to `N` bytes, held in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShortBytes<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

/// A name for the secret, which is stored with the hash and is not hashed.
pub type KeyId = ShortBytes<{ Params::MAX_KEYID_LEN }>;
/// Associated data, which is stored with the hash and is hashed.
pub type AssociatedData = ShortBytes<{ Params::MAX_DATA_LEN }>;

impl<const N: usize> ShortBytes<N> {
    /// The most bytes.
    pub const MAX_LEN: usize = N;
    /// No bytes.
    pub const EMPTY: Self = Self { bytes: [0; N], len: 0 };

    /// A copy of `bytes`.
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let too_long = if N == Params::MAX_KEYID_LEN { Error::KeyIdTooLong } else { Error::AdTooLong };
        let mut copy = Self { len: bytes.len(), ..Self::EMPTY };
        copy.bytes.get_mut(..bytes.len()).ok_or(too_long)?.copy_from_slice(bytes);
        Ok(copy)
    }

    /// The bytes of unpadded Base64.
    pub fn from_b64(text: &str) -> Result<Self> {
        Self::new(Base64Unpadded::decode(text, &mut [0; N])?)
    }

    /// The bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// How many there are.
    pub const fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub const fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<const N: usize> Default for ShortBytes<N> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<const N: usize> AsRef<[u8]> for ShortBytes<N> {
    fn as_ref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl<const N: usize> FromStr for ShortBytes<N> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_b64(text)
    }
}

impl<const N: usize> TryFrom<&[u8]> for ShortBytes<N> {
    type Error = Error;

    fn try_from(bytes: &[u8]) -> Result<Self> {
        Self::new(bytes)
    }
}

/// Parameters that have not been checked yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParamsBuilder {
    m_cost: u32,
    t_cost: u32,
    p_cost: u32,
    output_len: Option<usize>,
    keyid: KeyId,
    data: AssociatedData,
}

impl Default for ParamsBuilder {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl ParamsBuilder {
    /// That of [`Params::DEFAULT`].
    pub const DEFAULT: Self = Self {
        m_cost: Params::DEFAULT_M_COST,
        t_cost: Params::DEFAULT_T_COST,
        p_cost: Params::DEFAULT_P_COST,
        output_len: None,
        keyid: KeyId::EMPTY,
        data: AssociatedData::EMPTY,
    };

    /// Starts from the defaults.
    pub const fn new() -> Self {
        Self::DEFAULT
    }

    /// Sets the memory in KiB.
    pub fn m_cost(&mut self, m_cost: u32) -> &mut Self {
        self.m_cost = m_cost;
        self
    }

    /// Sets the passes.
    pub fn t_cost(&mut self, t_cost: u32) -> &mut Self {
        self.t_cost = t_cost;
        self
    }

    /// Sets the lanes.
    pub fn p_cost(&mut self, p_cost: u32) -> &mut Self {
        self.p_cost = p_cost;
        self
    }

    /// Fixes the output's length in bytes.
    pub fn output_len(&mut self, len: usize) -> &mut Self {
        self.output_len = Some(len);
        self
    }

    /// Sets the secret's name.
    pub fn keyid(&mut self, keyid: KeyId) -> &mut Self {
        self.keyid = keyid;
        self
    }

    /// Sets the associated data.
    pub fn data(&mut self, data: AssociatedData) -> &mut Self {
        self.data = data;
        self
    }

    /// Checks them. This must work in a constant, so it cannot ask the engine's `Params`.
    pub const fn build(&self) -> Result<Params> {
        Err(match *self {
            Self { m_cost: ..Params::MIN_M_COST, .. } => Error::MemoryTooLittle,
            Self { p_cost: 0, .. } => Error::ThreadsTooFew,
            Self { p_cost, .. } if p_cost > Params::MAX_P_COST => Error::ThreadsTooMany,
            Self { m_cost, p_cost, .. } if m_cost / Params::MIN_M_COST < p_cost => Error::MemoryTooLittle,
            Self { t_cost: 0, .. } => Error::TimeTooSmall,
            Self { output_len: Some(..Params::MIN_OUTPUT_LEN), .. } => Error::OutputTooShort,
            Self { output_len: Some(len), .. } if len > Params::MAX_OUTPUT_LEN => Error::OutputTooLong,
            _ => return Ok(Params { values: Self { ..*self }, is_from_unversioned_hash: false }),
        })
    }
}

/// Valid parameters.
#[derive(Clone, Debug, Eq)]
pub struct Params {
    values: ParamsBuilder,
    /// They were read from a PHC string without `v=`. The `password-hash` crate's own verifier hands the
    /// hasher nothing else by which to tell such a string from a wish for the default version.
    pub(super) is_from_unversioned_hash: bool,
}

impl PartialEq for Params {
    fn eq(&self, other: &Self) -> bool {
        self.values == other.values
    }
}

impl Default for Params {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl TryFrom<ParamsBuilder> for Params {
    type Error = Error;

    fn try_from(builder: ParamsBuilder) -> Result<Self> {
        builder.build()
    }
}

#[allow(missing_docs, reason = "the defaults and bounds of the accessors below")]
impl Params {
    pub const DEFAULT_M_COST: u32 = 19 << 10;
    pub const DEFAULT_T_COST: u32 = 2;
    pub const DEFAULT_P_COST: u32 = 1;
    pub const DEFAULT_OUTPUT_LEN: usize = 32;
    pub const MIN_M_COST: u32 = 8;
    pub const MIN_T_COST: u32 = 1;
    pub const MIN_P_COST: u32 = 1;
    pub const MIN_OUTPUT_LEN: usize = 4;
    pub const MAX_M_COST: u32 = u32::MAX;
    pub const MAX_T_COST: u32 = u32::MAX;
    pub const MAX_P_COST: u32 = (1 << 24) - 1;
    pub const MAX_OUTPUT_LEN: usize = u32::MAX as usize;
    pub const MAX_KEYID_LEN: usize = 8;
    pub const MAX_DATA_LEN: usize = 32;
}

impl Params {
    /// 19 MiB, 2 passes and 1 lane.
    pub const DEFAULT: Self = Self { values: ParamsBuilder::DEFAULT, is_from_unversioned_hash: false };

    /// The RFC's m, t and p, and the output's length if it is to be fixed.
    pub const fn new(m_cost: u32, t_cost: u32, p_cost: u32, output_len: Option<usize>) -> Result<Self> {
        ParamsBuilder { m_cost, t_cost, p_cost, output_len, ..ParamsBuilder::DEFAULT }.build()
    }

    /// The memory in KiB.
    pub const fn m_cost(&self) -> u32 {
        self.values.m_cost
    }

    /// The passes.
    pub const fn t_cost(&self) -> u32 {
        self.values.t_cost
    }

    /// The lanes.
    pub const fn p_cost(&self) -> u32 {
        self.values.p_cost
    }

    /// The output's length in bytes, if it is fixed.
    pub const fn output_len(&self) -> Option<usize> {
        self.values.output_len
    }

    /// The secret's name.
    pub fn keyid(&self) -> &[u8] {
        self.values.keyid.as_bytes()
    }

    /// The associated data.
    pub fn data(&self) -> &[u8] {
        self.values.data.as_bytes()
    }

    /// Blocks of 1 KiB that one hash uses: m, rounded down to four equal segments in each lane.
    pub const fn block_count(&self) -> usize {
        (self.m_cost() - self.m_cost() % (4 * self.p_cost())) as usize
    }
}
