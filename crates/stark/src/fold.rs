//! Folding a vector of FRI, and the polynomial that is left at the end.
//!
//! Vectors are in bit-reversed order, so neighbours are the values at `x` and `-x`. Each round commits to the vector,
//! in rows of as many neighbours as the round's arity, and folds each row into one value:
//!
//! ```text
//! tallest vector   [ a  b | c  d | e  f | g  h ]  -> commit_vector -> cap -> beta
//!                    \ /    \ /    \ /    \ /        fold
//!                  [  i      j   |  k      l   ]  <- plus beta^2 times the vector of this height, if any
//!                       \  /          \  /           commit_vector, fold
//!                  [     m             n       ]  -> interpolate -> final polynomial
//! ```
#![allow(unsafe_code, reason = "launching a kernel")]

use hashmill_device::{Buffer, Code, Kernel, Stream, signature};
use hashmill_error::{Error, Result, ShapeError};
use hashmill_field::{Coefficient, Ext, Fp, HostExt, HostFp, PrimeField};
use hashmill_lanes::Word32;
use hashmill_runtime::{KernelSpec, KernelStore};
use hashmill_trace::{global_thread, when};

use crate::config::FieldConfig;
use crate::session::ProverSession;
use crate::traced::{Accumulator, ExtArgument, GROUP_SIZE, to_argument};
use crate::vector::DeviceVector;

signature! {
    /// Folds each of `count` pairs into one value.
    pub(crate) struct FoldPairs => FoldPairsParameters {
        pairs: Buffer<u32>,
        output: Buffer<u32>,
        count: usize,
        beta: ExtArgument,
        /// If `has_addend` is not zero, this times `beta^2` is added.
        addend: Buffer<u32>,
        has_addend: u32,
    }
}

/// From `f(x)`, `f(-x)` and `1 / x`, the values `even(x^2)` and `odd(x^2)` with `f(x) = even(x^2) + x * odd(x^2)`.
fn split_even_odd<W: Word32, F: PrimeField>(
    [plus, minus]: [Ext<Fp<W, F>>; 2],
    inverse: Fp<W, F>,
    half: Fp<W, F>,
) -> [Ext<Fp<W, F>>; 2] {
    [(plus + minus).scale(half), (plus - minus).scale(half * inverse)]
}

impl<F: PrimeField> FieldConfig<F> {
    fn compute_half<W: Word32>(self) -> Fp<W, F> {
        self.constant(self.field().inverse(2.into()))
    }

    /// `1 / x` for each pair of a vector of `len` elements.
    fn list_pair_inverses(self, len: usize) -> Vec<HostFp<F>> {
        self.list_row_roots(len).into_iter().step_by(2).map(Coefficient::inverse).collect()
    }
}

pub(crate) fn trace_kernel<F: PrimeField>(config: FieldConfig<F>) -> Code<FoldPairs> {
    Code::trace(
        "fri_fold",
        GROUP_SIZE,
        |FoldPairsParameters { pairs, output, count, beta, addend, has_addend }| {
            let (index, beta) = (global_thread(), config.read_argument(beta));
            when(index.lt(count), || {
                let pair = [0, 1].map(|side| config.load(pairs.read_only(), index * 2 + side));
                let [even, odd] =
                    split_even_odd(pair, config.trace_row_root(index.low() * 2, true), config.compute_half());
                let value = Accumulator::new(config, even + odd * beta);
                when(has_addend.ne(0), || value.add(config.load(addend, index) * (beta * beta)));
                config.store(output, index, value.get());
            });
        },
    )
}

fn fold_pairs<F: PrimeField>(
    stream: &Stream,
    kernel: &Kernel<FoldPairs>,
    pairs: &DeviceVector<F>,
    beta: HostExt<F>,
    addend: Option<&DeviceVector<F>>,
) -> Result<DeviceVector<F>> {
    let count = ShapeError::ensure_multiple("the length of a vector to fold", 2, pairs.len())?;
    let output = DeviceVector::allocate(stream, beta.field(), count)?;
    let arguments = FoldPairs {
        pairs: pairs.to_argument(2 * count)?,
        output: output.to_argument(count)?,
        count,
        beta: to_argument(beta),
        addend: addend.unwrap_or(pairs).to_argument(count)?,
        has_addend: addend.is_some().into(),
    };
    // SAFETY: each buffer was just cut or allocated to the length that the kernel uses, and is aligned.
    unsafe { kernel.launch(stream, count, &arguments) }?;
    Ok(output)
}

#[derive(Clone, PartialEq)]
pub(crate) struct FoldSpec<F: PrimeField>(pub FieldConfig<F>);

impl<F: PrimeField> KernelSpec for FoldSpec<F> {
    type Kernels = Kernel<FoldPairs>;
    type Error = Error;

    fn name(&self) -> String {
        "FRI's folding".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(trace_kernel(self.0).load(store.device())?)
    }

    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        const COUNT: usize = 256;
        let ((values, pairs), (addends, addend)) =
            (self.0.generate_vector(stream, 0, 2 * COUNT)?, self.0.generate_vector(stream, 1, COUNT)?);
        let (beta, inverses, half) = (values[5], self.0.list_pair_inverses(2 * COUNT), self.0.compute_half());
        let expected =
            values.as_chunks().0.iter().zip(inverses).zip(addends).map(|((&pair, inverse), addend)| {
                let [even, odd] = split_even_odd(pair, inverse, half);
                even + odd * beta + addend * beta * beta
            });
        Ok(expected.eq(fold_pairs(stream, kernel, &pairs, beta, Some(&addend))?.download(stream)?))
    }
}

impl<F: PrimeField> ProverSession<'_, F> {
    /// One round of FRI: `values` are halved `log_arity` times, with `beta`, `beta^2`, `beta^4` and so on. An `addend`
    /// of the new length is then added, times the next of those powers.
    ///
    /// A halving takes the values of `even(x^2) + x * odd(x^2)` on a subgroup to those of `even + beta * odd`.
    pub fn fold(
        self,
        values: &DeviceVector<F>,
        beta: HostExt<F>,
        log_arity: usize,
        addend: Option<&DeviceVector<F>>,
    ) -> Result<DeviceVector<F>> {
        self.ensure_extension(beta.field())?;
        [values]
            .into_iter()
            .chain(addend)
            .try_for_each(|vector| self.ensure_extension(vector.extension()))?;
        let log_len = self.config.get_log_rows(values.len())?;
        ShapeError::ensure_within("the logarithm of an arity", 1, log_len as usize, log_arity)?;
        let kernel = self.gpu.kernels(&FoldSpec(self.config))?;
        let (mut values, mut beta) = (values.clone(), beta);
        for step in 1..=log_arity {
            values = fold_pairs(self.stream, &kernel, &values, beta, addend.filter(|_| step == log_arity))?;
            beta = beta * beta;
        }
        Ok(values)
    }

    /// The coefficients, constant term first, of the polynomial that has these `values` on a subgroup in bit-reversed
    /// order. The last vector of FRI is short, so the host computes them. Waits for the stream.
    pub fn interpolate(self, values: &DeviceVector<F>) -> Result<Vec<HostExt<F>>> {
        fn interpolate<F: PrimeField>(
            values: Vec<HostExt<F>>,
            inverses: &[HostFp<F>],
            half: HostFp<F>,
        ) -> Vec<HostExt<F>> {
            if values.len() == 1 {
                return values;
            }
            let pairs = values.as_chunks().0.iter().zip(inverses);
            let (even, odd) =
                pairs.map(|(&pair, &inverse)| split_even_odd(pair, inverse, half).into()).unzip();
            let [even, odd] = [even, odd].map(|values| interpolate(values, inverses, half));
            even.into_iter().zip(odd).flat_map(<[_; 2]>::from).collect()
        }
        self.config.get_log_rows(values.len())?;
        Ok(interpolate(
            values.download(self.stream)?,
            &self.config.list_pair_inverses(values.len()),
            self.config.compute_half(),
        ))
    }
}
