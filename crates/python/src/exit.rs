//! Stopping other threads' calls before the interpreter exits.
//!
//! Python does not wait for daemon threads, and two things then crash the process: a driver that is unloaded
//! while a job is inside it, and `pthread_exit` through Rust's frames, by which Python before 3.14 ends a
//! thread that asks for the GIL. So jobs and callbacks into Python hold a [`Token`], [`stop_other_threads`]
//! waits for the tokens, and every other thread then blocks forever, as in Python 3.14.

use std::cell::Cell;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use hashmill::{Cancel, Engine};
use hashmill_device::sync::Mutex;
use pyo3::prelude::*;

use crate::local::Local;

const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A callback may block indefinitely, so the wait for it is bounded. A cancelled job always ends.
const CALLBACK_TIMEOUT: Duration = Duration::from_secs(1);

static EXIT_FLAG: LazyLock<Cancel> = LazyLock::new(Cancel::new);
static JOBS: Counter = Counter(Mutex::new(None));
static CALLBACKS: Counter = Counter(Mutex::new(None));

thread_local! {
    /// The thread that finalizes the interpreter may still run jobs, from destructors.
    static IS_FINALIZING_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Delays the exit until it is dropped, which needs no GIL.
pub type Token = Arc<()>;

/// Counts the live tokens of this process. A forked child does not have the threads that hold its parent's.
struct Counter(Mutex<Option<Local<Token>>>);

impl Counter {
    fn acquire_token(&self, _gil: Python<'_>) -> Token {
        let mut original = self.0.lock();
        original.as_ref().and_then(Local::if_here).cloned().unwrap_or_else(|| {
            let token = Token::default();
            *original = Some(Local::new(token.clone()));
            token
        })
    }

    fn has_tokens(&self, _gil: Python<'_>) -> bool {
        self.0.lock().as_ref().and_then(Local::if_here).is_some_and(|token| Arc::strong_count(token) > 1)
    }
}

/// Never returns if another thread is finalizing the interpreter.
pub fn block_if_exiting(py: Python<'_>) {
    if EXIT_FLAG.is_cancelled() && !IS_FINALIZING_THREAD.get() {
        py.detach(|| {
            loop {
                std::thread::park();
            }
        })
    }
}

/// The token that a job holds while it runs without the GIL.
pub fn begin_job(py: Python<'_>) -> Token {
    block_if_exiting(py);
    JOBS.acquire_token(py)
}

/// `engine`, with its jobs cancelled when another thread finalizes the interpreter.
pub fn cancel_at_exit(engine: Engine) -> Engine {
    if IS_FINALIZING_THREAD.get() { engine } else { engine.with_cancel(&EXIT_FLAG) }
}

/// Runs `callback`, which executes Python code and so may release the GIL.
pub fn call_python<T>(py: Python<'_>, callback: impl FnOnce() -> T) -> T {
    block_if_exiting(py);
    let _token = CALLBACKS.acquire_token(py);
    callback()
}

/// Cancels the jobs of all other threads, abandoned ones included, and waits for them.
#[pyfunction]
pub fn stop_other_threads(py: Python<'_>) -> PyResult<()> {
    IS_FINALIZING_THREAD.set(true);
    EXIT_FLAG.cancel();
    let start = Instant::now();
    while JOBS.has_tokens(py) || CALLBACKS.has_tokens(py) && start.elapsed() < CALLBACK_TIMEOUT {
        py.detach(|| std::thread::sleep(POLL_INTERVAL));
        py.check_signals()?;
    }
    Ok(())
}
