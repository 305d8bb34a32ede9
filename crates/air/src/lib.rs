//! Plonky3's symbolic expressions as hashmill's constraint graphs.
//!
//! This crate is a part of `hashmill-plonky3` and `hashmill-miden`, whose AIRs both evaluate to those expressions.

mod walk;

use std::sync::Arc;

use hashmill::PrimeField;
use hashmill::stark::{self, Ext, FieldConfig, Graph, GraphBuilder, Leaf, Selector, Term};
use p3_air::symbolic::{
    BaseEntry, BaseLeaf, ConstraintLayout, ExtEntry, ExtLeaf, SymbolicExpression, SymbolicExpressionExt,
};
use p3_field::{ExtensionField, PrimeField64};

use self::walk::Walk;

/// The index of the main trace among the matrices of a graph.
pub const MAIN: usize = 0;
/// The index of the preprocessed columns.
pub const PREPROCESSED: usize = 1;
/// The index of the columns of LogUp, which has a column for each coefficient.
pub const LOOKUPS: usize = 2;

/// Turns expressions into one graph. They must all outlive it, since it remembers them by address.
///
/// The graph's public values are the AIR's, then the coefficients of its challenges, then those of the
/// lookups' total.
pub struct Lowering<'a, K: PrimeField> {
    leaves: Leaves<'a, K>,
    base: Walk<Term<'a, K>>,
    extension: Walk<Ext<Term<'a, K>>>,
}

impl<'a, K: PrimeField> Lowering<'a, K> {
    /// The graph of what `lower` adds.
    pub fn build_graph(
        config: FieldConfig<K>,
        public_values: usize,
        challenges: usize,
        lower: impl FnOnce(&mut Lowering<'_, K>),
    ) -> Arc<Graph> {
        let builder = GraphBuilder::new(config.field());
        let (field, zero) = (config.extension(), builder.constant(0));
        let leaves = Leaves { builder: &builder, field, public_values, challenges };
        lower(&mut Lowering { leaves, base: Walk::new(zero), extension: Walk::new(field.lift(zero)) });
        Arc::new(builder.finish())
    }

    /// The term of an expression in the base field.
    pub fn lower_base<F: PrimeField64>(&mut self, expression: &SymbolicExpression<F>) -> Term<'a, K> {
        self.base.value(expression, |leaf| self.leaves.base(leaf))
    }

    /// The terms of an expression in the extension.
    pub fn lower_extension<F: PrimeField64, EF: ExtensionField<F>>(
        &mut self,
        expression: &SymbolicExpressionExt<F, EF>,
    ) -> Ext<Term<'a, K>> {
        let leaves @ Leaves { builder, field, .. } = self.leaves;
        self.extension.value(expression, |leaf| match leaf {
            ExtLeaf::Base(expression) => field.lift(self.base.value(expression, |leaf| leaves.base(leaf))),
            ExtLeaf::ExtConstant(value) => field.build(|index| {
                builder.constant(value.as_basis_coefficients_slice()[index].as_canonical_u64())
            }),
            ExtLeaf::ExtVariable(variable) => match variable.entry {
                ExtEntry::Permutation { offset } => field.build(|index| {
                    builder.read(locate_element(LOOKUPS, variable.index * field.degree() + index, offset))
                }),
                ExtEntry::Challenge => leaves.challenge(variable.index),
                ExtEntry::PermutationValue => leaves.challenge(leaves.challenges + variable.index),
            },
        })
    }

    /// The terms of the challenge with this `index`.
    pub fn read_challenge(&self, index: usize) -> Ext<Term<'a, K>> {
        self.leaves.challenge(index)
    }

    /// The builder of the graph, which takes constraints.
    pub fn builder(&self) -> &'a GraphBuilder<K> {
        self.leaves.builder
    }

    /// Adds the `base` and the `extension` constraints, which share the one numbering that `layout` gives.
    pub fn add_constraints<F: PrimeField64, EF: ExtensionField<F>>(
        &mut self,
        layout: &ConstraintLayout,
        base: &[SymbolicExpression<F>],
        extension: &[SymbolicExpressionExt<F, EF>],
    ) {
        for number in 0..layout.total_constraints() {
            match layout.base_indices.binary_search(&number) {
                Ok(index) => self.builder().constrain(&[self.lower_base(&base[index])]),
                Err(base_count) => self
                    .builder()
                    .constrain(self.lower_extension(&extension[number - base_count]).coefficients()),
            }
        }
    }
}

/// What Plonky3's leaves become.
#[derive(Clone, Copy)]
struct Leaves<'a, K: PrimeField> {
    builder: &'a GraphBuilder<K>,
    field: stark::ExtensionField<K>,
    public_values: usize,
    challenges: usize,
}

impl<'a, K: PrimeField> Leaves<'a, K> {
    fn base<F: PrimeField64>(self, leaf: &BaseLeaf<F>) -> Term<'a, K> {
        self.builder.read(match leaf {
            BaseLeaf::Constant(value) => return self.builder.constant(value.as_canonical_u64()),
            BaseLeaf::IsFirstRow => Leaf::Selector(Selector::First),
            BaseLeaf::IsLastRow => Leaf::Selector(Selector::Last),
            BaseLeaf::IsTransition => Leaf::Selector(Selector::Transition),
            BaseLeaf::Variable(variable) => match variable.entry {
                BaseEntry::Main { offset } => locate_element(MAIN, variable.index, offset),
                BaseEntry::Preprocessed { offset } => locate_element(PREPROCESSED, variable.index, offset),
                BaseEntry::Periodic => Leaf::Periodic(narrow(variable.index)),
                BaseEntry::Public => Leaf::Public(narrow(variable.index)),
            },
        })
    }

    /// Challenge number `index`. The lookups' total comes after the last.
    fn challenge(self, index: usize) -> Ext<Term<'a, K>> {
        let first = self.public_values + index * self.field.degree();
        self.field.build(|coefficient| self.builder.read(Leaf::Public(narrow(first + coefficient))))
    }
}

/// An index that does not fit becomes one that no matrix has, which the kernels' launch then refuses.
fn narrow(index: usize) -> u32 {
    index.try_into().unwrap_or(u32::MAX)
}

fn locate_element(matrix: usize, column: usize, offset: usize) -> Leaf {
    assert!(offset < 2, "a constraint can reach only this row and the next");
    Leaf::Element { matrix: matrix as u8, column: narrow(column), is_next: offset == 1 }
}
