//! Hashing, verifying and searching items in batches: Argon2, CryptoNight and Bastion.
//!
//! This crate is a part of `hashmill`, whose `Engine` is the interface for applications and describes
//! each job. Its modules build on one another in this order:
//!
//! | Module | Job |
//! |---|---|
//! | `target`, `algorithm`, `item` | What is asked for: names, parameters, inputs and their checks |
//! | `batch` | Taking a group of items through CPU threads and GPU streams, for any family |
//! | `argon2`, `cryptonight`, `chain`, `bastion` | The families |
//! | `jobs` | Mixed batches, searches and measurements |
#![cfg_attr(
    not(all(feature = "argon2", feature = "bastion", feature = "cryptonight")),
    allow(dead_code, unused)
)]

#[cfg(any(feature = "bastion", feature = "cryptonight"))]
mod aes_tables;
pub mod algorithm;
#[cfg(feature = "argon2")]
mod argon2;
#[cfg(feature = "bastion")]
pub mod bastion;
mod batch;
#[cfg(feature = "bastion")]
pub mod chain;
#[cfg(feature = "cryptonight")]
mod cryptonight;
mod item;
mod jobs;
mod target;

pub use algorithm::Algorithm;
pub use item::{Claim, Found, Hit, Item, Job, Progress};
pub use jobs::{Jobs, fill_random, plan_programs, programs};
pub use target::{Difficulty, Target};
