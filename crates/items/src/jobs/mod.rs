//! Mixed batches, searches and measurements.

mod context;
mod families;
mod group;
mod hash;
mod measure;
mod search;
mod sizes;

pub use context::Jobs;
pub use families::{plan_programs, programs};
pub use measure::fill_random;
