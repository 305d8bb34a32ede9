//! Prefix sums, prefix products and division by `x - z`, over an extension field with 16-byte elements.

mod arithmetic;
mod cpu;
mod device;
mod jobs;
mod kernel;
mod recode;

pub use device::{DeviceScanner, scanner_on};
pub use jobs::{ScanField, elements};
pub(crate) use kernel::plan_programs;
pub use recode::recode;

pub(crate) fn programs() -> Vec<hashmill_trace::Program> {
    kernel::programs().into_iter().chain(recode::programs()).collect()
}
