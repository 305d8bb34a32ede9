//! What the pool's thread and the searching threads share, under one lock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::connection::Connection;
use crate::ledger::Ledger;
use crate::protocol::{Checked, Job, Loss, Session};
use crate::{Error, Event, Verdict};

type Observer = Box<dyn FnMut(Event) + Send>;

pub(crate) struct State {
    pub connection: Option<Connection>,
    /// How many have been opened.
    pub connections: u64,
    /// Left by whichever thread ended the last one.
    pub loss: Loss,
    /// What to work on. There is none without a connection, or after the end.
    pub job: Option<Arc<Job>>,
    pub is_exhausted: bool,
    /// Stops the search of the latest round.
    pub interrupt: Option<Box<dyn FnOnce() + Send>>,
    pub ledger: Ledger,
    pub ending: Option<Result<(), Error>>,
    pub observe: Observer,
}

impl State {
    pub fn session(&mut self) -> Option<&mut Session> {
        self.connection.as_mut().map(|connection| &mut connection.session)
    }

    pub fn flush(&mut self) -> Checked<()> {
        self.connection.as_mut().map_or(Ok(()), Connection::flush)
    }

    pub fn replace_job(&mut self, job: Option<Job>) {
        self.job = job.map(Arc::new);
        self.is_exhausted = false;
        if let Some(interrupt) = self.interrupt.take() {
            interrupt();
        }
    }
}

pub(crate) struct Shared {
    pub state: Mutex<State>,
    /// Signalled when the job, the connection, its unanswered requests or the ending have changed.
    pub changed: Condvar,
}

impl Shared {
    pub fn new(observe: Observer) -> Self {
        let state = State {
            connection: None,
            connections: 0,
            loss: Loss::default(),
            job: None,
            is_exhausted: false,
            interrupt: None,
            ledger: Ledger::default(),
            ending: None,
            observe,
        };
        Self { state: state.into(), changed: Condvar::new() }
    }

    pub fn end(&self, ending: Result<(), Error>) {
        let mut state = self.state.lock();
        state.ending.get_or_insert(ending);
        state.replace_job(None);
        self.changed.notify_all();
    }

    /// Passes on `event`. Gives nothing, and passes on nothing, once the client has ended.
    pub fn announce(&self, event: Event) -> Option<()> {
        let mut state = self.state.lock();
        state.ending.is_none().then(|| (state.observe)(event))
    }

    /// Waits this long, unless the client ends first.
    pub fn pause(&self, pause: Duration) {
        self.changed.wait_while_for(&mut self.state.lock(), |state| state.ending.is_none(), pause);
    }

    pub fn disconnect(&self, state: &mut State, reason: String) {
        let Some(Connection { session, .. }) = state.connection.take() else { return };
        state.replace_job(None);
        state.loss = session.loss(reason, Instant::now());
        for ticket in session.close() {
            (state.observe)(ticket.settle(1, Verdict::Stale("no answer before the connection ended".into())));
        }
        self.changed.notify_all();
    }
}
