//! The PCS under provers other than ours.

use hashmill::ShapeError;
use hashmill_plonky3::{Dft, MerkleTreeHidingMmcs, ProverError};
use p3_commit::{ExtensionMmcs, Pcs};
use p3_field::PrimeCharacteristicRing;
use p3_field::coset::TwoAdicMultiplicativeCoset;
use p3_fri::{FriParameters, HidingFriPcs};
use p3_matrix::dense::RowMajorMatrix;
use p3_uni_stark::{StarkConfig, StarkGenericConfig, prove, verify};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::koala::{self, Challenge, Challenger, Val};
use crate::support::{ENGINES, Fallback, observe_fallback, serialize};
use crate::uni::plain;

/// A matrix on a shifted coset for each logarithm of a height, with that number of columns.
fn generate_inputs(shapes: &[(usize, usize)]) -> Vec<(TwoAdicMultiplicativeCoset<Val>, RowMajorMatrix<Val>)> {
    let mut random = StdRng::seed_from_u64(1);
    let generate = |&(log_rows, columns)| {
        let domain = TwoAdicMultiplicativeCoset::new(Val::from_usize(columns), log_rows).unwrap();
        (domain, RowMajorMatrix::rand(&mut random, 1 << log_rows, columns))
    };
    shapes.iter().map(generate).collect()
}

/// Commits to matrices of several heights, and opens them at none to three points.
fn commit_and_open<P>(pcs: &P) -> Vec<u8>
where
    P: Pcs<Challenge, Challenger, Domain = TwoAdicMultiplicativeCoset<Val>>,
{
    let (commitment, data) = pcs.commit(generate_inputs(&[(5, 3), (10, 5), (10, 43), (9, 17)])).unwrap();
    let [a, b, c] = StdRng::seed_from_u64(2).random::<[Challenge; 3]>();
    let points = vec![vec![a, b, c], vec![], vec![b], vec![c, c]];
    serialize(&(commitment, pcs.open(vec![(&data, points).into()], &mut koala::create_challenger()).unwrap()))
}

#[test]
fn any_matrices_and_points_give_plonky3_s_opening() {
    let (_, mut settings, _) = plain();
    settings.fri.log_blowup = 1;
    let expected = commit_and_open(koala::upstream(&settings).pcs());
    for engine in &*ENGINES {
        let (actual, fallback) = observe_fallback(|| commit_and_open(koala::ours(&settings, engine).pcs()));
        assert_eq!((actual == expected, fallback), (true, Fallback::None));
    }
}

#[test]
fn cap_above_short_matrix_is_refused() {
    let (_, mut settings, _) = plain();
    (settings.fri.log_blowup, settings.fri.log_final_poly_len, settings.cap_heights) = (1, 0, [3, 0]);
    for engine in ENGINES.iter().chain([&hashmill::Engine::cpu_only().into()]) {
        let result = Pcs::<Challenge, Challenger>::commit(
            koala::ours(&settings, engine).pcs(),
            generate_inputs(&[(6, 2), (1, 2)]),
        );
        assert_eq!(
            result.err(),
            Some(ProverError::from(ShapeError::CapAboveMatrix { cap_height: 3, rows: 4, max_cap_height: 2 }))
        );
    }
}

#[test]
fn plonky3_s_hiding_pcs_runs_over_our_dft_and_mmcs() {
    let (air, ..) = plain();
    for engine in crate::support::create_engines() {
        let (hash, compress) = koala::create_hashes();
        let mmcs = MerkleTreeHidingMmcs::<Val, Val, _, _, _, 2, 8, 4>::new(
            hash,
            compress,
            0,
            StdRng::seed_from_u64(1),
        )
        .with_engine(engine.clone());
        let fri = FriParameters::new_testing_zk(ExtensionMmcs::<Val, Challenge, _>::new(mmcs.clone()));
        let pcs = HidingFriPcs::new(
            Dft::<Val>::default().with_engine(engine.clone()),
            mmcs,
            fri,
            4,
            StdRng::seed_from_u64(2),
        );
        let config = StarkConfig::<_, Challenge, _>::new(pcs, koala::create_challenger());
        let [first, second] =
            [(); 2].map(|()| prove(&config, &air, air.trace.clone(), &air.public_values).unwrap());
        assert_ne!(first.commitments.trace, second.commitments.trace);
        assert!(engine.devices()[0].count_launches() > 0 && engine.failures().is_empty());
        verify(&config, &air, &first, &air.public_values).unwrap();
    }
}
