//! Scans of host data: which device does them, and in what chunks.

use std::ops::Range;
use std::sync::Arc;

use hashmill_error::{Result, SettingError, ShapeError, require};
use hashmill_field::{Element, ExtensionField, LaneWord, PrimeField};
use hashmill_lanes::Level;
use hashmill_runtime::host_memory::zeroed;
use hashmill_runtime::{Gpu, MemoryBudget, Runtime, Share, Threads, Work, Worker};

use super::arithmetic::{Operation, Scan};
use super::cpu;
use super::device::{Request, scanner_on};
use super::kernel::Tiling;
use super::recode::{ensure_encoding, recode_elements};
use hashmill_matrix::{Cells, IntegerType, Layout, Matrix, Tile};

/// The most elements that go to a device at a time.
const CHUNK_LEN: u64 = 1 << 21;
/// Elements that one thread converts at a time.
const CHUNK: usize = 1 << 12;
/// Seconds for one SIMD word of elements.
const CPU_SECONDS: f64 = 4e-8;
/// Each element goes to a GPU and back, and neither copy is pinned or hidden, which triples its time.
const COPIED_BYTES: f64 = (3 * 2 * size_of::<Element>()) as f64;

/// A field whose scans this build contains. The implementations are not generic, so the SIMD code is compiled once,
/// in this crate.
pub trait ScanField: PrimeField {
    /// Replaces each element with the sum of it and all before it.
    fn prefix_sum(runtime: &Runtime, extension: ExtensionField<Self>, elements: &mut [Element])
    -> Result<()>;

    /// Replaces each element with the product of it and all before it.
    fn prefix_product(
        runtime: &Runtime,
        extension: ExtensionField<Self>,
        elements: &mut [Element],
    ) -> Result<()>;

    /// Replaces a polynomial with its quotient by `x - z`, and returns the remainder.
    fn divide(
        runtime: &Runtime,
        extension: ExtensionField<Self>,
        coefficients: &mut [Element],
        z: Element,
    ) -> Result<Element>;
}

macro_rules! implement_scan_field {
    ($feature:literal, $field:ty) => {
        #[cfg(feature = $feature)]
        impl ScanField for $field {
            #[inline(never)]
            fn prefix_sum(
                runtime: &Runtime,
                extension: ExtensionField<Self>,
                elements: &mut [Element],
            ) -> Result<()> {
                run(runtime, Scan::new(extension, Operation::Sum, Element::default()), elements).map(drop)
            }

            #[inline(never)]
            fn prefix_product(
                runtime: &Runtime,
                extension: ExtensionField<Self>,
                elements: &mut [Element],
            ) -> Result<()> {
                run(runtime, Scan::new(extension, Operation::Product, Element::default()), elements).map(drop)
            }

            #[inline(never)]
            fn divide(
                runtime: &Runtime,
                extension: ExtensionField<Self>,
                coefficients: &mut [Element],
                z: Element,
            ) -> Result<Element> {
                run(runtime, Scan::new(extension, Operation::Divide, z), coefficients)
            }
        }
    };
}

implement_scan_field!("monty31", hashmill_field::Field);
implement_scan_field!("goldilocks", hashmill_field::Goldilocks);

/// The rows of a host matrix with a column for each coefficient, as elements.
pub fn elements<F: PrimeField>(
    runtime: &Runtime,
    field: F,
    matrix: &Matrix<'_, F::Word>,
) -> Result<Vec<Element>> {
    let (degree, limb_count) = (ExtensionField::<F>::PACKED_DEGREE, F::Word::LIMBS);
    ShapeError::ensure_equal(
        "the number of columns for an element's coefficients",
        degree,
        matrix.columns(),
    )?;
    ensure_encoding(matrix.encoding(), field)?;
    let reader = matrix.reader()?;
    let mut elements: Vec<Element> = zeroed(matrix.rows())?;
    let largest = runtime.threads().each_chunk(&mut elements, CHUNK, |first, elements| {
        let runs = matrix.runs(&Tile { rows: first..first + elements.len(), columns: 0..degree });
        let is_row_major = matrix.layout() == Layout::RowMajor;
        // An element is aligned for 32-bit words only.
        if let (Ok(words), true) = (bytemuck::try_cast_slice_mut(elements), is_row_major) {
            reader.read(runs, 0, words);
        } else {
            let scratch = &mut Vec::new();
            let (words, stride) = reader.view(runs, scratch);
            let [down, across] = if is_row_major { [stride, 1] } else { [1, stride] };
            for (row, element) in elements.iter_mut().enumerate() {
                element.0 = std::array::from_fn(|limb| {
                    let word: u64 = words[row * down + limb / limb_count * across].into();
                    (word >> (32 * (limb % limb_count))) as u32
                });
            }
        }
        let largest = Scan::<F>::find_largest_word(elements);
        if matrix.encoding() != F::ENCODING {
            recode_elements(field, elements, F::ENCODING);
        }
        largest
    });
    if largest >= Some(field.modulus()) {
        matrix.ensure_in_field(field)?;
    }
    Ok(elements)
}

/// How far a scan has come.
struct Progress {
    total: Element,
    left: Range<usize>,
}

fn ensure_in_field<F: PrimeField>(scan: Scan<F>, elements: &[Element]) -> Result<()> {
    // An element is aligned for 32-bit words only.
    let words = Cells::Host(bytemuck::cast_slice(elements), IntegerType::of::<F::Word>());
    Matrix::new(words, elements.len(), scan.extension.degree(), Layout::RowMajor)?
        .ensure_in_field(scan.extension.base())
}

/// Each chunk needs the total of the one before, so one worker at a time has the job.
fn run<F: PrimeField>(runtime: &Runtime, scan: Scan<F>, elements: &mut [Element]) -> Result<Element> {
    let modulus = scan.extension.base().modulus();
    let outside = SettingError::OutsideField { name: "z", modulus: modulus.into() };
    require(Scan::<F>::find_largest_word(&[scan.z]) < modulus, outside)?;
    // A product cannot be undone, so all of its input is checked before any is replaced. The other scans check each
    // chunk as they read it.
    let field = scan.extension.base();
    if !scan.operation.is_invertible() && !cpu::is_in_field(field, runtime.threads(), elements) {
        ensure_in_field(scan, elements)?;
    }
    let each = Work {
        kind: "scan",
        cpu_seconds: CPU_SECONDS / Level::best().lanes() as f64,
        copied: COPIED_BYTES,
        sharing: f64::INFINITY,
        ..Work::default()
    };
    runtime.job(&each.times(elements.len() as f64), |worker_set| {
        let mut progress = Progress { total: scan.identity(), left: 0..elements.len() };
        while !progress.left.is_empty() {
            let next = worker_set.on_one(|worker| match worker {
                Worker::Cpu(level) => {
                    let max_len = cpu::CACHED * runtime.threads().count();
                    let (chunk, left) = cut(scan.operation, progress.left.clone(), max_len, 1);
                    let total =
                        cpu::scan(scan, *level, runtime.threads(), &mut elements[chunk], progress.total);
                    Ok(total.map(|total| Progress { total, left }))
                }
                Worker::Gpu(gpu) => gpu.fit(Share::LIGHT, runtime.cancellation(), |budget, _permit| {
                    next_chunk_on(gpu, budget, scan, elements, &progress)
                }),
            })?;
            let Some(next) = next else {
                let Range { start, end } = progress.left;
                let finished =
                    if scan.operation == Operation::Divide { end..elements.len() } else { 0..start };
                scan.undo(&mut elements[finished], progress.total);
                ensure_in_field(scan, elements)?;
                unreachable!("a chunk is rejected only for a coefficient outside the field");
            };
            progress = next;
        }
        Ok(progress.total)
    })
}

/// The next chunk of at most `max_len` elements, and what is left after it. A division goes from the
/// top down, and its chunks start at multiples of `unit`.
fn cut(
    operation: Operation,
    left: Range<usize>,
    max_len: usize,
    unit: usize,
) -> (Range<usize>, Range<usize>) {
    if operation == Operation::Divide {
        let start = left.end.saturating_sub(max_len).next_multiple_of(unit);
        (start..left.end, 0..start)
    } else {
        let end = left.end.min(left.start + max_len);
        (left.start..end, end..left.end)
    }
}

/// Scans as much as there is space for. An error leaves `elements` as they were, and so does `None`, which means
/// that the chunk has a coefficient outside the field.
fn next_chunk_on<F: PrimeField>(
    gpu: &Arc<Gpu>,
    budget: &MemoryBudget,
    scan: Scan<F>,
    elements: &mut [Element],
    &Progress { total: start, ref left }: &Progress,
) -> Result<Option<Progress>> {
    let (scanner, tile) = (scanner_on(gpu, scan.extension), Tiling::of(gpu.properties()).len());
    let max_len = (budget.remaining() / 2 / size_of::<Element>() as u64).min(CHUNK_LEN) as usize;
    let (chunk, left) = cut(scan.operation, left.clone(), (max_len / tile).max(1) * tile, tile);
    let (len, elements) = (chunk.len(), &mut elements[chunk]);
    if scan.operation.is_invertible() && !cpu::is_in_field(scan.extension.base(), Threads::one(), elements) {
        return Ok(None);
    }

    if scan.operation == Operation::Divide && start != Element::default() && !len.is_multiple_of(tile) {
        // The kernel cannot start inside a tile. This happens once, on taking over from a device
        // with other tiles.
        return Ok(Some(Progress { total: scan.serially(elements, start), left }));
    }
    // The kernel's check needs memory too, so it goes first.
    scanner.kernel(scan.operation)?;
    budget.claim(size_of_val(elements) as u64)?;
    let stream = gpu.stream()?;
    let buffer = stream.allocate(len + 1)?;
    let (copy, total) = (buffer.view(..len)?, buffer.view(len..)?);
    stream.upload(elements, &copy)?;
    scanner.queue(&stream, &Request { scan, elements: &copy, start, total: Some(&total) })?;
    let results = stream.to_host(&buffer)?;
    elements.copy_from_slice(&results[..len]);
    Ok(Some(Progress { total: results[len], left }))
}
