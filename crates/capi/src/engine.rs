//! Engines and cancel flags.

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

use hashmill::{Cancel, Engine, Options};

use crate::pointers::{Output, free, handle, named, one, terminated};
use crate::status::{Result, guard, guard_value};

/// Runs jobs on the CPU and on GPUs. It keeps compiled kernels and memory between jobs, so make one and
/// share it.
pub struct hashmill_engine(Engine);

/// A flag that stops jobs from another thread. It cannot be lowered again.
pub struct hashmill_cancel(pub(crate) Cancel);

/// How to set up an engine. Each number that is 0 has its default.
#[repr(C)]
pub struct hashmill_options {
    /// As for `hashmill_engine_new`.
    pub devices: *const c_char,
    /// The most CPU threads to use; all cores by default.
    pub threads: usize,
    /// The most bytes to allocate on each device, and as the CPU's scratch memory.
    pub max_memory: u64,
    /// The most bytes of memory that an Argon2 item may ask for; 4 GiB by default.
    pub max_argon2_memory: u64,
    /// The most for that times its passes; 64 GiB by default.
    pub max_argon2_work: u64,
    /// The most bytes in its tag; 1 MiB by default.
    pub max_argon2_tag: u64,
}

/// # Safety
///
/// `engine` is null or a live handle.
pub(crate) unsafe fn engine_of<'a>(engine: *mut hashmill_engine) -> Result<&'a Engine> {
    // SAFETY: the caller answers for it.
    unsafe { one(engine, "engine") }.map(|engine| &engine.0)
}

/// A new engine, or NULL on failure. `devices` is "auto", "all", or a comma-separated list such as "cpu",
/// "cpu:avx2", "cuda:0" or "opencl:1,cpu". A named device that is missing is a failure.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_engine_new(devices: *const c_char) -> *mut hashmill_engine {
    let (max_memory, max_argon2_memory, max_argon2_work, max_argon2_tag) = Default::default();
    let options = hashmill_options {
        devices,
        threads: 0,
        max_memory,
        max_argon2_memory,
        max_argon2_work,
        max_argon2_tag,
    };
    // SAFETY: the header's rules.
    unsafe { hashmill_engine_with_options(&options) }
}

/// A new engine, or NULL on failure.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_engine_with_options(
    options: *const hashmill_options,
) -> *mut hashmill_engine {
    guard_value(null_mut(), || {
        let mut all = Options::default();
        // SAFETY: the header's rules.
        let given = unsafe { one(options, "options") }?;
        // SAFETY: the header's rules.
        all.devices = unsafe { named(given.devices, "devices") }?;
        let unless_zero = |number: u64| (number > 0).then_some(number);
        all.threads = (given.threads > 0).then_some(given.threads);
        all.max_memory = unless_zero(given.max_memory);
        all.limits.memory = unless_zero(given.max_argon2_memory).unwrap_or(all.limits.memory);
        all.limits.work = unless_zero(given.max_argon2_work).unwrap_or(all.limits.work);
        all.limits.tag = unless_zero(given.max_argon2_tag).unwrap_or(all.limits.tag);
        Ok(handle(hashmill_engine(Engine::new(all)?)))
    })
}

/// Another handle of the same engine, or NULL on failure. Its jobs end in HASHMILL_ERROR_CANCELLED soon after
/// `cancel` is raised, while those started through `engine` go on.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_engine_with_cancel(
    engine: *mut hashmill_engine,
    cancel: *mut hashmill_cancel,
) -> *mut hashmill_engine {
    guard_value(null_mut(), || {
        // SAFETY: the header's rules.
        let (engine, cancel) = unsafe { (engine_of(engine)?, one(cancel, "cancel")?) };
        Ok(handle(hashmill_engine(engine.with_cancel(&cancel.0))))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_engine_free(engine: *mut hashmill_engine) {
    // SAFETY: the header's rules.
    unsafe { free(engine) }
}

/// Writes what `describe` says of the engine.
unsafe fn write_text(
    engine: *mut hashmill_engine,
    (text, capacity): (*mut c_char, usize),
    describe: impl FnOnce(&Engine) -> String,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (engine, text) = unsafe { (engine_of(engine)?, Output::array(text, capacity, "text")?) };
        text.set(0);
        terminated(&describe(engine), capacity).map(|bytes| text.fill(bytes))
    })
}

/// Writes the names of the devices that a large job would run on, with commas between them. Under "auto"
/// and "all" this starts the driver.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_engine_devices(
    engine: *mut hashmill_engine,
    text: *mut c_char,
    capacity: usize,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe { write_text(engine, (text, capacity), |engine| engine.device_names().join(",")) }
}

/// Writes a line for each device that has failed and whose work now goes to the others, or else "". The
/// library prints no warnings, so this is how a service learns of it.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_engine_failures(
    engine: *mut hashmill_engine,
    text: *mut c_char,
    capacity: usize,
) -> c_int {
    let lines = |engine: &Engine| {
        engine.failures().iter().map(|(device, error)| format!("{device}: {error}\n")).collect()
    };
    // SAFETY: the header's rules.
    unsafe { write_text(engine, (text, capacity), lines) }
}

/// Frees the memory that earlier jobs have left on the host and the devices.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_engine_release_memory(engine: *mut hashmill_engine) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { engine_of(engine) }.map(Engine::release_memory))
}

/// A flag that is not raised.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn hashmill_cancel_new() -> *mut hashmill_cancel {
    handle(hashmill_cancel(Cancel::new()))
}

/// Raises the flag.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_cancel_raise(cancel: *mut hashmill_cancel) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { one(cancel, "cancel") }.map(|cancel| cancel.0.cancel()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_cancel_free(cancel: *mut hashmill_cancel) {
    // SAFETY: the header's rules.
    unsafe { free(cancel) }
}
