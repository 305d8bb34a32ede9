//! `hashmill mine` against a mock pool. Nothing here connects beyond 127.0.0.1.

mod broken;
mod certificates;
mod connections;
mod failover;
mod job;
mod miner;
mod output;
mod pool;
mod profile;
mod rate;
mod server;
mod shares;
mod software;
mod start_up;

use self::job::Job;

/// The quickest proof of work of CryptoNote's dialect.
const QUICK: &str = "argon2/ninja";

/// A job that gives some shares a second, even on a busy machine.
fn easy(id: &str) -> Job {
    Job::new(id, QUICK, 50)
}

/// A job that gives no shares.
fn hopeless(id: &str) -> Job {
    Job { is_wide: true, ..Job::new(id, QUICK, 1 << 60) }
}

fn flags_for(pool: &pool::Pool) -> String {
    format!("-a {QUICK} -o {} -u me", pool.url())
}
