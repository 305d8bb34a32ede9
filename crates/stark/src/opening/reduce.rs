//! The kernel that adds a matrix's quotients to the vector of its height.
#![allow(unsafe_code, reason = "launching a kernel")]

use std::array::from_fn;

use hashmill_device::{Buffer, Code, Kernel, Stream, signature};
use hashmill_error::{Error, Result};
use hashmill_field::{Ext, HostExt, LaneWord, PrimeField};
use hashmill_lanes::{Word, Word32};
use hashmill_matrix::{DeviceMatrix, MatrixArgument, locate_element};
use hashmill_runtime::{KernelSpec, KernelStore};
use hashmill_trace::{U32, U64, for_range, global_thread, when};

use crate::config::FieldConfig;
use crate::traced::{Accumulator, GROUP_SIZE};
use crate::vector::DeviceVector;

/// Columns that a thread loads before it waits for the first.
pub(super) const COLUMNS_PER_STEP: usize = 8;
/// Elements of a [`Term`] in the kernel's table.
const TERM_LEN: usize = 3;

/// What one point adds to a row: `(claimed - scale * combined) * (weight + 1)`. There `combined` is the
/// sum of the row's elements times the powers of alpha, and `weight` is the row's for that point.
#[derive(Clone, Copy)]
pub(super) struct Term<F: PrimeField> {
    pub claimed: HostExt<F>,
    pub scale: HostExt<F>,
    /// The offset of the point's weights among all weights.
    pub start: usize,
}

signature! {
    /// Adds each of the terms to each row's sum.
    pub(crate) struct Reduce => ReduceParameters {
        matrix: MatrixArgument,
        rows: usize,
 /// Row `r` of the sums reads row `r >> log_lift` of the matrix.
 log_lift: u32,
 columns: u32,
        /// Of alpha, for the columns rounded up to a multiple of [`COLUMNS_PER_STEP`].
        powers: Buffer<u32>,
        /// For each term: `claimed`, `scale`, and an element whose first two words are the halves of `start`.
        terms: Buffer<u32>,
        terms_len: usize,
        weights: Buffer<u32>,
        sums: Buffer<u32>,
    }
}

pub(super) fn trace_kernel<F: PrimeField>(config: FieldConfig<F>) -> Code<Reduce> {
    Code::trace("opening_reduce", GROUP_SIZE, |parameters| {
        let (
            ReduceParameters { matrix, rows, log_lift, columns, powers, terms, terms_len, weights, sums },
            row,
        ) = (parameters, global_thread());
        when(row.lt(rows), || {
            let combined = Accumulator::new(config, config.zero());
            for_range(U32::from(0), columns, COLUMNS_PER_STEP as u32, |first| {
                let elements: [_; COLUMNS_PER_STEP] = from_fn(|offset| {
                    let column = first + offset as u32;
                    let word =
                        locate_element::<F::Word>(matrix, row.low() >> log_lift, column.min(columns - 1))
                            .read_only()
                            .load();
                    config.wrap_word(column.lt(columns).select(word, Word::splat(0.into())))
                });
                let powers: [_; COLUMNS_PER_STEP] =
                    from_fn(|offset| config.load(powers.read_only(), first.widen() + offset as u64));
                combined.add(Ext::sum_weighted(&powers, &elements));
            });
            let (combined, total) = (combined.get(), Accumulator::new(config, config.load(sums, row)));
            for_range(U64::from(0), terms_len, TERM_LEN as u64, |term| {
                let [claimed, scale, start] =
                    [0, 1, 2].map(|part| config.load(terms.read_only(), term + part));
                let [low, high] =
                    [0, 1].map(|index| F::Word::get_limb::<U32>(start.coefficients()[index].word(), 0));
                let weight = config.load(weights.read_only(), U32::pack(low, high) + row);
                total.add((claimed - combined * scale) * (weight + config.one()));
            });
            config.store(sums, row, total.get());
        });
    })
}

/// What the reductions of all matrices share.
pub(super) struct Reducer<'a, F: PrimeField> {
    pub config: FieldConfig<F>,
    pub kernel: &'a Kernel<Reduce>,
    pub powers: &'a DeviceVector<F>,
    pub weights: &'a DeviceVector<F>,
}

impl<F: PrimeField> Reducer<'_, F> {
    /// Adds the `terms` of each row of `matrix` to `2^log_lift` consecutive `sums`. Waits for earlier work on the stream.
    pub fn add_terms(
        &self,
        stream: &Stream,
        (matrix, log_lift): (&DeviceMatrix<F::Word>, usize),
        terms: &[Term<F>],
        sums: &DeviceVector<F>,
    ) -> Result<()> {
        let (rows, columns, extension) =
            (matrix.rows() << log_lift, matrix.columns(), self.config.extension());
        let encode = |&Term { claimed, scale, start }: &Term<F>| -> [HostExt<F>; TERM_LEN] {
            [
                claimed,
                scale,
                extension.read_words(&[start as u32, (start as u64 >> 32) as u32].map(F::Word::from)),
            ]
        };
        let words: Vec<F::Word> = terms.iter().flat_map(encode).flat_map(HostExt::words).collect();
        let table = DeviceVector::upload(stream, extension, &words)?;
        let last_start = terms.iter().map(|term| term.start).max().unwrap_or(0);
        let arguments = Reduce {
            matrix: matrix.to_argument()?,
            rows,
            log_lift: log_lift as u32,
            columns: columns as u32,
            powers: self.powers.to_argument(columns.next_multiple_of(COLUMNS_PER_STEP))?,
            terms: table.to_argument(table.len())?,
            terms_len: table.len(),
            weights: self.weights.to_argument(last_start.saturating_add(rows))?,
            sums: sums.to_argument(rows)?,
        };
        // SAFETY: the kernel clamps columns into the matrix, and the other buffers were just cut or allocated to
        // the lengths that it uses, and are aligned.
        Ok(unsafe { self.kernel.launch(stream, rows, &arguments) }?)
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct ReduceSpec<F: PrimeField>(pub FieldConfig<F>);

impl<F: PrimeField> KernelSpec for ReduceSpec<F> {
    type Kernels = Kernel<Reduce>;
    type Error = Error;

    fn name(&self) -> String {
        "a reduction of openings".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(trace_kernel(self.0).load(store.device())?)
    }

    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let (config, rows, columns) = (self.0, 64, COLUMNS_PER_STEP + 3);
        let matrix = config.generate_matrix(stream, 0, rows / 2, columns)?;
        let (powers, device_powers) = config.generate_vector(stream, 1, 2 * COLUMNS_PER_STEP)?;
        let (weights, device_weights) = config.generate_vector(stream, 2, 2 * rows)?;
        let (before, sums) = config.generate_vector(stream, 3, rows)?;
        let terms =
            [0, 1].map(|index| Term { claimed: before[index], scale: weights[index], start: index * rows });
        Reducer { config, kernel, powers: &device_powers, weights: &device_weights }.add_terms(
            stream,
            (&matrix.on_device, 1),
            &terms,
            &sums,
        )?;

        let expected = (0..rows).map(|row| {
            let product =
                |column: usize| powers[column].scale(config.read_word(matrix.get_word(row / 2, column)));
            let combined = (0..columns).fold(config.zero(), |sum, column| sum + product(column));
            terms.iter().fold(before[row], |sum, term| {
                let difference = term.claimed - term.scale * combined;
                sum + difference * weights[term.start + row] + difference
            })
        });
        Ok(expected.eq(sums.download(stream)?))
    }
}
