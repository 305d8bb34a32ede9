//! The `argon2` crate's errors, and what the `password-hash` traits make of them.

/// The result of making parameters or a raw hash.
pub type Result<T> = std::result::Result<T, Error>;

/// What is wrong with a parameter or an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each has its message beside it")]
pub enum Error {
    #[error("the associated data has more than 32 bytes")]
    AdTooLong,
    #[error("the algorithm is not argon2d, argon2i or argon2id")]
    AlgorithmInvalid,
    #[error("a value is not Base64")]
    B64Encoding(#[from] base64ct::Error),
    #[error("the key's id has more than 8 bytes")]
    KeyIdTooLong,
    #[error("m must be at least 8 x p")]
    MemoryTooLittle,
    #[error("m, or m x t, is over the engine's limit")]
    MemoryTooMuch,
    #[error("the output is shorter than 4 bytes, or than the parameters say")]
    OutputTooShort,
    #[error("the output is longer than the engine's limit, or than the parameters say")]
    OutputTooLong,
    #[error("the password has 4 GiB or more")]
    PwdTooLong,
    #[error("the salt has fewer than 8 bytes")]
    SaltTooShort,
    #[error("the salt has 4 GiB or more")]
    SaltTooLong,
    /// The `argon2` crate accepts an empty secret, and then hashes without a pepper.
    #[error("the secret is empty")]
    SecretTooShort,
    #[error("the secret has 4 GiB or more")]
    SecretTooLong,
    #[error("p must be at least 1")]
    ThreadsTooFew,
    #[error("p must be below 2^24")]
    ThreadsTooMany,
    #[error("t must be at least 1")]
    TimeTooSmall,
    #[error("the version is not 16 or 19")]
    VersionInvalid,
    /// The crate has no error for a failed device, so on an engine with a GPU this stands for that too.
    #[error("there is no memory, or no working device, to hash with")]
    OutOfMemory,
}

impl Error {
    /// What is left to go wrong in the engine once parameters and inputs have been checked.
    pub(super) fn of_engine(error: crate::Error) -> Self {
        match error {
            crate::Error::Batch { mut failures, .. } => {
                failures.pop().map_or(Self::OutOfMemory, |(_, cause)| Self::of_engine(cause))
            }
            crate::Error::Limit { what: "tag", .. } => Self::OutputTooLong,
            crate::Error::Limit { .. } => Self::MemoryTooMuch,
            _ => Self::OutOfMemory,
        }
    }
}

impl From<Error> for password_hash::Error {
    fn from(error: Error) -> Self {
        let name = match error {
            Error::MemoryTooLittle | Error::MemoryTooMuch => "m",
            Error::TimeTooSmall => "t",
            Error::ThreadsTooFew | Error::ThreadsTooMany => "p",
            Error::KeyIdTooLong => "keyid",
            Error::AdTooLong => "data",
            Error::AlgorithmInvalid => return Self::Algorithm,
            Error::VersionInvalid => return Self::Version,
            Error::B64Encoding(_) => return Self::EncodingInvalid,
            Error::PwdTooLong => return Self::PasswordInvalid,
            Error::SaltTooShort | Error::SaltTooLong => return Self::SaltInvalid,
            Error::SecretTooShort | Error::SecretTooLong => return Self::ParamsInvalid,
            Error::OutputTooShort | Error::OutputTooLong => return Self::OutputSize,
            Error::OutOfMemory => return Self::OutOfMemory,
        };
        Self::ParamInvalid { name }
    }
}
