//! The known answers that each kernel must give before it is used.

use hashmill_device::{Buffer, Kernel, Stream};
use hashmill_error::Result;
use hashmill_field::Field;
use hashmill_lanes::reverse_index;
use hashmill_runtime::{KernelSpec, KernelStore};

use super::kernels::{self, Pad, Reverse, Shift};

/// Whether `step` gives each element the value that `known` makes of the column's first element, the element's own
/// row and that row reversed. Each element starts as its own number. The short columns fill no tile, and the
/// tall ones have tiles that stay and tiles that swap.
fn passes(
    stream: &Stream,
    step: impl Fn(&Buffer<u32>, u32) -> Result<()>,
    known: impl Fn(u32, u32, u32) -> u32,
) -> Result<bool> {
    const COLUMNS: u32 = 3;
    [1, 5, 12].into_iter().try_fold(true, |is_right, log_rows| {
        let numbers: Vec<u32> = (0..COLUMNS << log_rows).collect();
        let elements = stream.to_device(&numbers)?;
        step(&elements, log_rows)?;
        let expected = numbers.iter().map(|number| {
            let row = number % (1 << log_rows);
            known(number - row, row, reverse_index(row as usize, log_rows) as u32)
        });
        Ok(is_right && stream.to_host(&elements)?.into_iter().eq(expected))
    })
}

#[derive(Clone, PartialEq)]
pub(super) struct ReverseSpec;

impl KernelSpec for ReverseSpec {
    type Kernels = Kernel<Reverse>;
    type Error = hashmill_error::Error;

    fn name(&self) -> String {
        "a reversal of rows".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(kernels::reverse_code().load(store.device())?)
    }

    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let step = |elements: &_, log_rows| kernels::reverse(stream, kernel, elements, log_rows);
        passes(stream, step, |first, _, reversed| first + reversed)
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct ShiftSpec(pub Field);

impl KernelSpec for ShiftSpec {
    type Kernels = Kernel<Shift>;
    type Error = hashmill_error::Error;

    fn name(&self) -> String {
        "a shift of coefficients".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(kernels::shift_code(self.0).load(store.device())?)
    }

    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let (field, by) = (self.0, 5);
        let step = |elements: &_, log_rows| kernels::shift(stream, kernel, field, elements, log_rows, by);
        passes(stream, step, |first, row, reversed| field.mul(first + row, field.pow(by, reversed)))
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct PadSpec;

impl KernelSpec for PadSpec {
    type Kernels = Kernel<Pad>;
    type Error = hashmill_error::Error;

    fn name(&self) -> String {
        "a padding of coefficients".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(kernels::pad_code().load(store.device())?)
    }

    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let step = |elements: &Buffer<u32>, _| {
            let half: Vec<u32> = (1..).take(elements.len() / 2).collect();
            kernels::pad(stream, kernel, &stream.to_device(&half)?, elements, 1)
        };
        passes(stream, step, |first, row, _| if row % 2 == 0 { (first + row) / 2 + 1 } else { 0 })
    }
}
