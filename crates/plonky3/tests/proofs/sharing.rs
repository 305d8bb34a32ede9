//! Concurrent proofs on several devices, and the memory that a proof takes.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Arc, Barrier};

use hashmill::device::{Backend, DeviceId, Fault, testing};
use hashmill::poseidon2::Instance;
use hashmill::stark::{ExtensionField, FieldConfig, TreeConfig, Workload};
use hashmill::{Engine, Options};
use hashmill_plonky3::{ProvingKey, proof_memory, prove};
use p3_keccak_air::{KeccakAir, NUM_ROUNDS};
use p3_matrix::Matrix;

use crate::airs::{Random, Shape};
use crate::support::{Settings, koala, serialize};
use crate::uni::{FULL, PLAIN};

const SHARDS_PER_DEVICE: usize = 3;

fn create_engine(ids: &[DeviceId], max_memory: Option<u64>) -> Arc<Engine> {
    let (mut options, names) = (Options::default(), Vec::from_iter(ids.iter().map(DeviceId::to_string)));
    (options.devices, options.max_memory) = (names.join(",").parse().unwrap(), max_memory);
    Arc::new(Engine::new(options).unwrap())
}

/// Starts `count` calls of `job` together, and counts the devices that they return.
fn count_jobs(count: usize, job: impl Fn() -> DeviceId + Sync) -> Vec<usize> {
    let (start, mut counts) = (Barrier::new(count), BTreeMap::new());
    std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..count).map(|_| scope.spawn(|| (start.wait(), job()).1)));
        for thread in threads {
            *counts.entry(thread.join().unwrap().index).or_default() += 1;
        }
    });
    counts.into_values().collect()
}

/// PoCL reads its list of devices when it is loaded, so that takes a new process.
#[test]
fn shards_spread_over_four_pocl_devices() {
    let is_pocl = |id: &DeviceId| {
        id.backend == Backend::OpenCl
            && Engine::on(&id.to_string()).unwrap().devices()[0].properties().name.starts_with("pthread")
    };
    if !testing::devices().iter().any(is_pocl) {
        return testing::skipped("several devices, which needs PoCL");
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "sharing::shards_spread_and_survive_a_lost_device"]);
    let output = command
        .env("POCL_DEVICES", ["pthread"; 4].join(" "))
        .env("HASHMILL_TEST_DEVICES", "opencl")
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

#[test]
#[ignore = "needs four devices, as `shards_spread_over_four_pocl_devices` gives it"]
fn shards_spread_and_survive_a_lost_device() {
    let (air, settings) = (Random::<koala::Val>::new(1, FULL), Settings::random(1, FULL.log_rows));
    let cpu_config = koala::ours(&settings, &Engine::cpu_only().into());
    let cpu_key = ProvingKey::new(&cpu_config, &air, FULL.log_rows).unwrap();
    let expected = serialize(
        &crate::support::run_on_one_thread(|| cpu_key.prove(&air.trace, &air.public_values)).unwrap().0,
    );
    for device_count in [2, 4] {
        let (engine, shard_count) =
            (create_engine(&testing::devices()[..device_count], None), SHARDS_PER_DEVICE * device_count);
        // While no job ends, the counts are exactly equal.
        let (prover, all_started) =
            (engine.prover(FieldConfig::new(ExtensionField::KOALA_BEAR_QUARTIC)), Barrier::new(shard_count));
        let (workload, trees) =
            (Workload::new(vec![vec![(64, 8)]], 1), TreeConfig::new(Instance::KoalaBear16, 0));
        let hold_device = || {
            prover.run(&workload, &trees, |device| Ok((all_started.wait(), device.id()).1)).unwrap().unwrap()
        };
        assert_eq!(count_jobs(shard_count, hold_device), vec![SHARDS_PER_DEVICE; device_count]);

        // The preprocessed columns are on the first device, until proofs take them to the others.
        let config = koala::ours(&settings, &engine);
        let key = ProvingKey::new(&config, &air, FULL.log_rows).unwrap();
        let prove_shard = || {
            let (proof, report) = key.prove(&air.trace, &air.public_values).unwrap();
            assert!(serialize(&proof) == expected);
            report.device.unwrap()
        };
        assert_eq!(count_jobs(shard_count, prove_shard).len(), device_count);

        let first = engine.devices().remove(0);
        first.inject(Fault::Lost, 10);
        assert_eq!(count_jobs(shard_count, prove_shard).iter().sum::<usize>(), shard_count);
        assert!(first.fault_has_fired());
        assert_eq!(Vec::from_iter(engine.failures().iter().map(|(id, _)| *id)), [first.properties().id]);
    }
}

#[test]
fn shards_wait_for_the_memory_of_one_proof() {
    let shape = Shape { log_rows: 14, ..FULL };
    let (air, settings) = (Random::<koala::Val>::new(1, shape), Settings::random(1, FULL.log_rows));
    for &id in testing::devices() {
        let engine = create_engine(&[id], None);
        let measure_peak = || {
            let config = koala::ours(&settings, &engine);
            ProvingKey::new(&config, &air, shape.log_rows)
                .unwrap()
                .prove(&air.trace, &air.public_values)
                .unwrap();
            engine.devices()[0].take_peak_memory()
        };
        let engine = create_engine(&[id], Some(measure_peak() * 3 / 2));
        let config = koala::ours(&settings, &engine);
        let key = ProvingKey::new(&config, &air, shape.log_rows).unwrap();
        assert_eq!(
            count_jobs(4, || key.prove(&air.trace, &air.public_values).unwrap().1.device.unwrap()),
            [4]
        );
    }
}

/// Proves on an engine with no more memory than `proof_memory` gives, and returns that bound and the peak.
macro_rules! check_memory {
    ($id:expr, $create_config:expr, $air:expr, $trace:expr, $public_values:expr) => {{
        let bound = proof_memory(&$create_config(&Engine::cpu_only().into()), $air, $trace.height()).unwrap();
        let (engine, shape) = (create_engine(&[$id], Some(bound)), $trace.dimensions());
        prove(&$create_config(&engine), $air, $trace, $public_values).unwrap();
        let peak = engine.devices()[0].take_peak_memory();
        println!("{shape}: bound {bound}, peak {peak}");
        (bound, peak)
    }};
}

#[test]
#[ignore = "proves traces of gigabytes, and so needs a GPU of 16 GiB"]
#[allow(clippy::print_stdout, reason = "`--nocapture` shows the figures")]
fn memory_bound_is_within_15_percent_of_the_peak() {
    let mut settings = Settings::random(0, 16);
    (settings.fri.log_blowup, settings.fri.max_log_arity) = (1, 3);
    let create_config = |engine: &Arc<Engine>| koala::ours(&settings, engine);
    let create_hiding_config =
        |engine: &Arc<Engine>| koala::hiding::create_ours(&settings, engine, |pcs| pcs);
    let generate_trace = |log_rows: usize| {
        KeccakAir {}.generate_random_trace_rows::<koala::Val>((1 << log_rows) / NUM_ROUNDS, 0)
    };
    for &id in testing::devices() {
        let mut results = Vec::new();
        for log_rows in [16, 19] {
            let trace = generate_trace(log_rows);
            let lde_element_count = 2 * trace.values.len() as u64;
            let (bound, peak) =
                *results.push_mut(check_memory!(id, create_config, &KeccakAir {}, trace, &[]));
            assert!(peak < 5 * lde_element_count && bound < 15 << 30);
        }
        let trace = generate_trace(16);
        results.push(check_memory!(id, create_hiding_config, &KeccakAir {}, trace, &[]));
        for (log_rows, derived, degree) in [(22, 2, 2), (20, 100, 3), (20, 40, 5)] {
            let air = Random::<koala::Val>::new(1, Shape { log_rows, derived, degree, ..PLAIN });
            let trace = air.trace.clone();
            results.push(check_memory!(id, create_config, &air, trace, &air.public_values));
        }
        assert!(
            results.iter().all(|&(bound, peak)| (peak..=peak + peak * 15 / 100).contains(&bound)),
            "{results:?}"
        );
    }
}
