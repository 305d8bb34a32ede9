//! The rule that a Merkle cap must depend on every matrix.
//!
//! A short matrix enters a tree near its root. If that is above the cap, Plonky3 0.8 commits to nothing of it, and
//! accepts any row of it in an opening.

use hashmill::ShapeError;
use p3_matrix::Dimensions;

/// Fails if a cap of `cap_height` on a tree of arity `N` does not depend on one of the matrices of these `heights`.
/// Heights that fit no tree are left to Plonky3 to refuse.
pub(crate) fn ensure_cap_binds<const N: usize>(
    heights: impl Iterator<Item = usize>,
    cap_height: usize,
) -> Result<(), ShapeError> {
    let dimensions: Vec<Dimensions> = heights.map(|height| Dimensions { width: 1, height }).collect();
    let heights = dimensions.iter().map(|each| each.height);
    let (Some(rows), Some(tallest)) = (heights.clone().min(), heights.max()) else { return Ok(()) };
    if cap_height == 0 || rows == tallest {
        return Ok(());
    }
    // The arities of the levels do not depend on the hash.
    let uncapped = p3_merkle_tree::MerkleTreeMmcs::<u8, u8, (), (), N, 1>::new((), (), 0);
    let Ok(arities) = uncapped.proof_arity_schedule(&dimensions) else { return Ok(()) };
    let (mut len, mut max_cap_height) = (tallest.next_power_of_two(), arities.len());
    for arity in arities {
        if len > rows.next_power_of_two() {
            (len, max_cap_height) = (len / arity, max_cap_height - 1);
        }
    }
    if cap_height <= max_cap_height {
        Ok(())
    } else {
        Err(ShapeError::CapAboveMatrix { cap_height, rows, max_cap_height })
    }
}
