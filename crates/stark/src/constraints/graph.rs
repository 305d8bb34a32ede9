//! Constraints as a graph of operations in the base field.
//!
//! The order of the variants and the fields here is a part of the serialised form of a graph.

use hashmill_field::{Fp, LaneWord, PrimeField};
use hashmill_lanes::Word32;
use serde::{Deserialize, Serialize};

/// A polynomial that picks out rows of the trace. With `Z = x^n - 1` and `w` of order `n`, none is
/// normalised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Selector {
    /// `Z / (x - 1)`.
    First,
    /// `Z / (x - 1 / w)`.
    Last,
    /// `x - 1 / w`.
    Transition,
}

/// The most matrices that one graph can read.
pub const MAX_MATRICES: usize = 6;

/// A value that constraints read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Leaf {
    /// An element of a matrix.
    Element {
        /// The index of the matrix, below [`MAX_MATRICES`].
        matrix: u8,
        /// The index of the column.
        column: u32,
        /// Whether it is in the trace's next row, rather than in this one.
        is_next: bool,
    },
    /// This row's element of a periodic column.
    Periodic(u32),
    /// A value that is the same for all rows: a public value, or a coefficient of a challenge.
    Public(u32),
    /// This row's value of a selector.
    Selector(Selector),
}

/// A node's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct NodeId(pub u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One value of a row. Its operands come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Node {
    /// A value that is read.
    Leaf(Leaf),
    /// A canonical value.
    Constant(u64),
    /// A sum.
    Add(NodeId, NodeId),
    /// A difference.
    Sub(NodeId, NodeId),
    /// A product.
    Mul(NodeId, NodeId),
}

impl Node {
    pub(super) fn operands(self) -> Option<[NodeId; 2]> {
        match self {
            Self::Leaf(_) | Self::Constant(_) => None,
            Self::Add(left, right) | Self::Sub(left, right) | Self::Mul(left, right) => Some([left, right]),
        }
    }

    /// Its value, from those of its operands or from what `read` gives for its leaf.
    pub(super) fn evaluate<W: Word32, F: PrimeField>(
        self,
        field: F,
        mut operand: impl FnMut(NodeId) -> Fp<W, F>,
        read: impl FnOnce(Leaf) -> Fp<W, F>,
    ) -> Fp<W, F> {
        match self {
            Self::Leaf(leaf) => read(leaf),
            Self::Constant(value) => Fp::constant(field, F::Word::truncate(value)),
            Self::Add(left, right) => operand(left) + operand(right),
            Self::Sub(left, right) => operand(left) - operand(right),
            Self::Mul(left, right) => operand(left) * operand(right),
        }
    }
}

/// How many columns, or values, of each kind a graph reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "named after the leaves")]
pub struct Widths {
    pub matrices: [usize; MAX_MATRICES],
    pub periodic: usize,
    pub public: usize,
}

impl Widths {
    /// Extends them to reach `leaf`. Returns `None` if the index of its matrix is not below [`MAX_MATRICES`].
    pub(super) fn include_leaf(&mut self, leaf: Leaf) -> Option<()> {
        let (width, index) = match leaf {
            Leaf::Element { matrix, column, .. } => (self.matrices.get_mut(usize::from(matrix))?, column),
            Leaf::Periodic(column) => (&mut self.periodic, column),
            Leaf::Public(index) => (&mut self.public, index),
            Leaf::Selector(_) => return Some(()),
        };
        *width = (index as usize + 1).max(*width);
        Some(())
    }
}

/// Constraints in their order, and the nodes that compute them. Deserialising one validates it.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedGraph")]
pub struct Graph {
    /// That of its field.
    pub(super) modulus: u64,
    #[serde(skip_serializing)]
    pub(super) widths: Widths,
    /// One in the extension has an entry for each coefficient, constant term first.
    pub(super) constraints: Vec<NodeId>,
    /// Which coefficient each of those is. A constraint in the base field is a constant term.
    pub(super) coefficients: Vec<usize>,
    pub(super) nodes: Vec<Node>,
}

impl Graph {
    /// The number of its leaves, constants and operations.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// What its leaves reach.
    pub fn widths(&self) -> Widths {
        self.widths
    }
}

/// The serialised fields of a [`Graph`]. Launches check their bounds by its widths, so those are computed again.
#[derive(Deserialize)]
struct UncheckedGraph {
    modulus: u64,
    constraints: Vec<NodeId>,
    coefficients: Vec<usize>,
    nodes: Vec<Node>,
}

impl TryFrom<UncheckedGraph> for Graph {
    type Error = String;

    fn try_from(
        UncheckedGraph { modulus, constraints, coefficients, nodes }: UncheckedGraph,
    ) -> Result<Self, String> {
        let mut widths = Widths::default();
        for (index, &node) in nodes.iter().enumerate() {
            let is_valid = match node {
                Node::Leaf(leaf) => widths.include_leaf(leaf).is_some(),
                Node::Constant(value) => value < modulus,
                _ => node.operands().into_iter().flatten().all(|operand| operand.index() < index),
            };
            if !is_valid {
                return Err(format!("node {index} of a constraint graph is out of range: {node:?}"));
            }
        }
        let is_numbered = |run: &[usize]| run.iter().copied().eq(0..run.len());
        if constraints.len() != coefficients.len()
            || constraints.iter().any(|id| id.index() >= nodes.len())
            || !coefficients.chunk_by(|_, &next| next > 0).all(is_numbered)
        {
            return Err("the constraints of a graph do not match its nodes".into());
        }
        Ok(Self { modulus, widths, constraints, coefficients, nodes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deserialised_graph_is_validated() {
        let element = |matrix| Node::Leaf(Leaf::Element { matrix, column: 4, is_next: false });
        let validate = |nodes: &[Node], root: u32, coefficient: usize| {
            let (constraints, coefficients) = (vec![NodeId(root)], vec![coefficient]);
            Graph::try_from(UncheckedGraph { modulus: 7, constraints, coefficients, nodes: nodes.to_vec() })
        };
        let square = [element(1), Node::Mul(NodeId(0), NodeId(0))];
        assert_eq!(validate(&square, 1, 0).unwrap().widths.matrices[..2], [0, 5]);
        assert!(validate(&square, 2, 0).is_err() && validate(&square, 1, 1).is_err());
        for node in [element(MAX_MATRICES as u8), Node::Constant(7), square[1]] {
            assert!(validate(&[node], 0, 0).is_err(), "{node:?}");
        }
    }
}
