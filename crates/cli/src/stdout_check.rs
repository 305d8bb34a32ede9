//! Detecting a standard output that cannot be written. Rust reports success for every write to one.
#![allow(unsafe_code, reason = "a system call before `main`")]

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};

static IS_UNWRITABLE: AtomicBool = AtomicBool::new(false);

/// Runs before `main`, since Rust's runtime replaces a closed descriptor with `/dev/null`.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static PROBE_AT_START: extern "C" fn() = probe_descriptor;

extern "C" fn probe_descriptor() {
    #[cfg(unix)]
    {
        // SAFETY: `F_GETFL` takes no pointer, and only fails on a closed descriptor.
        let flags = unsafe { libc::fcntl(libc::STDOUT_FILENO, libc::F_GETFL) };
        IS_UNWRITABLE.fetch_or(flags < 0 || flags & libc::O_ACCMODE == libc::O_RDONLY, Ordering::Relaxed);
    }
}

pub fn ensure_writable() -> Result<()> {
    probe_descriptor();
    ensure!(!IS_UNWRITABLE.load(Ordering::Relaxed), "standard output is closed or not open for writing");
    Ok(())
}
