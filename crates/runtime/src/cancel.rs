//! Stopping a job from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

/// Stops jobs from another thread. Clones share one flag, which cannot be reset.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// A flag that is not set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes jobs that poll this flag return soon.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The flags that one job polls. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Vec<Cancel>);

impl Cancellation {
    /// For work that is never cancelled.
    pub fn never() -> &'static Self {
        static NEVER: Cancellation = Cancellation(Vec::new());
        &NEVER
    }

    /// These flags and one more.
    #[must_use]
    pub fn and(&self, flag: &Cancel) -> Self {
        Self(self.0.iter().chain([flag]).cloned().collect())
    }

    /// Whether any of them is set.
    #[inline]
    pub fn is_requested(&self) -> bool {
        self.0.iter().any(Cancel::is_cancelled)
    }

    /// Fails with [`Error::Cancelled`] if any of them is set.
    pub fn check(&self) -> Result<()> {
        if self.is_requested() { Err(Error::Cancelled) } else { Ok(()) }
    }
}
