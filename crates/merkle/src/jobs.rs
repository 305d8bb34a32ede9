//! The steps of a commitment as jobs of their own, which several devices can share.

use std::sync::Arc;

use hashmill_error::{Result, ShapeError, require};
use hashmill_field::{Encoding, PrimeField};
use hashmill_hash::{ChildPairs, CpuContext, Digest, MerkleHasher};
use hashmill_lanes::Level;
use hashmill_matrix::{Cells, Matrix};
use hashmill_runtime::host_memory::zeroed;
use hashmill_runtime::{Gpu, Runtime, Work, Worker, WorkerSet};

use crate::pipeline::CommitPipeline;

/// The number of outputs that a device takes from the queue at a time.
pub(crate) const CHUNK_LEN: usize = 1 << 18;
/// The bytes of two children and their parent.
const COMPRESSION_BYTES: usize = 3 * size_of::<Digest>();
/// Seconds for one block in one thread of a GPU.
const GPU_LATENCY: f64 = 6e-6;

/// One hash on one runtime.
#[derive(Clone, Copy)]
pub(crate) struct Jobs<'a, F> {
    pub runtime: &'a Runtime,
    pub hasher: &'a dyn MerkleHasher<Field = F>,
}

/// Fails if `matrix` is in an encoding that the field `F` lacks.
pub(crate) fn ensure_encoding<F: PrimeField>(matrix: &Matrix<'_, F::Word>) -> Result<()> {
    require([Encoding::Canonical, F::ENCODING].contains(&matrix.encoding()), ShapeError::NotCanonical)
}

/// The hash of each row of `matrix`.
pub fn hash_rows<F: PrimeField>(
    runtime: &Runtime,
    hasher: &dyn MerkleHasher<Field = F>,
    matrix: &Matrix<'_, F::Word>,
) -> Result<Vec<Digest>> {
    ensure_encoding::<F>(matrix)?;
    let (jobs, mut digests) = (Jobs { runtime, hasher }, zeroed(matrix.rows())?);
    match matrix.cells() {
        Cells::Device(buffer) => {
            jobs.hash_rows_on_gpu(&runtime.gpu_of(buffer.device()), matrix, 0, &mut digests)
        }
        _ => runtime
            .job(&jobs.estimate_matrix(matrix), |workers| jobs.hash_rows(workers, matrix, &mut digests)),
    }?;
    Ok(digests)
}

/// The compression of each consecutive pair of `children`.
pub fn compress<F: PrimeField>(
    runtime: &Runtime,
    hasher: &dyn MerkleHasher<Field = F>,
    children: &[Digest],
) -> Result<Vec<Digest>> {
    let count = ShapeError::ensure_multiple("the number of digests to fold", 2, children.len())?;
    hasher.ensure_digests(children)?;
    let (jobs, mut parents) = (Jobs { runtime, hasher }, zeroed(count)?);
    runtime.job(&jobs.estimate(count, 1, count * COMPRESSION_BYTES), |workers| {
        jobs.compress(workers, children, &mut parents)
    })?;
    Ok(parents)
}

impl<'a, F: PrimeField> Jobs<'a, F> {
    pub fn get_cpu(self, level: Level) -> CpuContext<'a> {
        CpuContext { level, threads: self.runtime.threads(), cancellation: self.runtime.cancellation() }
    }

    /// Of the `block_count` blocks, `serial_count` must follow one another, which neither lanes nor threads shorten.
    pub fn estimate(self, block_count: usize, serial_count: usize, copied_bytes: usize) -> Work {
        let (cost, lanes) = (self.hasher.block_cost(), Level::best().lanes() as f64);
        let cpu_seconds = |block_count: usize| cost.cpu_seconds * block_count as f64 / lanes;
        let (threads, chunk_blocks) =
            (self.runtime.threads().count() as f64, CHUNK_LEN.saturating_mul(serial_count));
        Work {
            kind: cost.kind,
            cpu_seconds: cpu_seconds(block_count),
            cpu_latency: cpu_seconds(serial_count) * lanes,
            operations: cost.gpu_operations * block_count as f64,
            copied: copied_bytes as f64,
            gpu_latency: GPU_LATENCY * serial_count as f64,
            // The others may all have to wait for the CPU's last chunk.
            sharing: cpu_seconds(block_count.min(chunk_blocks)) / threads,
            ..Work::default()
        }
    }

    pub fn estimate_rows(self, rows: usize, columns: usize, copied_bytes: usize) -> Work {
        let blocks = columns.div_ceil(self.hasher.block_columns()).max(1);
        self.estimate(rows.saturating_mul(blocks), blocks, copied_bytes)
    }

    pub fn estimate_matrix(self, matrix: &Matrix<'_, F::Word>) -> Work {
        let (rows, columns) = (matrix.rows(), matrix.columns());
        self.estimate_rows(rows, columns, (rows * columns).saturating_mul(size_of::<F::Word>()))
    }

    /// For the levels above `leaf_count` leaves, which several workers can only share through the host.
    pub fn estimate_tree(self, leaf_count: usize) -> Work {
        /// Bytes a second for those copies, none of which overlaps other work.
        const COPY_RATE: f64 = 5e9;
        Work {
            sharing: (leaf_count * COMPRESSION_BYTES) as f64 / COPY_RATE,
            ..self.estimate(leaf_count, leaf_count.ilog2() as usize, 0)
        }
    }

    pub fn hash_rows(
        self,
        workers: &mut WorkerSet,
        matrix: &Matrix<'_, F::Word>,
        digests: &mut [Digest],
    ) -> Result<()> {
        workers.fill(digests, CHUNK_LEN, |worker, first_row, digests| match worker {
            Worker::Cpu(level) => self.hasher.hash_rows(self.get_cpu(*level), matrix, first_row, digests),
            Worker::Gpu(gpu) => self.hash_rows_on_gpu(gpu, matrix, first_row, digests),
        })
    }

    fn hash_rows_on_gpu(
        self,
        gpu: &Arc<Gpu>,
        matrix: &Matrix<'_, F::Word>,
        first_row: usize,
        digests: &mut [Digest],
    ) -> Result<()> {
        let stream = gpu.stream()?;
        gpu.fit_in_chunks(self.runtime.cancellation(), digests.len(), size_of::<Digest>(), |chunk, budget| {
            let (pipeline, output) = (
                CommitPipeline::new(self.runtime, gpu, &stream, self.hasher)?,
                stream.allocate(chunk.len())?,
            );
            let tile_limit = pipeline.claim_tiles(budget, &[*matrix])?;
            pipeline.hash_tiles(matrix, first_row + chunk.start, &output, tile_limit, |_| Ok(()))?;
            Ok(stream.download(&output, &mut digests[chunk])?)
        })
    }

    pub fn compress(
        self,
        workers: &mut WorkerSet,
        children: &[Digest],
        parents: &mut [Digest],
    ) -> Result<()> {
        workers.fill(parents, CHUNK_LEN, |worker, first, parents| {
            let children = &children[2 * first..][..2 * parents.len()];
            match worker {
                Worker::Cpu(level) => self.hasher.compress(self.get_cpu(*level), children, parents),
                Worker::Gpu(gpu) => self.compress_on_gpu(gpu, children, parents)?,
            }
            Ok(())
        })
    }

    fn compress_on_gpu(self, gpu: &Arc<Gpu>, children: &[Digest], parents: &mut [Digest]) -> Result<()> {
        let (kernels, stream) = (self.hasher.bind(self.runtime, gpu)?, gpu.stream()?);
        gpu.fit_in_chunks(self.runtime.cancellation(), parents.len(), COMPRESSION_BYTES, |chunk, _| {
            let (input, output) =
                (stream.to_device(&children[2 * chunk.start..2 * chunk.end])?, stream.allocate(chunk.len())?);
            kernels.compress(&stream, ChildPairs::Adjacent(&input), &output, 0..chunk.len(), 1)?;
            Ok(stream.download(&output, &mut parents[chunk])?)
        })
    }
}
