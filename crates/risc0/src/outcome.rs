//! What an entry point returns: sppark's `RustError`.
#![allow(unsafe_code, reason = "the message is in C's heap")]

use std::ffi::{c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use hashmill::{Error, device};

use crate::count::Entry;

// Codes of the CUDA runtime. One that the driver also has bears the same number there.
const INVALID_VALUE: u32 = 1;
const OUT_OF_MEMORY: u32 = 2;
const NO_DEVICE: u32 = 100;
const UNKNOWN: u32 = 999;

#[repr(C)]
pub(crate) struct Outcome {
    /// Zero, or a code of the CUDA runtime, negated.
    pub code: c_int,
    /// The caller hands this to C's `free`, so it is null or from `malloc`.
    pub message: *mut c_char,
}

/// Why a call failed.
pub(crate) enum Failure {
    Library(Error),
    /// An argument that the library never sees is wrong.
    Argument(&'static str),
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Library(error.into())
    }
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

fn cuda_code(error: &Error) -> u32 {
    use device::Error::{Argument, NoSuchDevice, Unavailable, Unsuitable};
    match error {
        _ if error.is_out_of_memory() => OUT_OF_MEMORY,
        Error::HostMemory { .. } => OUT_OF_MEMORY,
        Error::Device(Unavailable { .. } | NoSuchDevice { .. } | Unsuitable { .. }) => NO_DEVICE,
        Error::Device(Argument(_)) | Error::Shape(_) | Error::OutsideField { .. } => INVALID_VALUE,
        Error::Device(error) => error.cuda_status().unwrap_or(UNKNOWN),
        _ => UNKNOWN,
    }
}

impl Outcome {
    /// Counts a call of `entry`, and does its `work`. No panic gets past this into the caller.
    pub fn of(entry: Entry, work: impl FnOnce() -> Result<()>) -> Self {
        let counted = || {
            entry.count_a_call();
            work()
        };
        let (code, cause) = match catch_unwind(AssertUnwindSafe(counted)) {
            Ok(Ok(())) => return Self { code: 0, message: std::ptr::null_mut() },
            Ok(Err(Failure::Library(error))) => (cuda_code(&error), error.to_string()),
            Ok(Err(Failure::Argument(cause))) => (INVALID_VALUE, cause.into()),
            Err(_) => (UNKNOWN, "it panicked, which is a bug".into()),
        };
        let text = format!("hashmill's {}: {cause}\0", entry.name());
        // SAFETY: the text ends in a NUL. If there is no memory, null is a valid message too.
        Self { code: -(code as c_int), message: unsafe { libc::strdup(text.as_ptr().cast()) } }
    }
}
