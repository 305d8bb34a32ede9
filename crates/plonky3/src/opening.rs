//! Opening commitments on a GPU: Plonky3's transcripts between the session's stages.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;

use hashmill::stark::{
    Claim, CombinationTerm, CommitInput, Commitment, DeviceVector, HostExt, ProverSession, Query, QueryResult,
};
use hashmill::{Error, Result};
use p3_challenger::{CanObserve, FieldChallenger, GrindingChallenger};
use p3_commit::OpenedValues;
use p3_field::{ExtensionField, PrimeField64};
use p3_fri::{
    BatchMultiOpening, CommitPhaseMultiStep, FriParameters, FriProof, FriShape, PcsProverTranscript,
    PcsShape, ProverTranscript,
};

use crate::field::{KernelField, from_coefficients, from_ext, from_words, to_ext};
use crate::grinder::Grinder;
use crate::masks::MaskKind;
use crate::mmcs::GpuMmcs;
use crate::report::{Stage, StageTimer};
use crate::scheme::Scheme;

/// A commitment on the GPU, and the points at which to open each of its matrices.
pub type Round<K, EF> = (Commitment<K>, Vec<Vec<EF>>);

/// The proof of Plonky3's `TwoAdicFriPcs`.
pub(crate) type PcsProof<F, EF, I, M> = FriProof<EF, M, F, Vec<BatchMultiOpening<F, I>>>;

type Opened<F, EF, I, M> = (OpenedValues<EF>, PcsProof<F, EF, I, M>);

/// One opening of several commitments.
pub(crate) struct Opening<'a, K: KernelField, EF, M> {
    pub session: ProverSession<'a, K>,
    pub scheme: &'a Scheme<K>,
    pub parameters: &'a FriParameters<M>,
    pub rounds: &'a [Round<K, EF>],
    pub timer: &'a StageTimer,
    /// Whether the session computed every LDE. FRI must then end in a polynomial of low degree, which checks the
    /// evaluations, their combination and the folding.
    pub is_low_degree: bool,
}

/// The result of FRI's commit phase.
struct CommitPhase<K: KernelField, F, EF> {
    layers: Vec<Commitment<K>>,
    witnesses: Vec<F>,
    final_poly: Vec<EF>,
}

/// Plonky3's combination: within each height, the power of `alpha` counts on through the claims, then their points,
/// then the columns.
fn list_terms<K: KernelField>(claims: &[Claim<K>], alpha: HostExt<K>) -> Vec<CombinationTerm<K>> {
    let (mut scales, mut terms) = (BTreeMap::new(), Vec::new());
    for (claim, Claim { matrix, points, .. }) in claims.iter().enumerate() {
        let (scale, step) =
            (scales.entry(matrix.rows()).or_insert(alpha.pow(0)), alpha.pow(matrix.columns() as u64));
        for point in 0..points.len() {
            terms.push(CombinationTerm { claim, point, scale: *scale });
            *scale = *scale * step;
        }
    }
    terms
}

impl<K: KernelField, EF, M> Opening<'_, K, EF, M> {
    /// The opened values and their proof. After an error, `challenger` is of no further use.
    pub fn run<F, I, C>(&self, challenger: &mut C) -> Result<Opened<F, EF, I, M>>
    where
        F: PrimeField64,
        EF: ExtensionField<F>,
        I: GpuMmcs<F>,
        M: GpuMmcs<EF>,
        C: FieldChallenger<F> + CanObserve<M::Commitment> + GrindingChallenger<Witness = F> + Clone + 'static,
    {
        let (&Self { session, scheme, .. }, extension) = (self, self.scheme.config().extension());
        let matrices =
            self.rounds.iter().flat_map(|(commitment, points)| commitment.matrices().iter().zip(points));
        let claims: Vec<Claim<K>> = matrices
            .map(|(matrix, points)| Claim {
                matrix: matrix.clone(),
                log_lift: 0,
                shift: scheme.get_shift(),
                log_blowup: scheme.log_blowup,
                points: points.iter().map(|&z| to_ext::<K, F>(extension, z)).collect(),
            })
            .collect();
        let evaluations = self.timer.measure(Stage::Evaluate, || session.evaluate(claims.clone()))?;
        let convert = |points: &Vec<Vec<K::Word>>| {
            points.iter().map(|words| from_coefficients::<K, F, EF>(words)).collect()
        };
        let mut by_matrix = evaluations.values().iter().map(convert);
        let values: OpenedValues<EF> =
            self.rounds.iter().map(|round| by_matrix.by_ref().take(round.1.len()).collect()).collect();

        let proof = Grinder::run(session, scheme, challenger, |grinder| {
            let mut transcript = PcsProverTranscript::<_, F, EF>::new(
                grinder,
                PcsShape::from_opened_values(self.parameters, &values),
            );
            self.timer.measure(Stage::Observe, || transcript.claimed_openings(&values));
            let (alpha, witness) = transcript.batch_phase();
            let alpha = to_ext::<K, F>(extension, alpha);
            let proof = transcript.delegate(|grinder| {
                let inputs = self.timer.measure(Stage::Fold, || {
                    session.combine(evaluations, alpha, &list_terms(&claims, alpha))
                })?;
                self.prove_low_degree(inputs, grinder, witness.unwrap_or(F::ZERO))
            });
            transcript.finish();
            proof
        })?;
        Ok((values, proof))
    }

    fn prove_low_degree<F, I, C>(
        &self,
        inputs: Vec<DeviceVector<K>>,
        grinder: &mut Grinder<'_, C, K>,
        batch_pow_witness: F,
    ) -> Result<PcsProof<F, EF, I, M>>
    where
        F: PrimeField64,
        EF: ExtensionField<F>,
        I: GpuMmcs<F>,
        M: GpuMmcs<EF>,
        C: FieldChallenger<F> + CanObserve<M::Commitment> + GrindingChallenger<Witness = F> + Clone + 'static,
    {
        let log_heights: Vec<usize> = inputs.iter().map(|input| input.len().ilog2() as usize).collect();
        let shape = FriShape::new(self.parameters, &log_heights, log_heights[0]);
        // This transcript panics if it is dropped unfinished, and cannot be aborted. So a failed GPU leaks it.
        let mut transcript = ManuallyDrop::new(ProverTranscript::<_, F, EF>::new(grinder, shape.clone()));
        let CommitPhase { layers, witnesses, final_poly } = self.timer.measure(Stage::Fold, || {
            self.run_commit_phase(inputs, &shape.log_arities, |layer| {
                transcript.commit_round(M::convert_cap(layer.cap()))
            })
        })?;
        let (indices, witness) = self.timer.measure(Stage::Grind, || transcript.query_phase(&final_poly));
        ManuallyDrop::into_inner(transcript).finish();

        let list_rows =
            |log_height: usize| indices.iter().map(move |index| index >> (shape.index_bits - log_height));
        let trees = self.rounds.iter().map(|round| &round.0).chain(&layers);
        let queries: Vec<_> = trees
            .map(|commitment| Query { commitment, rows: list_rows(commitment.depth()).collect() })
            .collect();
        let results = self.timer.measure(Stage::Query, || self.session.open(&queries))?;
        let (input_results, layer_results) = results.split_at(self.rounds.len());
        let convert_layer = |((result, layer), log_arity): ((_, &Commitment<K>), usize)| {
            convert_layer_opening(result, list_rows(layer.depth() + log_arity), 1 << log_arity)
        };
        Ok(FriProof {
            batch_pow_witness,
            commit_phase_commits: layers.iter().map(|layer| M::convert_cap(layer.cap())).collect(),
            commit_pow_witnesses: witnesses,
            input_openings: input_results
                .iter()
                .map(|result| convert_input_opening(result, indices.len()))
                .collect(),
            commit_phase_openings: layer_results
                .iter()
                .zip(&layers)
                .zip(shape.log_arities)
                .map(convert_layer)
                .collect(),
            final_poly,
            query_pow_witness: witness.unwrap_or(F::ZERO),
        })
    }

    fn commit_layer(&self, values: &DeviceVector<K>, log_arity: usize) -> Result<Commitment<K>> {
        let (session, trees) = (self.session, &self.scheme.fri_trees);
        let Some(masks) = self.scheme.create_masks(session)? else {
            return session.commit_vector(trees, values, log_arity);
        };
        let matrix = session.view_vector(values, log_arity)?;
        masks.commit_salted(MaskKind::FriSalt, trees, &[CommitInput::unchanged(matrix.as_matrix()?)])
    }

    /// `sample_beta` gives each layer's challenge and its proof of work.
    fn run_commit_phase<F: PrimeField64>(
        &self,
        inputs: Vec<DeviceVector<K>>,
        log_arities: &[usize],
        mut sample_beta: impl FnMut(&Commitment<K>) -> (EF, Option<F>),
    ) -> Result<CommitPhase<K, F, EF>>
    where
        EF: ExtensionField<F>,
    {
        let (session, mut values, mut layers, mut witnesses) =
            (self.session, inputs[0].clone(), Vec::new(), Vec::new());
        for &log_arity in log_arities {
            let layer = self.commit_layer(&values, log_arity)?;
            let (beta, witness) = sample_beta(&layer);
            let addend = inputs.iter().find(|input| input.len() == values.len() >> log_arity);
            values = session.fold(
                &values,
                to_ext::<K, F>(session.config().extension(), beta),
                log_arity,
                addend,
            )?;
            layers.push(layer);
            witnesses.push(witness.unwrap_or(F::ZERO));
        }
        let len = self.parameters.final_poly_len();
        let mut coefficients =
            session.interpolate(&values.slice(0..if self.is_low_degree { values.len() } else { len })?)?;
        if !coefficients.drain(len..).all(HostExt::is_zero) {
            return Err(Error::WrongResult {
                device: session.device_id(),
                check: "FRI's final polynomial".into(),
            });
        }
        Ok(CommitPhase {
            layers,
            witnesses,
            final_poly: coefficients.into_iter().map(from_ext::<K, F, EF>).collect(),
        })
    }
}

/// The salts and the siblings of `query_count` queries.
fn convert_proof<K: KernelField, F: PrimeField64, T: Clone + Send + Sync, M: GpuMmcs<T>>(
    result: &QueryResult<K>,
    query_count: usize,
) -> M::MultiProof {
    let list_salts = |query: usize| {
        let get_salt =
            |words: &Vec<K::Word>| from_words::<K, F>(&words[query * M::SALT_COLUMNS..][..M::SALT_COLUMNS]);
        result.salts.iter().map(|words| get_salt(words).iter().map(F::as_canonical_u64).collect()).collect()
    };
    M::convert_proof(&result.siblings, (0..query_count).map(list_salts).collect())
}

/// For each of the `query_count` queries, the row of each matrix.
fn convert_input_opening<K: KernelField, F: PrimeField64, I: GpuMmcs<F>>(
    result: &QueryResult<K>,
    query_count: usize,
) -> BatchMultiOpening<F, I> {
    let get_row = |query: usize, words: &[K::Word]| {
        let width = words.len() / query_count;
        from_words::<K, F>(&words[query * width..][..width])
    };
    BatchMultiOpening {
        opened_values: (0..query_count)
            .map(|query| result.rows.iter().map(|words| get_row(query, words)).collect())
            .collect(),
        opening_proof: convert_proof::<K, F, F, I>(result, query_count),
    }
}

/// For each query, its row of a layer without the value at its own index, which the verifier computes.
fn convert_layer_opening<K: KernelField, F: PrimeField64, EF: ExtensionField<F>, M: GpuMmcs<EF>>(
    result: &QueryResult<K>,
    indices: impl Iterator<Item = usize>,
    arity: usize,
) -> CommitPhaseMultiStep<EF, M> {
    let values = from_coefficients::<K, F, EF>(&result.rows[0]);
    let list_siblings =
        |(row, index): (&[EF], usize)| [&row[..index % arity], &row[index % arity + 1..]].concat();
    CommitPhaseMultiStep {
        sibling_values: values.chunks(arity).zip(indices).map(list_siblings).collect(),
        opening_proof: convert_proof::<K, F, EF, M>(result, values.len() / arity),
    }
}
