//! The hiding PCS. Whole proofs run in sessions, and single calls of its traits go to Plonky3's own.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use hashmill::device::SecretScope;
use hashmill::merkle::Digest;
use hashmill::stark::{Commitment, ProverDevice, ProverSession};
use hashmill::{Result, ShapeError};
use p3_challenger::{CanObserve, FieldChallenger, GrindingChallenger};
use p3_commit::{CommitmentOpening, OpenedValues, OpeningRequest, Pcs, PeriodicLdeTable, UnivariateStarkPcs};
use p3_dft::TwoAdicSubgroupDft;
use p3_field::coset::TwoAdicMultiplicativeCoset;
use p3_field::{ExtensionField, PrimeField64, TwoAdicField};
use p3_fri::FriParameters;
use p3_fri::verifier::FriError;
use p3_matrix::Matrix;
use p3_matrix::dense::RowMajorMatrix;
use rand::distr::{Distribution, StandardUniform};
use rand::{CryptoRng, SeedableRng};

use crate::error::{ProverError, ProverResult, Unsupported};
use crate::field::{KernelField, with_kernel_field};
use crate::gpu_pcs::{Disclosure, GpuPcs, Transcript, answer_request};
use crate::grinder::Grinder;
use crate::hiding_data::{HidingPcsData, PublicColumns};
use crate::hiding_mmcs::record_salts;
use crate::masks::Hiding;
use crate::mmcs::GpuMmcs;
use crate::opening::{Opening, PcsProof, Round};
use crate::report::StageTimer;
use crate::scheme::{Scheme, SchemeSource};

type Domain<F> = TwoAdicMultiplicativeCoset<F>;
type Upstream<F, Dft, I, M, R> = p3_fri::HidingFriPcs<F, Dft, I, M, R>;

/// A replacement for [`p3_fri::HidingFriPcs`], whose proofs Plonky3's verifier accepts. Both of its `Mmcs` are this
/// crate's [`MerkleTreeHidingMmcs`](crate::MerkleTreeHidingMmcs), and a tree without salts is an error.
///
/// Under this crate's `prove` and `prove_batch`, a GPU generates every mask and salt with ChaCha20, from a key that is
/// drawn from `R` for each commitment. So the proofs hide only as well as `R` is seeded. Device and pinned memory is
/// wiped before it is reused or freed.
///
/// Its own methods, which Plonky3's provers call, are those of Plonky3's type over the `Dft` and the two `Mmcs`.
pub struct HidingFriPcs<Val, Dft, InputMmcs, FriMmcs, R> {
    upstream: Upstream<Val, Dft, InputMmcs, FriMmcs, R>,
    source: SchemeSource<InputMmcs, FriMmcs>,
    random_columns: usize,
    rng: Arc<Mutex<R>>,
    has_public_terminals: bool,
    #[cfg(feature = "testing")]
    hook: Option<crate::masks::MaskHook>,
}

impl<Val, Dft, InputMmcs, FriMmcs, R> HidingFriPcs<Val, Dft, InputMmcs, FriMmcs, R> {
    /// As Plonky3's constructor.
    pub fn new(
        dft: Dft,
        mmcs: InputMmcs,
        params: FriParameters<FriMmcs>,
        num_random_codewords: usize,
        mut rng: R,
    ) -> Self
    where
        Val: Clone + Send + Sync,
        InputMmcs: GpuMmcs<Val>,
        FriMmcs: Clone,
        R: CryptoRng + SeedableRng,
    {
        let source = SchemeSource { mmcs: mmcs.share(), fri: params.clone(), fri_tree: OnceLock::new() };
        Self {
            upstream: Upstream::new(dft, mmcs, params, num_random_codewords, R::from_rng(&mut rng)),
            source,
            random_columns: num_random_codewords,
            rng: Arc::new(Mutex::new(rng)),
            has_public_terminals: false,
            #[cfg(feature = "testing")]
            hook: None,
        }
    }

    /// Allows batches whose lookups cross tables, by declaring that each table's LogUp terminal may be published.
    ///
    /// Plonky3 0.8 puts those sums in the proof without a mask. With them a verifier can test any guess of the values
    /// that a table sends to other tables.
    #[must_use]
    pub fn with_public_lookup_terminals(self) -> Self {
        Self { has_public_terminals: true, ..self }
    }

    /// For tests: `hook` sees and may replace all masks and salts that a device generates.
    #[cfg(feature = "testing")]
    #[must_use]
    pub fn with_mask_hook(self, hook: crate::masks::MaskHook) -> Self {
        Self { hook: Some(hook), ..self }
    }
}

/// A clone gets generators that are seeded from the original's, so the two never share a mask.
impl<Val: Clone, Dft: Clone, InputMmcs: Clone, FriMmcs: Clone, R: CryptoRng + SeedableRng> Clone
    for HidingFriPcs<Val, Dft, InputMmcs, FriMmcs, R>
{
    fn clone(&self) -> Self {
        let rng = R::from_rng(&mut *self.rng.lock().unwrap_or_else(PoisonError::into_inner));
        Self {
            upstream: self.upstream.clone(),
            source: self.source.clone(),
            random_columns: self.random_columns,
            rng: Arc::new(Mutex::new(rng)),
            has_public_terminals: self.has_public_terminals,
            #[cfg(feature = "testing")]
            hook: self.hook.clone(),
        }
    }
}

/// Leaves out the generators, whose state would give away the masks.
impl<Val, Dft, InputMmcs, FriMmcs, R> fmt::Debug for HidingFriPcs<Val, Dft, InputMmcs, FriMmcs, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HidingFriPcs").field("random_columns", &self.random_columns).finish_non_exhaustive()
    }
}

impl<F: PrimeField64, Dft, I: GpuMmcs<F>, M, R> HidingFriPcs<F, Dft, I, M, R> {
    fn ensure_salted<EF: ExtensionField<F>>() -> ProverResult<()>
    where
        M: GpuMmcs<EF>,
    {
        if I::SALT_COLUMNS == 0 || M::SALT_COLUMNS == 0 { Err(ProverError::UnsaltedTrees) } else { Ok(()) }
    }

    /// Plonky3's type with generators of its own, for one call that draws masks. That type holds its generator's spin lock
    /// while it waits for rayon, whose worker may then begin another table or shard, and would never get a shared lock.
    fn fork_upstream(&self) -> Upstream<F, Dft, I, M, R>
    where
        Upstream<F, Dft, I, M, R>: Clone,
    {
        self.upstream.clone()
    }

    /// Runs a commitment of Plonky3's type, whose matrices have these `heights` before their LDEs.
    fn commit_with_upstream<EF: ExtensionField<F>, T>(
        &self,
        heights: impl Iterator<Item = usize>,
        commit: impl FnOnce() -> std::result::Result<T, p3_fri::HidingFriProverError>,
    ) -> ProverResult<T>
    where
        M: GpuMmcs<EF>,
    {
        Self::ensure_salted::<EF>()?;
        self.source.check_heights(heights)?;
        let _scope = SecretScope::enter();
        Ok(commit()?)
    }
}

/// Implements a trait for each [`HidingFriPcs`] that is a PCS with challenges in `EF` and the challenger `C`.
macro_rules! impl_for_pcs {
    ($(<$field:ident>)? [$($trait:tt)*] { $($items:tt)* }) => {
        impl<F, Dft, I, M, R, EF, C $(, $field: KernelField)?> $($trait)* for HidingFriPcs<F, Dft, I, M, R>
        where
            F: TwoAdicField + PrimeField64,
            StandardUniform: Distribution<F>,
            Dft: TwoAdicSubgroupDft<F>,
            I: GpuMmcs<F, MultiProof: Sync, Error: Sync>,
            M: GpuMmcs<EF>,
            EF: TwoAdicField + ExtensionField<F>,
            C: FieldChallenger<F> + CanObserve<M::Commitment> + GrindingChallenger<Witness = F> + Clone + 'static,
            R: CryptoRng + SeedableRng + Send + Sync + 'static,
        {
            $($items)*
        }
    };
}

impl_for_pcs! { <K> [GpuPcs<Self, EF, C, K>] {
    /// Plonky3's own checks, which its type makes as it commits and opens, and ours.
    fn validate_disclosure(&self, disclosure: &Disclosure) -> ProverResult<()> {
        Self::ensure_salted::<EF>()?;
        let (num_queries, extension_degree) = (self.source.fri.num_queries, EF::DIMENSION);
        if self.random_columns < extension_degree {
            return Err(ProverError::InsufficientRandomCodewords { required: extension_degree, got: self.random_columns });
        }
        // Each query, and each coefficient of an opened value, spends two of a column's random rows.
        let when_committed = disclosure.tables.iter().map(|&(rows, _)| (rows, 1));
        for (mask_height, num_opening_points) in when_committed.chain(disclosure.tables.iter().copied()) {
            let required = num_queries.checked_add(extension_degree * num_opening_points).and_then(|sum| sum.checked_mul(2));
            if required.ok_or(ProverError::BudgetOverflow)? > mask_height {
                return Err(ProverError::HidingBudgetExceeded { mask_height, num_queries, num_opening_points, extension_degree });
            }
        }
        match &disclosure.shared_bus {
            Some(bus) if !self.has_public_terminals => Err(ProverError::UnmaskedLookupTerminals { bus: bus.clone() }),
            _ => Ok(()),
        }
    }

    fn get_scheme(&self) -> ProverResult<std::result::Result<Scheme<K>, Unsupported>> {
        self.source.create_scheme::<F, EF, K>(Some(Hiding {
            random_columns: self.random_columns,
            input_salt_columns: I::SALT_COLUMNS,
            fri_salt_columns: M::SALT_COLUMNS,
            rng: self.rng.clone(),
            #[cfg(feature = "testing")]
            hook: self.hook.clone(),
        }))
    }

    fn convert_cap(&self, digests: &[Digest]) -> I::Commitment {
        I::convert_cap(digests)
    }

    fn load_commitment(
        &self,
        device: &ProverDevice<K>,
        session: ProverSession<'_, K>,
        scheme: &Scheme<K>,
        data: &<Self as Pcs<EF, C>>::ProverData,
    ) -> Result<Commitment<K>> {
        data.public.as_ref().ok_or(ShapeError::NoMatrix)?.load_commitment(device, session, scheme)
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
        (rounds, preprocessed_index): (&[Round<K, EF>], Option<usize>),
        timer: &StageTimer,
        challenger: &mut C,
    ) -> Result<(OpenedValues<EF>, <Self as Pcs<EF, C>>::Proof)> {
        let opening = Opening { session, scheme, parameters: &self.source.fri, rounds, timer, is_low_degree: true };
        let (mut values, proof) = opening.run::<F, I, C>(challenger)?;
        // The values of the random columns belong to the opening's proof.
        let split_round = |(index, round): (usize, &mut Vec<Vec<Vec<EF>>>)| {
            let count = if Some(index) == preprocessed_index { 0 } else { self.random_columns };
            let split_point = |columns: &mut Vec<EF>| columns.split_off(columns.len() - count);
            round.iter_mut().map(|points| points.iter_mut().map(split_point).collect()).collect()
        };
        let random_values = values.iter_mut().enumerate().map(split_round).collect();
        Ok((values, (random_values, proof)))
    }

    fn wrap_error(&self, error: ProverError) -> ProverError {
        error
    }

    fn unwrap_error(&self, error: ProverError) -> ProverError {
        error
    }
}}

impl_for_pcs! { [Pcs<EF, C>] {
    type Domain = Domain<F>;
    type Commitment = I::Commitment;
    type ProverData = HidingPcsData<F, <Upstream<F, Dft, I, M, R> as Pcs<EF, C>>::ProverData>;
    type Proof = (OpenedValues<EF>, PcsProof<F, EF, I, M>);
    type Error = FriError<M::Error, I::Error>;
    type ProverError = ProverError;

    fn natural_domain_for_degree(&self, degree: usize) -> Domain<F> {
        Pcs::<EF, C>::natural_domain_for_degree(&self.upstream, degree)
    }

    fn commit(
        &self,
        evaluations: impl IntoIterator<Item = (Domain<F>, RowMajorMatrix<F>)>,
    ) -> ProverResult<(I::Commitment, Self::ProverData)> {
        let evaluations = Vec::from_iter(evaluations);
        let heights: Vec<_> = evaluations.iter().map(|(domain, _)| domain.size()).collect();
        self.commit_with_upstream::<EF, _>(heights.into_iter(), || Pcs::<EF, C>::commit(&self.fork_upstream(), evaluations))
            .map(HidingPcsData::wrap_private)
    }

    fn open(
        &self,
        requests: Vec<OpeningRequest<'_, Self::ProverData, EF>>,
        challenger: &mut C,
    ) -> ProverResult<(OpenedValues<EF>, Self::Proof)> {
        self.open_with_preprocessing(requests, challenger, None)
    }

    fn verify(
        &self,
        claims: Vec<CommitmentOpening<EF, I::Commitment, Domain<F>>>,
        proof: &Self::Proof,
        challenger: &mut C,
    ) -> std::result::Result<(), Self::Error> {
        self.upstream.verify(claims, proof, challenger)
    }
}}

impl_for_pcs! { [UnivariateStarkPcs<EF, C>] {
    type EvaluationsOnDomain<'a> = <Upstream<F, Dft, I, M, R> as UnivariateStarkPcs<EF, C>>::EvaluationsOnDomain<'a>;

    const ZK: bool = true;

    fn log_max_trace_height(&self) -> usize {
        with_kernel_field!(F, K => answer_request::<Self, EF, C, K>());
        UnivariateStarkPcs::<EF, C>::log_max_trace_height(&self.upstream)
    }

    fn log_min_trace_height(&self) -> usize {
        UnivariateStarkPcs::<EF, C>::log_min_trace_height(&self.upstream)
    }

    /// The salts come from the `Mmcs`, as in Plonky3, so a verifier that repeats the setup gets the same commitment.
    fn commit_preprocessing(
        &self,
        evaluations: impl IntoIterator<Item = (Domain<F>, RowMajorMatrix<F>)>,
    ) -> ProverResult<(I::Commitment, Self::ProverData)> {
        let evaluations = Vec::from_iter(evaluations);
        let commit = || UnivariateStarkPcs::<EF, C>::commit_preprocessing(&self.upstream, evaluations.clone());
        let heights = evaluations.iter().map(|(domain, _)| domain.size());
        let (committed, salts) = record_salts(|| self.commit_with_upstream::<EF, _>(heights, commit));
        let (commitment, upstream) = committed?;
        let public = Some(Arc::new(PublicColumns::new(evaluations, salts)));
        Ok((commitment, HidingPcsData { upstream, public }))
    }

    fn get_quotient_ldes(
        &self,
        evaluations: impl IntoIterator<Item = (Domain<F>, RowMajorMatrix<F>)>,
        chunks: usize,
    ) -> ProverResult<Vec<RowMajorMatrix<F>>> {
        let (_scope, upstream) = (SecretScope::enter(), self.fork_upstream());
        Ok(UnivariateStarkPcs::<EF, C>::get_quotient_ldes(&upstream, evaluations, chunks)?)
    }

    fn commit_ldes(&self, ldes: Vec<RowMajorMatrix<F>>) -> ProverResult<(I::Commitment, Self::ProverData)> {
        let heights: Vec<_> = ldes.iter().map(|lde| lde.height().unbounded_shr(self.source.fri.log_blowup as u32)).collect();
        let commit = || UnivariateStarkPcs::<EF, C>::commit_ldes(&self.upstream, ldes);
        self.commit_with_upstream::<EF, _>(heights.into_iter(), commit).map(HidingPcsData::wrap_private)
    }

    fn get_evaluations_on_domain<'a>(
        &self,
        data: &'a Self::ProverData,
        index: usize,
        domain: Domain<F>,
    ) -> Self::EvaluationsOnDomain<'a> {
        let _scope = SecretScope::enter();
        UnivariateStarkPcs::<EF, C>::get_evaluations_on_domain(&self.upstream, &data.upstream, index, domain)
    }

    fn get_evaluations_on_domain_no_random<'a>(
        &self,
        data: &'a Self::ProverData,
        index: usize,
        domain: Domain<F>,
    ) -> Self::EvaluationsOnDomain<'a> {
        let _scope = SecretScope::enter();
        UnivariateStarkPcs::<EF, C>::get_evaluations_on_domain_no_random(&self.upstream, &data.upstream, index, domain)
    }

    fn open_with_preprocessing(
        &self,
        requests: Vec<OpeningRequest<'_, Self::ProverData, EF>>,
        challenger: &mut C,
        preprocessed_index: Option<usize>,
    ) -> ProverResult<(OpenedValues<EF>, Self::Proof)> {
        let requests = requests
            .into_iter()
            .map(|OpeningRequest { prover_data, points }| OpeningRequest { prover_data: &prover_data.upstream, points });
        let _scope = SecretScope::enter();
        Ok(self.upstream.open_with_preprocessing(requests.collect(), challenger, preprocessed_index)?)
    }

    fn verify_with_preprocessing(
        &self,
        claims: Vec<CommitmentOpening<EF, I::Commitment, Domain<F>>>,
        proof: &Self::Proof,
        challenger: &mut C,
        preprocessed_index: Option<usize>,
    ) -> std::result::Result<(), Self::Error> {
        self.upstream.verify_with_preprocessing(claims, proof, challenger, preprocessed_index)
    }

    fn get_opt_randomization_poly_commitment(
        &self,
        domains: impl IntoIterator<Item = Domain<F>>,
    ) -> ProverResult<Option<(I::Commitment, Self::ProverData)>> {
        let domains = Vec::from_iter(domains);
        let commit = || UnivariateStarkPcs::<EF, C>::get_opt_randomization_poly_commitment(&self.fork_upstream(), domains.clone());
        Ok(self.commit_with_upstream::<EF, _>(domains.iter().map(Domain::size), commit)?.map(HidingPcsData::wrap_private))
    }

    fn build_periodic_lde_table(&self, columns: &[Vec<F>], trace: Domain<F>, quotient: Domain<F>) -> PeriodicLdeTable<F> {
        UnivariateStarkPcs::<EF, C>::build_periodic_lde_table(&self.upstream, columns, trace, quotient)
    }
}}
