//! The verifier's check of one AIR at the out-of-domain point, which every proof passes before it is returned.
//!
//! FRI shows only that the committed quotient has a low degree, which it has for any trace. This check evaluates the
//! user's own AIR on Plonky3's verifier folder, so it shares nothing with the graphs and their kernels.

use p3_air::{BaseAir, RowWindow};
use p3_commit::{Pcs, PeriodicColumns, PolynomialSpace};
use p3_field::PrimeCharacteristicRing;
use p3_matrix::dense::RowMajorMatrixView;
use p3_matrix::stack::{VerticalPair, ViewPair};
use p3_uni_stark::{
    OpenedValues, StarkGenericConfig, Val, VerifierConstraintFolder, recompose_quotient_from_chunks,
};

/// The values of two consecutive rows, as a folder takes them.
pub(crate) fn stack_rows<T: Clone + Send + Sync>([local, next]: &[Vec<T>; 2]) -> ViewPair<'_, T> {
    VerticalPair::new(RowMajorMatrixView::new_row(local), RowMajorMatrixView::new_row(next))
}

/// A value for everything that one table's constraints read. Each pair is this row and the next.
pub(crate) struct Point<SC: StarkGenericConfig> {
    pub main: [Vec<SC::Challenge>; 2],
    pub preprocessed: [Vec<SC::Challenge>; 2],
    pub lookups: [Vec<SC::Challenge>; 2],
    pub periodic: Vec<SC::Challenge>,
    pub public_values: Vec<Val<SC>>,
    /// Those of the first row, the last row and the transitions.
    pub selectors: [SC::Challenge; 3],
    /// The challenges of the lookups, and their total if there are any.
    pub challenges: Vec<SC::Challenge>,
    pub terminal: Vec<SC::Challenge>,
    pub alpha: SC::Challenge,
}

impl<SC: StarkGenericConfig> Point<SC> {
    pub fn create_folder(&self) -> VerifierConstraintFolder<'_, SC> {
        let [is_first_row, is_last_row, is_transition] = self.selectors;
        VerifierConstraintFolder {
            main: stack_rows(&self.main),
            preprocessed: stack_rows(&self.preprocessed),
            preprocessed_window: RowWindow::from_two_rows(&self.preprocessed[0], &self.preprocessed[1]),
            periodic_values: &self.periodic,
            public_values: &self.public_values,
            is_first_row,
            is_last_row,
            is_transition,
            alpha: self.alpha,
            accumulator: SC::Challenge::ZERO,
        }
    }
}

/// What one table's identity is checked on.
pub(crate) struct OutOfDomain<'a, SC: StarkGenericConfig> {
    pub config: &'a SC,
    pub opened: &'a OpenedValues<SC::Challenge>,
    pub public_values: &'a [Val<SC>],
    pub rows: usize,
    pub alpha: SC::Challenge,
    pub zeta: SC::Challenge,
}

impl<SC: StarkGenericConfig> OutOfDomain<'_, SC> {
    /// Whether the constraints that `evaluate` accumulates equal the quotient times the vanishing polynomial. The point
    /// that it gets has no values for lookups.
    pub fn holds(
        &self,
        air: &impl BaseAir<Val<SC>>,
        evaluate: impl FnOnce(Point<SC>) -> SC::Challenge,
    ) -> bool {
        let &Self { config, opened, public_values, rows, alpha, zeta } = self;
        let (domain, chunk_count) =
            (config.pcs().natural_domain_for_degree(rows), opened.quotient_chunks.len());
        let (columns, vanishing) = (air.periodic_columns(), domain.vanishing_poly_at_point(zeta));
        let Ok(periodic) = PeriodicColumns::new(&columns, rows) else { return false };
        let chunk_domains = domain.create_disjoint_domain(rows * chunk_count).split_domains(chunk_count);
        let quotient = recompose_quotient_from_chunks::<SC>(&chunk_domains, &opened.quotient_chunks, zeta);

        // A verifier takes a next row that was not opened as zeros.
        let pair_rows = |local: &[SC::Challenge], next: Option<&[SC::Challenge]>| {
            [local.to_vec(), next.map_or_else(|| SC::Challenge::zero_vec(local.len()), <[_]>::to_vec)]
        };
        let selectors = domain.selectors_at_point(zeta);
        let accumulated = evaluate(Point {
            main: pair_rows(&opened.trace_local, opened.trace_next.as_deref()),
            preprocessed: pair_rows(
                opened.preprocessed_local().unwrap_or_default(),
                opened.preprocessed_next(),
            ),
            lookups: Default::default(),
            periodic: domain.evaluate_periodic_columns_at(periodic, zeta),
            public_values: public_values.to_vec(),
            selectors: [selectors.is_first_row, selectors.is_last_row, selectors.is_transition],
            challenges: Vec::new(),
            terminal: Vec::new(),
            alpha,
        });
        accumulated == quotient * vanishing
    }
}
