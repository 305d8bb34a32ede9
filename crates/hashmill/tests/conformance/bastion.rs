//! Bastion through the engine.

use hashmill::device::Cache;
use hashmill::{Algorithm, Cancel, Claim, Engine, Error, Hit, Item, ItemError, Job, Target, bastion};

use crate::support::{backend_names, device_names, engine_with, json_lines};

fn engines() -> impl Iterator<Item = (String, Engine)> {
    backend_names().into_iter().map(|name| (name.clone(), Engine::on(&name).unwrap()))
}

/// Each header and its hash. Between them they take all 16 paths.
fn vectors() -> Vec<[Vec<u8>; 2]> {
    let vectors = json_lines(include_str!("../vectors/bastion.jsonl"));
    vectors
        .iter()
        .map(|vector| ["input", "hash"].map(|key| const_hex::decode(vector[key].as_str().unwrap()).unwrap()))
        .collect()
}

fn hash<'a>(engine: &Engine, headers: impl IntoIterator<Item = &'a [u8]>) -> Vec<Vec<u8>> {
    let items: Vec<_> = headers.into_iter().map(|header| Item::new(Algorithm::Bastion, header)).collect();
    let hashes = engine.hash(&items).into_iter().map(Result::unwrap).collect();
    assert_eq!(engine.failures(), []);
    hashes
}

#[test]
fn batches_of_every_size_give_the_known_hashes() {
    let vectors = vectors();
    for (name, engine) in engines() {
        let mixed = [0, 1, 2, 17, 24, 63, 64, 65, 255, 256, 257, 1025]
            .map(|len| vectors.iter().cycle().take(len).collect());
        // Copies of one header all take the same side of each fork.
        let one_sided = vectors.iter().map(|vector| vec![vector; 70]);
        for batch in mixed.into_iter().chain(one_sided) {
            let found = hash(&engine, batch.iter().map(|[header, _]| &header[..]));
            assert!(found.iter().eq(batch.iter().map(|[_, hash]| hash)), "{} items on {name}", batch.len());
        }
    }
}

#[test]
fn a_header_of_another_length_is_only_its_own_error() {
    let [header, hash] = vectors().remove(0);
    let long = [&header[..], &[0]].concat();
    let claims = [&header[..79], &header, &long, &[]].map(|input| Claim {
        item: Item::new(Algorithm::Bastion, input),
        hash: &hash,
        target: None,
    });
    let verdicts = Engine::on("cpu").unwrap().verify(&claims);
    assert_eq!(verdicts[1], Ok(()));
    for (place, len) in [(0, 79), (2, 81), (3, 0)] {
        assert!(verdicts[place].as_ref().unwrap_err().to_string().contains(&format!("80 bytes, not {len}")));
    }
}

#[test]
fn only_a_true_claim_is_ok() {
    let ([header, hash], engine) = (vectors().remove(0), Engine::cpu_only());
    let claim = Claim { item: Item::new(Algorithm::Bastion, &header), hash: &hash, target: None };
    let target = Some(Target::Bitcoin([0; 32]));
    let results = engine.verify(&[claim, Claim { hash: &[0; 32], ..claim }, Claim { target, ..claim }]);
    assert_eq!(results, [Ok(()), Err(Error::Mismatch), Err(Error::LowDifficulty)]);
    assert_eq!([claim.verify(&hash), claim.verify(&[0; 32])], [Ok(()), Err(Error::Mismatch)]);
    assert_eq!(engine.verify(&[]), [Err(ItemError::NoClaims.into())]);
}

#[test]
fn a_search_reports_every_hit_and_wins_ties() {
    let (blob, nonces) = (vectors().remove(3)[0].clone(), u32::MAX - 1299..=u32::MAX);
    let headers: Vec<_> = nonces.clone().map(|nonce| [&blob[..76], &nonce.to_le_bytes()].concat()).collect();
    let hashes = hash(&Engine::on("cpu").unwrap(), headers.iter().map(Vec::as_slice));
    let all: Vec<Hit> = nonces
        .clone()
        .zip(hashes)
        .map(|(nonce, hash)| Hit { nonce, hash: hash.try_into().unwrap() })
        .collect();
    let tie = all.iter().map(|hit| hit.hash).find(|hash| hash[0] > 0 && hash[31] < 32).unwrap();
    let mut just_below = tie;
    just_below[0] -= 1;
    let targets = [tie, just_below, [0xff; 32], [0; 32]].map(Target::Bitcoin);
    for (name, engine) in engines() {
        for target in targets {
            let job = Job { algorithm: Algorithm::Bastion, blob: blob.clone(), height: None, target };
            let found = engine.search(&job, u64::from(*nonces.start())..1 << 32, &Cancel::new()).unwrap();
            assert!(
                found.hits.iter().eq(all.iter().filter(|hit| target.is_met_by(&hit.hash))),
                "{target:?} on {name}"
            );
            assert_eq!((found.hashes, engine.failures()), (1300, vec![]));
        }
    }
}

/// 2^20 headers on a GPU, which is enough to show a rare race.
#[test]
fn a_whole_batch_equals_the_cpu_s() {
    for name in device_names() {
        let engine = Engine::on(&name).unwrap();
        let mut headers = vec![0; 80 << if engine.devices()[0].properties().is_gpu { 20 } else { 13 }];
        fastrand::Rng::with_seed(1).fill(&mut headers);
        assert!(
            hash(&engine, headers.chunks(80)) == hash(&Engine::on("cpu").unwrap(), headers.chunks(80)),
            "{name}"
        );
    }
}

#[test]
fn every_stage_is_timed() {
    for (name, engine) in engines() {
        assert!(bastion::stage_times(&engine).unwrap().iter().all(|&time| time > 0.0), "{name}");
    }
}

/// The estimate for so many is just short of a driver's start-up, so `auto` first times the CPU on some of them.
#[test]
fn a_batch_that_auto_samples_keeps_its_order() {
    let engine = engine_with("auto", |options| (options.threads, options.cache) = (Some(1), Cache::NONE));
    let headers: Vec<[u8; 80]> =
        (0..100_000u32).map(|nonce| std::array::from_fn(|i| nonce.to_le_bytes()[i % 4])).collect();
    let items: Vec<Item<'_>> = headers.iter().map(|header| Item::new(Algorithm::Bastion, header)).collect();
    assert!(engine.hash(&items) == Engine::cpu_only().hash(&items));
}
