//! Why a call to a device can fail.

use crate::{Backend, DeviceId, Obstacle};

/// The result of a call to a device.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call to a device failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A whole back end cannot be used on this machine.
    #[error("{backend} is unavailable: {reason}; {remedy}")]
    Unavailable {
        /// The back end.
        backend: Backend,
        /// What is wrong.
        reason: String,
        /// What the user can do about it.
        remedy: &'static str,
    },
    /// The back end works, but has no device of that number.
    #[error("there is no device {device}: {} has {count}", device.backend)]
    NoSuchDevice {
        /// The device asked for.
        device: DeviceId,
        /// How many the back end has.
        count: usize,
    },
    /// The device is there, but lacks something that every kernel needs.
    #[error("{device} cannot be used: {obstacle}")]
    Unsuitable {
        /// The device.
        device: DeviceId,
        /// What it lacks.
        obstacle: Obstacle,
    },
    /// An allocation does not fit.
    #[error("{device} is out of memory: {needed} bytes are needed and {free} are free")]
    OutOfMemory {
        /// The device.
        device: DeviceId,
        /// Bytes asked for.
        needed: u64,
        /// Bytes that could have been had.
        free: u64,
    },
    /// The driver ran out of memory in a call that names no size. OpenCL allocates on first use,
    /// so this can come from a copy or a launch.
    #[error("the device ran out of memory in {call}")]
    Exhausted {
        /// The driver's function.
        call: &'static str,
    },
    /// The driver's compiler refused a kernel.
    #[error("the driver could not compile a kernel: {log}")]
    Compile {
        /// The compiler's output.
        log: String,
    },
    /// Any other failure that the driver reported.
    #[error("{call} failed with {status}")]
    Driver {
        /// The driver's function.
        call: &'static str,
        /// The name of its status code.
        status: String,
    },
    /// The arguments do not fit together.
    #[error(transparent)]
    Argument(#[from] ArgumentError),
}

/// How the arguments of a call do not fit together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its values are")]
pub enum ArgumentError {
    #[error("{start}..{end} is outside a buffer of {len} elements")]
    OutsideBuffer { start: usize, end: usize, len: usize },
    #[error("runs of {len} elements cannot start {stride} apart")]
    OverlappingRuns { len: usize, stride: usize },
    #[error("{bytes} bytes are not a whole number of {size}-byte elements")]
    PartialElement { bytes: usize, size: usize },
    #[error("a buffer is not aligned to {bytes} bytes")]
    Misaligned { bytes: usize },
    #[error("a {what} made in another context (on {there}) cannot be used on {here}")]
    OtherContext { what: &'static str, there: DeviceId, here: DeviceId },
    #[error("a buffer is not in the memory of {device}")]
    NotDeviceMemory { device: DeviceId },
    #[error("a buffer needs {needed} bytes, but its allocation ends after {room}")]
    ShortAllocation { needed: u128, room: usize },
    #[error("cannot copy {from} elements to {to}")]
    UnequalLengths { from: usize, to: usize },
    #[error("the two sides of a copy overlap")]
    OverlappingCopy,
    #[error("{threads} threads are too many for one launch")]
    TooManyThreads { threads: usize },
}

impl Error {
    /// Whether the same work might succeed in smaller pieces.
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::OutOfMemory { .. } | Self::Exhausted { .. })
    }

    /// The `CUresult`, if this is a failure that CUDA's driver reported.
    pub fn cuda_status(&self) -> Option<u32> {
        match self {
            #[cfg(feature = "cuda")]
            Self::Driver { status, .. } => crate::cuda::status_named(status),
            _ => None,
        }
    }
}

pub(crate) fn require(condition: bool, otherwise: ArgumentError) -> Result<()> {
    if condition { Ok(()) } else { Err(otherwise.into()) }
}
