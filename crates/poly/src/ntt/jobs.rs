//! Transforms of whole matrices into host memory: which device does them, and in what column ranges of columns.

use std::ops::Range;
use std::sync::Arc;

use hashmill_device::Buffer;
use hashmill_error::{Result, ShapeError};
use hashmill_field::{LaneWord, PrimeField, RootsOfUnity};
use hashmill_lanes::Level;
use hashmill_runtime::host_memory::map_pages;
use hashmill_runtime::{Gpu, MemoryBudget, Runtime, Share, Work, Worker};

use super::cpu::{self, CpuPasses};
use super::device::transformer_on;
use super::plan::{Location, Plan};
use super::raw::RawMatrix;
use super::transform::{Kind, Transform};
use hashmill_matrix::{Cells, Layout, Matrix, Tile, TileStream, download};

/// Input elements in a column range on the CPU, so that what one pass writes is still cached for the next.
const CPU_RANGE: usize = 1 << 22;
/// Columns in a column range at the least, memory allowing. Narrower column ranges of rows waste most of each access.
const MIN_RANGE_COLUMNS: usize = 64;
/// The CPU reads and writes rows faster in runs of this many elements. That is worth column ranges of up to so many elements.
const GOOD_WIDTH: usize = 256;
const LARGE_CPU_RANGE: usize = 1 << 24;
/// Output elements in a column range on a device. Other jobs can run between column ranges.
const DEVICE_RANGE: usize = 1 << 28;

/// What a transform of `matrix` costs, with its output left where it is computed.
pub fn estimate_work<F: PrimeField>(
    transform: &Transform<F>,
    matrix: &Matrix<'_, F::Word>,
    output_rows: usize,
) -> Work {
    /// Seconds on the CPU for a SIMD word of butterflies, and for moving an element in and out of a pass.
    const CPU_BUTTERFLY: f64 = 2e-9;
    const CPU_ELEMENT: f64 = 2e-9;
    const GPU_BUTTERFLY_OPERATIONS: f64 = 5.0;
    /// Most transforms read and write each element twice.
    const ACCESSES: f64 = 4.0;
    let (inputs, is_extension) =
        ((matrix.rows() * matrix.columns()) as f64, matches!(transform.kind, Kind::Extension { .. }));
    let elements = inputs + if is_extension { output_rows as f64 * matrix.columns() as f64 } else { 0.0 };
    // A product takes one multiplication for each pair of limbs.
    let butterflies = elements * f64::from(matrix.rows().ilog2()) / 2.0 * F::Word::LIMBS.pow(2) as f64;
    Work {
        kind: "ntt",
        cpu_seconds: butterflies * CPU_BUTTERFLY / Level::best().lanes() as f64 + elements * CPU_ELEMENT,
        operations: butterflies * GPU_BUTTERFLY_OPERATIONS,
        traffic: elements * ACCESSES * size_of::<F::Word>() as f64,
        copied: inputs * size_of::<F::Word>() as f64,
        sharing: f64::INFINITY,
        ..Work::default()
    }
}

/// Fills `output` with the transform of `matrix`, in `layout`.
pub(super) fn transform_into<F: PrimeField>(
    runtime: &Runtime,
    transform: &Transform<F>,
    matrix: &Matrix<'_, F::Word>,
    output: &mut [F::Word],
    layout: Layout,
) -> Result<()> {
    let output_rows = transform.output_rows(matrix.rows())?;
    ShapeError::ensure_equal(
        "the number of elements of the output",
        output_rows.saturating_mul(matrix.columns()),
        output.len(),
    )?;
    let mut work = estimate_work(transform, matrix, output_rows);
    work.copied += size_of_val(output) as f64;
    let mut job = Job { runtime, transform, matrix, output, layout, output_rows };
    if let Cells::Device(elements) = matrix.cells() {
        return job.on_gpu(&runtime.gpu_of(elements.device()));
    }
    runtime.job(&work, |worker_set| {
        worker_set.on_one(|worker| match worker {
            Worker::Cpu(level) => job.on_cpu(*level),
            Worker::Gpu(gpu) => job.on_gpu(gpu),
        })
    })
}

struct Job<'a, F: PrimeField> {
    runtime: &'a Runtime,
    transform: &'a Transform<F>,
    matrix: &'a Matrix<'a, F::Word>,
    output: &'a mut [F::Word],
    layout: Layout,
    output_rows: usize,
}

/// The most columns up to `most` that `fit`, or else one. Halving keeps a column range's rows aligned.
fn widest(most: usize, fit: impl Fn(usize) -> bool) -> usize {
    std::iter::successors(Some(most), |&width| (width > 1).then(|| width.next_power_of_two() / 2))
        .find(|&width| fit(width))
        .unwrap_or(1)
}

impl<F: PrimeField> Job<'_, F> {
    fn output_strides(&self) -> [usize; 2] {
        self.layout.strides(self.output_rows, self.matrix.columns())
    }

    fn on_cpu(&mut self, level: Level) -> Result<()> {
        let Self { runtime, matrix, .. } = *self;
        let (rows, columns, reader, field) =
            (matrix.rows(), matrix.columns(), matrix.reader()?, self.transform.roots.field());
        let plan = Plan::new(self.transform, rows, [matrix.layout(), self.layout], cpu::DEPTHS);
        let cpu = CpuPasses { level, threads: runtime.threads(), cancellation: runtime.cancellation() };
        // Cells that are not plain words are decoded first, a column range at a time.
        let words = reader.words();
        let decoded_elements = |width: usize| if words.is_some() { 0 } else { rows * width };
        let bytes = |width| (plan.scratch_len(width) + decoded_elements(width)) * size_of::<F::Word>();
        let least = (LARGE_CPU_RANGE / rows).clamp(MIN_RANGE_COLUMNS, GOOD_WIDTH);
        let most = (CPU_RANGE / rows).max(least).min(columns).max(1);
        let width = widest(most, |width| runtime.scratch().allowance(bytes(width)) == bytes(width));
        let mut scratch = runtime.scratch().take(bytes(width), runtime.cancellation())?;
        let (decoded, scratch) = bytemuck::cast_slice_mut(scratch.bytes(bytes(width), false))
            .split_at_mut(decoded_elements(width));
        map_pages(runtime.threads(), bytemuck::cast_slice_mut(self.output));
        let output_strides = self.output_strides();
        for first in (0..columns).step_by(width) {
            let column_range = Tile { rows: 0..rows, columns: first..columns.min(first + width) };
            let (runs, width) = (matrix.runs(&column_range), column_range.columns.len());
            let input = match words {
                Some(words) => RawMatrix::read_only(&words[runs.start..], matrix.strides()),
                None => {
                    reader.read_on(runtime.threads(), runs, &mut decoded[..runs.element_count()]);
                    RawMatrix::read_only(decoded, matrix.layout().strides(rows, width))
                }
            };
            let [(short_strides, short_elements), (tall_strides, _)] =
                [Location::Short, Location::Tall].map(|location| plan.scratch(location, width));
            let (short, tall) = scratch.split_at_mut(short_elements);
            let output = RawMatrix::new(&mut self.output[first * output_strides[1]..], output_strides);
            let locations =
                [input, RawMatrix::new(short, short_strides), RawMatrix::new(tall, tall_strides), output];
            for (pass, from, to) in &plan.steps {
                if cpu.run(pass, width, locations[*from as usize], locations[*to as usize])?
                    >= field.modulus()
                {
                    matrix.ensure_in_field(field)?;
                }
            }
        }
        Ok(())
    }

    fn on_gpu(&mut self, gpu: &Arc<Gpu>) -> Result<()> {
        let (runtime, mut done) = (self.runtime, 0);
        while done < self.matrix.columns() {
            done = gpu.fit(Share::LIGHT, runtime.cancellation(), |budget, _permit| {
                let columns =
                    done..done + self.claim_column_range(gpu, budget, self.matrix.columns() - done)?;
                self.range_width_on(gpu, columns.clone()).map(|()| columns.end)
            })?;
        }
        Ok(())
    }

    /// Claims the memory for as many of the `left` columns as is good, and says how many those are.
    fn claim_column_range(&self, gpu: &Arc<Gpu>, budget: &MemoryBudget, left: usize) -> Result<usize> {
        let (rows, layouts) = (self.matrix.rows(), [self.matrix.layout(), self.layout]);
        let bytes = |width: usize| {
            let scratch =
                transformer_on(gpu).scratch_memory(self.transform, rows, width, layouts).unwrap_or(0);
            scratch + ((rows + self.output_rows) * width * size_of::<F::Word>()) as u64
        };
        // A quarter is left for kernels that have yet to be checked.
        let fits =
            |width| bytes(width) <= (budget.remaining() / 4 * 3).min(gpu.properties().largest_allocation);
        let width = widest((DEVICE_RANGE / self.output_rows).max(MIN_RANGE_COLUMNS).min(left), fits);
        Ok(budget.claim(bytes(width)).map(|()| width)?)
    }

    fn range_width_on(&mut self, gpu: &Arc<Gpu>, columns: Range<usize>) -> Result<()> {
        let Self { runtime, matrix, output_rows, layout, .. } = *self;
        let stream = &*gpu.stream()?;
        let (rows, width) = (matrix.rows(), columns.len());
        let (results, outside): (Buffer<F::Word>, _) =
            (stream.allocate(output_rows * width)?, stream.allocate(1)?);
        stream.clear(&outside)?;
        let output = Matrix::new(&results, output_rows, width, layout)?;
        TileStream::new(runtime, gpu, stream, rows * width)?.process(
            matrix,
            &Tile { rows: 0..rows, columns: columns.clone() },
            |input| transformer_on(gpu).queue_passes(stream, self.transform, input, &output, &outside),
        )?;
        matrix.ensure_in_field_if_reported(self.transform.roots.field(), stream, &outside)?;
        let [down, across] = self.output_strides();
        let (len, stride) = if layout == Layout::RowMajor { (width, down) } else { (output_rows, across) };
        download(stream, runtime.threads(), &results, &mut self.output[columns.start * across..], len, stride)
    }
}
