//! Why a job was rejected or failed. Every error carries the values that its message shows.

mod item;
mod setting;
mod shape;

use hashmill_device::{self as device, DeviceId};
use hashmill_runtime::{Error as RuntimeError, JobError};

pub use self::item::{CredentialError, ItemError};
pub use self::setting::SettingError;
pub use self::shape::ShapeError;

/// The result of a job.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a job was rejected or failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A device or its driver failed.
    #[error(transparent)]
    Device(#[from] device::Error),
    /// A device computed a wrong result in a check, so the job uses none of its results.
    #[error("{device} computed a wrong result in {check}; check its driver, clocks and cooling")]
    WrongResult {
        /// The device.
        device: DeviceId,
        /// What it was computing.
        check: String,
    },
    /// A name or setting is unknown, out of range, or names something that this machine lacks.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// Sizes that must agree do not.
    #[error(transparent)]
    Shape(#[from] ShapeError),
    /// An item is malformed, or lacks something that its algorithm needs.
    #[error(transparent)]
    Item(#[from] ItemError),
    /// An Argon2 item asks for more than the engine's limits allow.
    #[error("{what} of {asked} bytes is over the limit of {limit}")]
    Limit {
        /// `memory` (m), `work` (m x t) or `tag`.
        what: &'static str,
        /// What the item asks for.
        asked: u64,
        /// What is allowed.
        limit: u64,
    },
    /// A value is negative, or not below the modulus.
    #[error("row {row}, column {column}: {value} is outside the field, which ends at {}", modulus - 1)]
    OutsideField {
        /// Its row, counted from 0.
        row: usize,
        /// Its column, counted from 0.
        column: usize,
        /// The value.
        value: i128,
        /// The field's modulus.
        modulus: u64,
    },
    /// The host cannot provide the memory that a job needs.
    #[error("the host is out of memory: {needed} bytes are needed")]
    HostMemory {
        /// Bytes asked for.
        needed: u64,
    },
    /// A claimed hash is wrong, or a password is not the one that was hashed.
    #[error("the hash does not match")]
    Mismatch,
    /// A share's hash is correct, but does not meet the target.
    #[error("the hash does not meet the target")]
    LowDifficulty,
    /// At least one item of a batch has no hash.
    #[error("{} of {item_count} items failed{}", failures.len(),
        failures.first().map(|(index, error)| format!(", the first at index {index}: {error}")).unwrap_or_default())]
    Batch {
        /// The number of items in the batch.
        item_count: usize,
        /// The index and the error of each failed item, ascending.
        failures: Vec<(usize, Error)>,
    },
    /// An opening does not lead to the root.
    #[error("the opening does not match the root")]
    WrongOpening,
    /// The job's [`Cancel`](hashmill_runtime::Cancel) flag was raised before it was done.
    #[error("the job was cancelled")]
    Cancelled,
    /// The system's generator of random numbers failed.
    #[error("the system gives no random numbers: {cause}")]
    Randomness {
        /// What the system said.
        cause: String,
    },
}

impl Error {
    /// Whether a device ran out of memory, so that the same work might succeed in smaller chunks.
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Device(error) if error.is_out_of_memory())
    }
}

impl From<RuntimeError> for Error {
    fn from(error: RuntimeError) -> Self {
        match error {
            RuntimeError::Device(error) => Self::Device(error),
            RuntimeError::WrongResult { device, check } => Self::WrongResult { device, check },
            RuntimeError::Setting(error) => Self::Setting(SettingError::Runtime(error)),
            RuntimeError::HostMemory { needed } => Self::HostMemory { needed },
            RuntimeError::Cancelled => Self::Cancelled,
        }
    }
}

impl JobError for Error {
    fn to_runtime_error(&self) -> Option<RuntimeError> {
        Some(match self.clone() {
            Self::Device(error) => RuntimeError::Device(error),
            Self::WrongResult { device, check } => RuntimeError::WrongResult { device, check },
            Self::Setting(SettingError::Runtime(error)) => RuntimeError::Setting(error),
            Self::HostMemory { needed } => RuntimeError::HostMemory { needed },
            Self::Cancelled => RuntimeError::Cancelled,
            _ => return None,
        })
    }
}

/// Returns `error` if `condition` is false.
pub fn require(condition: bool, error: impl Into<Error>) -> Result<()> {
    if condition { Ok(()) } else { Err(error.into()) }
}

/// Returns [`Error::WrongResult`] for `device` and `check` if `is_correct` is false.
pub fn ensure_correct_result(device: DeviceId, check: impl ToString, is_correct: bool) -> Result<()> {
    Ok(hashmill_runtime::ensure_correct_result(device, check, is_correct)?)
}
