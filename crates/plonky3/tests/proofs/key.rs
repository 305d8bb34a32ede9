//! Proving keys, their reports, pinned traces, and the cache of lowered AIRs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hashmill::Engine;
use hashmill::device::{Fault, testing};
use hashmill_plonky3::{
    ConvertProof, FallbackReason, KeyError, ProverError, ProvingKey, Stage, prove, setup_preprocessed,
};
use p3_air::{Air, AirBuilder, BaseAir, WindowAccess};
use p3_field::PrimeCharacteristicRing;
use p3_matrix::dense::RowMajorMatrix;
use p3_uni_stark::{Proof, verify, verify_with_preprocessed};

use crate::airs::{Random, Shape};
use crate::support::{
    ENGINES, Fallback, Settings, baby, create_engines, goldilocks, koala, observe_fallback,
    run_on_one_thread, serialize,
};
use crate::uni::{FULL, PLAIN, plain};

fn create_cpu_config(settings: &Settings) -> koala::Ours {
    koala::ours(settings, &Engine::cpu_only().into())
}

#[test]
fn stored_key_proves_on_device_with_upstream_bytes() {
    let (air, settings) = (Random::<koala::Val>::new(1, FULL), Settings::random(1, FULL.log_rows));
    let (upstream, public) = (koala::upstream(&settings), &air.public_values[..]);
    let (data, verifier_key) = setup_preprocessed(&upstream, &air, FULL.log_rows).unwrap().unwrap();
    let prove_upstream =
        || p3_uni_stark::prove_with_preprocessed(&upstream, &air, air.trace.clone(), public, Some(&data));
    let expected = serialize(&run_on_one_thread(prove_upstream).unwrap());
    let bytes = ProvingKey::new(&create_cpu_config(&settings), &air, FULL.log_rows).unwrap().to_bytes();
    for (engine, &device) in ENGINES.iter().zip(testing::devices()) {
        let config = koala::ours(&settings, engine);
        let key = ProvingKey::from_bytes(&config, &air, &bytes).unwrap();
        assert!(key.to_bytes() == bytes && key.verifier_key().unwrap().commitment == verifier_key.commitment);
        let ((proof, report), fallback) = observe_fallback(|| key.prove(&air.trace, public).unwrap());
        assert_eq!((report.device, &report.fallback, fallback), (Some(device), &None, Fallback::None));
        let stages: Vec<Stage> = report.stages.iter().map(|&(stage, _)| stage).collect();
        assert!(stages.contains(&Stage::CommitQuotient) && !stages.contains(&Stage::Upstream), "{report}");
        let proof: Proof<koala::Upstream> = proof.convert_proof();
        assert!(serialize(&proof) == expected);
        verify_with_preprocessed(&upstream, &air, &proof, public, Some(&verifier_key)).unwrap();
    }
}

#[test]
fn stale_or_damaged_key_is_an_error() {
    let (air, mut settings) = (Random::<koala::Val>::new(1, FULL), Settings::random(1, FULL.log_rows));
    let config = create_cpu_config(&settings);
    let bytes = ProvingKey::new(&config, &air, FULL.log_rows).unwrap().to_bytes();
    let load = |config, air, bytes: &[u8]| ProvingKey::from_bytes(config, air, bytes).err();
    assert_eq!(load(&config, &air, &bytes), None);
    assert_eq!(load(&config, &air, b"text"), Some(KeyError::UnknownFormat.into()));
    for index in [30, bytes.len() / 2, bytes.len() - 1] {
        let mut damaged = bytes.clone();
        damaged[index] ^= 1;
        assert_eq!(load(&config, &air, &damaged), Some(KeyError::Damaged.into()));
        assert_eq!(load(&config, &air, &bytes[..index]), Some(KeyError::Damaged.into()));
    }
    let other_air = Random::new(2, FULL);
    assert_eq!(load(&config, &other_air, &bytes), Some(KeyError::StaleConstraints.into()));
    let mut other_columns = air.clone();
    other_columns.fixed.values[3] += koala::Val::ONE;
    assert_eq!(load(&config, &other_columns, &bytes), Some(KeyError::StalePreprocessed.into()));
    settings.fri.log_blowup += 1;
    let other_config = create_cpu_config(&settings);
    assert_eq!(load(&other_config, &air, &bytes), Some(KeyError::StalePreprocessed.into()));
    let (other_field, air) = (baby::ours(&settings, &Engine::cpu_only().into()), Random::new(1, FULL));
    assert_eq!(
        ProvingKey::from_bytes(&other_field, &air, &bytes).err(),
        Some(KeyError::StaleConstraints.into())
    );
}

#[test]
fn key_rejects_another_height() {
    let ((air, settings, _), full) = (plain(), Random::new(0, FULL));
    let config = create_cpu_config(&settings);
    let error =
        ProvingKey::new(&config, &air, 5).unwrap().prove(&air.trace, &air.public_values).err().unwrap();
    assert!(error.to_string().contains("the trace's rows"), "{error}");
    assert!(ProvingKey::new(&config, &full, 5).unwrap_err().to_string().contains("preprocessed rows"));
    assert!(ProvingKey::new(&config, &air, 64).unwrap_err().to_string().contains("log_rows"));
}

#[test]
fn pinned_trace_is_proved_and_survives_a_lost_device() {
    let (air, settings, expected) = plain();
    for (engine, &device) in create_engines().zip(testing::devices()) {
        let config = koala::ours(&settings, &engine.with_cpu_in_reserve().into());
        let key = ProvingKey::new(&config, &air, PLAIN.log_rows).unwrap();
        let mut trace = key.allocate_trace().unwrap();
        assert!(trace.is_pinned());
        trace.as_view_mut().values.copy_from_slice(&air.trace.values);
        let (proof, report) = key.prove(&trace, &air.public_values).unwrap();
        assert!(serialize(&proof) == expected && report.device == Some(device));

        engine.devices()[0].inject(Fault::Lost, 6);
        // The second proof finds the device retired.
        for _ in 0..2 {
            let (proof, report) = key.prove(&trace, &air.public_values).unwrap();
            assert!(serialize(&proof) == expected && report.device.is_none());
            assert!(
                matches!(report.fallback, Some(FallbackReason::DeviceFailed(ProverError::Engine(_)))),
                "{report}"
            );
            assert!(trace.as_view_mut().values == air.trace.values);
        }
    }
    let config = create_cpu_config(&settings);
    let key = ProvingKey::new(&config, &air, PLAIN.log_rows).unwrap();
    let mut trace = key.allocate_trace().unwrap();
    trace.as_view_mut().values.copy_from_slice(&air.trace.values);
    let (proof, report) = key.prove(&trace, &air.public_values).unwrap();
    assert!(serialize(&proof) == expected && !trace.is_pinned());
    assert_eq!(report.fallback, Some(FallbackReason::NoDeviceSelected));
}

#[test]
fn pinned_trace_has_goldilocks_words() {
    let shape = Shape { derived: 2, ..PLAIN };
    let (air, settings) = (Random::<goldilocks::Val>::new(32, shape), Settings::random(32, shape.log_rows));
    for (engine, &device) in ENGINES.iter().zip(testing::devices()) {
        let config = goldilocks::ours(&settings, engine);
        let key = ProvingKey::new(&config, &air, shape.log_rows).unwrap();
        let mut trace = key.allocate_trace().unwrap();
        trace.as_view_mut().values.copy_from_slice(&air.trace.values);
        let (proof, report) = key.prove(&trace, &air.public_values).unwrap();
        assert!(trace.is_pinned() && report.device == Some(device));
        verify(&config, &air, &proof, &air.public_values).unwrap();
    }
}

/// Every element equals `value`. It counts its symbolic evaluations.
struct Constant {
    value: u32,
    symbolic_count: AtomicUsize,
}

const CONSTANT_WIDTH: usize = 300;

impl<F> BaseAir<F> for Constant {
    fn width(&self) -> usize {
        CONSTANT_WIDTH
    }
}

impl<AB: AirBuilder> Air<AB> for Constant {
    fn eval(&self, builder: &mut AB) {
        let is_symbolic = std::any::type_name::<AB>().contains("SymbolicAirBuilder");
        self.symbolic_count.fetch_add(is_symbolic.into(), Ordering::Relaxed);
        for &element in builder.main().current_slice() {
            builder.assert_eq(element, AB::Expr::from_u32(self.value));
        }
    }
}

#[test]
fn equal_air_is_lowered_once_and_another_parameter_again() {
    let (_, settings, _) = plain();
    for (engine, first_value) in ENGINES.iter().zip((1..).step_by(2)) {
        let config = koala::ours(&settings, &Arc::clone(engine));
        for (value, expected_count) in
            [(first_value, 1), (first_value, 0), (first_value + 1, 1), (first_value, 0)]
        {
            let air = Constant { value, symbolic_count: 0.into() };
            let trace =
                RowMajorMatrix::new(vec![koala::Val::new(value); 64 * CONSTANT_WIDTH], CONSTANT_WIDTH);
            let (proof, fallback) = observe_fallback(|| prove(&config, &air, trace, &[]).unwrap());
            assert_eq!(
                (air.symbolic_count.load(Ordering::Relaxed), fallback),
                (expected_count, Fallback::None)
            );
            verify(&config, &air, &proof, &[]).unwrap();
        }
    }
}
