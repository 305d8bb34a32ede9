//! The size of a proof, and the time and memory that follow from it.

use hashmill_field::{LaneWord, PrimeField};
use hashmill_hash::Digest;
use hashmill_merkle::estimate_upload_memory;
use hashmill_runtime::{Work, memory_with_reserve};

use crate::commitment::TreeConfig;
use crate::config::FieldConfig;

// What a proof over a 31-bit field costs for each element of an LDE, and for each of its rows. The rows' part is the
// trees, the quotient, the openings and FRI.
const CPU_SECONDS: [f64; 2] = [3e-8, 3e-6];
const GPU_OPERATIONS: [f64; 2] = [5e2, 3e4];
/// One attempt at a proof of work. A CPU prover's challenger makes it, usually without SIMD.
const CPU_ATTEMPT_SECONDS: f64 = 2e-6;
const GPU_ATTEMPT_OPERATIONS: f64 = 1e4;
/// What a CPU prover spends on one core for each column, to evaluate the AIR symbolically and to observe the openings.
const CPU_COLUMN_SECONDS: f64 = 5e-6;
/// Seconds for FRI's rounds, each of which waits for the one before.
const GPU_LATENCY: f64 = 4e-3;
/// Device bytes that even a small proof needs, for twiddles, grinding and the self-tests of kernels.
const FIXED_BYTES: u64 = 32 << 20;
/// A buffer may get a block that is a little larger, so an estimate is raised by this fraction.
const MARGIN_DIVISOR: u64 = 64;
/// A proof cannot shrink to fit, as other jobs do. So this fraction of it may lie in the device's reserve.
const RESERVE_SHARE_DIVISOR: u64 = 16;

/// The size of a proof.
#[derive(Clone, Debug)]
pub struct Workload {
    /// For each tree, the height and the width of each of its matrices before their LDEs. Heights are powers of two.
    pub commitments: Vec<Vec<(usize, usize)>>,
    /// The height and the width of other matrices that stay on the device, such as copies of the traces.
    pub kept_shapes: Vec<(usize, usize)>,
    /// The logarithm of the LDE's blow-up.
    pub log_blowup: usize,
    /// The logarithm of FRI's largest arity.
    pub log_arity: usize,
    /// The columns of salt in FRI's trees.
    pub fri_salt_columns: usize,
    /// The bits of the proof of work before the queries.
    pub pow_bits: usize,
}

fn count_elements<'a>(shapes: impl IntoIterator<Item = &'a (usize, usize)>) -> u64 {
    shapes.into_iter().map(|&(rows, columns)| rows as u64 * columns as u64).sum()
}

/// The bytes that a session of so many `bytes` must find outside the device's reserve.
pub(crate) fn count_claimed_bytes(bytes: u64) -> u64 {
    bytes - bytes / RESERVE_SHARE_DIVISOR
}

impl Workload {
    /// A proof with these `commitments` that folds by two, keeps nothing else and has no proof of work.
    pub fn new(commitments: Vec<Vec<(usize, usize)>>, log_blowup: usize) -> Self {
        Self {
            commitments,
            kept_shapes: Vec::new(),
            log_blowup,
            log_arity: 1,
            fri_salt_columns: 0,
            pow_bits: 0,
        }
    }

    /// The rows of one LDE of each height.
    fn count_distinct_rows(&self) -> u64 {
        self.commitments.iter().flatten().fold(0, |heights, &(rows, _)| heights | rows as u64)
            << self.log_blowup
    }

    /// The most device memory that it takes to commit to the matrices in order and to open them.
    ///
    /// LDEs and trees accumulate. Beside them is the scratch of one stage at a time: a commitment's upload and hash
    /// states, the quotient's sums before the last commitment, or the vectors and trees of the opening.
    pub fn estimate_session_memory<F: PrimeField>(
        &self,
        config: FieldConfig<F>,
        trees: &TreeConfig<F>,
    ) -> u64 {
        let word = size_of::<F::Word>() as u64;
        let (element, leaf) = (config.degree() as u64 * word, 2 * size_of::<Digest>() as u64);
        let (mut kept, mut peak) = (count_elements(&self.kept_shapes) * word, 0);
        for shapes in &self.commitments {
            let rows = (shapes.iter().map(|shape| shape.0).max().unwrap_or(0) as u64) << self.log_blowup;
            let states = trees.hasher.state_bytes(shapes.iter().map(|shape| shape.1).sum()) as u64;
            let upload =
                shapes.iter().map(|&shape| estimate_upload_memory::<F>(shape, self.log_blowup)).max();
            kept += (count_elements(shapes) << self.log_blowup) * word + rows * leaf;
            peak = peak.max(kept + upload.unwrap_or(0) + rows * states * (1 + u64::from(trees.is_lifted)));
        }
        // Each height has its vector. The weights of two points are dropped before FRI's rounds begin.
        let (rows, arity) = (self.count_distinct_rows(), 1u64 << self.log_arity.clamp(1, 8));
        let salted_row = if self.fri_salt_columns > 0 {
            arity * element + 2 * self.fri_salt_columns as u64 * word
        } else {
            0
        };
        let fri = rows * element + rows * (leaf + salted_row) / (arity - 1);
        let bytes = peak.max(kept + rows * element + fri.max(2 * rows * element));
        bytes + bytes / MARGIN_DIVISOR
    }

    /// The free bytes that a device needs for the whole proof.
    pub fn estimate_device_memory<F: PrimeField>(
        &self,
        config: FieldConfig<F>,
        trees: &TreeConfig<F>,
    ) -> u64 {
        let bytes = self.estimate_session_memory(config, trees) + FIXED_BYTES;
        memory_with_reserve(count_claimed_bytes(bytes)).max(bytes)
    }

    pub(crate) fn estimate_work<F: PrimeField>(&self, kind: &'static str) -> Work {
        let limbs = (count_elements(self.commitments.iter().flatten()) << self.log_blowup) as f64
            * F::Word::LIMBS as f64;
        let (rows, attempts) = (self.count_distinct_rows() as f64, (self.pow_bits as f64).exp2());
        let columns: usize = self.commitments.iter().flatten().map(|shape| shape.1).sum();
        Work {
            kind,
            cpu_seconds: CPU_SECONDS[0] * limbs + CPU_SECONDS[1] * rows + CPU_ATTEMPT_SECONDS * attempts,
            cpu_latency: CPU_COLUMN_SECONDS * columns as f64,
            operations: GPU_OPERATIONS[0] * limbs
                + GPU_OPERATIONS[1] * rows
                + GPU_ATTEMPT_OPERATIONS * attempts,
            copied: limbs * size_of::<u32>() as f64 / (1u64 << self.log_blowup) as f64,
            gpu_latency: GPU_LATENCY,
            ..Work::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use hashmill_device::testing::large_gpu;
    use hashmill_field::Field;
    use hashmill_runtime::Speed;

    use super::*;

    /// Whether a large GPU is expected to prove a trace of this `shape` sooner than 16 cores.
    fn is_faster_on_gpu(shape: (usize, usize), pow_bits: usize) -> bool {
        let work = Workload { pow_bits, ..Workload::new(vec![vec![shape]], 1) }.estimate_work::<Field>("");
        Speed::of(&large_gpu()).seconds_when_full(&work).max(work.gpu_latency)
            < (work.cpu_seconds / 16.0).max(work.cpu_latency)
    }

    #[test]
    fn short_trace_is_faster_on_gpu_if_wide_or_with_proof_of_work() {
        assert!(is_faster_on_gpu((64, 2633), 0) && is_faster_on_gpu((64, 8), 16));
        assert!(!is_faster_on_gpu((64, 8), 0) && !is_faster_on_gpu((1024, 64), 8));
    }
}
