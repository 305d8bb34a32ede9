//! Miden VM's prover on a GPU. Miden's own verifier accepts its proofs, which have the bytes of Miden's.
//!
//! Import [`Prover`] and [`prove_sync`] from here in place of `miden_prover`. Execution and trace building stay on the
//! host, and everything after them runs on a GPU if the hash is Poseidon2, BLAKE3 or Keccak.
//!
//! | Feature | Adds |
//! |---|---|
//! | `transactions` | `TransactionProver`, in place of `miden_tx::LocalTransactionProver` |
//! | `server` | `Server`, which speaks the protocol of Miden's remote prover |
//! | `cli` | The program `hashmill-miden` |

mod convert;
mod protocol;
mod prover;
mod report;
#[cfg(feature = "server")]
mod server;
mod tables;
#[cfg(feature = "transactions")]
mod transaction;
mod transcript;
mod upstream;

pub use hashmill::Engine;
pub use miden_prover::{
    AdviceInputs, ExecutionClaim, ExecutionError, ExecutionOptions, ExecutionProof, ExecutionWitness,
    HashFunction, PrecompileProof, PrecompileStatus, PrecompileWitness, ProverError, StackInputs,
    StackOutputs, SyncHost, VmWitness,
};

pub use self::prover::{Prover, prove_sync, prove_sync_with_report};
pub use self::report::{FallbackReason, ProofReport};
#[cfg(feature = "server")]
pub use self::server::{Server, ServerLimits};
#[cfg(feature = "transactions")]
pub use self::transaction::TransactionProver;
