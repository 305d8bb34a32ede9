//! GPUs that fail, lack memory, or can never run a configuration.

use std::sync::Arc;

use hashmill::device::{Fault, testing};
use hashmill::{Engine, Options};
use hashmill_plonky3::{ProverError, Unsupported, proof_memory, prove};
use p3_commit::ExtensionMmcs;
use p3_koala_bear::{Poseidon2KoalaBear, default_koalabear_poseidon2_24};
use p3_matrix::Matrix;
use p3_uni_stark::{ProvingError, StarkGenericConfig};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::airs::Random;
use crate::support::{
    ENGINES, Fallback, Settings, create_engines, get_error, koala, observe_fallback, run_on_one_thread,
    serialize,
};
use crate::uni::{PLAIN, plain};

/// With these counts of launches, a fault occurs in the commitment, the quotient and FRI.
const FAULTS: [(Fault, usize); 6] = [
    (Fault::Lost, 0),
    (Fault::Lost, 6),
    (Fault::Lost, 24),
    (Fault::WrongResults, 0),
    (Fault::WrongResults, 6),
    (Fault::WrongResults, 24),
];

#[test]
fn failure_in_mid_proof_falls_back_to_cpu_in_reserve() {
    let (air, settings, expected) = plain();
    let cases = FAULTS.into_iter().chain([(Fault::LaunchOutOfMemory, 24)]).map(|case| (case, true));
    for ((fault, launches), is_our_prover) in cases.chain([((Fault::Lost, 20), false)]) {
        for engine in create_engines() {
            let (config, device) =
                (koala::ours(&settings, &engine.with_cpu_in_reserve().into()), engine.devices().remove(0));
            let prove = |prover: fn(_, _, _, _) -> Result<_, _>| {
                serialize(&prover(&config, &air, air.trace.clone(), &air.public_values[..]).unwrap())
            };
            assert_eq!(
                observe_fallback(|| prove(hashmill_plonky3::prove) == expected),
                (true, Fallback::None)
            );
            device.inject(fault, launches);
            let (proof, fallback) = observe_fallback(|| {
                prove(if is_our_prover { hashmill_plonky3::prove } else { p3_uni_stark::prove })
            });
            assert!(proof == expected && device.fault_has_fired(), "{fault:?} after {launches}");
            assert_eq!(
                fallback,
                if fault == Fault::LaunchOutOfMemory { Fallback::None } else { Fallback::All }
            );
        }
    }
}

#[test]
fn failure_of_named_device_is_an_error() {
    let (air, settings, expected) = plain();
    for (fault, launches) in FAULTS {
        for engine in create_engines() {
            let config = koala::ours(&settings, &engine);
            let prove = || prove(&config, &air, air.trace.clone(), &air.public_values);
            assert!(serialize(&prove().unwrap()) == expected);
            engine.devices()[0].inject(fault, launches);
            let (error, fallback) = observe_fallback(|| get_error(prove()));
            assert!(
                matches!(error, ProverError::Engine(_)) && fallback == Fallback::None,
                "{fault:?} after {launches}: {error}"
            );
            assert_eq!(engine.failures().len(), 1);
        }
    }
}

#[test]
fn lack_of_memory_is_an_error_if_cpu_is_not_in_reserve() {
    let (air, settings, expected) = plain();
    let needed =
        proof_memory(&koala::ours(&settings, &Engine::cpu_only().into()), &air, air.trace.height()).unwrap();
    for id in testing::devices() {
        let create_engine = |memory| {
            let mut options = Options::default();
            (options.devices, options.max_memory) = (id.to_string().parse().unwrap(), Some(memory));
            Engine::new(options).unwrap()
        };
        let prove_on = |engine: Engine| {
            let config = koala::ours(&settings, &Arc::new(engine));
            observe_fallback(|| {
                prove(&config, &air, air.trace.clone(), &air.public_values)
                    .map(|proof| serialize(&proof) == expected)
            })
        };
        assert!(matches!(prove_on(create_engine(needed)), (Ok(true), Fallback::None)));
        assert!(matches!(prove_on(create_engine(1 << 10).with_cpu_in_reserve()), (Ok(true), Fallback::All)));
        let error = get_error(prove_on(create_engine(1 << 10)).0).to_string();
        assert!(error.contains("memory") && error.contains(&id.to_string()), "{error}");
    }
}

#[test]
fn an_unknown_hash_is_an_error_on_a_named_gpu_and_else_left_to_plonky3() {
    let (air, settings, _) = plain();
    let nodes = Poseidon2KoalaBear::<16>::new_from_rng_128(&mut StdRng::seed_from_u64(1));
    let mmcs =
        koala::Mmcs::new(koala::Hash::new(default_koalabear_poseidon2_24()), koala::Compress::new(nodes), 0);
    let attempt = |mmcs: koala::Mmcs| {
        let pcs = koala::Pcs::new(Default::default(), mmcs.clone(), settings.fri(ExtensionMmcs::new(mmcs)));
        let config = koala::Ours::new(pcs, koala::Challenger::new(default_koalabear_poseidon2_24()));
        let proof = prove(&config, &air, air.trace.clone(), &air.public_values);
        proof
            .map(|proof| p3_uni_stark::verify(&config, &air, &proof, &air.public_values).is_ok())
            .map_err(|ProvingError::Pcs { source, .. }| source)
    };
    assert_eq!(attempt(mmcs.clone()), Ok(true));
    for (engine, &device) in ENGINES.iter().zip(testing::devices()) {
        let refusal = ProverError::Unsupported { device, reason: Unsupported::Hash };
        assert_eq!(mmcs.clone().try_with_engine(engine.clone()).err(), Some(refusal.clone()));
        assert_eq!(attempt(mmcs.clone().with_engine(engine.clone())), Err(refusal));
        assert_eq!(attempt(mmcs.clone().with_engine(engine.with_cpu_in_reserve().into())), Ok(true));
    }
}

#[test]
fn a_challenger_with_constants_of_its_own_still_gets_the_smallest_witness() {
    let (air, mut settings) = (Random::new(0, PLAIN), Settings::random(0, PLAIN.log_rows));
    (settings.bits, settings.fri.query_proof_of_work_bits) = (0, 14);
    let challenger =
        koala::Challenger::new(Poseidon2KoalaBear::<24>::new_from_rng_128(&mut StdRng::seed_from_u64(1)));
    let upstream = koala::Upstream::new(koala::upstream(&settings).pcs().clone(), challenger.clone());
    let expected = serialize(
        &run_on_one_thread(|| p3_uni_stark::prove(&upstream, &air, air.trace.clone(), &air.public_values))
            .unwrap(),
    );
    for engine in &*ENGINES {
        let config = koala::Ours::new(koala::ours(&settings, engine).pcs().clone(), challenger.clone());
        let (proof, fallback) =
            observe_fallback(|| prove(&config, &air, air.trace.clone(), &air.public_values));
        assert_eq!((serialize(&proof.unwrap()) == expected, fallback), (true, Fallback::None));
    }
}
