//! The configuration of a runtime.

use std::time::Duration;

use hashmill_device::{Cache, DeviceProperties};

use crate::{Selection, Settings};

/// A longer launch makes a display stutter.
const DISPLAY_LAUNCH_LIMIT: Duration = Duration::from_millis(50);

/// The configuration of an engine or its runtime. Start from `Options::default()`.
///
/// `L` is the type of the caller's input limits, which the runtime does not interpret.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options<L = ()> {
    /// Which devices to use.
    pub devices: Selection,
    /// The maximum number of CPU threads; all cores by default.
    pub threads: Option<usize>,
    /// The maximum number of bytes to allocate on each device, and as the CPU's scratch memory.
    pub max_memory: Option<u64>,
    /// The percentage, from 1 to 100, of a device's default batch to have in flight.
    pub intensity: Option<u8>,
    /// The maximum duration of one launch. The default is 20 ms on OpenCL; on CUDA it is 50 ms on a GPU that
    /// drives a display, and otherwise 250 ms. It also bounds how long a cancelled search continues.
    pub launch_limit: Option<Duration>,
    /// Launch settings that override both the planner's and the tuned ones.
    pub settings: Settings,
    /// The largest inputs to accept.
    pub limits: L,
    /// Where compiled kernels, tuned settings and measured times are stored.
    pub cache: Cache,
}

impl<L> Options<L> {
    /// The limit on one launch that the user has set, or that protects the display of a device with these `properties`.
    pub fn get_launch_limit(&self, properties: &DeviceProperties) -> Option<Duration> {
        self.launch_limit.or(properties.has_watchdog.then_some(DISPLAY_LAUNCH_LIMIT))
    }

    /// Separates the runtime's options from the caller's `limits`.
    pub fn split_limits(self) -> (Options, L) {
        let Self { devices, threads, max_memory, intensity, launch_limit, settings, limits, cache } = self;
        (
            Options { devices, threads, max_memory, intensity, launch_limit, settings, limits: (), cache },
            limits,
        )
    }
}
