//! One case of every family, small enough for the simulators that stand in for other vendors' drivers.

use hashmill::argon2::{Kind, Params};
use hashmill::merkle::ByteHash;
use hashmill::poly::{Element, Transform};
use hashmill::stark::ExtensionField;
use hashmill::{Algorithm, Cancel, Engine, Goldilocks, Item, Job, Layout};

use crate::poseidon2::{P, RISC0, montgomery};
use crate::support::{device_names, engine_with, field_words};

/// Checks that `job` gives the same on each device as on the CPU.
fn check<T: PartialEq + std::fmt::Debug>(job: impl Fn(&Engine) -> hashmill::Result<T>) {
    check_within(200_000, job);
}

fn check_within<T: PartialEq + std::fmt::Debug>(memory: u64, job: impl Fn(&Engine) -> hashmill::Result<T>) {
    let expected = job(&Engine::cpu_only()).unwrap();
    for name in device_names() {
        // Little memory keeps the checks of kernels small, and Mesa's llvmpipe ends long loops early.
        let engine = engine_with(&name, |options| {
            (options.max_memory, options.settings) = (Some(memory), "group=32".parse().unwrap())
        });
        assert_eq!(job(&engine).as_ref(), Ok(&expected), "{name}");
    }
}

#[test]
fn a_commitment() {
    let words = field_words(1, 16 * 19, P);
    check(|engine| engine.commit(RISC0, &montgomery(&words, 16, 19, Layout::RowMajor))?.open(5));
}

#[test]
fn an_extension() {
    let (words, transform) = (field_words(3, 128 * 3, P), Transform::extension(RISC0.roots(), 2));
    // The tables of roots alone take most of the usual allowance.
    check_within(1 << 20, |engine| {
        engine.transform(&transform, &montgomery(&words, 128, 3, Layout::RowMajor))
    });
}

#[test]
fn a_division() {
    let input: Vec<Element> = bytemuck::pod_collect_to_vec(&field_words(2, 4 * 2000, P));
    check(|engine| engine.divide(RISC0.extension(), &mut input.clone(), input[7]));
}

#[test]
fn argon2() {
    let item = |lanes| Item {
        salt: b"saltsalt",
        ..Item::new(Algorithm::Argon2(Params::new(Kind::Id, 16, 2, lanes).unwrap()), b"password")
    };
    check(|engine| engine.hash(&[item(1), item(2)]).into_iter().collect::<hashmill::Result<Vec<_>>>());
}

#[test]
fn cryptonight() {
    check(|engine| engine.hash(&[Item::new("cn/upx2".parse()?, b"blob")]).remove(0));
}

#[test]
fn bastion() {
    let target = Algorithm::Bastion.target_from_difficulty("1e-9").unwrap();
    let job = Job { algorithm: Algorithm::Bastion, blob: vec![3; 80], height: None, target };
    check(|engine| engine.search(&job, 0..40, &Cancel::new()));
}

#[test]
fn proves_small_statement() {
    crate::session::check_proofs(ExtensionField::GOLDILOCKS_QUADRATIC, ByteHash::Keccak.over(Goldilocks), 8);
}
