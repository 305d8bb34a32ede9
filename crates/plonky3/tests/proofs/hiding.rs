//! Zero-knowledge proofs.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use hashmill::Engine;
use hashmill::device::{Device, Fault};
use hashmill_plonky3::{
    ConvertProof, HidingFriPcs, MaskHook, MaskKind, ProverError, ProvingKey, prove, prove_batch_with_report,
    setup_preprocessed,
};
use p3_batch_stark::{BatchProof, ProverData, StarkInstance, verify_batch};
use p3_commit::{ExtensionMmcs, Pcs};
use p3_field::PrimeField64;
use p3_uni_stark::{Proof, ProvingError, StarkConfig, StarkGenericConfig, verify_with_preprocessed};
use rand::distr::{Distribution, StandardUniform};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::airs::{Random, Shape};
use crate::batch::create_tables;
use crate::support::{
    ENGINES, Fallback, Settings, baby_sha256, create_engines, get_error, goldilocks, koala, koala_quintic,
    observe_fallback, run_on_one_thread, serialize,
};
use crate::uni::{FULL, PLAIN};

/// With so few queries, a trace of 32 rows is hidden in every field.
fn create_settings(seed: u64) -> Settings {
    let mut settings = Settings::random(seed, 4);
    settings.fri.num_queries = 2;
    settings
}

/// Replaces each random element with the one that Plonky3 draws in a fresh configuration.
fn replay_upstream_draws<F: PrimeField64>() -> MaskHook
where
    StandardUniform: Distribution<F>,
{
    let kinds = [MaskKind::Polynomial, MaskKind::InputSalt, MaskKind::FriSalt];
    let generators = Mutex::new(kinds.map(|kind| StdRng::seed_from_u64(kind as u64)));
    Arc::new(move |kind, values| {
        let generator = &mut generators.lock().unwrap()[kind as usize];
        values.fill_with(|| generator.random::<F>().as_canonical_u64());
    })
}

/// A proof with the device's own masks passes Plonky3's verifier, and one with Plonky3's draws has Plonky3's bytes.
macro_rules! compare {
    ($field:ident, $seed:expr, $shape:expr) => {{
        let (seed, shape): (u64, Shape) = ($seed, $shape);
        let (air, settings) = (Random::<$field::Val>::new(seed, shape), create_settings(seed));
        let (create_upstream, public) =
            (|| $field::hiding::create_upstream(&settings), &air.public_values[..]);
        let (data, key) = setup_preprocessed(&create_upstream(), &air, shape.log_rows).unwrap().unzip();
        let expected = run_on_one_thread(|| {
            p3_uni_stark::prove_with_preprocessed(
                &create_upstream(),
                &air,
                air.trace.clone(),
                public,
                data.as_ref(),
            )
        });
        let expected = serialize(&expected.unwrap());
        for engine in &*ENGINES {
            let config = $field::hiding::create_ours(&settings, engine, |pcs| pcs);
            let data = setup_preprocessed(&config, &air, shape.log_rows).unwrap().unzip().0;
            let prove = |config: &_| {
                let (proof, fallback) = observe_fallback(|| {
                    hashmill_plonky3::prove_with_preprocessed(
                        config,
                        &air,
                        air.trace.clone(),
                        public,
                        data.as_ref(),
                    )
                });
                assert_eq!(fallback, Fallback::None);
                proof.unwrap()
            };
            let proof: Proof<$field::hiding::Upstream> = prove(&config).convert_proof();
            verify_with_preprocessed(&create_upstream(), &air, &proof, public, key.as_ref()).unwrap();
            let replaying = $field::hiding::create_ours(&settings, engine, |pcs| {
                pcs.with_mask_hook(replay_upstream_draws::<$field::Val>())
            });
            assert!(serialize(&prove(&replaying)) == expected, "{shape:?} {settings:?}");
        }
    }};
}

#[test]
fn poseidon2_proofs_equal_upstream() {
    // The second has more quotient chunks than any blow-up here, and the third has the fewest.
    let shapes =
        [FULL, Shape { degree: 7, derived: 2, ..FULL }, Shape { degree: 1, reads_next: false, ..PLAIN }];
    (1..).zip(shapes).for_each(|(seed, shape)| compare!(koala, seed, shape));
}

#[test]
fn byte_hash_proofs_equal_upstream() {
    compare!(baby_sha256, 4, PLAIN);
    compare!(koala_quintic, 5, PLAIN);
}

#[test]
fn batch_equals_upstream_if_its_terminals_are_public() {
    use goldilocks::hiding::{Upstream, create_ours, create_upstream};
    let (airs, traces, public): (Vec<_>, Vec<_>, Vec<_>) =
        create_tables::<goldilocks::Val>().into_iter().collect();
    let (settings, traces) = (create_settings(6), Vec::from_iter(&traces));
    let instances = StarkInstance::new_multiple(&airs, &traces, &public);
    let upstream_data = ProverData::from_instances(&create_upstream(&settings), &instances).unwrap();
    let expected = run_on_one_thread(|| {
        p3_batch_stark::prove_batch(&create_upstream(&settings), &instances, &upstream_data)
    });
    let (expected, instances) =
        (serialize(&expected.unwrap()), StarkInstance::new_multiple(&airs, &traces, &public));
    for (engine, is_device) in
        ENGINES.iter().map(|engine| (engine.clone(), true)).chain([(Engine::cpu_only().into(), false)])
    {
        let private = create_ours(&settings, &engine, |pcs| pcs);
        let data = ProverData::from_instances(&private, &instances).unwrap();
        let error = prove_batch_with_report(&private, &instances, &data).err();
        assert_eq!(error, Some(ProverError::UnmaskedLookupTerminals { bus: "range".into() }));

        let config = create_ours(&settings, &engine, |pcs| pcs.with_public_lookup_terminals());
        let (proof, report) = prove_batch_with_report(&config, &instances, &data).unwrap();
        assert_eq!(report.device.is_some(), is_device);
        let proof: BatchProof<Upstream> = proof.convert_proof();
        verify_batch(&create_upstream(&settings), &airs, &proof, &public, &upstream_data.common).unwrap();
        if is_device {
            let replaying = create_ours(&settings, &engine, |pcs| {
                pcs.with_public_lookup_terminals().with_mask_hook(replay_upstream_draws::<goldilocks::Val>())
            });
            assert!(
                serialize(&prove_batch_with_report(&replaying, &instances, &data).unwrap().0) == expected
            );
        }
    }
}

#[test]
fn no_two_attempts_share_a_mask() {
    let (air, settings) = (Random::<koala::Val>::new(1, PLAIN), create_settings(1));
    for engine in create_engines() {
        // Three consecutive elements repeat by chance with a probability of 2^-93 for each pair.
        let (seen, device) = (Arc::new(Mutex::new(HashSet::new())), engine.devices().remove(0));
        let hook: MaskHook = Arc::new({
            let seen = seen.clone();
            move |_, values| {
                assert!(values.array_windows::<3>().all(|&window| seen.lock().unwrap().insert(window)))
            }
        });
        let config = koala::hiding::create_ours(&settings, &engine.with_cpu_in_reserve().into(), |pcs| {
            pcs.with_mask_hook(hook)
        });
        let mut commitments = HashSet::new();
        let prove_with = |config: &koala::hiding::Ours| {
            let (proof, report) = ProvingKey::new(config, &air, PLAIN.log_rows)
                .unwrap()
                .prove(&air.trace, &air.public_values)
                .unwrap();
            p3_uni_stark::verify(config, &air, &proof, &air.public_values).unwrap();
            (serialize(&proof.commitments.trace), report.device.is_some())
        };
        let mut record = |(commitment, is_on_device): (Vec<u8>, bool)| {
            assert!(commitments.insert(commitment));
            is_on_device
        };
        assert!(record(prove_with(&config)));
        let (first_count, launches) = (seen.lock().unwrap().len(), device.count_launches());
        assert!(record(prove_with(&config.clone())));
        let launch_count = (device.count_launches() - launches) as usize;
        std::thread::scope(|scope| {
            let shards = [(); 3].map(|()| scope.spawn(|| prove_with(&config)));
            shards.into_iter().for_each(|shard| assert!(record(shard.join().unwrap())));
        });
        assert!(first_count > 0 && seen.lock().unwrap().len() == 5 * first_count);
        // Each session is repeated, and then the CPU takes over.
        for (fault, launches) in [
            (Fault::LaunchOutOfMemory, 6),
            (Fault::LaunchOutOfMemory, launch_count / 2),
            (Fault::Lost, launch_count / 2),
        ] {
            device.inject(fault, launches);
            assert_eq!(record(prove_with(&config)), fault != Fault::Lost);
            assert!(device.fault_has_fired());
        }
        assert!(!record(prove_with(&config)));
    }
}

/// The number of idle blocks of device and of pinned memory, all of which must be zero.
fn count_wiped_blocks(device: &Device) -> [usize; 2] {
    device.pooled_contents().map(|blocks| {
        assert!(blocks.iter().flatten().all(|&byte| byte == 0));
        blocks.len()
    })
}

#[test]
fn released_memory_is_zero() {
    let (air, settings) = (Random::<koala::Val>::new(1, PLAIN), create_settings(1));
    let mut unsatisfied = air.trace.clone();
    unsatisfied.values.swap(40, 41);
    for engine in create_engines() {
        let (config, device) =
            (koala::hiding::create_ours(&settings, &engine, |pcs| pcs), engine.devices().remove(0));
        let key = ProvingKey::new(&config, &air, PLAIN.log_rows).unwrap();
        let prove_pinned = || {
            let mut trace = key.allocate_trace().unwrap();
            trace.as_view_mut().values.copy_from_slice(&air.trace.values);
            key.prove(&trace, &air.public_values).is_ok()
        };
        let prove_after_fault = |fault| {
            device.inject(fault, 20);
            key.prove(&air.trace, &air.public_values).is_ok()
        };
        let runs: [(&dyn Fn() -> bool, bool); 6] = [
            (&|| key.prove(&air.trace, &air.public_values).is_ok(), true),
            (&prove_pinned, true),
            (&|| key.prove(&unsatisfied, &air.public_values).is_ok(), false),
            (&|| p3_uni_stark::prove(&config, &air, air.trace.clone(), &air.public_values).is_ok(), true),
            (&|| prove_after_fault(Fault::LaunchOutOfMemory), true),
            (&|| prove_after_fault(Fault::Lost), false),
        ];
        for (run, is_ok) in runs {
            device.trim();
            assert_eq!(run(), is_ok);
            assert!(count_wiped_blocks(&device).iter().all(|&count| count > 0));
        }
    }
}

#[test]
fn short_trace_gives_upstream_error() {
    // With 4 queries, 16 rows hide one opening point but not two.
    for (log_rows, num_queries) in [(3, 2), (4, 4), (6, usize::MAX)] {
        let (air, mut settings) =
            (Random::<koala::Val>::new(1, Shape { log_rows, ..PLAIN }), create_settings(1));
        (settings.fri.num_queries, settings.fri.log_final_poly_len) = (num_queries, 0);
        let expected = p3_uni_stark::prove(
            &koala::hiding::create_upstream(&settings),
            &air,
            air.trace.clone(),
            &air.public_values,
        );
        let ProvingError::Pcs { source, .. } = expected.err().unwrap();
        for engine in &*ENGINES {
            let config = koala::hiding::create_ours(&settings, engine, |pcs| pcs);
            assert_eq!(get_error(prove(&config, &air, air.trace.clone(), &air.public_values)), source.into());
        }
    }
}

#[test]
fn too_few_random_columns_are_an_error() {
    let (air, engine) = (Random::<koala::Val>::new(1, PLAIN), Arc::new(Engine::cpu_only()));
    let pcs = koala::hiding::create_pcs(&create_settings(1), &engine, 3);
    let config = koala::hiding::Ours::new(pcs, koala::create_challenger());
    let expected = ProverError::InsufficientRandomCodewords { required: 4, got: 3 };
    assert_eq!(ProvingKey::new(&config, &air, PLAIN.log_rows).err(), Some(expected));
}

#[test]
fn tree_without_salts_is_an_error() {
    let (air, (hash, compress)) = (Random::<koala::Val>::new(1, PLAIN), koala::create_hashes());
    let plain = koala::Mmcs::new(hash.clone(), compress.clone(), 0);
    let salted = koala::hiding::Mmcs::new(hash, compress, 0, StdRng::seed_from_u64(1));
    let fri = create_settings(1).fri(ExtensionMmcs::<_, koala::Challenge, _>::new(plain));
    let pcs = HidingFriPcs::new(p3_dft::Radix2Dit::default(), salted, fri, 4, StdRng::seed_from_u64(2));
    let config = StarkConfig::<_, koala::Challenge, _>::new(pcs, koala::create_challenger());
    let domain = Pcs::<koala::Challenge, koala::Challenger>::natural_domain_for_degree(config.pcs(), 128);
    let committed =
        Pcs::<koala::Challenge, koala::Challenger>::commit(config.pcs(), [(domain, air.trace.clone())]);
    assert_eq!(committed.err(), Some(ProverError::UnsaltedTrees));
    assert_eq!(ProvingKey::new(&config, &air, PLAIN.log_rows).err(), Some(ProverError::UnsaltedTrees));
}

#[test]
#[should_panic = "already opened"]
fn private_commitment_opens_once() {
    let (air, engine) = (Random::<koala::Val>::new(1, PLAIN), Arc::new(Engine::cpu_only()));
    let pcs = koala::hiding::create_pcs(&create_settings(1), &engine, 4);
    let domain = Pcs::<koala::Challenge, koala::Challenger>::natural_domain_for_degree(&pcs, 128);
    let (_, data) = Pcs::<koala::Challenge, koala::Challenger>::commit(&pcs, [(domain, air.trace)]).unwrap();
    let point: koala::Challenge = StdRng::seed_from_u64(1).random();
    for data in [data.clone(), data] {
        pcs.open(vec![(&data, vec![vec![point]]).into()], &mut koala::create_challenger()).unwrap();
    }
}
