//! Finding out which of hashmill's hashes a hash and a compression are, by trying them.

use hashmill::Engine;
use hashmill::merkle::TreeInstance;
use hashmill::poseidon2::Instance;
use p3_field::PrimeField64;
use p3_matrix::dense::RowMajorMatrix;
use p3_symmetric::{CryptographicHasher, PseudoCompressionFunction};

use crate::permutation::{RoundConstants, record_round_constants};
use crate::tree_hash::{TreeHash, convert_digests};

/// Each instance like the 31-bit `named` one in which one or both permutations have `given` constants.
fn list_monty31_variants(named: Instance, given: &[RoundConstants]) -> Vec<TreeInstance> {
    let list_choices = |instance: Instance| -> Vec<Vec<u32>> {
        let narrow = |constants: &RoundConstants| {
            constants.0.iter().map(|&constant| constant.try_into().ok()).collect()
        };
        given
            .iter()
            .filter_map(narrow)
            .chain((!given.is_empty()).then(|| instance.round_constants()))
            .collect()
    };
    let (for_rows, for_nodes) = (list_choices(named), list_choices(named.for_nodes()));
    let pairs = for_rows.iter().flat_map(|rows| for_nodes.iter().map(move |nodes| (rows, nodes)));
    pairs.filter_map(|(rows, nodes)| Some(named.with_round_constants(rows, nodes).ok()?.into())).collect()
}

/// `named`, and each instance that hashes rows at its width and may have `given` constants.
pub(crate) fn list_variants(
    named: TreeInstance,
    given: &[RoundConstants],
) -> impl Iterator<Item = TreeInstance> {
    let list_others = move || match named {
        TreeInstance::Poseidon2(named) => list_monty31_variants(named, given),
        #[cfg(feature = "goldilocks")]
        TreeInstance::Goldilocks(named) => {
            use hashmill::poseidon2::{GoldilocksInstance, GoldilocksPermutation as Permutation};
            let list_choices = |default: Permutation| {
                given
                    .iter()
                    .filter_map(move |constants| default.with_round_constants(&constants.0).ok())
                    .chain([default])
            };
            let list_nodes =
                || [Permutation::WIDTH_8, Permutation::WIDTH_12].into_iter().flat_map(list_choices);
            let pairs = list_choices(named.rows)
                .flat_map(|rows| list_nodes().map(move |nodes| GoldilocksInstance { rows, nodes }));
            pairs.map(Into::into).collect()
        }
        _ => Vec::new(),
    };
    [named].into_iter().chain(std::iter::once_with(list_others).flatten())
}

/// The hash that gives the same root for two rows. Their length takes a sponge of any rate
/// through whole blocks and a short one.
pub(crate) fn recognize_hash<
    F: PrimeField64,
    W: Copy + Eq + 'static,
    const N: usize,
    const DIGEST_ELEMS: usize,
>(
    cpu: &Engine,
    hash: &impl CryptographicHasher<F, [W; DIGEST_ELEMS]>,
    compress: &impl PseudoCompressionFunction<[W; DIGEST_ELEMS], N>,
    given: &[RoundConstants],
) -> Option<TreeHash> {
    const COLUMNS: usize = 43;
    let elements: Vec<F> = F::GENERATOR.powers().take(2 * COLUMNS).collect();
    let (root, mut constants) = record_round_constants(|| {
        compress
            .compress(std::array::from_fn(|row| hash.hash_slice(&elements[row % 2 * COLUMNS..][..COLUMNS])))
    });
    constants.extend_from_slice(given);
    let matrices = [RowMajorMatrix::new(elements, COLUMNS)];
    let has_types = |&named: &TreeInstance| N == 2 && TreeHash(named).has_types::<F, W, DIGEST_ELEMS>();
    let named = TreeInstance::list_named().into_iter().filter(has_types);
    named.flat_map(|named| list_variants(named, &constants)).map(TreeHash).find(|hash| {
        hash.build_tree(cpu, &matrices)
            .is_ok_and(|tree| convert_digests::<W, DIGEST_ELEMS>(&[tree.root()]) == [root])
    })
}
