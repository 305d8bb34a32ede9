//! Whole proofs, against those of Plonky3 on one thread.
#![allow(clippy::unwrap_used, reason = "tests fail by panicking")]

mod airs;
mod batch;
mod faults;
mod hiding;
mod imports;
mod key;
mod pcs;
mod sharing;
mod support;
mod uni;
