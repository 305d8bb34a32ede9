//! Programs that were written for Plonky3: generic callers, other PCS types, and the engine of the process.

use std::process::Command;

use hashmill::device::testing;
use hashmill::{Engine, Error};
use hashmill_plonky3::{
    Dft, FallbackReason, MerkleTreeMmcs, ProverError, ProvingKey, UniAir, Unsupported, prove,
};
use p3_challenger::{GrindingChallenger, HashChallenger, SerializingChallenger32};
use p3_circle::CirclePcs;
use p3_commit::{ExtensionMmcs, Mmcs};
use p3_dft::{Radix2DitParallel, TwoAdicSubgroupDft};
use p3_field::PrimeCharacteristicRing;
use p3_field::extension::BinomialExtensionField;
use p3_keccak::Keccak256Hash;
use p3_matrix::Matrix;
use p3_matrix::dense::RowMajorMatrix;
use p3_mersenne_31::Mersenne31;
use p3_symmetric::{CompressionFunctionFromHasher, SerializingHasher};
use p3_uni_stark::{PcsProverError, Proof, ProvingError, StarkConfig, StarkGenericConfig, Val, verify};

use crate::airs::Random;
use crate::support::{ENGINES, Fallback, Settings, koala, observe_fallback, serialize};
use crate::uni::{PLAIN, plain};

/// The configuration has the bounds of `p3_uni_stark::prove` and no other, and the result has its type.
fn prove_generically<SC: StarkGenericConfig>(
    config: &SC,
    air: &Random<Val<SC>>,
) -> Result<Proof<SC>, ProvingError<PcsProverError<SC>>>
where
    SC::Challenger: GrindingChallenger<Witness = Val<SC>>,
    Random<Val<SC>>: UniAir<SC>,
{
    prove(config, air, air.trace.clone(), &air.public_values)
}

#[test]
fn generic_caller_reaches_the_device() {
    let (air, settings, expected) = plain();
    for engine in &*ENGINES {
        let (proof, fallback) = observe_fallback(|| prove_generically(&koala::ours(&settings, engine), &air));
        assert_eq!((serialize(&proof.unwrap()) == expected, fallback), (true, Fallback::None));
    }
}

/// It has none of the bounds that a commitment needs, as callers of Plonky3's constructor need not.
fn create_mmcs_generically<P, H: Clone, C: Clone>(
    (hash, compress): (H, C),
) -> MerkleTreeMmcs<P, P, H, C, 2, 8> {
    MerkleTreeMmcs::new(hash, compress, 0)
}

#[test]
fn mmcs_from_generic_code_recognises_its_hash() {
    assert!(create_mmcs_generically::<koala::Val, _, _>(koala::create_hashes()).instance().is_some());
}

#[test]
fn dft_takes_an_extension_field() {
    let matrix = RowMajorMatrix::new((0..16).map(koala::Challenge::from_u32).collect(), 2);
    let dft = Dft::default().with_engine(Engine::cpu_only().into());
    assert_eq!(dft.idft_batch(matrix.clone()), Radix2DitParallel::default().idft_batch(matrix));
}

/// Runs the test `name` in a new process with `HASHMILL_DEVICE` set to each of `values`. In that process it returns the
/// value, and in this one `None`.
fn run_in_processes(name: &str, values: impl IntoIterator<Item = String>) -> Option<String> {
    const CHILD_VARIABLE: &str = "HASHMILL_TEST_IS_CHILD";
    if std::env::var_os(CHILD_VARIABLE).is_some() {
        return std::env::var("HASHMILL_DEVICE").ok();
    }
    for value in values {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", &format!("imports::{name}")])
            .envs([(CHILD_VARIABLE, "1"), ("HASHMILL_DEVICE", &value)])
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && text.contains("1 passed"), "HASHMILL_DEVICE={value}: {text}");
    }
    None
}

/// Each device alone, and with the CPU after it.
fn list_selections() -> impl Iterator<Item = String> {
    testing::devices().iter().flat_map(|device| [device.to_string(), format!("{device},cpu")])
}

/// A configuration that was given no engine, and its `Mmcs`.
fn create_default_config(settings: &Settings) -> (koala::Ours, koala::Mmcs) {
    let [input, fri] = settings.cap_heights.map(|cap_height| {
        let (hash, compress) = koala::create_hashes();
        koala::Mmcs::new(hash, compress, cap_height)
    });
    let pcs = koala::Pcs::new(Default::default(), input.clone(), settings.fri(ExtensionMmcs::new(fri)));
    (koala::Ours::new(pcs, koala::create_challenger()), input)
}

#[test]
fn variable_sends_work_of_any_size_to_its_device() {
    let Some(value) = run_in_processes("variable_sends_work_of_any_size_to_its_device", list_selections())
    else {
        return;
    };
    let (air, settings, expected) = plain();
    let ((config, mmcs), device) =
        (create_default_config(&settings), Engine::global().unwrap().devices().remove(0));
    assert!(value.starts_with(&device.properties().id.to_string()));
    let (proof, fallback) = observe_fallback(|| prove_generically(&config, &air));
    assert_eq!((serialize(&proof.unwrap()) == expected, fallback), (true, Fallback::None));

    // The fault shows that a small commitment reaches the device too.
    device.inject(hashmill::device::Fault::Lost, 0);
    assert_eq!(mmcs.try_commit(vec![air.trace.clone()]).is_ok(), value.ends_with("cpu"));
    assert!(device.fault_has_fired());
    assert_eq!(prove_generically(&config, &air).is_ok(), value.ends_with("cpu"));
}

#[test]
fn invalid_variable_is_an_error_for_provers_only() {
    let values = ["gpu", "cuda:99"].map(String::from);
    let Some(value) = run_in_processes("invalid_variable_is_an_error_for_provers_only", values) else {
        return;
    };
    let (air, settings, expected) = plain();
    let (config, mmcs) = create_default_config(&settings);
    let ProvingError::Pcs { source, .. } = prove_generically(&config, &air).err().unwrap();
    assert!(matches!(source, ProverError::Engine(Error::Setting(_))));
    assert!(source.to_string().starts_with(&format!("HASHMILL_DEVICE is {value:?}")), "{source}");
    verify(&config, &air, &serde_json::from_slice(&expected).unwrap(), &air.public_values).unwrap();
    let (_, data) = mmcs.clone().with_engine(Engine::cpu_only().into()).commit_matrix(air.trace.clone());
    assert_eq!(mmcs.get_matrices(&data)[0].height(), air.trace.height());
}

#[test]
fn circle_pcs_runs_upstream_unless_a_device_is_required() {
    type Challenge = BinomialExtensionField<Mersenne31, 3>;
    let values = list_selections().chain(["auto".into()]);
    let Some(value) = run_in_processes("circle_pcs_runs_upstream_unless_a_device_is_required", values) else {
        return;
    };
    let (hash, compress) = (
        SerializingHasher::new(Keccak256Hash),
        CompressionFunctionFromHasher::<_, 2, 32>::new(Keccak256Hash),
    );
    let mmcs = MerkleTreeMmcs::<Mersenne31, u8, _, _, 2, 32>::new(hash, compress, 0);
    let parameters =
        p3_fri::FriParameters::new_testing(ExtensionMmcs::<_, Challenge, _>::new(mmcs.clone()), 0);
    let challenger = SerializingChallenger32::<Mersenne31, HashChallenger<u8, _, 32>>::from_hasher(
        Vec::new(),
        Keccak256Hash,
    );
    let config = StarkConfig::<_, Challenge, _>::new(CirclePcs::new(mmcs, parameters), challenger);
    let air = Random::new(0, PLAIN);
    let key = ProvingKey::new(&config, &air, PLAIN.log_rows);
    if let Some(device) = Engine::global().unwrap().get_required_device() {
        assert_eq!(key.err(), Some(ProverError::Unsupported { device, reason: Unsupported::Pcs }));
        let panic =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| prove_generically(&config, &air)));
        assert!(
            panic
                .err()
                .unwrap()
                .downcast_ref::<String>()
                .unwrap()
                .contains(&format!("cannot run on {value}"))
        );
        return;
    }
    verify(&config, &air, &prove_generically(&config, &air).unwrap(), &air.public_values).unwrap();
    let (proof, report) = key.unwrap().prove(&air.trace, &air.public_values).unwrap();
    assert_eq!((report.device, report.fallback), (None, Some(FallbackReason::Unsupported(Unsupported::Pcs))));
    verify(&config, &air, &proof, &air.public_values).unwrap();
}

#[test]
fn upstream_two_adic_pcs_gives_its_own_proof() {
    let Some(_) = run_in_processes("upstream_two_adic_pcs_gives_its_own_proof", ["auto".into()]) else {
        return;
    };
    let (air, settings, expected) = plain();
    let (proof, fallback) = observe_fallback(|| prove_generically(&koala::upstream(&settings), &air));
    assert_eq!((serialize(&proof.unwrap()) == expected, fallback), (true, Fallback::All));
}
