//! The stages of a STARK proof on a GPU, for a prover with a transcript and a protocol of its own.
//!
//! [`Engine::prover`] gives a [`Prover`], which selects a [`ProverDevice`] and handles its failure. The device lends a
//! [`ProverSession`], whose methods are the stages. The manual's page on sessions walks through a whole proof.

pub use hashmill_field::{Coefficient, Ext, ExtensionField, Fp, HostExt, HostFp};
#[cfg(any(feature = "bytes", all(feature = "poseidon2", feature = "goldilocks")))]
pub use hashmill_hash::BlockPowChallenge;
pub use hashmill_hash::PowGrinder;
pub use hashmill_matrix::DeviceMatrix;
pub use hashmill_merkle::CommitInput;
pub use hashmill_stark::constraints::{
    Graph, GraphBuilder, GraphInputs, Leaf, MAX_MATRICES, QuotientDomain, RunningSum, Selector, Term, Widths,
};
pub use hashmill_stark::{
    Claim, CombinationTerm, Commitment, DeviceSet, DeviceVector, Evaluations, FieldConfig, MaskGenerator,
    Prover, ProverDevice, ProverSession, Query, QueryResult, TreeConfig, Workload,
};

use crate::{Engine, PrimeField};

impl Engine {
    /// A prover over the fields of `config`, on this engine's devices.
    pub fn prover<F: PrimeField>(&self, config: FieldConfig<F>) -> Prover<F> {
        Prover::new(&self.runtime, config)
    }
}
