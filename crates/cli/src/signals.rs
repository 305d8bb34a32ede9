//! Signals that would otherwise end the program without a message, or in the middle of a file.
#![allow(unsafe_code, reason = "signal handlers")]

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use crate::outcome::Outcome;

type Handler = extern "C" fn(c_int);

/// From now on, touching a page that a mapped file no longer has ends the program with `message`.
pub fn report_lost_pages(message: String) {
    static MESSAGE: OnceLock<String> = OnceLock::new();
    #[cfg(unix)]
    extern "C" fn on_bus_error(_: c_int) {
        fail_at_once(MESSAGE.get().map_or("", String::as_str));
    }
    MESSAGE.get_or_init(|| format!("error: {message}\n"));
    #[cfg(unix)]
    handle(libc::SIGBUS, on_bus_error);
}

/// From now on, running out of memory ends the program with an error and not with an abort.
///
/// Rust aborts when an allocation fails. So do it and the C library when a new thread cannot map what it
/// needs, which the allocator does not see but which only happens under a limit.
pub fn report_lack_of_memory() {
    static IS_LIMITED: AtomicBool = AtomicBool::new(false);
    extern "C" fn on_abort(_: c_int) {
        if IS_LIMITED.load(Ordering::SeqCst) || crate::allocator::has_failed() {
            fail_at_once("error: out of memory; allow more, or use less with --threads and --max-memory\n");
        }
    }
    IS_LIMITED.store(crate::address_space::limit().is_some(), Ordering::SeqCst);
    handle(libc::SIGABRT, on_abort);
}

/// Runs `work`, and holds back Ctrl-C and the like until it has returned. It is given a function
/// that says whether one has come, so that it can stop early and clean up.
pub fn defer_interrupts<T>(work: impl FnOnce(&dyn Fn() -> bool) -> T) -> T {
    static PENDING: AtomicI32 = AtomicI32::new(0);
    extern "C" fn on_interrupt(signal: c_int) {
        PENDING.store(signal, Ordering::SeqCst);
    }
    #[cfg(unix)]
    let signals = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGXFSZ];
    #[cfg(not(unix))]
    let signals = [libc::SIGINT, libc::SIGTERM];
    let before = signals.map(|signal| {
        let before = handle(signal, on_interrupt);
        // What the parent has set to be ignored, as `nohup` does, stays so.
        if before == libc::SIG_IGN {
            set_action(signal, before);
        }
        (signal, before)
    });
    let result = work(&|| PENDING.load(Ordering::SeqCst) != 0);
    for (signal, action) in before {
        set_action(signal, action);
    }
    if let signal @ 1.. = PENDING.swap(0, Ordering::SeqCst) {
        // SAFETY: it takes no pointer.
        unsafe { libc::raise(signal) };
    }
    result
}

/// Writes `message` and exits with status 2, by calls that a signal handler may make.
fn fail_at_once(message: &str) -> ! {
    static IS_FAILING: AtomicBool = AtomicBool::new(false);
    // Several threads may fault together. The first one speaks, and its exit ends the others.
    while IS_FAILING.swap(true, Ordering::SeqCst) {
        std::hint::spin_loop();
    }
    // SAFETY: the pointer and the length are those of a live string.
    unsafe {
        libc::write(2, message.as_ptr().cast(), message.len() as _);
        libc::_exit(Outcome::Failure as c_int)
    }
}

/// Returns the signal's earlier action.
fn handle(signal: c_int, handler: Handler) -> libc::sighandler_t {
    set_action(signal, handler as libc::sighandler_t)
}

fn set_action(signal: c_int, action: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: an action is the default, one that this call returned, or a handler of this file. Those
    // use only atomics and calls that are safe in a handler.
    unsafe { libc::signal(signal, action) }
}
