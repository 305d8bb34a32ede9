//! The `Mmcs`: which hash it was given, and who builds each tree.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use hashmill::merkle::{Digest, Tree};
use hashmill::poseidon2::Instance;
use hashmill::{Engine, Error, ShapeError};
use p3_commit::{BatchOpening, BatchOpeningRef, ExtensionMmcs, Mmcs};
use p3_field::{ExtensionField, Field, PackedValue, PrimeField64};
use p3_matrix::{Dimensions, Matrix};
use p3_merkle_tree::{MerkleCap, MerkleTreeError, PrunedBatchOpening, PrunedMerklePaths};
use p3_symmetric::{CryptographicHasher, PseudoCompressionFunction};
use serde::{Deserialize, Serialize};

use crate::cap::ensure_cap_binds;
use crate::engine::{EngineChoice, prefers_upstream};
use crate::error::{ProverError, ProverResult, Unsupported};
use crate::permutation::RoundConstants;
use crate::prover_data::{AcceleratedTree, ProverData, TreeData};
use crate::recognition::recognize_hash;
use crate::tree_hash::{TreeHash, convert_digests};

/// The CPU finishes a commitment to fewer elements and digest words than this before a GPU would answer.
const MIN_GPU_WORDS: usize = 1 << 15;

/// A replacement for [`p3_merkle_tree::MerkleTreeMmcs`].
///
/// It recognises the hash and the compression that it is given by trying them. If together they
/// are a [`TreeHash`], hashmill builds the trees. Otherwise it logs a warning and Plonky3 builds them;
/// [`tree_hash`](Self::tree_hash) tells which. Plonky3 always verifies.
///
/// The trait cannot return an error, so `commit` panics where [`try_commit`](Self::try_commit) fails. Opening panics
/// on an index past the last row, as Plonky3's own type does, and if a named device has lost the tree.
///
/// It dereferences to Plonky3's type, whose methods for verifiers it thus has too.
#[derive(Clone)]
pub struct MerkleTreeMmcs<P, PW, H, C, const N: usize, const DIGEST_ELEMS: usize> {
    upstream: p3_merkle_tree::MerkleTreeMmcs<P, PW, H, C, N, DIGEST_ELEMS>,
    /// The arguments of the constructor. They are tried on first use, so that it needs no more bounds than Plonky3's.
    hash: H,
    compress: C,
    constants: Vec<RoundConstants>,
    /// The result of that, which clones share.
    tree_hash: Arc<OnceLock<Option<TreeHash>>>,
    engine: EngineChoice,
}

/// An `Mmcs` whose trees this crate's PCS types can build on a GPU by themselves: a [`MerkleTreeMmcs`], a
/// [`MerkleTreeHidingMmcs`](crate::MerkleTreeHidingMmcs), or an `ExtensionMmcs` over one.
pub trait GpuMmcs<T: Clone + Send + Sync>: Mmcs<T> {
    /// The elements of salt after each row.
    const SALT_COLUMNS: usize = 0;

    /// A clone that shares any generator with this one, and so draws nothing from it.
    #[must_use]
    fn share(&self) -> Self {
        self.clone()
    }

    /// The hash and the cap height of its trees, unless it wraps another `Mmcs` or Plonky3 builds them.
    fn get_tree_type(&self) -> Option<(TreeHash, usize)> {
        None
    }

    /// Its engine, unless it wraps another `Mmcs`.
    fn get_engine(&self) -> hashmill::Result<Option<&Engine>>;

    /// The hash and the cap height of a fresh commitment, if hashmill built it.
    fn describe_tree<M>(data: &Self::ProverData<M>) -> Option<(TreeHash, usize)>;

    /// Fails if the cap would not depend on a matrix of one of these `heights`. One that wraps another `Mmcs` leaves
    /// that check to it.
    fn check_heights(&self, _heights: &[usize]) -> Result<(), ShapeError> {
        Ok(())
    }

    /// The commitment with these digests.
    fn convert_cap(digests: &[Digest]) -> Self::Commitment;

    /// The proof with these digests. `salts` has the canonical values for each query and each matrix, if it has any.
    fn convert_proof(siblings: &[Digest], salts: Vec<Vec<Vec<u64>>>) -> Self::MultiProof;
}

impl<P, PW, H, C, const N: usize, const DIGEST_ELEMS: usize> MerkleTreeMmcs<P, PW, H, C, N, DIGEST_ELEMS> {
    /// As Plonky3's constructor. Each commitment goes where [`Engine::global`] puts it.
    pub fn new(hash: H, compress: C, cap_height: usize) -> Self
    where
        H: Clone,
        C: Clone,
    {
        Self::with_round_constants(hash, compress, cap_height, &[])
    }

    /// As [`new`](Self::new), for permutations that have other round constants than Plonky3's default ones.
    /// `constants` has those of the hash, of the compression or of both, in any order.
    pub fn with_round_constants(hash: H, compress: C, cap_height: usize, constants: &[RoundConstants]) -> Self
    where
        H: Clone,
        C: Clone,
    {
        Self {
            upstream: p3_merkle_tree::MerkleTreeMmcs::new(hash.clone(), compress.clone(), cap_height),
            hash,
            compress,
            constants: constants.to_vec(),
            tree_hash: Arc::default(),
            engine: EngineChoice::default(),
        }
    }

    /// Sends commitments to `engine`, and keeps to its number of threads.
    ///
    /// If the engine names a device on which this hash can never run, every commitment and proof fails.
    /// [`try_with_engine`](Self::try_with_engine) returns that error at once.
    #[must_use]
    pub fn with_engine(self, engine: Arc<Engine>) -> Self {
        Self { engine: EngineChoice::new(&engine), ..self }
    }

    /// Levels between the root and the commitment.
    pub const fn cap_height(&self) -> usize {
        self.upstream.cap_height()
    }

    /// As Plonky3's: the rows at `indices`, and one proof for them all.
    pub fn open_batch_pruned<F, W, M>(
        &self,
        indices: &[usize],
        data: &<Self as Mmcs<F>>::ProverData<M>,
    ) -> PrunedBatchOpening<F, W, DIGEST_ELEMS>
    where
        F: Clone + Send + Sync,
        M: Matrix<F>,
        Self: Mmcs<F, MultiProof = PrunedMerklePaths<W, DIGEST_ELEMS>>,
    {
        let (opened_values, pruned_proof) = self.open_multi_batch(indices, data);
        PrunedBatchOpening { opened_values, pruned_proof }
    }

    /// Rejects an opening of matrices of which the cap does not bind one.
    pub(crate) fn verify_dimensions(&self, dimensions: &[Dimensions]) -> Result<(), MerkleTreeError> {
        ensure_cap_binds::<N>(dimensions.iter().map(|each| each.height), self.cap_height()).map_err(|error| {
            tracing::warn!("an opening is rejected, since {error}");
            MerkleTreeError::CapMismatch
        })
    }
}

impl<P, PW, H, C, const N: usize, const DIGEST_ELEMS: usize> MerkleTreeMmcs<P, PW, H, C, N, DIGEST_ELEMS>
where
    P: PackedValue<Value: PrimeField64>,
    PW: PackedValue,
    H: CryptographicHasher<P::Value, [PW::Value; DIGEST_ELEMS]>,
    C: PseudoCompressionFunction<[PW::Value; DIGEST_ELEMS], N>,
{
    /// As [`with_engine`](Self::with_engine), but fails if the engine names a device that cannot be used.
    pub fn try_with_engine(self, engine: Arc<Engine>) -> Result<Self, ProverError> {
        if self.tree_hash().is_none() {
            Unsupported::Hash.ensure_fallback_allowed(&engine)?;
        }
        Ok(self.with_engine(engine))
    }

    /// The hash that hashmill builds the trees with, or `None` if Plonky3 builds them.
    pub fn tree_hash(&self) -> Option<TreeHash> {
        // The hashes are tried outside the cell's lock, since they are the user's code.
        self.tree_hash.get().copied().unwrap_or_else(|| {
            let recognized = recognize_hash(&Engine::cpu_only(), &self.hash, &self.compress, &self.constants);
            if recognized.is_none() {
                tracing::warn!("this configuration is left to Plonky3, since {}", Unsupported::Hash);
            }
            *self.tree_hash.get_or_init(|| recognized)
        })
    }

    /// The instance that hashmill builds the trees with, if they are Poseidon2's.
    pub fn instance(&self) -> Option<Instance> {
        self.tree_hash()?.instance()
    }

    fn select_engine<F: PrimeField64, M: Matrix<F>>(&self, matrices: &[M]) -> hashmill::Result<Engine> {
        // A tree of one row is a single hash, which no device shortens.
        if matrices.iter().all(|matrix| matrix.height() == 1) {
            return Ok(Engine::cpu_only());
        }
        let count_words = |matrix: &M| {
            matrix.height().saturating_mul(matrix.width() + size_of::<Digest>() / size_of::<u32>())
        };
        self.engine
            .select_for_job(matrices.iter().map(count_words).fold(0, usize::saturating_add) < MIN_GPU_WORDS)
    }

    /// The tree over `matrices`, or `None` if Plonky3 is to build it or to refuse their heights.
    fn build_tree<F: PrimeField64, M: Matrix<F>>(
        &self,
        engine: &Engine,
        matrices: &[M],
    ) -> ProverResult<Option<Tree<TreeHash>>> {
        let Some(hash) = self.tree_hash() else {
            return Unsupported::Hash.ensure_fallback_allowed(engine).map(|()| None);
        };
        // Plonky3 cannot take every cap from other heights, and a tree of one row shows its hash to the PCS.
        let is_even = matrices.iter().all(|matrix| matrix.height().is_power_of_two())
            && matrices.iter().any(|matrix| matrix.height() > 1);
        if is_even && hash.is_blake3_or_sha256() && prefers_upstream::<F>(engine) {
            return Ok(None);
        }
        match hash.build_tree(engine, matrices) {
            Ok(tree) => Ok(Some(tree)),
            Err(Error::Shape(_)) => Ok(None),
            Err(error) if engine.get_required_device().is_some() => Err(error.into()),
            Err(error) => {
                tracing::warn!("Plonky3 builds a tree, since {error}");
                Ok(None)
            }
        }
    }
}

/// Implements the trait, or inherent methods, for each [`MerkleTreeMmcs`] that can commit to rows of `F` with digests of
/// `[W; DIGEST_ELEMS]`.
macro_rules! impl_for_mmcs {
    ($($trait:ident)? { $($items:tt)* }) => {
        impl<F, W, P, PW, H, C, const N: usize, const DIGEST_ELEMS: usize> $($trait<F> for)?
            MerkleTreeMmcs<P, PW, H, C, N, DIGEST_ELEMS>
        where
            F: PrimeField64,
            W: Copy + Eq + 'static,
            P: PackedValue<Value = F>,
            PW: PackedValue<Value = W>,
            H: CryptographicHasher<F, [W; DIGEST_ELEMS]> + CryptographicHasher<P, [PW; DIGEST_ELEMS]> + Sync,
            C: PseudoCompressionFunction<[W; DIGEST_ELEMS], N>
                + PseudoCompressionFunction<[PW; DIGEST_ELEMS], N>
                + Sync,
            [W; DIGEST_ELEMS]: Serialize + for<'de> Deserialize<'de>,
        {
            $($items)*
        }
    };
}

impl_for_mmcs! { {
    /// As `commit`, but returns an error if the cap would not bind the shortest matrix, or if a named device cannot
    /// do the work. Heights that fit no tree still panic, as they do in Plonky3.
    #[allow(clippy::type_complexity, reason = "the result of `Mmcs::commit`")]
    pub fn try_commit<M: Matrix<F>>(
        &self,
        inputs: Vec<M>,
    ) -> Result<(MerkleCap<F, [W; DIGEST_ELEMS]>, ProverData<F, M, N, DIGEST_ELEMS, W>), ProverError> {
        let (_span, cap_height) =
            (tracing::debug_span!("build merkle tree", matrices = inputs.len()).entered(), self.cap_height());
        ensure_cap_binds::<N>(inputs.iter().map(Matrix::height), cap_height)?;
        let engine = self.select_engine(&inputs)?;
        let Some(tree) = self.build_tree(&engine, &inputs)? else {
            let (cap, tree) = self.upstream.commit(inputs);
            return Ok((cap, ProverData { tree: TreeData::Upstream(tree), cap_height }));
        };
        let tree = AcceleratedTree::new(inputs, tree);
        let cap = convert_digests(&tree.gather_digests(&tree.list_cap_slots(cap_height), &engine)?);
        Ok((MerkleCap::new(cap), ProverData { tree: TreeData::Accelerated(tree), cap_height }))
    }
}}

impl<P, PW, H, C, const N: usize, const DIGEST_ELEMS: usize> fmt::Debug
    for MerkleTreeMmcs<P, PW, H, C, N, DIGEST_ELEMS>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MerkleTreeMmcs({:?}, cap height {})", self.tree_hash, self.cap_height())
    }
}

impl<P, PW, H, C, const N: usize, const DIGEST_ELEMS: usize> Deref
    for MerkleTreeMmcs<P, PW, H, C, N, DIGEST_ELEMS>
{
    type Target = p3_merkle_tree::MerkleTreeMmcs<P, PW, H, C, N, DIGEST_ELEMS>;

    fn deref(&self) -> &Self::Target {
        &self.upstream
    }
}

impl_for_mmcs! { Mmcs {
    type ProverData<M> = ProverData<F, M, N, DIGEST_ELEMS, W>;
    type Commitment = MerkleCap<F, [W; DIGEST_ELEMS]>;
    type Proof = Vec<[W; DIGEST_ELEMS]>;
    type MultiProof = PrunedMerklePaths<W, DIGEST_ELEMS>;
    type Error = MerkleTreeError;

    fn commit<M: Matrix<F>>(&self, inputs: Vec<M>) -> (Self::Commitment, Self::ProverData<M>) {
        self.try_commit(inputs).unwrap_or_else(|error| panic!("the commitment failed: {error}"))
    }

    fn open_batch<M: Matrix<F>>(&self, index: usize, data: &Self::ProverData<M>) -> BatchOpening<F, Self> {
        let (rows, path) = match &data.tree {
            TreeData::Upstream(tree) => self.upstream.open_batch(index, tree).unpack(),
            TreeData::Accelerated(_) => {
                let (mut rows, proof) = self.open_multi_batch(&[index], data);
                (rows.remove(0), proof.sibling_hashes)
            }
        };
        BatchOpening::new(rows, path)
    }

    fn open_multi_batch<M: Matrix<F>>(
        &self,
        indices: &[usize],
        data: &Self::ProverData<M>,
    ) -> (Vec<Vec<Vec<F>>>, Self::MultiProof) {
        match &data.tree {
            TreeData::Upstream(tree) => self.upstream.open_multi_batch(indices, tree),
            TreeData::Accelerated(tree) => {
                let slots = tree.list_proof_slots(indices, self.cap_height());
                let siblings = self.engine.get().and_then(|engine| tree.gather_digests(&slots, engine));
                let siblings = siblings.unwrap_or_else(|error| panic!("the opening failed: {error}"));
                (
                    indices.iter().map(|&index| tree.get_rows(index)).collect(),
                    Self::convert_proof(&siblings, Vec::new()),
                )
            }
        }
    }

    fn get_matrices<'a, M: Matrix<F>>(&self, data: &'a Self::ProverData<M>) -> Vec<&'a M> {
        match &data.tree {
            TreeData::Upstream(tree) => self.upstream.get_matrices(tree),
            TreeData::Accelerated(tree) => tree.matrices.iter().collect(),
        }
    }

    fn verify_batch(
        &self,
        commit: &Self::Commitment,
        dimensions: &[Dimensions],
        index: usize,
        opening: BatchOpeningRef<'_, F, Self>,
    ) -> Result<(), MerkleTreeError> {
        self.verify_dimensions(dimensions)?;
        self.upstream.verify_batch(
            commit,
            dimensions,
            index,
            BatchOpeningRef::new(opening.opened_values, opening.opening_proof),
        )
    }

    fn verify_multi_batch<R: AsRef<[F]> + PartialEq>(
        &self,
        commit: &Self::Commitment,
        dimensions: &[Dimensions],
        indices: &[usize],
        opened_values: &[Vec<R>],
        proof: &Self::MultiProof,
    ) -> Result<(), MerkleTreeError> {
        self.verify_dimensions(dimensions)?;
        self.upstream.verify_multi_batch(commit, dimensions, indices, opened_values, proof)
    }
}}

impl_for_mmcs! { GpuMmcs {
    fn get_engine(&self) -> hashmill::Result<Option<&Engine>> {
        self.engine.get().map(Some)
    }

    fn get_tree_type(&self) -> Option<(TreeHash, usize)> {
        Some((self.tree_hash()?, self.cap_height()))
    }

    fn describe_tree<M>(data: &Self::ProverData<M>) -> Option<(TreeHash, usize)> {
        Some((data.tree()?.instance(), data.cap_height))
    }

    fn check_heights(&self, heights: &[usize]) -> Result<(), ShapeError> {
        ensure_cap_binds::<N>(heights.iter().copied(), self.cap_height())
    }

    fn convert_cap(digests: &[Digest]) -> Self::Commitment {
        MerkleCap::new(convert_digests(digests))
    }

    fn convert_proof(siblings: &[Digest], _: Vec<Vec<Vec<u64>>>) -> Self::MultiProof {
        PrunedMerklePaths { sibling_hashes: convert_digests(siblings) }
    }
}}

impl<F: Field, EF: ExtensionField<F>, Inner: GpuMmcs<F>> GpuMmcs<EF> for ExtensionMmcs<F, EF, Inner> {
    const SALT_COLUMNS: usize = Inner::SALT_COLUMNS;

    fn get_engine(&self) -> hashmill::Result<Option<&Engine>> {
        Ok(None)
    }

    fn describe_tree<M>(data: &Self::ProverData<M>) -> Option<(TreeHash, usize)> {
        Inner::describe_tree(data)
    }

    fn convert_cap(digests: &[Digest]) -> Self::Commitment {
        Inner::convert_cap(digests)
    }

    fn convert_proof(siblings: &[Digest], salts: Vec<Vec<Vec<u64>>>) -> Self::MultiProof {
        Inner::convert_proof(siblings, salts)
    }
}
