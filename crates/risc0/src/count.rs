//! Evidence that a prover's calls come here.
#![allow(clippy::print_stderr, reason = "only when the environment asks for it")]

use std::sync::atomic::{AtomicU64, Ordering};

/// One of RISC Zero's functions.
#[derive(Clone, Copy)]
pub(crate) enum Entry {
    Fold,
    Rows,
    Prefix,
    Divide,
    Interpolate,
    Evaluate,
    Shift,
    Expand,
}

/// In the order of [`Entry`].
const NAMES: [&str; 8] = [
    "sppark_poseidon2_fold",
    "sppark_poseidon2_rows",
    "sppark_calc_prefix_operation",
    "supra_poly_divide",
    "sppark_batch_iNTT",
    "sppark_batch_NTT",
    "sppark_batch_zk_shift",
    "sppark_batch_expand",
];

static CALLS: [AtomicU64; NAMES.len()] = [const { AtomicU64::new(0) }; _];

impl Entry {
    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }

    pub fn count_a_call(self) {
        let is_wanted = || std::env::var_os("HASHMILL_RISC0_LOG").is_some_and(|value| value != "0");
        if CALLS[self as usize].fetch_add(1, Ordering::Relaxed) == 0 && is_wanted() {
            eprintln!("hashmill stands in for {}", self.name());
        }
    }
}

/// Each entry point's name in RISC Zero, and how many of this process's calls to it have come here.
pub fn calls() -> [(&'static str, u64); 8] {
    std::array::from_fn(|index| (NAMES[index], CALLS[index].load(Ordering::Relaxed)))
}
