//! The entry points of each field's transforms.

use hashmill_device::{Buffer, Stream};
use hashmill_error::{Result, ShapeError, require};
use hashmill_field::{PrimeField, RootsOfUnity};
use hashmill_matrix::{Layout, Matrix};
use hashmill_runtime::Runtime;
use hashmill_runtime::host_memory::zeroed;

use super::device::{DeviceTransformer, on_device};
use super::transform::Transform;

/// A field whose transforms this build contains.
///
/// The implementations are not generic, so the SIMD code and the kernels are compiled once, in this crate, and
/// not again in each crate that calls them.
pub trait NttField: PrimeField {
    /// Fills `output` with the transform of `matrix` in `layout`, on the device that `runtime` selects.
    fn transform_into(
        runtime: &Runtime,
        transform: &Transform<Self>,
        matrix: &Matrix<'_, Self::Word>,
        output: &mut [Self::Word],
        layout: Layout,
    ) -> Result<()>;

    /// [`DeviceTransformer::run`], which sets `outside` to 1 if a word of `input` is not below the modulus.
    fn queue_transform(
        transformer: &DeviceTransformer,
        stream: &Stream,
        transform: &Transform<Self>,
        input: &Matrix<'_, Self::Word>,
        output: &Matrix<'_, Self::Word>,
        outside: &Buffer<u32>,
    ) -> Result<()>;
}

macro_rules! implement_ntt_field {
    ($feature:literal, $field:ty) => {
        #[cfg(feature = $feature)]
        impl NttField for $field {
            #[inline(never)]
            fn transform_into(
                runtime: &Runtime,
                transform: &Transform<Self>,
                matrix: &Matrix<'_, Self::Word>,
                output: &mut [Self::Word],
                layout: Layout,
            ) -> Result<()> {
                super::jobs::transform_into(runtime, transform, matrix, output, layout)
            }

            #[inline(never)]
            fn queue_transform(
                transformer: &DeviceTransformer,
                stream: &Stream,
                transform: &Transform<Self>,
                input: &Matrix<'_, Self::Word>,
                output: &Matrix<'_, Self::Word>,
                outside: &Buffer<u32>,
            ) -> Result<()> {
                transformer.queue_passes(stream, transform, input, output, outside)
            }
        }
    };
}

implement_ntt_field!("monty31", hashmill_field::Field);
implement_ntt_field!("goldilocks", hashmill_field::Goldilocks);

/// The transform of `matrix`, in its layout and without gaps.
pub fn transform<F: NttField>(
    runtime: &Runtime,
    transform: &Transform<F>,
    matrix: &Matrix<'_, F::Word>,
) -> Result<Vec<F::Word>> {
    let mut output = zeroed(transform.output_rows(matrix.rows())?.saturating_mul(matrix.columns()))?;
    F::transform_into(runtime, transform, matrix, &mut output, matrix.layout()).map(|()| output)
}

impl DeviceTransformer {
    /// Writes the transform of `input` to the elements of `output`. Both are on this device, with any strides.
    ///
    /// They must not overlap, except that a forward or inverse transform may have the very same matrix as
    /// both. Row-major matrices are fastest if the stride between their rows is a multiple of 32.
    pub fn run<F: NttField>(
        &self,
        stream: &Stream,
        transform: &Transform<F>,
        input: &Matrix<'_, F::Word>,
        output: &Matrix<'_, F::Word>,
    ) -> Result<()> {
        // Nobody reads the report of a word outside the field.
        F::queue_transform(self, stream, transform, input, output, &stream.allocate(1)?)
    }

    /// Like [`run`](Self::run), but waits, and a word outside the field is an error. So that the error can
    /// name that word, the output must not overlap the input.
    pub fn run_checked<F: NttField>(
        &self,
        stream: &Stream,
        transform: &Transform<F>,
        input: &Matrix<'_, F::Word>,
        output: &Matrix<'_, F::Word>,
    ) -> Result<()> {
        let overlaps = on_device(input)?.0.overlaps(&on_device(output)?.0);
        require(!overlaps, ShapeError::Overlap { first: "the output", second: "the input" })?;
        let outside = stream.allocate(1)?;
        stream.clear(&outside)?;
        F::queue_transform(self, stream, transform, input, output, &outside)?;
        input.ensure_in_field_if_reported(transform.roots.field(), stream, &outside)
    }
}
