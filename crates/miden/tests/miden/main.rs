//! The library and the program, against Miden's own prover, verifier and client.
#![allow(clippy::unwrap_used, reason = "a failure is the test's")]

#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "mock-chain")]
#[path = "../../src/bin/hashmill-miden/mock_chain.rs"]
mod mock_chain;
mod proofs;
#[cfg(all(feature = "mock-chain", feature = "cli", unix))]
mod server;
#[cfg(feature = "mock-chain")]
mod transactions;
#[path = "../../src/bin/hashmill-miden/workloads.rs"]
mod workloads;

use hashmill::device::{DeviceId, testing};
use hashmill_miden::Engine;

/// Each device, with a new engine that requires it.
fn create_engines() -> impl Iterator<Item = (DeviceId, Engine)> {
    testing::devices().iter().map(|&id| (id, Engine::on(&id.to_string()).unwrap()))
}

/// Runs `prove` on one thread, where Miden's prover finds the smallest proofs of work.
fn run_on_one_thread<T: Send>(prove: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(64 << 20).build().unwrap().install(prove)
}
