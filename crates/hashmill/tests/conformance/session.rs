//! The example's proof on a `ProverSession`, for every field, hash and device.

#[path = "../../examples/session/protocol.rs"]
mod protocol;

use hashmill::merkle::{ByteHash, MerkleHasher};
use hashmill::poly::PolyField;
use hashmill::poseidon2::Instance;
use hashmill::stark::{CommitInput, ExtensionField, FieldConfig, TreeConfig, Workload};
use hashmill::{Engine, Error, Field, Goldilocks, Layout, Matrix, ShapeError};

use self::protocol::{Statement, generate_trace};
use crate::support::{device_names, run_on_named_backend};

/// Each device gives the same valid proof, and none that is valid for an altered trace.
pub fn check_proofs<F: PolyField>(
    extension: ExtensionField<F>,
    hasher: impl MerkleHasher<Field = F> + 'static,
    rows: usize,
) {
    let (config, (trace, result)) = (FieldConfig::new(extension), generate_trace(extension.base(), rows));
    let statement = Statement { config, trees: TreeConfig::new(hasher, 0), rows, result };
    let (workload, mut altered) = (Workload::new(vec![vec![(rows, 2)]], 1), trace.clone());
    altered.swap(4, 7);
    let mut first_proof = None;
    for name in device_names() {
        let engine = Engine::on(&name).unwrap();
        let [proof, invalid] = [&trace, &altered].map(|trace| {
            let prove = || {
                engine.prover(config).run(&workload, &statement.trees, |device| {
                    device.run_session(0, |session| statement.prove(session, trace))
                })
            };
            run_on_named_backend(&engine, prove).unwrap()
        });
        assert_eq!([&proof, &invalid].map(|proof| statement.verify(proof)), [Ok(true), Ok(false)], "{name}");
        assert!(*first_proof.get_or_insert(proof.clone()) == proof, "{name}");
    }
}

#[test]
fn proves_with_poseidon2() {
    check_proofs(ExtensionField::BABY_BEAR_QUARTIC, Instance::BabyBear16, 256);
    check_proofs(ExtensionField::KOALA_BEAR_QUINTIC, Instance::KoalaBear24, 16);
}

#[test]
fn proves_with_keccak() {
    check_proofs(ExtensionField::BABY_BEAR_QUARTIC, ByteHash::Keccak.over(Field::BABY_BEAR), 16);
    check_proofs(ExtensionField::GOLDILOCKS_QUADRATIC, ByteHash::Keccak.over(Goldilocks), 512);
}

#[test]
fn commit_refuses_cap_above_short_matrix() {
    let (config, words) = (FieldConfig::new(ExtensionField::GOLDILOCKS_QUADRATIC), [1u64; 64]);
    let inputs = [64, 4]
        .map(|rows| CommitInput::unchanged(Matrix::new(&words[..rows], rows, 1, Layout::RowMajor).unwrap()));
    for name in device_names() {
        let engine = Engine::on(&name).unwrap();
        let device = engine.prover(config).adopt_device(&engine.devices()[0]);
        let count_cap_nodes = |cap_height| {
            device.run_session(0, |session| {
                Ok(session
                    .commit(&TreeConfig::new(ByteHash::Keccak.over(Goldilocks), cap_height), &inputs)?
                    .cap()
                    .len())
            })
        };
        assert_eq!(count_cap_nodes(2), Ok(4));
        assert_eq!(
            count_cap_nodes(3),
            Err(Error::Shape(ShapeError::CapAboveMatrix { cap_height: 3, rows: 4, max_cap_height: 2 }))
        );
    }
}

#[test]
fn prover_leaves_cpu_engine_to_caller() {
    let prover = Engine::cpu_only().prover(FieldConfig::new(ExtensionField::BABY_BEAR_QUARTIC));
    assert_eq!(
        prover.run(
            &Workload::new(vec![vec![(1 << 20, 100)]], 1),
            &TreeConfig::new(Instance::BabyBear16, 0),
            |device| Ok(device.id())
        ),
        Ok(None)
    );
}
