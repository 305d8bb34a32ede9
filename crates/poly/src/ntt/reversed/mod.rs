//! Steps on polynomials whose coefficients are kept in bit-reversed order, as RISC Zero keeps them.
//!
//! The polynomials lie one after another in a device's buffer, which makes a column-major matrix without
//! gaps. An inverse [`Transform`] to [`Order::BitReversed`](super::Order) leaves them so.

mod kernels;
mod specs;

use hashmill_device::{Buffer, Stream};
use hashmill_error::{Result, ShapeError, require};
use hashmill_field::Roots;

pub(super) use self::kernels::programs;
use self::specs::{PadSpec, ReverseSpec, ShiftSpec};
use super::device::DeviceTransformer;
use super::transform::Transform;
use hashmill_matrix::{Layout, Matrix};

/// Columns are evaluated in column ranges, each through scratch memory of its own size. Wider column ranges fill a GPU
/// better, but a prover wants nearly all of the GPU's memory for itself. So a column range has one byte in this
/// many.
const SCRATCH_SHARE: u64 = 256;
const MAX_SCRATCH: u64 = 256 << 20;

/// How many columns of `rows` rows `elements` holds, if `transform` can take such columns.
fn count_columns(transform: &Transform, elements: &Buffer<u32>, rows: usize) -> Result<usize> {
    transform.output_rows(rows)?;
    Ok(ShapeError::ensure_multiple("the number of elements of these columns", rows, elements.len())?)
}

impl DeviceTransformer {
    /// Replaces each run of `rows` bit-reversed coefficients with the polynomial's values at `w^i`, in
    /// natural order. From the device's pool it takes up to a 256th of the device's memory, or one
    /// polynomial's size if that is more.
    pub fn evaluate_reversed(
        &self,
        stream: &Stream,
        roots: Roots,
        elements: &Buffer<u32>,
        rows: usize,
    ) -> Result<()> {
        let forward = Transform::forward(roots);
        let column_range =
            (self.gpu.properties().memory / SCRATCH_SHARE).min(MAX_SCRATCH) as usize / size_of::<u32>();
        let (columns, width) = (count_columns(&forward, elements, rows)?, (column_range / rows).max(1));
        let reversal = self.gpu.kernels(&ReverseSpec)?;
        (0..columns).step_by(width).try_for_each(|first| {
            let column_range = elements.view(first * rows..columns.min(first + width) * rows)?;
            kernels::reverse(stream, &reversal, &column_range, rows.ilog2())?;
            let matrix = Matrix::new(&column_range, rows, column_range.len() / rows, Layout::ColumnMajor)?;
            self.run(stream, &forward, &matrix, &matrix)
        })
    }

    /// Turns each polynomial `f(x)` of `rows` bit-reversed coefficients into `f(shift * x)`, in place. The
    /// shift is canonical and not zero.
    pub fn shift_reversed(
        &self,
        stream: &Stream,
        roots: Roots,
        elements: &Buffer<u32>,
        rows: usize,
        shift: u32,
    ) -> Result<()> {
        count_columns(&Transform::forward(roots).shifted(shift), elements, rows)?;
        let field = roots.field();
        kernels::shift(stream, &*self.gpu.kernels(&ShiftSpec(field))?, field, elements, rows.ilog2(), shift)
    }

    /// Writes the polynomials of `input` to `output` with `blowup` times as many bit-reversed coefficients,
    /// the higher ones being zero. So slot `i` goes to slot `i * blowup`. The buffers must not overlap.
    pub fn pad_reversed(
        &self,
        stream: &Stream,
        input: &Buffer<u32>,
        output: &Buffer<u32>,
        blowup: usize,
    ) -> Result<()> {
        let log_blowup = ShapeError::ensure_power_of_two("the blow-up", blowup)?;
        ShapeError::ensure_within("the blow-up", 1, 1 << 31, blowup)?;
        let len = input.len().saturating_mul(blowup);
        ShapeError::ensure_equal("the number of elements of the output", len, output.len())?;
        require(!input.overlaps(output), ShapeError::Overlap { first: "the output", second: "the input" })?;
        kernels::pad(stream, &*self.gpu.kernels(&PadSpec)?, input, output, log_blowup)
    }
}
