//! What the `Mmcs` keeps of a commitment, and the parts of it that Plonky3's proofs hold.

use std::sync::{Arc, OnceLock};

use hashmill::merkle::{Digest, Tree, list_sibling_slots};

use hashmill::{Engine, Result};
use p3_field::PrimeField64;
use p3_matrix::Matrix;
use p3_merkle_tree::MerkleTree;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::tree_hash::TreeHash;

/// The committed matrices and their tree, which stays on the device that built it. Clones share the tree. A digest is
/// `[W; DIGEST_ELEMS]`.
///
/// It is serialised without the tree, which the CPU builds again when it is read. Those bytes are not the
/// ones of Plonky3's `MerkleTree`.
#[derive(Clone, Debug)]
pub struct ProverData<F, M, const N: usize, const DIGEST_ELEMS: usize, W = F> {
    pub(crate) tree: TreeData<F, W, M, N, DIGEST_ELEMS>,
    pub(crate) cap_height: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum TreeData<F, W, M, const N: usize, const DIGEST_ELEMS: usize> {
    Accelerated(AcceleratedTree<M>),
    Upstream(MerkleTree<F, W, M, N, DIGEST_ELEMS>),
}

impl<F, W, M, const N: usize, const DIGEST_ELEMS: usize> ProverData<F, M, N, DIGEST_ELEMS, W> {
    /// The tree, if hashmill built it.
    pub fn tree(&self) -> Option<&Tree<TreeHash>> {
        if let TreeData::Accelerated(accelerated) = &self.tree { Some(&accelerated.tree) } else { None }
    }
}

/// Format 1. The order and the serialised names of the variants are a part of it.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Saved")]
enum Stored<Matrices, UpstreamTree> {
    /// `instance` and `constants` are those of [`TreeHash::to_stored`].
    #[serde(rename = "Milled")]
    Accelerated { instance: String, constants: [Vec<u32>; 2], cap_height: usize, matrices: Matrices },
    #[serde(rename = "Stock")]
    Upstream(UpstreamTree),
}

impl<F, W, M: Serialize, const N: usize, const DIGEST_ELEMS: usize> Serialize
    for ProverData<F, M, N, DIGEST_ELEMS, W>
where
    MerkleTree<F, W, M, N, DIGEST_ELEMS>: Serialize,
{
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let stored = match &self.tree {
            TreeData::Upstream(tree) => Stored::Upstream(tree),
            TreeData::Accelerated(AcceleratedTree { matrices, tree, .. }) => {
                let (instance, constants) = tree.instance().to_stored();
                Stored::Accelerated { instance, constants, cap_height: self.cap_height, matrices }
            }
        };
        stored.serialize(serializer)
    }
}

impl<'de, F, W, M, const N: usize, const DIGEST_ELEMS: usize> Deserialize<'de>
    for ProverData<F, M, N, DIGEST_ELEMS, W>
where
    F: PrimeField64,
    W: 'static,
    M: Matrix<F> + Deserialize<'de>,
    MerkleTree<F, W, M, N, DIGEST_ELEMS>: Deserialize<'de>,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        match Stored::<Vec<M>, _>::deserialize(deserializer)? {
            // Only a fresh commitment is asked for its cap height.
            Stored::Upstream(tree) => Ok(Self { tree: TreeData::Upstream(tree), cap_height: 0 }),
            Stored::Accelerated { instance, constants, cap_height, matrices } => {
                let hash = TreeHash::from_stored(&instance, &constants).map_err(D::Error::custom)?;
                if !hash.has_types::<F, W, DIGEST_ELEMS>() {
                    return Err(D::Error::custom(format!(
                        "a tree of {instance} has other field or digest types than the requested ones"
                    )));
                }
                let tree = hash.build_tree(&Engine::cpu_only(), &matrices).map_err(D::Error::custom)?;
                Ok(Self { tree: TreeData::Accelerated(AcceleratedTree::new(matrices, tree)), cap_height })
            }
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct AcceleratedTree<M> {
    pub matrices: Vec<M>,
    tree: Arc<Tree<TreeHash>>,
    /// Built on the host if the device that holds `tree` is lost.
    rebuilt: Arc<OnceLock<Tree<TreeHash>>>,
}

impl<M> AcceleratedTree<M> {
    pub fn new(matrices: Vec<M>, tree: Tree<TreeHash>) -> Self {
        Self { matrices, tree: Arc::new(tree), rebuilt: Arc::default() }
    }

    /// The heap's slots at the cap's level, or else its leaves.
    pub fn list_cap_slots(&self, cap_height: usize) -> Vec<usize> {
        let len = 1 << cap_height.min(self.tree.depth());
        (len..2 * len).collect()
    }

    /// The slots that a proof of the rows at `indices` holds.
    pub fn list_proof_slots(&self, indices: &[usize], cap_height: usize) -> Vec<usize> {
        let height = self.tree.rows();
        assert!(indices.iter().all(|&index| index < height), "an index is out of bounds for height {height}");
        list_sibling_slots(indices, self.tree.depth(), cap_height)
    }

    /// Each matrix's row on the path from leaf `index`.
    pub fn get_rows<F: PrimeField64>(&self, index: usize) -> Vec<Vec<F>>
    where
        M: Matrix<F>,
    {
        let get_row = |matrix: &M| {
            let halvings = self.tree.depth() - matrix.height().next_power_of_two().ilog2() as usize;
            matrix.row(index >> halvings).map_or_else(Vec::new, |row| row.into_iter().collect())
        };
        self.matrices.iter().map(get_row).collect()
    }

    /// The digests in `slots`, in one transfer. If that fails and `engine` permits it, the CPU rebuilds the tree.
    pub fn gather_digests<F: PrimeField64>(&self, slots: &[usize], engine: &Engine) -> Result<Vec<Digest>>
    where
        M: Matrix<F>,
    {
        let digests = match slots {
            [] => Ok(Vec::new()),
            [1] => Ok(vec![self.tree.root()]),
            _ => self.rebuilt.get().unwrap_or(&self.tree).gather(slots),
        };
        match digests {
            Err(error) if engine.get_required_device().is_none() => {
                tracing::warn!("CPU fallback: rebuilding a tree, since {error}");
                let tree = self.tree.instance().build_tree(&engine.on_cpu(), &self.matrices)?;
                self.rebuilt.get_or_init(|| tree).gather(slots)
            }
            digests => digests,
        }
    }
}
