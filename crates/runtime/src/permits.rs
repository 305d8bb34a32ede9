//! Permits to use a device: a weighted FIFO semaphore.
//!
//! Jobs run concurrently as long as their shares sum to at most the whole device. The others wait in a queue,
//! and a long job releases its permit and rejoins the queue when it has waiters.

use std::sync::Arc;

use crate::fair::Fair;
use crate::{Cancellation, Result};

/// How much of a device a job keeps busy, in 64ths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share(u32);

impl Share {
    /// For a job of short launches and little scratch, such as a commitment. Four of them still fit
    /// beside a job that fills the device.
    pub const LIGHT: Self = Self(1);
    const FILLING: Self = Self(60);
    pub(crate) const ALL: Self = Self(64);

    /// For a job that would use this fraction of the device's threads or memory.
    pub fn of(fraction: f64) -> Self {
        Self(((fraction * f64::from(Self::FILLING.0)).ceil() as u32).clamp(Self::LIGHT.0, Self::FILLING.0))
    }
}

/// The shares of one device that are in use.
#[derive(Default)]
pub(crate) struct Permits(Arc<Fair<u32>>);

/// The right to use a device, until it is dropped.
pub struct Permit {
    in_use: Arc<Fair<u32>>,
    share: Share,
    was_shared: bool,
}

impl Permits {
    pub fn acquire(&self, share: Share, cancellation: &Cancellation) -> Result<Permit> {
        self.0.wait_for(cancellation, |in_use| {
            if *in_use + share.0 > Share::ALL.0 {
                return Ok(None);
            }
            let was_shared = *in_use > 0;
            *in_use += share.0;
            Ok(Some(Permit { in_use: self.0.clone(), share, was_shared }))
        })
    }
}

impl Permit {
    /// Whether another job is waiting. A long job then releases its permit, and acquires a new one.
    pub fn has_waiters(&self) -> bool {
        self.in_use.has_waiters()
    }

    /// Whether the jobs that held memory when this permit was acquired have all finished, so that a new plan could
    /// use more.
    pub fn has_become_exclusive(&self) -> bool {
        self.was_shared && self.in_use.update(|in_use| *in_use == self.share.0)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.in_use.update(|in_use| *in_use -= self.share.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cancel, Error};

    #[test]
    fn a_waiting_job_is_not_overtaken_and_can_be_cancelled() {
        let (permits, never, cancel) = (Permits::default(), Cancellation::never(), Cancel::new());
        let running = permits.acquire(Share::of(1.0), never).unwrap();
        drop(permits.acquire(Share::LIGHT, never).unwrap());
        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| permits.acquire(Share::ALL, never).map(drop));
            while !running.has_waiters() {
                std::thread::yield_now();
            }
            // This share is available, but granting it would overtake the waiting job.
            cancel.cancel();
            assert_eq!(permits.acquire(Share::LIGHT, &never.and(&cancel)).err(), Some(Error::Cancelled));
            drop(running);
            assert_eq!(waiting.join().unwrap(), Ok(()));
        });
    }
}
