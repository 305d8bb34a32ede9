//! Commitments and openings, against Plonky3's own.
#![allow(clippy::unwrap_used, reason = "tests fail by panicking")]

use std::sync::Arc;

use hashmill::device::{Fault, testing};
use hashmill::poseidon2::Instance;
use hashmill::{Engine, ShapeError};
use hashmill_plonky3::{ProverError, TreeHash, Unsupported};
use p3_baby_bear::{
    BabyBear, Poseidon2BabyBear, default_babybear_poseidon2_16, default_babybear_poseidon2_24,
};
use p3_blake3::Blake3;
use p3_commit::{BatchOpeningRef, ExtensionMmcs, Mmcs};
use p3_field::extension::BinomialExtensionField;
use p3_field::{PrimeCharacteristicRing, PrimeField64};
use p3_keccak::{Keccak256Hash, KeccakF};
use p3_koala_bear::{KoalaBear, default_koalabear_poseidon2_16, default_koalabear_poseidon2_24};
use p3_matrix::Matrix;
use p3_matrix::dense::RowMajorMatrix;
use p3_sha256::{Sha256, Sha256Compress};
use p3_symmetric::Permutation;
use p3_symmetric::{
    CompressionFunctionFromHasher, PaddingFreeSponge, SerializingHasher, TruncatedPermutation,
};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `job` with an engine on the CPU and on each device. Each device must launch a kernel for it.
fn run_on_each_engine(job: impl Fn(Arc<Engine>)) {
    job(Arc::new(Engine::cpu_only()));
    for id in testing::devices() {
        let engine = Arc::new(Engine::on(&id.to_string()).unwrap());
        job(engine.clone());
        assert!(engine.devices()[0].count_launches() > 0 && engine.failures().is_empty(), "{id}");
    }
}

type Compress = TruncatedPermutation<Poseidon2BabyBear<16>, 2, 8, 16>;
type Hash<const RATE: usize> = PaddingFreeSponge<Poseidon2BabyBear<16>, 16, RATE, 8>;
type Upstream<F, H, C> = p3_merkle_tree::MerkleTreeMmcs<F, F, H, C, 2, 8>;
type Ours<F, H, C> = hashmill_plonky3::MerkleTreeMmcs<F, F, H, C, 2, 8>;

macro_rules! both {
    ($field:ty, $hash:expr, $nodes:expr, $cap:expr) => {{
        let compress = TruncatedPermutation::<_, 2, 8, 16>::new($nodes);
        (
            Upstream::<$field, _, _>::new($hash, compress.clone(), $cap),
            Ours::<$field, _, _>::new($hash, compress, $cap),
        )
    }};
}

fn baby_bear<const RATE: usize>(
    cap: usize,
) -> (Upstream<BabyBear, Hash<RATE>, Compress>, Ours<BabyBear, Hash<RATE>, Compress>) {
    both!(BabyBear, Hash::new(default_babybear_poseidon2_16()), default_babybear_poseidon2_16(), cap)
}

fn matrices<F: PrimeField64>(shapes: &[(usize, usize)]) -> Vec<RowMajorMatrix<F>> {
    let mut random = fastrand::Rng::with_seed(1);
    let matrix = |&(rows, columns)| {
        RowMajorMatrix::new((0..rows * columns).map(|_| F::from_u64(random.u64(..))).collect(), columns)
    };
    shapes.iter().map(matrix).collect()
}

/// The commitment and some openings, each of which has been verified.
fn transcript<F: Clone + PartialEq + Send + Sync + serde::Serialize>(
    mmcs: &impl Mmcs<F>,
    matrices: &[RowMajorMatrix<F>],
) -> Value {
    let dimensions: Vec<_> = matrices.iter().map(Matrix::dimensions).collect();
    let (commitment, data) = mmcs.commit(matrices.to_vec());
    let (height, mut random) = (mmcs.get_max_height(&data), fastrand::Rng::with_seed(2));
    let indices: Vec<usize> =
        [height - 1, 0, 0].into_iter().chain((0..5).map(|_| random.usize(..height))).collect();
    let single = |&index: &usize| {
        let opening = mmcs.open_batch(index, &data);
        mmcs.verify_batch(&commitment, &dimensions, index, (&opening).into()).unwrap();
        json!(opening.unpack())
    };
    let (rows, proof) = mmcs.open_multi_batch(&indices, &data);
    mmcs.verify_multi_batch(&commitment, &dimensions, &indices, &rows, &proof).unwrap();
    json!([
        commitment,
        indices.iter().map(single).collect::<Value>(),
        rows,
        proof,
        mmcs.open_multi_batch(&[], &data)
    ])
}

/// Up to five matrices on the levels of one tree, in any order.
fn random_shapes(random: &mut fastrand::Rng) -> Vec<(usize, usize)> {
    let height = [random.usize(1..40), random.usize(1000..2000), 1024][random.usize(..3)];
    let mut shapes: Vec<_> = (0..random.usize(..5))
        .map(|_| (height.div_ceil(1 << random.u32(..6)), random.usize(1..30)))
        .collect();
    shapes.insert(random.usize(..=shapes.len()), (height, random.usize(25..70)));
    shapes
}

#[test]
fn random_shapes_and_caps_equal_plonky3_s() {
    let mut random = fastrand::Rng::with_seed(3);
    let generate_case = |_| {
        let shapes = random_shapes(&mut random);
        // Plonky3 cannot take a cap from a level whose length is no power of two.
        let cap = random.usize(..if shapes.iter().all(|shape| shape.0.is_power_of_two()) { 13 } else { 3 });
        let [shortest, tallest] =
            [Iterator::min, Iterator::max].map(|select| select(shapes.iter().map(|shape| shape.0)).unwrap());
        let cap =
            if shortest < tallest { cap.min(shortest.next_power_of_two().ilog2() as usize) } else { cap };
        let ((upstream, ours), matrices) = (baby_bear::<8>(cap), matrices(&shapes));
        (transcript(&upstream, &matrices), ours, matrices, shapes)
    };
    let cases: Vec<_> = (0..16).map(generate_case).collect();
    run_on_each_engine(|engine| {
        for (expected, ours, matrices, shapes) in &cases {
            assert!(
                transcript(&ours.clone().with_engine(engine.clone()), matrices) == *expected,
                "{shapes:?}, {ours:?}"
            );
        }
    });
}

#[test]
fn each_instance_is_recognised_and_equal() {
    macro_rules! check {
        ($instance:ident, $field:ty, $width:literal, $rows:ident, $nodes:ident) => {
            let (upstream, ours) =
                both!($field, PaddingFreeSponge::<_, $width, { $width - 8 }, 8>::new($rows()), $nodes(), 1);
            let matrices = matrices(&[(75, 3), (300, 21), (300, 14)]);
            assert_eq!(ours.instance(), Some(Instance::$instance));
            let expected = transcript(&upstream, &matrices);
            run_on_each_engine(|engine| {
                assert!(transcript(&ours.clone().with_engine(engine), &matrices) == expected)
            });
        };
    }
    check!(BabyBear16, BabyBear, 16, default_babybear_poseidon2_16, default_babybear_poseidon2_16);
    check!(BabyBear24, BabyBear, 24, default_babybear_poseidon2_24, default_babybear_poseidon2_16);
    check!(KoalaBear16, KoalaBear, 16, default_koalabear_poseidon2_16, default_koalabear_poseidon2_16);
    check!(KoalaBear24, KoalaBear, 24, default_koalabear_poseidon2_24, default_koalabear_poseidon2_16);
}

/// Our `Mmcs` over these hashes is recognised as `$name`, equals Plonky3's, and restores its serialised data.
macro_rules! check_recognized {
    ($name:literal, $matrices:expr, [$word:ty; $len:literal], $hash:expr, $compress:expr) => {{
        let (matrices, hash, compress) = ($matrices, $hash, $compress);
        let upstream = p3_merkle_tree::MerkleTreeMmcs::<Val, $word, _, _, 2, $len>::new(
            hash.clone(),
            compress.clone(),
            1,
        );
        let ours = hashmill_plonky3::MerkleTreeMmcs::<Val, $word, _, _, 2, $len>::new(hash, compress, 1);
        assert_eq!(ours.tree_hash().map(|hash| hash.0.name()), Some($name));
        let expected = transcript(&upstream, &matrices);
        run_on_each_engine(|engine| {
            assert!(transcript(&ours.clone().with_engine(engine), &matrices) == expected, $name)
        });
        let data = ours.commit(matrices).1;
        let restored = serde_json::from_value(json!(data)).unwrap();
        assert_eq!(
            ours.open_batch(9, &data).unpack(),
            ours.open_batch::<RowMajorMatrix<Val>>(9, &restored).unpack()
        );
    }};
}

const MIXED_SHAPES: [(usize, usize); 3] = [(75, 3), (300, 21), (300, 14)];

#[test]
#[allow(clippy::clone_on_copy, reason = "only some of the hashes are `Copy`")]
fn byte_hashes_are_recognized() {
    type Val = KoalaBear;
    let (inputs, sponge) =
        (|| matrices::<Val>(&MIXED_SHAPES), PaddingFreeSponge::<_, 25, 17, 4>::new(KeccakF));
    let compress = CompressionFunctionFromHasher::<_, 2, 4>::new(sponge);
    check_recognized!("koalabear-keccak", inputs(), [u64; 4], SerializingHasher::new(sponge), compress);
    let compress = CompressionFunctionFromHasher::<_, 2, 32>::new(Keccak256Hash);
    check_recognized!(
        "koalabear-keccak256",
        inputs(),
        [u8; 32],
        SerializingHasher::new(Keccak256Hash),
        compress
    );
    check_recognized!(
        "koalabear-sha256-compress",
        inputs(),
        [u8; 32],
        SerializingHasher::new(Sha256),
        Sha256Compress
    );
}

#[test]
#[allow(clippy::clone_on_copy, reason = "only some of the hashes are `Copy`")]
fn goldilocks_hashes_are_recognized() {
    type Val = p3_goldilocks::Goldilocks;
    let mut inputs = matrices::<Val>(&MIXED_SHAPES);
    // Plonky3 hashes the canonical value of an unreduced one.
    inputs[1].values[7] = Val::new(u64::MAX);
    let compress = CompressionFunctionFromHasher::<_, 2, 32>::new(Blake3);
    check_recognized!(
        "goldilocks-blake3",
        inputs.clone(),
        [u8; 32],
        SerializingHasher::new(Blake3),
        compress
    );
    let default = p3_goldilocks::default_goldilocks_poseidon2_8();
    let compress = TruncatedPermutation::<_, 2, 4, 8>::new(default.clone());
    check_recognized!(
        "goldilocks8",
        inputs.clone(),
        [Val; 4],
        PaddingFreeSponge::<_, 8, 4, 4>::new(default),
        compress.clone()
    );
    let random = hashmill_plonky3::Poseidon2Goldilocks::<12>::new_from_rng_128(
        &mut rand::rngs::StdRng::seed_from_u64(1),
    );
    check_recognized!("custom", inputs, [Val; 4], PaddingFreeSponge::<_, 12, 8, 4>::new(random), compress);
}

#[test]
fn permutations_equal_upstream_and_are_recognized() {
    macro_rules! check {
        ($field:ty, $upstream:ident::$permutation:ident<$width:literal>, $default:ident) => {{
            let create_rng = || rand::rngs::StdRng::seed_from_u64($width);
            let (input, mut rngs) = ([<$field>::from_u8(3); $width], [create_rng(), create_rng()]);
            let ours = hashmill_plonky3::$permutation::<$width>::new_from_rng_128(&mut rngs[0]);
            assert_eq!(
                ours.permute(input),
                $upstream::$permutation::<$width>::new_from_rng_128(&mut rngs[1]).permute(input)
            );
            assert_eq!(rngs[0], rngs[1]);
            assert_eq!(hashmill_plonky3::$default().permute(input), $upstream::$default().permute(input));
            ours
        }};
    }
    check!(p3_goldilocks::Goldilocks, p3_goldilocks::Poseidon2Goldilocks<8>, default_goldilocks_poseidon2_8);
    check!(BabyBear, p3_baby_bear::Poseidon2BabyBear<16>, default_babybear_poseidon2_16);
    type Val = KoalaBear;
    let rows = check!(Val, p3_koala_bear::Poseidon2KoalaBear<24>, default_koalabear_poseidon2_24);
    let nodes = check!(Val, p3_koala_bear::Poseidon2KoalaBear<16>, default_koalabear_poseidon2_16);
    let (hash, compress) =
        (PaddingFreeSponge::<_, 24, 16, 8>::new(rows), TruncatedPermutation::<_, 2, 8, 16>::new(nodes));
    check_recognized!("custom", matrices::<Val>(&MIXED_SHAPES), [Val; 8], hash, compress);
}

#[test]
fn another_hash_is_left_to_plonky3_or_refused_by_named_device() {
    let ((upstream, ours), matrices) = (baby_bear::<12>(0), matrices(&[(9, 11)]));
    assert_eq!(ours.tree_hash(), None);
    assert_eq!(transcript(&ours, &matrices), transcript(&upstream, &matrices));
    for &device in testing::devices() {
        let named = ours.clone().with_engine(Arc::new(Engine::on(&device.to_string()).unwrap()));
        assert_eq!(
            named.try_commit(matrices.clone()).err(),
            Some(ProverError::Unsupported { device, reason: Unsupported::Hash })
        );
    }
}

#[test]
fn cap_above_short_matrix_is_refused_and_rejected() {
    let ((upstream, ours), matrices) = (baby_bear::<8>(3), matrices::<BabyBear>(&[(64, 5), (4, 3)]));
    let expected =
        ProverError::from(ShapeError::CapAboveMatrix { cap_height: 3, rows: 4, max_cap_height: 2 });
    assert_eq!(ours.try_commit(matrices.clone()).err(), Some(expected.clone()));
    let message = catch_unwind(AssertUnwindSafe(|| ours.commit(matrices.clone())))
        .unwrap_err()
        .downcast::<String>()
        .unwrap();
    assert!(message.contains(&expected.to_string()), "{message}");

    let dimensions: Vec<_> = matrices.iter().map(Matrix::dimensions).collect();
    let (cap, data) = upstream.commit(matrices.clone());
    let (mut rows, path) = upstream.open_batch(7, &data).unpack();
    rows[1][0] += BabyBear::ONE;
    assert!(ours.verify_batch(&cap, &dimensions, 7, BatchOpeningRef::new(&rows, &path)).is_err());
    assert!(
        ours.verify_multi_batch(&cap, &dimensions, &[7], &[rows], &upstream.open_multi_batch(&[7], &data).1)
            .is_err()
    );

    // The largest safe cap binds the short matrix.
    let (ours, safe) = (baby_bear::<8>(2).1, baby_bear::<8>(2).1.commit(matrices));
    let (mut rows, path) = ours.open_batch(7, &safe.1).unpack();
    assert!(ours.verify_batch(&safe.0, &dimensions, 7, BatchOpeningRef::new(&rows, &path)).is_ok());
    rows[1][0] += BabyBear::ONE;
    assert!(ours.verify_batch(&safe.0, &dimensions, 7, BatchOpeningRef::new(&rows, &path)).is_err());
}

#[test]
fn wider_trees_have_the_same_cap_rule() {
    let compress =
        CompressionFunctionFromHasher::<_, 4, 8>::new(Hash::<8>::new(default_babybear_poseidon2_16()));
    let create = |cap_height| {
        hashmill_plonky3::MerkleTreeMmcs::<BabyBear, BabyBear, _, _, 4, 8>::new(
            Hash::<8>::new(default_babybear_poseidon2_16()),
            compress.clone(),
            cap_height,
        )
    };
    for (short_rows, cap_height) in
        [1, 2, 4, 8, 16].into_iter().flat_map(|rows| (0..4).map(move |cap_height| (rows, cap_height)))
    {
        let (mmcs, original) = (create(cap_height), matrices::<BabyBear>(&[(64, 1), (short_rows, 1)]));
        let mut altered = original.clone();
        altered[1].values[0] += BabyBear::ONE;
        let is_bound = (*mmcs).commit(original.clone()).0 != (*mmcs).commit(altered).0;
        assert_eq!(
            mmcs.try_commit(original).is_ok(),
            is_bound,
            "{short_rows} rows under a cap of height {cap_height}"
        );
    }
}

#[test]
fn extension_elements_are_flattened_alike() {
    type Quartic = BinomialExtensionField<BabyBear, 4>;
    let (upstream, ours) = baby_bear::<8>(0);
    let lift = |matrix: RowMajorMatrix<BabyBear>| {
        RowMajorMatrix::new(
            matrix.values.as_chunks().0.iter().map(|&words| Quartic::new(words)).collect(),
            matrix.width / 4,
        )
    };
    let matrices: Vec<_> = matrices(&[(256, 12), (256, 8)]).into_iter().map(lift).collect();
    let expected = transcript(&ExtensionMmcs::new(upstream), &matrices);
    run_on_each_engine(|engine| {
        assert!(transcript(&ExtensionMmcs::new(ours.clone().with_engine(engine)), &matrices) == expected)
    });
}

#[test]
fn odd_heights_open_or_are_refused() {
    let (upstream, ours) = baby_bear::<8>(0);
    let fitting = matrices(&[(5, 2), (3, 2)]);
    assert_eq!(transcript(&ours, &fitting), transcript(&upstream, &fitting));
    // Opening verifies, even where Plonky3 cannot build the cap.
    assert_eq!(transcript(&baby_bear::<8>(3).1, &fitting[..1])[0]["cap"].as_array().unwrap().len(), 8);
    for shapes in [[(5, 2), (4, 2)], [(8, 2), (3, 2)]] {
        let commit = AssertUnwindSafe(|| ours.commit(matrices(&shapes)).0);
        let message = catch_unwind(commit).unwrap_err().downcast::<String>().unwrap();
        assert!(message.contains("height"), "{message}");
    }
}

#[test]
fn large_trees_stay_on_the_device_and_cpu_in_reserve_rebuilds_them() {
    let ((upstream, ours), large) = (baby_bear::<8>(0), matrices(&[(2048, 9)]));
    let expected = upstream.open_batch(7, &upstream.commit(large.clone()).1).unpack();
    for id in testing::devices() {
        let engine = Arc::new(Engine::on(&id.to_string()).unwrap());
        let (named, ours) = (
            ours.clone().with_engine(engine.clone()),
            ours.clone().with_engine(engine.with_cpu_in_reserve().into()),
        );
        assert!(named.commit(matrices(&[(64, 9)])).1.tree().unwrap().device_nodes().is_some());
        assert!(ours.commit(matrices(&[(64, 9)])).1.tree().unwrap().device_nodes().is_none());
        let (commitment, data) = ours.commit(large.clone());
        assert!(data.tree().unwrap().device_nodes().is_some());
        engine.devices()[0].inject(Fault::Lost, 0);
        assert!(catch_unwind(AssertUnwindSafe(|| named.open_batch(7, &data).unpack())).is_err());
        assert!(matches!(named.try_commit(large.clone()), Err(ProverError::Engine(_))));
        assert_eq!(ours.open_batch(7, &data).unpack(), expected);
        assert_eq!(ours.commit(large.clone()).0, commitment);
    }
}

#[test]
fn prover_data_is_cloned_and_saved_and_opens_as_before() {
    let ((upstream, ours), matrices) = (baby_bear::<8>(1), matrices::<BabyBear>(&[(64, 5), (16, 3)]));
    let (indices, dimensions) = ([3, 40, 41], matrices.iter().map(Matrix::dimensions).collect::<Vec<_>>());
    let expected = json!(upstream.open_batch_pruned(&indices, &upstream.commit(matrices.clone()).1));
    let (cap, data) = ours.commit(matrices);
    let saved = serde_json::from_value(json!(data)).unwrap();
    for data in [data.clone(), saved] {
        let opening = ours.open_batch_pruned(&indices, &data);
        assert_eq!(json!(opening), expected);
        ours.verify_batch_pruned(&cap, &dimensions, &indices, &opening.opened_values, &opening.pruned_proof)
            .unwrap();
    }
    assert_eq!(data.tree().unwrap().instance(), TreeHash(Instance::BabyBear16.into()));
}

#[test]
fn hiding_commitments_match_and_a_clone_has_other_salts() {
    type Upstream =
        p3_merkle_tree::MerkleTreeHidingMmcs<BabyBear, BabyBear, Hash<8>, Compress, StdRng, 2, 8, 4>;
    type Ours =
        hashmill_plonky3::MerkleTreeHidingMmcs<BabyBear, BabyBear, Hash<8>, Compress, StdRng, 2, 8, 4>;
    let (hash, compress) =
        (Hash::new(default_babybear_poseidon2_16()), Compress::new(default_babybear_poseidon2_16()));
    let matrices = matrices::<BabyBear>(&[(256, 5), (64, 9)]);
    let upstream = Upstream::new(hash.clone(), compress.clone(), 2, StdRng::seed_from_u64(1));
    let expected = [&upstream.clone(), &upstream].map(|mmcs| transcript(mmcs, &matrices));
    assert_ne!(expected[0], expected[1]);
    run_on_each_engine(|engine| {
        let ours = Ours::new(hash.clone(), compress.clone(), 2, StdRng::seed_from_u64(1)).with_engine(engine);
        assert_eq!([&ours.clone(), &ours].map(|mmcs| transcript(mmcs, &matrices)), expected);
    });

    // The cap rule holds for salted matrices too.
    let (upstream, ours) = (
        Upstream::new(hash.clone(), compress.clone(), 7, StdRng::seed_from_u64(1)),
        Ours::new(hash, compress, 7, StdRng::seed_from_u64(1)),
    );
    assert!(catch_unwind(AssertUnwindSafe(|| ours.commit(matrices.clone()).0)).is_err());
    let ((cap, data), dimensions) =
        (upstream.commit(matrices.clone()), Vec::from_iter(matrices.iter().map(Matrix::dimensions)));
    let (rows, proof) = upstream.open_batch(7, &data).unpack();
    assert!(ours.verify_batch(&cap, &dimensions, 7, BatchOpeningRef::new(&rows, &proof)).is_err());
}

/// Both variants of format 1, as release 0.2.0 wrote them for the matrices below.
#[test]
fn prover_data_of_format_1_opens() {
    fn check<const RATE: usize>(stored: &Value) {
        let ((upstream, ours), matrices) = (
            baby_bear::<RATE>(1),
            [(4, 2), (2, 1)].map(|(rows, columns)| {
                RowMajorMatrix::new((0..rows * columns).map(BabyBear::from_usize).collect(), columns)
            }),
        );
        let data = serde_json::from_value(stored.clone()).unwrap();
        let expected = upstream.open_batch(3, &upstream.commit(matrices.to_vec()).1).unpack();
        assert_eq!(ours.open_batch::<RowMajorMatrix<_>>(3, &data).unpack(), expected);
        assert_eq!(&json!(ours.commit(matrices.to_vec()).1), stored);
    }
    let stored: Vec<Value> = serde_json::from_str(include_str!("prover_data_format_1.json")).unwrap();
    check::<8>(&stored[0]);
    check::<12>(&stored[1]);
}
