//! The sum of two matrices, each times an element of the base field.
#![allow(unsafe_code, reason = "launching a kernel")]

use hashmill_device::{Code, Kernel, Stream, signature};
use hashmill_error::{Error, Result, ShapeError};
use hashmill_field::PrimeField;
use hashmill_matrix::{DeviceMatrix, MatrixArgument, locate_element};
use hashmill_runtime::{KernelSpec, KernelStore};
use hashmill_trace::{U32, global_thread, when};

use crate::config::FieldConfig;
use crate::session::ProverSession;
use crate::traced::GROUP_SIZE;

/// A canonical factor, and its matrix.
type Term<'a, T> = (T, &'a DeviceMatrix<T>);

signature! {
    /// Writes the `len` elements of `sum`, with a thread for each.
    pub(crate) struct WeightedSum => WeightedSumParameters {
        sum: MatrixArgument,
        rows: usize,
        len: usize,
        /// The word of each factor, and its matrix.
        terms: [(u64, MatrixArgument); 2],
    }
}

pub(crate) fn trace_kernel<F: PrimeField>(config: FieldConfig<F>) -> Code<WeightedSum> {
    Code::trace("weighted_sum", GROUP_SIZE, |WeightedSumParameters { sum, rows, len, terms }| {
        when(global_thread().lt(len), || {
            let (row, column) = ((global_thread() % rows).low(), (global_thread() / rows).low());
            let [left, right] = terms.map(|(factor, matrix)| {
                config.wrap_word::<U32>(locate_element::<F::Word>(matrix, row, column).load())
                    * config.read_base_argument(factor)
            });
            locate_element::<F::Word>(sum, row, column).store((left + right).word());
        });
    })
}

fn launch<F: PrimeField>(
    field: F,
    stream: &Stream,
    kernel: &Kernel<WeightedSum>,
    sum: &DeviceMatrix<F::Word>,
    [left, right]: [Term<'_, F::Word>; 2],
) -> Result<()> {
    let convert = |(factor, matrix): Term<'_, F::Word>| -> Result<_> {
        ShapeError::ensure_equal("the number of rows of a term", sum.rows(), matrix.rows())?;
        ShapeError::ensure_equal("the number of columns of a term", sum.columns(), matrix.columns())?;
        Ok((field.encode(factor).into(), matrix.to_argument()?))
    };
    let (len, terms) = (sum.rows() * sum.columns(), [convert(left)?, convert(right)?]);
    let arguments = WeightedSum { sum: sum.to_argument()?, rows: sum.rows(), len, terms };
    // SAFETY: all three matrices have one shape, and each thread below `len` accesses one element of each.
    Ok(unsafe { kernel.launch(stream, len, &arguments) }?)
}

#[derive(Clone, PartialEq)]
struct WeightedSumSpec<F: PrimeField>(FieldConfig<F>);

impl<F: PrimeField> KernelSpec for WeightedSumSpec<F> {
    type Kernels = Kernel<WeightedSum>;
    type Error = Error;

    fn name(&self) -> String {
        "a weighted sum of matrices".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(trace_kernel(self.0).load(store.device())?)
    }

    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let (config, factors) = (self.0, self.0.generate_words(2, 2));
        let (left, right) =
            (config.generate_matrix(stream, 0, 20, 3)?, config.generate_matrix(stream, 1, 20, 3)?);
        let terms = [(factors[0], &left.on_device), (factors[1], &right.on_device)];
        launch(config.field(), stream, kernel, &left.on_device, terms)?;
        let scale = |word, index: usize| config.read_word(word) * config.constant(factors[index]);
        let expected =
            left.words.iter().zip(&right.words).map(|(&a, &b)| (scale(a, 0) + scale(b, 1)).get_word());
        Ok(expected.eq(stream.to_host(&left.on_device.to_argument()?.0.cast::<F::Word>()?)?))
    }
}

impl<F: PrimeField> ProverSession<'_, F> {
    /// Writes to `sum` the sum of two matrices of its shape, each times its canonical factor. A matrix may be `sum`
    /// itself, but must not otherwise have an element in common with it.
    pub fn write_weighted_sum(
        self,
        sum: &DeviceMatrix<F::Word>,
        terms: [Term<'_, F::Word>; 2],
    ) -> Result<()> {
        launch(
            self.config.field(),
            self.stream,
            &*self.gpu.kernels(&WeightedSumSpec(self.config))?,
            sum,
            terms,
        )
    }
}
