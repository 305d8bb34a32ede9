//! What the item families' tests share, and the engine's handling of batches and searches.

use std::time::Duration;

use hashmill::argon2::{Kind, Params, Version};
use hashmill::device::{self, testing};
use hashmill::{Algorithm, Cancel, Engine, Error, Hit, Item, Job};
use serde_json::Value;

use crate::support::{backend_names, device_names, engine_with, json_lines};

/// A line of a file of known answers.
pub struct Vector {
    pub algorithm: Algorithm,
    pub hash: Vec<u8>,
    height: Option<u64>,
    parts: [Vec<u8>; 4],
}

impl Vector {
    pub fn item(&self) -> Item<'_> {
        let [input, salt, secret, associated_data] = &self.parts;
        Item { algorithm: self.algorithm, input, height: self.height, salt, secret, associated_data }
    }
}

pub fn vectors(text: &str) -> Vec<Vector> {
    let parse = |line: &Value| {
        let bytes = |key| const_hex::decode(line[key].as_str().unwrap_or_default()).unwrap();
        let (number, hash) = (|key| line[key].as_u64().unwrap() as u32, bytes("hash"));
        let algorithm = match line["algo"].as_str().unwrap().parse().unwrap() {
            Algorithm::Argon2(general) => {
                let params = Params::new(general.kind(), number("m"), number("t"), number("p")).unwrap();
                let version = line["version"]
                    .as_u64()
                    .map_or(Version::V19, |number| (number as u32).try_into().unwrap());
                Algorithm::Argon2(params.with_version(version).with_tag_len(hash.len()).unwrap())
            }
            named => named,
        };
        Vector {
            algorithm,
            hash,
            height: line["height"].as_u64(),
            parts: ["input", "salt", "secret", "ad"].map(bytes),
        }
    };
    json_lines(text).iter().map(parse).collect()
}

/// Hashes the vectors as one batch.
pub fn check(name: &str, engine: &Engine, vectors: &[&Vector]) {
    let items: Vec<Item<'_>> = vectors.iter().map(|vector| vector.item()).collect();
    for (found, vector) in engine.hash(&items).into_iter().zip(vectors) {
        assert_eq!(found.as_ref(), Ok(&vector.hash), "{name}: {:?}", vector.item());
    }
}

/// Whether this is a CPU behind OpenCL, which is too slow for the largest cases.
pub fn is_emulated(engine: &Engine) -> bool {
    engine.devices().iter().any(|device| !device.properties().is_gpu)
}

/// Runs `test` for each back end, side by side.
pub fn on_each(names: Vec<String>, test: impl Fn(&str) + Sync) {
    std::thread::scope(|scope| names.iter().for_each(|name| drop(scope.spawn(|| test(name)))));
}

/// An engine that leaves room for the other tests that share its GPU.
pub fn modest(name: &str, settings: &str) -> Engine {
    engine_with(name, |options| {
        (options.max_memory, options.settings) = (Some(1 << 30), settings.parse().unwrap())
    })
}

pub fn small_items(inputs: &[[u8; 8]]) -> Vec<Item<'_>> {
    let algorithm = Algorithm::Argon2(Params::new(Kind::Id, 16, 1, 1).unwrap());
    inputs.iter().map(|input| Item { salt: input, ..Item::new(algorithm, input) }).collect()
}

pub fn inputs(count: u64) -> Vec<[u8; 8]> {
    (0..count).map(u64::to_le_bytes).collect()
}

pub fn job(difficulty: &str) -> Job {
    let algorithm: Algorithm = "argon2/ninja".parse().unwrap();
    Job {
        algorithm,
        blob: vec![7; 76],
        height: None,
        target: algorithm.target_from_difficulty(difficulty).unwrap(),
    }
}

/// The hits by hashing each blob.
pub fn expected_hits(job: &Job, nonces: std::ops::Range<u64>) -> Vec<Hit> {
    let (engine, offset) = (Engine::on("cpu").unwrap(), job.algorithm.nonce_offset().unwrap());
    let hit = |nonce: u64| {
        let blob = [&job.blob[..offset], &(nonce as u32).to_le_bytes(), &job.blob[offset + 4..]].concat();
        let hash =
            engine.hash(&[Item { height: job.height, ..Item::new(job.algorithm, &blob) }]).remove(0).unwrap();
        Hit { nonce: nonce as u32, hash: hash.try_into().unwrap() }
    };
    nonces.map(hit).filter(|hit| job.target.is_met_by(&hit.hash)).collect()
}

#[test]
fn every_count_is_answered_in_order_over_several_streams() {
    let inputs = inputs(1000);
    let items = small_items(&inputs);
    let expected = Engine::on("cpu:scalar").unwrap().hash(&items);
    for name in backend_names() {
        let engine = modest(&name, "batch=70,streams=3");
        for count in [0, 1, 255, 256, 257, 1000] {
            assert!(engine.hash(&items[..count]) == expected[..count], "{name}, {count}");
        }
    }
}

#[test]
fn a_batch_fits_the_memory_given_or_is_declined_with_the_need() {
    let inputs = inputs(100);
    let items = small_items(&inputs);
    for name in backend_names() {
        let engine = |bytes| engine_with(&name, |options| options.max_memory = Some(bytes));
        assert!(engine(60_000).hash(&items) == Engine::on("cpu").unwrap().hash(&items), "{name}");
        let declined = engine(10_000).hash(&items).remove(0);
        let is_told = matches!(
            declined,
            Err(Error::HostMemory { needed: 16384.. }
                | Error::Device(device::Error::OutOfMemory { needed: 16384.., .. }))
        );
        assert!(is_told, "{name}: {declined:?}");
        let engine = engine(60_000);
        for device in engine.devices() {
            assert!(
                (16384..=60_000).contains(&engine.batch_memory(&device, items[0].algorithm, 100).unwrap())
            );
        }
    }
}

#[test]
fn a_search_returns_every_hit_up_to_the_last_nonce() {
    for (difficulty, start) in [("1", (1 << 32) - 300), ("4", (1 << 24) - 150)] {
        let (job, nonces) = (job(difficulty), start..start + 300);
        let hits = expected_hits(&job, nonces.clone());
        assert!(hits.len() > 40);
        on_each(backend_names(), |name| {
            let found = modest(name, "").search(&job, nonces.clone(), &Cancel::new()).unwrap();
            assert!(found.hits == hits && found.hashes == 300, "{name}");
        });
    }
    let (engine, cancel) = (Engine::on("cpu").unwrap(), Cancel::new());
    assert!(
        engine.search(&job("1"), 5..(1 << 32) + 1, &cancel).unwrap_err().to_string().contains("pass 2^32")
    );
    assert!(engine.search(&Job { blob: vec![0; 42], ..job("1") }, 0..1, &cancel).is_err());
    assert_eq!(engine.search(&job("1"), 5..5, &cancel).unwrap().hashes, 0);
}

#[test]
fn a_cancelled_search_reports_exactly_what_it_did() {
    let job = job("1");
    for name in backend_names() {
        let (cancel, reports) = (Cancel::new(), std::sync::Mutex::new(Vec::new()));
        let searched =
            modest(&name, "batch=8,streams=2").search_with(&job, 0..1 << 32, &cancel, |progress| {
                reports.lock().unwrap().push(progress);
                cancel.cancel();
            });
        let mut reports = searched.map(|()| reports.into_inner().unwrap()).unwrap();
        reports.sort_by_key(|report| report.nonces.start);
        assert!(reports.windows(2).all(|pair| pair[0].nonces.end <= pair[1].nonces.start), "{name}");
        assert!(
            reports.iter().all(|report| report.hits == expected_hits(&job, report.nonces.clone())),
            "{name}"
        );
    }
}

#[test]
fn a_cancelled_search_leaves_its_fastest_width_for_the_next() {
    let (folder, cancel) = (tempfile::tempdir().unwrap(), Cancel::new());
    let engine = engine_with("cpu", |options| {
        (options.threads, options.cache) = (Some(1), device::Cache::at(folder.path()))
    });
    let job = Job { algorithm: "cn/upx2".parse().unwrap(), ..job("1000000") };
    let stop = |progress: hashmill::Progress| {
        if progress.nonces.end > 100 {
            cancel.cancel()
        }
    };
    engine.search_with(&job, 0..1 << 32, &cancel, stop).unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn the_last_hash_of_a_batch_above_4_gib_is_right() {
    let inputs: Vec<[u8; 76]> =
        (0..2100u32).map(|index| std::array::from_fn(|i| index.to_le_bytes()[i % 4])).collect();
    let argon2 = Algorithm::Argon2(Params::new(Kind::Id, 2048, 1, 2).unwrap());
    for name in device_names() {
        let engine = engine_with(&name, |options| options.settings = "batch=2304,streams=1".parse().unwrap());
        if is_emulated(&engine) || engine.devices()[0].properties().largest_allocation < 5 << 30 {
            testing::skipped(&format!(
                "scratch above 4 GiB on {name}, which is no GPU that can allocate 5 GiB"
            ));
            continue;
        }
        for (algorithm, salt) in [(argon2, &b"saltsalt"[..]), ("cn/half".parse().unwrap(), &[])] {
            let items: Vec<_> =
                inputs.iter().map(|input| Item { salt, ..Item::new(algorithm, input) }).collect();
            assert!(engine.batch_memory(&engine.devices()[0], algorithm, 2100).unwrap() > 1 << 32);
            assert!(
                engine.hash(&items)[2040..] == Engine::on("cpu").unwrap().hash(&items[2040..]),
                "{name}, {algorithm}"
            );
        }
    }
}

#[test]
fn tuning_is_remembered_and_can_be_overridden() {
    let (folder, algorithm) = (tempfile::tempdir().unwrap(), job("1").algorithm);
    let engine = |settings: &str| {
        engine_with("cpu", |options| {
            (options.cache, options.settings) = (device::Cache::at(folder.path()), settings.parse().unwrap())
        })
    };
    let tuned = engine("").tune(algorithm, Duration::from_millis(5)).unwrap().remove(0);
    assert!(tuned.is_remembered && tuned.guessed_rate > 0.0);
    let widest = |settings| {
        let widest = std::sync::atomic::AtomicU64::new(0);
        let note = |report: hashmill::Progress| {
            _ = widest.fetch_max(report.nonces.count() as u64, std::sync::atomic::Ordering::Relaxed)
        };
        engine(settings).search_with(&job("9999"), 0..1024, &Cancel::new(), note).unwrap();
        widest.into_inner() as u32
    };
    let allowed = tuned.settings.get(hashmill::Setting::Width).map_or(vec![2, 4], |width| vec![width]);
    assert!(allowed.contains(&widest("")));
    assert_eq!(widest("width=7"), 7);
}

#[test]
fn hashes_go_into_the_caller_s_buffer() {
    let inputs = inputs(40);
    let mut items = small_items(&inputs);
    let short = Algorithm::Argon2(Params::new(Kind::I, 8, 1, 1).unwrap().with_tag_len(5).unwrap());
    for name in backend_names() {
        let engine = modest(&name, "");
        // First they are all alike, and then one differs and one is bad.
        for failed in [vec![], vec![9]] {
            (items[3].algorithm, items[9].salt) =
                if failed.is_empty() { (items[0].algorithm, &inputs[9][..]) } else { (short, &[][..]) };
            let expected = engine.hash(&items).into_iter().flat_map(|hash| hash.unwrap_or(vec![0; 32]));
            let expected: Vec<u8> = expected.collect();
            let mut found = vec![7; expected.len()];
            assert!(matches!(engine.hash_into(&items, &mut found[1..]), Err(Error::Shape(_))));
            let result = engine.hash_into(&items, &mut found);
            assert_eq!(result.is_ok(), failed.is_empty(), "{name}");
            let failures =
                if let Err(Error::Batch { failures, .. }) = result { failures } else { Vec::new() };
            assert!(failures.iter().map(|failure| failure.0).eq(failed) && found == expected, "{name}");
        }
    }
}

#[test]
fn no_input_makes_new_kernels() {
    let item = |extra: u32| {
        let params = Params::new(Kind::Id, 8 + 4 * extra, 1, 1).unwrap().with_tag_len(4 + 3 * extra as usize);
        Item { salt: b"saltsalt", ..Item::new(Algorithm::Argon2(params.unwrap()), b"") }
    };
    let items: Vec<_> = (0..70).map(item).collect();
    for name in device_names() {
        let folder = tempfile::tempdir().unwrap();
        let engine = engine_with(&name, |options| {
            (options.cache, options.settings) =
                (device::Cache::at(folder.path()), "on-chip=0".parse().unwrap())
        });
        assert!(engine.hash(&items) == Engine::cpu_only().hash(&items), "{name}");
        // Three kernels, and perhaps a note of how long a job took.
        assert!(std::fs::read_dir(folder.path()).unwrap().count() <= 5, "{name}");
    }
}
