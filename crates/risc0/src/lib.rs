//! Puts hashmill's kernels inside RISC Zero's CUDA prover, which is not changed or forked.
//!
//! That prover reaches its kernels through C functions. This crate exports a `__wrap_` twin of eight of them,
//! and the linker's `--wrap` sends the prover's calls there. Exporting the same names would not do: the
//! originals would stay in use, without a word. The package that makes the prover's binary needs two things:
//!
//! ```ignore
//! // In build.rs:
//! println!("cargo::rustc-link-arg={}", std::env::var("DEP_HASHMILL_RISC0_FLAGS").unwrap());
//! // In main.rs:
//! hashmill_risc0::stand_in!();
//! ```
//!
//! [`calls`] shows that the calls arrive. So does `HASHMILL_RISC0_LOG=1`, on standard error.

mod count;
mod entry;
mod gpu;
mod outcome;
#[cfg(test)]
mod tests;

pub use count::calls;

/// Links this crate into a prover, and makes the link fail if its flags are missing.
///
/// Without the flags RISC Zero would go on calling its own kernels. Only `--wrap` defines a `__real_` name,
/// so the linker then reports `__real_sppark_poseidon2_fold` as undefined.
#[macro_export]
macro_rules! stand_in {
    () => {
        const _: () = {
            unsafe extern "C" {
                fn __real_sppark_poseidon2_fold();
            }
            #[used]
            static NEEDS_THE_LINK_FLAGS: (unsafe extern "C" fn(), fn() -> [(&'static str, u64); 8]) =
                (__real_sppark_poseidon2_fold, $crate::calls);
        };
    };
}
