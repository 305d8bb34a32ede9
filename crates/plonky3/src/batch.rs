//! `p3-batch-stark`'s prover on a GPU: several tables, and LogUp between them.

use hashmill::ShapeError;
use hashmill_air::Lowering;
use p3_air::symbolic::{AirLayout, SymbolicExpressionExt};
use p3_batch_stark::common::PreprocessedInstanceMeta;
use p3_batch_stark::folder::VerifierConstraintFolderWithLookups;
use p3_batch_stark::symbolic::get_log_num_quotient_chunks;
use p3_batch_stark::{
    BatchOpenedValues, BatchProof, BatchProverTranscript, BatchShape, BatchVerifierTranscript, ProverData,
    StarkInstance,
};
use p3_commit::UnivariateStarkPcs;
use p3_field::{Algebra, BasedVectorSpace, ExtensionField};
use p3_lookup::{
    InteractionSymbolicBuilder, LogUpGadget, LookupProtocol, LookupTerminal, check_multiplicity_height_bound,
};
use p3_matrix::Matrix as _;
use p3_uni_stark::{Com, PcsProverError, ProvingError, StarkGenericConfig, Val};
use tracing::info_span;

use crate::bounds::{BatchAir, BatchConfig};
use crate::check::{OutOfDomain, Point, stack_rows};
use crate::driver::{PcsProverData, Proved, Statement, prove_statement};
use crate::error::{ProverError, ProverResult};
use crate::failure::Failure;
use crate::field::KernelField;
use crate::gpu_pcs::Disclosure;
use crate::grinder::Grinder;
use crate::lookup::{add_fraction, find_shared_bus};
use crate::lowering_cache::{Fingerprint, get_or_lower};
use crate::report::ProofReport;
use crate::scheme::Scheme;
use crate::stages::{ProofParts, Stages};
use crate::table::{LoweredAir, Table, TableShape, compute_log_chunk_count};
use crate::trace::Trace;

type Symbolic<SC> = InteractionSymbolicBuilder<Val<SC>, <SC as StarkGenericConfig>::Challenge>;

/// As [`p3_batch_stark::prove_batch`], with the same proof. The columns of LogUp are computed on the GPU too. Lookups
/// that do not balance are an error. See [`prove`](crate::prove) for when Plonky3's own prover takes over.
///
/// # Panics
///
/// Where `prove` does. [`prove_batch_with_report`] returns that error.
pub fn prove_batch<SC: BatchConfig, A: BatchAir<SC>>(
    config: &SC,
    instances: &[StarkInstance<'_, SC, A>],
    prover_data: &ProverData<SC>,
) -> Result<BatchProof<SC>, ProvingError<PcsProverError<SC>>>
where
    SymbolicExpressionExt<Val<SC>, SC::Challenge>: Algebra<SC::Challenge>,
{
    let proved = BatchStatement::new(config, instances, prover_data).prove();
    proved.map(|(proof, _)| proof).map_err(|failure| failure.into_proving_error(config))
}

/// The proof that [`prove_batch`] gives, and how it was made.
pub fn prove_batch_with_report<SC: BatchConfig, A: BatchAir<SC>>(
    config: &SC,
    instances: &[StarkInstance<'_, SC, A>],
    prover_data: &ProverData<SC>,
) -> Result<(BatchProof<SC>, ProofReport), ProverError>
where
    SymbolicExpressionExt<Val<SC>, SC::Challenge>: Algebra<SC::Challenge>,
{
    BatchStatement::new(config, instances, prover_data)
        .prove()
        .map_err(|failure| failure.into_prover_error(config))
}

fn get_preprocessed_meta<SC: StarkGenericConfig>(
    data: &ProverData<SC>,
    index: usize,
) -> Option<&PreprocessedInstanceMeta> {
    data.common.preprocessed.as_ref()?.instances.get(index)?.as_ref()
}

struct BatchStatement<'a, SC: StarkGenericConfig, A> {
    config: &'a SC,
    instances: &'a [StarkInstance<'a, SC, A>],
    data: &'a ProverData<SC>,
    shapes: Vec<TableShape>,
}

impl<'a, SC: BatchConfig, A: BatchAir<SC>> BatchStatement<'a, SC, A>
where
    SymbolicExpressionExt<Val<SC>, SC::Challenge>: Algebra<SC::Challenge>,
{
    fn new(config: &'a SC, instances: &'a [StarkInstance<'a, SC, A>], data: &'a ProverData<SC>) -> Self {
        let get_shape = |(index, instance): (usize, &StarkInstance<'_, SC, A>)| TableShape {
            rows: instance.trace.height(),
            columns: instance.trace.width(),
            preprocessed: get_preprocessed_meta(data, index).map(|meta| (meta.matrix_index, meta.width)),
            lookup_count: data.common.lookups.get(index).map_or(0, |lookups| lookups.len()),
            is_hiding: SC::Pcs::ZK,
        };
        Self { config, instances, data, shapes: instances.iter().enumerate().map(get_shape).collect() }
    }

    fn prove(&self) -> Proved<BatchProof<SC>, SC> {
        let _span = info_span!("prove_batch").entered();
        prove_statement(self, self.instances.iter().map(|instance| instance.trace.into()).collect())
    }

    fn evaluate_constraints(&self, index: usize, point: &Point<SC>) -> SC::Challenge {
        let mut folder = VerifierConstraintFolderWithLookups {
            inner: point.create_folder(),
            permutation: stack_rows(&point.lookups),
            permutation_challenges: &point.challenges,
            permutation_values: &point.terminal,
        };
        LogUpGadget::new().eval_air_and_lookups(
            self.instances[index].air,
            &mut folder,
            &self.data.common.lookups[index],
        );
        folder.inner.accumulator
    }

    fn lower_air<K: KernelField>(&self, scheme: &Scheme<K>, index: usize) -> LoweredAir {
        let (StarkInstance { air, public_values, .. }, gadget) = (&self.instances[index], LogUpGadget::new());
        let (lookups, shape) = (&self.data.common.lookups[index], self.shapes[index]);
        let (layout, challenge_count) = (shape.create_layout(*air), shape.get_challenge_count());
        let mut builder = Symbolic::<SC>::new(AirLayout {
            permutation_width: shape.get_lookup_width(),
            num_permutation_challenges: challenge_count,
            num_permutation_values: lookups.len().min(1),
            ..layout
        });
        gadget.eval_air_and_lookups(*air, &mut builder, lookups);
        let (base, extension) = (builder.base_constraints(), builder.extension_constraints());
        let constraints =
            Lowering::build_graph(scheme.config(), public_values.len(), challenge_count, |lowering| {
                lowering.add_constraints(&builder.constraint_layout(), &base, &extension);
            });
        let fractions = (!lookups.is_empty()).then(|| {
            Lowering::build_graph(scheme.config(), public_values.len(), challenge_count, |lowering| {
                lookups.iter().for_each(|lookup| add_fraction(lowering, lookup));
            })
        });
        let degrees = base
            .iter()
            .map(|each| each.degree_multiple())
            .chain(extension.iter().map(|each| each.degree_multiple()));
        let ask_upstream = |is_zk| {
            get_log_num_quotient_chunks::<_, SC::Challenge, A, _>(
                air, layout, shape.rows, lookups, is_zk, &gadget,
            )
        };
        LoweredAir {
            constraints,
            fractions,
            log_chunk_count: compute_log_chunk_count(*air, shape.is_hiding, degrees, ask_upstream),
        }
    }

    fn create_transcript_shape(&self) -> BatchShape {
        BatchShape {
            trace_widths: self.shapes.iter().map(|shape| shape.columns).collect(),
            public_value_counts: self.instances.iter().map(|instance| instance.public_values.len()).collect(),
            preprocessed_widths: self.shapes.iter().map(|shape| shape.get_preprocessed_width()).collect(),
            has_preprocessed_commitment: self.data.common.preprocessed.is_some(),
            num_lookup_instances: self.shapes.iter().filter(|shape| shape.lookup_count > 0).count(),
            lookup_pow_bits: self.config.lookup_proof_of_work_bits(),
            has_randomization_commitment: SC::Pcs::ZK,
            ood_pow_bits: self.config.ood_proof_of_work_bits(),
        }
    }

    fn list_public_values(&self) -> Vec<Vec<Val<SC>>> {
        self.instances.iter().map(|instance| instance.public_values.clone()).collect()
    }

    fn get_preprocessed_cap(&self) -> Option<Com<SC>> {
        self.data.common.preprocessed.as_ref().map(|global| global.commitment.clone())
    }

    /// The challenges that a verifier draws for `proof`: those of each table's lookups, alpha and zeta.
    #[allow(clippy::type_complexity, reason = "three challenges")]
    fn replay_challenges(
        &self,
        proof: &BatchProof<SC>,
    ) -> Option<(Vec<Vec<SC::Challenge>>, SC::Challenge, SC::Challenge)> {
        let (mut challenger, commitments) = (self.config.initialise_challenger(), &proof.commitments);
        let mut transcript = BatchVerifierTranscript::<_, Val<SC>, SC::Challenge, Com<SC>>::new(
            &mut challenger,
            self.create_transcript_shape(),
        );
        let mut replay = || {
            transcript.instance_bindings(&proof.degree_bits);
            transcript.main_phase(commitments.main.clone(), &self.list_public_values());
            transcript.preprocessed_phase(self.get_preprocessed_cap());
            let challenges = transcript
                .lookup_phase(&self.data.common.lookups, &LogUpGadget::new(), proof.lookup_pow_witness)
                .ok()?;
            let terminals: Vec<_> =
                proof.lookup_terminals.iter().flatten().map(|terminal| terminal.0).collect();
            let alpha = transcript.permutation_phase(commitments.permutation.clone(), &terminals);
            transcript.quotient_phase(commitments.quotient_chunks.clone(), commitments.random.clone());
            Some((challenges, alpha, transcript.ood_phase(proof.ood_pow_witness).ok()?))
        };
        let challenges = replay();
        transcript.abort();
        challenges
    }
}

impl<SC: BatchConfig, A: BatchAir<SC>> Statement<SC> for BatchStatement<'_, SC, A>
where
    SymbolicExpressionExt<Val<SC>, SC::Challenge>: Algebra<SC::Challenge>,
{
    type Proof = BatchProof<SC>;

    fn config(&self) -> &SC {
        self.config
    }

    fn shapes(&self) -> &[TableShape] {
        &self.shapes
    }

    fn validate(&self) -> ProverResult<()> {
        let lookups = &self.data.common.lookups;
        ShapeError::ensure_equal("the number of instances", lookups.len(), self.instances.len())?;
        for (index, (instance, shape)) in self.instances.iter().zip(&self.shapes).enumerate() {
            let preprocessed_bits = get_preprocessed_meta(self.data, index).map(|meta| meta.degree_bits);
            shape.validate(instance.air, instance.public_values.len(), preprocessed_bits)?;
        }
        let heights: Vec<usize> = self.shapes.iter().map(|shape| shape.rows).collect();
        check_multiplicity_height_bound(lookups, &heights)
            .map_err(|error| ProverError::MultiplicityBound { message: error.to_string() })
    }

    fn prove_with_upstream(&self, _: Vec<Trace<'_, Val<SC>>>) -> Result<BatchProof<SC>, Failure<SC>> {
        p3_batch_stark::prove_batch(self.config, self.instances, self.data).map_err(Failure::Upstream)
    }

    fn describe_disclosure(&self) -> Disclosure {
        let tables = self
            .shapes
            .iter()
            .zip(self.instances)
            .map(|(shape, instance)| shape.describe_openings(instance.air));
        Disclosure {
            tables: tables.collect(),
            shared_bus: find_shared_bus(&self.data.common.lookups).map(String::from),
        }
    }

    fn get_preprocessed_data(&self) -> hashmill::Result<Option<&PcsProverData<SC>>> {
        let data = self.data.prover_only.preprocessed_prover_data.as_ref();
        Ok(self.data.common.preprocessed.as_ref().map(|_| data.ok_or(ShapeError::NoMatrix)).transpose()?)
    }

    fn lower_table<K: KernelField>(
        &self,
        scheme: &Scheme<K>,
        index: usize,
    ) -> hashmill::Result<Table<SC, K>> {
        let (StarkInstance { air, public_values, .. }, shape) = (&self.instances[index], self.shapes[index]);
        let fingerprint = Fingerprint::compute(*air, shape, |point| self.evaluate_constraints(index, point));
        let lowered =
            get_or_lower((std::any::type_name::<Self>(), fingerprint), || self.lower_air(scheme, index));
        Table::new((self.config.pcs(), scheme), *air, lowered, shape, public_values)
    }

    fn run_transcript<K: KernelField>(
        &self,
        stages: &Stages<'_, SC, K>,
        grinder: &mut Grinder<'_, SC::Challenger, K>,
    ) -> hashmill::Result<BatchProof<SC>> {
        let get_cap = |commitment: &_| stages.get_cap(commitment);
        let mut transcript = BatchProverTranscript::<_, Val<SC>, SC::Challenge, Com<SC>>::new(
            grinder,
            self.create_transcript_shape(),
        );
        let mut run = || {
            let degree_bits: Vec<usize> = self.shapes.iter().map(|shape| shape.get_degree_bits()).collect();
            transcript.instance_bindings(&degree_bits);
            transcript.main_phase(get_cap(stages.main), &self.list_public_values());
            transcript.preprocessed_phase(self.get_preprocessed_cap());
            let (challenges, lookup_pow_witness) =
                transcript.lookup_phase(&self.data.common.lookups, &LogUpGadget::new());
            let lookups = stages.commit_lookups(&challenges)?;
            let lookup_terminals =
                lookups.terminals.iter().map(|terminal| terminal.map(LookupTerminal)).collect();
            let terminals: Vec<_> = lookups.terminals.iter().flatten().copied().collect();
            let alpha = transcript.permutation_phase(lookups.commitment.as_ref().map(get_cap), &terminals);
            let quotient = stages.commit_quotient(lookups, alpha)?;
            transcript.quotient_phase(get_cap(&quotient.commitment), quotient.random.as_ref().map(get_cap));
            let (zeta, ood_pow_witness) = transcript.ood_phase();
            let ProofParts { commitments, opened_values, opening_proof } =
                transcript.delegate(|grinder| stages.open(quotient, zeta, grinder.inner))?;
            let opened_values = BatchOpenedValues { instances: opened_values };
            Ok(BatchProof {
                commitments,
                opened_values,
                opening_proof,
                lookup_terminals,
                degree_bits,
                lookup_pow_witness,
                ood_pow_witness,
            })
        };
        let proof = run();
        if proof.is_ok() {
            transcript.finish()
        } else {
            transcript.abort()
        }
        proof
    }

    fn check_proof(&self, proof: &BatchProof<SC>) -> ProverResult<()> {
        let (challenges, alpha, zeta) =
            self.replay_challenges(proof).ok_or(ProverError::UnsatisfiedConstraints { table: 0 })?;
        for (table, (StarkInstance { air, public_values, .. }, values)) in
            self.instances.iter().zip(&proof.opened_values.instances).enumerate()
        {
            // Each column of the extension was committed and opened as the columns of its coefficients.
            let lookups = [&values.permutation_local, &values.permutation_next].map(|flattened| {
                let columns = flattened.chunks_exact(<SC::Challenge as BasedVectorSpace<Val<SC>>>::DIMENSION);
                columns
                    .filter_map(<SC::Challenge as ExtensionField<Val<SC>>>::from_ext_basis_coefficients)
                    .collect::<Vec<_>>()
            });
            let terminal: Vec<_> = proof.lookup_terminals[table].iter().map(|terminal| terminal.0).collect();
            let point = OutOfDomain {
                config: self.config,
                opened: &values.base_opened_values,
                public_values,
                rows: self.shapes[table].rows,
                alpha,
                zeta,
            };
            let challenges = challenges[table].clone();
            let holds = point.holds(*air, |point| {
                self.evaluate_constraints(table, &Point { lookups, challenges, terminal, ..point })
            });
            if !holds {
                return Err(ProverError::UnsatisfiedConstraints { table });
            }
        }
        LogUpGadget::new()
            .verify_terminal_sum(&proof.lookup_terminals)
            .map_err(|_| ProverError::UnbalancedLookups)
    }
}
