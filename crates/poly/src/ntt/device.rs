//! Transforms on the caller's device buffers and stream.

use std::sync::Arc;

use hashmill_device::{Buffer, Device, Stream};
use hashmill_error::{Result, ShapeError, require};
use hashmill_field::{PrimeField, RootsOfUnity, StorageWord};
use hashmill_runtime::Gpu;

use super::launch::{Launch, directions};
use super::plan::{Location, Plan};
use super::shape::{choose, depths};
use super::transform::{Kind, Transform};
use hashmill_matrix::{Cells, Layout, Matrix};

/// Transforms on one device. [`run`](Self::run) queues work on the given stream, copies nothing between
/// the host and the device, and returns without waiting.
///
/// The first use of each kernel compiles it and checks it against the CPU, which does wait. Since `run`
/// cannot report on the data, a word that is not below the modulus is taken modulo it.
#[derive(Clone)]
pub struct DeviceTransformer {
    pub(super) gpu: Arc<Gpu>,
}

/// A transformer that shares the kernels of `gpu`.
pub fn transformer_on(gpu: &Arc<Gpu>) -> DeviceTransformer {
    DeviceTransformer { gpu: gpu.clone() }
}

/// The elements of `matrix` from its first to its last, and its strides.
pub(super) fn on_device<T: StorageWord>(matrix: &Matrix<'_, T>) -> Result<(Buffer<T>, [usize; 2])> {
    let Cells::Device(elements) = matrix.cells() else { return Err(ShapeError::NotOnDevice.into()) };
    Ok((elements.view(..matrix.span())?, matrix.strides()))
}

impl DeviceTransformer {
    /// A transformer that has compiled nothing yet.
    pub fn new(device: &Device) -> Self {
        Self { gpu: Gpu::new(device.clone()) }
    }

    fn plan<F: PrimeField>(
        &self,
        transform: &Transform<F>,
        rows: usize,
        layouts: [Layout; 2],
    ) -> Result<Plan<F>> {
        transform.output_rows(rows).map(|_| {
            Plan::new(transform, rows, layouts, depths(transform.roots.field(), self.gpu.properties()))
        })
    }

    /// Bytes that [`run`](Self::run) takes from the device's pool, given the input's and the output's
    /// layouts. A forward or inverse transform to bit-reversed order in one layout takes none.
    pub fn scratch_memory<F: PrimeField>(
        &self,
        transform: &Transform<F>,
        rows: usize,
        columns: usize,
        layouts: [Layout; 2],
    ) -> Result<u64> {
        Ok((self.plan(transform, rows, layouts)?.scratch_len(columns) * size_of::<F::Word>()) as u64)
    }

    /// [`run`](Self::run), which sets `outside` to 1 if a word of the input is not below the modulus.
    pub(super) fn queue_passes<F: PrimeField>(
        &self,
        stream: &Stream,
        transform: &Transform<F>,
        input: &Matrix<'_, F::Word>,
        output: &Matrix<'_, F::Word>,
        outside: &Buffer<u32>,
    ) -> Result<()> {
        let (columns, from, to) = (input.columns(), on_device(input)?, on_device(output)?);
        ShapeError::ensure_equal(
            "the number of rows of the output",
            transform.output_rows(input.rows())?,
            output.rows(),
        )?;
        ShapeError::ensure_equal("the number of columns of the output", columns, output.columns())?;
        output.ensure_distinct_elements()?;
        let is_in_place =
            from.0.is_same_as(&to.0) && from.1 == to.1 && !matches!(transform.kind, Kind::Extension { .. });
        require(
            is_in_place || !from.0.overlaps(&to.0),
            ShapeError::Overlap { first: "the output", second: "the input" },
        )?;
        if columns == 0 {
            return Ok(());
        }
        let plan = self.plan(transform, input.rows(), [input.layout(), output.layout()])?;
        let scratch = |location| {
            let (strides, elements) = plan.scratch(location, columns);
            Result::Ok((if elements > 0 { stream.allocate(elements)? } else { to.0.view(..0)? }, strides))
        };
        let locations = [from, scratch(Location::Short)?, scratch(Location::Tall)?, to];
        for (pass, from, to) in &plan.steps {
            let [from, to] = [*from, *to]
                .map(|location| (&locations[location as usize].0, locations[location as usize].1));
            let (shape, lanes) = choose(self.gpu.properties(), pass, columns, [from.1, to.1])?;
            let [own, cosets] = directions(pass)
                .map(|direction| self.gpu.kernels(&direction).map(|table| Buffer::clone(&table)));
            let launch = Launch { pass, lanes, columns, from, to, tables: [own?, cosets?], outside };
            launch.queue(stream, &*self.gpu.kernels(&shape)?, shape)?;
        }
        Ok(())
    }
}
