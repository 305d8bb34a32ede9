//! The PCS: each call goes to the GPU if it can, and else to Plonky3's own.

use std::sync::OnceLock;

use hashmill::merkle::Digest;
use hashmill::stark::{CommitInput, Commitment, ProverDevice, ProverSession};
use hashmill::{Result, ShapeError};
use p3_challenger::{CanObserve, FieldChallenger, GrindingChallenger};
use p3_commit::{
    CommitmentOpening, Mmcs, OpenedValues, OpeningRequest, Pcs, PeriodicLdeTable, PolynomialSpace,
    UnivariateStarkPcs,
};
use p3_dft::TwoAdicSubgroupDft;
use p3_field::coset::TwoAdicMultiplicativeCoset;
use p3_field::{ExtensionField, PrimeField64, TwoAdicField};
use p3_fri::FriParameters;
use p3_fri::verifier::FriError;
use p3_matrix::Matrix;
use p3_matrix::bitrev::{BitReversedMatrixView, BitReversibleMatrix};
use p3_matrix::dense::{RowMajorMatrix, RowMajorMatrixCow};
use tracing::info_span;

use crate::error::{ProverError, ProverResult, Unsupported};
use crate::field::{KernelField, from_words, to_ext, view_matrix, with_kernel_field};
use crate::gpu_pcs::{GpuPcs, Transcript, answer_request};
use crate::grinder::Grinder;
use crate::mmcs::GpuMmcs;
use crate::opening::{Opening, PcsProof, Round};
use crate::pcs_data::{PcsData, PcsInput};
use crate::report::StageTimer;
use crate::scheme::{Scheme, SchemeSource};

type Domain<F> = TwoAdicMultiplicativeCoset<F>;
type HostData<F, I> = <I as Mmcs<F>>::ProverData<RowMajorMatrix<F>>;
type Data<F, I> = PcsData<F, HostData<F, I>>;

/// A replacement for [`p3_fri::TwoAdicFriPcs`] that keeps LDEs and trees on a GPU, and opens them
/// there. Its commitments and proofs are Plonky3's.
///
/// It runs on the engine of its `InputMmcs`, which is this crate's [`MerkleTreeMmcs`](crate::MerkleTreeMmcs).
/// What does not run on a GPU is done by Plonky3's own PCS over the `Dft` and the two `Mmcs`, if the engine
/// permits the CPU.
#[derive(Clone, Debug)]
pub struct TwoAdicFriPcs<Val, Dft, InputMmcs, FriMmcs> {
    upstream: p3_fri::TwoAdicFriPcs<Val, Dft, InputMmcs, FriMmcs>,
    source: SchemeSource<InputMmcs, FriMmcs>,
}

impl<Val, Dft, InputMmcs: Clone, FriMmcs: Clone> TwoAdicFriPcs<Val, Dft, InputMmcs, FriMmcs> {
    /// As Plonky3's constructor.
    pub fn new(dft: Dft, mmcs: InputMmcs, fri: FriParameters<FriMmcs>) -> Self {
        Self {
            upstream: p3_fri::TwoAdicFriPcs::new(dft, mmcs.clone(), fri.clone()),
            source: SchemeSource { mmcs, fri, fri_tree: OnceLock::new() },
        }
    }
}

impl<F, Dft, I, M, EF, C, K: KernelField> GpuPcs<Self, EF, C, K> for TwoAdicFriPcs<F, Dft, I, M>
where
    F: TwoAdicField + PrimeField64,
    Dft: TwoAdicSubgroupDft<F>,
    I: GpuMmcs<F, MultiProof: Sync, Error: Sync>,
    M: GpuMmcs<EF>,
    EF: ExtensionField<F>,
    C: FieldChallenger<F> + CanObserve<M::Commitment> + GrindingChallenger<Witness = F> + Clone + 'static,
{
    fn get_scheme(&self) -> ProverResult<std::result::Result<Scheme<K>, Unsupported>> {
        self.source.create_scheme::<F, EF, K>(None)
    }

    fn convert_cap(&self, digests: &[Digest]) -> I::Commitment {
        I::convert_cap(digests)
    }

    fn load_commitment(
        &self,
        device: &ProverDevice<K>,
        session: ProverSession<'_, K>,
        scheme: &Scheme<K>,
        data: &Data<F, I>,
    ) -> Result<Commitment<K>> {
        data.copies.get_or_commit(device, || {
            let inputs: Result<Vec<_>> = match data.host.get().filter(|_| data.device().is_none()) {
                Some(host) => {
                    let ldes = self.source.mmcs.get_matrices(host).into_iter();
                    ldes.map(|lde| view_matrix::<K, F>(lde).map(CommitInput::unchanged)).collect()
                }
                None => data.inputs.iter().map(|input| input.to_commit_input(scheme)).collect(),
            };
            session.commit(&scheme.input_trees, &inputs?)
        })
    }

    fn run_transcript(
        &self,
        session: ProverSession<'_, K>,
        scheme: &Scheme<K>,
        challenger: &C,
        transcript: Transcript<'_, C, K>,
    ) -> Result<()> {
        Grinder::run(session, scheme, &mut challenger.clone(), |grinder| transcript(grinder))
    }

    fn open_in_session(
        &self,
        session: ProverSession<'_, K>,
        scheme: &Scheme<K>,
        (rounds, _): (&[Round<K, EF>], Option<usize>),
        timer: &StageTimer,
        challenger: &mut C,
    ) -> Result<(OpenedValues<EF>, PcsProof<F, EF, I, M>)> {
        Opening { session, scheme, parameters: &self.source.fri, rounds, timer, is_low_degree: true }
            .run::<F, I, C>(challenger)
    }

    fn wrap_error(&self, error: ProverError) -> ProverError {
        error
    }

    fn unwrap_error(&self, error: ProverError) -> ProverError {
        error
    }
}

/// The steps that the public traits share. As a trait, they have the same type parameters.
trait Steps<F: TwoAdicField, EF: ExtensionField<p3_commit::Val<Self::Domain>>, C>: Pcs<EF, C> {
    type Host;

    fn commit_inputs<K: KernelField>(
        &self,
        inputs: Vec<PcsInput<F>>,
    ) -> ProverResult<(Self::Commitment, Self::ProverData)>;

    fn commit_on_host(&self, inputs: Vec<PcsInput<F>>) -> ProverResult<(Self::Commitment, Self::Host)>;

    /// The commitment of `data` on the host. It is computed again if it was made on a GPU.
    fn get_host_data<'a>(&self, data: &'a Self::ProverData) -> ProverResult<&'a Self::Host>;

    /// `None` leaves the opening to Plonky3.
    fn open_on_device<K: KernelField>(
        &self,
        requests: &[OpeningRequest<'_, Self::ProverData, EF>],
        challenger: &mut C,
    ) -> ProverResult<Option<(OpenedValues<EF>, Self::Proof)>>;

    /// The first `rows` rows of LDE `index`, if a GPU has them.
    fn download_rows<K: KernelField>(
        &self,
        data: &Self::ProverData,
        index: usize,
        rows: usize,
    ) -> ProverResult<Option<(Vec<F>, usize)>>;
}

impl<F, Dft, I, M, EF, C> Steps<F, EF, C> for TwoAdicFriPcs<F, Dft, I, M>
where
    F: TwoAdicField + PrimeField64,
    Dft: TwoAdicSubgroupDft<F>,
    I: GpuMmcs<F, MultiProof: Sync, Error: Sync>,
    M: GpuMmcs<EF>,
    EF: ExtensionField<F>,
    C: FieldChallenger<F> + CanObserve<M::Commitment> + GrindingChallenger<Witness = F> + Clone + 'static,
{
    type Host = HostData<F, I>;

    fn commit_inputs<K: KernelField>(
        &self,
        inputs: Vec<PcsInput<F>>,
    ) -> ProverResult<(I::Commitment, Data<F, I>)> {
        let _span = info_span!("commit").entered();
        let shapes: Vec<_> = inputs.iter().map(|input| input.get_shape(self.source.fri.log_blowup)).collect();
        self.source.check_heights(shapes.iter().map(|&(rows, _)| rows))?;
        if let Ok(scheme) = GpuPcs::<Self, EF, C, K>::get_scheme(self)?
            && scheme.check_support(&shapes)?
        {
            let workload = scheme.describe_commitments(vec![shapes]);
            let committed = scheme.prover.run(&workload, &scheme.input_trees, |device| {
                let inputs =
                    inputs.iter().map(|input| input.to_commit_input(&scheme)).collect::<Result<Vec<_>>>()?;
                let bytes = scheme.estimate_memory(&workload);
                Ok((
                    device.clone(),
                    device.run_session(bytes, |session| session.commit(&scheme.input_trees, &inputs))?,
                ))
            })?;
            if let Some(committed) = committed {
                return Ok((I::convert_cap(committed.1.cap()), PcsData::from_device(committed, inputs)));
            }
        }
        let (commitment, host) = Steps::<F, EF, C>::commit_on_host(self, inputs)?;
        Ok((commitment, PcsData::from_host(host)))
    }

    fn commit_on_host(&self, inputs: Vec<PcsInput<F>>) -> ProverResult<(I::Commitment, Self::Host)> {
        let domains: Option<Vec<_>> = inputs.iter().map(|input| input.domain).collect();
        let matrices = inputs.into_iter().map(|input| input.matrix);
        Ok(match domains {
            Some(domains) => Pcs::<EF, C>::commit(&self.upstream, domains.into_iter().zip(matrices)),
            None => UnivariateStarkPcs::<EF, C>::commit_ldes(&self.upstream, matrices.collect()),
        }?)
    }

    fn get_host_data<'a>(&self, data: &'a Data<F, I>) -> ProverResult<&'a Self::Host> {
        if let Some(host) = data.host.get() {
            return Ok(host);
        }
        // The work is done outside the cell's lock, since it uses rayon's pool.
        let (_, host) = Steps::<F, EF, C>::commit_on_host(self, data.inputs.clone())?;
        Ok(data.host.get_or_init(|| host))
    }

    fn open_on_device<K: KernelField>(
        &self,
        requests: &[OpeningRequest<'_, Data<F, I>, EF>],
        challenger: &mut C,
    ) -> ProverResult<Option<(OpenedValues<EF>, Self::Proof)>> {
        let Ok(scheme) = GpuPcs::<Self, EF, C, K>::get_scheme(self)? else { return Ok(None) };
        let (config, log_blowup, mut heights) = (scheme.config(), scheme.log_blowup, Vec::new());
        for OpeningRequest { prover_data: data, points } in requests {
            let shapes: Vec<_> = match data.host.get().filter(|_| data.device().is_none()) {
                Some(host) => self
                    .source
                    .mmcs
                    .get_matrices(host)
                    .iter()
                    .map(|lde| (lde.height() >> log_blowup, lde.width()))
                    .collect(),
                None => data.inputs.iter().map(|input| input.get_shape(log_blowup)).collect(),
            };
            ShapeError::ensure_equal("the number of lists of points", shapes.len(), points.len())?;
            let can_evaluate = |rows: usize, &point: &EF| {
                config.can_evaluate_at(
                    to_ext::<K, F>(config.extension(), point),
                    rows << log_blowup,
                    scheme.get_shift(),
                )
            };
            if !scheme.supports(&shapes)
                || !shapes
                    .iter()
                    .zip(points)
                    .all(|(shape, points)| points.iter().all(|z| can_evaluate(shape.0, z)))
            {
                return Unsupported::Shape.ensure_fallback_allowed(&scheme.engine).map(|()| None);
            }
            heights.extend(shapes.iter().map(|&(rows, _)| (rows, 0)));
        }
        let workload = scheme.describe_commitments(vec![heights]);
        let open = |device: &ProverDevice<K>| {
            device.run_session(scheme.estimate_memory(&workload), |session| {
                let load_round = |request: &OpeningRequest<'_, _, EF>| {
                    let commitment = GpuPcs::<Self, EF, C, K>::load_commitment(
                        self,
                        device,
                        session,
                        &scheme,
                        request.prover_data,
                    )?;
                    Ok((commitment, request.points.clone()))
                };
                let (rounds, mut advanced) =
                    (requests.iter().map(load_round).collect::<Result<Vec<_>>>()?, challenger.clone());
                let (scheme, parameters, timer) = (&scheme, &self.source.fri, &StageTimer::start());
                let opening =
                    Opening { session, scheme, parameters, rounds: &rounds, timer, is_low_degree: false };
                Ok((opening.run::<F, I, C>(&mut advanced)?, advanced))
            })
        };
        let result =
            match requests.iter().find_map(|request| request.prover_data.get_device_commitment::<K>()) {
                Some((device, _)) => scheme.prover.run_on(device, open)?,
                None if scheme.engine.prefer_named_devices().is_some() => {
                    scheme.prover.run(&workload, &scheme.input_trees, open)?
                }
                None => None,
            };
        Ok(result.map(|(opened, advanced)| {
            *challenger = advanced;
            opened
        }))
    }

    fn download_rows<K: KernelField>(
        &self,
        data: &Data<F, I>,
        index: usize,
        rows: usize,
    ) -> ProverResult<Option<(Vec<F>, usize)>> {
        let (Some((device, commitment)), None) = (data.get_device_commitment::<K>(), data.host.get()) else {
            return Ok(None);
        };
        let (Ok(matrix), Ok(scheme)) =
            (commitment.matrices()[index].slice_rows(0..rows), GpuPcs::<Self, EF, C, K>::get_scheme(self)?)
        else {
            return Ok(None);
        };
        let download = |device: &ProverDevice<K>| {
            device.run_session(matrix.bytes(), |session| session.download(&matrix.as_matrix()?))
        };
        Ok(scheme
            .prover
            .run_on(device, download)?
            .map(|words| (from_words::<K, F>(&words), matrix.columns())))
    }
}

impl<F, Dft, I, M, EF, C> Pcs<EF, C> for TwoAdicFriPcs<F, Dft, I, M>
where
    F: TwoAdicField + PrimeField64,
    Dft: TwoAdicSubgroupDft<F>,
    I: GpuMmcs<F, MultiProof: Sync, Error: Sync>,
    M: GpuMmcs<EF>,
    EF: ExtensionField<F>,
    C: FieldChallenger<F> + CanObserve<M::Commitment> + GrindingChallenger<Witness = F> + Clone + 'static,
{
    type Domain = Domain<F>;
    type Commitment = I::Commitment;
    type ProverData = Data<F, I>;
    type Proof = PcsProof<F, EF, I, M>;
    type Error = FriError<M::Error, I::Error>;
    type ProverError = ProverError;

    fn natural_domain_for_degree(&self, degree: usize) -> Domain<F> {
        Pcs::<EF, C>::natural_domain_for_degree(&self.upstream, degree)
    }

    fn commit(
        &self,
        evaluations: impl IntoIterator<Item = (Domain<F>, RowMajorMatrix<F>)>,
    ) -> ProverResult<(I::Commitment, Data<F, I>)> {
        let mut inputs = Vec::new();
        for (domain, matrix) in evaluations {
            ShapeError::ensure_equal("the number of a matrix's rows", domain.size(), matrix.height())?;
            inputs.push(PcsInput { matrix, domain: Some(domain) });
        }
        with_kernel_field!(F, K => Steps::<F, EF, C>::commit_inputs::<K>(self, inputs))
    }

    fn open(
        &self,
        requests: Vec<OpeningRequest<'_, Data<F, I>, EF>>,
        challenger: &mut C,
    ) -> ProverResult<(OpenedValues<EF>, Self::Proof)> {
        let _span = info_span!("open").entered();
        if let Some(opened) = with_kernel_field!(F, K => self.open_on_device::<K>(&requests, challenger))? {
            return Ok(opened);
        }
        let mut on_host = Vec::new();
        for OpeningRequest { prover_data, points } in requests {
            on_host.push(OpeningRequest {
                prover_data: Steps::<F, EF, C>::get_host_data(self, prover_data)?,
                points,
            });
        }
        Ok(self.upstream.open(on_host, challenger)?)
    }

    fn verify(
        &self,
        claims: Vec<CommitmentOpening<EF, I::Commitment, Domain<F>>>,
        proof: &Self::Proof,
        challenger: &mut C,
    ) -> std::result::Result<(), Self::Error> {
        self.upstream.verify(claims, proof, challenger)
    }
}

impl<F, Dft, I, M, EF, C> UnivariateStarkPcs<EF, C> for TwoAdicFriPcs<F, Dft, I, M>
where
    F: TwoAdicField + PrimeField64,
    Dft: TwoAdicSubgroupDft<F>,
    I: GpuMmcs<F, MultiProof: Sync, Error: Sync>,
    M: GpuMmcs<EF>,
    EF: ExtensionField<F>,
    C: FieldChallenger<F> + CanObserve<M::Commitment> + GrindingChallenger<Witness = F> + Clone + 'static,
{
    type EvaluationsOnDomain<'a> = BitReversedMatrixView<RowMajorMatrixCow<'a, F>>;

    const ZK: bool = false;

    fn log_max_trace_height(&self) -> usize {
        with_kernel_field!(F, K => answer_request::<Self, EF, C, K>());
        UnivariateStarkPcs::<EF, C>::log_max_trace_height(&self.upstream)
    }

    fn log_min_trace_height(&self) -> usize {
        UnivariateStarkPcs::<EF, C>::log_min_trace_height(&self.upstream)
    }

    fn commit_quotient(
        &self,
        domain: Domain<F>,
        evaluations: RowMajorMatrix<F>,
        chunks: usize,
    ) -> ProverResult<(I::Commitment, Data<F, I>)> {
        Pcs::<EF, C>::commit(
            self,
            domain.split_domains(chunks).into_iter().zip(domain.split_evals(chunks, evaluations)),
        )
    }

    fn get_quotient_ldes(
        &self,
        evaluations: impl IntoIterator<Item = (Domain<F>, RowMajorMatrix<F>)>,
        chunks: usize,
    ) -> ProverResult<Vec<RowMajorMatrix<F>>> {
        Ok(UnivariateStarkPcs::<EF, C>::get_quotient_ldes(&self.upstream, evaluations, chunks)?)
    }

    fn commit_ldes(&self, ldes: Vec<RowMajorMatrix<F>>) -> ProverResult<(I::Commitment, Data<F, I>)> {
        let inputs = ldes.into_iter().map(|matrix| PcsInput { matrix, domain: None }).collect();
        with_kernel_field!(F, K => Steps::<F, EF, C>::commit_inputs::<K>(self, inputs))
    }

    /// Copies the rows from the GPU if it has them. The trait cannot return an error, so this panics if a named device
    /// has failed.
    fn get_evaluations_on_domain<'a>(
        &self,
        data: &'a Data<F, I>,
        index: usize,
        domain: Domain<F>,
    ) -> Self::EvaluationsOnDomain<'a> {
        let get_evaluations = || -> ProverResult<_> {
            if domain.shift() == F::GENERATOR
                && let Some((values, width)) = with_kernel_field!(F, K => Steps::<F, EF, C>::download_rows::<K>(self, data, index, domain.size()))?
            {
                return Ok(RowMajorMatrixCow::new(values.into(), width).bit_reverse_rows());
            }
            let host = Steps::<F, EF, C>::get_host_data(self, data)?;
            Ok(UnivariateStarkPcs::<EF, C>::get_evaluations_on_domain(&self.upstream, host, index, domain))
        };
        get_evaluations().unwrap_or_else(|error| panic!("reading an LDE failed: {error}"))
    }

    fn build_periodic_lde_table(
        &self,
        columns: &[Vec<F>],
        trace: Domain<F>,
        quotient: Domain<F>,
    ) -> PeriodicLdeTable<F> {
        UnivariateStarkPcs::<EF, C>::build_periodic_lde_table(&self.upstream, columns, trace, quotient)
    }
}
