//! Several tables, with lookups between them.

use std::borrow::Cow;

use hashmill::ShapeError;
use hashmill_plonky3::{ConvertProof, ProverError, prove_batch};
use p3_air::{Air, BaseAir, ExtensionBuilder, WindowAccess};
use p3_batch_stark::{BatchProof, ProverData, StarkInstance, verify_batch};
use p3_field::{PrimeCharacteristicRing, PrimeField64};
use p3_lookup::{Count, InteractionBuilder};
use p3_matrix::dense::RowMajorMatrix;

use crate::airs::{Random, Shape};
use crate::support::{
    ENGINES, Fallback, Settings, get_error, goldilocks, koala, koala_quintic, observe_fallback,
    run_on_one_thread, serialize,
};
use crate::uni::PLAIN;

/// The keys of the range table, and the rows of the table that looks them up.
const KEYS: usize = 16;
const READS: usize = 64;

#[derive(Clone)]
pub enum Table<F> {
    /// No lookups.
    Random(Box<Random<F>>),
    /// A preprocessed column of keys, and how often each is read.
    Range,
    /// Two keys that are both read, and a flag that picks one to be read again. Its first key's column is
    /// also looked up in itself, one row further on.
    Reader,
}

impl<F> Table<F> {
    fn random(&self) -> Option<&Random<F>> {
        if let Self::Random(air) = self { Some(air) } else { None }
    }
}

impl<F: PrimeField64> BaseAir<F> for Table<F> {
    fn width(&self) -> usize {
        match self {
            Self::Random(air) => air.width(),
            Self::Range => 1,
            Self::Reader => 3,
        }
    }

    fn num_public_values(&self) -> usize {
        self.random().map_or(0, Random::num_public_values)
    }

    fn preprocessed_width(&self) -> usize {
        self.preprocessed_trace().map_or(0, |matrix| matrix.width)
    }

    fn preprocessed_trace(&self) -> Option<RowMajorMatrix<F>> {
        match self {
            Self::Range => Some(RowMajorMatrix::new_col((0..KEYS).map(F::from_usize).collect())),
            _ => self.random()?.preprocessed_trace(),
        }
    }

    fn num_periodic_columns(&self) -> usize {
        self.periodic_columns().len()
    }

    fn periodic_columns(&self) -> Cow<'_, [Vec<F>]> {
        self.random().map(Random::periodic_columns).unwrap_or_default()
    }
}

impl<F: PrimeField64, AB: ExtensionBuilder<F = F> + InteractionBuilder> Air<AB> for Table<F> {
    fn eval(&self, builder: &mut AB) {
        let main = builder.main();
        let column_at = |column: usize| -> AB::Expr { main.current_slice()[column].into() };
        match self {
            Self::Random(air) => air.eval(builder),
            Self::Range => {
                let key: AB::Expr = builder.preprocessed().current_slice()[0].into();
                builder.push_interaction(
                    "range",
                    [key.clone(), key.double()],
                    Count::provided(-column_at(0)),
                );
            }
            Self::Reader => {
                let key = |column| vec![column_at(column), column_at(column).double()];
                builder.push_interaction("range", key(0), 1);
                builder.push_interaction("range", key(1), 1);
                let branches =
                    [(column_at(2), 1.into(), key(0)), (AB::Expr::ONE - column_at(2), 1.into(), key(1))];
                builder.push_exclusive_interaction("range", branches);
                let next = vec![main.next_slice()[0].into()];
                builder.push_local_interaction([(vec![column_at(0)], 1.into()), (next, (-1).into())]);
            }
        }
    }
}

pub fn create_tables<F: PrimeField64>() -> Vec<(Table<F>, RowMajorMatrix<F>, Vec<F>)> {
    let (mut random, mut counts, mut reads) = (fastrand::Rng::with_seed(1), F::zero_vec(KEYS), Vec::new());
    for _ in 0..READS {
        let row @ [first, second, flag] = [random.usize(..KEYS), random.usize(..KEYS), random.usize(..2)];
        [first, second, if flag == 1 { first } else { second }]
            .into_iter()
            .for_each(|key| counts[key] += F::ONE);
        reads.extend(row.map(F::from_usize));
    }
    let random = |seed, shape| {
        let air = Random::new(seed, shape);
        (Table::Random(Box::new(air.clone())), air.trace, air.public_values)
    };
    vec![
        (Table::Range, RowMajorMatrix::new_col(counts), Vec::new()),
        random(21, Shape { preprocessed: 2, periodic: 1, ..PLAIN }),
        (Table::Reader, RowMajorMatrix::new(reads, 3), Vec::new()),
        random(22, Shape { log_rows: 4, derived: 2, degree: 5, ..PLAIN }),
    ]
}

macro_rules! compare {
    ($field:ident, $seeds:expr) => {
        let tables = create_tables::<$field::Val>();
        let (airs, public): (Vec<_>, Vec<_>) =
            tables.iter().map(|(air, _, public)| (air.clone(), public.clone())).unzip();
        let traces: Vec<_> = tables.iter().map(|(_, trace, _)| trace).collect();
        for settings in $seeds.map(|seed| Settings::random(seed, 4)) {
            let (upstream, instances) =
                ($field::upstream(&settings), StarkInstance::new_multiple(&airs, &traces, &public));
            let upstream_data = ProverData::from_instances(&upstream, &instances).unwrap();
            let expected = serialize(
                &run_on_one_thread(|| p3_batch_stark::prove_batch(&upstream, &instances, &upstream_data))
                    .unwrap(),
            );
            for engine in &*ENGINES {
                let (config, instances) =
                    ($field::ours(&settings, engine), StarkInstance::new_multiple(&airs, &traces, &public));
                let data = ProverData::from_instances(&config, &instances).unwrap();
                let (proof, fallback) = observe_fallback(|| prove_batch(&config, &instances, &data));
                let proof = proof.unwrap();
                let found = serialize(&proof);
                assert!(found == expected && fallback == Fallback::None, "{settings:?} {fallback:?}");
                let received: BatchProof<$field::Upstream> = proof.convert_proof();
                verify_batch(&upstream, &airs, &received, &public, &upstream_data.common).unwrap();

                let over_our_pcs =
                    run_on_one_thread(|| p3_batch_stark::prove_batch(&config, &instances, &data));
                assert!(serialize(&over_our_pcs.unwrap()) == expected, "{settings:?}");

                // Under `auto`, small preprocessed columns are committed on the CPU and a large proof is not.
                let data =
                    ProverData::from_instances(&$field::ours(&settings, &engine.on_cpu().into()), &instances)
                        .unwrap();
                let (proof, fallback) = observe_fallback(|| prove_batch(&config, &instances, &data));
                assert_eq!((serialize(&proof.unwrap()) == expected, fallback), (true, Fallback::None));

                assert!(prove_batch(&config, &instances[1..], &data).is_err());
            }
        }
    };
}

#[test]
fn tables_with_lookups_give_plonky3_s_bytes() {
    compare!(koala, 0..3);
}

#[test]
fn quintic_extension_with_keccak_equals_upstream() {
    compare!(koala_quintic, 3..5);
}

#[test]
fn goldilocks_with_keccak_equals_upstream() {
    compare!(goldilocks, 5..6);
}

/// The error of proving the tables on each device after `alter` has changed their traces.
fn list_errors(settings: &Settings, alter: impl Fn(&mut [RowMajorMatrix<koala::Val>])) -> Vec<ProverError> {
    let (airs, mut traces, public): (Vec<_>, Vec<_>, Vec<_>) = create_tables().into_iter().collect();
    alter(&mut traces);
    let traces = Vec::from_iter(&traces);
    let instances = StarkInstance::new_multiple(&airs, &traces, &public);
    let prove = |engine| {
        let config = koala::ours(settings, engine);
        get_error(
            ProverData::from_instances(&config, &instances)
                .and_then(|data| prove_batch(&config, &instances, &data)),
        )
    };
    ENGINES.iter().map(prove).collect()
}

#[test]
fn unsatisfied_tables_are_errors() {
    let (settings, one) = (Settings::random(0, 4), koala::Val::ONE);
    let check = |table: usize, index: usize, change: koala::Val, expected: ProverError| {
        assert_eq!(
            list_errors(&settings, |traces| traces[table].values[index] += change),
            vec![expected; ENGINES.len()]
        );
    };
    check(0, 3, one, ProverError::UnbalancedLookups);
    check(1, 40, one, ProverError::UnsatisfiedConstraints { table: 1 });
    // The flag of the exclusive lookup is neither 0 nor 1.
    check(2, 2, one.double(), ProverError::UnsatisfiedConstraints { table: 2 });
}

#[test]
fn cap_above_short_table_is_refused() {
    let mut settings = Settings::random(0, 4);
    (settings.fri.log_blowup, settings.cap_heights) = (1, [6, 0]);
    let expected =
        ProverError::from(ShapeError::CapAboveMatrix { cap_height: 6, rows: 2 * KEYS, max_cap_height: 5 });
    assert_eq!(list_errors(&settings, |_| ()), vec![expected; ENGINES.len()]);
}
