//! Marking memory that holds secrets, so that it is wiped before it is reused or freed.

use std::sync::atomic::{AtomicUsize, Ordering};

static SCOPE_COUNT: AtomicUsize = AtomicUsize::new(0);

/// While one exists, all device and pinned memory that this process allocates is marked as secret. Such memory is set
/// to zero when it is dropped, even after the scope has ended.
///
/// The scope is the process's, since a job's data passes through other threads, engines and scratch buffers. A
/// concurrent job without secrets only loses the time of the writes. A lost device cannot be written to, so its secret
/// memory is never reused.
#[derive(Debug)]
#[must_use = "the scope ends when it is dropped"]
pub struct SecretScope(());

impl SecretScope {
    /// Begins a scope.
    pub fn enter() -> Self {
        SCOPE_COUNT.fetch_add(1, Ordering::SeqCst);
        Self(())
    }

    pub(crate) fn is_active() -> bool {
        SCOPE_COUNT.load(Ordering::SeqCst) > 0
    }
}

impl Drop for SecretScope {
    fn drop(&mut self) {
        SCOPE_COUNT.fetch_sub(1, Ordering::SeqCst);
    }
}
