//! Statuses, each thread's last message, and the guard that every exported function runs inside.

use std::any::Any;
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use hashmill::{Error, device};
use hashmill_records::RecordError;

/// Done, and the answer is yes.
pub const HASHMILL_OK: c_int = 0;
/// The hash, the password or the opening is wrong.
pub const HASHMILL_MISMATCH: c_int = 1;
/// The hash is right, but does not meet the target.
pub const HASHMILL_LOW_DIFFICULTY: c_int = 2;
/// The stored hash is weaker than the wanted setting.
pub const HASHMILL_REHASH: c_int = 3;
/// A pointer, length, name or value is wrong.
pub const HASHMILL_ERROR_ARGUMENT: c_int = -1;
/// An Argon2 item asks for more than the engine's limits allow.
pub const HASHMILL_ERROR_LIMIT: c_int = -2;
/// The host or a device is out of memory.
pub const HASHMILL_ERROR_MEMORY: c_int = -3;
/// A device or its driver is missing, has failed, or has given a wrong answer to a check.
pub const HASHMILL_ERROR_DEVICE: c_int = -4;
/// The engine's cancel flag was raised.
pub const HASHMILL_ERROR_CANCELLED: c_int = -5;
/// The system failed, as by giving no random numbers.
pub const HASHMILL_ERROR_SYSTEM: c_int = -6;
/// The library panicked, which is a bug in it.
pub const HASHMILL_ERROR_PANIC: c_int = -7;

/// Any outcome but [`HASHMILL_OK`].
#[derive(Clone)]
pub(crate) struct Failure {
    pub status: c_int,
    pub message: Cow<'static, str>,
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn new(status: c_int, message: impl Into<Cow<'static, str>>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn argument(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(HASHMILL_ERROR_ARGUMENT, message)
    }

    fn of_panic(payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Self::new(HASHMILL_ERROR_PANIC, format!("hashmill panicked, which is a bug: {text}"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Batch { failures, .. } if let Some((_, first)) = failures.first() => {
                return first.clone().into();
            }
            Error::Mismatch | Error::WrongOpening => HASHMILL_MISMATCH,
            Error::LowDifficulty => HASHMILL_LOW_DIFFICULTY,
            Error::Limit { .. } => HASHMILL_ERROR_LIMIT,
            Error::HostMemory { .. } => HASHMILL_ERROR_MEMORY,
            _ if error.is_out_of_memory() => HASHMILL_ERROR_MEMORY,
            Error::Device(device::Error::Argument(_)) => HASHMILL_ERROR_ARGUMENT,
            Error::Device(_) | Error::WrongResult { .. } => HASHMILL_ERROR_DEVICE,
            Error::Cancelled => HASHMILL_ERROR_CANCELLED,
            Error::Randomness { .. } => HASHMILL_ERROR_SYSTEM,
            _ => HASHMILL_ERROR_ARGUMENT,
        };
        Self::new(status, error.to_string())
    }
}

impl From<device::Error> for Failure {
    fn from(error: device::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<hashmill::ShapeError> for Failure {
    fn from(error: hashmill::ShapeError) -> Self {
        Error::from(error).into()
    }
}

impl From<RecordError> for Failure {
    fn from(error: RecordError) -> Self {
        Self::argument(error.to_string())
    }
}

thread_local! {
    static LAST_STATUS: Cell<c_int> = const { Cell::new(HASHMILL_OK) };
    static LAST_MESSAGE: RefCell<CString> = RefCell::default();
}

/// The outcome of `work`, in which a panic is a failure.
pub(crate) fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(Failure::of_panic(payload)))
}

/// Does the `work` of an exported function. A failure is kept for this thread, and its status returned.
pub(crate) fn guard(work: impl FnOnce() -> Result<()>) -> c_int {
    let Err(Failure { status, message }) = caught(work) else { return HASHMILL_OK };
    LAST_STATUS.set(status);
    // A call from a destructor of the caller's may come when this thread's message is already gone.
    let _ = LAST_MESSAGE
        .try_with(|last| last.replace(CString::new(message.replace('\0', " ")).unwrap_or_default()));
    status
}

/// [`guard`], for a function that returns a value, or else `failed`.
pub(crate) fn guard_value<T>(mut failed: T, work: impl FnOnce() -> Result<T>) -> T {
    guard(|| work().map(|value| failed = value));
    failed
}

/// Why the last call on this thread that did not succeed did not, in UTF-8; "" if there was none. It is never
/// NULL, and lasts until the next such call or the thread's end. It never quotes a password or a stored hash.
#[unsafe(no_mangle)]
pub extern "C" fn hashmill_last_error() -> *const c_char {
    LAST_MESSAGE.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The status of that call, which a function that returns a handle or a size cannot give.
#[unsafe(no_mangle)]
pub extern "C" fn hashmill_last_status() -> c_int {
    LAST_STATUS.get()
}

/// The library's version, such as "0.3.0".
#[unsafe(no_mangle)]
pub extern "C" fn hashmill_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message_of_its_own_thread() {
        let message = || LAST_MESSAGE.with_borrow(|last| last.to_string_lossy().into_owned());
        assert_eq!(guard(|| panic!("index {} is\0out", 7)), HASHMILL_ERROR_PANIC);
        assert_eq!(guard(|| Ok(())), HASHMILL_OK);
        assert_eq!(message(), "hashmill panicked, which is a bug: index 7 is out");
        assert_eq!(guard_value(5, || panic!("again")), 5);
        assert_eq!(hashmill_last_status(), HASHMILL_ERROR_PANIC);
        assert_eq!(std::thread::spawn(message).join().ok().as_deref(), Some(""));
    }
}
