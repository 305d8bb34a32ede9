//! Proofs of real transactions.

use hashmill_miden::{PrecompileStatus, TransactionProver};
use miden_core::serde::Serializable;
use miden_protocol::MIN_PROOF_SECURITY_LEVEL;
use miden_protocol::account::auth::AuthScheme;
use miden_protocol::transaction::TransactionVerifier;

use crate::mock_chain::execute_transfer;
use crate::{create_engines, run_on_one_thread};

#[test]
fn transfer_passes_transaction_verifier() {
    let inputs = execute_transfer(AuthScheme::EcdsaK256Keccak, None).unwrap();
    for (device, engine) in create_engines() {
        let prover = TransactionProver::default().with_engine(&engine);
        let (transaction, report) = prover.prove_with_report(inputs.clone()).unwrap();
        assert_eq!(report.device, Some(device));
        assert!(matches!(transaction.proof().precompile(), PrecompileStatus::Deferred(_)));
        assert!(
            !TransactionVerifier::new(MIN_PROOF_SECURITY_LEVEL).verify(&transaction).unwrap().is_complete()
        );
    }
}

#[test]
#[ignore = "Miden's prover takes many minutes on one thread unless it is optimised"]
fn transfers_equal_upstream() {
    for auth_scheme in [AuthScheme::EcdsaK256Keccak, AuthScheme::Falcon512Poseidon2] {
        let inputs = execute_transfer(auth_scheme, None).unwrap();
        let expected =
            run_on_one_thread(|| miden_tx::LocalTransactionProver::default().prove(inputs.clone())).unwrap();
        for (device, engine) in create_engines() {
            let transaction =
                TransactionProver::default().with_engine(&engine).prove(inputs.clone()).unwrap();
            assert!(transaction.to_bytes() == expected.to_bytes(), "{auth_scheme:?} on {device}");
        }
    }
}
