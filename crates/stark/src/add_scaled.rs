//! Adding a multiple of one column of extension elements to another.
#![allow(unsafe_code, reason = "launching a kernel")]

use hashmill_device::{Code, Kernel, Stream, signature};
use hashmill_error::{Error, Result, ShapeError, require};
use hashmill_field::{HostExt, PrimeField};
use hashmill_matrix::{DeviceMatrix, MatrixArgument, locate_element};
use hashmill_runtime::{KernelSpec, KernelStore};
use hashmill_trace::{U32, global_thread, when};

use crate::config::FieldConfig;
use crate::session::ProverSession;
use crate::traced::{ExtArgument, GROUP_SIZE, to_argument};

signature! {
    /// Adds `factor` times row `r & mask` of `addend` to each row `r` of `sum`.
    pub(crate) struct AddScaled => AddScaledParameters {
        sum: MatrixArgument,
        rows: usize,
        factor: ExtArgument,
        addend: MatrixArgument,
        mask: u32,
    }
}

pub(crate) fn trace_kernel<F: PrimeField>(config: FieldConfig<F>) -> Code<AddScaled> {
    Code::trace("add_scaled", GROUP_SIZE, |AddScaledParameters { sum, rows, factor, addend, mask }| {
        when(global_thread().lt(rows), || {
            let row = global_thread().low();
            let locate =
                |matrix, row, column: usize| locate_element::<F::Word>(matrix, row, U32::from(column as u32));
            let [old, addend] = [(sum, row), (addend, row & mask)].map(|(matrix, row)| {
                config.extension().build(|column| config.wrap_word::<U32>(locate(matrix, row, column).load()))
            });
            let new = old + addend * config.read_argument(factor);
            for (column, coefficient) in new.coefficients().iter().enumerate() {
                locate(sum, row, column).store(coefficient.word());
            }
        });
    })
}

fn launch<F: PrimeField>(
    stream: &Stream,
    kernel: &Kernel<AddScaled>,
    sum: &DeviceMatrix<F::Word>,
    factor: HostExt<F>,
    addend: &DeviceMatrix<F::Word>,
) -> Result<()> {
    for matrix in [sum, addend] {
        ShapeError::ensure_equal(
            "the number of coefficient columns",
            factor.field().degree(),
            matrix.columns(),
        )?;
    }
    ShapeError::ensure_power_of_two("the number of rows of an addend", addend.rows())?;
    let arguments = AddScaled {
        sum: sum.to_argument()?,
        rows: sum.rows(),
        factor: to_argument(factor),
        addend: addend.to_argument()?,
        mask: addend.rows() as u32 - 1,
    };
    require(
        !arguments.sum.0.overlaps(&arguments.addend.0),
        ShapeError::Overlap { first: "the sum", second: "the addend" },
    )?;
    // SAFETY: both matrices have a column for each coefficient, and a masked row is a row of the addend.
    Ok(unsafe { kernel.launch(stream, sum.rows(), &arguments) }?)
}

#[derive(Clone, PartialEq)]
struct AddScaledSpec<F: PrimeField>(FieldConfig<F>);

impl<F: PrimeField> KernelSpec for AddScaledSpec<F> {
    type Kernels = Kernel<AddScaled>;
    type Error = Error;

    fn name(&self) -> String {
        "a scaled sum of columns".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(trace_kernel(self.0).load(store.device())?)
    }

    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let ((before, sum), (addends, addend)) =
            (self.0.generate_vector(stream, 0, 64)?, self.0.generate_vector(stream, 1, 16)?);
        let factor = before[5];
        launch(stream, kernel, &sum.to_matrix(1)?, factor, &addend.to_matrix(1)?)?;
        let expected = before.iter().zip(addends.iter().cycle()).map(|(&old, &addend)| old + addend * factor);
        Ok(expected.eq(sum.download(stream)?))
    }
}

impl<F: PrimeField> ProverSession<'_, F> {
    /// Adds `factor` times row `r mod n` of `addend` to each row `r` of `sum`, where `addend` has `n` rows, a power of
    /// two. Each has a column for each coefficient of the extension, as a quotient does.
    pub fn add_scaled(
        self,
        sum: &DeviceMatrix<F::Word>,
        factor: HostExt<F>,
        addend: &DeviceMatrix<F::Word>,
    ) -> Result<()> {
        self.ensure_extension(factor.field())?;
        launch(self.stream, &*self.gpu.kernels(&AddScaledSpec(self.config))?, sum, factor, addend)
    }
}
