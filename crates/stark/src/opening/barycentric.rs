//! The kernels that evaluate columns at a point outside their coset, by the barycentric formula.
//!
//! On a coset of `n` points `x` with shift `g`, `p(z)` is `((z / g)^n - 1) / n` times the sum of
//! `p(x) * x / (z - x)`. One kernel computes the weights `x / (z - x)`, and another the weighted sums.
#![allow(unsafe_code, reason = "launching kernels")]

use std::array::from_fn;

use hashmill_device::{Buffer, Code, Kernel, Stream, signature};
use hashmill_error::{Error, Result, ShapeError};
use hashmill_field::{Ext, Fp, HostExt, PrimeField, RootsOfUnity, StorageWord};
use hashmill_lanes::{Word, Word32};
use hashmill_matrix::{DeviceMatrix, MatrixArgument, locate_element};
use hashmill_runtime::{KernelSpec, KernelStore};
use hashmill_trace::{Shared, U32, Variable, barrier, for_range, global_thread, group, thread, when};

use crate::config::FieldConfig;
use crate::traced::{Accumulator, ExtArgument, GROUP_SIZE, TracedWord, to_argument};
use crate::vector::DeviceVector;

/// A group sums this many rows, in a block of columns.
const GROUP_ROWS: usize = 1 << 13;
/// Columns in a block. They share each load of a weight.
const BLOCK_COLUMNS: usize = 8;
/// Rows whose products share one reduction.
const ROWS_PER_STEP: usize = 4;

signature! {
    /// Writes the weights of the first `count` rows.
    pub(super) struct Weigh => WeighParameters {
        weights: Buffer<u32>,
        count: usize,
        point: ExtArgument,
        /// The word of the coset's shift.
        shift: u64,
    }

    /// Sums one block of columns over one row range in each group.
    pub(super) struct Sum => SumParameters {
        matrix: MatrixArgument,
        /// A power of two.
        rows: u32,
        columns: u32,
        weights: Buffer<u32>,
        /// For each row range, one sum for each column, and padding that completes the last block.
        sums: Buffer<u32>,
    }
}

fn compute_weight<W: Word32, F: PrimeField>(point: Ext<Fp<W, F>>, x: Fp<W, F>) -> Ext<Fp<W, F>> {
    (point - point.field().lift(x)).inverse().scale(x)
}

fn trace_weigh<F: PrimeField>(
    config: FieldConfig<F>,
    WeighParameters { weights, count, point, shift }: WeighParameters,
) {
    let row = global_thread();
    when(row.lt(count), || {
        let x = config.trace_row_root(row.low(), false) * config.read_base_argument(shift);
        config.store(weights, row, compute_weight(config.read_argument(point), x));
    });
}

fn trace_sum<F: PrimeField>(
    config: FieldConfig<F>,
    SumParameters { matrix, rows, columns, weights, sums }: SumParameters,
) {
    let (blocks, zero) =
        ((columns + (BLOCK_COLUMNS as u32 - 1)) / BLOCK_COLUMNS as u32, TracedWord::<F>::splat(0.into()));
    let (first_row, first_column) =
        (group() / blocks * GROUP_ROWS as u32, group() % blocks * BLOCK_COLUMNS as u32);
    let totals = [(); BLOCK_COLUMNS].map(|()| Accumulator::new(config, config.zero()));
    let end = rows.min(first_row + GROUP_ROWS as u32);
    for_range(first_row + thread(), end, ROWS_PER_STEP as u32 * GROUP_SIZE, |start| {
        // A row past the end wraps around, and gets a weight of zero.
        let indices: [U32; ROWS_PER_STEP] = from_fn(|step| start + step as u32 * GROUP_SIZE);
        let weights = indices.map(|row| {
            let weight = config.load(weights.read_only(), (row & (rows - 1)).widen());
            config.extension().build(|index| {
                config.wrap_word(row.lt(rows).select(weight.coefficients()[index].word(), zero))
            })
        });
        for (offset, total) in totals.iter().enumerate() {
            let column = (first_column + offset as u32).min(columns - 1);
            let load = |row: U32| {
                config
                    .wrap_word(locate_element::<F::Word>(matrix, row & (rows - 1), column).read_only().load())
            };
            total.add(Ext::sum_weighted(&weights, &indices.map(load)));
        }
    });

    // Each of the first threads adds up one word of all the threads' totals. The odd pitch spreads both
    // the stores and the loads over all banks of shared memory.
    let words = (BLOCK_COLUMNS * config.degree()) as u32;
    let (pitch, shared) = (words + 1, Shared::<TracedWord<F>>::new((words + 1) * GROUP_SIZE));
    for (index, each) in totals.map(|total| total.get()).iter().flat_map(Ext::coefficients).enumerate() {
        shared.at(thread() * pitch).at(index as u32).store(each.word());
    }
    barrier();
    when(thread().lt(words), || {
        let total = Variable::new(zero);
        for_range(thread(), U32::from(pitch * GROUP_SIZE), pitch, |index| {
            total.set(
                (config.wrap_word::<U32>(total.get()) + config.wrap_word(shared.at(index).load())).word(),
            );
        });
        sums.cast::<TracedWord<F>>().at(group().widen() * u64::from(words)).at(thread()).store(total.get());
    });
}

pub(super) fn trace_kernels<F: PrimeField>(config: FieldConfig<F>) -> (Code<Weigh>, Code<Sum>) {
    (
        Code::trace("opening_weigh", GROUP_SIZE, |parameters| trace_weigh(config, parameters)),
        Code::trace("opening_sum", GROUP_SIZE, |parameters| trace_sum(config, parameters)),
    )
}

/// Both kernels, for one pair of fields.
pub(crate) struct BarycentricKernels<F: PrimeField> {
    config: FieldConfig<F>,
    weigh: Kernel<Weigh>,
    sum: Kernel<Sum>,
}

/// The number of partial sums that [`BarycentricKernels::sum_columns`] writes for `matrix`.
pub(super) fn count_partial_sums(matrix: &DeviceMatrix<impl StorageWord>) -> usize {
    matrix.rows().div_ceil(GROUP_ROWS) * matrix.columns().next_multiple_of(BLOCK_COLUMNS)
}

impl<F: PrimeField> BarycentricKernels<F> {
    /// Queues filling `weights` with those for `point` of the first rows of the coset with the canonical `shift`.
    pub fn compute_weights(
        &self,
        stream: &Stream,
        point: HostExt<F>,
        shift: F::Word,
        weights: &DeviceVector<F>,
    ) -> Result<()> {
        let (count, shift) =
            (1 << self.config.get_log_rows(weights.len())?, self.config.field().encode(shift).into());
        let arguments =
            Weigh { weights: weights.to_argument(count)?, count, point: to_argument(point), shift };
        // SAFETY: each thread below `count` writes one element of an aligned buffer of that length.
        Ok(unsafe { self.weigh.launch(stream, count, &arguments) }?)
    }

    /// Queues writing the partial sums of `matrix` to the start of `sums`.
    pub fn sum_columns(
        &self,
        stream: &Stream,
        matrix: &DeviceMatrix<F::Word>,
        weights: &DeviceVector<F>,
        sums: &DeviceVector<F>,
    ) -> Result<()> {
        ShapeError::ensure_power_of_two("the number of rows to evaluate", matrix.rows())?;
        let arguments = Sum {
            matrix: matrix.to_argument()?,
            rows: matrix.rows() as u32,
            columns: matrix.columns() as u32,
            weights: weights.to_argument(matrix.rows())?,
            sums: sums.to_argument(count_partial_sums(matrix))?,
        };
        // SAFETY: the kernel wraps rows and clamps columns into the matrix, each row has an aligned weight,
        // and each group has its block of sums.
        Ok(unsafe {
            self.sum.launch(
                stream,
                count_partial_sums(matrix) / BLOCK_COLUMNS * GROUP_SIZE as usize,
                &arguments,
            )
        }?)
    }

    /// The words of the weighted sum of each of `columns` columns, from those of their partial sums.
    pub fn add_partial_sums(&self, partial_sums: &[F::Word], columns: usize) -> Vec<F::Word> {
        let (config, degree) = (self.config, self.config.degree());
        let mut totals = vec![F::Word::default(); columns * degree];
        for sums in partial_sums.chunks(columns.next_multiple_of(BLOCK_COLUMNS) * degree) {
            for (total, &word) in totals.iter_mut().zip(sums) {
                *total = (config.read_word(*total) + config.read_word(word)).get_word();
            }
        }
        totals
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct BarycentricSpec<F: PrimeField>(pub FieldConfig<F>);

impl<F: PrimeField> KernelSpec for BarycentricSpec<F> {
    type Kernels = BarycentricKernels<F>;
    type Error = Error;

    fn name(&self) -> String {
        "an evaluation of columns".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        let (weigh, sum) = trace_kernels(self.0);
        Ok(BarycentricKernels {
            config: self.0,
            weigh: weigh.load(store.device())?,
            sum: sum.load(store.device())?,
        })
    }

    /// Two steps of each thread's loop, and a whole block and a short one.
    fn run_self_test(&self, kernels: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let (config, rows, columns) = (self.0, 2 * ROWS_PER_STEP * GROUP_SIZE as usize, BLOCK_COLUMNS + 3);
        let (point, shift) = (
            config.extension().read_words(&config.generate_words(0, config.degree())),
            config.roots().usual_shift(),
        );
        let matrix = config.generate_matrix(stream, 1, rows, columns)?;
        let weights = DeviceVector::allocate(stream, config.extension(), rows)?;
        let sums = DeviceVector::allocate(stream, config.extension(), count_partial_sums(&matrix.on_device))?;
        kernels.compute_weights(stream, point, shift, &weights)?;
        kernels.sum_columns(stream, &matrix.on_device, &weights, &sums)?;

        // A weight is correct if its product with `z - x` is `x`, which takes no inversion.
        let (weights, points) = (weights.download(stream)?, config.list_row_roots(rows));
        let points = points.into_iter().map(|root| config.extension().lift(root * config.constant(shift)));
        let are_weights_correct = weights.iter().zip(points).all(|(&weight, x)| weight * (point - x) == x);
        let expected = matrix.words.chunks(rows).map(|column| {
            let products =
                weights.iter().zip(column).map(|(&weight, &word)| weight.scale(config.read_word(word)));
            products.fold(config.zero(), |sum, product| sum + product)
        });
        Ok(are_weights_correct
            && expected
                .flat_map(HostExt::words)
                .eq(kernels.add_partial_sums(&sums.download_words(stream)?, columns)))
    }
}
