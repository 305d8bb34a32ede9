//! What each entry point means, in terms of the library's operations on a device's buffers.

use std::sync::Arc;

use hashmill::device::{Buffer, Device, Stream};
use hashmill::poly::{DeviceScanner, DeviceTransformer, Element, Order, Roots, Transform};
use hashmill::poseidon2::{DeviceHasher, Digest, Instance};
use hashmill::{Encoding, Engine, Layout, Matrix, Result, ShapeError};

pub(crate) const INSTANCE: Instance = Instance::Risc0;
const ROOTS: Roots = Roots::Risc0;

/// The prover's device. Every method only queues its work on `stream`.
pub(crate) struct Gpu {
    pub engine: Engine,
    pub stream: Stream,
    hasher: Arc<DeviceHasher>,
    scanner: Arc<DeviceScanner>,
    transformer: DeviceTransformer,
}

/// The number of coefficients whose logarithm is `bits`, if the field has a transform of that size.
pub(crate) fn rows_of(bits: u32) -> Result<usize> {
    let most = ROOTS.two_adicity() as usize;
    ShapeError::ensure_within("the logarithm of a polynomial's size", 0, most, bits as usize)?;
    Ok(1 << bits)
}

impl Gpu {
    /// `name` is that of one CUDA or OpenCL device.
    pub fn open(name: &str) -> Result<Self> {
        let engine = Engine::on(name)?;
        let device = engine.devices().remove(0);
        Ok(Self {
            stream: device.stream()?,
            hasher: engine.poseidon2_on(&device, INSTANCE)?,
            scanner: engine.poly_on(&device, INSTANCE.extension())?,
            transformer: engine.transformer_on(&device),
            engine,
        })
    }

    pub fn device(&self) -> &Device {
        self.stream.device()
    }

    pub fn fold(&self, parents: &Buffer<Digest>, children: &Buffer<Digest>) -> Result<()> {
        self.hasher.fold(&self.stream, children, parents)
    }

    pub fn hash_rows(&self, digests: &Buffer<Digest>, cells: &Buffer<u32>, columns: usize) -> Result<()> {
        let matrix = Matrix::new(cells, digests.len(), columns, Layout::ColumnMajor)?;
        self.hasher.hash_rows(&self.stream, &matrix.encoded(Encoding::Montgomery), digests)
    }

    pub fn scan(&self, elements: &Buffer<Element>, multiplies: bool) -> Result<()> {
        let scan = if multiplies { DeviceScanner::prefix_product } else { DeviceScanner::prefix_sum };
        scan(&self.scanner, &self.stream, elements)
    }

    /// Returns the remainder, and so waits. It also stays in the last slot, where the library leaves a zero.
    pub fn divide(&self, coefficients: &Buffer<Element>, z: Element) -> Result<Element> {
        let (stream, remainder) = (&self.stream, self.stream.allocate(1)?);
        self.scanner.divide(stream, coefficients, z, &remainder)?;
        if let Some(last) = coefficients.len().checked_sub(1) {
            stream.copy(&remainder, &coefficients.view(last..)?)?;
        }
        Ok(stream.to_host(&remainder)?[0])
    }

    /// From values in natural order to coefficients in bit-reversed order.
    pub fn interpolate(&self, cells: &Buffer<u32>, rows: usize) -> Result<()> {
        let matrix = Matrix::new(cells, rows, cells.len() / rows, Layout::ColumnMajor)?;
        let inverse = Transform::inverse(ROOTS).ordered(Order::BitReversed);
        self.transformer.run(&self.stream, &inverse, &matrix, &matrix)
    }

    pub fn evaluate(&self, cells: &Buffer<u32>, rows: usize) -> Result<()> {
        self.transformer.evaluate_reversed(&self.stream, ROOTS, cells, rows)
    }

    pub fn shift(&self, cells: &Buffer<u32>, rows: usize) -> Result<()> {
        self.transformer.shift_reversed(&self.stream, ROOTS, cells, rows, ROOTS.usual_shift())
    }

    /// The original lets the input be the end of the output, so an input that overlaps is copied first.
    pub fn expand(&self, output: &Buffer<u32>, input: &Buffer<u32>, blowup: usize) -> Result<()> {
        let mut apart = input.clone();
        if input.overlaps(output) {
            apart = self.stream.allocate(input.len())?;
            self.stream.copy(input, &apart)?;
        }
        self.transformer.pad_reversed(&self.stream, &apart, output, blowup)
    }
}
