//! Trying the preferred pools from a backup, without leaving the backup until one of them has work.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::Event;
use crate::connection::{Endpoint, Opened, READ_BYTES};
use crate::protocol::{Cause, Checked, Loss, News, Resume};
use crate::state::Shared;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// The first wait for a pool that took work and did not pay, in retry pauses: a minute by default.
const PENALTY_PAUSES: u32 = 60;
/// The wait is also at least this many times the hashing that was lost, since a slow miner takes
/// minutes to see a run of refusals.
const PENALTY_PER_WASTE: u32 = 10;
const LONGEST_PENALTY: Duration = Duration::from_secs(3600);

fn doubled(first: Duration, times: u32) -> Duration {
    first.saturating_mul(1 << times.min(20))
}

/// The wait after `failures` earlier failures in a row.
pub(crate) fn backoff(first: Duration, failures: u32) -> Duration {
    doubled(first, failures).min(LONGEST_PAUSE.max(first))
}

/// One pool's failures since it last worked, and when to try it next.
///
/// A probe shows that a pool takes a login and gives a job, at no cost in hashing, so a pool that is
/// down is probed often. Only mining shows that it takes shares, so one that did not is left for long.
#[derive(Clone)]
pub(crate) struct Schedule {
    pause: Duration,
    failures: u32,
    penalties: u32,
    due: Instant,
}

impl Schedule {
    pub fn new(pause: Duration, now: Instant) -> Self {
        Self { pause, failures: 0, penalties: 0, due: now }
    }

    pub fn is_due(&self, now: Instant) -> bool {
        now >= self.due
    }

    pub fn forgive(&mut self) {
        (self.failures, self.penalties) = (0, 0);
    }

    /// `had_passed` says that the pool had passed a probe, which is thereby shown to prove nothing.
    pub fn postpone(&mut self, loss: &Loss, had_passed: bool, now: Instant) {
        let is_misleading = had_passed || loss.cause == Cause::Stalled;
        let wait = if loss.is_rejection() || (is_misleading && !loss.had_worked) {
            let penalty = doubled(self.pause.saturating_mul(PENALTY_PAUSES), self.penalties);
            self.penalties = self.penalties.saturating_add(1);
            penalty.max(loss.wasted.saturating_mul(PENALTY_PER_WASTE))
        } else {
            self.failures = self.failures.saturating_add(1);
            backoff(self.pause, self.failures - 1)
        };
        self.due = now + wait.min(LONGEST_PENALTY);
    }
}

/// A login on a thread of its own. Its connection is handed over, so the pool sees only the one.
pub(crate) struct Probe {
    /// Of its pool.
    pub index: usize,
    thread: JoinHandle<Result<Opened, Loss>>,
}

impl Probe {
    pub fn start(index: usize, endpoint: Endpoint, shared: Arc<Shared>) -> std::io::Result<Self> {
        let probe = move || match log_in(&endpoint, Resume::default(), &shared) {
            Err(Loss { cause: Cause::Reconnect { wait, resume }, .. }) => {
                shared.pause(wait);
                log_in(&endpoint, resume, &shared)
            }
            outcome => outcome,
        };
        Ok(Self { index, thread: std::thread::Builder::new().name("stratum probe".into()).spawn(probe)? })
    }

    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    /// The connection, whose news hold its login and its first job.
    pub fn outcome(self) -> Result<Opened, Loss> {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn log_in(endpoint: &Endpoint, resume: Resume, shared: &Shared) -> Result<Opened, Loss> {
    let mut opened = endpoint.open(resume)?;
    match await_job(&mut opened, endpoint, shared) {
        Ok(()) => Ok(opened),
        Err(reason) => Err(opened.0.session.loss(reason, Instant::now())),
    }
}

/// The session's own deadlines bound the wait.
fn await_job((connection, reader): &mut Opened, endpoint: &Endpoint, shared: &Shared) -> Checked<()> {
    let mut buffer = [0; READ_BYTES];
    while !connection.session.news.iter().any(|news| matches!(news, News::Job(_))) {
        if shared.state.lock().ending.is_some() {
            return Err("closed".into());
        }
        let outcome = connection.flush().and_then(|()| connection.receive(reader.read(&mut buffer)));
        connection.session.news.retain(|news| {
            let News::Event(Event::Message(text)) = news else { return true };
            shared.announce(Event::Message(format!("{text} (from {})", endpoint.pool.address)));
            false
        });
        outcome?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds to wait after each of `count` such losses, with the default pause.
    fn waits(count: usize, loss: &Loss, had_passed: bool) -> Vec<u64> {
        let now = Instant::now();
        let mut schedule = Schedule::new(Duration::from_secs(1), now);
        let wait = |_| {
            schedule.postpone(loss, had_passed, now);
            (schedule.due - now).as_secs()
        };
        (0..count).map(wait).collect()
    }

    #[test]
    fn a_pool_that_is_down_is_probed_at_least_once_a_minute() {
        assert_eq!(waits(8, &Loss::default(), false), [1, 2, 4, 8, 16, 32, 60, 60]);
        assert_eq!(waits(1, &Loss { had_worked: true, ..Loss::default() }, true), [1]);
    }

    #[test]
    fn a_pool_that_does_not_pay_is_left_for_long() {
        let penalties = [60, 120, 240, 480, 960, 1920, 3600, 3600];
        for cause in [Cause::Refusals, Cause::Banned, Cause::Stalled] {
            assert_eq!(waits(8, &Loss { cause, ..Loss::default() }, false), penalties);
        }
        assert_eq!(waits(8, &Loss::default(), true), penalties);
        let slow = Loss { cause: Cause::Refusals, wasted: Duration::from_secs(300), ..Loss::default() };
        assert_eq!(waits(2, &slow, false), [3000, 3000]);
    }
}
