//! CUDA and OpenCL behind one interface. Both are loaded at run time, so neither a toolkit nor a
//! driver is needed to build, and a missing driver is an ordinary [`Error`].
//!
//! [`discover`] lists devices and [`Device::open`] opens one. Work goes on a [`Stream`], which
//! runs it in order and returns without waiting unless a method says otherwise.
#![allow(unsafe_code, reason = "this crate is the safe layer over two C interfaces")]
#![cfg_attr(not(all(feature = "cuda", feature = "opencl")), allow(dead_code))]

mod buffer;
mod cache;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
mod driver;
mod error;
mod fault;
mod fork;
mod kernel;
#[cfg(feature = "opencl")]
mod opencl;
mod pinned;
mod pool;
mod properties;
mod signature;
mod stream;
pub mod sync;
#[cfg(feature = "testing")]
pub mod testing;
mod timeline;
mod unit;
mod wipe;

pub use buffer::{Buffer, Carver};
pub use cache::Cache;
pub use device::{Device, DeviceOptions, discover};
pub use error::{ArgumentError, Error, Result};
#[cfg(feature = "testing")]
pub use fault::Fault;
pub use fork::gpus_are_inherited;
pub use kernel::{Code, Kernel};
pub use pinned::{Pinned, Strided};
pub use properties::{Backend, DeviceId, DeviceProperties, Doubles, Obstacle, PciAddress};
pub use signature::{Arguments, Signature};
pub use stream::{Event, Stream};
pub use unit::UnitLimits;
pub use wipe::SecretScope;
