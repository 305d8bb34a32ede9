//! A client for CryptoNote Stratum and Bitcoin Stratum v1 that knows no proof of work.
//!
//! A [`Client`] keeps a connection to one of the pools that it is given, and to no other host. It
//! hands out [`Round`]s, each a range of nonces that has not been tried on the pool's latest job,
//! and submits the shares that are reported back.
//!
//! ```no_run
//! use std::sync::Arc;
//! use std::sync::atomic::{AtomicBool, Ordering};
//!
//! use hashmill_stratum::{Client, Config, Dialect, Pool, Share, Work};
//! # fn search(_: &Work, _: std::ops::Range<u64>) -> Vec<Share> { Vec::new() }
//!
//! let pool = Pool::new("pool.example:3333".parse()?, Dialect::CryptoNote, "cn/0", "WALLET");
//! let client = Client::start(Config::new(vec![pool]), |_work| Ok(()), |event| eprintln!("{event:?}"))?;
//! loop {
//!     let is_over = Arc::new(AtomicBool::new(false));
//!     let flag = is_over.clone();
//!     let Some(round) = client.next_round(move || flag.store(true, Ordering::Relaxed))? else { break };
//!     for nonce in round.nonces().take_while(|_| !is_over.load(Ordering::Relaxed)) {
//!         round.report("cpu", nonce..nonce + 1, &search(round.work(), nonce..nonce + 1));
//!     }
//! }
//! # Ok::<(), hashmill_stratum::Error>(())
//! ```

mod address;
mod client;
mod config;
mod connection;
mod event;
mod failback;
mod ledger;
mod link;
mod password;
mod protocol;
mod state;
mod supervisor;
mod tls;

pub use address::{Address, Fingerprint, Url};
pub use client::{Client, Round};
pub use config::{Config, Dialect, Pool};
pub use event::{Event, Share, Target, Verdict, Work};
pub use password::Password;
pub use protocol::{AUTO_VARIANT, AUTO_VARIANTS, with_variant};

/// Why a client could not start, or has given up.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An address or a setting is unusable, or the system lacks something that it needs.
    #[error("{0}")]
    Setting(String),
    /// Every pool has failed more often than [`Config::retries`] allows. Holds the last cause.
    #[error("no pool is left to try: {0}")]
    GaveUp(String),
}
