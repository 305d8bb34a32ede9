//! The algorithms that can be mined, by the names that users, their files and pools give.

use anyhow::{Context, Result, anyhow, ensure};
use hashmill::Algorithm;
use hashmill_stratum::{AUTO_VARIANT, AUTO_VARIANTS, Dialect, Pool};

/// The coins that XMRig 6 knows, each with its other names and its algorithm.
const COINS: [(&[&str], &str); 9] = [
    (&["sumokoin", "sumo"], "cn/r"),
    (&["monero", "xmr"], "rx/0"),
    (&["zephyr", "zeph"], "rx/0"),
    (&["townforge"], "rx/0"),
    (&["arqma", "arq"], "rx/arq"),
    (&["graft", "grft"], "rx/graft"),
    (&["wownero", "wow"], "rx/wow"),
    (&["yadacoin", "yda"], "rx/yada"),
    (&["ravencoin", "rvn", "raven"], "kawpow"),
];

pub fn proofs_of_work() -> impl Iterator<Item = Algorithm> {
    Algorithm::all().into_iter().filter(|algorithm| algorithm.nonce_offset().is_some())
}

fn choices() -> String {
    let names: Vec<_> = proofs_of_work().map(|algorithm| algorithm.name()).collect();
    format!("those that can be mined are {}", names.join(", "))
}

/// The error quotes `name` whole and as it is, so that a password which a pool has put there can be masked.
pub fn proof_of_work(name: &str) -> Result<Algorithm> {
    let algorithm: Algorithm =
        name.parse().map_err(|_| anyhow!("unknown algorithm \"{name}\"; {}", choices()))?;
    ensure!(algorithm.nonce_offset().is_some(), "{algorithm} is not a proof of work; {}", choices());
    Ok(algorithm)
}

/// The algorithms that `pool` may be mined with.
pub fn list_for_pool(pool: &Pool) -> Vec<Algorithm> {
    let is_mined = |algorithm: &Algorithm| match pool.algorithm.as_str() {
        "" => true,
        AUTO_VARIANT => AUTO_VARIANTS.iter().any(|&(_, name)| name == algorithm.name()),
        name => name == algorithm.name(),
    };
    proofs_of_work().filter(is_mined).collect()
}

pub fn of_coin(coin: &str) -> Result<Algorithm> {
    let known = COINS.iter().find(|(names, _)| names.iter().any(|name| name.eq_ignore_ascii_case(coin)));
    let (_, name) =
        known.with_context(|| format!("unknown coin \"{coin}\"; give its algorithm; {}", choices()))?;
    proof_of_work(name).with_context(|| format!("{coin} is mined with {name}"))
}

/// Without an algorithm it is for the pool to name one, which only CryptoNote's dialect can.
pub fn dialect_of(algorithm: Option<Algorithm>) -> Dialect {
    if algorithm.is_some_and(|algorithm| algorithm.has_bitcoin_targets()) {
        Dialect::Bitcoin
    } else {
        Dialect::CryptoNote
    }
}
