//! The prover that replaces Miden's: which of the two runs, and the check of a device's proof.

use std::fmt::Display;
use std::sync::LazyLock;

use hashmill::device::DeviceId;
use hashmill::{Engine, Goldilocks, stark};
use miden_air::{MidenMultiAir, Statement};
use miden_processor::trace::{VmTrace, build_trace_with_budget};
use miden_processor::{FastProcessor, Program};
use miden_prover::{
    AdviceInputs, ExecutionClaim, ExecutionError, ExecutionOptions, ExecutionProof, ExecutionWitness,
    HashFunction, PrecompileProof, PrecompileStatus, PrecompileWitness, ProverError, StackInputs,
    StackOutputs, StarkProof, SyncHost, VmProof, VmWitness,
};
use miden_verifier::Verifier;

use crate::convert::create_field_config;
use crate::protocol::ProofJob;
use crate::report::{FallbackReason, ProofReport, describe_error};
use crate::tables::load_tables;
use crate::transcript::Challenger;
use crate::upstream;

static VERIFIER: LazyLock<Verifier> = LazyLock::new(Verifier::new);

/// `miden_prover::Prover`, with the VM's proof on a GPU.
///
/// Miden's own prover takes over if no device is selected, if every device fails, or if the hash is RPO or RPX. It also
/// makes all precompile proofs. Each of those is an error instead if the engine
/// [requires a device](Engine::get_required_device). Miden's verifier checks a device's proof before it is returned.
#[derive(Clone, Debug)]
pub struct Prover {
    upstream: miden_prover::Prover,
    hash: HashFunction,
    engine: Option<Engine>,
}

impl Default for Prover {
    fn default() -> Self {
        Self::new()
    }
}

fn create_proving_error(cause: impl Display) -> ProverError {
    ProverError::VmProofGeneration(ExecutionError::ProvingError(cause.to_string()))
}

/// Fails if `engine` does not allow the CPU, which alone can compute `what`.
fn ensure_fallback_allowed(engine: &Engine, what: impl Display) -> Result<(), ProverError> {
    engine.get_required_device().map_or(Ok(()), |device| {
        Err(create_proving_error(format!(
            "{what} cannot run on {device}; select the devices `auto` or `{device},cpu` to allow Miden's CPU prover"
        )))
    })
}

/// Runs proofs on the devices that `engine` names, or else on those that are faster than Miden's prover.
fn create_stark_prover(engine: &Engine) -> stark::Prover<Goldilocks> {
    engine.prefer_named_devices().as_ref().unwrap_or(engine).prover(create_field_config()).with_kind("miden")
}

/// The bytes of the proof of `job` and the device that made it, or why no device did.
fn prove_on_any_device(
    engine: &Engine,
    job: &ProofJob<'_>,
    report: &mut ProofReport,
) -> hashmill::Result<Result<(Vec<u8>, DeviceId), FallbackReason>> {
    let (prover, mut failure) = (create_stark_prover(engine), None);
    let proved = prover.select_devices(&job.create_workload(), &job.trees, None)?.run_proof(|device| {
        let bytes =
            job.prove_on(device, report).inspect_err(|error| failure = Some((device.id(), error.clone())))?;
        Ok((bytes, device.id()))
    });
    match (proved, failure.or_else(|| engine.failures().pop())) {
        (Ok(Some(proved)), _) => Ok(Ok(proved)),
        (Err(error @ hashmill::Error::Cancelled), _) | (Err(error), None) => Err(error),
        (_, Some((device, error))) => Ok(Err(FallbackReason::DeviceFailed { device, error })),
        (Ok(None), None) => Ok(Err(FallbackReason::NoDeviceSelected)),
    }
}

impl Prover {
    /// The default of [`max_prover_memory_bytes`](Self::max_prover_memory_bytes).
    pub const DEFAULT_MAX_PROVER_MEMORY_BYTES: u64 = miden_prover::Prover::DEFAULT_MAX_PROVER_MEMORY_BYTES;
    /// The default of [`max_precompile_prover_memory_bytes`](Self::max_precompile_prover_memory_bytes).
    pub const DEFAULT_MAX_PRECOMPILE_PROVER_MEMORY_BYTES: u64 =
        miden_prover::Prover::DEFAULT_MAX_PRECOMPILE_PROVER_MEMORY_BYTES;

    /// A prover with Miden's defaults, whose hash is BLAKE3, on [`Engine::global`].
    pub const fn new() -> Self {
        Self { upstream: miden_prover::Prover::new(), hash: HashFunction::Blake3_256, engine: None }
    }

    /// The same on the devices of `engine`.
    #[must_use]
    pub fn with_engine(self, engine: &Engine) -> Self {
        Self { engine: Some(engine.clone()), ..self }
    }

    /// The same with another hash for its trees and its transcript.
    #[must_use]
    pub fn with_hash_fn(self, hash: HashFunction) -> Self {
        Self { upstream: self.upstream.with_hash_fn(hash), hash, ..self }
    }

    /// The same with another [`max_prover_memory_bytes`](Self::max_prover_memory_bytes).
    #[must_use]
    pub fn with_max_prover_memory_bytes(self, bytes: u64) -> Self {
        Self { upstream: self.upstream.with_max_prover_memory_bytes(bytes), ..self }
    }

    /// A trace is refused if Miden estimates that its own prover would need more host memory than this.
    pub const fn max_prover_memory_bytes(&self) -> u64 {
        self.upstream.max_prover_memory_bytes()
    }

    /// The same with another [`max_precompile_prover_memory_bytes`](Self::max_precompile_prover_memory_bytes).
    #[must_use]
    pub fn with_max_precompile_prover_memory_bytes(self, bytes: u64) -> Self {
        Self { upstream: self.upstream.with_max_precompile_prover_memory_bytes(bytes), ..self }
    }

    /// The limit on the host memory of a precompile proof.
    pub const fn max_precompile_prover_memory_bytes(&self) -> u64 {
        self.upstream.max_precompile_prover_memory_bytes()
    }

    /// The engine that [`with_engine`](Self::with_engine) was given, or else [`Engine::global`].
    pub fn get_engine(&self) -> Result<&Engine, ProverError> {
        self.engine.as_ref().map_or_else(|| Engine::global().map_err(create_proving_error), Ok)
    }

    /// Starts every device of the engine and compiles the constraints for it, ahead of the first proof. A device's
    /// failure is an error only if the engine requires a device.
    pub fn prepare_devices(&self) -> Result<(), ProverError> {
        let engine = self.get_engine()?;
        let prover = engine.prover(create_field_config());
        let prepare = |device| prover.run_on(&prover.adopt_device(device), load_tables).map(drop);
        engine.devices().iter().try_for_each(prepare).map_err(create_proving_error)
    }

    /// Proves the VM's part of `witness`. Any precompile work is deferred, and its witness is in the result.
    pub fn prove(&self, witness: ExecutionWitness) -> Result<ExecutionProof, ProverError> {
        self.prove_with_report(witness).map(|(proof, _)| proof)
    }

    /// [`prove`](Self::prove), and how the proof was made.
    pub fn prove_with_report(
        &self,
        witness: ExecutionWitness,
    ) -> Result<(ExecutionProof, ProofReport), ProverError> {
        let mut report = ProofReport::default();
        let proof = match self.select_challenger(&mut report)? {
            None => report.measure("Miden's prover", || self.upstream.prove(witness))?,
            Some(challenger) => {
                let (witness, precompile) = witness.into_parts();
                self.prove_trace(
                    challenger,
                    self.build_trace(witness, &mut report)?,
                    precompile,
                    &mut report,
                )?
            }
        };
        Ok((proof, report))
    }

    /// Proves all of `witness`, its precompile work included.
    pub fn prove_full(&self, witness: ExecutionWitness) -> Result<ExecutionProof, ProverError> {
        self.prove_full_with_report(witness).map(|(proof, _)| proof)
    }

    /// [`prove_full`](Self::prove_full), and how the VM's proof was made.
    pub fn prove_full_with_report(
        &self,
        witness: ExecutionWitness,
    ) -> Result<(ExecutionProof, ProofReport), ProverError> {
        self.ensure_precompiles_allowed(witness.has_precompiles())?;
        let (proof, report) = self.prove_with_report(witness)?;
        Ok((self.complete_proof(proof)?, report))
    }

    /// Proves a `witness` that has no precompile work.
    pub fn prove_vm_witness(&self, witness: VmWitness) -> Result<ExecutionProof, ProverError> {
        if witness.has_precompiles() {
            return Err(ProverError::VmWitnessHasPrecompiles);
        }
        let mut report = ProofReport::default();
        match self.select_challenger(&mut report)? {
            None => self.upstream.prove_vm_witness(witness),
            Some(challenger) => {
                self.prove_trace(challenger, self.build_trace(witness, &mut report)?, None, &mut report)
            }
        }
    }

    /// Proves deferred precompile work with Miden's prover, since its traces are private.
    pub fn prove_precompiles(
        &self,
        witnesses: Vec<PrecompileWitness>,
    ) -> Result<PrecompileProof, ProverError> {
        self.ensure_precompiles_allowed(true)?;
        self.upstream.prove_precompiles(witnesses)
    }

    fn ensure_precompiles_allowed(&self, has_precompiles: bool) -> Result<(), ProverError> {
        if has_precompiles {
            ensure_fallback_allowed(self.get_engine()?, "a precompile proof")
        } else {
            Ok(())
        }
    }

    /// `proof`, with a proof of any work that it defers.
    fn complete_proof(&self, proof: ExecutionProof) -> Result<ExecutionProof, ProverError> {
        let (_, vm, status) = proof.into_parts();
        let status = match status {
            PrecompileStatus::Deferred(witness) => {
                PrecompileStatus::Proven(self.prove_precompiles(vec![witness])?)
            }
            status => status,
        };
        Ok(ExecutionProof::new(vm, status))
    }

    /// The challenger of the hash, or `None` if the whole proof is left to Miden's prover.
    fn select_challenger(&self, report: &mut ProofReport) -> Result<Option<Challenger>, ProverError> {
        let challenger = Challenger::new(self.hash);
        if challenger.is_none() {
            ensure_fallback_allowed(self.get_engine()?, format!("the hash {:?}", self.hash))?;
            report.fallback = Some(FallbackReason::UnsupportedHash(self.hash));
        }
        Ok(challenger)
    }

    fn build_trace(&self, witness: VmWitness, report: &mut ProofReport) -> Result<VmTrace, ProverError> {
        let build = || build_trace_with_budget(witness, self.max_prover_memory_bytes());
        report.measure("build the traces", build).map_err(ProverError::TraceGeneration)
    }

    /// The proof of `trace` that defers the `precompile` work, from a device or else from Miden's prover.
    fn prove_trace(
        &self,
        challenger: Challenger,
        trace: VmTrace,
        precompile: Option<PrecompileWitness>,
        report: &mut ProofReport,
    ) -> Result<ExecutionProof, ProverError> {
        let (inputs, precompile_root) = (trace.public_inputs(), trace.precompile_root());
        let claim = ExecutionClaim::from_program_info(
            inputs.program_info(),
            inputs.stack_inputs(),
            inputs.stack_outputs(),
        );
        let status = precompile.map_or(PrecompileStatus::Empty, PrecompileStatus::Deferred);
        let wrap_bytes = |bytes| {
            ExecutionProof::new(
                VmProof { proof: StarkProof::new(bytes, self.hash), precompile_root },
                status.clone(),
            )
        };
        let (public_values, aux_inputs) = inputs.to_air_inputs();
        let statement =
            Statement::new(MidenMultiAir::new(), public_values, aux_inputs).map_err(create_proving_error)?;
        let traces = Vec::from(<[_; _]>::from(trace.into_air_matrices()));

        let verify = |proof: ExecutionProof, report: &mut ProofReport| {
            report
                .measure("verify", || VERIFIER.verify(&claim, &proof))
                .map(|_| proof)
                .map_err(describe_error)
        };
        let engine = self.get_engine()?;
        let job = ProofJob::new(challenger.clone(), &statement, &traces).map_err(create_proving_error)?;
        let checked = match prove_on_any_device(engine, &job, report).map_err(create_proving_error)? {
            Err(reason) => Err(reason),
            // The trace may be the cause of a rejection, so the device stays in use for other proofs.
            Ok((bytes, device)) => verify(wrap_bytes(bytes), report)
                .inspect(|_| report.device = Some(device))
                .map_err(|cause| FallbackReason::ProofRejected { device, cause }),
        };
        let proof = match checked {
            Ok(proof) => proof,
            Err(reason) if engine.get_required_device().is_some() => {
                return Err(create_proving_error(reason));
            }
            Err(reason) => {
                report.fallback = Some(reason);
                let (prover, workload) = (create_stark_prover(engine), job.create_workload());
                let prove = || {
                    prover.measure_cpu_proof(&workload, || {
                        upstream::prove_traces(challenger, statement, traces)
                    })
                };
                let bytes = report.measure("Miden's prover", prove).map_err(create_proving_error)?;
                verify(wrap_bytes(bytes), report).map_err(create_proving_error)?
            }
        };
        tracing::info!("{report}");
        Ok(proof)
    }
}

/// Executes `program` and proves all of it, as `miden_prover::prove_sync` does.
pub fn prove_sync(
    prover: &Prover,
    program: &Program,
    stack_inputs: StackInputs,
    advice_inputs: AdviceInputs,
    host: &mut impl SyncHost,
    execution_options: ExecutionOptions,
) -> Result<(StackOutputs, ExecutionProof), ExecutionError> {
    prove_sync_with_report(prover, program, stack_inputs, advice_inputs, host, execution_options)
        .map(|(outputs, proof, _)| (outputs, proof))
}

/// [`prove_sync`], and how the VM's proof was made.
pub fn prove_sync_with_report(
    prover: &Prover,
    program: &Program,
    stack_inputs: StackInputs,
    advice_inputs: AdviceInputs,
    host: &mut impl SyncHost,
    execution_options: ExecutionOptions,
) -> Result<(StackOutputs, ExecutionProof, ProofReport), ExecutionError> {
    let unwrap_error = |error| match error {
        ProverError::TraceGeneration(error) | ProverError::VmProofGeneration(error) => error,
        ProverError::PrecompileProofGeneration(error) => ExecutionError::ProvingError(error.to_string()),
        error => ExecutionError::ProvingError(error.to_string()),
    };
    let mut report = ProofReport::default();
    let challenger = prover.select_challenger(&mut report).map_err(unwrap_error)?;
    let processor = FastProcessor::new_with_options(stack_inputs, advice_inputs, execution_options)
        .map_err(ExecutionError::advice_error_no_context)?;
    let Some(challenger) = challenger.filter(|_| execution_options.overlapped_trace_build()) else {
        let witness = processor.execute_for_proving_sync(program, host)?;
        let outputs = *witness.claim().stack_outputs();
        let (proof, report) = prover.prove_full_with_report(witness).map_err(unwrap_error)?;
        return Ok((outputs, proof, report));
    };
    let (trace, precompile) = report.measure("execute and build the traces", || {
        processor.execute_and_build_trace_sync(program, host, prover.max_prover_memory_bytes())
    })?;
    let outputs = *trace.stack_outputs();
    let proof = prover
        .ensure_precompiles_allowed(precompile.is_some())
        .and_then(|()| prover.prove_trace(challenger, trace, precompile, &mut report))
        .and_then(|proof| prover.complete_proof(proof));
    Ok((outputs, proof.map_err(unwrap_error)?, report))
}
