//! The `Mmcs` that salts each row.

use std::any::Any;
use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hashmill::device::SecretScope;
use hashmill::merkle::Digest;
use hashmill::{Engine, ShapeError};
use p3_commit::{BatchOpening, BatchOpeningRef, Mmcs};
use p3_field::{PackedValue, PrimeField64};
use p3_matrix::dense::RowMajorMatrix;
use p3_matrix::stack::HorizontalPair;
use p3_matrix::{Dimensions, Matrix};
use p3_merkle_tree::{MerkleCap, MerkleTreeError, PrunedMerklePaths};
use p3_symmetric::{CryptographicHasher, PseudoCompressionFunction};
use rand::distr::{Distribution, StandardUniform};
use rand::{CryptoRng, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::error::ProverError;
use crate::mmcs::{GpuMmcs, MerkleTreeMmcs};
use crate::permutation::RoundConstants;
use crate::prover_data::ProverData;
use crate::tree_hash::TreeHash;

thread_local! {
    /// Inside [`record_salts`], the salts of this thread's latest commitment.
    static RECORDED_SALTS: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

/// The result of `commit`, and the salts of the last commitment that it makes. Plonky3's hiding PCS keeps those private.
pub(crate) fn record_salts<F: 'static, T>(commit: impl FnOnce() -> T) -> (T, Vec<RowMajorMatrix<F>>) {
    // While it waits, a rayon worker may run another job that records too.
    let outer = RECORDED_SALTS.replace(Some(Box::new(())));
    let (result, recorded) = (commit(), RECORDED_SALTS.replace(outer));
    (result, recorded.and_then(|salts| salts.downcast().ok()).map_or_default(|salts| *salts))
}

/// A replacement for [`p3_merkle_tree::MerkleTreeHidingMmcs`], for [`HidingFriPcs`](crate::HidingFriPcs) or Plonky3's.
///
/// In its own `commit` the salts come from `R` on the host, in Plonky3's order, and the salted rows go to a
/// [`MerkleTreeMmcs`]. In a whole proof on a GPU, the PCS generates them there.
/// A clone gets a generator that is seeded from the original's, so the two never share a salt.
pub struct MerkleTreeHidingMmcs<
    P,
    PW,
    H,
    C,
    R,
    const N: usize,
    const DIGEST_ELEMS: usize,
    const SALT_ELEMS: usize,
> {
    plain: MerkleTreeMmcs<P, PW, H, C, N, DIGEST_ELEMS>,
    /// It only verifies, so its own generator is never drawn from.
    verifier: Arc<p3_merkle_tree::MerkleTreeHidingMmcs<P, PW, H, C, R, N, DIGEST_ELEMS, SALT_ELEMS>>,
    generator: Arc<Mutex<R>>,
}

impl<P, PW, H, C, R, const N: usize, const DIGEST_ELEMS: usize, const SALT_ELEMS: usize>
    MerkleTreeHidingMmcs<P, PW, H, C, R, N, DIGEST_ELEMS, SALT_ELEMS>
{
    /// As Plonky3's constructor. The commitments hide only as well as `rng` is seeded.
    pub fn new(hash: H, compress: C, cap_height: usize, rng: R) -> Self
    where
        H: Clone,
        C: Clone,
        R: SeedableRng,
    {
        Self::with_round_constants(hash, compress, cap_height, rng, &[])
    }

    /// As [`MerkleTreeMmcs::with_round_constants`].
    pub fn with_round_constants(
        hash: H,
        compress: C,
        cap_height: usize,
        rng: R,
        constants: &[RoundConstants],
    ) -> Self
    where
        H: Clone,
        C: Clone,
        R: SeedableRng,
    {
        let verifier = p3_merkle_tree::MerkleTreeHidingMmcs::new(
            hash.clone(),
            compress.clone(),
            cap_height,
            R::seed_from_u64(0),
        );
        Self {
            plain: MerkleTreeMmcs::with_round_constants(hash, compress, cap_height, constants),
            verifier: Arc::new(verifier),
            generator: Arc::new(Mutex::new(rng)),
        }
    }

    /// As [`MerkleTreeMmcs::with_engine`].
    #[must_use]
    pub fn with_engine(self, engine: Arc<Engine>) -> Self {
        Self { plain: self.plain.with_engine(engine), ..self }
    }

    /// As [`MerkleTreeMmcs::try_with_engine`].
    pub fn try_with_engine(self, engine: Arc<Engine>) -> Result<Self, ProverError>
    where
        P: PackedValue<Value: PrimeField64>,
        PW: PackedValue,
        H: CryptographicHasher<P::Value, [PW::Value; DIGEST_ELEMS]>,
        C: PseudoCompressionFunction<[PW::Value; DIGEST_ELEMS], N>,
    {
        Ok(Self { plain: self.plain.try_with_engine(engine)?, ..self })
    }

    /// Levels between the root and the commitment.
    pub const fn cap_height(&self) -> usize {
        self.plain.cap_height()
    }

    fn lock_generator(&self) -> MutexGuard<'_, R> {
        self.generator.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Cuts the salt off each of `rows`, and returns the salts.
    fn take_salts<F>(rows: &mut [Vec<F>]) -> Vec<Vec<F>> {
        rows.iter_mut().map(|row| row.split_off(row.len() - SALT_ELEMS)).collect()
    }
}

impl<
    P: Clone,
    PW: Clone,
    H: Clone,
    C: Clone,
    R,
    const N: usize,
    const DIGEST_ELEMS: usize,
    const SALT_ELEMS: usize,
> Clone for MerkleTreeHidingMmcs<P, PW, H, C, R, N, DIGEST_ELEMS, SALT_ELEMS>
where
    R: CryptoRng + SeedableRng,
{
    fn clone(&self) -> Self {
        let generator = Arc::new(Mutex::new(R::from_rng(&mut *self.lock_generator())));
        Self { plain: self.plain.clone(), verifier: self.verifier.clone(), generator }
    }
}

/// Leaves out the generator, whose state would give away the salts.
impl<P, PW, H, C, R, const N: usize, const DIGEST_ELEMS: usize, const SALT_ELEMS: usize> fmt::Debug
    for MerkleTreeHidingMmcs<P, PW, H, C, R, N, DIGEST_ELEMS, SALT_ELEMS>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MerkleTreeHidingMmcs({:?}, {SALT_ELEMS} elements of salt)", self.plain)
    }
}

/// Implements a trait for each [`MerkleTreeHidingMmcs`] that can commit to rows of `F` with digests of `[W; DIGEST_ELEMS]`.
macro_rules! impl_for_mmcs {
    ($trait:ident { $($items:tt)* }) => {
        impl<F, W, P, PW, H, C, R, const N: usize, const DIGEST_ELEMS: usize, const SALT_ELEMS: usize> $trait<F>
            for MerkleTreeHidingMmcs<P, PW, H, C, R, N, DIGEST_ELEMS, SALT_ELEMS>
        where
            F: PrimeField64,
            P: PackedValue<Value = F>,
            W: Copy + Eq + 'static,
            PW: PackedValue<Value = W>,
            H: CryptographicHasher<F, [W; DIGEST_ELEMS]> + CryptographicHasher<P, [PW; DIGEST_ELEMS]> + Sync,
            C: PseudoCompressionFunction<[W; DIGEST_ELEMS], N>
                + PseudoCompressionFunction<[PW; DIGEST_ELEMS], N>
                + Sync,
            R: CryptoRng + SeedableRng + Send,
            [W; DIGEST_ELEMS]: Serialize + for<'de> Deserialize<'de>,
            StandardUniform: Distribution<F>,
        {
            $($items)*
        }
    };
}

impl_for_mmcs! { Mmcs {
    type ProverData<M> = ProverData<F, HorizontalPair<M, RowMajorMatrix<F>>, N, DIGEST_ELEMS, W>;
    type Commitment = MerkleCap<F, [W; DIGEST_ELEMS]>;
    type Proof = (Vec<Vec<F>>, Vec<[W; DIGEST_ELEMS]>);
    type MultiProof = (Vec<Vec<Vec<F>>>, PrunedMerklePaths<W, DIGEST_ELEMS>);
    type Error = MerkleTreeError;

    fn commit<M: Matrix<F>>(&self, inputs: Vec<M>) -> (Self::Commitment, Self::ProverData<M>) {
        let salts: Vec<_> = {
            // The lock ends before the hashing, which may wait for other threads.
            let mut generator = self.lock_generator();
            inputs
                .iter()
                .map(|matrix| RowMajorMatrix::rand(&mut *generator, matrix.height(), SALT_ELEMS))
                .collect()
        };
        let (_scope, copy) = (SecretScope::enter(), RECORDED_SALTS.with_borrow(Option::is_some).then(|| salts.clone()));
        let salted = inputs.into_iter().zip(salts).map(|(matrix, salts)| HorizontalPair::new(matrix, salts));
        let committed = self.plain.commit(salted.collect());
        if let Some(salts) = copy {
            RECORDED_SALTS.set(Some(Box::new(salts)));
        }
        committed
    }

    fn open_batch<M: Matrix<F>>(&self, index: usize, data: &Self::ProverData<M>) -> BatchOpening<F, Self> {
        let (mut rows, path) = self.plain.open_batch(index, data).unpack();
        let salts = Self::take_salts(&mut rows);
        BatchOpening::new(rows, (salts, path))
    }

    fn open_multi_batch<M: Matrix<F>>(
        &self,
        indices: &[usize],
        data: &Self::ProverData<M>,
    ) -> (Vec<Vec<Vec<F>>>, Self::MultiProof) {
        let (mut queries, paths) = self.plain.open_multi_batch(indices, data);
        let salts = queries.iter_mut().map(|rows| Self::take_salts(rows)).collect();
        (queries, (salts, paths))
    }

    fn get_matrices<'a, M: Matrix<F>>(&self, data: &'a Self::ProverData<M>) -> Vec<&'a M> {
        self.plain.get_matrices(data).into_iter().map(|salted| &salted.left).collect()
    }

    fn verify_batch(
        &self,
        commit: &Self::Commitment,
        dimensions: &[Dimensions],
        index: usize,
        opening: BatchOpeningRef<'_, F, Self>,
    ) -> Result<(), MerkleTreeError> {
        self.plain.verify_dimensions(dimensions)?;
        let opening = BatchOpeningRef::new(opening.opened_values, opening.opening_proof);
        self.verifier.verify_batch(commit, dimensions, index, opening)
    }

    fn verify_multi_batch<Row: AsRef<[F]> + PartialEq>(
        &self,
        commit: &Self::Commitment,
        dimensions: &[Dimensions],
        indices: &[usize],
        opened_values: &[Vec<Row>],
        proof: &Self::MultiProof,
    ) -> Result<(), MerkleTreeError> {
        self.plain.verify_dimensions(dimensions)?;
        self.verifier.verify_multi_batch(commit, dimensions, indices, opened_values, proof)
    }
}}

impl_for_mmcs! { GpuMmcs {
    const SALT_COLUMNS: usize = SALT_ELEMS;

    fn share(&self) -> Self {
        Self { plain: self.plain.share(), verifier: self.verifier.clone(), generator: self.generator.clone() }
    }

    fn get_engine(&self) -> hashmill::Result<Option<&Engine>> {
        self.plain.get_engine()
    }

    fn get_tree_type(&self) -> Option<(TreeHash, usize)> {
        self.plain.get_tree_type()
    }

    fn describe_tree<M>(data: &Self::ProverData<M>) -> Option<(TreeHash, usize)> {
        MerkleTreeMmcs::<P, PW, H, C, N, DIGEST_ELEMS>::describe_tree(data)
    }

    fn check_heights(&self, heights: &[usize]) -> Result<(), ShapeError> {
        self.plain.check_heights(heights)
    }

    fn convert_cap(digests: &[Digest]) -> Self::Commitment {
        MerkleTreeMmcs::<P, PW, H, C, N, DIGEST_ELEMS>::convert_cap(digests)
    }

    fn convert_proof(siblings: &[Digest], salts: Vec<Vec<Vec<u64>>>) -> Self::MultiProof {
        let convert_row = |values: Vec<u64>| values.into_iter().map(F::from_u64).collect();
        (
            salts.into_iter().map(|rows| rows.into_iter().map(convert_row).collect()).collect(),
            MerkleTreeMmcs::<P, PW, H, C, N, DIGEST_ELEMS>::convert_proof(siblings, Vec::new()),
        )
    }
}}
