//! Running a job without the GIL, so that Ctrl-C stops it and a panic becomes an exception.
//!
//! Python runs signal handlers only on its main thread, and only when asked to. So a long job gets a thread
//! of its own, and the caller's wakes now and then to ask. Starting a thread takes longer than many whole
//! jobs, so a short one stays on the caller's.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use hashmill::{Cancel, Engine};
use pyo3::prelude::*;

use crate::error::{Failure, Result, classes};
use crate::{exit, log};

/// How often the caller's thread looks for signals and reports progress.
const POLL: Duration = Duration::from_millis(50);
/// How long an interrupted call waits for its job to end. A driver's compiler cannot be cancelled, so after
/// this the job is left to end by itself. It owns all that it reads.
const GRACE: Duration = Duration::from_millis(200);

/// How far a job has come.
#[derive(Default)]
pub struct Meter {
    done: AtomicU64,
    /// Whether anybody looks. If so, it is worth cutting the job into pieces.
    pub is_watched: bool,
}

impl Meter {
    pub fn add(&self, count: usize) {
        self.done.fetch_add(count as u64, Ordering::Relaxed);
    }

    /// The most cells of host data to give the engine at a time.
    pub fn piece(&self, engine: &Engine) -> usize {
        if self.is_watched { watched_piece(engine) } else { usize::MAX }
    }
}

/// Cells that take some tenths of a second. A job is slower in pieces, so a shorter one is not cut.
pub fn watched_piece(engine: &Engine) -> usize {
    const FOR_A_THREAD: usize = 1 << 23;
    const FOR_A_GPU: usize = 1 << 30;
    let has_gpu = engine.runtime().running_gpus().next().is_some();
    if has_gpu { FOR_A_GPU } else { FOR_A_THREAD * engine.thread_count() }
}

/// How to run one job.
#[derive(Default)]
pub struct Call<'a, 'py> {
    /// Whether it surely ends well within the time in which Ctrl-C should take effect.
    pub is_short: bool,
    /// Whether it writes to the caller's memory, and so must have ended when the call does.
    pub writes_in_place: bool,
    /// A function of how much is done and of the total, and that total.
    pub progress: Option<(&'a Bound<'py, PyAny>, u64)>,
}

fn internal(text: &str) -> Failure {
    classes::InternalError::new_err(format!("hashmill has a bug: {text}")).into()
}

fn without_panic<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(internal(text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a job panicked")))
    })
}

/// Runs a short `job` on this thread.
pub fn briefly<T: Send>(py: Python<'_>, job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let token = exit::begin_job(py);
    let outcome = py.detach(|| {
        let _token = token;
        without_panic(job)
    });
    exit::block_if_exiting(py);
    log::flush(py)?;
    outcome
}

impl Call<'_, '_> {
    /// Runs `job` once. It is only borrowed for that, so that the Python objects in it are dropped with the GIL.
    pub fn run<T: Send + 'static>(
        self,
        py: Python<'_>,
        engine: &Engine,
        mut job: impl FnMut(&Engine, &Meter) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.is_short && self.progress.is_none() {
            return briefly(py, || job(engine, &Meter::default()));
        }
        let meter = Arc::new(Meter { is_watched: self.progress.is_some(), ..Meter::default() });
        let (cancel, (sender, mut receiver)) = (Cancel::new(), sync_channel(1));
        let (engine, its_meter) = (exit::cancel_at_exit(engine.with_cancel(&cancel)), meter.clone());
        self.report(0)?;
        let token = exit::begin_job(py);
        let thread = std::thread::Builder::new().name("hashmill".into()).spawn(move || {
            let outcome = without_panic(|| job(&engine, &its_meter));
            // Nobody receives the outcome of an abandoned job.
            drop((engine, sender.send((outcome, job)), its_meter));
            drop(token);
        });
        thread
            .map_err(|cause| classes::OutOfMemoryError::new_err(format!("no thread can start: {cause}")))?;

        let mut wait = |time| {
            let receiver = &mut receiver;
            let received = py.detach(move || receiver.recv_timeout(time));
            exit::block_if_exiting(py);
            received
        };
        let mut reported = 0;
        let interruption = loop {
            let outcome = match wait(POLL) {
                Ok((outcome, _job)) => Some(outcome),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => Some(Err(internal("a job's thread has vanished"))),
            };
            let done = meter.done.load(Ordering::Relaxed);
            let is_news = std::mem::replace(&mut reported, done) != done;
            let attended = log::flush(py).and_then(|()| if is_news { self.report(done) } else { Ok(()) });
            match (outcome, attended) {
                (Some(outcome), attended) => return attended.map_err(Failure::from).and(outcome),
                (None, attended) => match attended.and_then(|()| py.check_signals()) {
                    Ok(()) => {}
                    Err(error) => break error,
                },
            }
        };
        cancel.cancel();
        drop(wait(if self.writes_in_place { Duration::MAX } else { GRACE }));
        Err(interruption.into())
    }

    fn report(&self, done: u64) -> PyResult<()> {
        let Some((function, total)) = self.progress else { return Ok(()) };
        exit::call_python(function.py(), || function.call1((done, total)).map(drop))
    }
}
