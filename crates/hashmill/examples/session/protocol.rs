//! A small STARK on a [`ProverSession`], for any field and hash. It illustrates the stages, and its parameters are not
//! chosen for security.
//!
//! The statement: the sequence that starts with 0 and 1, and in which `a, b` are followed by `a^2 + b`, reaches `result`.
//! Row `i` of the trace holds terms `i` and `i + 1`.

use std::sync::Arc;

use hashmill::merkle::{Digest, Opening};
use hashmill::poly::{PolyField, RootsOfUnity};
use hashmill::stark::{
    Claim, CombinationTerm, CommitInput, Commitment, FieldConfig, Fp, Graph, GraphBuilder, GraphInputs,
    HostExt, HostFp, Leaf, ProverSession, Query, QuotientDomain, Selector, TreeConfig,
};
use hashmill::{Engine, LaneWord, Layout, Matrix, Result};

const QUERY_COUNT: usize = 8;

/// What prover and verifier agree on.
pub struct Statement<F: PolyField> {
    pub config: FieldConfig<F>,
    /// Their cap is the root.
    pub trees: TreeConfig<F>,
    pub rows: usize,
    pub result: HostFp<F>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Proof<F: PolyField> {
    /// Of the trace, the quotient and each layer of FRI.
    roots: Vec<Digest>,
    /// The trace's columns at `zeta` and at the next row's point, and the quotient's at `zeta`.
    opened: Vec<Vec<HostExt<F>>>,
    final_value: HostExt<F>,
    /// For each query and each tree, a row's words and its Merkle path.
    queries: Vec<(Vec<F::Word>, Vec<Digest>)>,
}

/// Fiat-Shamir: a challenge is the hash of everything before it.
struct Transcript<'a, F: PolyField> {
    statement: &'a Statement<F>,
    values: Vec<F::Word>,
}

impl<'a, F: PolyField> Transcript<'a, F> {
    fn new(statement: &'a Statement<F>) -> Self {
        Self { statement, values: vec![(statement.rows as u32).into(), statement.result.get_canonical()] }
    }

    fn observe_root(&mut self, root: Digest) {
        self.values
            .extend(root.0.into_iter().flat_map(|word| [word >> 16, word & 0xffff]).map(F::Word::from));
    }

    fn observe_elements(&mut self, elements: &[HostExt<F>]) {
        self.values.extend(
            elements.iter().flat_map(|element| element.coefficients()).map(|value| value.get_canonical()),
        );
    }

    fn sample_value(&mut self) -> Result<u64> {
        let (row, hasher) = (
            Matrix::new(&self.values, 1, self.values.len(), Layout::RowMajor)?,
            self.statement.trees.hasher.clone(),
        );
        let digest = Engine::cpu_only().hash_rows(hasher, &row)?[0];
        self.observe_root(digest);
        Ok(digest.to_u64s()[0] % self.statement.config.field().modulus().into())
    }

    fn sample_challenge(&mut self) -> Result<HostExt<F>> {
        let config = self.statement.config;
        let words = (0..config.degree())
            .map(|_| self.sample_value().map(F::Word::truncate))
            .collect::<Result<Vec<_>>>()?;
        Ok(config.extension().read_words(&words))
    }
}

/// The words of the trace, row by row, and the last of them.
pub fn generate_trace<F: PolyField>(field: F, rows: usize) -> (Vec<F::Word>, HostFp<F>) {
    let first = [0, 1].map(|value: u32| HostFp::constant(field, value.into()));
    let trace: Vec<_> =
        std::iter::successors(Some(first), |&[a, b]| Some([b, a * a + b])).take(rows).flatten().collect();
    (trace.iter().map(|value| value.get_word()).collect(), trace[trace.len() - 1])
}

/// The constraints, over a graph's terms for the prover and over the extension for the verifier.
fn list_constraints<T>(
    [a, b, next_a, next_b]: [T; 4],
    [first, last, transition]: [T; 3],
    [one, result]: [T; 2],
) -> [T; 5]
where
    T: Copy + std::ops::Add<Output = T> + std::ops::Sub<Output = T> + std::ops::Mul<Output = T>,
{
    [
        first * a,
        first * (b - one),
        transition * (next_a - b),
        transition * (next_b - (a * a + b)),
        last * (b - result),
    ]
}

fn build_graph<F: PolyField>(field: F) -> Arc<Graph> {
    let builder = GraphBuilder::new(field);
    let window = [(0, false), (1, false), (0, true), (1, true)]
        .map(|(column, is_next)| builder.read(Leaf::Element { matrix: 0, column, is_next }));
    let selectors = [Selector::First, Selector::Last, Selector::Transition]
        .map(|selector| builder.read(Leaf::Selector(selector)));
    for constraint in
        list_constraints(window, selectors, [builder.constant(1), builder.read(Leaf::Public(0))])
    {
        builder.constrain(&[constraint]);
    }
    Arc::new(builder.finish())
}

impl<F: PolyField> Statement<F> {
    fn lift(&self, value: F::Word) -> HostExt<F> {
        self.config.extension().lift(Fp::constant(self.config.field(), value))
    }

    /// The ratio of the points of consecutive rows of the trace.
    fn get_row_step(&self) -> HostExt<F> {
        self.lift(self.config.roots().root(self.rows.ilog2()))
    }

    /// The row that a query opens in each tree. A row of an FRI layer holds a pair.
    fn list_query_rows(&self, index: usize) -> impl Iterator<Item = usize> + use<F> {
        [index, index].into_iter().chain((1..=self.rows.ilog2()).map(move |halvings| index >> halvings))
    }

    pub fn prove(&self, session: ProverSession<'_, F>, trace: &[F::Word]) -> Result<Proof<F>> {
        let (&Self { config, rows, .. }, mut transcript) = (self, Transcript::new(self));
        let shift = config.roots().usual_shift();

        // 1. Extend the trace from the subgroup to a coset of twice its size, and commit to that.
        let trace = Matrix::new(trace, rows, 2, Layout::RowMajor)?.encoded(F::ENCODING);
        let trace = session
            .commit(&self.trees, &[CommitInput::transformed(trace, config.create_lde(2, 1.into(), shift))])?;
        transcript.observe_root(trace.cap()[0]);

        // 2. The constraints have degree 2, so their quotient is determined by a coset as large as the trace.
        let inputs = GraphInputs {
            matrices: &[Some(&trace.matrices()[0])],
            periodic: None,
            public: &[self.result.get_word()],
        };
        let domain = QuotientDomain { trace_rows: rows, rows, shift };
        let quotient = session.compute_quotient(
            &build_graph(config.field()),
            inputs,
            domain,
            transcript.sample_challenge()?,
        )?;
        let quotient = session.commit(
            &self.trees,
            &[CommitInput::transformed(quotient.as_matrix()?, config.create_lde(2, shift, shift))],
        )?;
        transcript.observe_root(quotient.cap()[0]);

        // 3. Evaluate both outside the domain.
        let zeta = transcript.sample_challenge()?;
        let create_claim = |commitment: &Commitment<F>, points| Claim {
            matrix: commitment.matrices()[0].clone(),
            log_lift: 0,
            shift,
            log_blowup: 1,
            points,
        };
        let evaluations = session.evaluate(vec![
            create_claim(&trace, vec![zeta, zeta * self.get_row_step()]),
            create_claim(&quotient, vec![zeta]),
        ])?;
        let opened: Vec<_> =
            evaluations.values().iter().flatten().map(|words| self.read_elements(words)).collect();
        transcript.observe_elements(&opened.concat());

        // 4. Combine the three claims into one vector, which has a low degree only if they hold.
        let gamma = transcript.sample_challenge()?;
        let terms = [(0, 0, 0), (0, 1, 2), (1, 0, 4)].map(|(claim, point, power)| CombinationTerm {
            claim,
            point,
            scale: gamma.pow(power),
        });
        let mut values = session.combine(evaluations, gamma, &terms)?.remove(0);

        // 5. FRI halves the vector until its polynomial is a constant.
        let mut commitments = vec![trace, quotient];
        while values.len() > 2 {
            let layer = session.commit_vector(&self.trees, &values, 1)?;
            transcript.observe_root(layer.cap()[0]);
            values = session.fold(&values, transcript.sample_challenge()?, 1, None)?;
            commitments.push(layer);
        }
        let final_value = session.interpolate(&values)?[0];
        transcript.observe_elements(&[final_value]);

        // 6. Open every tree at each query, in one transfer.
        let mut queries = Vec::new();
        for _ in 0..QUERY_COUNT {
            let query_rows = self.list_query_rows(transcript.sample_value()? as usize % (2 * rows));
            queries.extend(
                commitments
                    .iter()
                    .zip(query_rows)
                    .map(|(commitment, row)| Query { commitment, rows: vec![row] }),
            );
        }
        let queries = session
            .open(&queries)?
            .into_iter()
            .map(|result| (result.rows.concat(), result.siblings))
            .collect();
        Ok(Proof {
            roots: commitments.iter().map(|commitment| commitment.cap()[0]).collect(),
            opened,
            final_value,
            queries,
        })
    }

    fn read_elements(&self, words: &[F::Word]) -> Vec<HostExt<F>> {
        words.chunks(self.config.degree()).map(|words| self.config.extension().read_words(words)).collect()
    }

    /// Whether `proof`, which must have the shape that `prove` gives it, is valid. It needs no device.
    pub fn verify(&self, proof: &Proof<F>) -> Result<bool> {
        let mut transcript = Transcript::new(self);
        let [alpha, zeta] = [0, 1].map(|tree| {
            transcript.observe_root(proof.roots[tree]);
            transcript.sample_challenge()
        });
        transcript.observe_elements(&proof.opened.concat());
        let (zeta, gamma, mut betas) = (zeta?, transcript.sample_challenge()?, Vec::new());
        for &root in &proof.roots[2..] {
            transcript.observe_root(root);
            betas.push(transcript.sample_challenge()?);
        }
        transcript.observe_elements(&[proof.final_value]);

        let mut is_valid = self.check_quotient(&proof.opened, alpha?, zeta);
        for query in proof.queries.chunks(proof.roots.len()) {
            let index = transcript.sample_value()? as usize % (2 * self.rows);
            for ((row, (words, path)), &root) in self.list_query_rows(index).zip(query).zip(&proof.roots) {
                let values: Vec<_> = words.iter().map(|&word| self.config.field().decode(word)).collect();
                let opening = Opening { row, path: path.clone() };
                is_valid &= opening
                    .verify(self.trees.hasher.clone(), root, 1 << path.len(), values.len(), &values)
                    .is_ok();
            }
            let mut value =
                self.combine_rows(&proof.opened, [&query[0].0, &query[1].0], index, [zeta, gamma]);
            for (round, ((words, _), &beta)) in query[2..].iter().zip(&betas).enumerate() {
                let (pair, position) = (self.read_elements(words), index >> round);
                is_valid &= pair[position % 2] == value;
                let odd = (pair[0] - pair[1]) * self.get_subgroup_point(position & !1).inverse();
                value = (pair[0] + pair[1] + beta * odd) * self.lift(2.into()).inverse();
            }
            is_valid &= value == proof.final_value;
        }
        Ok(is_valid)
    }

    /// The point of row `index` of a vector in the committed order, before the coset's shift.
    fn get_subgroup_point(&self, index: usize) -> HostExt<F> {
        let log_len = self.rows.ilog2() + 1;
        self.lift(self.config.roots().root(log_len)).pow((index as u64).reverse_bits() >> (64 - log_len))
    }

    /// Whether the constraints at `zeta` equal the quotient times the vanishing polynomial.
    fn check_quotient(&self, opened: &[Vec<HostExt<F>>], alpha: HostExt<F>, zeta: HostExt<F>) -> bool {
        let [zero, one, result] =
            [0.into(), 1.into(), self.result.get_canonical()].map(|value| self.lift(value));
        let (vanishing, transition) =
            (zeta.pow(self.rows as u64) - one, zeta - self.get_row_step().inverse());
        let selectors = [vanishing * (zeta - one).inverse(), vanishing * transition.inverse(), transition];
        let constraints = list_constraints(
            [opened[0][0], opened[0][1], opened[1][0], opened[1][1]],
            selectors,
            [one, result],
        );
        let quotient = opened[2]
            .iter()
            .zip(self.config.extension().basis())
            .fold(zero, |sum, (&column, x)| sum + column * x);
        constraints.into_iter().fold(zero, |sum, constraint| sum * alpha + constraint) == quotient * vanishing
    }

    /// What `combine` gives in row `index`, from that row of the trace and of the quotient.
    fn combine_rows(
        &self,
        opened: &[Vec<HostExt<F>>],
        [trace, quotient]: [&[F::Word]; 2],
        index: usize,
        [zeta, gamma]: [HostExt<F>; 2],
    ) -> HostExt<F> {
        let x = self.lift(self.config.roots().usual_shift()) * self.get_subgroup_point(index);
        let claims =
            [(trace, zeta), (trace, zeta * self.get_row_step()), (quotient, zeta)].into_iter().zip(opened);
        let terms = claims.flat_map(|((row, z), values)| {
            row.iter().zip(values).map(move |(&word, &value)| {
                (value - self.lift(self.config.field().decode(word))) * (z - x).inverse()
            })
        });
        terms.zip(gamma.powers()).fold(self.lift(0.into()), |sum, (term, power)| sum + term * power)
    }
}
