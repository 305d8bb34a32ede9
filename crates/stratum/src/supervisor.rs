//! The pool's side: choosing a pool, listening to it, failing over and backing off.

use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::connection::{Endpoint, Opened, READ_BYTES};
use crate::failback::{Probe, Schedule, backoff};
use crate::protocol::{Cause, Checked, Job, Loss, News, Resume};
use crate::state::{Shared, State};
use crate::{Config, Error, Event, Work};

/// How often in a row a pool may ask for a new connection without working in between.
const MOST_RECONNECTIONS: u32 = 5;
/// How long a backup's last verdicts are waited for, once a preferred pool has work.
const LAST_VERDICTS: Duration = Duration::from_secs(2);

type Check = Box<dyn Fn(&Work) -> Result<(), String> + Send>;

/// Why a pool was left.
enum Departure {
    Lost(Loss),
    /// The preferred pool with this index has given a job.
    Return(usize, Box<Opened>),
}

/// How far the return to a preferred pool has got.
enum Failback {
    Waiting,
    Probing(Probe),
    Ready(usize, Box<Opened>, Instant),
}

pub(crate) struct Supervisor {
    config: Arc<Config>,
    /// These two have an entry for each pool.
    endpoints: Vec<Endpoint>,
    schedules: Vec<Schedule>,
    /// Passes through the pools since one last worked.
    retries: u32,
    shared: Arc<Shared>,
    check: Check,
}

// The methods that give an `Option` give nothing once the client has ended.
impl Supervisor {
    pub fn new(config: Config, shared: Arc<Shared>, check: Check) -> Result<Self, Error> {
        if config.pools.is_empty() {
            return Err(Error::Setting("no pool is named".into()));
        }
        let config = Arc::new(config);
        let endpoints =
            config.pools.iter().map(|pool| Endpoint::new(pool, &config)).collect::<Result<_, _>>()?;
        let schedules = vec![Schedule::new(config.retry_pause, Instant::now()); config.pools.len()];
        Ok(Self { config, endpoints, schedules, retries: 0, shared, check })
    }

    pub fn run(mut self) {
        while let Some(loss) = self.try_each_pool() {
            if self.config.retries.is_some_and(|most| self.retries >= most) {
                return self.shared.end(Err(Error::GaveUp(loss.reason)));
            }
            let pause = backoff(self.config.retry_pause, self.retries);
            self.retries = self.retries.saturating_add(1);
            self.shared.announce(Event::Pausing(pause));
            self.shared.pause(pause);
        }
    }

    /// Goes down the list until it ends, or until a pool that has worked breaks down, so that the first
    /// is preferred again after that. Gives the last loss.
    fn try_each_pool(&mut self) -> Option<Loss> {
        // After a return, `backup` is the pool that was left for it.
        let (mut index, mut probed, mut backup) = (0, None, None);
        loop {
            let loss = match self.stay(index, probed.take())? {
                Departure::Lost(loss) => loss,
                Departure::Return(preferred, opened) => {
                    (index, probed, backup) = (preferred, Some(*opened), Some(index));
                    continue;
                }
            };
            self.schedules[index].postpone(&loss, backup.is_some(), Instant::now());
            index = backup.take().filter(|_| !loss.had_worked).unwrap_or(index + 1);
            if index == self.endpoints.len() || (loss.had_worked && !loss.is_rejection()) {
                return Some(loss);
            }
        }
    }

    /// Works for one pool, on as many connections as it is worth.
    fn stay(&mut self, index: usize, mut probed: Option<Opened>) -> Option<Departure> {
        let (mut next, mut has_logged_in_again, mut reconnections) = (Resume::default(), false, 0);
        loop {
            if self.shared.state.lock().ending.is_some() {
                return None;
            }
            let (loss, preferred) =
                match probed.take().map_or_else(|| self.endpoints[index].open(take(&mut next)), Ok) {
                    Ok(opened) => self.serve(index, opened)?,
                    Err(loss) => (loss, None),
                };
            let pool = self.endpoints[index].pool.address.clone();
            self.shared.announce(Event::Disconnected { pool, reason: loss.reason.clone() })?;
            if loss.had_worked {
                self.schedules[index].forgive();
                (self.retries, has_logged_in_again, reconnections) = (0, false, 0);
            }
            match &loss.cause {
                _ if preferred.is_some() => return preferred,
                Cause::Refusals if !has_logged_in_again => has_logged_in_again = true,
                Cause::Reconnect { wait, resume } if reconnections < MOST_RECONNECTIONS => {
                    (next, reconnections) = (resume.clone(), reconnections + 1);
                    self.shared.pause(*wait);
                }
                _ => return Some(Departure::Lost(loss)),
            }
        }
    }

    /// One connection, from start to end, and the return that ended it if one did.
    fn serve(&mut self, index: usize, (connection, mut reader): Opened) -> Option<(Loss, Option<Departure>)> {
        let shared = self.shared.clone();
        let mut state = shared.state.lock();
        if state.ending.is_some() {
            return None;
        }
        state.connection = Some(connection);
        state.connections += 1;
        let (mut buffer, mut failback) = ([0; READ_BYTES], Failback::Waiting);
        let mut arrived = Ok(&[][..]);
        loop {
            if let Err(reason) = self.digest(index, &mut state, arrived) {
                shared.disconnect(&mut state, reason);
            }
            let awaits_verdicts = state.session().is_some_and(|session| session.awaits_verdicts());
            failback = match self.advance(failback, index, &mut state) {
                Failback::Ready(preferred, opened, since)
                    if !awaits_verdicts || since.elapsed() > LAST_VERDICTS =>
                {
                    let address = &self.endpoints[preferred].pool.address;
                    shared.disconnect(&mut state, format!("returning to {address}"));
                    return Some((take(&mut state.loss), Some(Departure::Return(preferred, opened))));
                }
                failback => failback,
            };
            if state.connection.is_none() {
                return Some((take(&mut state.loss), None));
            }
            shared.changed.notify_all();
            // Fairly, or a pool that never stops talking could keep the other threads out.
            parking_lot::MutexGuard::unlock_fair(state);
            arrived = reader.read(&mut buffer);
            state = shared.state.lock();
        }
    }

    /// Starts or ends a probe of a pool before the `current` one. It never waits.
    fn advance(&mut self, failback: Failback, current: usize, state: &mut State) -> Failback {
        let now = Instant::now();
        let (index, loss) = match failback {
            _ if state.ending.is_some() => return Failback::Waiting,
            Failback::Waiting if state.job.is_some() => {
                let Some(index) = self.schedules[..current].iter().position(|each| each.is_due(now)) else {
                    return Failback::Waiting;
                };
                match Probe::start(index, self.endpoints[index].clone(), self.shared.clone()) {
                    Ok(probe) => return Failback::Probing(probe),
                    Err(error) => (index, Loss::fault(format!("cannot start a thread: {error}"))),
                }
            }
            Failback::Probing(probe) if probe.is_finished() => {
                let index = probe.index;
                match probe.outcome().and_then(|opened| self.with_usable_jobs(index, opened)) {
                    Ok(opened) => return Failback::Ready(index, opened.into(), now),
                    Err(loss) => (index, loss),
                }
            }
            failback => return failback,
        };
        self.schedules[index].postpone(&loss, false, now);
        let pool = self.endpoints[index].pool.address.clone();
        (state.observe)(Event::Unavailable { pool, reason: loss.reason });
        Failback::Waiting
    }

    fn with_usable_jobs(&self, index: usize, opened: Opened) -> Result<Opened, Loss> {
        for news in &opened.0.session.news {
            if let News::Job(job) = news {
                self.check(index, job).map_err(Loss::fault)?;
            }
        }
        Ok(opened)
    }

    /// The cause may quote the job, and so the pool's own text.
    fn check(&self, index: usize, job: &Job) -> Checked<()> {
        let password = &self.endpoints[index].pool.password;
        (self.check)(&job.first).map_err(|cause| format!("unusable job: {}", password.mask(&cause)))
    }

    fn digest(&self, index: usize, state: &mut State, arrived: std::io::Result<&[u8]>) -> Checked<()> {
        let Some(connection) = &mut state.connection else { return Ok(()) };
        let mut outcome = connection.receive(arrived);
        // Verdicts that came before a fault still count.
        for news in take(&mut connection.session.news) {
            match news {
                News::Event(event) => (state.observe)(event),
                News::Job(job) => outcome = outcome.and_then(|()| self.post(index, state, job)),
            }
        }
        outcome.and_then(|()| state.flush())
    }

    fn post(&self, index: usize, state: &mut State, job: Job) -> Checked<()> {
        // Interrupting for a mere repeat would throw away the work in flight.
        if state.ending.is_some() || state.job.as_deref() == Some(&job) {
            return Ok(());
        }
        self.check(index, &job)?;
        let work = job.first.clone();
        state.replace_job(Some(job));
        (state.observe)(Event::Job(work));
        Ok(())
    }
}
