//! Keeping clear of a fault in PoCL that aborts the process.
//!
//! PoCL loads a kernel again whenever its grid is larger than before, and counts the runs of each copy. When a
//! run ends, PoCL 3 takes it off the count of whichever copy was used last. So grids of different sizes must not
//! run one kernel at the same time, anywhere in the process.

use std::sync::{Mutex, PoisonError};

use opencl3::event::{CL_COMPLETE, Event};

use crate::Result;
use crate::driver::Handle;

/// One launch.
pub(super) struct Grid {
    pub kernel: String,
    pub threads: usize,
    /// Launches on one stream never overlap.
    pub stream: Handle,
}

/// The launches that may be in flight, and the points at which they have ended.
static IN_FLIGHT: Mutex<Vec<(Grid, Event)>> = Mutex::new(Vec::new());

/// Waits for any launches that must not overlap `grid`, and calls `launch`, which returns an event that follows it.
pub(super) fn keep_grids_apart(grid: Grid, launch: impl FnOnce() -> Result<Event>) -> Result<()> {
    let mut in_flight = IN_FLIGHT.lock().unwrap_or_else(PoisonError::into_inner);
    for (other, end) in &*in_flight {
        if other.stream != grid.stream && other.threads != grid.threads && other.kernel == grid.kernel {
            // The failure of another launch is reported to whoever waits for that one.
            _ = end.wait();
        }
    }
    in_flight.retain(|(_, end)| end.command_execution_status().is_ok_and(|status| status.0 > CL_COMPLETE));
    in_flight.push((grid, launch()?));
    Ok(())
}
