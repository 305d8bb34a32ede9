//! What the user chooses.

use std::time::Duration;

use crate::{Address, Fingerprint, Password};

/// The protocol that a pool speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// `login`, `job` and `submit`. The nonce is at byte 39 of a blob.
    CryptoNote,
    /// `mining.subscribe` and the rest of Stratum v1. The nonce is at byte 76 of a header.
    Bitcoin,
}

/// One pool, and the account on it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pool {
    /// Where it is.
    pub address: Address,
    /// What it speaks.
    pub dialect: Dialect,
    /// The algorithm of jobs that name none. If it is empty, every job must name its own.
    pub algorithm: String,
    /// The wallet or worker name.
    pub user: String,
    /// Its password.
    pub password: Password,
    /// A name for this machine. CryptoNote only.
    pub rig_id: Option<String>,
    /// Send `keepalived` even if the pool does not offer it. CryptoNote only.
    pub keepalive: bool,
    /// Leave the nonce's top byte alone even if the pool does not ask for it. CryptoNote only.
    pub nicehash: bool,
    /// Send `mining.extranonce.subscribe`, as is the default. Bitcoin only.
    pub extranonce: bool,
    /// Use TLS, and accept this certificate alone instead of those that the system trusts.
    pub fingerprint: Option<Fingerprint>,
}

impl Pool {
    /// A pool with the default password and no options.
    pub fn new(address: Address, dialect: Dialect, algorithm: &str, user: &str) -> Self {
        Self {
            address,
            dialect,
            algorithm: algorithm.into(),
            user: user.into(),
            password: Password::default(),
            rig_id: None,
            keepalive: false,
            nicehash: false,
            extranonce: true,
            fingerprint: None,
        }
    }
}

/// How to set up a [`Client`](crate::Client).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The pools, in order of preference.
    pub pools: Vec<Pool>,
    /// The program's name and version, as pools are told it.
    pub agent: String,
    /// Further algorithms that a CryptoNote pool is told it may choose.
    pub algorithms: Vec<String>,
    /// How long a pool may neither send a new job nor accept a share. 300 s by default.
    pub timeout: Duration,
    /// The wait after every pool has failed, which doubles each time up to a minute. 1 s by default.
    /// It also sets how soon a preferred pool is tried from a backup.
    pub retry_pause: Duration,
    /// How many times in a row to go through the pools again. Without end by default.
    pub retries: Option<u32>,
    /// How many nonces to skip in each blob. Only its low 24 bits count in NiceHash mode.
    pub first_nonce: u32,
    /// What the user knows [`Pool::fingerprint`] as, for the advice about a refused certificate.
    pub fingerprint_option: String,
}

impl Config {
    /// The defaults for these pools.
    pub fn new(pools: Vec<Pool>) -> Self {
        Self {
            pools,
            agent: concat!("hashmill/", env!("CARGO_PKG_VERSION")).into(),
            algorithms: Vec::new(),
            timeout: Duration::from_secs(300),
            retry_pause: Duration::from_secs(1),
            retries: None,
            first_nonce: 0,
            fingerprint_option: "the fingerprint".into(),
        }
    }

    /// How long connecting, or the answer to a request, may take.
    pub(crate) fn reply_timeout(&self) -> Duration {
        self.timeout.min(Duration::from_secs(20))
    }

    pub(crate) fn keepalive_interval(&self) -> Duration {
        (self.timeout / 2).min(Duration::from_secs(60))
    }
}
