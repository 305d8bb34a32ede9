//! `p3-uni-stark`'s prover on a GPU.

use hashmill::{Matrix, ShapeError, StorageWord};
use hashmill_air::Lowering;
use p3_air::symbolic::SymbolicAirBuilder;
use p3_commit::UnivariateStarkPcs;
use p3_field::PrimeCharacteristicRing;
use p3_matrix::dense::RowMajorMatrix;
use p3_uni_stark::{
    Com, Commitments, PcsProverError, PreprocessedProverData, Proof, ProvingError, StarkGenericConfig,
    StarkProverTranscript, StarkShape, StarkVerifierTranscript, Val, get_log_num_quotient_chunks,
};
use tracing::info_span;

use crate::bounds::{ProverConfig, UniAir};
use crate::check::{OutOfDomain, Point};
use crate::discard::drop_constraints;
use crate::driver::{PcsProverData, Statement, prove_statement};
use crate::error::{ProverError, ProverResult};
use crate::failure::Failure;
use crate::field::KernelField;
use crate::gpu_pcs::Disclosure;
use crate::grinder::Grinder;
use crate::lowering_cache::{Fingerprint, get_or_lower};
use crate::scheme::{Scheme, Shape};
use crate::stages::{ProofParts, Stages};

use crate::table::{LoweredAir, Table, TableShape, compute_log_chunk_count};
use crate::trace::Trace;

type ProofResult<SC> = Result<Proof<SC>, ProvingError<PcsProverError<SC>>>;

/// As [`p3_uni_stark::prove`], with the same proof. With this crate's PCS, all but the transcript runs on a GPU of its
/// engine. If none is selected or can do it, Plonky3's own prover takes over, unless the engine names only devices.
/// A trace of the wrong shape is an error, and so is one that breaks a constraint: every proof is checked at its
/// out-of-domain point before it is returned.
///
/// With any other PCS this is Plonky3's prover.
///
/// # Panics
///
/// With another PCS, if `HASHMILL_DEVICE` is invalid or names only devices, since the error type is that PCS's own.
/// [`ProvingKey::new`](crate::ProvingKey::new) returns that error.
pub fn prove<SC: ProverConfig, A: UniAir<SC>>(
    config: &SC,
    air: &A,
    trace: RowMajorMatrix<Val<SC>>,
    public_values: &[Val<SC>],
) -> ProofResult<SC> {
    prove_trace(config, air, trace.into(), public_values, None)
}

/// As [`p3_uni_stark::prove_with_preprocessed`]; see [`prove`].
pub fn prove_with_preprocessed<SC: ProverConfig, A: UniAir<SC>>(
    config: &SC,
    air: &A,
    trace: RowMajorMatrix<Val<SC>>,
    public_values: &[Val<SC>],
    preprocessed: Option<&PreprocessedProverData<SC>>,
) -> ProofResult<SC> {
    prove_trace(config, air, trace.into(), public_values, preprocessed)
}

/// As [`prove_with_preprocessed`] with this crate's PCS, for a trace that is on a device already, in any layout. Its
/// words must be below p and in the field's own encoding, which is Montgomery's for a 31-bit field. All work that
/// writes them must have ended.
///
/// If that device cannot finish the proof and the engine permits the CPU, the trace is copied to the host for
/// Plonky3's own prover. If the device is lost, so is the trace, and that is an error.
pub fn prove_resident<SC: ProverConfig, A: UniAir<SC>>(
    config: &SC,
    air: &A,
    trace: &Matrix<'_, impl StorageWord>,
    public_values: &[Val<SC>],
    preprocessed: Option<&PreprocessedProverData<SC>>,
) -> Result<Proof<SC>, ProvingError<ProverError>>
where
    SC::Pcs: p3_commit::Pcs<SC::Challenge, SC::Challenger, ProverError = ProverError>,
{
    prove_trace(config, air, trace.into(), public_values, preprocessed)
}

fn prove_trace<SC: ProverConfig, A: UniAir<SC>>(
    config: &SC,
    air: &A,
    trace: Trace<'_, Val<SC>>,
    public_values: &[Val<SC>],
    preprocessed: Option<&PreprocessedProverData<SC>>,
) -> ProofResult<SC> {
    let _span = info_span!("prove").entered();
    let statement = UniStatement::new(config, air, trace.shape, public_values, preprocessed);
    prove_statement(&statement, vec![trace])
        .map(|(proof, _)| proof)
        .map_err(|failure| failure.into_proving_error(config))
}

pub(crate) struct UniStatement<'a, SC: StarkGenericConfig, A> {
    config: &'a SC,
    air: &'a A,
    shape: TableShape,
    public_values: &'a [Val<SC>],
    preprocessed: Option<&'a PreprocessedProverData<SC>>,
    /// That of a proving key.
    lowered: Option<&'a LoweredAir>,
}

impl<'a, SC: ProverConfig, A: UniAir<SC>> UniStatement<'a, SC, A> {
    pub fn new(
        config: &'a SC,
        air: &'a A,
        (rows, columns): Shape,
        public_values: &'a [Val<SC>],
        preprocessed: Option<&'a PreprocessedProverData<SC>>,
    ) -> Self {
        let shape = TableShape {
            rows,
            columns,
            preprocessed: preprocessed.map(|data| (0, data.width)),
            lookup_count: 0,
            is_hiding: SC::Pcs::ZK,
        };
        Self { config, air, shape, public_values, preprocessed, lowered: None }
    }

    pub fn with_lowered(self, lowered: Option<&'a LoweredAir>) -> Self {
        Self { lowered, ..self }
    }

    pub fn compute_fingerprint(&self) -> Fingerprint {
        Fingerprint::compute(self.air, self.shape, |point| self.evaluate_constraints(point))
    }

    fn evaluate_constraints(&self, point: &Point<SC>) -> SC::Challenge {
        let mut folder = point.create_folder();
        self.air.eval(&mut folder);
        folder.accumulator
    }

    fn lower_air<K: KernelField>(&self, scheme: &Scheme<K>) -> LoweredAir {
        let (&Self { air, shape, public_values, .. }, layout) = (self, self.shape.create_layout(self.air));
        // Plonky3's own symbolic pass takes the base field for the extension, which would change extension constants.
        let mut builder = SymbolicAirBuilder::<Val<SC>, SC::Challenge>::new(layout);
        air.eval(&mut builder);
        let (base, extension) = (builder.base_constraints(), builder.extension_constraints());
        let constraints = Lowering::build_graph(scheme.config(), public_values.len(), 0, |lowering| {
            lowering.add_constraints(&builder.constraint_layout(), &base, &extension);
        });
        // The verifier counts chunks with that pass, so an AIR with extension constraints must ask it.
        let ask_upstream = |is_zk| get_log_num_quotient_chunks::<Val<SC>, A>(air, layout, shape.rows, is_zk);
        let log_chunk_count = match extension.is_empty() {
            true => compute_log_chunk_count(
                air,
                shape.is_hiding,
                base.iter().map(|each| each.degree_multiple()),
                ask_upstream,
            ),
            false => ask_upstream(self.config.is_zk()) + self.config.is_zk(),
        };
        drop(builder);
        drop_constraints(base);
        LoweredAir { constraints, fractions: None, log_chunk_count }
    }

    fn create_transcript_shape(&self, chunk_count: usize) -> StarkShape {
        let (log_rows, bits) = (self.shape.rows.ilog2() as usize, self.config.ood_proof_of_work_bits());
        StarkShape::new::<Val<SC>, A>(
            self.air,
            self.shape.get_preprocessed_width(),
            self.shape.get_degree_bits(),
            log_rows,
            chunk_count,
            self.shape.is_hiding,
            bits,
        )
    }

    fn get_preprocessed_cap(&self) -> Option<Com<SC>> {
        self.preprocessed.map(|data| data.commitment.clone())
    }
}

impl<SC: ProverConfig, A: UniAir<SC>> Statement<SC> for UniStatement<'_, SC, A> {
    type Proof = Proof<SC>;

    fn config(&self) -> &SC {
        self.config
    }

    fn shapes(&self) -> &[TableShape] {
        std::slice::from_ref(&self.shape)
    }

    fn validate(&self) -> ProverResult<()> {
        let &Self { air, preprocessed, .. } = self;
        self.shape.validate(air, self.public_values.len(), preprocessed.map(|data| data.degree_bits))?;
        if preprocessed.is_none() {
            ShapeError::ensure_equal(
                "without `setup_preprocessed`, the number of preprocessed columns",
                0,
                air.preprocessed_width(),
            )?;
        }
        Ok(())
    }

    fn describe_disclosure(&self) -> Disclosure {
        Disclosure { tables: vec![self.shape.describe_openings(self.air)], shared_bus: None }
    }

    fn get_preprocessed_data(&self) -> hashmill::Result<Option<&PcsProverData<SC>>> {
        Ok(self.preprocessed.map(|data| &data.prover_data))
    }

    fn lower_table<K: KernelField>(&self, scheme: &Scheme<K>, _: usize) -> hashmill::Result<Table<SC, K>> {
        let lowered = self.lowered.cloned().unwrap_or_else(|| {
            get_or_lower((std::any::type_name::<Self>(), self.compute_fingerprint()), || {
                self.lower_air(scheme)
            })
        });
        Table::new((self.config.pcs(), scheme), self.air, lowered, self.shape, self.public_values)
    }

    fn prove_with_upstream(&self, mut traces: Vec<Trace<'_, Val<SC>>>) -> Result<Proof<SC>, Failure<SC>> {
        let (&Self { config, air, public_values, preprocessed, .. }, trace) =
            (self, traces.remove(0).into_matrix()?);
        p3_uni_stark::prove_with_preprocessed(config, air, trace, public_values, preprocessed)
            .map_err(Failure::Upstream)
    }

    fn run_transcript<K: KernelField>(
        &self,
        stages: &Stages<'_, SC, K>,
        grinder: &mut Grinder<'_, SC::Challenger, K>,
    ) -> hashmill::Result<Proof<SC>> {
        let shape = self.create_transcript_shape(stages.tables[0].table.get_chunk_count());
        let mut transcript = StarkProverTranscript::<_, Val<SC>, SC::Challenge>::new(grinder, shape);
        let mut run = || {
            let trace_cap = stages.get_cap(stages.main);
            let alpha = transcript.constraint_phase::<Com<SC>>(
                trace_cap,
                self.get_preprocessed_cap(),
                self.public_values,
            );
            let quotient = stages.commit_quotient(stages.commit_lookups(&[Vec::new()])?, alpha)?;
            let random_cap = quotient.random.as_ref().map(|commitment| stages.get_cap(commitment));
            let (zeta, witness) =
                transcript.ood_phase::<Com<SC>>(stages.get_cap(&quotient.commitment), random_cap);
            let ProofParts { commitments, mut opened_values, opening_proof } =
                transcript.delegate(|grinder| stages.open(quotient, zeta, grinder.inner))?;
            Ok(Proof {
                commitments: Commitments {
                    trace: commitments.main,
                    quotient_chunks: commitments.quotient_chunks,
                    random: commitments.random,
                },
                opened_values: opened_values.remove(0).base_opened_values,
                opening_proof,
                degree_bits: self.shape.get_degree_bits(),
                ood_pow_witness: witness.unwrap_or(Val::<SC>::ZERO),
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

    fn check_proof(
        &self,
        Proof { commitments, opened_values: opened, ood_pow_witness, .. }: &Proof<SC>,
    ) -> ProverResult<()> {
        let &Self { config, air, shape, public_values, .. } = self;
        let (mut challenger, transcript_shape) =
            (config.initialise_challenger(), self.create_transcript_shape(opened.quotient_chunks.len()));
        let mut transcript =
            StarkVerifierTranscript::<_, Val<SC>, SC::Challenge>::new(&mut challenger, transcript_shape);
        let challenges = transcript
            .constraint_phase::<Com<SC>>(
                commitments.trace.clone(),
                self.get_preprocessed_cap(),
                public_values,
            )
            .and_then(|alpha| {
                Ok((
                    alpha,
                    transcript.ood_phase::<Com<SC>>(
                        commitments.quotient_chunks.clone(),
                        commitments.random.clone(),
                        *ood_pow_witness,
                    )?,
                ))
            });
        // A phase that fails has released the transcript already. The opening is not replayed.
        if challenges.is_ok() {
            transcript.delegate(|_| ());
            transcript.finish();
        }
        let holds = challenges.is_ok_and(|(alpha, zeta)| {
            OutOfDomain { config, opened, public_values, rows: shape.rows, alpha, zeta }
                .holds(air, |point| self.evaluate_constraints(&point))
        });
        if holds { Ok(()) } else { Err(ProverError::UnsatisfiedConstraints { table: 0 }) }
    }
}
