//! Cutting a graph into partitions that a driver compiles quickly, and ordering the work in each.

use foldhash::HashMap;
use hashmill_error::{Result, ShapeError};
use hashmill_field::{Fp, LaneWord, PrimeField};
use hashmill_lanes::Word32;

use super::graph::{Graph, Leaf, Node, NodeId};

/// A partition ends with the constraint that brings it to this many steps that no earlier partition has made.
/// Repeated steps do not count, or each constraint at the end of a long chain would get its own partition.
const NEW_STEPS: usize = 1200;
/// A driver would take minutes over a kernel of more steps than this.
const MAX_STEPS: usize = 20_000;
/// A leaf that has lain unused for this many steps is read again, which frees its register meanwhile.
const LEAF_LIFETIME: usize = 150;

#[derive(Clone, Copy)]
enum Step {
    /// Computes a node that is no leaf.
    Compute(NodeId),
    /// Hands over the next constraint.
    Constrain(NodeId),
}

/// Consecutive constraints, with every operation that they need.
pub(super) struct Partition {
    pub first_constraint: usize,
    steps: Vec<Step>,
}

/// The partitions of `graph`. Each operation comes just before its first use, which keeps few values alive.
pub(super) fn partition_graph<F: PrimeField>(graph: &Graph) -> Result<Vec<Partition>> {
    let mut partitions: Vec<Partition> = Vec::new();
    // The last partition that has computed each node.
    let (mut computed_in, mut new_steps) = (vec![None; graph.nodes.len()], NEW_STEPS);
    for (index, &constraint) in graph.constraints.iter().enumerate() {
        // A product of wider words takes more instructions. The coefficients of one constraint share most of their steps.
        if new_steps >= NEW_STEPS / F::Word::LIMBS.pow(2) && graph.coefficients[index] == 0 {
            partitions.push(Partition { first_constraint: index, steps: Vec::new() });
            new_steps = 0;
        }
        let current = partitions.len() - 1;
        let (steps, mut pending) = (&mut partitions[current].steps, vec![constraint]);
        while let Some(&id) = pending.last() {
            let missing = |id: NodeId| {
                graph.nodes[id.index()].operands().filter(|_| computed_in[id.index()] != Some(current))
            };
            match missing(id).map(|operands| operands.into_iter().find(|&each| missing(each).is_some())) {
                Some(Some(operand)) => pending.push(operand),
                Some(None) => {
                    new_steps += usize::from(computed_in[id.index()].replace(current).is_none());
                    steps.push(Step::Compute(id));
                }
                None => _ = pending.pop(),
            }
        }
        steps.push(Step::Constrain(constraint));
        new_steps += 1;
        ShapeError::ensure_within("the number of operations behind a constraint", 0, MAX_STEPS, steps.len())?;
    }
    Ok(partitions)
}

impl Partition {
    /// Computes its constraints in order, and gives each to `constrain`.
    pub fn evaluate<W: Word32, F: PrimeField>(
        &self,
        graph: &Graph,
        field: F,
        read: impl Fn(Leaf) -> Fp<W, F>,
        mut constrain: impl FnMut(Fp<W, F>),
    ) {
        // Each value, with the step that last used it.
        let mut values: HashMap<NodeId, (Fp<W, F>, usize)> = HashMap::default();
        for (now, &step) in self.steps.iter().enumerate() {
            let mut operand = |id: NodeId| {
                let value = match (graph.nodes[id.index()], values.get(&id)) {
                    (Node::Constant(value), _) => Fp::constant(field, F::Word::truncate(value)),
                    (Node::Leaf(_), Some(&(value, used))) if now - used < LEAF_LIFETIME => value,
                    (Node::Leaf(leaf), _) => read(leaf),
                    (_, computed) => computed.expect("`partition_graph` puts operands first").0,
                };
                values.insert(id, (value, now));
                value
            };
            match step {
                Step::Constrain(id) => constrain(operand(id)),
                Step::Compute(id) => {
                    let value = graph.nodes[id.index()].evaluate(field, operand, &read);
                    values.insert(id, (value, now));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use hashmill_field::Field;

    use super::*;
    use crate::constraints::GraphBuilder;

    /// A chain of `len` squarings, of which every `spacing`-th is constrained.
    fn build_chain(len: usize, spacing: usize) -> Graph {
        let builder = GraphBuilder::new(Field::BABY_BEAR);
        let mut last = builder.read(Leaf::Public(0));
        for link in 1..=len {
            last = last * last;
            if link % spacing == 0 {
                builder.constrain(&[last]);
            }
        }
        builder.finish()
    }

    #[test]
    fn a_long_chain_does_not_give_each_constraint_a_partition() {
        assert_eq!(partition_graph::<Field>(&build_chain(3 * NEW_STEPS, 10)).unwrap().len(), 4);
    }

    #[test]
    fn a_constraint_that_no_driver_would_finish_is_refused() {
        assert!(partition_graph::<Field>(&build_chain(MAX_STEPS, MAX_STEPS)).is_err());
    }
}
