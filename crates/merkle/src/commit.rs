//! The jobs that build a whole tree: on one device if they can, and else level by level through the host.

use std::sync::Arc;

use hashmill_error::{Result, ShapeError, require};
use hashmill_field::PrimeField;
use hashmill_hash::{Digest, MerkleHasher};
use hashmill_matrix::{Cells, Matrix};
use hashmill_runtime::host_memory::zeroed;
use hashmill_runtime::{Gpu, Runtime, Share, WorkerSet, memory_with_reserve};

use crate::jobs::{Jobs, ensure_encoding};
use crate::pipeline::CommitPipeline;
use crate::shape::count_leaf_slots;
use crate::tiling::Tiling;
use crate::tree::Tree;

/// One tree over `matrices`, tallest first.
pub fn commit<F: PrimeField>(
    runtime: &Runtime,
    hasher: &dyn MerkleHasher<Field = F>,
    matrices: &[Matrix<'_, F::Word>],
) -> Result<Tree<()>> {
    let (tallest, shorter) = matrices.split_first().ok_or(ShapeError::NoMatrix)?;
    matrices.iter().try_for_each(ensure_encoding::<F>)?;
    let (jobs, rows, leaves) =
        (Jobs { runtime, hasher }, tallest.rows(), count_leaf_slots(hasher, tallest.rows())?);
    let mut heights = (1..=leaves.ilog2()).map(|level| rows.div_ceil(1 << level));
    for height in shorter.iter().map(Matrix::rows) {
        require(heights.any(|level| level == height), ShapeError::NoLevel { height, rows })?;
    }
    let run_on_gpu = |gpu: &Arc<Gpu>| {
        gpu.fit(Share::LIGHT, runtime.cancellation(), |budget, _permit| {
            CommitPipeline::new(runtime, gpu, &*gpu.stream()?, hasher)?.commit_tiles(budget, matrices)
        })
    };
    let get_device = |matrix: &Matrix<'_, F::Word>| {
        if let Cells::Device(buffer) = matrix.cells() { Some(buffer.device().clone()) } else { None }
    };
    if let Some(device) = matrices.iter().find_map(get_device) {
        return run_on_gpu(&runtime.gpu_of(&device));
    }
    let work =
        matrices.iter().fold(jobs.estimate_tree(leaves), |work, matrix| work + jobs.estimate_matrix(matrix));
    runtime.job(&work, |workers| {
        if let Some(tree) = workers.on_only_gpu(run_on_gpu)? {
            return Ok(tree);
        }
        let mut nodes = zeroed(2 * leaves)?;
        workers.as_one_job(|workers| {
            jobs.hash_rows(workers, tallest, &mut nodes[leaves..][..rows])?;
            complete_host_heap(jobs, workers, &mut nodes, rows, shorter)
        })?;
        Ok(Tree::from_host_heap(nodes, rows))
    })
}

/// The bytes of device memory with which [`commit`] keeps the tree on the device and streams at full speed.
pub fn estimate_commit_memory<F: PrimeField>(
    hasher: &dyn MerkleHasher<Field = F>,
    rows: usize,
    columns: usize,
) -> Result<u64> {
    let tree = (2 * count_leaf_slots(hasher, rows)? * size_of::<Digest>()) as u64;
    // The tiles may take only half of what the tree leaves.
    Ok(memory_with_reserve(tree + 2 * Tiling::for_hasher(hasher, rows, columns, u64::MAX).bytes()))
}

/// The tree over `leaves`.
pub fn build_tree<F: PrimeField>(
    runtime: &Runtime,
    hasher: &dyn MerkleHasher<Field = F>,
    leaves: &[Digest],
) -> Result<Tree<()>> {
    let (jobs, rows, slots) =
        (Jobs { runtime, hasher }, leaves.len(), count_leaf_slots(hasher, leaves.len())?);
    hasher.ensure_digests(leaves)?;
    let mut nodes = zeroed(2 * slots)?;
    nodes[slots..][..rows].copy_from_slice(leaves);
    runtime.job(&jobs.estimate(rows, 1, 3 * size_of_val(leaves)), |workers| {
        workers.as_one_job(|workers| complete_host_heap(jobs, workers, &mut nodes, rows, &[]))
    })?;
    Ok(Tree::from_host_heap(nodes, rows))
}

/// Completes a heap on the host whose `rows` leaves are in place.
fn complete_host_heap<F: PrimeField>(
    jobs: Jobs<'_, F>,
    workers: &mut WorkerSet,
    nodes: &mut [Digest],
    rows: usize,
    shorter: &[Matrix<'_, F::Word>],
) -> Result<()> {
    let mut len = rows;
    while len > 1 {
        let (upper, children) = nodes.split_at_mut(len.next_power_of_two());
        len = len.div_ceil(2);
        let parents = &mut upper[len.next_power_of_two()..][..len];
        jobs.compress(workers, &children[..2 * len], parents)?;
        if let Some(matrix) = shorter.iter().find(|matrix| matrix.rows() == len) {
            let mut digests = zeroed(len)?;
            jobs.hash_rows(workers, matrix, &mut digests)?;
            let pairs: Vec<[Digest; 2]> =
                parents.iter().zip(digests).map(|(&node, row)| [node, row]).collect();
            jobs.compress(workers, pairs.as_flattened(), parents)?;
        }
    }
    Ok(())
}
