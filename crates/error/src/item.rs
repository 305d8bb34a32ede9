//! Items, claims and searches that are malformed.

/// What is wrong with an item, a claim or a search. No variant holds an input, which may be a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its values are")]
pub enum ItemError {
    #[error("unknown algorithm {name:?}")]
    UnknownAlgorithm { name: String },
    #[error("{algorithm} takes no salt, secret or associated data")]
    UnexpectedSalt { algorithm: &'static str },
    #[error("{algorithm} needs the block's height")]
    MissingHeight { algorithm: &'static str },
    #[error("{algorithm} needs an input of at least {least} bytes, not {found}")]
    ShortInput { algorithm: &'static str, least: usize, found: usize },
    #[error("an input has 4 GiB or more")]
    LongInput,
    #[error("a {algorithm} header has {expected} bytes, not {found}")]
    HeaderLength { algorithm: &'static str, expected: usize, found: usize },
    #[error("a hash of {algorithm} has {expected} bytes, not {found}")]
    HashLength { algorithm: &'static str, expected: usize, found: usize },
    #[error("the salt must have at least {least} bytes, not {found}")]
    ShortSalt { least: usize, found: usize },
    #[error(transparent)]
    Credential(#[from] CredentialError),
    #[error("the pepper is missing or empty")]
    EmptyPepper,
    #[error("there is no claim to verify")]
    NoClaims,
    #[error("a tag has 4 to 2^32 - 1 bytes, not {found}")]
    TagLength { found: usize },
    #[error("the version must be 16 or 19, not {found}")]
    Version { found: u32 },
    #[error("p must be from 1 to 16777215, not {found}")]
    Lanes { found: u32 },
    #[error("t must be at least 1")]
    NoPasses,
    #[error("m must be at least 8 x p = {least}, not {found}")]
    Memory { least: u32, found: u32 },
    #[error("malformed PHC string: {cause}")]
    MalformedPhc { cause: String },
    #[error("{algorithm} is not a proof of work")]
    NotAProofOfWork { algorithm: &'static str },
    #[error("a blob to search with {algorithm} has {least} to {most} bytes, not {found}")]
    BlobLength { algorithm: &'static str, least: usize, most: usize, found: usize },
    #[error("the nonces {start}..{end} pass 2^32")]
    Nonces { start: u64, end: u64 },
    #[error("the difficulty of {algorithm} must be a positive {}", if *is_whole { "whole number below 2^64" } else { "number" })]
    MalformedDifficulty { algorithm: &'static str, is_whole: bool },
    #[error("the difficulty is zero")]
    ZeroDifficulty,
    #[error("a difficulty must be a positive, finite number")]
    ImpossibleDifficulty,
    #[error("a target has 4 or 8 bytes, not {found}")]
    CryptoNoteTargetLength { found: usize },
    #[error("this target has 64 hex digits, not {digits}")]
    BitcoinTargetLength { digits: usize },
    #[error("the target is zero")]
    ZeroTarget,
    #[error("the target is not of the kind that {algorithm} uses")]
    TargetKind { algorithm: &'static str },
    #[error("a target needs a hash of 32 bytes")]
    TargetWithoutHash,
}

/// Why a value may not be hashed into a new credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant has its message")]
pub enum CredentialError {
    #[error("the password is empty or null")]
    Empty,
    #[error("the password is a null that was exported as text")]
    Null,
    #[error("the password is the marker of a disabled account")]
    Disabled,
    #[error("the password is a stored hash already")]
    StoredHash,
}
