//! Failures on demand, so that recovery can be tested on healthy hardware. Only the `testing` feature
//! can set one.

use crate::sync::Mutex;
use crate::{Error, Result};

/// A way in which a device can be made to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "testing"), allow(dead_code))]
pub enum Fault {
    /// One launch runs out of memory.
    LaunchOutOfMemory,
    /// One allocation runs out of memory.
    AllocationOutOfMemory,
    /// One kernel does not compile.
    Compile,
    /// Every launch fails, and from then on every wait.
    Lost,
    /// Every download has one bit wrong in each 32 bytes.
    WrongResults,
}

#[derive(Default)]
pub(crate) struct State {
    /// The fault, and how many launches remain before it begins.
    pub planned: Option<(Fault, usize)>,
    /// Whether it has made a call fail.
    pub has_fired: bool,
    /// The number of kernels that have been launched.
    pub launch_count: u64,
}

#[derive(Default)]
pub(crate) struct Faults(pub Mutex<State>);

fn lost(call: &'static str) -> Error {
    Error::Driver { call, status: "an injected fault".into() }
}

impl Faults {
    /// Whether `fault` strikes now. One that strikes only once is then over.
    pub fn strikes(&self, fault: Fault) -> bool {
        if !cfg!(feature = "testing") {
            return false;
        }
        let mut state = self.0.lock();
        let strikes = state.planned == Some((fault, 0));
        state.planned.take_if(|_| strikes && !matches!(fault, Fault::Lost | Fault::WrongResults));
        state.has_fired |= strikes;
        strikes
    }

    pub fn before_launch(&self) -> Result<()> {
        if self.strikes(Fault::Lost) {
            return Err(lost("launch"));
        }
        if self.strikes(Fault::LaunchOutOfMemory) {
            return Err(Error::Exhausted { call: "launch" });
        }
        if cfg!(feature = "testing") {
            let mut state = self.0.lock();
            state.launch_count += 1;
            if let Some((_, launches @ 1..)) = &mut state.planned {
                *launches -= 1;
            }
        }
        Ok(())
    }

    /// Comes after the real wait, since the work of a device that only seems lost still runs.
    pub fn after_wait(&self) -> Result<()> {
        let has_begun = cfg!(feature = "testing") && self.0.lock().has_fired;
        if has_begun && self.strikes(Fault::Lost) { Err(lost("wait")) } else { Ok(()) }
    }
}

/// What [`Fault::WrongResults`] does to a download.
pub(crate) fn spoil(bytes: &mut [u8]) {
    bytes.iter_mut().step_by(32).for_each(|byte| *byte ^= 1);
}
