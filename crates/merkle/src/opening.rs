//! The proof that a row is in a tree.

use hashmill_error::{Error, Result, ShapeError, require};

use hashmill_field::PrimeField;
use hashmill_hash::{CpuContext, Digest, MerkleHasher};
use hashmill_matrix::{Layout, Matrix};

use crate::shape::{count_leaf_slots, ensure_row_exists};

/// The path from one row to the root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opening {
    /// The row, counted from 0.
    pub row: usize,
    /// The sibling at each level, starting beside the row's own hash.
    pub path: Vec<Digest>,
}

impl Opening {
    /// Checks that the canonical `values` are this row of the matrix of `rows` rows and `columns` columns
    /// whose tree has that `root`.
    ///
    /// The hash does not tell leaves from inner nodes, nor a row from a padded one. So the verifier
    /// must know `rows` and `columns` for itself, and not take them from the prover.
    pub fn verify<F: PrimeField>(
        &self,
        instance: impl MerkleHasher<Field = F>,
        root: Digest,
        rows: usize,
        columns: usize,
        values: &[F::Word],
    ) -> Result<()> {
        let depth = count_leaf_slots(&instance, rows)?.ilog2() as usize;
        ensure_row_exists(self.row, rows)?;
        ShapeError::ensure_equal("the number of values in a row", columns, values.len())?;
        ShapeError::ensure_equal("the number of digests in a path", depth, self.path.len())?;
        instance.ensure_digests(&self.path)?;
        let (cpu, mut node) = (CpuContext::reference(), [Digest::default()]);
        instance.hash_rows(cpu, &Matrix::new(values, 1, values.len(), Layout::RowMajor)?, 0, &mut node)?;
        for (level, &sibling) in self.path.iter().enumerate() {
            let pair = if self.row >> level & 1 == 0 { [node[0], sibling] } else { [sibling, node[0]] };
            instance.compress(cpu, &pair, &mut node);
        }
        require(node == [root], Error::WrongOpening)
    }
}
