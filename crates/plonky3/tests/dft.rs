//! The transforms and the commitment to an extension, against upstream Plonky3.
#![allow(clippy::unwrap_used, reason = "tests fail by panicking")]

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use hashmill::device::{Fault, testing};
use hashmill::poseidon2::Instance;
use hashmill::{Engine, Layout};
use hashmill_plonky3::Dft;
use p3_baby_bear::{BabyBear, Poseidon2BabyBear, default_babybear_poseidon2_16};
use p3_challenger::DuplexChallenger;
use p3_commit::{ExtensionMmcs, Pcs};
use p3_dft::{Radix2DitParallel, TwoAdicSubgroupDft};
use p3_field::coset::TwoAdicMultiplicativeCoset;
use p3_field::extension::BinomialExtensionField;
use p3_field::{Field, PrimeCharacteristicRing, PrimeField32, PrimeField64, TwoAdicField};
use p3_fri::{FriParameters, TwoAdicFriPcs};
use p3_goldilocks::Goldilocks;
use p3_koala_bear::KoalaBear;
use p3_matrix::Matrix;
use p3_matrix::dense::RowMajorMatrix;
use p3_merkle_tree::MerkleTreeMmcs;
use p3_symmetric::{PaddingFreeSponge, TruncatedPermutation};

fn engines() -> impl Iterator<Item = Engine> {
    testing::devices()
        .iter()
        .map(|device| Engine::on(&device.to_string()).unwrap())
        .chain([Engine::cpu_only()])
}

fn random<F: PrimeField64>(log_rows: usize, columns: usize) -> RowMajorMatrix<F> {
    let mut random = fastrand::Rng::with_seed(log_rows as u64);
    RowMajorMatrix::new((0..columns << log_rows).map(|_| F::from_u64(random.u64(..))).collect(), columns)
}

fn all_results<F: TwoAdicField>(
    dft: &impl TwoAdicSubgroupDft<F>,
    matrix: &RowMajorMatrix<F>,
) -> [RowMajorMatrix<F>; 5] {
    [
        dft.dft_batch(matrix.clone()).to_row_major_matrix(),
        dft.coset_dft_batch(matrix.clone(), F::GENERATOR).to_row_major_matrix(),
        dft.idft_batch(matrix.clone()),
        dft.coset_idft_batch(matrix.clone(), F::GENERATOR),
        dft.coset_lde_batch(matrix.clone(), 2, F::GENERATOR).to_row_major_matrix(),
    ]
}

fn check_transforms<F: TwoAdicField + PrimeField64>() {
    let count_launches = |engine: &Engine| engine.devices().first().map(|device| device.count_launches());
    for engine in engines().map(Arc::new) {
        let dft = Dft::<F>::default().with_engine(engine.clone());
        for matrix in [random(0, 1), random(5, 3), random(10, 8)] {
            let before = count_launches(&engine);
            assert!(
                all_results(&dft, &matrix) == all_results(&Radix2DitParallel::default(), &matrix),
                "{dft:?}"
            );
            assert!(before.is_none() || count_launches(&engine) > before, "{dft:?} launched no kernel");
        }
    }
}

#[test]
fn transforms_are_plonky3_s() {
    check_transforms::<BabyBear>();
    check_transforms::<KoalaBear>();
    check_transforms::<Goldilocks>();
}

#[test]
fn unreduced_goldilocks_values_are_accepted() {
    let matrix =
        RowMajorMatrix::new([u64::MAX, 1, Goldilocks::ORDER_U64, 2].map(Goldilocks::new).to_vec(), 1);
    for engine in engines() {
        assert_eq!(
            all_results(&Dft::default().with_engine(Arc::new(engine)), &matrix),
            all_results(&Radix2DitParallel::default(), &matrix)
        );
    }
}

#[test]
fn lost_device_panics_if_cpu_is_not_in_reserve() {
    let matrix = random::<BabyBear>(10, 32);
    for engine in engines().filter(|engine| !engine.devices().is_empty()) {
        engine.devices()[0].inject(Fault::Lost, 0);
        let invert = |engine: Engine| Dft::default().with_engine(Arc::new(engine)).idft_batch(matrix.clone());
        assert!(
            invert(engine.with_cpu_in_reserve()) == Radix2DitParallel::default().idft_batch(matrix.clone())
        );
        let message = std::panic::catch_unwind(AssertUnwindSafe(|| invert(engine)))
            .unwrap_err()
            .downcast::<String>()
            .unwrap();
        assert!(message.contains("an injected fault"), "{message}");
    }
}

#[test]
fn a_commitment_to_the_extension_has_the_root_of_the_pcs() {
    type Packing = <BabyBear as Field>::Packing;
    type Challenge = BinomialExtensionField<BabyBear, 4>;
    type Challenger = DuplexChallenger<BabyBear, Poseidon2BabyBear<16>, 16, 8>;
    let mmcs = MerkleTreeMmcs::<Packing, Packing, _, _, 2, 8>::new(
        PaddingFreeSponge::<_, 16, 8, 8>::new(default_babybear_poseidon2_16()),
        TruncatedPermutation::<_, 2, 8, 16>::new(default_babybear_poseidon2_16()),
        0,
    );
    let fri = FriParameters::new_testing(ExtensionMmcs::<_, Challenge, _>::new(mmcs.clone()), 0);
    let (blowup, trace) = (fri.blowup(), random::<BabyBear>(10, 32));
    let values: Vec<u32> = trace.values.iter().map(PrimeField32::as_canonical_u32).collect();
    let (pcs, domain) = (
        TwoAdicFriPcs::new(Radix2DitParallel::default(), mmcs, fri),
        TwoAdicMultiplicativeCoset::new(BabyBear::ONE, 10).unwrap(),
    );
    let (cap, _) = Pcs::<Challenge, Challenger>::commit(&pcs, [(domain, trace)]).unwrap();

    let matrix = hashmill::Matrix::new(&values, 1 << 10, 32, Layout::RowMajor).unwrap();
    for engine in engines() {
        let root =
            engine.commit_extension(Instance::BabyBear16, &matrix, blowup, None).unwrap().tree().root();
        assert_eq!(root.to_canonical(Instance::BabyBear16.field()).map(BabyBear::new), cap.roots()[0]);
    }
}
