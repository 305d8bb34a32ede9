//! Miden's AIRs as constraint graphs, which are derived from their symbolic evaluation once for each process.

use std::sync::{Arc, LazyLock, OnceLock};

use hashmill::stark::{Graph, ProverDevice};
use hashmill::{Goldilocks, Result};
use hashmill_air::Lowering;
use miden_air::lookup::{ConstraintLookupBuilder, LookupAir};
use miden_air::{AIRS, BaseAir, LiftedAir, MidenAir};
use miden_core::Felt;
use miden_core::field::QuadFelt;
use miden_core::utils::{Matrix, RowMajorMatrix};
use miden_crypto::stark::dft::{Radix2DitParallel, TwoAdicSubgroupDft};
use miden_crypto::stark::log_quotient_degree;
use p3_air::symbolic::{AirLayout, SymbolicAirBuilder, SymbolicExpr, SymbolicExpressionExt};
use p3_field::{Field, PrimeCharacteristicRing, TwoAdicField};

use crate::convert::create_field_config;

type Builder = SymbolicAirBuilder<Felt, QuadFelt>;

/// One for each of Miden's `AIRS`.
pub(crate) static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| AIRS.into_iter().map(Table::new).collect());

/// What the stages need of one AIR. The public values of its graphs are the statement's, then the coefficients of the
/// lookups' challenges, then those of its mean row sum.
pub(crate) struct Table {
    pub layout: AirLayout,
    pub constraints: Arc<Graph>,
    /// The value of each column of LogUp.
    pub fractions: Arc<Graph>,
    /// One period of the periodic columns, if it has any.
    pub periodic: Option<RowMajorMatrix<Felt>>,
    /// The same on the quotient's coset, for each logarithm of the trace's height.
    periodic_ldes: [OnceLock<RowMajorMatrix<Felt>>; Felt::TWO_ADICITY + 1],
}

/// The canonical shift of the coset of an LDE with `rows` rows. Its square is that of an LDE of half the height.
pub(crate) fn get_coset_shift(rows: usize) -> Felt {
    Felt::GENERATOR.exp_power_of_2(Felt::TWO_ADICITY.saturating_sub(rows.ilog2() as usize))
}

/// The number of chunks of the quotient, which all tables share.
pub(crate) fn count_quotient_chunks() -> usize {
    1 << AIRS.iter().map(log_quotient_degree::<Felt, QuadFelt, _>).max().unwrap_or(0)
}

/// Compiles and tests the kernels of every table on `device`, unless it has them.
pub(crate) fn load_tables(device: &ProverDevice<Goldilocks>) -> Result<()> {
    let (constraints, fractions): (Vec<_>, Vec<_>) =
        TABLES.iter().map(|table| (&table.constraints, &table.fractions)).unzip();
    device.load_constraints(&constraints, &fractions)
}

/// `V` and `U` of a lookup's constraint `U * term - V`, where `term` is meant to be the fraction `V / U`.
fn split_fraction(
    constraint: &SymbolicExpressionExt<Felt, QuadFelt>,
) -> [&SymbolicExpressionExt<Felt, QuadFelt>; 2] {
    if let SymbolicExpr::Sub { x: product, y: numerator, .. } = constraint
        && let SymbolicExpr::Mul { x: denominator, .. } = &**product
    {
        return [numerator, denominator];
    }
    unreachable!("each lookup constraint of the pinned release has the form `U * term - V`")
}

impl Table {
    fn new(air: MidenAir) -> Self {
        let layout = LiftedAir::<Felt, QuadFelt>::air_layout(&air);
        let build_graph = |lower: &dyn Fn(&mut Lowering<'_, Goldilocks>)| {
            let AirLayout { num_public_values, num_permutation_challenges, .. } = layout;
            Lowering::build_graph(create_field_config(), num_public_values, num_permutation_challenges, lower)
        };

        // `LiftedAir::eval` is generated from this evaluator, and takes many minutes to compile for a symbolic builder.
        let mut builder = Builder::new(layout);
        air.eval_handwritten(&mut builder);
        let (base, extension) = (builder.base_constraints(), builder.extension_constraints());
        let constraints = build_graph(&|lowering| {
            lowering.add_constraints(&builder.constraint_layout(), &base, &extension)
        });

        let mut builder = Builder::new(layout);
        LookupAir::eval(&air, &mut ConstraintLookupBuilder::new(&mut builder, &air));
        let lookup_constraints = builder.extension_constraints();
        let fractions = build_graph(&|lowering| {
            // The first constraint starts the running sum at zero.
            for constraint in &lookup_constraints[1..] {
                let [numerator, denominator] =
                    split_fraction(constraint).map(|each| lowering.lower_extension(each));
                lowering.builder().constrain((numerator * denominator.inverse()).coefficients());
            }
        });
        let periodic = air.periodic_columns_matrix();
        Self { layout, constraints, fractions, periodic, periodic_ldes: [const { OnceLock::new() }; _] }
    }

    /// One period of the periodic columns on the quotient's coset, for a trace of `rows` rows whose LDE has the `shift`.
    /// It may wait for rayon's pool.
    pub fn extend_periodic(&self, rows: usize, shift: Felt) -> Option<&RowMajorMatrix<Felt>> {
        let (periodic, cached) = (self.periodic.as_ref()?, self.periodic_ldes.get(rows.ilog2() as usize)?);
        cached.get().or_else(|| {
            // A rayon worker must not hold the cell's lock while it waits, so the LDE is computed first.
            let (added_bits, exponent) = (count_quotient_chunks().ilog2() as usize, rows / periodic.height());
            let lde = Radix2DitParallel::default()
                .coset_lde_batch(periodic.clone(), added_bits, shift.exp_u64(exponent as u64))
                .to_row_major_matrix();
            Some(cached.get_or_init(|| lde))
        })
    }
}
