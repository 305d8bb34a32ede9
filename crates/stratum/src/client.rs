//! The searching side: taking rounds of work and reporting shares.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::protocol::{Job, Ticket};
use crate::state::{Shared, State};
use crate::supervisor::Supervisor;
use crate::{Config, Error, Event, Share, Verdict, Work};

/// Works for the first of its pools that will have it, on a thread of its own, until it is dropped.
pub struct Client {
    shared: Arc<Shared>,
    first_nonce: u32,
}

impl Client {
    /// Starts connecting.
    ///
    /// `check` sees each job first. If it refuses one, the pool has failed, like one that breaks the
    /// protocol. `observe` gets every event, in order. Neither may call the client.
    pub fn start(
        config: Config,
        check: impl Fn(&Work) -> Result<(), String> + Send + 'static,
        observe: impl FnMut(Event) + Send + 'static,
    ) -> Result<Self, Error> {
        let client = Self { shared: Shared::new(Box::new(observe)).into(), first_nonce: config.first_nonce };
        let supervisor = Supervisor::new(config, client.shared.clone(), Box::new(check))?;
        // Never joined, since a name look-up cannot be interrupted.
        let started = std::thread::Builder::new().name("stratum".into()).spawn(|| supervisor.run());
        started.map_err(|error| Error::Setting(format!("cannot start a thread: {error}")))?;
        Ok(client)
    }

    /// Waits for nonces to try. Gives `None` after [`stop`](Self::stop).
    ///
    /// `interrupt` is called from another thread when the round is no longer wanted. Take one round
    /// at a time: the next holds whatever was not reported of this one, if its job is still current.
    pub fn next_round(&self, interrupt: impl FnOnce() + Send + 'static) -> Result<Option<Round<'_>>, Error> {
        let mut state = self.shared.state.lock();
        loop {
            if let Some(ending) = state.ending.clone() {
                return ending.map(|()| None);
            }
            if let Some(round) = self.untried(&mut state) {
                state.interrupt = Some(Box::new(interrupt));
                return Ok(Some(round));
            }
            self.shared.changed.wait(&mut state);
        }
    }

    fn untried(&self, state: &mut State) -> Option<Round<'_>> {
        let job = state.job.clone().filter(|_| !state.is_exhausted)?;
        let key = job.key();
        let page = state.ledger.page(key);
        while let Some(work) = job.work(page.roll) {
            if let Some(nonces) = page.first_gap(job.nonces_from(self.first_nonce)) {
                let (shared, roll, connection) = (&*self.shared, page.roll, state.connections);
                return Some(Round { shared, job, key, roll, connection, work, nonces });
            }
            // The page stays as it is: the same blob may come again with another fixed byte.
            if job.work(page.roll + 1).is_none() {
                break;
            }
            page.roll_over();
        }
        state.is_exhausted = true;
        (state.observe)(Event::Exhausted(job.first.clone()));
        None
    }

    /// Interrupts the current round and gives out no more. Shares can still be reported.
    pub fn stop(&self) {
        self.shared.end(Ok(()));
    }

    /// Stops, waits up to `patience` for the verdicts on shares already sent, and disconnects.
    pub fn close(&self, patience: Duration) {
        self.stop();
        let mut state = self.shared.state.lock();
        let is_waiting = |state: &mut State| state.session().is_some_and(|session| session.awaits_verdicts());
        self.shared.changed.wait_while_for(&mut state, is_waiting, patience);
        self.shared.disconnect(&mut state, "closed".into());
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.close(Duration::ZERO);
    }
}

/// A range of untried nonces on one blob.
pub struct Round<'a> {
    shared: &'a Shared,
    job: Arc<Job>,
    key: [u8; 32],
    roll: u64,
    /// The number of the connection that the job came on. No other would know the job.
    connection: u64,
    work: Arc<Work>,
    nonces: Range<u64>,
}

impl Round<'_> {
    /// What to try them on.
    pub fn work(&self) -> &Work {
        &self.work
    }

    /// The nonces, which are below 2^32. A fixed NiceHash byte is part of each.
    pub fn nonces(&self) -> Range<u64> {
        self.nonces.clone()
    }

    /// Records that `device` has tried `nonces`, and submits the shares among them. Any thread may
    /// call this, in any order. It waits while the pool is far behind with its answers.
    pub fn report(&self, device: &str, nonces: Range<u64>, shares: &[Share]) {
        let mut state = self.shared.state.lock();
        state.ledger.page(self.key).mark(nonces);
        let ticket = || Ticket { work: self.work.clone(), device: device.into() };
        for (sent, share) in shares.iter().enumerate() {
            let must_wait = |state: &mut State| {
                let is_wanted = state.job.as_ref().is_some_and(|job| Arc::ptr_eq(job, &self.job));
                is_wanted && state.session().is_some_and(|session| !session.has_room())
            };
            self.shared.changed.wait_while(&mut state, must_wait);
            if let Err(reason) = self.submit(&mut state, share, ticket()) {
                let unsent = (shares.len() - sent) as u64;
                return (state.observe)(ticket().settle(unsent, Verdict::Stale(reason.into())));
            }
        }
    }

    fn submit(&self, state: &mut State, share: &Share, ticket: Ticket) -> Result<(), &'static str> {
        let is_same = state.connections == self.connection;
        let session = state.session().filter(|_| is_same).ok_or("not sent: the connection had ended")?;
        if !session.has_room() || !session.submit(&self.job, self.roll, share, ticket, Instant::now()) {
            return Err("not sent: the job had ended");
        }
        if let Err(reason) = state.flush() {
            self.shared.disconnect(state, reason);
        }
        Ok(())
    }
}
