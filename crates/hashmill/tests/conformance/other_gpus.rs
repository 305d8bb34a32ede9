//! The plans for GPUs that the tests have never run on, and some of their properties on the devices that are present.

use std::time::Duration;

use hashmill::argon2::{Kind, Params};
use hashmill::device::{Backend, Device, UnitLimits, discover, testing};
use hashmill::merkle::ByteHash;
use hashmill::poseidon2::Instance;
use hashmill::stark::{CommitInput, ExtensionField, FieldConfig, TreeConfig};
use hashmill::{Algorithm, Encoding, Engine, Field, Item, Layout, Matrix};

use crate::support::{engine_with, field_words, run_on_named_backend};

#[test]
fn plans_fit_published_gpus() {
    for gpu in testing::list_published_gpus() {
        for program in hashmill::plan_programs(&gpu).unwrap() {
            let (threads, bytes, name) = (program.group_size(), program.shared_bytes(), program.name());
            assert!(threads <= gpu.largest_group && bytes <= gpu.shared_memory, "{name} on {}", gpu.name);
            let fitting = gpu.unit.count_resident_groups(threads, bytes, 1);
            assert!((1..=fitting).contains(&program.resident_groups()), "{name} on {}", gpu.name);
        }
    }
}

#[test]
fn published_limits_equal_those_of_the_cuda_driver() {
    let Ok(gpus) = discover(Backend::Cuda) else { return testing::skipped("the limits that CUDA reports") };
    for gpu in gpus {
        assert_eq!(Some(gpu.unit), gpu.capability.map(UnitLimits::from_capability));
    }
}

/// NVIDIA's GPUs are left out, since only a warp's threads wait for each other there.
#[test]
fn argon2_fills_subgroups_of_64_threads() {
    for &id in testing::devices() {
        let device = Device::open_altered(id, |properties| properties.subgroup_size = 64);
        if device.properties().capability.is_some() {
            testing::skipped(&format!("subgroups of 64 threads on {id}"));
            continue;
        }
        let (engine, inputs) = (Engine::from_device(device), [[1; 8], [2; 8], [3; 8]]);
        let algorithm = Algorithm::Argon2(Params::new(Kind::Id, 48, 2, 3).unwrap());
        let items = inputs.each_ref().map(|input| Item { salt: input, ..Item::new(algorithm, input) });
        let hashes =
            run_on_named_backend(&engine, || engine.hash(&items).into_iter().collect::<Result<Vec<_>, _>>());
        assert_eq!(Ok(hashes), Engine::cpu_only().hash(&items).into_iter().collect());
    }
}

/// A buffer of 1 MiB has 64 columns of so many rows.
const ROWS: usize = 1 << 12;

/// The root over three matrices of one height, and the launches that it takes once the kernels are loaded.
fn commit_matrices(engine: &Engine, trees: &TreeConfig<Field>) -> (hashmill::merkle::Digest, u64) {
    let words = field_words(1, ROWS * 48, Field::BABY_BEAR.modulus());
    let inputs = [45, 4, 48].map(|columns| {
        CommitInput::unchanged(
            Matrix::new(&words[..ROWS * columns], ROWS, columns, Layout::RowMajor)
                .unwrap()
                .encoded(Encoding::Montgomery),
        )
    });
    let device =
        engine.prover(FieldConfig::new(ExtensionField::BABY_BEAR_QUARTIC)).adopt_device(&engine.devices()[0]);
    let commit = || device.run_session(0, |session| Ok(session.commit(trees, &inputs)?.cap()[0])).unwrap();
    let (_, launch_count) = (commit(), device.device().count_launches());
    (commit(), device.device().count_launches() - launch_count)
}

fn list_tree_configs() -> [TreeConfig<Field>; 2] {
    [TreeConfig::new(Instance::BabyBear16, 0), TreeConfig::new(ByteHash::Keccak.over(Field::BABY_BEAR), 0)]
}

/// One buffer for all three matrices would be refused.
#[test]
fn limit_on_buffers_leaves_the_root_unchanged() {
    for &id in testing::devices() {
        let device = Device::open_altered(id, |properties| properties.largest_allocation = 1 << 20);
        let engines = [Engine::on(&id.to_string()).unwrap(), Engine::from_device(device)];
        for trees in list_tree_configs() {
            let [root, limited_root] = engines.each_ref().map(|engine| commit_matrices(engine, &trees).0);
            assert_eq!(limited_root, root, "{id}");
        }
    }
}

#[test]
fn launch_limit_adds_launches_and_leaves_the_root_unchanged() {
    for &id in testing::devices() {
        let engines = [Duration::from_secs(60), Duration::from_nanos(1)]
            .map(|limit| engine_with(&id.to_string(), |options| options.launch_limit = Some(limit)));
        let [poseidon2, keccak] =
            list_tree_configs().map(|trees| engines.each_ref().map(|engine| commit_matrices(engine, &trees)));
        assert_eq!((poseidon2[1].0, keccak[1].0), (poseidon2[0].0, keccak[0].0), "{id}");
        assert!(poseidon2[1].1 > poseidon2[0].1, "{poseidon2:?} on {id}");
    }
}
