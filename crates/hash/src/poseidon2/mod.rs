//! The Poseidon2 permutation (Grassi, Khovratovich and Schofnegger, 2023), tuned for words.
//!
//! The rounds are written once over an [`Arithmetic`](arithmetic::Arithmetic), of which there are three.
//! They move round constants and pair elements to save work, so they do not read like the paper; the plain
//! rounds that they are tested against are in `crates/hashmill/tests/conformance/reference.rs`.

mod across;
mod arithmetic;

mod constants;
mod cpu;
mod device;
mod diagonal;
mod external;
mod fp64;
#[cfg(feature = "goldilocks")]
pub(crate) mod goldilocks;
mod grain;
mod grind;
mod hasher;
mod ifma;
mod instance;
mod integer;
mod internal;
mod kernels;
mod parameters;
mod permutation;
mod rounds;
mod spread;
mod tune;

pub use device::Poseidon2Kernels;
#[cfg(feature = "goldilocks")]
pub(crate) use device::select_arithmetic;
#[cfg(feature = "goldilocks")]
pub use goldilocks::{GoldilocksInstance, GoldilocksPermutation};
pub use grind::DuplexPowChallenge;
pub use hasher::permute_on_cpu;
pub use instance::{ArithmeticKind, Custom, Instance};
pub use tune::tune;

pub(crate) fn programs() -> Vec<hashmill_trace::Program> {
    let programs = kernels::programs().into_iter().chain(grind::programs());
    #[cfg(feature = "goldilocks")]
    let programs = programs.chain(goldilocks::programs());
    programs.collect()
}
