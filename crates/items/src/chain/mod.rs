//! Chains of hash functions that fork on their data, as Bastion and Quark do.
//!
//! A chain is a list of [`Step`]s over a 64-byte state. At a fork the batch is split by a test on
//! each state, each side runs densely, and every state ends up where it began. [`Band`] does that
//! on a CPU thread and [`DeviceChain`] on a GPU, so a new chain needs only its [`Primitive`]s.

mod band;
mod device;
mod kernels;
mod state;
mod steps;

pub use band::Band;
pub(crate) use band::LANES;
pub(crate) use device::ChainSpec;
pub use device::{DeviceChain, Split};
pub(crate) use kernels::{GROUP, programs};
pub use state::{Side, State, WORDS};
pub(crate) use steps::{Observer, SPLIT};
pub use steps::{Primitive, Step};
