//! One batch on a device, and keeping its launches short.

use std::ops::Range;
use std::time::Duration;

use hashmill_device::{Backend, Buffer, DeviceProperties, Event, Stream};
use hashmill_error::Result;
use hashmill_runtime::Options;

/// A guess at a step's time falls by at most this factor at once, in case one launch was lucky.
const FASTEST_FALL: f64 = 4.0;

/// One batch, as a family's kernels see it.
pub(crate) struct Batch<'a> {
    pub stream: &'a Stream,
    pub count: usize,
    pub input: Buffer<u8>,
    pub output: Buffer<u8>,
    /// For each item, and then the fixed part. It holds old data.
    pub scratch: Buffer<u8>,
    /// Items in flight on the device, this batch's among them.
    pub in_flight: usize,
    /// Whether the fixed part may have changed since the batch before, which was of the same size.
    pub is_fresh: bool,
    /// Whether the job had more items than fit in flight when this batch began.
    pub has_more: bool,
    /// Seconds that one launch should take at most.
    pub launch_limit: f64,
    pub is_abandoned: &'a dyn Fn() -> bool,
}

impl Batch<'_> {
    /// Has `launch` queue `steps` a few at a time, and returns false if the rest is no longer
    /// wanted. Two launches are queued at most, and they share the limit. Their length follows the
    /// `guess` of seconds for a step until one has been timed.
    pub fn in_launches(
        &self,
        mut steps: Range<u64>,
        mut guess: f64,
        mut launch: impl FnMut(Range<u64>) -> Result<()>,
    ) -> Result<bool> {
        let mut earlier: Option<(Event, Event, u64)> = None;
        while !steps.is_empty() && !(self.is_abandoned)() {
            let len = ((self.launch_limit / 2.0 / guess) as u64).clamp(1, steps.end - steps.start);
            let start = self.stream.record()?;
            launch(steps.start..steps.start + len)?;
            steps.start += len;
            if let Some((start, end, len)) = earlier.replace((start, self.stream.record()?, len)) {
                guess = (end.since(&start)?.as_secs_f64() / len as f64).max(guess / FASTEST_FALL);
            }
        }
        Ok(steps.is_empty())
    }
}

pub(super) fn select_launch_limit(options: &Options, properties: &DeviceProperties) -> Duration {
    match properties.id.backend {
        // NVIDIA's driver can hold a launch back until those of other queues end. Long launches then
        // keep the streams from overlapping, which costs cn-heavy a quarter.
        Backend::OpenCl => options.launch_limit.unwrap_or(Duration::from_millis(20)),
        _ => options.get_launch_limit(properties).unwrap_or(Duration::from_millis(250)),
    }
}
