//! Hands the library's warnings, such as that of a failed GPU, to Python's `logging`.

use std::io;
use std::sync::Mutex;

use pyo3::prelude::*;
use tracing_subscriber::filter::LevelFilter;

use crate::exit::call_python;

/// The library's threads write here without the GIL. So that a child of `fork` cannot wait for one of them,
/// nobody waits for this lock. `Engine.failures` has what a lost warning would have said.
static WAITING: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Collector;

impl io::Write for Collector {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if let Ok(mut waiting) = WAITING.try_lock() {
            waiting.push(String::from_utf8_lossy(line).trim().into());
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start() {
    let logger = tracing_subscriber::fmt().with_max_level(LevelFilter::WARN).with_writer(|| Collector);
    // It fails only if the module has been imported before.
    let _ = logger.without_time().with_level(false).with_target(false).try_init();
}

/// Logs the warnings since the last call.
pub fn flush(py: Python<'_>) -> PyResult<()> {
    let lines = WAITING.try_lock().map(|mut waiting| std::mem::take(&mut *waiting)).unwrap_or_default();
    for line in lines {
        call_python(py, || {
            py.import("logging")?.call_method1("getLogger", ("hashmill",))?.call_method1("warning", (line,))
        })?;
    }
    Ok(())
}
