//! CUDA and OpenCL behind one interface: devices, buffers and streams, for keeping data on a GPU.
//!
//! Both are loaded at run time, so a missing driver is an ordinary [`Error`]. Work goes on a [`Stream`],
//! which runs it in order and returns without waiting unless a method says otherwise.

pub use hashmill_device::{
    ArgumentError, Backend, Buffer, Cache, Carver, Device, DeviceId, DeviceOptions, DeviceProperties,
    Doubles, Error, Event, Obstacle, PciAddress, Pinned, Result, SecretScope, Stream, Strided, UnitLimits,
    discover, gpus_are_inherited,
};
#[cfg(feature = "testing")]
pub use hashmill_device::{Fault, testing};
