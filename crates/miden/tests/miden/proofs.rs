//! Proofs of programs.

use hashmill::device::Fault;
use hashmill_miden::{
    AdviceInputs, Engine, ExecutionError, ExecutionOptions, ExecutionProof, ExecutionWitness, FallbackReason,
    HashFunction, ProofReport, Prover, StackInputs, prove_sync_with_report,
};
use miden_processor::{DefaultHost, FastProcessor, Program};

use crate::workloads::{Workload, assemble_source};
use crate::{create_engines, run_on_one_thread};

const HASHES: [HashFunction; 3] = [HashFunction::Poseidon2, HashFunction::Blake3_256, HashFunction::Keccak];
const SMALL: Workload = Workload::Mixed { iteration_count: 2, permutation_count: 2, step_count: 1 };

fn execute_program(program: &Program) -> ExecutionWitness {
    FastProcessor::new(StackInputs::default())
        .execute_for_proving_sync(program, &mut DefaultHost::default())
        .unwrap()
}

fn prove_program(
    prover: &Prover,
    program: &Program,
) -> Result<(ExecutionProof, ProofReport), ExecutionError> {
    let (stack, advice, options) =
        (StackInputs::default(), AdviceInputs::default(), ExecutionOptions::default());
    prove_sync_with_report(prover, program, stack, advice, &mut DefaultHost::default(), options)
        .map(|(_, proof, report)| (proof, report))
}

fn prove_upstream(hash: HashFunction, program: &Program) -> ExecutionProof {
    run_on_one_thread(|| {
        miden_prover::Prover::new().with_hash_fn(hash).prove(execute_program(program)).unwrap()
    })
}

/// Each device gives Miden's bytes. Returns the logarithm of each table's height.
fn compare_with_upstream(hash: HashFunction, workload: Workload) -> Vec<u8> {
    let program = workload.assemble_program().unwrap();
    let expected = prove_upstream(hash, &program);
    for (device, engine) in create_engines() {
        let (proof, report) =
            prove_program(&Prover::new().with_hash_fn(hash).with_engine(&engine), &program).unwrap();
        assert_eq!(report.device, Some(device));
        assert!(proof.to_bytes() == expected.to_bytes(), "{hash:?} of {workload:?} on {device}");
    }
    expected.vm().proof.bytes()[size_of::<u64>()..][..miden_air::AIRS.len()].to_vec()
}

#[test]
fn small_proof_equals_upstream() {
    let log_heights = compare_with_upstream(HashFunction::Blake3_256, SMALL);
    assert!(log_heights.iter().any(|&each| each != log_heights[0]), "{log_heights:?}");
}

#[test]
fn every_hash_equals_upstream_on_mixed_heights() {
    let workloads = [
        Workload::Loop { iteration_count: 5 },
        Workload::Mixed { iteration_count: 4, permutation_count: 9, step_count: 2 },
    ];
    for hash in HASHES {
        let [core_is_tallest, hasher_is_tallest] =
            workloads.map(|workload| compare_with_upstream(hash, workload));
        assert!(core_is_tallest[0] > core_is_tallest[1].max(core_is_tallest[2]), "{core_is_tallest:?}");
        assert!(
            hasher_is_tallest[2] > hasher_is_tallest[0].max(hasher_is_tallest[1]),
            "{hasher_is_tallest:?}"
        );
    }
}

#[test]
fn shortest_program_has_no_fri_round() {
    let program = assemble_source("begin add end").unwrap();
    let expected = prove_upstream(HashFunction::Blake3_256, &program);
    for (_, engine) in create_engines() {
        let (prover, witness) = (Prover::new().with_engine(&engine), execute_program(&program));
        assert!(prover.prove_vm_witness(witness.into_parts().0).unwrap().to_bytes() == expected.to_bytes());
    }
}

#[test]
#[ignore = "Miden's prover takes minutes on one thread unless it is optimised"]
fn transaction_sized_proofs_equal_upstream() {
    let workload = Workload::Mixed { iteration_count: 100, permutation_count: 10, step_count: 22 };
    assert_eq!(HASHES.map(|hash| compare_with_upstream(hash, workload)), [[14, 13, 15]; 3]);
}

#[test]
fn cpu_engine_runs_upstream() {
    let program = SMALL.assemble_program().unwrap();
    for hash in HASHES {
        let prover = Prover::new().with_hash_fn(hash).with_engine(&Engine::cpu_only());
        let (proof, report) = run_on_one_thread(|| prove_program(&prover, &program)).unwrap();
        assert_eq!((report.device, report.fallback), (None, Some(FallbackReason::NoDeviceSelected)));
        assert!(proof.to_bytes() == prove_upstream(hash, &program).to_bytes(), "{hash:?}");
    }
}

#[test]
fn failing_program_gives_upstream_error() {
    let program = assemble_source("begin push.2 assert end").unwrap();
    let (stack, advice, options) =
        (StackInputs::default(), AdviceInputs::default(), ExecutionOptions::default());
    let expected = miden_prover::prove_sync(
        &Default::default(),
        &program,
        stack,
        advice,
        &mut DefaultHost::default(),
        options,
    );
    let expected = format!("{:?}", expected.unwrap_err());
    for engine in create_engines().map(|(_, engine)| engine).chain([Engine::cpu_only()]) {
        let error = prove_program(&Prover::new().with_engine(&engine), &program).unwrap_err();
        assert_eq!(format!("{error:?}"), expected);
    }
}

#[test]
fn unsupported_hash_needs_the_cpu() {
    let (program, hash) = (assemble_source("begin add end").unwrap(), HashFunction::Rpx256);
    for (device, engine) in create_engines() {
        let error =
            prove_program(&Prover::new().with_hash_fn(hash).with_engine(&engine), &program).unwrap_err();
        assert!(error.to_string().contains(&format!("the hash Rpx256 cannot run on {device}")), "{error}");
    }
    let prover = Prover::new().with_hash_fn(hash).with_engine(&Engine::auto().unwrap());
    let (proof, report) = prove_program(&prover, &program).unwrap();
    assert_eq!(
        (proof.vm().proof.hash_fn(), report.fallback),
        (hash, Some(FallbackReason::UnsupportedHash(hash)))
    );
}

#[test]
fn faulty_device_gives_a_valid_proof_or_an_error() {
    let program = SMALL.assemble_program().unwrap();
    for (fault, allows_cpu) in
        [Fault::Lost, Fault::WrongResults].into_iter().flat_map(|each| [(each, false), (each, true)])
    {
        for (id, _) in create_engines() {
            let engine = Engine::on(&format!("{id}{}", if allows_cpu { ",cpu" } else { "" })).unwrap();
            let (prover, device) = (Prover::new().with_engine(&engine), engine.devices().remove(0));
            // The second proof launches no self-test, so half of its launches end within the next one.
            let [before, after] = [(); 2].map(|()| {
                assert_eq!(prove_program(&prover, &program).unwrap().1.device, Some(id));
                device.count_launches()
            });
            device.inject(fault, (after - before) as usize / 2);
            let result = prove_program(&prover, &program);
            assert!(device.fault_has_fired(), "{fault:?}");
            if allows_cpu {
                let (proof, report) = result.unwrap();
                assert!(report.device.is_none() && report.fallback.is_some(), "{report}");
                let claim = execute_program(&program).claim();
                assert!(miden_verifier::Verifier::new().verify(&claim, &proof).unwrap().is_complete());
            } else {
                let message = result.unwrap_err().to_string();
                assert!(message.contains(&id.to_string()), "{message}");
            }
        }
    }
}

#[test]
fn concurrent_proofs_on_rayon_workers_agree() {
    use rayon::prelude::*;
    let program = SMALL.assemble_program().unwrap();
    for (_, engine) in create_engines() {
        let prover = Prover::new().with_engine(&engine);
        let prove = |_| prove_program(&prover, &program).unwrap().0.to_bytes();
        let proofs: Vec<_> = (0..6).into_par_iter().map(prove).collect();
        assert!(proofs.iter().all(|proof| *proof == proofs[0]));
    }
}
