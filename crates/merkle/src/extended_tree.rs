//! The job that extends a matrix and commits to its LDE, which stays where it was computed.

use std::fmt;
use std::sync::Arc;

use hashmill_error::Result;
use hashmill_field::Encoding;
use hashmill_hash::{Digest, MerkleHasher};
use hashmill_matrix::{Cells, DeviceMatrix, Layout, Matrix, gather_rows};
use hashmill_poly::ntt::{self, NttField, Order, Transform};
use hashmill_runtime::{Gpu, MemoryBudget, Runtime, Share, Work};

use crate::commit::commit;
use crate::device_hasher::Word;
use crate::jobs::Jobs;
use crate::lde::CommitInput;
use crate::pipeline::CommitPipeline;
use crate::tree::Tree;

enum Lde<H: MerkleHasher> {
    Host { words: Vec<Word<H>>, layout: Layout, encoding: Encoding },
    Device(DeviceMatrix<Word<H>>, Arc<Gpu>),
}

/// The low-degree extension of a matrix in bit-reversed order, and the Merkle tree over its rows.
pub struct ExtendedTree<H: MerkleHasher> {
    tree: Tree<H>,
    lde: Lde<H>,
    columns: usize,
}

impl<H: MerkleHasher> ExtendedTree<H> {
    /// The tree, with its root and its openings.
    pub fn tree(&self) -> &Tree<H> {
        &self.tree
    }

    /// The LDE, in the encoding of the matrix that it was computed from. It is on the device that computed
    /// it if that had the memory, and is then column-major.
    pub fn matrix(&self) -> Result<Matrix<'_, Word<H>>> {
        match &self.lde {
            Lde::Host { words, layout, encoding } => {
                Ok(Matrix::new(words, self.tree.rows(), self.columns, *layout)?.encoded(*encoding))
            }
            Lde::Device(matrix, _) => matrix.as_matrix(),
        }
    }

    /// These rows of the LDE, fetched together.
    pub fn rows(&self, rows: &[usize]) -> Result<Vec<Vec<Word<H>>>> {
        let matrix = self.matrix()?;
        let Lde::Device(_, gpu) = &self.lde else {
            return rows.iter().map(|&row| matrix.row(row)).collect();
        };
        let words = gather_rows(gpu, &*gpu.stream()?, &[(matrix, rows)])
            .inspect_err(|error| gpu.record_failure(error))?
            .concat();
        Ok((0..rows.len()).map(|row| words[row * self.columns..][..self.columns].to_vec()).collect())
    }
}

impl<H: MerkleHasher> fmt::Debug for ExtendedTree<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ExtendedTree({:?}, {} columns)", self.tree, self.columns)
    }
}

/// Extends `matrix` to the coset with the canonical `shift`, and commits to the result.
pub fn commit_lde<H: MerkleHasher<Field = F> + Clone, F: NttField>(
    runtime: &Runtime,
    hasher: H,
    matrix: &Matrix<'_, F::Word>,
    blowup: usize,
    shift: F::Word,
) -> Result<ExtendedTree<H>> {
    let transform = Transform::extension(hasher.roots(), blowup).shifted(shift).ordered(Order::BitReversed);
    let (rows, columns) = (transform.output_rows(matrix.rows())?, matrix.columns());
    let run_on_gpu = |gpu: &Arc<Gpu>| {
        gpu.fit(Share::LIGHT, runtime.cancellation(), |budget: &MemoryBudget, _permit| {
            let (input, stream) = (CommitInput::transformed(*matrix, transform), gpu.stream()?);
            let row_bytes =
                columns * size_of::<F::Word>() + 2 * size_of::<Digest>() + hasher.state_bytes(columns);
            budget.claim((rows * row_bytes) as u64 + input.estimate_scratch_memory(gpu)?)?;
            let pipeline = CommitPipeline::new(runtime, gpu, &stream, &hasher)?;
            let (mut ldes, tree) =
                pipeline.run_range_checked(matrix, || pipeline.commit_and_keep(&[input], 0))?;
            let lde = Lde::Device(ldes.remove(0), gpu.clone());
            Ok(ExtendedTree { tree: tree.with_instance(hasher.clone()), lde, columns })
        })
    };
    if let Cells::Device(buffer) = matrix.cells() {
        return run_on_gpu(&runtime.gpu_of(buffer.device()));
    }
    let jobs = Jobs { runtime, hasher: &hasher };
    let hashing = jobs.estimate_tree(rows) + jobs.estimate_rows(rows, columns, 0);
    let work = Work { kind: "extension", ..ntt::estimate_work(&transform, matrix, rows) + hashing };
    if let Some(tree) = runtime.select_workers(&work)?.on_only_gpu(run_on_gpu)? {
        return Ok(tree);
    }
    let (words, layout, encoding) =
        (ntt::transform(runtime, &transform, matrix)?, matrix.layout(), matrix.encoding());
    let tree = commit(runtime, &hasher, &[Matrix::new(&words, rows, columns, layout)?.encoded(encoding)])?;
    Ok(ExtendedTree { tree: tree.with_instance(hasher), lde: Lde::Host { words, layout, encoding }, columns })
}
