//! Why a proof or a commitment was not made.

use hashmill::device::DeviceId;
use hashmill::{Engine, ShapeError};
use p3_fri::{FriProverError, HidingFriProverError};

pub(crate) type ProverResult<T> = Result<T, ProverError>;

/// The error of this crate, and the `ProverError` of each of its PCS types.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProverError {
    /// Plonky3's own.
    #[error(transparent)]
    Fri(#[from] FriProverError),
    /// A device was named, and this configuration can never run on one.
    #[error("this configuration cannot run on {device}: {reason}")]
    Unsupported {
        /// The device that was named.
        device: DeviceId,
        /// What the device does not support.
        reason: Unsupported,
    },
    /// The proof would not verify: an AIR's constraints do not match its quotient at the out-of-domain point.
    #[error(
        "the constraints of table {table} do not hold at the out-of-domain point: its trace and public values do not \
         satisfy the AIR, or the device computed a wrong quotient"
    )]
    UnsatisfiedConstraints {
        /// The index of the AIR in its batch, or 0.
        table: usize,
    },
    /// The proof would not verify: the lookups of the batch do not sum to zero.
    #[error("the lookups do not balance: the LogUp terminals of the tables do not sum to zero")]
    UnbalancedLookups,
    /// The multiplicities of a batch's lookups could wrap around the field.
    #[error("the lookups exceed the height bound of their multiplicities: {message}")]
    MultiplicityBound {
        /// Plonky3's description.
        message: String,
    },
    /// A hiding PCS has fewer random columns than the extension's degree.
    #[error("`num_random_codewords` is {got}, and must be at least the extension's degree of {required}")]
    InsufficientRandomCodewords {
        /// The degree of the extension.
        required: usize,
        /// The PCS's number.
        got: usize,
    },
    /// A trace is too short for its masks to hide what a proof opens of it.
    #[error(
        "a trace of {mask_height} rows is too short to hide {num_queries} queries and {num_opening_points} opening \
         points of degree {extension_degree}; it needs 2 * (queries + points * degree) rows"
    )]
    HidingBudgetExceeded {
        /// The number of random rows, which is the trace's height.
        mask_height: usize,
        /// The number of FRI's queries.
        num_queries: usize,
        /// The number of points at which the trace is opened.
        num_opening_points: usize,
        /// The degree of the extension.
        extension_degree: usize,
    },
    /// The number of rows that a hiding PCS needs overflows.
    #[error("`num_queries` is so large that the hiding budget overflows")]
    BudgetOverflow,
    /// A hiding PCS has an `Mmcs` without salts, whose Merkle paths would let a verifier test guesses of unopened rows.
    #[error(
        "a hiding PCS needs salts in every tree; use `MerkleTreeHidingMmcs` for its matrices and for FRI"
    )]
    UnsaltedTrees,
    /// A hiding proof would publish sums that depend on the witness.
    #[error(
        "the bus {bus:?} crosses tables, so the proof would publish each table's LogUp terminal without a mask; if \
         those may be public, call `HidingFriPcs::with_public_lookup_terminals`"
    )]
    UnmaskedLookupTerminals {
        /// The name of a bus that several tables use.
        bus: String,
    },
    /// A PCS that is not this crate's failed.
    #[error("the PCS failed in the {phase}: {message}")]
    OtherPcs {
        /// The phase of the proof.
        phase: &'static str,
        /// The `Debug` form of its error.
        message: String,
    },
    /// A stored proving key is damaged or stale.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// A shape is wrong, the job was cancelled, or a named device failed or lacks the memory.
    #[error(transparent)]
    Engine(#[from] hashmill::Error),
}

impl From<HidingFriProverError> for ProverError {
    fn from(error: HidingFriProverError) -> Self {
        match error {
            HidingFriProverError::Fri(error) => Self::Fri(error),
            HidingFriProverError::InsufficientRandomCodewords { required, got } => {
                Self::InsufficientRandomCodewords { required, got }
            }
            HidingFriProverError::BudgetOverflow => Self::BudgetOverflow,
            HidingFriProverError::HidingBudgetExceeded {
                mask_height,
                num_queries,
                num_opening_points,
                extension_degree,
            } => {
                Self::HidingBudgetExceeded { mask_height, num_queries, num_opening_points, extension_degree }
            }
        }
    }
}

impl From<ShapeError> for ProverError {
    fn from(error: ShapeError) -> Self {
        Self::Engine(error.into())
    }
}

/// Why a configuration can run only on the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    /// Its PCS is not this crate's.
    #[error("its PCS is not `TwoAdicFriPcs` or `HidingFriPcs` of `hashmill_plonky3`")]
    Pcs,
    /// Its trees have salts, but its PCS is not a hiding one.
    #[error("its trees have salts, which run on a device only under `HidingFriPcs`")]
    Salts,
    /// Its trees have no [`TreeHash`](crate::TreeHash).
    #[error(
        "its trees are not binary ones of Keccak, BLAKE3, SHA-256 or a supported Poseidon2, or their Poseidon2 is \
         Plonky3's own type with round constants that `with_round_constants` was not given"
    )]
    Hash,
    /// Its fields are others than the kernels know.
    #[error(
        "its fields are not BabyBear or KoalaBear with a quartic or quintic extension, or Goldilocks with its quadratic one"
    )]
    Fields,
    /// Its FRI parameters are outside their ranges.
    #[error(
        "`log_blowup`, `max_log_arity` and `num_queries` must be positive, and the blow-up must fit the field"
    )]
    Parameters,
    /// A matrix or an opening point is one that the kernels do not take.
    #[error(
        "each matrix needs a column, a height above the final polynomial's length and an LDE that fits the field, and \
         no opening point may be zero or on its coset"
    )]
    Shape,
}

impl Unsupported {
    /// Fails if `engine` requires a device, and else logs why the CPU takes over.
    pub(crate) fn ensure_fallback_allowed(self, engine: &Engine) -> ProverResult<()> {
        if let Some(device) = engine.get_required_device() {
            return Err(ProverError::Unsupported { device, reason: self });
        }
        tracing::info!("CPU fallback: {self}");
        Ok(())
    }
}

/// Why a stored [`ProvingKey`](crate::ProvingKey) was rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// The bytes do not begin with a known header.
    #[error("these bytes are not a proving key, or are one of a later format")]
    UnknownFormat,
    /// The bytes do not match their checksum.
    #[error("the proving key is truncated or damaged; make it again with `ProvingKey::new`")]
    Damaged,
    /// The key was made for another AIR or for other fields.
    #[error(
        "the proving key is stale: it was made for other constraints or fields; make it again with `ProvingKey::new`"
    )]
    StaleConstraints,
    /// The commitment to the preprocessed columns has changed.
    #[error(
        "the proving key is stale: the preprocessed columns, or the hash or blow-up of their commitment, have \
         changed; make it again with `ProvingKey::new`"
    )]
    StalePreprocessed,
}
