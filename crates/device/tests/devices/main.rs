//! The words and the device interface, on every instruction set and device.
#![allow(unsafe_code, clippy::unwrap_used, reason = "tests launch kernels, and fail by panicking")]

mod control;
mod memory;
mod operations;
mod pool;

use hashmill_device::{Device, DeviceOptions, Stream, testing};

/// A stream on each device.
fn streams() -> Vec<Stream> {
    let open = |&id| Device::open(id, DeviceOptions::default()).unwrap().stream().unwrap();
    testing::devices().iter().map(open).collect()
}
