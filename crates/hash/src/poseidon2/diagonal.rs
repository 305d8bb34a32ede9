//! The internal layer's diagonal, sorted into single elements and the pairs that `internal.rs` describes.

use super::parameters::Parameters;

/// The elements that go into a partial round's sum, besides the first, which always does. An element that holds
/// the mean of a pair counts twice.
pub(crate) struct Terms {
    pub once: Vec<usize>,
    pub twice: Vec<usize>,
}

impl Terms {
    /// Their sum from `zero`, given how to `add` an element to a sum and how to `double` one.
    #[inline(always)]
    pub fn sum<S>(&self, zero: S, add: impl Fn(S, usize) -> S, double: impl Fn(S) -> S) -> S {
        let mut sum = zero;
        for &element in &self.twice {
            sum = add(sum, element);
        }
        sum = double(sum);
        for &element in &self.once {
            sum = add(sum, element);
        }
        sum
    }
}

pub(super) struct Pair<M> {
    /// The elements that the diagonal multiplies by `d` and by `-d`.
    pub(super) elements: [usize; 2],
    pub(super) d: M,
    pub(super) half_d: M,
    pub(super) d_squared: M,
}

/// A diagonal, with its entries as an arithmetic's multipliers.
pub(crate) struct Internal<M> {
    pub(super) singles: Vec<(usize, M)>,
    pub(super) pairs: Vec<Pair<M>>,
    pub(super) half: M,
    pub all_elements: Terms,
    /// For when the latest mean is in the first element of each pair, and for when it is in the second.
    pub with_means: [Terms; 2],
}

impl<M> Internal<M> {
    pub fn new(parameters: &Parameters, multiplier: impl Fn(u32) -> M) -> Self {
        let (field, diagonal) = (parameters.field, parameters.diagonal());
        let (mut singles, mut pairs, half) =
            (vec![(0, multiplier(diagonal[0]))], Vec::new(), field.inverse(2));
        for (element, &d) in diagonal.iter().enumerate().skip(1) {
            match (1..diagonal.len()).find(|&other| field.add(diagonal[other], d) == 0) {
                None => singles.push((element, multiplier(d))),
                Some(other) if other > element => {
                    let [d, half_d, d_squared] = [1, half, d].map(|by| multiplier(field.mul(d, by)));
                    pairs.push(Pair { elements: [element, other], d, half_d, d_squared });
                }
                Some(_) => {}
            }
        }
        let all_elements = Terms { once: (1..diagonal.len()).collect(), twice: Vec::new() };
        let with_means = [0, 1].map(|latest| Terms {
            once: singles[1..].iter().map(|single| single.0).collect(),
            twice: pairs.iter().map(|pair| pair.elements[latest]).collect(),
        });
        Self { singles, pairs, half: multiplier(half), all_elements, with_means }
    }
}

/// The partial rounds' addends, in the shape of the loop that runs them.
pub(crate) struct Schedule {
    pub(super) first: u32,
    pub(super) iterations: Vec<[u32; 2]>,
    /// Two if there are pairs: each mean is then back in its register, and a kernel moves nothing.
    pub(super) rounds_per_iteration: usize,
    pub(super) last: Option<u32>,
}

impl Schedule {
    pub fn new<M>(addends: &[u32], internal: &Internal<M>) -> Self {
        let rounds_per_iteration = if internal.pairs.is_empty() { 1 } else { 2 };
        let iterations = addends[1..].chunks_exact(rounds_per_iteration);
        let last = iterations.remainder().first().copied();
        let iterations =
            iterations.map(|iteration| [iteration[0], iteration[rounds_per_iteration - 1]]).collect();
        Self { first: addends[0], iterations, rounds_per_iteration, last }
    }

    /// That of each round, in order.
    pub fn addends(&self) -> impl Iterator<Item = u32> {
        let iterations =
            self.iterations.iter().flat_map(|iteration| &iteration[..self.rounds_per_iteration]).copied();
        [self.first].into_iter().chain(iterations).chain(self.last)
    }
}
