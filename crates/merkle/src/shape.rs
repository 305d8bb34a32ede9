//! The sizes that a tree can have, and the slots of its heap.

use hashmill_error::{Result, ShapeError, require};
use hashmill_hash::MerkleHasher;

/// The number of leaf slots in a tree of `rows` rows, if `hasher` can build such a tree.
pub(crate) fn count_leaf_slots(hasher: &(impl MerkleHasher + ?Sized), rows: usize) -> Result<usize> {
    hasher.ensure_leaf_count(rows)?;
    // The bytes of the largest tree can still be counted.
    ShapeError::ensure_within("the number of rows of a tree", 1, usize::MAX / 256, rows)?;
    Ok(rows.next_power_of_two())
}

/// The number of levels between the root and a level of `len` nodes.
pub(crate) fn get_depth(len: usize) -> u32 {
    len.next_power_of_two().ilog2()
}

pub(crate) fn ensure_row_exists(row: usize, rows: usize) -> Result<()> {
    require(row < rows, ShapeError::NoSuch { what: "row", index: row, whole: "tree", count: rows })
}

/// Fails if a matrix with one of these `heights` would enter a binary tree above its cap. The cap would not depend
/// on such a matrix, so any row of it would verify. A cap that is deeper than the tree is its leaves.
pub fn ensure_cap_binds(heights: impl Iterator<Item = usize> + Clone, cap_height: usize) -> Result<()> {
    let (Some(rows), Some(tallest)) = (heights.clone().min(), heights.max()) else { return Ok(()) };
    let max_cap_height = get_depth(rows) as usize;
    let is_bound = cap_height.min(get_depth(tallest) as usize) <= max_cap_height;
    require(is_bound, ShapeError::CapAboveMatrix { cap_height, rows, max_cap_height })
}

/// The slots of a tree's heap that lead from the leaves at `rows` to the cap and cannot be computed from
/// them: level by level from the leaves, and from left to right.
pub fn list_sibling_slots(rows: &[usize], depth: usize, cap_height: usize) -> Vec<usize> {
    let mut known: Vec<usize> = rows.iter().map(|row| (1 << depth) + row).collect();
    known.sort_unstable();
    let mut slots = Vec::new();
    for _ in cap_height..depth {
        known.dedup();
        let siblings = known.chunk_by(|left, right| left / 2 == right / 2);
        slots.extend(siblings.filter(|pair| pair.len() == 1).map(|pair| pair[0] ^ 1));
        known.iter_mut().for_each(|slot| *slot /= 2);
    }
    slots
}
