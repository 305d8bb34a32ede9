//! Answering queries: rows of committed matrices, and the nodes that lead from them to the cap.

use hashmill_error::{Result, ShapeError, ensure_correct_result, require};
use hashmill_field::PrimeField;
use hashmill_hash::Digest;
use hashmill_lanes::reverse_index;
use hashmill_matrix::gather_rows;
use hashmill_merkle::list_sibling_slots;

use crate::commitment::Commitment;
use crate::session::ProverSession;

/// Rows to open in one tree.
pub struct Query<'a, F: PrimeField> {
    /// The tree and its matrices.
    pub commitment: &'a Commitment<F>,
    /// Indices of leaves, which are the rows of the tallest matrix, bit-reversed if the tree is lifted. A shorter matrix
    /// is opened at the same fraction of its height.
    pub rows: Vec<usize>,
}

/// The result of a [`Query`].
pub struct QueryResult<F: PrimeField> {
    /// For each matrix, the words of its opened rows end to end, repeats included.
    pub rows: Vec<Vec<F::Word>>,
    /// The same for each salt of the commitment.
    pub salts: Vec<Vec<F::Word>>,
    /// The nodes below the cap that a verifier cannot compute from those rows: level by level from the leaves, and
    /// from left to right. For one row, that is its Merkle path.
    pub siblings: Vec<Digest>,
}

impl<F: PrimeField> ProverSession<'_, F> {
    /// The result of each of `queries`, in one transfer. Waits for the stream.
    pub fn open(self, queries: &[Query<'_, F>]) -> Result<Vec<QueryResult<F>>> {
        let mut requests = Vec::new();
        for Query { commitment, rows } in queries {
            let (count, cap_len) = (1usize << commitment.depth(), commitment.cap().len());
            for &index in rows {
                require(index < count, ShapeError::NoSuch { what: "row", index, whole: "tree", count })?;
            }
            let to_row =
                |&leaf: &usize| if commitment.is_lifted { reverse_index(leaf, count.ilog2()) } else { leaf };
            for matrix in commitment.matrices().iter().chain(&commitment.salts) {
                requests.push((
                    matrix.clone(),
                    rows.iter().map(|leaf| to_row(leaf) / (count / matrix.rows())).collect(),
                ));
            }
            // No later check covers this transfer, so a node that the host already has goes with it.
            let mut slots = list_sibling_slots(rows, commitment.depth(), cap_len.ilog2() as usize);
            slots.push(cap_len);
            requests.push((commitment.tree.view_nodes()?, slots));
        }
        let views = requests
            .iter()
            .map(|(matrix, rows)| Ok((matrix.as_matrix()?, &rows[..])))
            .collect::<Result<Vec<_>>>()?;
        let mut gathered = gather_rows(self.gpu, self.stream, &views)?.into_iter();
        let collect_result = |Query { commitment, .. }: &Query<'_, F>| {
            let [rows, salts] = [commitment.matrices(), &commitment.salts]
                .map(|each| gathered.by_ref().take(each.len()).collect());
            let mut siblings: Vec<Digest> =
                bytemuck::pod_collect_to_vec(&gathered.next().unwrap_or_default());
            ensure_correct_result(
                self.gpu.id(),
                "the queries of a proof",
                siblings.pop() == Some(commitment.cap()[0]),
            )?;
            Ok(QueryResult { rows, salts, siblings })
        };
        queries.iter().map(collect_result).collect()
    }
}
