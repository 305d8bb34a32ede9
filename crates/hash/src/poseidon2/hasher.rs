//! Each instance as a [`MerkleHasher`].

use std::sync::Arc;

use hashmill_device::{Code, DeviceProperties};
use hashmill_error::{Result, ShapeError};
use hashmill_field::{Encoding, Field, Roots};
use hashmill_matrix::{Layout, Matrix, ensure_words_in_field};
use hashmill_runtime::{Gpu, Runtime};

use super::cpu::CpuHasher;
use super::device::Poseidon2Kernels;
use super::instance::Instance;
use super::kernels::Form;
use super::spread::threads_each;
use crate::digest::{DIGEST_WORDS, Digest};
use crate::hasher::{BlockCost, CpuContext, DeviceMerkleHasher, MerkleHasher};
use crate::kernel_specs::KernelSource;
use crate::signatures::{Compress, Rows};

/// Seconds for each element of a state, in one permutation of one SIMD word of states.
const CPU_SECONDS_PER_ELEMENT: f64 = 2e-7;
/// A GPU's operations for each element of a state, in one permutation.
const GPU_OPERATIONS_PER_ELEMENT: f64 = 200.0;

impl MerkleHasher for Instance {
    type Field = Field;

    fn roots(&self) -> Roots {
        Self::roots(*self)
    }

    fn block_columns(&self) -> usize {
        self.rate()
    }

    /// The capacity is all that passes from one whole block to the next, and it has the size of a digest.
    fn state_bytes(&self, _: usize) -> usize {
        0
    }

    fn block_cost(&self) -> BlockCost {
        let width = self.width() as f64;
        BlockCost {
            kind: "poseidon2",
            cpu_seconds: CPU_SECONDS_PER_ELEMENT * width,
            gpu_operations: GPU_OPERATIONS_PER_ELEMENT * width,
        }
    }

    fn ensure_leaf_count(&self, leaf_count: usize) -> Result<()> {
        if self.named() == Self::Risc0 {
            ShapeError::ensure_power_of_two("the number of rows of a risc0 tree", leaf_count)?;
        }
        Ok(())
    }

    fn ensure_digests(&self, digests: &[Digest]) -> Result<()> {
        ensure_words_in_field(self.field(), bytemuck::cast_slice(digests), DIGEST_WORDS)
    }

    fn hash_rows(
        &self,
        cpu: CpuContext<'_>,
        matrix: &Matrix<'_>,
        first_row: usize,
        digests: &mut [Digest],
    ) -> Result<()> {
        CpuHasher::new(*self, cpu).hash_rows(matrix, first_row, digests)
    }

    fn compress(&self, cpu: CpuContext<'_>, children: &[Digest], parents: &mut [Digest]) {
        CpuHasher::new(*self, cpu).compress(children, parents);
    }

    fn bind(&self, runtime: &Runtime, gpu: &Arc<Gpu>) -> Result<Box<dyn DeviceMerkleHasher<u32>>> {
        Ok(Box::new(Poseidon2Kernels::from_runtime(runtime, gpu, *self)?.0))
    }
}

impl KernelSource for Form {
    type Field = Field;

    fn hasher(&self) -> &dyn MerkleHasher<Field = Field> {
        &self.instance
    }

    fn trace_rows(self, layout: Layout, encoding: Encoding) -> Code<Rows> {
        self.trace_row_hash(layout, encoding)
    }

    fn trace_compress(self, threads_per_node: usize) -> Code<Compress> {
        self.trace_compression(threads_per_node > 1)
    }

    fn for_nodes(self) -> Self {
        Self { instance: self.instance.for_nodes(), ..self }
    }

    /// The threads need shuffles within a warp.
    fn get_threads_per_node(self, properties: &DeviceProperties) -> usize {
        if properties.capability.is_some() { threads_each(self.instance.parameters()) as usize } else { 1 }
    }
}

/// Permutes each run of [`width`](Instance::width) Montgomery words in place.
pub fn permute_on_cpu(instance: Instance, cpu: CpuContext<'_>, states: &mut [u32]) {
    CpuHasher::new(instance, cpu).permute(states);
}
