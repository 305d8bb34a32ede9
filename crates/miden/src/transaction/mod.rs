//! Proving a transaction: Miden's kernel is executed on its inputs, and the result is packed with the proof.

mod host;
mod store;

use hashmill::Engine;
use miden_processor::FastProcessor;
use miden_protocol::account::{AccountPatch, AccountUpdateDetails};
use miden_protocol::transaction::{
    InputNote, InputNotes, ProvenTransaction, TransactionInputs, TransactionKernel, TransactionOutputs,
    TxAccountUpdate,
};
use miden_prover::{ExecutionError, ExecutionOptions, ExecutionProof, ExecutionWitness, HashFunction};
use miden_tx::{
    AccountProcedureIndexMap, ScriptMastForestStore, TransactionProverError, TransactionProverHost,
};

use self::host::SilentHost;
use self::store::CodeStore;
use crate::prover::Prover;
use crate::report::ProofReport;

type Result<T> = std::result::Result<T, TransactionProverError>;

/// `miden_tx::LocalTransactionProver` over this crate's [`Prover`]. Precompile work is deferred to the batch prover.
///
/// Unlike Miden's, it ignores the debug events with which a script prints the VM's state.
#[derive(Clone, Debug)]
pub struct TransactionProver {
    prover: Prover,
    execution_options: ExecutionOptions,
}

/// With Poseidon2, which Miden's network expects.
impl Default for TransactionProver {
    fn default() -> Self {
        Self::new(Prover::new().with_hash_fn(HashFunction::Poseidon2))
    }
}

/// What executing a transaction has changed.
struct Effects {
    patch: AccountPatch,
    consumed_notes: InputNotes<InputNote>,
    outputs: TransactionOutputs,
}

impl TransactionProver {
    /// With Miden's default execution options.
    pub fn new(prover: Prover) -> Self {
        Self { prover, execution_options: ExecutionOptions::default() }
    }

    /// The same on the devices of `engine`.
    #[must_use]
    pub fn with_engine(self, engine: &Engine) -> Self {
        Self { prover: self.prover.with_engine(engine), ..self }
    }

    /// The same with other limits on execution.
    #[must_use]
    pub fn with_execution_options(self, execution_options: ExecutionOptions) -> Self {
        Self { execution_options, ..self }
    }

    /// Its limits on execution.
    pub fn execution_options(&self) -> ExecutionOptions {
        self.execution_options
    }

    /// The prover of the VM's execution.
    pub fn prover(&self) -> &Prover {
        &self.prover
    }

    /// Executes the transaction and proves that.
    pub fn prove(&self, inputs: impl Into<TransactionInputs>) -> Result<ProvenTransaction> {
        self.prove_with_report(inputs).map(|(transaction, _)| transaction)
    }

    /// [`prove`](Self::prove), and how the proof was made.
    pub fn prove_with_report(
        &self,
        inputs: impl Into<TransactionInputs>,
    ) -> Result<(ProvenTransaction, ProofReport)> {
        let (inputs, mut execution_report) = (inputs.into(), ProofReport::default());
        let (witness, effects) = execution_report.measure("execute", || self.execute_kernel(&inputs))?;
        let (proof, mut report) = self
            .prover
            .prove_with_report(witness)
            .map_err(TransactionProverError::TransactionProofGenerationFailed)?;
        report.stages.splice(..0, execution_report.stages);
        Ok((pack_transaction(&inputs, effects, proof)?, report))
    }

    fn execute_kernel(&self, inputs: &TransactionInputs) -> Result<(ExecutionWitness, Effects)> {
        let list_code = || inputs.foreign_account_code().iter().chain([inputs.account().code()]);
        let code_store = CodeStore::new(list_code());
        let note_scripts = inputs.input_notes().iter().map(|input| input.note().script());
        let mut host = TransactionProverHost::new(
            inputs.account(),
            inputs.input_notes().clone(),
            inputs.collect_block_commitments(),
            &code_store,
            ScriptMastForestStore::new(inputs.tx_script(), note_scripts),
            AccountProcedureIndexMap::new(list_code()),
        )
        .map(SilentHost)
        .map_err(|error| TransactionProverError::TransactionHostCreationFailed(error.into()))?;

        let (stack, advice) = TransactionKernel::prepare_inputs(inputs);
        let advice = advice.into_advice_inputs();
        let witness = FastProcessor::new_with_options(stack, advice.clone(), self.execution_options)
            .map_err(ExecutionError::advice_error_no_context)
            .and_then(|processor| processor.execute_for_proving_sync(&TransactionKernel::main(), &mut host))
            .map_err(TransactionProverError::TransactionProgramExecutionFailed)?;
        let (patch, consumed_notes, created_notes) = host.0.into_parts();
        let outputs = TransactionKernel::from_transaction_parts(
            witness.claim().stack_outputs(),
            &advice,
            created_notes,
        )
        .map_err(TransactionProverError::TransactionOutputConstructionFailed)?;
        Ok((witness, Effects { patch, consumed_notes, outputs }))
    }
}

/// The public form of a transaction, without the patch of a private account or the details of private notes.
fn pack_transaction(
    inputs: &TransactionInputs,
    effects: Effects,
    proof: ExecutionProof,
) -> Result<ProvenTransaction> {
    let (Effects { patch, consumed_notes, outputs }, account, block) =
        (effects, inputs.account(), inputs.block_header());
    let (expiration, (final_account, created_notes)) = (outputs.expiration_block_num(), outputs.into_parts());
    let public_notes: std::result::Result<Vec<_>, _> =
        created_notes.into_iter().map(|note| note.into_output_note()).collect();
    let public_notes = public_notes.map_err(TransactionProverError::OutputNoteShrinkFailed)?;
    let (id, before, after) = (account.id(), account.initial_commitment(), final_account.to_commitment());
    let patch_commitment = patch.to_commitment();
    let details =
        id.is_public().then_some(patch).map_or(AccountUpdateDetails::Private, AccountUpdateDetails::Public);
    TxAccountUpdate::new(id, before, after, patch_commitment, details)
        .and_then(|update| {
            let (number, commitment) = (block.block_num(), block.commitment());
            ProvenTransaction::new(
                update,
                consumed_notes.iter(),
                public_notes,
                number,
                commitment,
                expiration,
                proof,
            )
        })
        .map_err(TransactionProverError::ProvenTransactionBuildFailed)
}
