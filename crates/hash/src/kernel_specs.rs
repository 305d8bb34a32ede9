//! From a hash's two kernels to a [`DeviceMerkleHasher`]: their self-tests, and the choice of a compression.

use std::ops::Range;
use std::sync::Arc;

use hashmill_device::{Buffer, Code, DeviceProperties, Kernel, Stream};
use hashmill_error::{Error, Result, SettingError};
use hashmill_field::{Encoding, PrimeField, RootsOfUnity};
use hashmill_matrix::{Layout, Matrix};
use hashmill_runtime::{Gpu, KernelSpec, KernelStore};

use crate::digest::Digest;
use crate::hasher::{ChildPairs, CpuContext, DeviceMerkleHasher, MerkleHasher, RowStates};
use crate::launch::{CompressKernel, LiftedKernel, launch_rows};
use crate::signatures::{Compress, GROUP_SIZE, Rows};

/// The number of results in a self-test: more than a warp, and a power of two.
pub(crate) const SELF_TEST_COUNT: usize = 64;

/// What a row kernel needs for rows of some length.
pub(crate) struct RowNeeds {
    /// Whether it keeps a state in memory even if the rows are one column range.
    pub has_stack: bool,
    /// See [`Rows`].
    pub length_schedule: [u32; 64],
}

/// Everything that the kernels of one hash depend on.
pub(crate) trait KernelSource: Copy + PartialEq + Send + Sync + 'static {
    type Field: PrimeField;

    /// The CPU code that the kernels must agree with.
    fn hasher(&self) -> &dyn MerkleHasher<Field = Self::Field>;

    fn trace_rows(self, layout: Layout, encoding: Encoding) -> Code<Rows>;

    /// `threads_per_node` is 1, or the result of [`get_threads_per_node`](Self::get_threads_per_node).
    fn trace_compress(self, threads_per_node: usize) -> Code<Compress>;

    /// The kernel of [`DeviceMerkleHasher::absorb_lifted`], if this hash has one.
    fn load_lifted(self, _gpu: &Gpu) -> Result<Arc<LiftedKernel>> {
        Err(SettingError::NoLiftedTrees { hash: format!("{:?}", self.hasher()) }.into())
    }

    /// The number of whole blocks in a row of the self-test.
    fn count_self_test_blocks(self) -> usize {
        2
    }

    /// Fails if rows cannot have so many `columns`.
    fn describe_rows(self, _columns: usize) -> Result<RowNeeds> {
        Ok(RowNeeds { has_stack: false, length_schedule: [0; _] })
    }

    /// The source whose compression kernel this one shares.
    fn for_nodes(self) -> Self {
        self
    }

    /// How many threads can share one compression on this device, which then ends sooner but does more work.
    fn get_threads_per_node(self, _properties: &DeviceProperties) -> usize {
        1
    }
}

/// Fixed words that are spread over the whole field.
pub(crate) fn generate_words<F: PrimeField>(field: F, len: usize) -> Vec<F::Word> {
    let step = field.pow(31.into(), 1001);
    std::iter::successors(Some(1.into()), |&word| Some(field.mul(word, step))).take(len).collect()
}

#[derive(Clone, PartialEq)]
struct RowsSpec<S>(S, Layout, Encoding);

impl<S: KernelSource> KernelSpec for RowsSpec<S> {
    type Kernels = Kernel<Rows>;
    type Error = Error;

    fn name(&self) -> String {
        format!("the row hash of {:?}", self.0.hasher())
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(self.0.trace_rows(self.1, self.2).load(store.device())?)
    }

    /// Aligned rows of whole blocks and a short one, in two column ranges.
    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let (&Self(_, layout, encoding), hasher) = (self, self.0.hasher());
        let block = hasher.block_columns();
        let columns =
            self.0.count_self_test_blocks() * block + 16 / size_of::<<S::Field as PrimeField>::Word>();
        let words = generate_words(hasher.roots().field(), SELF_TEST_COUNT * columns);
        let mut expected = vec![Digest::default(); SELF_TEST_COUNT];
        let rows = RowStates {
            digests: stream.to_device(&expected)?,
            states: stream.allocate(SELF_TEST_COUNT * hasher.state_bytes(columns) / size_of::<u32>())?,
            outside: stream.allocate(1)?,
        };
        let (buffer, strides) = (stream.to_device(&words)?, layout.strides(SELF_TEST_COUNT, columns));
        for range in [0..block, block..columns] {
            let buffer = buffer.view(range.start * strides[1]..)?;
            let matrix = Matrix::strided(&buffer, SELF_TEST_COUNT, range.len(), strides)?.encoded(encoding);
            launch_rows((kernel, self.0), stream, &matrix, (range.start, range.end == columns), &rows)?;
        }
        let matrix = Matrix::new(&words, SELF_TEST_COUNT, columns, layout)?.encoded(encoding);
        hasher.hash_rows(CpuContext::reference(), &matrix, 0, &mut expected)?;
        Ok(stream.to_host(&rows.digests)? == expected)
    }
}

/// A source for nodes, and the number of threads for each.
#[derive(Clone, PartialEq)]
pub(crate) struct CompressSpec<S>(pub S, pub usize);

impl<S: KernelSource> KernelSpec for CompressSpec<S> {
    type Kernels = CompressKernel;
    type Error = Error;

    fn name(&self) -> String {
        format!("the compression of {:?}", self.0.hasher())
    }

    fn compile(&self, store: &KernelStore) -> Result<CompressKernel> {
        Ok(CompressKernel {
            kernel: self.0.trace_compress(self.1).load(store.device())?,
            threads_per_node: self.1,
        })
    }

    /// Two levels of a heap whose leaves are the hashes of one column.
    fn run_self_test(&self, kernel: &CompressKernel, stream: &Stream) -> Result<bool> {
        const COUNT: usize = SELF_TEST_COUNT;
        let (hasher, cpu, mut nodes) =
            (self.0.hasher(), CpuContext::reference(), vec![Digest::default(); 2 * COUNT]);
        let column = generate_words(hasher.roots().field(), COUNT);
        hasher.hash_rows(cpu, &Matrix::new(&column, COUNT, 1, Layout::RowMajor)?, 0, &mut nodes[COUNT..])?;
        let heap = stream.to_device(&nodes)?;
        kernel.launch(stream, ChildPairs::Adjacent(&heap.view(COUNT..)?), &heap, COUNT / 2..COUNT, 2)?;
        for len in [COUNT / 2, COUNT / 4] {
            let (upper, children) = nodes.split_at_mut(2 * len);
            hasher.compress(cpu, &children[..2 * len], &mut upper[len..]);
        }
        Ok(stream.to_host(&heap)? == nodes)
    }
}

/// The kernels of `source` on one device.
#[derive(Clone)]
pub(crate) struct HashKernels<S> {
    pub gpu: Arc<Gpu>,
    pub source: S,
}

impl<S: KernelSource> HashKernels<S> {
    fn launch_rows(
        &self,
        stream: &Stream,
        matrix: &Matrix<'_, <S::Field as PrimeField>::Word>,
        range: (usize, bool),
        rows: &RowStates,
    ) -> Result<()> {
        // The column-major kernel takes any strides.
        let layout = if matrix.strides()[1] == 1 { matrix.layout() } else { Layout::ColumnMajor };
        let kernel = self.gpu.kernels(&RowsSpec(self.source, layout, matrix.encoding()))?;
        launch_rows((&kernel, self.source), stream, matrix, range, rows)
    }

    fn prepare_compressions(&self) -> Result<()> {
        [1, usize::MAX]
            .into_iter()
            .try_for_each(|parent_count| self.select_compression(parent_count).map(drop))
    }

    /// The kernel for a level of `parent_count` nodes, and the most levels that its launch should compute.
    ///
    /// Once a level cannot fill the device, idle threads cost nothing and a launch costs time. Once it cannot
    /// even with several threads for each node, those end sooner.
    fn select_compression(&self, parent_count: usize) -> Result<(Arc<CompressKernel>, u32)> {
        let (properties, source) = (self.gpu.properties(), self.source.for_nodes());
        let (resident_threads, shared) =
            (properties.compute_units as usize * GROUP_SIZE, source.get_threads_per_node(properties));
        let max_shared_count = if shared > 1 { resident_threads / shared } else { 0 };
        let (threads_per_node, max_levels) = match parent_count {
            _ if parent_count > resident_threads => (1, 1),
            _ if (1..=max_shared_count).contains(&parent_count) => {
                (shared, (GROUP_SIZE / shared).ilog2() + 1)
            }
            // It stops at the first level whose nodes threads can share.
            _ => (1, (parent_count / (max_shared_count + 1)).clamp(1, GROUP_SIZE).ilog2() + 1),
        };
        Ok((self.gpu.kernels(&CompressSpec(source, threads_per_node))?, max_levels))
    }
}

impl<S: KernelSource<Field = F>, F: PrimeField> DeviceMerkleHasher<F::Word> for HashKernels<S> {
    fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }

    fn prepare(&self) -> Result<()> {
        for layout in [Layout::ColumnMajor, Layout::RowMajor] {
            self.gpu.kernels(&RowsSpec(self.source, layout, F::ENCODING))?;
        }
        self.prepare_compressions()
    }

    fn prepare_lifted(&self) -> Result<()> {
        self.source.load_lifted(&self.gpu)?;
        self.prepare_compressions()
    }

    fn absorb_lifted(
        &self,
        stream: &Stream,
        matrix: &Matrix<'_, F::Word>,
        previous: Option<&Buffer<u32>>,
        rows: &RowStates,
        is_last: bool,
    ) -> Result<Buffer<u32>> {
        self.source.load_lifted(&self.gpu)?.launch(self.source, stream, matrix, previous, rows, is_last)
    }

    fn absorb(
        &self,
        stream: &Stream,
        matrix: &Matrix<'_, F::Word>,
        first_column: usize,
        rows: &RowStates,
    ) -> Result<()> {
        self.launch_rows(stream, matrix, (first_column, false), rows)
    }

    fn finalize(
        &self,
        stream: &Stream,
        matrix: &Matrix<'_, F::Word>,
        first_column: usize,
        rows: &RowStates,
    ) -> Result<()> {
        self.launch_rows(stream, matrix, (first_column, true), rows)
    }

    fn compress(
        &self,
        stream: &Stream,
        pairs: ChildPairs<'_>,
        nodes: &Buffer<Digest>,
        parents: Range<usize>,
        max_levels: u32,
    ) -> Result<u32> {
        let (kernel, levels) = self.select_compression(parents.len())?;
        let levels = levels.min(max_levels).max(1);
        kernel.launch(stream, pairs, nodes, parents, levels).map(|()| levels)
    }
}
