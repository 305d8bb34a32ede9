//! The one driver under `prove` and `prove_batch`, which differ only in their [`Statement`].

use hashmill::device::{DeviceId, SecretScope};
use hashmill::stark::{DeviceMatrix, ProverDevice, ProverSession, Workload};
use hashmill::{Engine, Matrix, Result};
use p3_commit::{Pcs, UnivariateStarkPcs};
use p3_uni_stark::{StarkGenericConfig, Val};

use crate::error::{ProverError, ProverResult, Unsupported};
use crate::failure::Failure;
use crate::field::{KernelField, with_kernel_field};
use crate::gpu_pcs::{Disclosure, DynPcs, find_gpu_pcs, may_be_gpu_pcs};
use crate::grinder::Grinder;
use crate::report::{FallbackReason, ProofReport, Stage, StageTimer};
use crate::scheme::Scheme;
use crate::stages::{Stages, TableData};
use crate::table::{Table, TableShape};
use crate::trace::Trace;
use crate::workload::describe_proof;

pub(crate) type PcsProverData<SC> = <<SC as StarkGenericConfig>::Pcs as Pcs<
    <SC as StarkGenericConfig>::Challenge,
    <SC as StarkGenericConfig>::Challenger,
>>::ProverData;

/// The result of the driver.
pub(crate) type Proved<Proof, SC> = std::result::Result<(Proof, ProofReport), Failure<SC>>;

/// A proof and the device that made it, or why Plonky3's prover is to take over.
type DeviceOutcome<Proof> = std::result::Result<(Proof, DeviceId), FallbackReason>;

/// What is to be proved, but for the traces' elements: the AIRs, and the transcript of one of Plonky3's provers.
pub(crate) trait Statement<SC: StarkGenericConfig> {
    type Proof;

    fn config(&self) -> &SC;

    fn shapes(&self) -> &[TableShape];

    /// Fails if a shape is wrong. Only [`prove_with_upstream`](Self::prove_with_upstream) may be called before it.
    fn validate(&self) -> ProverResult<()>;

    fn describe_disclosure(&self) -> Disclosure;

    fn get_preprocessed_data(&self) -> Result<Option<&PcsProverData<SC>>>;

    /// Evaluates AIR `index` symbolically, unless the result is known.
    fn lower_table<K: KernelField>(&self, scheme: &Scheme<K>, index: usize) -> Result<Table<SC, K>>;

    /// Runs the transcript over `grinder`, with a stage after each challenge.
    fn run_transcript<K: KernelField>(
        &self,
        stages: &Stages<'_, SC, K>,
        grinder: &mut Grinder<'_, SC::Challenger, K>,
    ) -> Result<Self::Proof>;

    /// Checks the identity of each AIR at the out-of-domain point, as the verifier will.
    fn check_proof(&self, proof: &Self::Proof) -> ProverResult<()>;

    /// Runs Plonky3's prover.
    fn prove_with_upstream(
        &self,
        traces: Vec<Trace<'_, Val<SC>>>,
    ) -> std::result::Result<Self::Proof, Failure<SC>>;
}

/// The proof of `statement`, from a device or else from Plonky3's prover.
pub(crate) fn prove_statement<SC: StarkGenericConfig, S: Statement<SC>>(
    statement: &S,
    traces: Vec<Trace<'_, Val<SC>>>,
) -> Proved<S::Proof, SC> {
    let (timer, _scope) = (StageTimer::start(), SC::Pcs::ZK.then(SecretScope::enter));
    if const { may_be_gpu_pcs::<SC>() } {
        with_kernel_field!(Val<SC>, K => if let Some(pcs) = find_gpu_pcs::<SC, K>(statement.config()) {
            return prove_with_gpu_pcs(statement, pcs, traces, timer);
        });
    }
    // Another PCS may have other domains and masks, so its shapes and its proof are left unchecked, as in Plonky3.
    Unsupported::Pcs.ensure_fallback_allowed(Engine::global()?)?;
    let proof = timer.measure(Stage::Upstream, || statement.prove_with_upstream(traces))?;
    Ok((proof, timer.finish(Err(FallbackReason::Unsupported(Unsupported::Pcs)))))
}

fn prove_with_gpu_pcs<SC: StarkGenericConfig, S: Statement<SC>, K: KernelField>(
    statement: &S,
    pcs: &DynPcs<'_, SC, K>,
    mut traces: Vec<Trace<'_, Val<SC>>>,
    timer: StageTimer,
) -> Proved<S::Proof, SC> {
    statement.validate()?;
    pcs.validate_disclosure(&statement.describe_disclosure())?;
    let scheme = match pcs.get_scheme()? {
        Ok(scheme) if check_support(&scheme, statement.shapes())? => Ok(scheme),
        Ok(scheme) => {
            traces.iter_mut().try_for_each(|trace| trace.download(&scheme))?;
            Err(Unsupported::Shape)
        }
        Err(reason) => Err(reason),
    };
    let prove = |traces| timer.measure(Stage::Upstream, || statement.prove_with_upstream(traces));
    let (proof, reason) = match scheme {
        Err(reason) => (prove(traces)?, FallbackReason::Unsupported(reason)),
        Ok(scheme) => {
            // The AIRs are evaluated only if a device is selected. Most have as many quotient chunks as the blow-up.
            let sizes: Vec<_> = statement
                .shapes()
                .iter()
                .map(|&shape| (shape, shape.get_log_lde_chunk_count(scheme.log_blowup)))
                .collect();
            let (driver, workload) =
                (Driver { statement, pcs, scheme: &scheme, timer: &timer }, describe_proof(&scheme, &sizes));
            match driver.select_and_prove(&workload, &traces)? {
                Ok((proof, device)) => {
                    traces.into_iter().for_each(Trace::discard);
                    return Ok((proof, timer.finish(Ok(device))));
                }
                Err(reason) => {
                    traces.iter_mut().try_for_each(|trace| trace.download(&scheme))?;
                    (scheme.prover.measure_cpu_proof(&workload, || prove(traces))?, reason)
                }
            }
        }
    };
    timer.measure(Stage::Check, || statement.check_proof(&proof))?;
    Ok((proof, timer.finish(Err(reason))))
}

/// [`Scheme::check_support`] for tables of these `shapes`, which are valid.
pub(crate) fn check_support<K: KernelField>(scheme: &Scheme<K>, shapes: &[TableShape]) -> ProverResult<bool> {
    scheme.check_support(&Vec::from_iter(shapes.iter().filter_map(|shape| shape.get_committed_shape())))
}

/// A statement whose configuration can run on a device.
struct Driver<'a, SC: StarkGenericConfig, S, K: KernelField> {
    statement: &'a S,
    pcs: &'a DynPcs<'a, SC, K>,
    scheme: &'a Scheme<K>,
    timer: &'a StageTimer,
}

impl<SC: StarkGenericConfig, S: Statement<SC>, K: KernelField> Driver<'_, SC, S, K> {
    fn select_and_prove(
        &self,
        workload: &Workload,
        traces: &[Trace<'_, Val<SC>>],
    ) -> ProverResult<DeviceOutcome<S::Proof>> {
        let &Self { statement, scheme, timer, .. } = self;
        let required =
            traces.iter().find_map(Trace::get_device).map(|device| scheme.prover.adopt_device(device));
        let devices = scheme.prover.select_devices(workload, &scheme.input_trees, required.as_ref())?;
        let (mut proved, mut last_error) = (None, None);
        if !devices.is_empty() {
            // The user's code may wait for anything, so it runs before the proof holds any of a device.
            let lower_table = |index| statement.lower_table(scheme, index);
            let tables: Vec<_> = timer.measure(Stage::PrepareConstraints, || {
                (0..statement.shapes().len()).map(lower_table).collect::<Result<_>>()
            })?;
            let sizes: Vec<_> = tables.iter().map(|table| (table.shape, table.air.log_chunk_count)).collect();
            let bytes = scheme.estimate_memory(&describe_proof(scheme, &sizes));
            let views = traces.iter().map(Trace::view::<K>).collect::<Result<Vec<_>>>()?;
            proved = devices.with_memory(bytes).run_proof(|device| {
                let proof = self.prove_on(device, &tables, &views, bytes);
                Ok((proof.inspect_err(|error| last_error = Some(error.clone()))?, device.id()))
            })?;
        }
        let Some((proof, device)) = proved else {
            let error = last_error.or_else(|| Some(scheme.engine.failures().pop()?.1)).map(ProverError::from);
            return Ok(Err(error.map_or(FallbackReason::NoDeviceSelected, FallbackReason::DeviceFailed)));
        };
        match timer.measure(Stage::Check, || statement.check_proof(&proof)) {
            // The trace is the likely cause, but only a second prover can rule out the device.
            Err(error) if scheme.engine.get_required_device().is_none() => {
                tracing::warn!("CPU fallback: {error}");
                Ok(Err(FallbackReason::DeviceFailed(error)))
            }
            checked => checked.map(|()| Ok((proof, device))),
        }
    }

    /// A first session commits to the traces while the constraints' kernels are loaded. A second does the rest.
    fn prove_on(
        &self,
        device: &ProverDevice<K>,
        tables: &[Table<SC, K>],
        traces: &[Matrix<'_, K::Word>],
        bytes: u64,
    ) -> Result<S::Proof> {
        let (&Self { statement, pcs, scheme, timer }, shapes) = (self, self.statement.shapes());
        let commit_traces = |session: ProverSession<'_, K>| {
            let allocate_copy = |shape: &TableShape| {
                (shape.lookup_count > 0).then(|| session.allocate(shape.rows, shape.columns)).transpose()
            };
            let copies = shapes.iter().map(allocate_copy).collect::<Result<Vec<_>>>()?;
            let values: Vec<_> =
                traces.iter().zip(&copies).map(|(&trace, copy)| (trace, copy.as_ref())).collect();
            Ok((scheme.commit_witness(session, &values)?, copies))
        };
        let constraints: Vec<_> = tables.iter().map(|table| &table.air.constraints).collect();
        let fractions: Vec<_> = tables.iter().filter_map(|table| table.air.fractions.as_ref()).collect();
        let (((main, masked), copies), ()) = device.run_session_concurrently(
            &scheme.input_trees,
            bytes,
            |session| timer.measure(Stage::CommitTrace, || commit_traces(session)),
            || timer.measure(Stage::PrepareConstraints, || device.load_constraints(&constraints, &fractions)),
        )?;
        let tables: Vec<_> = (tables.iter().zip(traces).zip(copies).zip(masked))
            .map(|(((table, &trace), device_trace), masked)| {
                let masked_trace = masked.filter(|_| table.needs_second_lde(scheme));
                TableData { table, trace, device_trace, masked_trace }
            })
            .collect();
        let held = tables.iter().flat_map(|data| data.device_trace.iter().chain(&data.masked_trace));
        let held_bytes = main.bytes() + held.map(DeviceMatrix::bytes).sum::<u64>();
        let (challenger, preprocessed) =
            (statement.config().initialise_challenger(), statement.get_preprocessed_data()?);
        device.run_session(bytes.saturating_sub(held_bytes), |session| {
            let preprocessed =
                preprocessed.map(|data| pcs.load_commitment(device, session, scheme, data)).transpose()?;
            let (stages, mut proof) =
                (Stages { session, scheme, pcs, timer, tables: &tables, main: &main, preprocessed }, None);
            pcs.run_transcript(session, scheme, &challenger, &mut |grinder| {
                statement.run_transcript(&stages, grinder).map(|result| proof = Some(result))
            })?;
            Ok(proof.expect("a transcript that succeeds has stored its proof"))
        })
    }
}
