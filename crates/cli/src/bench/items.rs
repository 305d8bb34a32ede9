//! The cases in hashes a second: a proof of work by its name, or Argon2 as `argon2id/64m-t3-p4`.
//! `/single` after a name times one hash at a time.

use anyhow::{Result, ensure};
use hashmill::argon2::Params;
use hashmill::{Algorithm, Engine, Item};

use super::timing::{Case, Measurement, Target, time_host};

pub fn standard_cases(is_gpu: bool) -> Vec<String> {
    let argon2 = [
        "argon2/ninja",
        "argon2/chukwa",
        "argon2/chukwav2",
        "argon2id/19m-t2-p1",
        "argon2id/64m-t3-p4",
        "argon2id/64m-t3-p1",
    ];
    let cryptonight = ["cn/0", "cn/2", "cn/r", "cn-heavy/0", "cn-pico", "cn/upx2"];
    let singles = ["argon2id/19m-t2-p1"].into_iter().chain(cryptonight).map(|name| format!("{name}/single"));
    let mut cases: Vec<String> = argon2.into_iter().chain(cryptonight).map(String::from).collect();
    cases.extend(singles.filter(|_| !is_gpu));
    cases
}

/// A proof of work's name, or a kind of Argon2 and its setting, with memory in `k` or `m`.
pub fn parse_algorithm(name: &str) -> Option<Algorithm> {
    if let Some(algorithm) =
        name.parse().ok().filter(|algorithm: &Algorithm| algorithm.nonce_offset().is_some())
    {
        return Some(algorithm);
    }
    let (kind, setting) = name.split_once('/')?;
    let (Algorithm::Argon2(general), &[memory, passes, lanes]) =
        (kind.parse().ok()?, &setting.split('-').collect::<Vec<_>>()[..])
    else {
        return None;
    };
    let kib = match memory.strip_suffix('m') {
        Some(mib) => mib.parse::<u32>().ok()?.checked_mul(1024)?,
        None => memory.strip_suffix('k')?.parse().ok()?,
    };
    let (passes, lanes) = (passes.strip_prefix('t')?.parse().ok()?, lanes.strip_prefix('p')?.parse().ok()?);
    Params::new(general.kind(), kib, passes, lanes).ok().map(Algorithm::Argon2)
}

pub(super) fn parse(name: &str) -> Option<Case> {
    let single = name.strip_suffix("/single");
    let (algorithm, is_single) = (parse_algorithm(single.unwrap_or(name))?, single.is_some());
    Some(Box::new(move |target| run(target, algorithm, is_single)))
}

fn run(target: &Target, algorithm: Algorithm, is_single: bool) -> Result<Measurement> {
    let input: Vec<u8> = (0..algorithm.nonce_offset().map_or(16, |offset| 76.max(offset + 4)))
        .map(|_| fastrand::u8(..))
        .collect();
    let salt = if algorithm.nonce_offset().is_none() { &input[..] } else { &[] };
    let item = [Item { salt, height: Some(1_806_260), ..Item::new(algorithm, &input) }];
    // The engine itself checks an item of every batch that a GPU hashes, and every hit.
    if target.device.is_none() {
        ensure!(
            target.engine.hash(&item).remove(0)? == Engine::on("cpu:scalar")?.hash(&item).remove(0)?,
            "a hash is wrong"
        );
    }
    let measurement = match is_single {
        true => time_host(|| target.engine.hash(&item).remove(0))?.0,
        false => Measurement { value: target.engine.measure(algorithm, target.duration)?, unit: "H/s" },
    };
    target.engine.release_memory();
    Ok(measurement)
}
