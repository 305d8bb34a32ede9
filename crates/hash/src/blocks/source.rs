//! A pair of block hashes, for rows and for nodes, as a [`MerkleHasher`] and as the source of its kernels.

use std::fmt;
use std::sync::Arc;

use hashmill_device::{Code, DeviceProperties};
use hashmill_error::Result;
use hashmill_field::{Encoding, LaneWord, PrimeField};
use hashmill_matrix::{Layout, Matrix};
use hashmill_runtime::{Gpu, Runtime};
use hashmill_trace::Program;

use super::{BlockHash, CHUNK_BLOCKS, cpu, grind, kernels, lifted};
use crate::digest::Digest;
use crate::hasher::{BlockCost, CpuContext, DeviceMerkleHasher, MerkleHasher};
use crate::kernel_specs::{HashKernels, KernelSource, RowNeeds};
use crate::launch::LiftedKernel;
use crate::signatures::{Compress, Rows};

/// A hash, and the units that a device computes it on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Form {
    pub hash: BlockHash,
    pub uses_fp64: bool,
    pub adds_on_multiplier: bool,
}

impl Form {
    /// With the arithmetic that the settings of `runtime` select for `gpu`.
    pub(super) fn select(hash: BlockHash, runtime: &Runtime, gpu: &Arc<Gpu>) -> Result<Self> {
        #[cfg(all(feature = "poseidon2", feature = "goldilocks"))]
        #[allow(irrefutable_let_patterns, reason = "it may be the only hash of a build")]
        if let BlockHash::Poseidon2(_) = hash {
            use crate::poseidon2::{ArithmeticKind, select_arithmetic};
            let uses_fp64 = select_arithmetic(runtime, gpu)? == ArithmeticKind::Fp64;
            return Ok(Self { hash, uses_fp64, adds_on_multiplier: false });
        }
        let _ = runtime;
        Ok(Self { hash, uses_fp64: false, adds_on_multiplier: has_fast_multiplier(gpu.properties()) })
    }
}

/// NVIDIA's multiplier is as fast as its logic unit, and works beside it.
fn has_fast_multiplier(properties: &DeviceProperties) -> bool {
    properties.capability >= Some((7, 0))
}

/// The hashes of the rows and of the nodes of a tree over `field`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct BlockSource<F> {
    pub rows: Form,
    pub nodes: Form,
    pub field: F,
}

impl<F: PrimeField> BlockSource<F> {
    pub fn new(rows: BlockHash, nodes: BlockHash, field: F) -> Self {
        let [rows, nodes] =
            [rows, nodes].map(|hash| Form { hash, uses_fp64: false, adds_on_multiplier: false });
        Self { rows, nodes, field }
    }

    /// A kernel of each kind, for tools that inspect them.
    pub fn list_programs(self, uses_fp64: bool, layout: Layout, encoding: Encoding) -> [Program; 4] {
        let [rows, nodes] =
            [self.rows, self.nodes].map(|form| Form { uses_fp64, adds_on_multiplier: true, ..form });
        [
            kernels::trace_rows(&Self { rows, nodes, ..self }, layout, encoding).program(),
            lifted::trace_kernel(&Self { rows, nodes, ..self }).program(),
            kernels::trace_compress(nodes).program(),
            grind::GrindSpec { form: nodes, field: self.field, message_len: 8 + F::Word::LIMBS }
                .trace()
                .program(),
        ]
    }
}

impl<F: fmt::Debug> fmt::Debug for BlockSource<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} over {:?}", self.rows.hash, self.field)
    }
}

impl<F: PrimeField> MerkleHasher for BlockSource<F> {
    type Field = F;

    fn roots(&self) -> F::Roots {
        self.field.default_roots()
    }

    fn block_columns(&self) -> usize {
        self.rows.hash.get_shape().block_words / F::Word::LIMBS
    }

    fn state_bytes(&self, columns: usize) -> usize {
        self.rows.hash.count_state_bytes(columns.saturating_mul(F::Word::LIMBS))
    }

    fn lifted_alignment(&self) -> usize {
        if self.rows.hash.is_overwriting_sponge() { self.block_columns() } else { 1 }
    }

    fn block_cost(&self) -> BlockCost {
        self.rows.hash.get_shape().cost
    }

    fn hash_rows(
        &self,
        cpu: CpuContext<'_>,
        matrix: &Matrix<'_, F::Word>,
        first_row: usize,
        digests: &mut [Digest],
    ) -> Result<()> {
        cpu::hash_rows((self.rows.hash, self.field), cpu, matrix, first_row, digests)
    }

    fn compress(&self, cpu: CpuContext<'_>, children: &[Digest], parents: &mut [Digest]) {
        cpu::compress(self.nodes.hash, cpu, children, parents);
    }

    fn bind(&self, runtime: &Runtime, gpu: &Arc<Gpu>) -> Result<Box<dyn DeviceMerkleHasher<F::Word>>> {
        let [rows, nodes] = [self.rows, self.nodes].map(|form| Form::select(form.hash, runtime, gpu));
        Ok(Box::new(HashKernels { gpu: gpu.clone(), source: Self { rows: rows?, nodes: nodes?, ..*self } }))
    }
}

impl<F: PrimeField> KernelSource for BlockSource<F> {
    type Field = F;

    fn hasher(&self) -> &dyn MerkleHasher<Field = F> {
        self
    }

    fn trace_rows(self, layout: Layout, encoding: Encoding) -> Code<Rows> {
        kernels::trace_rows(&self, layout, encoding)
    }

    fn trace_compress(self, _: usize) -> Code<Compress> {
        kernels::trace_compress(self.nodes)
    }

    fn load_lifted(self, gpu: &Gpu) -> Result<Arc<LiftedKernel>> {
        gpu.kernels(&lifted::LiftedSpec(self))
    }

    /// Two chunks and a block take a tree of chunks through an inner node and its root.
    fn count_self_test_blocks(self) -> usize {
        self.rows.hash.for_chunk_parents().map_or(2, |_| 2 * CHUNK_BLOCKS as usize + 1)
    }

    fn describe_rows(self, columns: usize) -> Result<RowNeeds> {
        cpu::ensure_row_len::<F::Word>(columns)?;
        let (hash, len) = (self.rows.hash, columns * F::Word::LIMBS);
        Ok(RowNeeds {
            has_stack: hash.count_stack_levels(len) > 0,
            length_schedule: hash.schedule_length_block(len as u32),
        })
    }
}
