//! Opening committed matrices at points, and combining those claims into FRI's input.

mod barycentric;
mod reduce;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hashmill_error::{Result, SettingError, ShapeError, require};
use hashmill_field::{Coefficient, HostExt, PrimeField, RootsOfUnity};
use hashmill_matrix::DeviceMatrix;
use hashmill_trace::Program;

pub(crate) use self::barycentric::BarycentricSpec;
use self::barycentric::count_partial_sums;
pub(crate) use self::reduce::ReduceSpec;
use self::reduce::{COLUMNS_PER_STEP, Reducer, Term};
use crate::config::FieldConfig;
use crate::scaler::Scaler;
use crate::session::ProverSession;
use crate::traced::{ExtArgument, to_argument};
use crate::vector::DeviceVector;

/// A committed LDE, and the points at which to evaluate each of its columns.
#[derive(Clone)]
pub struct Claim<F: PrimeField> {
    /// The LDE, in the committed order.
    pub matrix: DeviceMatrix<F::Word>,
    /// The claim is on the polynomials `p(x^r)` with `r = 2^log_lift`, where `p` is a column. So a short matrix joins
    /// the combination of one that is `r` times as tall, as in a lifted tree. It is zero for `p` itself.
    pub log_lift: usize,
    /// The canonical shift of the coset of `x`. That of the matrix is its `r`-th power.
    pub shift: F::Word,
    /// The logarithm of its blow-up: its polynomials have degrees below `rows >> log_blowup`.
    pub log_blowup: usize,
    /// Each must be one that [`FieldConfig::can_evaluate_at`] accepts.
    pub points: Vec<HostExt<F>>,
}

/// The weights of a point on a coset: the point, the coset's canonical shift, and the number of its rows.
type WeightRequest<F> = (HostExt<F>, <F as PrimeField>::Word, usize);

impl<F: PrimeField> Claim<F> {
    /// The weights that evaluate the matrix for `point`, from the part of its LDE that determines it.
    fn get_evaluation_weights(&self, point: HostExt<F>) -> WeightRequest<F> {
        let exponent = 1 << self.log_lift;
        (
            point.pow(exponent),
            point.field().base().pow(self.shift, exponent),
            self.matrix.rows() >> self.log_blowup,
        )
    }

    /// The weights that divide by `point - x` in a combination.
    fn get_combination_weights(&self, point: HostExt<F>) -> WeightRequest<F> {
        (point, self.shift, self.count_lifted_rows())
    }

    fn count_lifted_rows(&self) -> usize {
        self.matrix.rows() << self.log_lift
    }
}

/// One term of [`ProverSession::combine`].
#[derive(Clone, Copy)]
pub struct CombinationTerm<F: PrimeField> {
    /// The index of a claim.
    pub claim: usize,
    /// The index of one of its points.
    pub point: usize,
    /// The factor of the whole term.
    pub scale: HostExt<F>,
}

/// The values of claims at their points.
pub struct Evaluations<F: PrimeField> {
    claims: Vec<Claim<F>>,
    values: Vec<Vec<Vec<F::Word>>>,
    /// For each distinct point `z` and coset, `x / (z - x)` in each row.
    weights: DeviceVector<F>,
    ranges: WeightRanges<F>,
}

impl<F: PrimeField> Evaluations<F> {
    /// For each claim and each of its points, the words of each column's value, constant term first.
    pub fn values(&self) -> &[Vec<Vec<F::Word>>] {
        &self.values
    }
}

/// Where the weights of each distinct point and coset are. It has as many as its tallest matrix has rows.
struct WeightRanges<F: PrimeField>(BTreeMap<(ExtArgument, F::Word), WeightRange<F>>);

/// A point, and the indices of its weights.
type WeightRange<F> = (HostExt<F>, Range<usize>);

impl<F: PrimeField> WeightRanges<F> {
    fn new(claims: &[Claim<F>]) -> Self {
        let mut ranges = BTreeMap::new();
        for claim in claims {
            let list_requests =
                |&point| [claim.get_evaluation_weights(point), claim.get_combination_weights(point)];
            for (point, shift, rows) in claim.points.iter().flat_map(list_requests) {
                let (_, range) = ranges.entry((to_argument(point), shift)).or_insert((point, 0..0));
                range.end = rows.max(range.end);
            }
        }
        let mut end = 0;
        for (_, range) in ranges.values_mut() {
            *range = end..end + range.len();
            end = range.end;
        }
        Self(ranges)
    }

    fn get(&self, (point, shift, _): WeightRequest<F>) -> Range<usize> {
        self.0[&(to_argument(point), shift)].1.clone()
    }

    fn len(&self) -> usize {
        self.0.values().last().map_or(0, |(_, range)| range.end)
    }
}

impl<F: PrimeField> FieldConfig<F> {
    /// Whether `point` is neither zero nor on the coset of `rows` rows with the canonical `shift`. A random point is
    /// with negligible probability.
    pub fn can_evaluate_at(self, point: HostExt<F>, rows: usize, shift: F::Word) -> bool {
        let vanishing_constant = self.extension().lift(self.constant(self.field().pow(shift, rows as u64)));
        !point.is_zero() && point.pow(rows as u64) != vanishing_constant
    }
}

impl<F: PrimeField> ProverSession<'_, F> {
    /// Evaluates every claim, from the part of its LDE that determines it. Waits for the stream.
    pub fn evaluate(self, claims: Vec<Claim<F>>) -> Result<Evaluations<F>> {
        let Self { gpu, stream, config, .. } = self;
        let mut subcosets = Vec::new();
        for claim @ Claim { matrix, log_blowup, log_lift, .. } in &claims {
            let log_rows = config.get_log_rows(matrix.rows())?;
            let max_log_lift = config.roots().max_log_rows().min(31).saturating_sub(log_rows) as usize;
            ShapeError::ensure_within("the logarithm of a lift", 0, max_log_lift, *log_lift)?;
            ShapeError::ensure_within("the logarithm of a blow-up", 0, log_rows as usize, *log_blowup)?;
            ShapeError::ensure_within("the number of columns to evaluate", 1, usize::MAX, matrix.columns())?;
            claim.points.iter().try_for_each(|point| self.ensure_extension(point.field()))?;
            subcosets.push(matrix.slice_rows(0..matrix.rows() >> log_blowup)?);
        }
        let (kernels, ranges) = (gpu.kernels(&BarycentricSpec(config))?, WeightRanges::new(&claims));
        let weights = DeviceVector::allocate(stream, config.extension(), ranges.len())?;
        for (&(_, shift), (point, range)) in &ranges.0 {
            require(config.can_evaluate_at(*point, range.len(), shift), SettingError::PointOnCoset)?;
            kernels.compute_weights(stream, *point, shift, &weights.slice(range.clone())?)?;
        }
        let list_openings = || {
            subcosets
                .iter()
                .zip(&claims)
                .flat_map(|(rows, claim)| claim.points.iter().map(move |&z| (rows, claim, z)))
        };
        let sum_count = list_openings().map(|(rows, ..)| count_partial_sums(rows)).sum();
        let (sums, mut used) = (DeviceVector::allocate(stream, config.extension(), sum_count)?, 0);
        for (rows, claim, point) in list_openings() {
            let own_weights = weights.slice(ranges.get(claim.get_evaluation_weights(point)))?;
            kernels.sum_columns(stream, rows, &own_weights, &sums.slice(used..sum_count)?)?;
            used += count_partial_sums(rows);
        }

        let sums = sums.download_words(stream)?;
        let mut rest = &sums[..];
        let mut finish = |rows: &DeviceMatrix<F::Word>, claim: &Claim<F>, point: HostExt<F>| {
            let (point, shift, _) = claim.get_evaluation_weights(point);
            let [shift, height] =
                [shift, (rows.rows() as u32).into()].map(|value| config.constant(value).inverse());
            let scale = (point.scale(shift).pow(rows.rows() as u64) - config.one()).scale(height);
            let partial_sums =
                rest.split_off(..count_partial_sums(rows) * config.degree()).unwrap_or_default();
            let mut totals = kernels.add_partial_sums(partial_sums, rows.columns());
            Scaler::new(config, scale).scale(&mut totals);
            totals
        };
        let values = subcosets
            .iter()
            .zip(&claims)
            .map(|(rows, claim)| claim.points.iter().map(|&z| finish(rows, claim, z)).collect())
            .collect();
        Ok(Evaluations { claims, values, weights, ranges })
    }

    /// For each lifted height among the claims, tallest first, the sum of its `terms` in each row.
    ///
    /// With `f` the sum of `alpha^k` times column `k` of its claim, and `z` its point, a term is
    /// `scale * (f(z) - f(x)) / (z - x)`. Consecutive terms of one claim share one pass over its matrix.
    pub fn combine(
        self,
        evaluations: Evaluations<F>,
        alpha: HostExt<F>,
        terms: &[CombinationTerm<F>],
    ) -> Result<Vec<DeviceVector<F>>> {
        let (Self { gpu, stream, config, .. }, Evaluations { claims, values, weights, ranges }) =
            (self, &evaluations);
        [alpha.field(), weights.extension()]
            .into_iter()
            .try_for_each(|extension| self.ensure_extension(extension))?;
        let max_columns = claims.iter().map(|claim| claim.matrix.columns()).max().unwrap_or(0);
        let by_alpha = Scaler::new(config, alpha);
        let powers = by_alpha.compute_powers(max_columns.next_multiple_of(COLUMNS_PER_STEP));
        let (kernel, powers) =
            (gpu.kernels(&ReduceSpec(config))?, DeviceVector::upload(stream, config.extension(), &powers)?);
        let reducer = Reducer { config, kernel: &kernel, powers: &powers, weights };

        let mut sums = BTreeMap::new();
        for rows in claims.iter().map(Claim::count_lifted_rows).collect::<BTreeSet<_>>() {
            sums.insert(rows, DeviceVector::allocate_zeroed(stream, config.extension(), rows)?);
        }
        let missing = |what, index, count| ShapeError::NoSuch { what, index, whole: "list", count };
        // An inversion in the extension is slow, and most terms share their few points.
        let mut inverses = BTreeMap::new();
        for terms in terms.chunk_by(|a, b| a.claim == b.claim) {
            let index = terms[0].claim;
            let claim = claims.get(index).ok_or(missing("claim", index, claims.len()))?;
            // `1 / (z - x)` is `(weight + 1) / z`, and the terms take the division by `z`.
            let convert = |term: &CombinationTerm<F>| {
                let &point =
                    claim.points.get(term.point).ok_or(missing("point", term.point, claim.points.len()))?;
                let scale =
                    *inverses.entry(to_argument(point)).or_insert_with(|| point.inverse()) * term.scale;
                Ok(Term {
                    claimed: by_alpha.combine(&values[index][term.point]) * scale,
                    scale,
                    start: ranges.get(claim.get_combination_weights(point)).start,
                })
            };
            reducer.add_terms(
                stream,
                (&claim.matrix, claim.log_lift),
                &terms.iter().map(convert).collect::<Result<Vec<_>>>()?,
                &sums[&claim.count_lifted_rows()],
            )?;
        }
        Ok(sums.into_values().rev().collect())
    }
}

pub(crate) fn programs<F: PrimeField>(config: FieldConfig<F>) -> Vec<Program> {
    let (weigh, sum) = barycentric::trace_kernels(config);
    vec![weigh.program(), sum.program(), reduce::trace_kernel(config).program()]
}
