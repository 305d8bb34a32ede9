//! The runtime's own errors, and the trait through which it inspects a job's error type.

use std::fmt::Display;

use hashmill_device::{self as device, DeviceId, PciAddress};

/// A result whose error defaults to the runtime's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure that can occur in a job of any algorithm.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A device or its driver failed.
    #[error(transparent)]
    Device(#[from] device::Error),
    /// A device's result differed from the expected one, so the job discards all of its results.
    #[error("{device} computed a wrong result in {check}; check its driver, clocks and cooling")]
    WrongResult {
        /// The device.
        device: DeviceId,
        /// The name of the computation.
        check: String,
    },
    /// A device selection or launch setting is invalid.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// A host allocation exceeds the available memory or the budget.
    #[error("the host is out of memory: {needed} bytes are needed")]
    HostMemory {
        /// The size of the allocation in bytes.
        needed: u64,
    },
    /// One of the job's [`Cancel`](crate::Cancel) flags was set.
    #[error("the job was cancelled")]
    Cancelled,
}

/// An invalid device selection or launch setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its fields")]
pub enum SettingError {
    #[error(
        "unknown device {name:?}; give auto, all, or a list of cpu, cpu:{}, cuda:N, opencl:N and PCI addresses",
        hashmill_lanes::Level::NAMES.join(", cpu:")
    )]
    UnknownDevice { name: String },
    #[error("HASHMILL_DEVICE is {value:?}: {cause}")]
    DeviceVariable { value: String, cause: String },
    #[error("this CPU cannot run cpu:{requested}; its best is cpu:{best}")]
    MissingLevel { requested: &'static str, best: &'static str },
    #[error("there is no device at PCI address {address}")]
    NoDeviceAt { address: PciAddress },
    #[error("the intensity is a percentage from 1 to 100, not {percent}")]
    Intensity { percent: u8 },
    #[error("{text:?} is not NAME=NUMBER with a name from {}", names.join(", "))]
    MalformedPair { text: String, names: Vec<&'static str> },
    #[error("{name} must be {} from {min} to {max}, not {value}", if *is_power_of_two { "a power of two" } else { "a number" })]
    OutOfRange { name: &'static str, is_power_of_two: bool, min: u32, max: u32, value: u32 },
}

/// The error type of a job's closures and kernel specs: a superset of the runtime's [`Error`].
///
/// The runtime retries and fails over only on its own errors. It returns any other one to the caller unchanged.
pub trait JobError: From<Error> + Clone + Display + Send + Sync + 'static {
    /// The inverse of `From<Error>`: `None` if `self` is specific to the job's algorithm.
    fn to_runtime_error(&self) -> Option<Error>;
}

impl JobError for Error {
    fn to_runtime_error(&self) -> Option<Error> {
        Some(self.clone())
    }
}

impl Error {
    /// Whether a device ran out of memory, so that the same work might succeed in smaller chunks.
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Device(error) if error.is_out_of_memory())
    }

    /// Whether another worker could succeed where this one failed.
    pub(crate) fn allows_failover(&self) -> bool {
        match self {
            Self::Device(error) => !matches!(error, device::Error::Argument(_)),
            error => matches!(error, Self::WrongResult { .. } | Self::HostMemory { .. }),
        }
    }

    /// Whether the device must be excluded from later jobs. One that lacks the memory for a job, or cannot
    /// compile its kernel, may still run others.
    pub(crate) fn retires_device(&self) -> bool {
        matches!(self, Self::WrongResult { .. } | Self::Device(device::Error::Driver { .. }))
    }

    /// Whether loading the same kernel again would fail in the same way.
    pub(crate) fn is_permanent(&self) -> bool {
        matches!(self, Self::WrongResult { .. } | Self::Device(device::Error::Compile { .. }))
    }
}

/// Whether `error` is one of the runtime's and satisfies `predicate`.
pub(crate) fn is_runtime_error(error: &impl JobError, predicate: fn(&Error) -> bool) -> bool {
    error.to_runtime_error().as_ref().is_some_and(predicate)
}

/// Returns `error` if `condition` is false.
pub(crate) fn require(condition: bool, error: impl Into<Error>) -> Result<()> {
    if condition { Ok(()) } else { Err(error.into()) }
}

/// Returns [`Error::WrongResult`] for `device` and `check` if `is_correct` is false.
pub fn ensure_correct_result(device: DeviceId, check: impl ToString, is_correct: bool) -> Result<()> {
    if is_correct { Ok(()) } else { Err(Error::WrongResult { device, check: check.to_string() }) }
}
