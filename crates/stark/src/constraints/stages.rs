//! What compiled graphs are used for: an AIR's quotient, and its columns of LogUp.
//!
//! The first use of a graph on a device compiles it and tests it there.

use std::sync::Arc;

use hashmill_error::{Result, ShapeError};
use hashmill_field::{Coefficient, Element, ExtensionField, HostExt, PrimeField};
use hashmill_matrix::{DeviceMatrix, Layout};
use hashmill_poly::scan::scanner_on;

use super::domain::{Domain, DomainSpec};
use super::graph::Graph;
use super::kernels::{GraphInputs, RowOrder};
use super::spec::GraphSpec;
use crate::scaler::Scaler;
use crate::session::ProverSession;
use crate::vector::DeviceVector;

/// The coset that a quotient is evaluated on.
#[derive(Clone, Copy, Debug)]
pub struct QuotientDomain<F: PrimeField> {
    /// The height of the trace, whose rows are the subgroup of that order.
    pub trace_rows: usize,
    /// The size of the coset, which is at least `trace_rows`.
    pub rows: usize,
    /// The canonical shift of the coset.
    pub shift: F::Word,
}

/// The running sum that leads the columns of LogUp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunningSum {
    /// The sum of all fractions in earlier rows, as in Plonky3. A column for each fraction follows it.
    Plain,
    /// That sum less its mean over the rows for each earlier row, so that it wraps around to zero, as in Miden. It
    /// replaces the column of the first fraction.
    Centered,
}

impl<F: PrimeField> ProverSession<'_, F> {
    /// The weights that combine constraints by Horner's rule in `alpha`, so that the first gets the highest
    /// power. The coefficients of a constraint in the extension also get their powers of x.
    fn upload_weights(self, graph: &Graph, alpha: HostExt<F>) -> Result<DeviceVector<F>> {
        let (extension, degree) = (self.config.extension(), self.config.degree());
        let basis: Vec<HostExt<F>> = extension.basis().take(degree).collect();
        let count = graph.coefficients.iter().filter(|&&coefficient| coefficient == 0).count();
        let powers = Scaler::new(self.config, alpha).compute_powers(count);
        let mut weights = Vec::with_capacity(graph.coefficients.len() * degree);
        for (constraint, power) in
            graph.coefficients.chunk_by(|_, &next| next > 0).zip(powers.rchunks(degree))
        {
            ShapeError::ensure_within(
                "the number of coefficients of a constraint",
                1,
                degree,
                constraint.len(),
            )?;
            weights.extend(power);
            weights.extend(
                basis[1..constraint.len()].iter().flat_map(|&x| (extension.read_words(power) * x).words()),
            );
        }
        DeviceVector::upload(self.stream, extension, &weights)
    }

    /// The constraints of `graph`, combined by Horner's rule in `alpha` and divided by `x^trace_rows - 1`.
    ///
    /// The matrices of `inputs` are LDEs on `domain`, in the committed order. The result is in natural order, with a
    /// column for each coefficient of the extension.
    pub fn compute_quotient(
        self,
        graph: &Arc<Graph>,
        inputs: GraphInputs<'_, F>,
        domain: QuotientDomain<F>,
        alpha: HostExt<F>,
    ) -> Result<DeviceMatrix<F::Word>> {
        let (Self { runtime, gpu, stream, config }, QuotientDomain { trace_rows, rows, shift }) =
            (self, domain);
        self.ensure_extension(alpha.field())?;
        ShapeError::ensure_within("the number of a quotient's rows", trace_rows, usize::MAX, rows)?;
        let domain =
            Domain { log_rows: config.get_log_rows(rows)?, log_trace_rows: config.get_log_rows(trace_rows)? };
        let kernels = gpu.kernels(&GraphSpec::new(runtime, config, graph, RowOrder::Coset)?)?;
        let weights = self.upload_weights(graph, alpha)?;
        // A short trace leaves most of the device idle, and its kernels are bound by their latency.
        let side_streams = (1..kernels.count_concurrent_kernels(gpu.properties(), rows))
            .map(|_| Ok(gpu.stream()?))
            .collect::<Result<Vec<_>>>()?;
        let sum = |selectors: &DeviceMatrix<F::Word>| {
            kernels.sum_constraints(stream, &side_streams, domain, inputs, selectors, &weights)
        };
        gpu.kernels(&DomainSpec(config))?.compute_quotient(stream, domain, shift, sum)?.to_matrix(1)
    }

    /// LogUp's columns for a trace of `rows` rows, and their grand total. Waits for the stream.
    ///
    /// The matrices of `inputs` are in natural order, and the selectors are 0 or 1. Each "constraint" of `fractions` is
    /// an element of the extension, and becomes a column for each coefficient. So does the `running_sum`.
    pub fn compute_logup_columns(
        self,
        fractions: &Arc<Graph>,
        inputs: GraphInputs<'_, F>,
        rows: usize,
        running_sum: RunningSum,
    ) -> Result<(DeviceMatrix<F::Word>, HostExt<F>)> {
        let Self { runtime, gpu, stream, config } = self;
        let (log_rows, degree) = (config.get_log_rows(rows)?, config.degree());
        let kernels = gpu.kernels(&GraphSpec::new(runtime, config, fractions, RowOrder::Trace)?)?;
        let columns = self.allocate(rows, degree + fractions.constraints.len())?;
        let (running, values) =
            (columns.slice_columns(0..degree)?, columns.slice_columns(degree..columns.columns())?);
        let (domain, weights) =
            (Domain { log_rows, log_trace_rows: log_rows }, self.upload_weights(fractions, config.one())?);
        let sums = kernels.sum_constraints(stream, &[], domain, inputs, &values, &weights)?;
        let sums = sums.to_matrix(1)?;
        let total = config.extension().read_words(&self.compute_running_sums(&sums, &running)?);
        if running_sum == RunningSum::Plain {
            return Ok((columns, total));
        }
        let total_row = DeviceVector::upload(stream, config.extension(), &Vec::from_iter(total.words()))?;
        let factor = config.zero() - config.one().scale(config.constant(rows as u32).inverse());
        self.add_scaled(&sums, factor, &total_row.to_matrix(1)?)?;
        self.compute_running_sums(&sums, &values.slice_columns(0..degree)?)?;
        Ok((values, total))
    }

    /// Writes the sum of all earlier rows of `terms` to each row of `running`, and returns the sum of them all.
    ///
    /// Sums do not mix coefficients. So the scan of 16-byte elements serves any degree, on that many bytes at a time.
    fn compute_running_sums(
        self,
        terms: &DeviceMatrix<F::Word>,
        running: &DeviceMatrix<F::Word>,
    ) -> Result<Vec<F::Word>> {
        let (Self { gpu, stream, config, .. }, rows, columns) = (self, terms.rows(), terms.columns());
        let (scanner, width) = (scanner_on(gpu, config.extension()), ExtensionField::<F>::PACKED_DEGREE);
        let (sums, mut total) = (stream.allocate::<Element>(rows)?, vec![F::Word::default(); columns]);
        let scanned = DeviceMatrix::new(sums.cast()?, rows, width, Layout::RowMajor)?;
        let copy = |from: DeviceMatrix<F::Word>, to: DeviceMatrix<F::Word>| {
            self.copy(&from.as_matrix()?, &to.as_matrix()?)
        };
        stream.clear(&running.to_argument()?.0)?;
        // The last range of columns may overlap the one before.
        for first in (0..columns).step_by(width).map(|first| first.min(columns - width)) {
            let range = first..first + width;
            copy(terms.slice_columns(range.clone())?, scanned.clone())?;
            scanner.prefix_sum(stream, &sums)?;
            if rows > 1 {
                copy(
                    scanned.slice_rows(0..rows - 1)?,
                    running.slice_columns(range.clone())?.slice_rows(1..rows)?,
                )?;
            }
            total[range].copy_from_slice(&stream.to_host(&sums.view(rows - 1..)?.cast()?)?);
        }
        Ok(total)
    }
}
