//! One suite for every back end: each CPU level, and each CUDA and OpenCL device that is present.
#![allow(clippy::unwrap_used, reason = "tests fail by panicking")]

mod argon2;
mod assembly;
mod bastion;
mod chain;
mod cryptonight;
mod faults;
mod fields;
mod items;
mod ntt;
mod other_drivers;
mod other_gpus;
mod poly;
mod poseidon2;
mod poseidon2_devices;
mod poseidon2_plonky3;
mod reference;
mod risc0;
mod session;
mod sharing;
mod support;
mod tree_hashes;
