//! Making a graph from expressions, with equal ones merged.

use std::cell::RefCell;
use std::ops::{Add, Mul, Sub};

use foldhash::HashMap;
use hashmill_field::{Coefficient, PrimeField};

use super::graph::{Graph, Leaf, MAX_MATRICES, Node, NodeId};

/// Makes a [`Graph`] in which no two nodes are equal.
pub struct GraphBuilder<F> {
    field: F,
    graph: RefCell<Graph>,
    known: RefCell<HashMap<Node, NodeId>>,
}

/// A value of the base field in a [`GraphBuilder`]'s graph. Its operators add nodes there.
#[derive(Clone, Copy)]
pub struct Term<'a, F> {
    builder: &'a GraphBuilder<F>,
    /// One that is known to be zero has none. So an element of the extension that lies in the base field
    /// costs no more operations than it must.
    node: Option<NodeId>,
}

impl<F: PrimeField> GraphBuilder<F> {
    /// One with no nodes yet.
    pub fn new(field: F) -> Self {
        Self {
            field,
            graph: Graph { modulus: field.modulus().into(), ..Graph::default() }.into(),
            known: RefCell::default(),
        }
    }

    fn insert_node(&self, node: Node) -> NodeId {
        *self.known.borrow_mut().entry(node).or_insert_with(|| {
            let nodes = &mut self.graph.borrow_mut().nodes;
            let id = nodes.len().try_into().expect("the expressions of 2^32 nodes fit no memory");
            nodes.push(node);
            NodeId(id)
        })
    }

    fn term(&self, node: Node) -> Term<'_, F> {
        Term { builder: self, node: Some(self.insert_node(node)) }
    }

    /// A canonical value, taken modulo p.
    pub fn constant(&self, value: u64) -> Term<'_, F> {
        let value = value % self.field.modulus().into();
        Term { builder: self, node: (value != 0).then(|| self.insert_node(Node::Constant(value))) }
    }

    /// A value that is read.
    ///
    /// # Panics
    ///
    /// If the index of its matrix is not below [`MAX_MATRICES`].
    pub fn read(&self, leaf: Leaf) -> Term<'_, F> {
        let included = self.graph.borrow_mut().widths.include_leaf(leaf);
        assert!(included.is_some(), "the matrix index of {leaf:?} is not below {MAX_MATRICES}");
        self.term(Node::Leaf(leaf))
    }

    /// Adds a constraint: one term in the base field, or the coefficients of one in the extension.
    pub fn constrain(&self, coefficients: &[Term<'_, F>]) {
        for (index, coefficient) in coefficients.iter().enumerate() {
            let (node, mut graph) = (coefficient.get_node(self), self.graph.borrow_mut());
            graph.constraints.push(node);
            graph.coefficients.push(index);
        }
    }

    /// The graph.
    pub fn finish(self) -> Graph {
        self.graph.into_inner()
    }
}

impl<F: PrimeField> Term<'_, F> {
    fn get_node(self, builder: &GraphBuilder<F>) -> NodeId {
        assert!(std::ptr::eq(self.builder, builder), "a term of another graph");
        self.node.unwrap_or_else(|| builder.insert_node(Node::Constant(0)))
    }

    /// The operands are sorted, so that both of their orders give one node.
    fn apply_commutative(self, other: Self, operation: fn(NodeId, NodeId) -> Node) -> Self {
        let (left, right) = (self.get_node(self.builder), other.get_node(self.builder));
        self.builder.term(if left.0 < right.0 { operation(left, right) } else { operation(right, left) })
    }
}

impl<F: PrimeField> Add for Term<'_, F> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        match (self.node, other.node) {
            (None, _) => other,
            (_, None) => self,
            _ => self.apply_commutative(other, Node::Add),
        }
    }
}

impl<F: PrimeField> Sub for Term<'_, F> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let difference =
            || self.builder.term(Node::Sub(self.get_node(self.builder), other.get_node(self.builder)));
        other.node.map_or(self, |_| difference())
    }
}

impl<F: PrimeField> Mul for Term<'_, F> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        if self.node.and(other.node).is_some() {
            self.apply_commutative(other, Node::Mul)
        } else {
            self.zero()
        }
    }
}

impl<F: PrimeField> Coefficient for Term<'_, F> {
    type Field = F;

    fn field(self) -> F {
        self.builder.field
    }

    fn zero(self) -> Self {
        Self { node: None, ..self }
    }

    fn mul_constant(self, [value, _]: [F::Word; 2]) -> Self {
        self * self.builder.constant(value.into())
    }
}
