//! An AIR's own kernels, and their launch.
#![allow(unsafe_code, reason = "launching kernels")]

use std::sync::Arc;

use hashmill_device::{Buffer, Code, DeviceProperties, Kernel, Stream, signature};
use hashmill_error::{Result, ShapeError};
use hashmill_field::{Ext, PrimeField};
use hashmill_lanes::{Word, Word32, Word64, reverse_bits};
use hashmill_matrix::DeviceMatrix;

use hashmill_runtime::PooledStream;
use hashmill_trace::{Global, U32, U64, global_thread, when};

use super::domain::{Domain, SELECTOR_COLUMNS};
use super::graph::{Graph, Leaf, MAX_MATRICES, Selector};
use super::partition::Partition;
use crate::config::FieldConfig;
use crate::traced::{GROUP_SIZE, TracedFp, TracedWord};
use crate::vector::DeviceVector;

/// Constraints whose products with their weights share one reduction.
const CONSTRAINTS_PER_SUM: usize = 4;
/// The sum is stored after this many constraints. A compiler moves no load above a store that may alias it.
/// Otherwise it starts most of a kernel's loads at once, and then spills their results.
const CONSTRAINTS_PER_STORE: usize = 8;
/// Leaves a thread 168 registers, which hold the values that Keccak's constraints share.
const RESIDENT_GROUPS: u32 = 3;
/// The most streams that one graph's kernels are spread over. CUDA has this many hardware queues by default.
const MAX_STREAMS: usize = 8;

/// A column-major matrix as a kernel's argument: its memory, and the elements from one column to the next.
type Columns = (Buffer<u32>, u32);

/// The rows that a graph is evaluated on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowOrder {
    /// Those of a committed coset, in bit-reversed order. The selectors come from a table.
    Coset,
    /// Those of the trace, in natural order. The selectors are 0 or 1, and each constraint's value is stored.
    Trace,
}

signature! {
    /// Adds one partition's constraints, each times its weight, to the sum of each row.
    pub(crate) struct AddConstraints => AddConstraintsParameters {
        matrices: [Columns; MAX_MATRICES],
        /// On a coset, the selectors. On the trace, a column for the value of each constraint.
        side_table: Columns,
        /// Its rows are in natural order, and there are `period`, a power of two.
        periodic: Columns,
        period: u32,
        public: Buffer<u32>,
        log_rows: u32,
        /// From a row to the trace's next one, in natural order.
        step: u32,
        weights: Buffer<u32>,
        sums: Buffer<u32>,
    }
}

/// A row of a column-major matrix, in a kernel.
#[derive(Clone, Copy)]
struct Row<F: PrimeField>(Global<TracedWord<F>>, U64);

impl<F: PrimeField> Row<F> {
    fn new((elements, pitch): (Global<U32>, U32), row: U32) -> Self {
        Self(elements.cast::<TracedWord<F>>().at(row), pitch.widen())
    }

    fn at(self, column: u32) -> Global<TracedWord<F>> {
        self.0.at(self.1.mul_low(u64::from(column).into()))
    }
}

/// The function that gives the value of each leaf of `graph` in `row`.
fn create_reader<F: PrimeField>(
    config: FieldConfig<F>,
    graph: &Graph,
    order: RowOrder,
    parameters: AddConstraintsParameters,
    row: U32,
) -> impl Fn(Leaf) -> TracedFp<F> {
    let AddConstraintsParameters { matrices, side_table, periodic, period, public, log_rows, step, .. } =
        parameters;
    let last = (U32::from(1) << log_rows) - 1;
    let reorder = |row: U32| if order == RowOrder::Coset { reverse_bits(row, log_rows) } else { row & last };
    let natural = reorder(row);
    let used =
        &matrices[..graph.widths.matrices.iter().rposition(|&width| width > 0).map_or(0, |index| index + 1)];
    let rows = [row, reorder((natural + step) & last)]
        .map(|row| used.iter().map(|&matrix| Row::<F>::new(matrix, row)).collect::<Vec<_>>());
    let (selectors, periodic) =
        (Row::<F>::new(side_table, row), Row::<F>::new(periodic, natural & (period - 1)));
    move |leaf| {
        let address = match leaf {
            Leaf::Element { matrix, column, is_next } => {
                rows[usize::from(is_next)][usize::from(matrix)].at(column)
            }
            Leaf::Periodic(column) => periodic.at(column),
            Leaf::Public(index) => public.cast::<TracedWord<F>>().at(index as usize),
            Leaf::Selector(selector) if order == RowOrder::Coset => selectors.at(selector as u32),
            Leaf::Selector(selector) => {
                let holds = match selector {
                    Selector::First => row.eq(0),
                    Selector::Last => row.eq(last),
                    Selector::Transition => row.ne(last),
                };
                return config
                    .wrap_word(holds.select(config.constant::<U32>(1u32).word(), Word::splat(0.into())));
            }
        };
        config.wrap_word(address.load())
    }
}

/// The kernel of one partition of `graph`.
pub(super) fn trace_kernel<F: PrimeField>(
    config: FieldConfig<F>,
    graph: &Graph,
    order: RowOrder,
    partition: &Partition,
) -> Code<AddConstraints> {
    let kernel = |parameters: AddConstraintsParameters| {
        let (AddConstraintsParameters { side_table, log_rows, weights, sums, .. }, row) =
            (parameters, global_thread().low());
        when((row >> log_rows).eq(0), || {
            let (mut total, stored) = (config.load(sums, row.widen()), Row::<F>::new(side_table, row));
            let (mut pending, mut next) = (Vec::new(), partition.first_constraint);
            let mut add = |values: &[TracedFp<F>], end: usize| {
                let weights: Vec<_> = (end - values.len()..end)
                    .map(|index| config.load(weights, U64::from(index as u64)))
                    .collect();
                total = total + Ext::sum_weighted(&weights, values);
                if (end - partition.first_constraint).is_multiple_of(CONSTRAINTS_PER_STORE) {
                    config.store(sums, row.widen(), total);
                }
            };
            partition.evaluate(
                graph,
                config.field(),
                create_reader(config, graph, order, parameters, row),
                |value| {
                    if order == RowOrder::Trace {
                        stored.at(next as u32).store(value.word());
                    }
                    pending.push(value);
                    next += 1;
                    if pending.len() == CONSTRAINTS_PER_SUM {
                        add(&std::mem::take(&mut pending), next);
                    }
                },
            );
            if !pending.is_empty() {
                add(&pending, next);
            }
            config.store(sums, row.widen(), total);
        });
    };
    Code::trace("air_constraints", GROUP_SIZE, kernel).with_resident_groups(RESIDENT_GROUPS)
}

/// What the leaves of a graph read. Every matrix is column-major, and one that is never read may be missing.
#[derive(Clone, Copy)]
pub struct GraphInputs<'a, F: PrimeField> {
    /// The matrix for each index of a [`Leaf::Element`], with at least the rows that are evaluated.
    pub matrices: &'a [Option<&'a DeviceMatrix<F::Word>>],
    /// One period of the periodic columns on those rows, in natural order.
    pub periodic: Option<&'a DeviceMatrix<F::Word>>,
    /// The word of each [`Leaf::Public`], taken modulo p.
    pub public: &'a [F::Word],
}

/// A kernel for each partition of one graph.
pub(crate) struct GraphKernels<F: PrimeField> {
    pub config: FieldConfig<F>,
    pub graph: Arc<Graph>,
    pub order: RowOrder,
    pub kernels: Vec<Kernel<AddConstraints>>,
}

impl<F: PrimeField> GraphKernels<F> {
    /// How many of its kernels fit on the device at once, with a thread for each of `rows` rows.
    pub(super) fn count_concurrent_kernels(&self, properties: &DeviceProperties, rows: usize) -> usize {
        let resident_threads = (properties.compute_units * RESIDENT_GROUPS * GROUP_SIZE) as usize;
        (resident_threads / rows).min(self.kernels.len()).clamp(1, MAX_STREAMS)
    }

    /// Queues the sum of each row's constraints, each times its weight.
    ///
    /// The kernels are spread over `stream` and the `side_streams`, for which `stream` then waits. The result has the
    /// partial sums of all rows for each of those streams, end to end.
    pub(super) fn sum_constraints(
        &self,
        stream: &Stream,
        side_streams: &[PooledStream<'_>],
        domain: Domain,
        inputs: GraphInputs<'_, F>,
        side_table: &DeviceMatrix<F::Word>,
        weights: &DeviceVector<F>,
    ) -> Result<DeviceVector<F>> {
        let (field, widths, rows) = (self.config.field(), self.graph.widths, domain.rows());
        let reduced: Vec<F::Word> = inputs.public.iter().map(|&word| field.mul(word, 1.into())).collect();
        let public = stream.to_device(&reduced)?.cast::<u32>()?;
        let to_columns =
            |matrix: Option<&DeviceMatrix<F::Word>>, rows: usize, width: usize| -> Result<Columns> {
                let found = matrix.map_or(0, DeviceMatrix::columns);
                ShapeError::ensure_within(
                    "the number of columns that constraints can read",
                    width,
                    usize::MAX,
                    found,
                )?;
                let Some(matrix) = matrix else { return Ok((public.clone(), 0)) };
                let (buffer, [row_stride, column_stride]) = matrix.slice_rows(0..rows)?.to_argument()?;
                ShapeError::ensure_equal("the stride between rows", 1, row_stride)?;
                ShapeError::ensure_within("the stride between columns", 0, u32::MAX as usize, column_stride)?;
                Ok((buffer, column_stride as u32))
            };
        let period = inputs.periodic.map_or(1, DeviceMatrix::rows);
        ShapeError::ensure_power_of_two("the period of periodic columns", period)?;
        ShapeError::ensure_within("the number of public values", widths.public, usize::MAX, reduced.len())?;
        ShapeError::ensure_equal("the number of weights", self.graph.constraints.len(), weights.len())?;
        let mut matrices = [(); MAX_MATRICES].map(|()| (public.clone(), 0));
        for (index, columns) in matrices.iter_mut().enumerate() {
            *columns =
                to_columns(inputs.matrices.get(index).copied().flatten(), rows, widths.matrices[index])?;
        }
        let side_width = if self.order == RowOrder::Coset { SELECTOR_COLUMNS } else { weights.len() };
        let sums =
            DeviceVector::allocate_zeroed(stream, self.config.extension(), rows * (1 + side_streams.len()))?;
        let mut arguments = AddConstraints {
            matrices,
            side_table: to_columns(Some(side_table), rows, side_width)?,
            periodic: to_columns(inputs.periodic, period, widths.periodic)?,
            period: period as u32,
            public: public.clone(),
            log_rows: domain.log_rows,
            step: 1 << (domain.log_rows - domain.log_trace_rows),
            weights: weights.to_argument(weights.len())?,
            sums: sums.to_argument(rows)?,
        };
        let streams: Vec<&Stream> =
            [stream].into_iter().chain(side_streams.iter().map(|side| &**side)).collect();
        side_streams.iter().try_for_each(|side| side.wait(&stream.record()?))?;
        for (kernel, index) in self.kernels.iter().zip((0..streams.len()).cycle()) {
            arguments.sums = sums.slice(index * rows..(index + 1) * rows)?.to_argument(rows)?;
            // SAFETY: each matrix was just found to have the domain's rows, or its period, and every column
            // that the graph names. Each constraint has a weight, and each row a sum in this stream, both aligned.
            unsafe { kernel.launch(streams[index], rows, &arguments) }?;
        }
        side_streams.iter().try_for_each(|side| stream.wait(&side.record()?))?;
        Ok(sums)
    }
}
