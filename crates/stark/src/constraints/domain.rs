//! The coset that a quotient is evaluated on: its selectors, and the division that ends the quotient.
#![allow(unsafe_code, reason = "launching kernels")]

use hashmill_device::{Buffer, Code, Kernel, Stream, signature};
use hashmill_error::{Error, Result};
use hashmill_field::{Coefficient, Fp, HostFp, PrimeField, RootsOfUnity};

use hashmill_lanes::{Word32, reverse_bits, reverse_index};
use hashmill_matrix::{DeviceMatrix, MatrixArgument, locate_element};
use hashmill_runtime::{KernelSpec, KernelStore};
use hashmill_trace::{U32, for_range, global_thread, when};

use crate::config::FieldConfig;
use crate::traced::{Accumulator, GROUP_SIZE};
use crate::vector::DeviceVector;

/// Columns of the table of selectors: those of `Selector` in its order, and then `1 / Z`.
pub(super) const SELECTOR_COLUMNS: usize = 4;

/// A coset of `2^log_rows` rows, for a trace of `2^log_trace_rows` rows.
#[derive(Clone, Copy)]
pub(super) struct Domain {
    pub log_rows: u32,
    pub log_trace_rows: u32,
}

impl Domain {
    pub fn rows(self) -> usize {
        1 << self.log_rows
    }

    /// `g`, `g^n` and `1 / w`, where the trace has `n` rows, `w` has order `n`, and `g` is the canonical `shift`.
    fn compute_constants<F: PrimeField>(self, config: FieldConfig<F>, shift: F::Word) -> [HostFp<F>; 3] {
        let (field, root) = (config.field(), config.roots().root(self.log_trace_rows));
        [shift, field.pow(shift, 1 << self.log_trace_rows), field.inverse(root)]
            .map(|value| config.constant(value))
    }
}

/// A row of the table of selectors, from the roots of unity under `x` and `x^n`. One inversion serves all.
fn compute_selectors<W: Word32, F: PrimeField>(
    [root, root_of_power]: [Fp<W, F>; 2],
    [shift, shift_power, last_point]: [Fp<W, F>; 3],
) -> [Fp<W, F>; SELECTOR_COLUMNS] {
    let (x, one) = (root * shift, Fp::constant(root.field(), 1.into()));
    let (vanishing, from_first, from_last) = (root_of_power * shift_power - one, x - one, x - last_point);
    let inverse = (vanishing * from_first * from_last).inverse();
    let over_both = vanishing * vanishing * inverse;
    [over_both * from_last, over_both * from_first, from_last, inverse * from_first * from_last]
}

signature! {
    /// Writes the table of selectors.
    pub(super) struct Select => SelectParameters {
        table: MatrixArgument,
        rows: usize,
        log_trace_rows: u32,
        constants: [u64; 3],
    }

    /// Writes each sum over `Z` to its row of `quotient`, which is in natural order.
    pub(super) struct Divide => DivideParameters {
        table: MatrixArgument,
        log_rows: u32,
        /// Partial sums of all rows, end to end.
        sums: Buffer<u32>,
        sums_len: u64,
        quotient: Buffer<u32>,
    }
}

pub(super) fn trace_kernels<F: PrimeField>(config: FieldConfig<F>) -> (Code<Select>, Code<Divide>) {
    let select = |SelectParameters { table, rows, log_trace_rows, constants }| {
        let row = global_thread().low();
        when(global_thread().lt(rows), || {
            let roots = [row, row >> log_trace_rows].map(|row| config.trace_row_root(row, false));
            let selectors = compute_selectors(roots, constants.map(|word| config.read_base_argument(word)));
            for (column, value) in (0..).zip(selectors) {
                locate_element::<F::Word>(table, row, U32::from(column)).store(value.word());
            }
        });
    };
    let divide = |DivideParameters { table, log_rows, sums, sums_len, quotient }| {
        let row = global_thread().low();
        when((row >> log_rows).eq(0), || {
            let inverse = config.wrap_word(
                locate_element::<F::Word>(table, row, U32::from(SELECTOR_COLUMNS as u32 - 1)).load(),
            );
            let total = Accumulator::new(config, config.zero());
            for_range(row.widen(), sums_len, (U32::from(1) << log_rows).widen(), |index| {
                total.add(config.load(sums, index))
            });
            config.store(quotient, reverse_bits(row, log_rows).widen(), total.get().scale(inverse));
        });
    };
    (Code::trace("air_select", GROUP_SIZE, select), Code::trace("air_divide", GROUP_SIZE, divide))
}

/// The kernels that come before and after an AIR's own.
pub(crate) struct DomainKernels<F: PrimeField> {
    config: FieldConfig<F>,
    select: Kernel<Select>,
    divide: Kernel<Divide>,
}

impl<F: PrimeField> DomainKernels<F> {
    /// Queues the table of selectors, and gives it to `sum` for the partial sums of the constraints. Returns
    /// each row's total divided by `Z`, in natural order.
    pub(super) fn compute_quotient(
        &self,
        stream: &Stream,
        domain: Domain,
        shift: F::Word,
        sum: impl FnOnce(&DeviceMatrix<F::Word>) -> Result<DeviceVector<F>>,
    ) -> Result<DeviceVector<F>> {
        let (rows, Domain { log_rows, log_trace_rows }) = (domain.rows(), domain);
        let table = DeviceMatrix::allocate(stream, rows, SELECTOR_COLUMNS, F::ENCODING)?;
        let constants = domain.compute_constants(self.config, shift).map(|value| value.get_word().into());
        let arguments = Select { table: table.to_argument()?, rows, log_trace_rows, constants };
        // SAFETY: each thread below `rows` writes its row of a table that was just allocated for them.
        unsafe { self.select.launch(stream, rows, &arguments) }?;

        let (sums, quotient) = (sum(&table)?, DeviceVector::allocate(stream, self.config.extension(), rows)?);
        let (sums_len, sums) = (sums.len() as u64, sums.to_argument(sums.len())?);
        let arguments = Divide {
            table: arguments.table,
            log_rows,
            sums,
            sums_len,
            quotient: quotient.to_argument(rows)?,
        };
        // SAFETY: the table and the quotient have `rows` rows, the sums are read below their length, the elements are
        // aligned, and a reversed row is a row.
        unsafe { self.divide.launch(stream, rows, &arguments) }?;
        Ok(quotient)
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct DomainSpec<F: PrimeField>(pub FieldConfig<F>);

impl<F: PrimeField> KernelSpec for DomainSpec<F> {
    type Kernels = DomainKernels<F>;
    type Error = Error;

    fn name(&self) -> String {
        "a quotient's selectors".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        let (select, divide) = trace_kernels(self.0);
        Ok(DomainKernels {
            config: self.0,
            select: select.load(store.device())?,
            divide: divide.load(store.device())?,
        })
    }

    fn run_self_test(&self, kernels: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let (config, domain, shift) =
            (self.0, Domain { log_rows: 8, log_trace_rows: 6 }, self.0.roots().usual_shift());
        let ((sums, device_sums), mut table) =
            (config.generate_vector(stream, 0, 2 * domain.rows())?, Vec::new());
        let found = kernels.compute_quotient(stream, domain, shift, |selectors| {
            table = stream.to_host(&selectors.to_argument()?.0.cast::<F::Word>()?)?;
            Ok(device_sums)
        })?;
        let (roots, constants) =
            (config.list_row_roots(domain.rows()), domain.compute_constants(config, shift));
        let expected: Vec<_> = (0..domain.rows())
            .map(|row| compute_selectors([roots[row], roots[row >> domain.log_trace_rows]], constants))
            .collect();
        let columns =
            (0..SELECTOR_COLUMNS).flat_map(|column| expected.iter().map(move |row| row[column].get_word()));
        let rows = (0..domain.rows()).map(|index| reverse_index(index, domain.log_rows));
        let quotient = rows
            .map(|row| (sums[row] + sums[domain.rows() + row]).scale(expected[row][SELECTOR_COLUMNS - 1]));
        Ok(columns.eq(table) && quotient.eq(found.download(stream)?))
    }
}
