//! Compiling a graph's partitions in parallel, and testing them against the graph itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hashmill_device::Stream;
use hashmill_error::{Error, Result, SettingError, require};
use hashmill_field::{HostFp, PrimeField};
use hashmill_lanes::reverse_index;
use hashmill_runtime::{KernelSpec, KernelStore, Runtime, run_parallel};

use super::domain::{Domain, SELECTOR_COLUMNS};
use super::graph::{Graph, Leaf, Selector};
use super::kernels::{GraphInputs, GraphKernels, RowOrder, trace_kernel};
use super::partition::partition_graph;
use crate::config::FieldConfig;

/// The rows of the self-test, and the period of its periodic columns.
const TEST_DOMAIN: Domain = Domain { log_rows: 4, log_trace_rows: 3 };
const TEST_PERIOD: usize = 4;

#[derive(Clone, PartialEq)]
pub(crate) struct GraphSpec<F: PrimeField> {
    config: FieldConfig<F>,
    graph: Arc<Graph>,
    order: RowOrder,
    /// How many partitions are compiled at a time.
    thread_count: usize,
}

impl<F: PrimeField> GraphSpec<F> {
    pub fn new(
        runtime: &Runtime,
        config: FieldConfig<F>,
        graph: &Arc<Graph>,
        order: RowOrder,
    ) -> Result<Self> {
        require(
            graph.modulus == config.field().modulus().into(),
            SettingError::FieldMismatch { what: "a constraint graph" },
        )?;
        Ok(Self { config, graph: graph.clone(), order, thread_count: runtime.threads().count() })
    }

    /// The value of each constraint in one row, from the graph as a whole. So the partitioning is tested too.
    fn evaluate_constraints(&self, read: impl Fn(Leaf) -> F::Word) -> Vec<HostFp<F>> {
        let mut values: Vec<HostFp<F>> = Vec::with_capacity(self.graph.nodes.len());
        for node in &self.graph.nodes {
            values.push(node.evaluate(
                self.config.field(),
                |id| values[id.index()],
                |leaf| self.config.read_word(read(leaf)),
            ));
        }
        self.graph.constraints.iter().map(|id| values[id.index()]).collect()
    }
}

impl<F: PrimeField> KernelSpec for GraphSpec<F> {
    type Kernels = GraphKernels<F>;
    type Error = Error;

    fn name(&self) -> String {
        "an AIR's constraints".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        let (Self { config, graph, order, .. }, next_index) = (self, AtomicUsize::new(0));
        let partitions = partition_graph::<F>(graph)?;
        let results = run_parallel(self.thread_count.min(partitions.len()), |_| {
            let taken = std::iter::from_fn(|| partitions.get(next_index.fetch_add(1, Ordering::Relaxed)));
            let load = |partition| {
                Ok((partition, trace_kernel(*config, graph, *order, partition).load(store.device())?))
            };
            taken.map(load).collect::<Vec<_>>()
        });
        // Neighbouring partitions read the same columns, which may then still be in the cache.
        let mut loaded = results.into_iter().flatten().collect::<Result<Vec<_>>>()?;
        loaded.sort_by_key(|(partition, _)| partition.first_constraint);
        let kernels = loaded.into_iter().map(|(_, kernel)| kernel).collect();
        Ok(GraphKernels { config: *config, graph: graph.clone(), order: *order, kernels })
    }

    fn run_self_test(&self, kernels: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let (config, widths, count, rows) =
            (self.config, self.graph.widths, self.graph.constraints.len(), TEST_DOMAIN.rows());
        let matrices =
            (4..).zip(widths.matrices).map(|(seed, width)| config.generate_matrix(stream, seed, rows, width));
        let matrices = matrices.collect::<Result<Vec<_>>>()?;
        let side_table = config.generate_matrix(stream, 0, rows, SELECTOR_COLUMNS.max(count))?;
        let periodic = config.generate_matrix(stream, 1, TEST_PERIOD, widths.periodic)?;
        let (public, (weights, device_weights)) =
            (config.generate_words(2, widths.public), config.generate_vector(stream, 3, count)?);
        let on_device: Vec<_> = matrices.iter().map(|matrix| Some(&matrix.on_device)).collect();
        let inputs =
            GraphInputs { matrices: &on_device, periodic: Some(&periodic.on_device), public: &public };
        let found = kernels.sum_constraints(
            stream,
            &[],
            TEST_DOMAIN,
            inputs,
            &side_table.on_device,
            &device_weights,
        )?;

        let is_coset = self.order == RowOrder::Coset;
        let reorder = |row: usize| if is_coset { reverse_index(row, TEST_DOMAIN.log_rows) } else { row };
        let encode_flag = |flag: bool| config.field().encode(u32::from(flag).into());
        let read = |row: usize, leaf| match leaf {
            Leaf::Element { matrix, column, is_next } => {
                let step = usize::from(is_next) * (rows >> TEST_DOMAIN.log_trace_rows);
                matrices[usize::from(matrix)].get_word(reorder((reorder(row) + step) % rows), column as usize)
            }
            Leaf::Periodic(column) => periodic.get_word(reorder(row) % TEST_PERIOD, column as usize),
            Leaf::Public(index) => public[index as usize],
            Leaf::Selector(selector) if is_coset => side_table.get_word(row, selector as usize),
            Leaf::Selector(Selector::First) => encode_flag(row == 0),
            Leaf::Selector(Selector::Last) => encode_flag(row == rows - 1),
            Leaf::Selector(Selector::Transition) => encode_flag(row < rows - 1),
        };
        let expected: Vec<Vec<HostFp<F>>> =
            (0..rows).map(|row| self.evaluate_constraints(|leaf| read(row, leaf))).collect();
        let columns = (0..count).flat_map(|index| expected.iter().map(move |row| row[index].get_word()));
        let stored = side_table.on_device.to_argument()?.0.cast::<F::Word>()?.view(..rows * count)?;
        let sum = |row: &Vec<HostFp<F>>| {
            weights.iter().zip(row).fold(config.zero(), |sum, (&weight, &value)| sum + weight.scale(value))
        };
        Ok((is_coset || columns.eq(stream.to_host(&stored)?))
            && expected.iter().map(sum).eq(found.download(stream)?))
    }
}
