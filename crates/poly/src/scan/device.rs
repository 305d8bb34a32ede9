//! Scans on the caller's device buffers and stream.

use std::sync::Arc;

use hashmill_device::{Buffer, Device, Kernel, Stream};
use hashmill_error::{Result, ShapeError, require};
use hashmill_field::{Element, ExtensionField, Field, Fp, HostExt, PackedExtension, PrimeField};
use hashmill_runtime::{Gpu, KernelSpec, KernelStore};

use super::arithmetic::{Operation, Scan};
use super::kernel::{self, GROUP, Tiling};

/// How often a group on a GPU looks for another's total: about a millisecond's worth.
const MAX_POLLS: u32 = 2000;

/// One extension on one device. Its methods work in place, queue that work on the given stream,
/// copy nothing, and return without waiting.
///
/// The first use of each kernel compiles it and checks it against the CPU, which does wait;
/// [`prepare`](Self::prepare) does that ahead of time. Since these methods cannot report on the
/// data, a word that is not below the modulus is taken modulo it. Buffers must be aligned to 16
/// bytes.
#[derive(Clone)]
pub struct DeviceScanner<F: PrimeField = Field> {
    pub(super) gpu: Arc<Gpu>,
    pub(super) extension: ExtensionField<F>,
}

/// One scan of a buffer, going on from `start`.
pub(super) struct Request<'a, F: PrimeField> {
    pub scan: Scan<F>,
    pub elements: &'a Buffer<Element>,
    /// For a division this is zero, unless the elements are whole tiles.
    pub start: Element,
    /// Receives the total of all.
    pub total: Option<&'a Buffer<Element>>,
}

/// Scratch elements for a scan of `len`: a total that nobody wants, then the kernel's descriptors for
/// tiles of the smallest size.
fn scratch_len<F: PrimeField>(len: usize) -> usize {
    2 + 2 * kernel::get_published_len::<F>() * len.div_ceil(Tiling::ALL[0].len())
}

impl DeviceScanner {
    /// Bytes of device memory that a scan of `len` elements over a 31-bit field needs beside the elements. One
    /// over Goldilocks needs twice as many.
    pub fn scratch_memory(len: usize) -> u64 {
        (scratch_len::<Field>(len) * size_of::<Element>()) as u64
    }
}

/// A scanner that shares the kernels of `gpu`. Only its sums are meaningful unless the elements of `extension` have
/// 16 bytes.
pub fn scanner_on<F: PrimeField>(gpu: &Arc<Gpu>, extension: ExtensionField<F>) -> DeviceScanner<F> {
    DeviceScanner { gpu: gpu.clone(), extension: extension.to_packed() }
}

impl<F: PrimeField> DeviceScanner<F> {
    /// A scanner that has compiled nothing yet.
    pub fn new(device: &Device, extension: impl PackedExtension<Field = F>) -> Self {
        scanner_on(&Gpu::new(device.clone()), extension.into())
    }

    /// Compiles and checks every kernel.
    pub fn prepare(&self) -> Result<()> {
        Operation::ALL.into_iter().try_for_each(|operation| self.kernel(operation).map(drop))
    }

    /// Replaces each element with the sum of it and all before it.
    pub fn prefix_sum(&self, stream: &Stream, elements: &Buffer<Element>) -> Result<()> {
        self.whole(stream, Operation::Sum, elements, Element::default(), None)
    }

    /// Replaces each element with the product of it and all before it.
    pub fn prefix_product(&self, stream: &Stream, elements: &Buffer<Element>) -> Result<()> {
        self.whole(stream, Operation::Product, elements, Element::default(), None)
    }

    /// Divides a polynomial, constant term first, by `x - z`. The quotient replaces it, with a zero
    /// in the last slot, and the remainder goes to a buffer of one element.
    pub fn divide(
        &self,
        stream: &Stream,
        coefficients: &Buffer<Element>,
        z: Element,
        remainder: &Buffer<Element>,
    ) -> Result<()> {
        ShapeError::ensure_equal("the number of elements in a remainder", 1, remainder.len())?;
        require(
            !remainder.overlaps(coefficients),
            ShapeError::Overlap { first: "the remainder", second: "the polynomial" },
        )?;
        if coefficients.is_empty() {
            return Ok(stream.clear(remainder)?);
        }
        let (unreduced, base): (HostExt<F>, F) = (self.extension.splat(z), self.extension.base());
        let z = self
            .extension
            .build(|index| Fp::from_any_word(base, unreduced.coefficients()[index].word()))
            .into();
        self.whole(stream, Operation::Divide, coefficients, z, Some(remainder))
    }

    fn whole(
        &self,
        stream: &Stream,
        operation: Operation,
        elements: &Buffer<Element>,
        z: Element,
        total: Option<&Buffer<Element>>,
    ) -> Result<()> {
        let scan = Scan::new(self.extension, operation, z);
        self.queue(stream, &Request { scan, elements, start: scan.identity(), total })
    }

    pub(super) fn queue(&self, stream: &Stream, request: &Request<'_, F>) -> Result<()> {
        // A CPU runs few groups at a time, so the one that is waited for has seldom begun.
        let max_polls = if self.gpu.properties().is_gpu { MAX_POLLS } else { 1 };
        launch(stream, &*self.kernel(request.scan.operation)?, request, max_polls)
    }

    pub(super) fn kernel(&self, operation: Operation) -> Result<Arc<Kernel<kernel::Scan>>> {
        self.gpu.kernels(&ScanSpec { extension: self.extension, operation })
    }
}

#[derive(Clone, PartialEq)]
struct ScanSpec<F: PrimeField> {
    extension: ExtensionField<F>,
    operation: Operation,
}

impl<F: PrimeField> KernelSpec for ScanSpec<F> {
    type Kernels = Kernel<kernel::Scan>;
    type Error = hashmill_error::Error;

    fn name(&self) -> String {
        "a scan".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(Tiling::of(store.device().properties())
            .code(self.extension, self.operation)
            .load(store.device())?)
    }

    /// The check runs both with and without leftover tiles. It always ends in a partial tile, and where
    /// half of the free memory allows, there are enough tiles for one to need a running total.
    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        const PARTIAL_TILE: u64 = 7;
        let (device, field) = (stream.device(), self.extension.base());
        let (tile, budget) = (
            Tiling::of(device.properties()).len() as u64,
            device.free_memory()? / 2 / size_of::<Element>() as u64,
        );
        let len = (budget / tile).clamp(1, u64::from(GROUP + 1)) * tile + PARTIAL_TILE;
        let powers = std::iter::successors(Some(7.into()), |&word| Some(field.mul(word, 31.into())));
        let input: Vec<Element> = bytemuck::pod_collect_to_vec(
            &powers.take(self.extension.degree() * len as usize).collect::<Vec<_>>(),
        );
        let (scan, mut known) = (Scan::new(self.extension, self.operation, input[5]), input.clone());
        known[0] = scan.serially(&mut known[1..], scan.identity());
        [0, 16].into_iter().try_fold(true, |is_right, max_polls| {
            let buffer = stream.to_device(&input)?;
            let (total, elements) = (buffer.view(..1)?, buffer.view(1..)?);
            let request = Request { scan, elements: &elements, start: scan.identity(), total: Some(&total) };
            launch(stream, kernel, &request, max_polls)?;
            Ok(is_right && stream.to_host(&buffer)? == known)
        })
    }
}

/// Both launches of the kernel for this request's operation.
#[allow(unsafe_code, reason = "launching a kernel")]
fn launch<F: PrimeField>(
    stream: &Stream,
    kernel: &Kernel<kernel::Scan>,
    request: &Request<'_, F>,
    max_polls: u32,
) -> Result<()> {
    let Request { scan, elements, start, total } = *request;
    let (tiling, scratch) =
        (Tiling::of(stream.device().properties()), stream.allocate(scratch_len::<F>(elements.len()))?);
    let (result, tiles) = (total.unwrap_or(&scratch).view(..1)?, elements.len().div_ceil(tiling.len()));
    [elements, &result].into_iter().try_for_each(|buffer| buffer.require_alignment(size_of::<Element>()))?;
    let first_level = (scan.operation == Operation::Divide).then(|| scan.over_runs(tiling.run as usize));
    let mut levels = std::iter::successors(first_level, |scan| Some(scan.over_runs(2)));
    let mut arguments = kernel::Scan {
        elements: elements.clone(),
        len: elements.len(),
        // A launch of 2^31 groups or more is refused, so this is not cut short.
        tiles: tiles as u32,
        descriptors: scratch.view(1..)?,
        result,
        is_second: 0,
        max_polls,
        start: start.0,
        z: scan.z.0,
        shifts: std::array::from_fn(|_| levels.next().map_or([0; 4], |scan| scan.z.0)),
    };
    stream.clear(&arguments.descriptors)?;
    for groups in [tiles, tiles.min(GROUP as usize)] {
        // SAFETY: the kernel keeps to `len` elements, there is a descriptor for every tile, and all
        // three buffers are aligned.
        unsafe { kernel.launch(stream, groups * GROUP as usize, &arguments) }?;
        (arguments.is_second, arguments.max_polls) = (1, 1);
    }
    Ok(())
}
