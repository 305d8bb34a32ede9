//! Chains of hash functions that fork on their data, as Bastion and Quark do.
//!
//! A chain is a list of [`Step`]s over a 64-byte state. At a fork the batch is split by a test on
//! each state, each side runs densely, and every state ends up where it began. [`Band`] does that
//! on a CPU thread and [`DeviceChain`] on a GPU, so a new chain needs only its [`Primitive`]s.
//!
//! ```
//! use hashmill::Level;
//! use hashmill::bastion::Function::{Luffa, Shabal, Skein};
//! use hashmill::chain::{Band, Step};
//!
//! let steps = [Step::Run(Skein), Step::Fork { mask: 1, set: &[Luffa, Shabal], clear: &[] }];
//! let mut band: Band = (0..100).map(|item| [item; 16]).collect();
//! band.run(Level::best(), &steps);
//! assert_eq!(band.states().count(), 100);
//! ```
//!
//! Writing a primitive of your own takes the words of `chain::lanes` and `chain::trace`, which the
//! feature `tracer` adds.

pub use hashmill_items::chain::{Band, DeviceChain, Primitive, Side, Split, State, Step, WORDS};
#[cfg(feature = "tracer")]
pub use {hashmill_lanes as lanes, hashmill_trace as trace};
