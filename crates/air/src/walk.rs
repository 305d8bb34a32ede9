//! Evaluating a symbolic expression, with each shared subexpression once.

use std::ops::{Add, Mul, Sub};
use std::sync::Arc;

use foldhash::HashMap;
use p3_air::symbolic::SymbolicExpr;

/// Evaluates expressions to values of type `V`.
pub(crate) struct Walk<V> {
    zero: V,
    /// Plonky3 shares subexpressions only through `Arc`s. As trees, some AIRs have over 10^28 nodes.
    seen: HashMap<usize, V>,
    /// The values of operands whose operation has yet to be done.
    operands: Vec<V>,
}

impl<V: Copy + Add<Output = V> + Sub<Output = V> + Mul<Output = V>> Walk<V> {
    pub fn new(zero: V) -> Self {
        Self { zero, seen: HashMap::default(), operands: Vec::new() }
    }

    /// Walks `root` without recursion, since a long sum is as deep as it is long.
    pub fn value<A>(&mut self, root: &SymbolicExpr<A>, mut leaf: impl FnMut(&A) -> V) -> V {
        enum Visit<'a, A> {
            Enter(&'a SymbolicExpr<A>, bool),
            Leave(&'a SymbolicExpr<A>, bool),
        }
        fn enter<A>(child: &Arc<SymbolicExpr<A>>) -> Visit<'_, A> {
            Visit::Enter(child, Arc::strong_count(child) > 1)
        }
        let mut visits = vec![Visit::Enter(root, false)];
        while let Some(visit) = visits.pop() {
            match visit {
                Visit::Enter(SymbolicExpr::Leaf(each), _) => self.operands.push(leaf(each)),
                Visit::Enter(node, true) if self.seen.contains_key(&address(node)) => {
                    self.operands.push(self.seen[&address(node)]);
                }
                Visit::Enter(node @ SymbolicExpr::Neg { x, .. }, is_shared) => {
                    visits.extend([Visit::Leave(node, is_shared), enter(x)]);
                }
                Visit::Enter(
                    node @ (SymbolicExpr::Add { x, y, .. }
                    | SymbolicExpr::Sub { x, y, .. }
                    | SymbolicExpr::Mul { x, y, .. }),
                    is_shared,
                ) => visits.extend([Visit::Leave(node, is_shared), enter(y), enter(x)]),
                Visit::Leave(node, is_shared) => {
                    let right = self.operand();
                    let value = match node {
                        SymbolicExpr::Add { .. } => self.operand() + right,
                        SymbolicExpr::Sub { .. } => self.operand() - right,
                        SymbolicExpr::Mul { .. } => self.operand() * right,
                        _ => self.zero - right,
                    };
                    self.seen.extend(is_shared.then_some((address(node), value)));
                    self.operands.push(value);
                }
            }
        }
        self.operand()
    }

    fn operand(&mut self) -> V {
        self.operands.pop().expect("each operand has left a value")
    }
}

fn address<A>(node: &SymbolicExpr<A>) -> usize {
    std::ptr::from_ref(node).addr()
}
