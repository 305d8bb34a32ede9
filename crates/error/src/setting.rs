//! Names and settings that are wrong.

use hashmill_device::DeviceId;

/// What is wrong with a name or a setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its values are")]
pub enum SettingError {
    #[error("unknown {what} {name:?}; choose from {}", choices.join(", "))]
    UnknownName { what: &'static str, name: String, choices: Vec<&'static str> },
    #[error(transparent)]
    Runtime(hashmill_runtime::SettingError),
    #[error("{device} has no FP64 unit")]
    NoFp64 { device: DeviceId },
    #[error("{name} is outside the field, which ends at {}", modulus - 1)]
    OutsideField { name: &'static str, modulus: u64 },
    #[error("a coset's shift must not be zero")]
    ZeroShift,
    #[error("{what} is of another field than the session's")]
    FieldMismatch { what: &'static str },
    #[error("an evaluation point must be neither zero nor on the coset of its matrix")]
    PointOnCoset,
    #[error("the hash {hash} has no lifted trees; use a byte hash or Poseidon2 over Goldilocks")]
    NoLiftedTrees { hash: String },
    #[error("this build has no {algorithm}; turn on the feature `{feature}`")]
    NotBuilt { algorithm: &'static str, feature: &'static str },
    #[error("{primitive} is not a part of this chain")]
    NotInChain { primitive: &'static str },
}
