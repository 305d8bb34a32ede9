//! One AIR at a time.

use hashmill::{Encoding, Engine, Layout, Matrix};
use hashmill_plonky3::{
    ProverError, proof_memory, prove, prove_resident, prove_with_preprocessed, setup_preprocessed,
};
use p3_field::{PrimeCharacteristicRing, PrimeField32};
use p3_matrix::Matrix as _;
use p3_uni_stark::{Proof, verify, verify_with_preprocessed};
use rayon::prelude::*;

use crate::airs::{Random, Shape};
use crate::support::{
    ENGINES, Fallback, Settings, baby, baby_quintic, baby_sha256, get_error, goldilocks,
    goldilocks_poseidon2, koala, koala_blake3, observe_fallback, run_on_one_thread, serialize,
};

pub const PLAIN: Shape = Shape {
    log_rows: 6,
    derived: 16,
    degree: 3,
    preprocessed: 0,
    periodic: 0,
    reads_next: true,
    uses_extension: false,
};
pub const FULL: Shape = Shape { preprocessed: 2, periodic: 2, ..PLAIN };

/// Our prover and Plonky3's over our PCS both give Plonky3's serialize, which unmodified Plonky3 verifies.
macro_rules! compare {
    ($field:ident, $seed:expr, $shape:expr) => {{
        let (seed, shape): (u64, Shape) = ($seed, $shape);
        let (air, settings) =
            (Random::<$field::Val>::new(seed, shape), Settings::random(seed, shape.log_rows));
        let (upstream, public) = ($field::upstream(&settings), &air.public_values[..]);
        let (data, key) = setup_preprocessed(&upstream, &air, shape.log_rows).unwrap().unzip();
        let prove_upstream = || {
            p3_uni_stark::prove_with_preprocessed(&upstream, &air, air.trace.clone(), public, data.as_ref())
        };
        let expected = serialize(&run_on_one_thread(prove_upstream).unwrap());
        for engine in &*ENGINES {
            let config = $field::ours(&settings, engine);
            let data = setup_preprocessed(&config, &air, shape.log_rows).unwrap().unzip().0;
            let (proof, fallback) = observe_fallback(|| {
                prove_with_preprocessed(&config, &air, air.trace.clone(), public, data.as_ref())
            });
            let found = serialize(&proof.unwrap());
            assert!(found == expected && fallback == Fallback::None, "{shape:?} {settings:?} {fallback:?}");
            let received: Proof<$field::Upstream> = serde_json::from_slice(&found).unwrap();
            verify_with_preprocessed(&upstream, &air, &received, public, key.as_ref()).unwrap();

            let over_our_pcs = || {
                p3_uni_stark::prove_with_preprocessed(&config, &air, air.trace.clone(), public, data.as_ref())
            };
            assert!(
                serialize(&run_on_one_thread(over_our_pcs).unwrap()) == expected,
                "{shape:?} {settings:?}"
            );
        }
    }};
}

#[test]
fn random_airs_over_koala_bear_give_plonky3_s_bytes() {
    let shapes = [
        FULL,
        // More quotient chunks than any blow-up here.
        Shape { degree: 7, derived: 2, ..FULL },
        Shape { degree: 2, reads_next: false, ..FULL },
        // Several kernels.
        Shape { derived: 170, ..PLAIN },
        Shape { log_rows: 0, derived: 1, ..PLAIN },
    ];
    (1..).zip(shapes).for_each(|(seed, shape)| compare!(koala, seed, shape));
}

#[test]
fn random_airs_over_baby_bear_give_plonky3_s_bytes() {
    // The second has more rows than one group of the opening kernel sums.
    let shapes = [Shape { degree: 4, ..FULL }, Shape { log_rows: 14, derived: 2, ..PLAIN }];
    (11..).zip(shapes).for_each(|(seed, shape)| compare!(baby, seed, shape));
}

#[test]
fn a_quintic_extension_and_round_constants_of_one_s_own_give_plonky3_s_bytes() {
    let shapes = [FULL, Shape { degree: 5, derived: 2, ..PLAIN }];
    (21..).zip(shapes).for_each(|(seed, shape)| compare!(baby_quintic, seed, shape));
}

#[test]
fn goldilocks_with_keccak_equals_upstream() {
    let shapes = [FULL, Shape { degree: 6, derived: 2, uses_extension: true, ..PLAIN }];
    (31..).zip(shapes).for_each(|(seed, shape)| compare!(goldilocks, seed, shape));
}

#[test]
fn goldilocks_with_poseidon2_equals_upstream() {
    (33..36).for_each(|seed| compare!(goldilocks_poseidon2, seed, Shape { derived: 3, ..FULL }));
}

#[test]
fn blake3_and_sha256_equal_upstream() {
    for seed in 36..38 {
        compare!(koala_blake3, seed, Shape { derived: 3, ..FULL });
        compare!(baby_sha256, seed, Shape { derived: 3, ..PLAIN });
    }
}

#[test]
fn extension_constraints_are_proved() {
    compare!(koala, 41, Shape { uses_extension: true, ..PLAIN });
}

/// The AIR of the tests that need only one, its settings, and Plonky3's proof.
pub fn plain() -> (Random<koala::Val>, Settings, Vec<u8>) {
    let (air, mut settings) = (Random::new(0, PLAIN), Settings::random(0, PLAIN.log_rows));
    // Without grinding, Plonky3's proof is the same on any number of threads.
    let fri = &mut settings.fri;
    (
        settings.bits,
        fri.batch_proof_of_work_bits,
        fri.commit_proof_of_work_bits,
        fri.query_proof_of_work_bits,
    ) = (0, 0, 0, 0);
    let proof = p3_uni_stark::prove(&koala::upstream(&settings), &air, air.trace.clone(), &air.public_values);
    (air, settings, serialize(&proof.unwrap()))
}

#[test]
fn plonky3_s_prover_opens_on_the_gpu_and_the_cpu_does_it_all_without_one() {
    let (air, settings, expected) = plain();
    for engine in &*ENGINES {
        let config = koala::ours(&settings, engine);
        let (proof, fallback) =
            observe_fallback(|| p3_uni_stark::prove(&config, &air, air.trace.clone(), &air.public_values));
        assert_eq!((serialize(&proof.unwrap()) == expected, fallback), (true, Fallback::Quotient));
    }
    let config = koala::ours(&settings, &Engine::cpu_only().into());
    let (proof, fallback) =
        observe_fallback(|| prove(&config, &air, air.trace.clone(), &air.public_values).unwrap());
    assert_eq!((serialize(&proof) == expected, fallback), (true, Fallback::All));
    verify(&config, &air, &proof, &air.public_values).unwrap();
}

#[test]
fn a_trace_on_the_gpu_is_taken_as_it_is() {
    let (air, settings, expected) = plain();
    let words: Vec<u32> = air.trace.transpose().values.iter().map(PrimeField32::to_unique_u32).collect();
    for engine in &*ENGINES {
        let (config, buffer) = (
            koala::ours(&settings, engine),
            engine.devices()[0].stream().unwrap().to_device(&words).unwrap(),
        );
        let trace = Matrix::new(&buffer, air.trace.height(), air.trace.width(), Layout::ColumnMajor).unwrap();
        assert!(prove_resident(&config, &air, &trace, &air.public_values, None).is_err());
        let trace = trace.encoded(Encoding::Montgomery);
        let (proof, fallback) =
            observe_fallback(|| prove_resident(&config, &air, &trace, &air.public_values, None));
        assert_eq!((serialize(&proof.unwrap()) == expected, fallback), (true, Fallback::None));
    }
}

#[test]
fn shards_from_a_rayon_pool_share_a_gpu() {
    let (air, settings, expected) = plain();
    for engine in &*ENGINES {
        let config = koala::ours(&settings, engine);
        let shard = |_| {
            observe_fallback(|| {
                serialize(&prove(&config, &air, air.trace.clone(), &air.public_values).unwrap()) == expected
            })
        };
        assert!((0..16).into_par_iter().map(shard).all(|outcome| outcome == (true, Fallback::None)));
    }
}

#[test]
fn unsatisfied_trace_is_an_error() {
    let (air, settings, _) = plain();
    for (engine, index) in
        ENGINES.iter().flat_map(|engine| [0, 500, air.trace.values.len() - 2].map(|index| (engine, index)))
    {
        let (config, mut trace) = (koala::ours(&settings, engine), air.trace.clone());
        trace.values[index] += koala::Val::ONE;
        assert_eq!(
            get_error(prove(&config, &air, trace, &air.public_values)),
            ProverError::UnsatisfiedConstraints { table: 0 },
            "{index}"
        );
        assert_eq!(engine.failures(), []);
    }
}

#[test]
fn a_wrong_shape_is_an_error_that_names_it() {
    let ((air, settings, _), full) = (plain(), Random::new(0, FULL));
    let config = koala::ours(&settings, &Engine::cpu_only().into());
    let message = |air: &Random<_>, rows: usize, width: usize, public: usize| {
        let trace = p3_matrix::dense::RowMajorMatrix::new(koala::Val::zero_vec(rows * width), width);
        format!("{:?}", prove(&config, air, trace, &air.public_values[..public]).err().unwrap())
    };
    let width = air.trace.width();
    assert!(message(&air, 64, width + 1, 2).contains("the trace's columns"));
    assert!(message(&air, 48, width, 2).contains("NotAPowerOfTwo"));
    assert!(message(&air, 0, width, 2).contains("the trace's rows"));
    assert!(message(&air, 64, width, 1).contains("public values"));
    assert!(message(&full, 64, width, 2).contains("setup_preprocessed"));
    assert!(message(&full, 2, width, 2).contains("period"));
    assert_eq!([48, 1 << 24].map(|rows| proof_memory(&config, &air, rows)), [None; 2]);
}
