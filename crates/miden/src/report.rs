//! Who made a proof, and where its time went.

use std::error::Error;
use std::fmt;
use std::iter::successors;
use std::time::{Duration, Instant};

use hashmill::device::DeviceId;
use miden_prover::HashFunction;

/// How the VM's proof was made. Each is also logged, as a `tracing` event at the level `INFO`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ProofReport {
    /// The device that made the proof, or `None` if Miden's prover did.
    pub device: Option<DeviceId>,
    /// Why Miden's prover made it, if it did.
    pub fallback: Option<FallbackReason>,
    /// The name and the host's time of each stage that ran, in order, failed attempts included.
    pub stages: Vec<(&'static str, Duration)>,
}

/// Why Miden's prover made a proof.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FallbackReason {
    /// No device can compute this hash.
    #[error("the hash {0:?} cannot run on a device")]
    UnsupportedHash(HashFunction),
    /// The engine has no device, or estimated that the CPU is faster.
    #[error("the engine has no device that is faster than the CPU for this proof")]
    NoDeviceSelected,
    /// A device failed or lacked the memory, in this proof or in an earlier job.
    #[error("{device} failed: {error}")]
    DeviceFailed {
        /// The last device that was tried.
        device: DeviceId,
        /// Its error.
        error: hashmill::Error,
    },
    /// The device computed a wrong result, or the trace does not satisfy the constraints.
    #[error("Miden's verifier rejects the proof of {device}: {cause}")]
    ProofRejected {
        /// The device.
        device: DeviceId,
        /// The verifier's message.
        cause: String,
    },
}

/// The message of `error`, followed by those of its sources.
pub(crate) fn describe_error(error: impl Error) -> String {
    let chain = successors(Some(&error as &dyn Error), |&error| error.source().map(|source| source as _));
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl ProofReport {
    /// Runs `work` as the stage `name`.
    pub(crate) fn measure<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), tracing::info_span!("stage", name).in_scope(work));
        self.stages.push((name, start.elapsed()));
        result
    }
}

impl fmt::Display for ProofReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.device {
            Some(device) => write!(f, "proved on {device}")?,
            None => write!(f, "proved on the CPU by Miden's prover")?,
        }
        let stages: Vec<_> = self.stages.iter().map(|(name, time)| format!("{name} {time:.1?}")).collect();
        write!(f, " ({})", stages.join(", "))?;
        self.fallback.iter().try_for_each(|reason| write!(f, ", since {reason}"))
    }
}
