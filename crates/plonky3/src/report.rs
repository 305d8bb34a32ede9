//! Who made a proof, and where its time went.

use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use hashmill::device::DeviceId;
use tracing::{Span, info_span};

use crate::error::{ProverError, Unsupported};

/// How one proof was made. Each is also logged, as a `tracing` event at the level `INFO`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProofReport {
    /// The device that made the whole proof, or `None` if Plonky3's prover did.
    pub device: Option<DeviceId>,
    /// Why Plonky3's prover made it, if it did.
    pub fallback: Option<FallbackReason>,
    /// The host's time in each stage that ran, in the order of [`Stage`], failed attempts included.
    pub stages: Vec<(Stage, Duration)>,
    /// The time of the whole call. It includes any wait for a device.
    pub total: Duration,
}

/// Why Plonky3's prover made a proof.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FallbackReason {
    /// No device can run this configuration.
    #[error("the configuration cannot run on a device: {0}")]
    Unsupported(Unsupported),
    /// The engine has no device, or estimated that the CPU is faster.
    #[error("the engine has no device that is faster than the CPU for this proof")]
    NoDeviceSelected,
    /// A device failed or lacked the memory, in this proof or in an earlier job.
    #[error("a device failed: {0}")]
    DeviceFailed(ProverError),
}

/// A part of a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stage {
    /// Symbolic evaluation and compilation, or finding their cached results. It overlaps the next stage.
    PrepareConstraints,
    /// The upload, the LDEs and the tree of the traces.
    CommitTrace,
    /// The columns of LogUp, and their commitment.
    CommitLookups,
    /// The quotient, and its commitment.
    CommitQuotient,
    /// Evaluating every column at the opening points.
    Evaluate,
    /// The challenger's absorption of those values.
    Observe,
    /// Their linear combination, and FRI's commit phase.
    Fold,
    /// The proof of work before the queries.
    Grind,
    /// Opening the queried rows.
    Query,
    /// Plonky3's whole prover.
    Upstream,
    /// The check at the out-of-domain point.
    Check,
}

impl Stage {
    fn create_span(self) -> Span {
        match self {
            Self::PrepareConstraints => info_span!("prepare constraints"),
            Self::CommitTrace => info_span!("commit to the trace"),
            Self::CommitLookups => info_span!("commit to the lookups"),
            Self::CommitQuotient => info_span!("commit to the quotient"),
            Self::Evaluate => info_span!("evaluate"),
            Self::Observe => info_span!("observe"),
            Self::Fold => info_span!("fold"),
            Self::Grind => info_span!("grind for the queries"),
            Self::Query => info_span!("open the queries"),
            Self::Upstream => info_span!("run Plonky3's prover"),
            Self::Check => info_span!("check the out-of-domain point"),
        }
    }
}

impl fmt::Display for ProofReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.device {
            Some(device) => write!(f, "proved on {device} in {:.1?}", self.total)?,
            None => write!(f, "proved by Plonky3 in {:.1?}", self.total)?,
        }
        let stages: Vec<_> =
            self.stages.iter().map(|(stage, time)| format!("{stage:?} {time:.1?}")).collect();
        write!(f, " ({})", stages.join(", "))?;
        self.fallback.iter().try_for_each(|reason| write!(f, ", since {reason}"))
    }
}

/// Collects the times of one proof's stages, from any thread.
pub(crate) struct StageTimer {
    start: Instant,
    stages: Mutex<std::collections::BTreeMap<Stage, Duration>>,
}

impl StageTimer {
    pub fn start() -> Self {
        Self { start: Instant::now(), stages: Mutex::default() }
    }

    /// Runs `work` in the span of `stage`, and adds its time to that stage.
    pub fn measure<T>(&self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), stage.create_span().in_scope(work));
        *self.stages.lock().unwrap_or_else(PoisonError::into_inner).entry(stage).or_default() +=
            start.elapsed();
        result
    }

    /// Logs and returns the report of a proof that this device made, or that none did for this reason.
    pub fn finish(self, prover: Result<DeviceId, FallbackReason>) -> ProofReport {
        let report = ProofReport {
            device: prover.as_ref().ok().copied(),
            fallback: prover.err(),
            stages: self.stages.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().collect(),
            total: self.start.elapsed(),
        };
        tracing::info!("{report}");
        report
    }
}
