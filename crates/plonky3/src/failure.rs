//! The error of a proof, in the two types in which callers get it.

use p3_uni_stark::{PcsProverError, ProvingError, StarkGenericConfig, Val};

use crate::error::ProverError;
use crate::field::with_kernel_field;
use crate::gpu_pcs::find_gpu_pcs;

/// Why the driver returned no proof.
pub(crate) enum Failure<SC: StarkGenericConfig> {
    Driver(ProverError),
    /// Plonky3's prover failed.
    Upstream(ProvingError<PcsProverError<SC>>),
}

impl<SC: StarkGenericConfig, E: Into<ProverError>> From<E> for Failure<SC> {
    fn from(error: E) -> Self {
        Self::Driver(error.into())
    }
}

impl<SC: StarkGenericConfig> Failure<SC> {
    /// The error in the type that Plonky3's provers return. Panics with a driver's error if the PCS is not this
    /// crate's, since its error type cannot hold that.
    pub fn into_proving_error(self, config: &SC) -> ProvingError<PcsProverError<SC>> {
        match self {
            Self::Upstream(error) => error,
            Self::Driver(error) => with_kernel_field!(Val<SC>, K => match find_gpu_pcs::<SC, K>(config) {
                Some(pcs) => ProvingError::Pcs { phase: "proof", source: pcs.wrap_error(error) },
                None => panic!("the proof failed: {error}"),
            }),
        }
    }

    /// The error in this crate's type.
    pub fn into_prover_error(self, config: &SC) -> ProverError {
        match self {
            Self::Driver(error) => error,
            Self::Upstream(ProvingError::Pcs { phase, source }) => {
                with_kernel_field!(Val<SC>, K => match find_gpu_pcs::<SC, K>(config) {
                    Some(pcs) => pcs.unwrap_error(source),
                    None => ProverError::OtherPcs { phase, message: format!("{source:?}") },
                })
            }
        }
    }
}
