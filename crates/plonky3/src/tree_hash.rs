//! The hashes that hashmill builds Plonky3's trees with, and their digests in Plonky3's types.

use std::any::Any;

use hashmill::merkle::{AnyHasher, Digest, DigestFormat, SharedHasher, Tree, TreeInstance};
use hashmill::poly::RootsOfUnity;
use hashmill::poseidon2::Instance;
use hashmill::stark::TreeConfig;
use hashmill::{Engine, Field, Result, ShapeError};
use p3_field::PrimeField64;
use p3_matrix::Matrix;

use crate::field::{KernelField, WideField, from_words, is_same_type, with_kernel_field};
use crate::rows::JoinedRows;

/// The field and the hash of an `Mmcs` whose trees hashmill builds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TreeHash(pub TreeInstance);

impl TreeHash {
    /// The instance, if it is a Poseidon2 over a 31-bit field.
    pub fn instance(self) -> Option<Instance> {
        if let TreeInstance::Poseidon2(instance) = self.0 { Some(instance) } else { None }
    }

    /// Whether it is BLAKE3 or a form of SHA-256, in any field.
    pub(crate) fn is_blake3_or_sha256(self) -> bool {
        ["blake3", "sha256"].iter().any(|hash| self.0.name().contains(hash))
    }

    /// What builds its trees, if they are over `field`.
    fn get_hasher<K: KernelField>(self, field: K) -> Option<SharedHasher<K>> {
        let any_hasher = self.0.hasher();
        let hasher: &dyn Any = match &any_hasher {
            AnyHasher::Monty31(hasher) => hasher,
            AnyHasher::Goldilocks(hasher) => hasher,
        };
        hasher.downcast_ref::<SharedHasher<K>>().filter(|hasher| hasher.roots().field() == field).cloned()
    }

    /// Whether it hashes rows of `F` to digests of the type `[W; DIGEST_ELEMS]`.
    pub(crate) fn has_types<F: PrimeField64, W: 'static, const DIGEST_ELEMS: usize>(self) -> bool {
        let has_digest_words = match self.0.digest_format() {
            DigestFormat::Bytes => is_same_type::<W, u8>() || is_same_type::<W, u64>(),
            _ => is_same_type::<W, F>(),
        };
        has_digest_words
            && size_of::<[W; DIGEST_ELEMS]>() == size_of::<Digest>()
            && with_kernel_field!(F, K => K::from_upstream::<F>().and_then(|field| self.get_hasher(field)).is_some())
    }

    /// Its trees over `field`, or `None` if it hashes another field.
    pub(crate) fn create_tree_config<K: KernelField>(
        self,
        field: K,
        cap_height: usize,
    ) -> Option<TreeConfig<K>> {
        Some(TreeConfig::new(self.get_hasher(field)?, cap_height))
    }

    /// The tree over `matrices`, in any order of heights.
    pub(crate) fn build_tree<F: PrimeField64, M: Matrix<F>>(
        self,
        engine: &Engine,
        matrices: &[M],
    ) -> Result<Tree<Self>> {
        with_kernel_field!(F, K => {
            let hasher = K::from_upstream::<F>().and_then(|field| self.get_hasher(field));
            let joined = JoinedRows::<K, F, M>::group_by_height(matrices);
            let views = joined.iter().map(JoinedRows::to_matrix).collect::<Result<Vec<_>>>()?;
            Ok(engine.commit_mixed(hasher.ok_or(ShapeError::NotMontgomery)?, &views)?.with_instance(self))
        })
    }

    /// A name, and the round constants for rows and for nodes, which are empty for a byte hash.
    ///
    /// Over Goldilocks the name is that of both permutations with a slash between them, and each constant is its low
    /// half and then its high half.
    pub(crate) fn to_stored(self) -> (String, [Vec<u32>; 2]) {
        match self.0 {
            TreeInstance::Poseidon2(instance) => (
                instance.named().name().into(),
                [instance, instance.for_nodes()].map(Instance::round_constants),
            ),
            #[cfg(feature = "goldilocks")]
            TreeInstance::Goldilocks(instance) => {
                let split = |constant: &u64| [*constant as u32, (constant >> 32) as u32];
                let constants = [instance.rows, instance.nodes]
                    .map(|each| each.round_constants().iter().flat_map(split).collect());
                (
                    format!("goldilocks{}/goldilocks{}", instance.rows.width(), instance.nodes.width()),
                    constants,
                )
            }
            named => (named.name().into(), Default::default()),
        }
    }

    /// The inverse of [`to_stored`](Self::to_stored).
    pub(crate) fn from_stored(name: &str, [rows, nodes]: &[Vec<u32>; 2]) -> Result<Self> {
        let (rows_name, nodes_name) = name.split_once('/').unwrap_or((name, name));
        Ok(Self(match (rows_name.parse()?, nodes_name.parse::<TreeInstance>()?) {
            (TreeInstance::Poseidon2(named), _) => named.with_round_constants(rows, nodes)?.into(),
            #[cfg(feature = "goldilocks")]
            (TreeInstance::Goldilocks(for_rows), TreeInstance::Goldilocks(for_nodes)) => {
                let join = |halves: &[u32]| -> Vec<u64> {
                    halves
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&[low, high]| u64::from(high) << 32 | u64::from(low))
                        .collect()
                };
                let rows = for_rows.rows.with_round_constants(&join(rows))?;
                hashmill::poseidon2::GoldilocksInstance {
                    rows,
                    nodes: for_nodes.nodes.with_round_constants(&join(nodes))?,
                }
                .into()
            }
            (named, _) => named,
        }))
    }
}

/// `digests` in the types that their [`TreeHash`] has.
pub(crate) fn convert_digests<W: Copy + 'static, const DIGEST_ELEMS: usize>(
    digests: &[Digest],
) -> Vec<[W; DIGEST_ELEMS]> {
    let lanes = || -> Vec<u64> { digests.iter().flat_map(|digest| digest.to_u64s()).collect() };
    let words: Box<dyn Any> = match size_of::<W>() {
        1 => Box::new(digests.iter().flat_map(|digest| digest.to_bytes()).collect::<Vec<u8>>()),
        4 => {
            Box::new(from_words::<Field, W>(&digests.iter().flat_map(|digest| digest.0).collect::<Vec<_>>()))
        }
        _ if is_same_type::<W, u64>() => Box::new(lanes()),
        _ => Box::new(from_words::<WideField, W>(
            &lanes().into_iter().map(hashmill::LaneWord::truncate).collect::<Vec<_>>(),
        )),
    };
    let words: &Vec<W> = words.downcast_ref().expect("a recognised hash has one of these digest types");
    words.as_chunks().0.to_vec()
}
