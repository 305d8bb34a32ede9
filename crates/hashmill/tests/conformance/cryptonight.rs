//! CryptoNight against known answers, and its schedules against each other.

use std::time::Duration;

use hashmill::{Algorithm, Cancel, Claim, Engine, Item, Job, Target};

use crate::items::{Vector, check, expected_hits, is_emulated, modest, on_each, vectors};
use crate::support::{backend_names, device_names, engine_with};

fn known() -> Vec<Vector> {
    vectors(include_str!("../vectors/cryptonight.jsonl"))
}

fn named(name: &str) -> Algorithm {
    name.parse().unwrap()
}

fn random_blobs(seed: u64, lens: impl Iterator<Item = usize>) -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(seed);
    lens.map(|len| (0..len).map(|_| random.u8(..)).collect()).collect()
}

#[test]
fn known_answers() {
    let all = known();
    on_each(backend_names(), |name| {
        let engine = modest(name, "");
        // Slow back ends take two of each variant's eight, a different two for each.
        let is_slow = name == "cpu:scalar" || is_emulated(&engine);
        let wanted = all.iter().enumerate().filter(|(index, _)| !is_slow || index % 4 == index / 8 % 4);
        let wanted: Vec<&Vector> = wanted.map(|(_, vector)| vector).collect();
        // A GPU takes seconds over one variant however few its items, so each gets an engine.
        match engine.devices().is_empty() || is_slow {
            true => check(name, &engine, &wanted),
            false => std::thread::scope(|scope| {
                wanted.chunks(8).for_each(|some| drop(scope.spawn(|| check(name, &modest(name, ""), some))))
            }),
        }
    });
    let singly = modest("cpu", "width=1");
    check("one at a time", &singly, &all.iter().step_by(8).collect::<Vec<_>>());
}

#[test]
fn names_and_aliases_are_xmrig_s() {
    assert_eq!(
        Algorithm::all().iter().filter(|algorithm| matches!(algorithm, Algorithm::CryptoNight(_))).count(),
        20
    );
    let pairs = [
        ("CryptoNight", "cn/0"),
        ("cryptonight/r", "cn/r"),
        ("cryptonight_haven", "cn-heavy/xhv"),
        ("cn-trtl", "cn-pico"),
        ("chukwav2", "argon2/chukwav2"),
    ];
    assert_eq!(pairs.map(|(alias, _)| named(alias).name()), pairs.map(|(_, name)| name));
    for algorithm in Algorithm::all() {
        assert!(algorithm.aliases().iter().all(|alias| named(alias) == algorithm), "{algorithm}");
    }
}

#[test]
fn hundreds_of_blobs_of_mixed_length_agree_in_every_shape() {
    let blobs = random_blobs(1, [0, 43, 76, 84, 135, 136, 137, 407].into_iter().cycle().take(203));
    let items: Vec<Item<'_>> = blobs.iter().map(|blob| Item::new(named("cn/upx2"), blob)).collect();
    let expected = modest("cpu:scalar", "width=1").hash(&items);
    assert!(expected.iter().all(Result::is_ok));
    on_each(backend_names(), |name| {
        for settings in ["", "width=5,group=32,chunk=256,unroll=2,batch=37,streams=2"] {
            assert!(modest(name, settings).hash(&items) == expected, "{name} with {settings}");
        }
    });
}

/// Each variant on hundreds of blobs, which takes minutes without a GPU.
#[test]
fn random_blobs_of_every_variant_agree_on_gpus() {
    let blobs = random_blobs(2, [43, 76, 137].into_iter().cycle().take(200));
    let (gpus, emulated): (Vec<String>, _) =
        device_names().into_iter().partition(|name| !is_emulated(&modest(name, "")));
    if gpus.is_empty() {
        return hashmill::device::testing::skipped(&format!(
            "200 blobs of every variant, since {emulated:?} has no GPU"
        ));
    }
    let variants =
        Algorithm::all().into_iter().filter(|algorithm| matches!(algorithm, Algorithm::CryptoNight(_)));
    on_each(variants.map(|variant| variant.name().into()).collect(), |variant| {
        let items: Vec<_> = blobs
            .iter()
            .zip(0..)
            .map(|(blob, height)| Item { height: Some(height), ..Item::new(named(variant), blob) })
            .collect();
        let expected = modest("cpu", "").hash(&items);
        gpus.iter().for_each(|name| assert!(modest(name, "").hash(&items) == expected, "{name}, {variant}"));
    });
}

#[test]
fn a_short_input_or_a_missing_height_is_that_item_s_error() {
    let (blob, easiest) = ([1; 43], Some(Target::CryptoNote(u64::MAX)));
    let claim = |name, input| Claim { item: Item::new(named(name), input), hash: &[0; 32], target: easiest };
    let verdicts = Engine::on("cpu").unwrap().verify(&[
        claim("cn-lite/1", &blob[..42]),
        claim("cn-lite/1", &blob),
        claim("cn/r", &blob),
    ]);
    let verdicts: Vec<String> = verdicts.into_iter().map(|result| result.unwrap_err().to_string()).collect();
    assert_eq!(
        verdicts,
        [
            "cn-lite/1 needs an input of at least 43 bytes, not 42",
            "the hash does not match",
            "cn/r needs the block's height"
        ]
    );
}

#[test]
fn each_search_keeps_its_own_height_also_in_short_launches() {
    let job = |height| Job {
        algorithm: named("cn/r"),
        blob: vec![3; 76],
        height: Some(height),
        target: Target::CryptoNote(u64::MAX),
    };
    let expected = [7, 8].map(|height| expected_hits(&job(height), 0..2));
    assert_ne!(expected[0], expected[1]);
    on_each(backend_names(), |name| {
        let engine = engine_with(name, |options| options.launch_limit = Some(Duration::from_millis(5)));
        for height in [7, 8, 7] {
            assert!(
                engine.search(&job(height), 0..2, &Cancel::new()).unwrap().hits
                    == expected[height as usize - 7],
                "{name}"
            );
        }
    });
}
