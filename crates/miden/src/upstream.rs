//! Miden's STARK prover, for a trace that is built already. `miden_prover::Prover` takes only the witness, which
//! trace building consumes.

use miden_air::{ProverStatement, StarkConfig, config};
use miden_core::Felt;
use miden_core::field::QuadFelt;
use miden_core::utils::RowMajorMatrix;
use miden_crypto::stark::ProverInstance;
use miden_crypto::stark::lmcs::Lmcs;
use miden_crypto::stark::proof::StarkProofData;
use serde_wincode::SerdeCompat;
use serde_wincode::wincode::config::{Configuration, Serialize};

use crate::protocol::MidenStatement;
use crate::transcript::Challenger;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn prove_with_config<C: StarkConfig<Felt, QuadFelt>>(
    config: &C,
    challenger: C::Challenger,
    statement: MidenStatement,
    traces: Vec<RowMajorMatrix<Felt>>,
) -> Result<Vec<u8>>
where
    <C::Lmcs as Lmcs>::Commitment: serde::Serialize,
{
    let (output, _) =
        ProverInstance::new(config, ProverStatement::new(statement, traces)?, None)?.prove(challenger)?;
    Ok(SerdeCompat::<StarkProofData<Felt, QuadFelt, C>>::serialize(&output.proof, Configuration::default())?)
}

/// The bytes of the proof, with the hash of `challenger`.
#[inline(never)]
pub(crate) fn prove_traces(
    challenger: Challenger,
    statement: MidenStatement,
    traces: Vec<RowMajorMatrix<Felt>>,
) -> Result<Vec<u8>> {
    let (parameters, relation) = (config::pcs_params(), config::RELATION_DIGEST);
    match challenger {
        Challenger::Poseidon2(inner) => {
            prove_with_config(&config::poseidon2_config(parameters, relation), inner, statement, traces)
        }
        Challenger::Blake3(inner) => {
            prove_with_config(&config::blake3_256_config(parameters, relation), inner, statement, traces)
        }
        Challenger::Keccak(inner) => {
            prove_with_config(&config::keccak_config(parameters, relation), inner, statement, traces)
        }
    }
}
