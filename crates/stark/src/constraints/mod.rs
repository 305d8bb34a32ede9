//! An AIR's constraints, compiled to kernels that compute its quotient.
//!
//! A [`GraphBuilder`] merges equal expressions into one [`Graph`]. That is cut into partitions of about a thousand
//! operations, since a driver's time to compile one kernel grows much faster than its length. Each partition
//! becomes straight-line code with a thread for each row, which adds its constraints, each times a power
//! of alpha, to the row's sum. A last kernel divides the sums by the vanishing polynomial.
//!
//! Expressions in the extension become their coefficients, so the kernels know only the base field. The columns
//! of LogUp come from the same kernels, run on the rows of the trace.

mod builder;
mod domain;
mod graph;
mod kernels;
mod partition;
mod spec;
mod stages;

use hashmill_field::PrimeField;
use hashmill_trace::Program;

pub use self::builder::{GraphBuilder, Term};
pub(crate) use self::domain::DomainSpec;
pub use self::graph::{Graph, Leaf, MAX_MATRICES, Selector, Widths};
pub use self::kernels::GraphInputs;
pub(crate) use self::kernels::RowOrder;
pub(crate) use self::spec::GraphSpec;
pub use self::stages::{QuotientDomain, RunningSum};
use crate::config::FieldConfig;

/// The kernels that every AIR shares, and those of a small one.
pub(crate) fn programs<F: PrimeField>(config: FieldConfig<F>) -> Vec<Program> {
    let builder = GraphBuilder::new(config.field());
    let element = builder.read(Leaf::Element { matrix: 0, column: 1, is_next: true });
    builder.constrain(&[element * builder.read(Leaf::Selector(Selector::Last)); 2]);

    let (graph, (select, divide)) = (builder.finish(), domain::trace_kernels(config));
    let mut programs = vec![select.program(), divide.program()];
    for partition in partition::partition_graph::<F>(&graph).into_iter().flatten() {
        let orders = [RowOrder::Coset, RowOrder::Trace];
        programs
            .extend(orders.map(|order| kernels::trace_kernel(config, &graph, order, &partition).program()));
    }
    programs
}
