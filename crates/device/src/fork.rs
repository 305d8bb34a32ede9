//! Keeping a forked process away from its parent's drivers.
//!
//! A driver has threads and locks of its own, and a child gets the locks without the threads. NVIDIA's then
//! fails in words that name no cause, and PoCL waits for ever.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use crate::{Backend, DeviceProperties, Error, Result};

pub(crate) const FORK_REMEDY: &str = "use the GPU only after the fork, or spawn the process";

/// What is known of one back end's driver.
struct Start {
    /// The process that started it, or zero.
    process: AtomicU32,
    has_gpus: AtomicBool,
}

static STARTS: [Start; Backend::ALL.len()] =
    [const { Start { process: AtomicU32::new(0), has_gpus: AtomicBool::new(false) } }; _];

impl Start {
    fn is_inherited(&self) -> bool {
        ![0, std::process::id()].contains(&self.process.load(Ordering::SeqCst))
    }
}

/// Whether this process was forked from one that had started a GPU's driver, and so cannot use the GPU.
pub fn gpus_are_inherited() -> bool {
    STARTS.iter().any(|start| start.is_inherited() && start.has_gpus.load(Ordering::SeqCst))
}

/// Lets `discover` start the driver of `backend`, unless an ancestor of this process has done that.
pub(crate) fn unless_inherited(
    backend: Backend,
    discover: impl FnOnce() -> Result<Vec<DeviceProperties>>,
) -> Result<Vec<DeviceProperties>> {
    let start = &STARTS[backend as usize];
    if start.is_inherited() {
        return Err(Error::Unavailable {
            backend,
            reason: "its driver was started before this process was forked, and a GPU cannot be inherited"
                .into(),
            remedy: FORK_REMEDY,
        });
    }
    // Noted first, since another thread may fork while the driver is starting.
    start.process.store(std::process::id(), Ordering::SeqCst);
    let found = discover()?;
    start.has_gpus.fetch_or(found.iter().any(|properties| properties.is_gpu), Ordering::SeqCst);
    Ok(found)
}
