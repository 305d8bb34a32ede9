//! Committing to matrices and to FRI's vectors.

use std::sync::Arc;

use hashmill_error::{Result, ShapeError};
use hashmill_field::PrimeField;
use hashmill_hash::{Digest, MerkleHasher};
use hashmill_matrix::{Cells, DeviceMatrix, STAGED_ELEMENTS};
use hashmill_merkle::{CommitInput, CommitPipeline, Tree, extend};
use hashmill_poly::ntt::NttField;

use crate::session::ProverSession;
use crate::vector::DeviceVector;

/// How trees are hashed, and where they are cut off.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TreeConfig<F> {
    /// The hash.
    pub hasher: Arc<dyn MerkleHasher<Field = F>>,
    /// The number of levels between the root and the cap. A shallower tree has its leaves for a cap.
    pub cap_height: usize,
    /// Whether they are [lifted](Self::lifted).
    pub is_lifted: bool,
}

impl<F: PrimeField> TreeConfig<F> {
    /// Trees of `hasher` with a cap of `2^cap_height` nodes.
    pub fn new(hasher: impl MerkleHasher<Field = F> + 'static, cap_height: usize) -> Self {
        Self { hasher: Arc::new(hasher), cap_height, is_lifted: false }
    }

    /// The same as lifted trees, which Miden uses. A byte hash or Poseidon2 over Goldilocks can build them.
    ///
    /// Their leaves are in natural order, and leaf `i` absorbs row `i mod n` in natural order of each matrix of `n` rows,
    /// shortest first. The matrices themselves stay in the committed order. A sponge that overwrites its state pads each
    /// row with zeros to whole blocks. Any other hash is chained: from 32 zero bytes, the state becomes the hash of
    /// itself followed by the next row.
    #[must_use]
    pub fn lifted(self) -> Self {
        Self { is_lifted: true, ..self }
    }
}

/// Matrices and their Merkle tree, on a device. Clones share both.
#[derive(Clone, Debug)]
pub struct Commitment<F: PrimeField> {
    matrices: Vec<DeviceMatrix<F::Word>>,
    pub(crate) salts: Vec<DeviceMatrix<F::Word>>,
    pub(crate) tree: Arc<Tree<()>>,
    pub(crate) is_lifted: bool,
}

impl<F: PrimeField> Commitment<F> {
    /// The matrices, in the order of the inputs that are not salts.
    pub fn matrices(&self) -> &[DeviceMatrix<F::Word>] {
        &self.matrices
    }

    /// The level of the tree that is published.
    pub fn cap(&self) -> &[Digest] {
        self.tree.cap()
    }

    /// The number of levels between the root and the leaves.
    pub fn depth(&self) -> usize {
        self.tree.depth()
    }

    /// The bytes that it holds on its device.
    pub fn bytes(&self) -> u64 {
        self.matrices.iter().chain(&self.salts).map(DeviceMatrix::bytes).sum::<u64>()
            + (2 * self.tree.rows() * size_of::<Digest>()) as u64
    }
}

impl<F: NttField> ProverSession<'_, F> {
    /// Computes the matrices that `inputs` describe, and one tree over them. Waits for the stream.
    ///
    /// Unless the tree is [lifted](TreeConfig::lifted), matrices of one height are hashed as one long row, in their order.
    /// A shorter one enters at the level of its height, as `compress(node, hash(row))`. It is an error if that level is
    /// above the cap.
    pub fn commit(self, trees: &TreeConfig<F>, inputs: &[CommitInput<'_, F>]) -> Result<Commitment<F>> {
        inputs.iter().try_for_each(|input| Self::ensure_encoding(input.matrix()))?;
        let on_host =
            inputs.iter().map(CommitInput::matrix).filter(|each| !matches!(each.cells(), Cells::Device(_)));
        let is_large = on_host.map(|each| each.rows() * each.columns()).sum::<usize>() > STAGED_ELEMENTS;
        let _permit =
            is_large.then(|| self.gpu.acquire_upload_permit(self.runtime.cancellation())).transpose()?;
        let pipeline = CommitPipeline::new(self.runtime, self.gpu, self.stream, &*trees.hasher)?;
        let (matrices, tree) = if trees.is_lifted {
            let heights = inputs.iter().map(CommitInput::count_output_rows).collect::<Result<Vec<_>>>()?;
            pipeline.commit_lifted(&heights, trees.cap_height, |index| self.materialize(&[inputs[index]]))?
        } else {
            pipeline.commit_and_keep(inputs, trees.cap_height)?
        };
        let (salts, matrices): (Vec<_>, Vec<_>) =
            inputs.iter().zip(matrices).partition(|(input, _)| input.is_salt());
        let [salts, matrices] =
            [salts, matrices].map(|pairs| pairs.into_iter().map(|(_, matrix)| matrix).collect());
        Ok(Commitment { matrices, salts, tree: Arc::new(tree), is_lifted: trees.is_lifted })
    }

    /// The column-major matrix that has those of `inputs` side by side, without a tree. Their heights are equal.
    pub fn materialize(self, inputs: &[CommitInput<'_, F>]) -> Result<DeviceMatrix<F::Word>> {
        inputs.iter().try_for_each(|input| Self::ensure_encoding(input.matrix()))?;
        extend(self.runtime, self.gpu, self.stream, self.config.field(), inputs)
    }

    /// Builds the tree over a `matrix` that is on the device, without copying it. Waits for the stream.
    pub fn commit_matrix(
        self,
        trees: &TreeConfig<F>,
        matrix: DeviceMatrix<F::Word>,
    ) -> Result<Commitment<F>> {
        self.runtime.cancellation().check()?;
        let pipeline = CommitPipeline::new(self.runtime, self.gpu, self.stream, &*trees.hasher)?;
        let tree = if trees.is_lifted {
            pipeline.commit_lifted(&[matrix.rows()], trees.cap_height, |_| Ok(matrix.clone()))?.1
        } else {
            pipeline.commit_in_place(&matrix.as_matrix()?, trees.cap_height)?
        };
        Ok(Commitment {
            matrices: vec![matrix],
            salts: Vec::new(),
            tree: Arc::new(tree),
            is_lifted: trees.is_lifted,
        })
    }

    /// Builds the tree over `values`, in rows of `2^log_arity` elements. Waits for the stream.
    pub fn commit_vector(
        self,
        trees: &TreeConfig<F>,
        values: &DeviceVector<F>,
        log_arity: usize,
    ) -> Result<Commitment<F>> {
        self.commit_matrix(trees, self.view_vector(values, log_arity)?)
    }

    /// The row-major matrix that has `2^log_arity` elements of `values` in each row, with a column for each coefficient.
    pub fn view_vector(self, values: &DeviceVector<F>, log_arity: usize) -> Result<DeviceMatrix<F::Word>> {
        let log_len = self.config.get_log_rows(values.len())?;
        ShapeError::ensure_within("the logarithm of an arity", 0, log_len as usize, log_arity)?;
        values.to_matrix(1 << log_arity)
    }
}
