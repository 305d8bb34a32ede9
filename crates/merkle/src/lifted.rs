//! Lifted trees: every matrix enters at the leaves, where a short one is repeated.

use hashmill_error::{Result, ShapeError};
use hashmill_field::PrimeField;
use hashmill_matrix::DeviceMatrix;

use crate::pipeline::{CommitPipeline, MatricesAndTree};

impl<F: PrimeField> CommitPipeline<'_, F> {
    /// The matrices with these `heights`, in their order, and their lifted tree up to the cap. Waits for the stream.
    ///
    /// `queue_matrix` gets the index of each, shortest first, so that one is uploaded while the one before is hashed.
    /// The rows are in bit-reversed order, and the leaves in natural order.
    pub fn commit_lifted(
        &self,
        heights: &[usize],
        cap_height: usize,
        mut queue_matrix: impl FnMut(usize) -> Result<DeviceMatrix<F::Word>>,
    ) -> Result<MatricesAndTree<F::Word>> {
        let mut order: Vec<usize> = (0..heights.len()).collect();
        order.sort_by_key(|&index| heights[index]);
        let (&last_index, mut matrices) = (order.last().ok_or(ShapeError::NoMatrix)?, Vec::new());
        let tree = self.build_tree(&[heights[last_index]], cap_height, |_, digests, _| {
            let mut states = None;
            for &index in &order {
                let (matrix, rows) =
                    (queue_matrix(index)?, self.start_rows(digests.view(..heights[index])?)?);
                // A padded sponge gives the same state for whole blocks at a time. A chained hash is fast, and does not.
                let is_sponge = self.hasher.lifted_alignment() > 1;
                let width = if is_sponge { self.count_launch_columns(matrix.rows()) } else { usize::MAX };
                for start in (0..matrix.columns().max(1)).step_by(width) {
                    let end = matrix.columns().min(start.saturating_add(width));
                    let (range, is_last) =
                        (matrix.slice_columns(start..end)?, index == last_index && end == matrix.columns());
                    states = Some(self.kernels.absorb_lifted(
                        self.stream,
                        &range.as_matrix()?,
                        states.as_ref(),
                        &rows,
                        is_last,
                    )?);
                }
                matrices.push((index, matrix));
            }
            Ok(0)
        })?;
        matrices.sort_by_key(|&(index, _)| index);
        Ok((matrices.into_iter().map(|(_, matrix)| matrix).collect(), tree))
    }
}
